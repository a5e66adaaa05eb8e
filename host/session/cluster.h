/* How the ranks keep in step between the pieces of work that they share.
 *
 * They always form one team, in which the followers sleep. To change anything, the leader wakes
 * them for a meeting, where everyone hears its directive and the next team is formed. A team that
 * has failed wakes them too, so they reach the meeting whatever has happened. */
#ifndef OFFLOAD_SESSION_CLUSTER_H
#define OFFLOAD_SESSION_CLUSTER_H

#include "cluster/ranks.h"
#include "job/job.h"
#include "session/device.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>

/* Which of a sweep's runs a job is. All zero outside a sweep. */
typedef struct {
    size_t number;   /* from 1 */
    unsigned pinned; /* see read_sweep */
} SweepPlace;

typedef struct {
    enum { DIRECTIVE_REST, DIRECTIVE_WORK, DIRECTIVE_END_OF_JOB, DIRECTIVE_LEAVE } purpose;
    int outcome; /* of the job, or of the process */
    SweepPlace sweep;
    bool resume;
    char output[PATH_MAX];
} Directive;

/* What a rank brings to a meeting. */
typedef struct {
    Directive directive;       /* only the leader's counts */
    uint64_t job, host;        /* hashes, like the next two; `job` is 0 outside a job */
    uint64_t device_option;    /* what it was told to run on */
    uint64_t visible_hardware; /* what the launcher has let it see */
    cpu_set_t cores;
    bool has_failed;
} RankInfo;

struct offload_cluster {
    Ranks *ranks; /* NULL for a process on its own, which has a team only while it shares work */
    RankInfo own, *rank_infos; /* the latter as at the last meeting, by rank */
    bool at_work;              /* the team is one that was formed for work, which is not over */
    /* A stopped job's last meeting is put off, since a rank may be dead, and the launcher leaves
     * the caller only a moment to say how to resume. */
    bool owes_end;

    pthread_mutex_t lock; /* for the rest, which other threads read */
    Team *team;           /* this process's first member, or NULL */
    Error own_failure;    /* which every later team is told of */
    double failure_seen_at;
    bool outlives_failure; /* as a sweep does */
};

#define CLUSTER_OF_ONE ((offload_cluster){.lock = PTHREAD_MUTEX_INITIALIZER})

static inline bool cluster_follows(const offload_cluster *cluster)
{
    return ranks_place(cluster->ranks).rank > 0;
}

/* Describes the job that this rank has in hand, for the meetings to come. */
Status cluster_take_job(offload_cluster *cluster, const Job *job, const offload_options *options);
/* Every rank does one of these two after a directive to work. Other meetings end in the second,
 * unless the directive was to leave. */
Status cluster_form_team(offload_cluster *cluster, int own_members, bool outlives_failure);
Status cluster_rest(offload_cluster *cluster);
void cluster_disband_team(offload_cluster *cluster);

/* For the leader. */

/* Holds a meeting. A rank's own failure is left for the next team to report. */
Status cluster_direct(offload_cluster *cluster, const Directive *directive);
/* Fails unless every rank has the leader's job. */
Status cluster_start_job(offload_cluster *cluster);
/* Leaves this thread's error as it is. */
void cluster_end_job(offload_cluster *cluster, Status outcome);
/* The failure of a rank that is waiting for work. */
Status cluster_check_resting(offload_cluster *cluster);

/* For a follower: sleeps until a meeting with a directive other than to rest. */
Status cluster_await_directive(offload_cluster *cluster, Directive *directive);

/* See offload_cluster_check and offload_cluster_finish. */
Status cluster_check(offload_cluster *cluster);
Status cluster_finish(offload_cluster *cluster, int *outcome);

/* How the members on one host divide its devices, cores and memory. */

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
/* The share of one that works alone: the first device, and all that the options allow. */
Status resources_alone(const char *devices, const offload_options *options,
                       MemberResources *resources);

/* Whether mpirun has bound the ranks on this host to fewer cores than it has itself. */
bool ranks_leave_cores_idle(const offload_cluster *cluster);

#endif
