/* The processes that a launcher started together, and the teams that they form. */
#ifndef OFFLOAD_CLUSTER_RANKS_H
#define OFFLOAD_CLUSTER_RANKS_H

#include "cluster/launcher.h"
#include "cluster/team.h"

typedef struct Ranks Ranks;

/* Gives NULL if there are no others. Otherwise it loads and starts MPI, once in a process, or says
 * why it cannot. */
Status ranks_join(Ranks **ranks);
/* After the last team. It never waits long for a rank that is stuck. */
void ranks_leave(Ranks *ranks);

/* The rest take NULL for a process on its own. */
RankPlace ranks_place(const Ranks *ranks);

/* Every rank calls these in the same order. */

/* Gives `all` each rank's `length` bytes, in order of rank. */
Status ranks_gather(Ranks *ranks, const void *own, uint64_t length, void *all);
/* Makes a team, numbered rank by rank, to which this process adds `count` members (at least one).
 * Nothing of an earlier team reaches it, so work can go on after a failure. */
Status team_form(Ranks *ranks, int count, Team **members);
/* Once this process's members are idle. Letters on their way are still delivered, or dropped. */
void team_disband(Team **members, int count);

#endif
