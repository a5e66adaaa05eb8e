/* An mlp job under comparison: one size, whose sample is a training step on the first batch or, in
 * a job that does not train, that batch's way forwards. The weights stay on the device. */
#ifndef OFFLOAD_MLP_BENCHMARK_H
#define OFFLOAD_MLP_BENCHMARK_H

#include "measure/subject.h"
#include "mlp/settings.h"

/* Checks the job, and borrows the settings. Call subject_free whether or not it succeeds. */
Status subject_of_mlp(const MlpSettings *settings, const Referee *referee, Subject **made);

#endif
