/* What a network's tasks ask of any device. */
#ifndef OFFLOAD_MLP_WORK_H
#define OFFLOAD_MLP_WORK_H

#include "measure/work.h"
#include "mlp/trainer.h"

/* One epoch. The samples count as stored bytes: a device that holds them reads them only once. */
Work work_of_epoch(const Network *network, const TrainingSettings *settings, uint64_t samples);

/* Testing or predicting. */
Work work_of_inference(const Network *network, uint64_t samples);

#endif
