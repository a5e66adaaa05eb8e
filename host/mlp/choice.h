/* --device auto for an mlp job, which chooses once. */
#ifndef OFFLOAD_MLP_CHOICE_H
#define OFFLOAD_MLP_CHOICE_H

#include "mlp/checkpointer.h"
#include "session/chooser.h"

/* After the checkpointer has read any checkpoint: a training that has begun keeps its device. */
Status choose_device_for_network(JobRun *run, const Checkpointer *checkpointer, Adopter adopter);

#endif
