/* Runs a job of any kind. */
#include "commands/commands.h"
#include "measure/cost.h"
#include "session/workload.h"

static Status tell_of_long_simulation(JobRun *run, const WorkLeft *left)
{
    const char *subject = run->runs_to_come
                              ? "this run, and the sweep's later ones if they are like it,"
                              : "this job";
    SCOPED_TEXT notice = {0};
    simulation_time_warn(run->device->device, &left->simulated,
                         1 - left->share_done + (double)run->runs_to_come, subject, left->remedy,
                         &notice);
    return job_run_notify_text(run, &notice);
}

/* The first piece is placed before the start event, which tells of its device. */
static Status start_and_run(JobRun *run)
{
    WorkLeft left = {0};
    TRY(run->workload->work(run->state, &left));
    TRY(chooser_place(run->chooser, &left));
    TRY(job_run_start(run));
    if (left.remedy)
        TRY(tell_of_long_simulation(run, &left));
    return run->workload->run(run->state);
}

static void offer_for_cancelling(Cancellation *cancellation, JobRun *run)
{
    LOCKED(&cancellation->lock);
    cancellation->run = run;
}

static Status run_as_leader(JobRun *run)
{
    const Workload *workload = run->workload;
    if (!workload->set_up_team)
        TRY(members_start(run));
    TRY(workload->check(run->state));
    TRY(job_run_open_folder(run));
    if (workload->set_up_team) {
        TRY(members_start(run));
        TRY(run->team ? workload->set_up_team(run->state) : STATUS_OK);
    }
    if (run->folder) {
        workload->fingerprint(run->state, &run->fingerprint);
        TRY(fingerprint_status(&run->fingerprint));
        TRY(job_run_blame_folder(run, workload->ready_folder(run->state)));
    }
    offer_for_cancelling(run->cancellation, run);
    Status status = start_and_run(run);
    if (workload->finish)
        status = workload->finish(run->state, status);
    offer_for_cancelling(run->cancellation, NULL);
    return status;
}

static Status open_and_run(JobRun *run)
{
    const Workload *workload = run->workload;
    if ((run->options.runs || run->options.has_warmup) && !workload->repeats_itself &&
        !run->in_sweep)
        TRY(job_run_notify(run, "--runs and --warmup repeat only gemm jobs and sweeps, so this job "
                                "runs once"));
    TRY(job_run_open_device(run));
    if (workload->open)
        TRY(workload->open(run->state));
    return job_run_follows(run) ? workload->follow(run->state) : run_as_leader(run);
}

Status run_job(JobRun *run)
{
    TRY(read_job(run));
    const Status outcome = open_and_run(run);
    job_run_close_workload(run);
    TRY(members_finish(run, outcome));
    return job_run_sync_folder(run);
}

Status command_run(JobRun *run)
{
    TRY(cluster_take_job(run->cluster, run->job, &run->options));
    TRY(cluster_start_job(run->cluster));
    const Status outcome = setting_member(run->job->root, "sweep") ? run_sweep(run) : run_job(run);
    return job_run_tell_of_kept(run, run->folder, outcome);
}
