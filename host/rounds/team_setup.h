/* Readies a team for a rounds job. Whatever a member would refuse is found here, before the output
 * folder changes. */
#ifndef OFFLOAD_ROUNDS_TEAM_SETUP_H
#define OFFLOAD_ROUNDS_TEAM_SETUP_H

#include "rounds/outline.h"
#include "rounds/worker.h"

/* The members in consecutive ordering that have one model of device. */
typedef struct {
    int first_place, members;
    uint64_t model;
    int matrices; /* that it is to split, in the round being dealt */
} DeviceGroup;

/* Set the first three members, and zero the rest. */
typedef struct {
    Team *team;
    const Outline *outline;
    Worker *worker; /* the leader's own, which also has the ordering */

    MemberInfo *infos;        /* of each member */
    LIST(DeviceGroup) groups; /* the leader's is the first, and it has the first at */
} RoundsTeam;

/* For the leader. `folder` may be NULL. */
Status rounds_team_start(RoundsTeam *rounds_team, Rounds *rounds, OutputFolder *folder, Poll poll);
/* Instead of that, where the leader works alone. */
Status rounds_team_dismiss(Team *team, Poll poll);
void rounds_team_free(RoundsTeam *rounds_team);

/* For every other member: all of its share in the job. */
Status worker_follow(Worker *worker);

#endif
