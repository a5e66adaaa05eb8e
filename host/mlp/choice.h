/* --device auto for an mlp job, which chooses once. */
#ifndef OFFLOAD_MLP_CHOICE_H
#define OFFLOAD_MLP_CHOICE_H

#include "mlp/keeper.h"
#include "session/chooser.h"

/* After the keeper has read any checkpoint: a training that has begun keeps its device. */
Status choose_device_for_network(JobRun *run, const Keeper *keeper, Adopter adopter);

#endif
