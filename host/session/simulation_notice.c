#include "session/simulation_notice.h"

#include "measure/simulation_time.h"

Status tell_of_long_simulation(JobRun *run, const Work *work, double left, const char *remedy)
{
    const char *subject = run->runs_to_come
                              ? "this run, and the sweep's later ones if they are like it,"
                              : "this job";
    Text notice = {0};
    simulation_time_warn(run->device->device, work, left + (double)run->runs_to_come, subject,
                         remedy, &notice);
    Status status = text_status(&notice);
    if (status == STATUS_OK && notice.length)
        status = job_run_notify(run, notice.data);
    text_free(&notice);
    return status;
}
