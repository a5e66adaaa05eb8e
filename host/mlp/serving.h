/* Answers a live stream of samples on stdin. Only a record with more rows than any before it makes
 * the loop allocate. */
#ifndef OFFLOAD_MLP_SERVING_H
#define OFFLOAD_MLP_SERVING_H

#include "core/latency.h"
#include "mlp/inference.h"
#include "mlp/task.h"

typedef struct {
    uint64_t rows;
    bool single; /* the record was one sample, with no axis for rows */
    const float *outputs;
    const char *const *labels; /* or NULL */
    double seconds;
} Answer;

typedef struct {
    Status (*answer)(void *context, const Answer *answer);
    void *context;
} AnswerObserver;

/* The task's poll is called after each answer, to flush it. A latency runs from a record's
 * arrival until then. If there is a `folder`, each answer is in it first. Starts the device's
 * timeline, for the records alone. */
Status serve(const MlpTask *task, Inference *inference, OutputFolder *folder,
             AnswerObserver observer, Latencies *latencies);

#endif
