/* A rounds job under comparison. Each form of inputs is a size, and its first matrix the sample. */
#ifndef OFFLOAD_ROUNDS_BENCHMARK_H
#define OFFLOAD_ROUNDS_BENCHMARK_H

#include "measure/subject.h"
#include "rounds/settings.h"

/* Checks the job, and borrows the settings. Call subject_free whether or not it succeeds. */
Status subject_of_rounds(const RoundsSettings *settings, const Referee *referee, Subject **made);

#endif
