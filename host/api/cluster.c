/* Finding the other ranks, and whether they have the same task. */
#include "session/cluster.h"

#include "api/handles.h"
#include "core/cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first thing that ranks exchange, so no version may change it. */
typedef struct {
    uint64_t task; /* a hash; 0 for any */
    char version[56];
} Greeting;

static bool have_one_task(const Greeting *greetings, int count)
{
    uint64_t task = 0;
    for (int rank = 0; rank < count; rank++) {
        if (task && greetings[rank].task && greetings[rank].task != task)
            return false;
        task = task ? task : greetings[rank].task;
    }
    return true;
}

static Status check_versions(const Greeting *greetings, int count)
{
    for (int rank = 1; rank < count; rank++) {
        if (strcmp(greetings[rank].version, greetings[0].version) != 0)
            return FAIL(STATUS_INVALID,
                        "rank %d has offload %s, and rank 0 has %s; install one version on every "
                        "host",
                        rank, greetings[rank].version, greetings[0].version);
    }
    return STATUS_OK;
}

static Status join(offload_cluster *cluster, const char *task)
{
    TRY(ranks_join(&cluster->ranks));
    if (!cluster->ranks)
        return STATUS_OK;
    const int count = ranks_place(cluster->ranks).count;
    SCOPED_MEMORY Greeting *greetings = NULL;
    TRY(ALLOCATE(cluster->rank_infos, (size_t)count));
    TRY(ALLOCATE(greetings, (size_t)count));
    Greeting own = {.task = string_hash(task)};
    snprintf(own.version, sizeof own.version, "%s", offload_version());
    TRY(ranks_gather(cluster->ranks, &own, sizeof own, greetings));
    if (have_one_task(greetings, count)) {
        TRY(check_versions(greetings, count));
        return cluster_rest(cluster);
    }
    ranks_leave(cluster->ranks);
    cluster->ranks = NULL;
    return STATUS_OK;
}

offload_status offload_cluster_join(const char *task, offload_cluster **cluster)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(cluster);
    if (!(*cluster = malloc(sizeof **cluster)))
        return public_status(FAIL_NO_MEMORY());
    **cluster = CLUSTER_OF_ONE;
    const Status status = join(*cluster, task);
    if (status != STATUS_OK) {
        const Error error = *error_last();
        offload_cluster_free(*cluster);
        *cluster = NULL;
        *error_last() = error;
    }
    return public_status(status);
}

int offload_cluster_rank(const offload_cluster *cluster)
{
    int rank = 0;
    if (cluster)
        return ranks_place(cluster->ranks).rank;
    return ranks_were_launched(&rank) ? rank : 0;
}

int offload_cluster_size(const offload_cluster *cluster)
{
    return cluster ? ranks_place(cluster->ranks).count : 1;
}

void offload_cluster_free(offload_cluster *cluster)
{
    if (!cluster)
        return;
    cluster_disband_team(cluster);
    if (cluster->ranks)
        ranks_leave(cluster->ranks);
    free(cluster->rank_infos);
    free(cluster);
}

offload_status offload_cluster_check(offload_cluster *cluster)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(cluster);
    return public_status(cluster_check(cluster));
}

offload_status offload_cluster_finish(offload_cluster *cluster, int *outcome)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(cluster);
    REQUIRE(outcome);
    return public_status(cluster_finish(cluster, outcome));
}
