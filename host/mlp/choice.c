#include "mlp/choice.h"
#include "mlp/work.h"

static Work work_left(const MlpTask *task, uint64_t epochs)
{
    const Network *network = &task->model.network;
    Work work = work_of_inference(network, task->predict.count);
    const Work test = work_of_inference(network, task->test.count);
    work_add(&work, &test, task->train.dataset ? (double)epochs : 1);
    if (!epochs)
        return work;
    Work epoch = work_of_epoch(network, &task->settings->training, task->train.count);
    work_add(&work, &epoch, 1);
    epoch.stored_bytes = 0; /* a device that holds the samples has them by now */
    work_add(&work, &epoch, (double)(epochs - 1));
    return work;
}

Status choose_device_for_network(JobRun *run, const Checkpointer *checkpointer, Adopter adopter)
{
    const MlpTask *task = checkpointer->task;
    const Checkpoint *checkpoint = &checkpointer->checkpoint;
    const bool trains = task->train.dataset != NULL;
    if (task->settings->live)
        job_run_stay_for_stream(run);
    const uint64_t epochs = trains ? task->settings->epochs - checkpoint->epochs.count : 0;
    const bool half_done = epochs && (checkpoint->epochs.count || checkpoint->progress.steps);
    const Work work = work_left(task, epochs);
    return choose_device_once(run, "the network", &work,
                              half_done && checkpoint->device.id[0] ? &checkpoint->device : NULL,
                              adopter);
}
