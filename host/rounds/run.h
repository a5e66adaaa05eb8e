/* The two loops that compute a checked job. Their caller finishes the result_log. */
#ifndef OFFLOAD_ROUNDS_RUN_H
#define OFFLOAD_ROUNDS_RUN_H

#include "core/latency.h"
#include "rounds/forecast.h"
#include "rounds/replay.h"
#include "rounds/result_log.h"

/* Goes through the rounds in order, and reports again what the result_log's history has. */
Status rounds_run(ResultLog *result_log, Forecast *forecast, const RoundsObserver *observer);

/* Reports again the history's finished matrix `index`, and counts it in its round. */
Status rounds_repeat_matrix(ResultLog *result_log, Replay *replay, size_t index,
                            const RoundsObserver *observer, RoundReport *round);

/* Answers each frame on stdin before it waits for the next, until the input ends. */
Status rounds_run_live(ResultLog *result_log, const RoundsObserver *observer, Latencies *latencies);

#endif
