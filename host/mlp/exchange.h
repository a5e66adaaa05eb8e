/* A step that a team shares: each member runs it on its slice of the batch, and the gradients are
 * summed, a bucket at a time, while the backward pass goes on. */
#ifndef OFFLOAD_MLP_EXCHANGE_H
#define OFFLOAD_MLP_EXCHANGE_H

#include "mlp/step.h"

typedef struct {
    StepMemory *memory;
    float *mirror;  /* of the summed stretch, where the device has memory of its own */
    float *reports; /* of one step */
    /* The members' optimizers may round differently, so every step starts from the leader's
     * weights. */
    bool takes_leaders_weights;
} Exchange;

/* Free it even if this fails. */
Status exchange_create(Exchange *exchange, StepMemory *memory);
/* Does nothing to a zeroed one. */
void exchange_free(Exchange *exchange);

/* Runs the step, whose samples the feed has staged, and reports on the whole batch. If the team
 * fails or `poll` does, the weights and moments are still those of the step before. */
Status exchange_run_step(Exchange *exchange, Step *step, Poll poll, StepReport *report);

#endif
