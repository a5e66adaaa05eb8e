/* From a job's `rounds` group to that workload's settings. */
#ifndef OFFLOAD_ROUNDS_READ_H
#define OFFLOAD_ROUNDS_READ_H

#include "job/job.h"
#include "rounds/settings.h"

/* The settings borrow from the job. Call rounds_settings_free whether or not this succeeds. */
Status read_rounds(const Job *job, const Setting *group, RoundsSettings *settings);
void rounds_settings_free(RoundsSettings *settings);

#endif
