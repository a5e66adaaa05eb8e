/* From a job's `mlp` group to its settings. */
#ifndef OFFLOAD_MLP_READ_H
#define OFFLOAD_MLP_READ_H

#include "mlp/read_data.h"

/* The settings borrow from the job. Call mlp_data_free whether or not this succeeds. */
Status read_mlp(const Job *job, const Setting *group, MlpSettings *settings);
/* Likewise, for a network whose data comes later. */
Status read_mlp_without_data(const Job *job, const Setting *group, MlpSettings *settings);

#endif
