/* Plans a job, or each run of its sweep. */
#include "session/plan.h"
#include "core/float_mode.h"
#include "events/sweep_row.h"

#include <math.h>

#define SAMPLE_SECONDS 0.4
/* A sweep's runs share this much, unless that leaves each too little to say anything. */
#define SWEEP_SAMPLE_SECONDS 4.0
#define LEAST_SAMPLE_SECONDS 0.04

static void repeat_parts(const Planner *planner, uint64_t times)
{
    for (size_t i = 0; i < planner->devices.count; i++) {
        const DevicePlan *device = &planner->devices.items[i];
        for (size_t k = 0; k < device->parts.count; k++)
            device->parts.items[k].seconds *= (double)times;
    }
}

static Status plan_and_send(JobRun *run, double sample_seconds, offload_event like)
{
    Planner planner = {.run = run, .sample_seconds = sample_seconds};
    Status status = planner_run(&planner);
    if (status == STATUS_OK && run->in_sweep && !setting_member(run->job->root, "gemm"))
        repeat_parts(&planner, run->options.warmup + max_u64(run->options.runs, 1));
    if (status == STATUS_OK && planner.is_live)
        status =
            job_run_notify(run, "a live stream has no known end, so no total time is predicted");
    if (status == STATUS_OK)
        status = planner_send(&planner, run, like);
    planner_free(&planner);
    return status;
}

static Status plan_combination(const JobRun *whole, const Sweep *sweep, size_t index, Job *made,
                               SweepRow *row)
{
    const double share = fmin(SAMPLE_SECONDS, SWEEP_SAMPLE_SECONDS / (double)sweep->runs.count);
    TRY(sweep_make_job(whole->job, &sweep->runs.items[index], made));
    TRY(row_set_settings(row, &sweep->runs.items[index]));
    const offload_row published = row_publish(row, index);
    JobRun run = {.job = made,
                  .options = whole->options,
                  .listener = whole->listener,
                  .context = whole->context,
                  .in_sweep = true};
    const offload_sweep size = {.row_count = sweep->runs.count};
    const Status status = plan_and_send(&run, share >= LEAST_SAMPLE_SECONDS ? share : 0,
                                        (offload_event){.row = &published, .sweep = &size});
    job_run_close(&run);
    return status;
}

/* As in a real sweep, a run that fails does not keep the others from their turn. */
static Status plan_combinations(JobRun *run, const Sweep *sweep)
{
    size_t failures = 0;
    for (size_t i = 0; i < sweep->runs.count; i++) {
        Job made = {0};
        SweepRow row = {0};
        const Status status = plan_combination(run, sweep, i, &made, &row);
        row_free(&row);
        job_free(&made);
        if (status == STATUS_STOPPED)
            return status;
        if (status != STATUS_OK) {
            failures++;
            error_add_context("run %zu would fail", i + 1);
            const Error failure = *error_last();
            TRY(job_run_notify(run, failure.message));
        }
    }
    return failures ? FAIL(STATUS_FAILED, "%zu of the sweep's %zu runs would fail", failures,
                           sweep->runs.count)
                    : STATUS_OK;
}

Status run_plan(JobRun *run)
{
    if (run->options.resume)
        TRY(job_run_notify(run, "the plan is for the whole job, with what is finished already"));
    if (!setting_member(run->job->root, "sweep"))
        return plan_and_send(run, SAMPLE_SECONDS, (offload_event){0});
    Sweep sweep = {0};
    Status status = read_sweep(run->job, &run->options, &sweep);
    if (status == STATUS_OK)
        status = plan_combinations(run, &sweep);
    sweep_free(&sweep);
    return status;
}
