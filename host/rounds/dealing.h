/* Which member gets which of a round's unfinished matrices, and when. */
#ifndef OFFLOAD_ROUNDS_DEALING_H
#define OFFLOAD_ROUNDS_DEALING_H

#include "rounds/ledger.h"
#include "rounds/muster.h"

/* Set the first three members, and zero the rest. */
typedef struct {
    Roster *roster;
    Ledger *ledger;
    int *in_hand; /* how many orders each member has */

    const Stretch *stretch;
    MatrixId next;
    uint64_t end, undealt;
    uint64_t orders_out;
    Text name;
} Dealing;

/* Gives out a round's first orders. With fewer matrices than members, those are all. */
Status dealing_begin(Dealing *dealing, uint64_t round);
/* Gives a member, or TEAM_ANYONE every member, what it has room for. */
Status dealing_top_up(Dealing *dealing, int member);
void dealing_note_done(Dealing *dealing, int member);
Status dealing_dismiss(Dealing *dealing, int member);

#endif
