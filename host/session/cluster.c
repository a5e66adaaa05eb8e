#include "session/cluster.h"

#include "backend/registry.h"
#include "core/cache.h"
#include "core/lock.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Seconds for which members may fail to notice a failure before they count as stuck. A sweep has
 * more to lose, so it waits out a compiler. */
enum { PATIENCE_WHEN_STOPPED = 1, PATIENCE = 2, PATIENCE_IN_SWEEP = 60 };

Status cluster_take_job(offload_cluster *cluster, const Job *job, const offload_options *options)
{
    if (!cluster->ranks)
        return STATUS_OK;
    RankInfo *own = &cluster->own;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    own->host = string_hash(host);
    own->device_option = string_hash(options->device);
    own->visible_hardware = hardware_visibility();
    if (sched_getaffinity(0, sizeof own->cores, &own->cores) != 0)
        memset(&own->cores, 0xff, sizeof own->cores);
    SCOPED_TEXT settings = {0};
    setting_append_json(job->root, &settings);
    own->job = string_hash(text_string(&settings));
    return text_status(&settings);
}

/* With the lock held. */
static void tell_own_failure(offload_cluster *cluster)
{
    if (!cluster->team || cluster->own_failure.status == STATUS_OK)
        return;
    *error_last() = cluster->own_failure;
    team_fail(cluster->team);
}

static void replace_team(offload_cluster *cluster, Team *team, bool outlives_failure)
{
    pthread_mutex_lock(&cluster->lock);
    Team *old = cluster->team;
    cluster->team = team;
    cluster->failure_seen_at = 0;
    cluster->outlives_failure = outlives_failure;
    tell_own_failure(cluster);
    pthread_mutex_unlock(&cluster->lock);
    team_disband(old);
}

void cluster_disband_team(offload_cluster *cluster)
{
    replace_team(cluster, NULL, false);
}

Status cluster_form_team(offload_cluster *cluster, int own_members, bool outlives_failure)
{
    cluster_disband_team(cluster);
    Team *team;
    TRY(team_form(cluster->ranks, own_members, &team));
    replace_team(cluster, team, outlives_failure);
    return STATUS_OK;
}

Status cluster_rest(offload_cluster *cluster)
{
    return cluster_form_team(cluster, 1, false);
}

static Status meet(offload_cluster *cluster)
{
    pthread_mutex_lock(&cluster->lock);
    cluster->own.has_failed = cluster->own_failure.status != STATUS_OK;
    pthread_mutex_unlock(&cluster->lock);
    TRY(ranks_gather(cluster->ranks, &cluster->own, sizeof cluster->own, cluster->rank_infos));
    const Directive *directive = &cluster->rank_infos[0].directive;
    const bool rests =
        directive->purpose == DIRECTIVE_REST || directive->purpose == DIRECTIVE_END_OF_JOB;
    return rests ? cluster_rest(cluster) : STATUS_OK;
}

/* The first member of each rank is the one that sleeps. */
static Status wake_followers(Team *team)
{
    for (int member = 1; member < team_size(team); member++) {
        if (team_rank_of(team, member) != team_rank_of(team, member - 1))
            TRY(team_send(team, member, CHANNEL_JOB, "", 1));
    }
    return STATUS_OK;
}

Status cluster_direct(offload_cluster *cluster, const Directive *directive)
{
    if (!cluster->ranks)
        return STATUS_OK;
    if (wake_followers(cluster->team) != STATUS_OK)
        team_fail(cluster->team);
    cluster->own.directive = *directive;
    return meet(cluster);
}

/* Waits for the failure that a rank owned up to at the meeting, which is on its way. */
static Status hear_of_failure(offload_cluster *cluster)
{
    Status status = STATUS_OK;
    Message message = {0};
    for (int rank = 0; rank < ranks_place(cluster->ranks).count; rank++) {
        while (status == STATUS_OK && cluster->rank_infos[rank].has_failed && cluster->team)
            status = team_receive(cluster->team, TEAM_ANYONE, CHANNEL_JOB, (Poll){0}, &message);
    }
    text_free(&message.bytes);
    return status;
}

static Status direct_end(offload_cluster *cluster, Status outcome)
{
    cluster->owes_end = false;
    return cluster_direct(cluster, &(Directive){DIRECTIVE_END_OF_JOB, .outcome = (int)outcome});
}

