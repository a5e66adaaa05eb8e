/* The processes that a launcher started together, and the teams that they form. */
#ifndef OFFLOAD_CLUSTER_RANKS_H
#define OFFLOAD_CLUSTER_RANKS_H

#include "cluster/team.h"

/* Ends every message about a launch that cannot work. */
#define RUN_ALONE "or set OFFLOAD_MPI=0 to have each process run on its own"

/* A process on its own is rank 0 of 1. */
typedef struct {
    int rank, count, count_on_host;
} RankPlace;

/* What the environment says, at no cost: whether a launcher started this process among others, and
 * as which. `rank` may be NULL. */
bool ranks_were_launched(int *rank);

/* Fails if MPI sees this process alone, though the launcher started others with it. */
Status launcher_check_count(int seen_by_mpi);

typedef struct Ranks Ranks;

/* Gives NULL if there are no others. Otherwise it loads and starts MPI, once in a process, or says
 * why it cannot. */
Status ranks_join(Ranks **ranks);
/* After the last team. It never waits long for a rank that is stuck. */
void ranks_leave(Ranks *ranks);

/* The rest take NULL for a process on its own. */
RankPlace ranks_place(const Ranks *ranks);

/* Every rank calls these in the same order. */

/* Gives `all` each rank's `length` bytes, in order of rank. It does not take NULL. */
Status ranks_gather(Ranks *ranks, const void *own, int length, void *all);
/* Makes a team, numbered rank by rank, to which this process adds `count` members (at least one).
 * Nothing of an earlier team reaches it, so work can go on after a failure. */
Status team_form(Ranks *ranks, int count, Team **first);
/* This process's member `index`, from 0. */
Team *team_local_member(Team *first, int index);
/* Once this process's members are idle. Messages on their way are still delivered, or dropped.
 * Takes NULL. */
void team_disband(Team *first);

#endif
