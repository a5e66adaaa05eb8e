/* The files that record a run, for the options "trace" and "report". */
#ifndef OFFLOAD_COMMANDS_RECORDING_H
#define OFFLOAD_COMMANDS_RECORDING_H

#include "session/job_run.h"

/* Opens the files that the options ask for, puts the calling thread in the trace, and takes the
 * place of the run's listener. With neither option it does nothing, and leaves NULL, which the
 * functions below take. Directive recording_free whether or not it succeeds. */
Status recording_start(JobRun *run, bool compares, Recording **recording);
/* Completes the files of a run whose work has ended with `outcome`. Returns that, with its error;
 * or, if it is STATUS_OK, whether they were written. */
Status recording_finish(Recording *recording, Status outcome);
/* Completes them from another thread, with the lock of the job's Cancellation held. */
void recording_abandon(Recording *recording);
/* After the run's device is closed. */
void recording_free(Recording *recording);

#endif
