/* How the members on one host divide its devices, cores and memory. */
#ifndef OFFLOAD_SESSION_RESOURCES_H
#define OFFLOAD_SESSION_RESOURCES_H

#include "session/cluster.h"

enum { LONGEST_DEVICE_NAME = 64 };

typedef struct {
    char device[LONGEST_DEVICE_NAME];
    offload_options options; /* with its share of the threads and the budgets */
} MemberResources;

/* How many members this process has for a device, or a list of them. At least 1. */
int members_in_process(const offload_cluster *cluster, const char *devices);
/* The share of one of them. */
Status resources_of_member(const offload_cluster *cluster, const char *devices,
                           const offload_options *options, int member, MemberResources *resources);
/* The resources of one that works alone: the first device, and all that the options allow. */
Status resources_alone(const char *devices, const offload_options *options,
                       MemberResources *resources);

/* Whether mpirun has bound the ranks on this host to fewer cores than it has itself. */
bool ranks_leave_cores_idle(const offload_cluster *cluster);

#endif
