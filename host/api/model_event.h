/* The cycle model's times, as public events. */
#ifndef OFFLOAD_API_MODEL_EVENT_H
#define OFFLOAD_API_MODEL_EVENT_H

#include "api/job_run.h"

/* Sends nothing if no work was modelled. */
Status send_model(JobRun *run, const Modelled *modelled, int rank, const int64_t *shape);
/* The same, in an event that has its device and its size. */
Status send_model_as(JobRun *run, const Modelled *modelled, int rank, const int64_t *shape,
                     offload_event event);

#endif
