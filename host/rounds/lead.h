/* Runs the rounds on a team. The calling thread deals, keeps the ledger and reports, while the
 * leader's device works in another, like any member's. */
#ifndef OFFLOAD_ROUNDS_LEAD_H
#define OFFLOAD_ROUNDS_LEAD_H

#include "rounds/ledger.h"
#include "rounds/muster.h"

/* As rounds_run. The observer hears of no placing and no refusal. A failure ends the team. */
Status rounds_lead(Roster *roster, Ledger *ledger, Forecast *forecast,
                   const RoundsObserver *observer);

#endif
