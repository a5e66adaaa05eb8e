/* The cycle model's times, as public events. */
#ifndef OFFLOAD_SESSION_MODEL_EVENT_H
#define OFFLOAD_SESSION_MODEL_EVENT_H

#include "session/job_run.h"

/* The work that was modelled, as offload_model describes it. */
typedef struct {
    int rank;
    const int64_t *shape;
    bool inference;
    uint64_t frames;
} ModelSubject;

/* Sends nothing if no work was modelled. */
Status send_model(JobRun *run, const Modelled *modelled, ModelSubject subject);
/* The same, in an event that has its device and its size. */
Status send_model_as(JobRun *run, const Modelled *modelled, ModelSubject subject,
                     offload_event event);

#endif
