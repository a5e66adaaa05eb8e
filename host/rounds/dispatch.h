/* Which member gets which of a round's unfinished matrices, and when. */
#ifndef OFFLOAD_ROUNDS_DISPATCH_H
#define OFFLOAD_ROUNDS_DISPATCH_H

#include "rounds/result_log.h"
#include "rounds/team.h"

/* Set the first three members, and zero the rest. */
typedef struct {
    RoundsTeam *rounds_team;
    ResultLog *result_log;
    int *in_hand; /* how many orders each member has */

    const Stretch *stretch;
    MatrixId next;
    uint64_t end, unassigned;
    uint64_t orders_out;
    Text name;
} Dispatch;

/* Gives out a round's first orders. With fewer matrices than members, those are all. */
Status dispatch_begin(Dispatch *dispatch, uint64_t round);
/* Gives a member, or TEAM_ANYONE every member, what it has room for. */
Status dispatch_top_up(Dispatch *dispatch, int member);
void dispatch_note_done(Dispatch *dispatch, int member);
Status dispatch_dismiss(Dispatch *dispatch, int member);

#endif
