/* What the environment says of the launcher that started this process. */
#ifndef OFFLOAD_CLUSTER_LAUNCHER_H
#define OFFLOAD_CLUSTER_LAUNCHER_H

#include "core/base.h"
#include "core/status.h"

/* Ends every message about a launch that cannot work. */
#define RUN_ALONE "or set OFFLOAD_MPI=0 to have each process run on its own"

/* All zero but the counts, which are 1, for a process on its own. */
typedef struct {
    int rank, count;
    int rank_on_host, count_on_host;
} RankPlace;

/* What the environment says, at no cost: whether a launcher started this process among others, and
 * as which. `rank` may be NULL. */
bool ranks_were_launched(int *rank);

/* Fails if MPI sees this process alone, though the launcher started others with it. */
Status launcher_check_count(int seen_by_mpi);

#endif
