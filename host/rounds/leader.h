/* Runs the rounds on a team. The calling thread deals, keeps the result_log and reports, while the
 * leader's device works in another, like any member's. */
#ifndef OFFLOAD_ROUNDS_LEADER_H
#define OFFLOAD_ROUNDS_LEADER_H

#include "rounds/result_log.h"
#include "rounds/team_setup.h"

/* As rounds_run. The observer hears of no placing and no refusal. A failure ends the team. */
Status rounds_run_on_team(RoundsTeam *rounds_team, ResultLog *result_log, Forecast *forecast,
                          const RoundsObserver *observer);

#endif
