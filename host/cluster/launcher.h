/* What the environment says of the launcher that started this process. */
#ifndef OFFLOAD_CLUSTER_LAUNCHER_H
#define OFFLOAD_CLUSTER_LAUNCHER_H

#include "core/status.h"

/* Ends every message about a launch that cannot work. */
#define RUN_ALONE "or set OFFLOAD_MPI=0 to have each process run on its own"

/* Fails if MPI sees this process alone, though the launcher started others with it. */
Status launcher_check_count(int seen_by_mpi);

#endif
