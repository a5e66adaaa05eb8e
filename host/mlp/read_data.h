/* From the settings of an `mlp` group that name files or data. */
#ifndef OFFLOAD_MLP_READ_DATA_H
#define OFFLOAD_MLP_READ_DATA_H

#include "job/job.h"
#include "mlp/settings.h"

/* Reads train, test, weights and predict. Call mlp_data_free whether or not this succeeds. */
Status read_mlp_data(const Job *job, const Setting *group, MlpSettings *settings);
void mlp_data_free(MlpSettings *settings);

#endif
