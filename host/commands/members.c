/* The members of a team that are in this process: the calling thread, and one more thread for each
 * further device. A follower's messages to the leader are notices, and at last an empty one. */
#include "commands/commands.h"

#include "core/trace.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Members *members;
    int index; /* in this process */
    pthread_t thread;
} MemberThread;

struct Members {
    JobRun model; /* what each follower's run starts as; it owns nothing */
    Directive directive;
    MemberThread *threads;
    int count; /* of those, the ones that have started */
};

static bool listen_to_follower(const offload_event *event, void *context)
{
    const MemberThread *member = context;
    Team *team = team_local_member(member->members->model.cluster->team, member->index);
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
    MemberThread *member = argument;
    Cancellation unreachable = {.lock = PTHREAD_MUTEX_INITIALIZER};
    JobRun run = member->members->model;
    run.team = team_local_member(run.cluster->team, member->index);
    run.own_index = member->index;
    run.listener = listen_to_follower;
    run.context = member;
    run.cancellation = &unreachable;
    if (run_job(&run) != STATUS_OK || team_send(run.team, 0, CHANNEL_JOB, "", 0) != STATUS_OK)
        fail_team(&run);
    job_run_close(&run);
    return NULL;
}

static void *follow_on_thread(void *member)
{
    trace_name_thread("member");
    return follow(member);
}

/* Forms the team, and starts all of this process's members but the first, which is the caller.
 * `run` has read its settings. */
static Status start_threads(Members *members, const JobRun *run)
{
    members->model = (JobRun){.job = run->job,
                              .options = run->options,
                              .cluster = run->cluster,
                              .in_sweep = true /* the leader says what needs saying */};
    members->model.options.out = members->directive.output[0] ? members->directive.output : NULL;
    members->model.options.resume = members->directive.resume;
    const int count = members_in_process(run->cluster, job_run_devices_named(run));
    TRY(cluster_form_team(run->cluster, count, members->directive.sweep.number > 0));
    if (!(members->threads = calloc((size_t)count, sizeof *members->threads)))
        return FAIL_NO_MEMORY();
    members->threads[0].members = members;
    /* Finding a share loads the drivers, which must come before the threads. */
    MemberResources resources;
    if (cluster_follows(run->cluster) && count > 1)
        TRY(resources_of_member(run->cluster, job_run_devices_named(run), &run->options, 0,
                                &resources));
    for (members->count = 1; members->count < count; members->count++) {
        MemberThread *member = &members->threads[members->count];
        *member = (MemberThread){.members = members, .index = members->count};
        if (!thread_start(&member->thread, follow_on_thread, member))
            return FAIL(STATUS_FAILED, "cannot start a thread for each device; name fewer");
    }
    return STATUS_OK;
}

static void join_threads(Members *members)
{
    for (int i = 1; i < members->count; i++)
        pthread_join(members->threads[i].thread, NULL);
    free(members->threads);
    members->threads = NULL;
    members->count = 0;
}

/* The leader */

Status members_start(JobRun *run)
{
    if (run->team || !run->shares)
        return STATUS_OK;
    TRACE("start the team");
    if (run->output_path.length >= PATH_MAX)
        return FAIL(STATUS_INVALID, "the output folder's path is too long; choose a shorter one");
    Members *members = run->members = calloc(1, sizeof *members);
    if (!members)
        return FAIL_NO_MEMORY();
    members->directive =
        (Directive){.purpose = DIRECTIVE_WORK, .sweep = run->sweep, .resume = run->options.resume};
    memcpy(members->directive.output, text_string(&run->output_path), run->output_path.length);
    TRY(cluster_direct(run->cluster, &members->directive));
    const Status status = start_threads(members, run);
    if (run->cluster->team) {
        run->team = run->cluster->team;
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

Status members_finish(JobRun *run, Status outcome)
{
    offload_cluster *cluster = run->cluster;
    if (!run->members)
        return outcome;
    if (run->team)
        outcome = await_followers(run, outcome);
    const Error error = *error_last();
    join_threads(run->members);
    free(run->members);
    run->members = NULL;
    run->team = NULL;
    cluster->at_work = false;
    if (!cluster->ranks)
        cluster_disband_team(cluster);
    else if (run->in_sweep && outcome != STATUS_OK && outcome != STATUS_STOPPED)
        TRY(cluster_direct(cluster, &(Directive){.purpose = DIRECTIVE_REST}));
    *error_last() = error;
    return outcome;
}

/* Other ranks */

static Status read_directive(const Directive *directive, JobRun *run)
{
    if (directive->sweep.number) {
        SCOPED(sweep_free) Sweep sweep = {0};
        TRY(read_sweep(run->job, directive->sweep.pinned, &sweep));
        TRY(job_run_take_combination(run, &sweep.runs.items[directive->sweep.number - 1]));
    }
    run->options.resume = false;
    return read_shared_settings(run);
}

/* The team is formed even if the directive cannot be followed, since it is how the others hear. */
static Status follow_directive(Members *members, const JobRun *caller)
{
    offload_cluster *cluster = caller->cluster;
    JobRun run = {.job = caller->job, .options = caller->options, .cluster = cluster};
    Status status = read_directive(&members->directive, &run);
    if (status == STATUS_OK) {
        status = start_threads(members, &run);
    } else {
        const Error error = *error_last();
        if (cluster_rest(cluster) == STATUS_OK)
            *error_last() = error;
    }
    if (status == STATUS_OK)
        follow(&members->threads[0]);
    else
        team_fail(cluster->team);
    join_threads(members);
    job_run_close(&run);
    return cluster->team ? STATUS_OK : status;
}

Status members_follow(JobRun *run)
{
    Members members = {0};
    const Directive *directive = &members.directive;
    Status status = cluster_take_job(run->cluster, run->job, &run->options);
    while (status == STATUS_OK) {
        status = cluster_await_directive(run->cluster, &members.directive);
        if (status != STATUS_OK || directive->purpose != DIRECTIVE_WORK)
            break;
        status = follow_directive(&members, run);
    }
    run->cluster->own.job = 0;
    TRY(status);
    if (directive->purpose == DIRECTIVE_LEAVE)
        return FAIL(STATUS_STOPPED, "rank 0 left before the job was done");
    if (directive->outcome != STATUS_OK)
        return FAIL((Status)directive->outcome, "the job did not finish; rank 0 has the reason");
    return STATUS_OK;
}
