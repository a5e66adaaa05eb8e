#include "mlp/choice.h"
#include "mlp/work.h"

static Work work_left(const Problem *problem, uint64_t epochs)
{
    const Network *network = &problem->model.network;
    Work work = work_of_inference(network, problem->predict.count);
    const Work test = work_of_inference(network, problem->test.count);
    work_add(&work, &test, problem->train.dataset ? (double)epochs : 1);
    if (!epochs)
        return work;
    Work epoch = work_of_epoch(network, &problem->settings->training, problem->train.count);
    work_add(&work, &epoch, 1);
    epoch.stored_bytes = 0; /* a device that holds the samples has them by now */
    work_add(&work, &epoch, (double)(epochs - 1));
    return work;
}

Status choose_device_for_network(JobRun *run, const Keeper *keeper, Adopter adopter)
{
    const Problem *problem = keeper->problem;
    const Checkpoint *checkpoint = &keeper->checkpoint;
    const bool trains = problem->train.dataset != NULL;
    if (problem->settings->live)
        job_run_stay_for_stream(run);
    const uint64_t epochs = trains ? problem->settings->epochs - checkpoint->epochs.count : 0;
    const bool half_done = epochs && (checkpoint->epochs.count || checkpoint->progress.steps);
    const Work work = work_left(problem, epochs);
    return choose_device_once(run, "the network", &work,
                              half_done && checkpoint->device.id[0] ? &checkpoint->device : NULL,
                              adopter);
}
