/* Starts a run in its output folder: from nothing, or from where earlier runs stopped. */
#ifndef OFFLOAD_ROUNDS_RESUME_H
#define OFFLOAD_ROUNDS_RESUME_H

#include "rounds/forecast.h"
#include "rounds/result_log.h"

/* Readies the result_log's folder, journal and table. With `resume`, the result_log's history then
 * has what need not be computed again, and the forecast counts it as done. A refusal (another job,
 * a changed input, a file in the way, no disk space) leaves the folder as it was. `notice` gets
 * what the user should know. */
Status rounds_begin_in_folder(ResultLog *result_log, bool resume, const DeviceInfo *device,
                              Forecast *forecast, Text *notice);

#endif
