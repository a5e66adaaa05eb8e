/* The mlp workload: training, testing and predicting. */
#ifndef OFFLOAD_MLP_JOB_H
#define OFFLOAD_MLP_JOB_H

#include "mlp/training.h"
#include "session/workload.h"

extern const Workload mlp_workload;

/* The settings borrow from the job. Unless it `has_data`, that comes later. Call mlp_settings_free
 * whether or not this succeeds. */
Status read_mlp(const Job *job, const Setting *group, bool has_data, MlpSettings *settings);
void mlp_settings_free(MlpSettings *settings);

typedef struct {
    JobRun *run;
    MlpSettings settings;
    MlpTask task;
    uint64_t held_bytes; /* of the host's budget: the data, and the copy of the state */
    Checkpointer checkpointer;

    /* Of a run. */
    Training training;
    Inference inference;
    bool is_training, explained_skipping;
    double began_at, share_before; /* of this run's training */
} MlpJob;

/* A device with its whole budgets. */
Placement mlp_placement_on(const MlpSettings *settings, const offload_device *device);
/* Moves the open task to the run's device. */
void mlp_job_place(MlpJob *job);

/* One epoch. The samples count as stored bytes: a device that holds them reads them only once. */
Work work_of_epoch(const Network *network, const TrainingSettings *settings, uint64_t samples);

/* Testing or predicting. */
Work work_of_inference(const Network *network, uint64_t samples);

Status mlp_plan(void *state, DevicePlan *device);
extern const BenchmarkKind mlp_benchmark;

/* Answers a live stream of samples, and counts their `rows`. The task's poll is called after each
 * answer, to flush it. Starts the device's timeline, for the records alone. */
Status mlp_serve(MlpJob *job, uint64_t *rows);

#endif
