#include "session/members.h"

#include "core/trace.h"
#include "session/resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A follower's letters to the leader are notices, and at last an empty one. */

typedef struct {
    Company *company;
    int index; /* in this process */
    pthread_t thread;
    bool has_thread;
} Hand;

struct Company {
    JobRun model; /* what each follower's run starts as; it owns nothing */
    Call summons;
    Hand *hands;
    int count;
};

static bool listen_to_follower(const offload_event *event, void *context)
{
    const Hand *hand = context;
    Team *team = hand->company->model.cluster->members[hand->index];
    if (event->kind == OFFLOAD_EVENT_NOTICE && *event->notice)
        team_send(team, 0, CHANNEL_JOB, event->notice, strlen(event->notice) + 1);
    return true;
}

static void fail_team(const JobRun *run)
{
    const bool at_work = run->started || job_run_follows(run);
    if (at_work && run->device && error_last()->status != STATUS_STOPPED)
        error_add_context("%s", run->device->info.id);
    team_fail(run->team);
}

static void *follow(void *argument)
{
    Hand *hand = argument;
    Rescue unreachable = {.lock = PTHREAD_MUTEX_INITIALIZER};
    JobRun run = hand->company->model;
    run.team = run.cluster->members[hand->index];
    run.own_index = hand->index;
    run.listener = listen_to_follower;
    run.context = hand;
    run.rescue = &unreachable;
    if (job_run_workload(&run) != STATUS_OK ||
        team_send(run.team, 0, CHANNEL_JOB, "", 0) != STATUS_OK)
        fail_team(&run);
    job_run_close(&run);
    return NULL;
}

static void *follow_on_thread(void *hand)
{
    trace_name_thread("member");
    return follow(hand);
}

/* Forms the team, and starts all of this process's members but the first, which is the caller.
 * `run` has read its settings. */
static Status start_company(Company *company, const JobRun *run)
{
    company->model = (JobRun){.job = run->job,
                              .options = run->options,
                              .cluster = run->cluster,
                              .in_sweep = true /* the leader says what needs saying */};
    company->model.options.out = company->summons.output[0] ? company->summons.output : NULL;
    company->model.options.resume = company->summons.resume;
    const int count = seat_count(run->cluster, job_run_devices_named(run));
    TRY(cluster_form_team(run->cluster, count, company->summons.sweep.number > 0));
    if (!(company->hands = calloc((size_t)count, sizeof *company->hands)))
        return FAIL_NO_MEMORY();
    company->count = count;
    company->hands[0].company = company;
    Seat seat; /* finding one loads the drivers, which must come before the threads */
    if (cluster_follows(run->cluster) && count > 1)
        TRY(seat_find(run->cluster, job_run_devices_named(run), &run->options, 0, &seat));
    for (int i = 1; i < count; i++) {
        Hand *hand = &company->hands[i];
        *hand = (Hand){.company = company, .index = i};
        if (!(hand->has_thread = thread_start(&hand->thread, follow_on_thread, hand)))
            return FAIL(STATUS_FAILED, "cannot start a thread for each device; name fewer");
    }
    return STATUS_OK;
}

static void join_company(Company *company)
{
    for (int i = 0; i < company->count; i++) {
        if (company->hands[i].has_thread)
            pthread_join(company->hands[i].thread, NULL);
    }
    free(company->hands);
    company->hands = NULL;
    company->count = 0;
}

/* The leader */

Status job_run_summon(JobRun *run)
{
    if (run->team || !run->shares)
        return STATUS_OK;
    TRACE("summon");
    if (run->output_path.length >= PATH_MAX)
        return FAIL(STATUS_INVALID, "the output folder's path is too long; choose a shorter one");
    Company *company = run->company = calloc(1, sizeof *company);
    if (!company)
        return FAIL_NO_MEMORY();
    company->summons =
        (Call){.purpose = CALL_SUMMONS, .sweep = run->sweep, .resume = run->options.resume};
    memcpy(company->summons.output, text_string(&run->output_path), run->output_path.length);
    TRY(cluster_call(run->cluster, &company->summons));
    const Status status = start_company(company, run);
    if (run->cluster->members) {
        run->team = run->cluster->members[0];
        run->cluster->at_work = true;
        run->followers_at_work = team_size(run->team) - 1;
        run->totals.members = team_size(run->team);
        run->totals.processes = ranks_place(run->cluster->ranks).count;
    }
    return status;
}

static Status await_followers(JobRun *run, Status outcome)
{
    while (outcome == STATUS_OK && run->followers_at_work)
        outcome = job_run_hear_follower(run);
    if (outcome == STATUS_OK)
        return STATUS_OK;
    const Error own = *error_last();
    fail_team(run);
    if (outcome != STATUS_STOPPED)
        return team_check(run->team);
    *error_last() = own;
    return outcome;
}

Status company_dismiss(JobRun *run, Status outcome)
{
    offload_cluster *cluster = run->cluster;
    if (!run->company)
        return outcome;
    if (run->team)
        outcome = await_followers(run, outcome);
    const Error error = *error_last();
    join_company(run->company);
    free(run->company);
    run->company = NULL;
    run->team = NULL;
    cluster->at_work = false;
    if (!cluster->ranks)
        cluster_disband_team(cluster);
    else if (run->in_sweep && outcome != STATUS_OK && outcome != STATUS_STOPPED)
        TRY(cluster_call_rest(cluster));
    *error_last() = error;
    return outcome;
}

/* Other ranks */

static Status make_swept_job(const Job *job, SweepPlace place, Job *made)
{
    Sweep sweep = {0};
    Status status = read_sweep_without(job, place.pinned, &sweep);
    if (status == STATUS_OK)
        status = sweep_make_job(job, &sweep.runs.items[place.number - 1], made);
    sweep_free(&sweep);
    return status;
}

static Status read_summons(const Call *summons, JobRun *run, Job *made)
{
    if (summons->sweep.number) {
        TRY(make_swept_job(run->job, summons->sweep, made));
        run->job = made;
    }
    run->options.resume = false;
    return job_run_read(run);
}

/* The team is formed even if the summons cannot be followed, since it is how the others hear. */
static Status answer_summons(Company *company, const JobRun *caller)
{
    offload_cluster *cluster = caller->cluster;
    Job made = {0};
    JobRun run = {.job = caller->job, .options = caller->options, .cluster = cluster};
    Status status = read_summons(&company->summons, &run, &made);
    if (status == STATUS_OK) {
        status = start_company(company, &run);
    } else {
        const Error error = *error_last();
        if (cluster_rest(cluster) == STATUS_OK)
            *error_last() = error;
    }
    if (status == STATUS_OK)
        follow(&company->hands[0]);
    else if (cluster->members)
        team_fail(cluster->members[0]);
    join_company(company);
    job_run_close(&run);
    job_free(&made);
    return cluster->members ? STATUS_OK : status;
}

Status company_follow(JobRun *run)
{
    Company company = {0};
    const Call *call = &company.summons;
    Status status = cluster_take_job(run->cluster, run->job, &run->options);
    while (status == STATUS_OK) {
        status = cluster_await_call(run->cluster, &company.summons);
        if (status != STATUS_OK || call->purpose != CALL_SUMMONS)
            break;
        status = answer_summons(&company, run);
    }
    run->cluster->own.job = 0;
    TRY(status);
    if (call->purpose == CALL_LEAVE)
        return FAIL(STATUS_STOPPED, "rank 0 left before the job was done");
    if (call->outcome != STATUS_OK)
        return FAIL((Status)call->outcome, "the job did not finish; rank 0 has the reason");
    return STATUS_OK;
}
