/* Readies a team for a rounds job. Whatever a member would refuse is found here, before the output
 * folder changes. */
#ifndef OFFLOAD_ROUNDS_MUSTER_H
#define OFFLOAD_ROUNDS_MUSTER_H

#include "rounds/outline.h"
#include "rounds/worker.h"

/* The members in consecutive seats that have one model of device. */
typedef struct {
    int first_seat, members;
    uint64_t model;
    int matrices; /* that it is to split, in the round being dealt */
} Bench;

/* Set the first three members, and zero the rest. */
typedef struct {
    Team *team;
    const Outline *outline;
    Worker *worker; /* the leader's own, which also has the seating */

    Greeting *greetings; /* of each member */
    LIST(Bench) benches; /* the leader's is the first, and it has the first seat */
} Roster;

/* For the leader. `folder` may be NULL. */
Status roster_muster(Roster *roster, Rounds *rounds, OutputFolder *folder, Poll poll);
/* Instead of that, where the leader works alone. */
Status roster_dismiss(Team *team, Poll poll);
void roster_free(Roster *roster);

/* For every other member: all of its share in the job. */
Status worker_follow(Worker *worker);

#endif
