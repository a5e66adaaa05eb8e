#include "session/model_event.h"

#include <math.h>
#include <string.h>

Status send_model(JobRun *run, const Modelled *modelled, ModelSubject subject)
{
    return send_model_as(run, modelled, subject, (offload_event){0});
}

Status send_model_as(JobRun *run, const Modelled *modelled, ModelSubject subject,
                     offload_event event)
{
    if (!modelled->units_used)
        return STATUS_OK;
    const double *seconds = modelled->end.seconds;
    offload_model model = {.platform = modelled->design->name,
                           .board = modelled->design->board,
                           .rank = subject.rank,
                           .modelled_us = 1e6 * moment_seconds(&modelled->end),
                           .launch_us = 1e6 * seconds[CAUSE_LAUNCH],
                           .pcie_us = 1e6 * seconds[CAUSE_PCIE],
                           .memory_us = 1e6 * seconds[CAUSE_MEMORY],
                           .compute_us = 1e6 * seconds[CAUSE_COMPUTE],
                           .bound = cause_names[moment_bound(&modelled->end)],
                           .units = (int)modelled->units_used,
                           .cycles = (uint64_t)round(modelled->cycles),
                           .simulated = modelled->simulated,
                           .inference = subject.inference,
                           .frames = subject.frames};
    memcpy(model.shape, subject.shape, (size_t)subject.rank * sizeof *subject.shape);
    event.kind = OFFLOAD_EVENT_MODEL;
    event.model = &model;
    return job_run_send(run, event);
}
