/* A rounds job under comparison. Each form of inputs is a size, and its first matrix the sample. */
#ifndef OFFLOAD_MEASURE_SUBJECT_ROUNDS_H
#define OFFLOAD_MEASURE_SUBJECT_ROUNDS_H

#include "measure/subject.h"
#include "rounds/settings.h"

/* Checks the job, and borrows the settings. Call subject_free whether or not it succeeds. */
Status subject_of_rounds(const RoundsSettings *settings, const Referee *referee, Subject **made);

#endif
