/* Tells a job's listener of work that will simulate for long. */
#ifndef OFFLOAD_SESSION_SIMULATION_NOTICE_H
#define OFFLOAD_SESSION_SIMULATION_NOTICE_H

#include "measure/work.h"
#include "session/job_run.h"

/* `left` is the share of the run's work that is still to do. See simulation_time_warn. */
Status tell_of_long_simulation(JobRun *run, const Work *work, double left, const char *remedy);

#endif
