/* From what an mlp job finds to its public events. */
#ifndef OFFLOAD_MLP_EVENTS_H
#define OFFLOAD_MLP_EVENTS_H

#include "mlp/serving.h"
#include "mlp/training.h"
#include "mlp/widths.h"
#include "session/job_run.h"

/* Epochs are numbered from 1, and layers from 0. */
offload_epoch public_epoch(const Checkpointer *checkpointer, size_t number, bool resumed);
Status send_epoch(JobRun *run, const Checkpointer *checkpointer, size_t number, bool resumed);
Status send_layer(JobRun *run, const Network *network, size_t layer, const Arithmetic *arithmetic,
                  const WidthAdvice *advice);
Status send_answer(JobRun *run, const Network *network, const Answer *answer);

#endif