Status cluster_start_job(offload_cluster *cluster)
{
    if (!cluster->ranks)
        return STATUS_OK;
    if (cluster->owes_end)
        TRY(direct_end(cluster, STATUS_STOPPED));
    TRY(cluster_direct(cluster, &(Directive){.purpose = DIRECTIVE_REST}));
    TRY(hear_of_failure(cluster));
    for (int rank = 1; rank < ranks_place(cluster->ranks).count; rank++) {
        if (cluster->rank_infos[rank].job != cluster->own.job)
            return FAIL(STATUS_INVALID,
                        "the job that rank %d read on %s differs from rank 0's; give every rank "
                        "the same file, best on a file system that they share",
                        rank, team_host_of(cluster->team, rank));
    }
    return STATUS_OK;
}

void cluster_end_job(offload_cluster *cluster, Status outcome)
{
    if (!cluster->ranks)
        return;
    const Error error = *error_last();
    pthread_mutex_lock(&cluster->lock);
    cluster->outlives_failure = false;
    pthread_mutex_unlock(&cluster->lock);
    if (outcome != STATUS_OK)
        team_fail(cluster->team);
    cluster->owes_end = outcome == STATUS_STOPPED;
    if (!cluster->owes_end)
        direct_end(cluster, outcome);
    *error_last() = error;
}

Status cluster_check_resting(offload_cluster *cluster)
{
    return cluster->at_work ? STATUS_OK : team_check(cluster->team);
}

Status cluster_await_directive(offload_cluster *cluster, Directive *directive)
{
    for (*directive = cluster->rank_infos[0].directive; directive->purpose != DIRECTIVE_LEAVE;) {
        Message call = {0};
        if (cluster->team &&
            team_receive(cluster->team, 0, CHANNEL_JOB, (Poll){0}, &call) != STATUS_OK)
            team_fail(cluster->team);
        text_free(&call.bytes);
        TRY(meet(cluster));
        *directive = cluster->rank_infos[0].directive;
        if (directive->purpose != DIRECTIVE_REST)
            break;
    }
    return STATUS_OK;
}

void offload_cluster_fail(offload_cluster *cluster, const offload_error *why)
{
    if (!cluster || !why || !why->message || why->status == OFFLOAD_OK)
        return;
    Error error = {.status = (Status)why->status, .line = why->line};
    snprintf(error.message, sizeof error.message, "%s", why->message);
    snprintf(error.file, sizeof error.file, "%s", why->file ? why->file : "");
    snprintf(error.setting, sizeof error.setting, "%s", why->setting ? why->setting : "");
    LOCKED(&cluster->lock);
    if (cluster->own_failure.status == STATUS_OK)
        cluster->own_failure = error;
    tell_own_failure(cluster);
}

Status cluster_check(offload_cluster *cluster)
{
    LOCKED(&cluster->lock);
    const Status status = team_check(cluster->team);
    const double now = clock_seconds();
    if (status != STATUS_OK && cluster->failure_seen_at == 0)
        cluster->failure_seen_at = now;
    const int patience = status == STATUS_STOPPED    ? PATIENCE_WHEN_STOPPED
                         : cluster->outlives_failure ? PATIENCE_IN_SWEEP
                                                     : PATIENCE;
    const bool overdue = now - cluster->failure_seen_at >= patience;
    return overdue ? status : STATUS_OK;
}

static Status dismiss_followers(offload_cluster *cluster, int outcome)
{
    if (outcome)
        offload_cluster_fail(cluster, &(offload_error){.status = OFFLOAD_FAILED,
                                                       .message = "the leader has given up"});
    TRY(cluster_direct(cluster, &(Directive){.purpose = DIRECTIVE_LEAVE, .outcome = outcome}));
    return outcome ? STATUS_OK : hear_of_failure(cluster);
}

Status cluster_finish(offload_cluster *cluster, int *outcome)
{
    if (!cluster->ranks)
        return STATUS_OK;
    if (!cluster_follows(cluster))
        return dismiss_followers(cluster, *outcome);
    Directive directive = {0};
    while (directive.purpose != DIRECTIVE_LEAVE)
        TRY(cluster_await_directive(cluster, &directive));
    *outcome = directive.outcome;
    return STATUS_OK;
}
