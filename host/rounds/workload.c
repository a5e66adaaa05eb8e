/* Runs a rounds job: checks it, readies its folder, and computes what is not finished. */

#include "rounds/job.h"
#include "session/chooser.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* With no folder, a member sends array results in a message, which is held in memory. */
#define MOST_CARRIED_BYTES (16 * MIB)

static Status send_progress(void *context)
{
    const RoundsJob *job = context;
    if (!job->run->started || job->settings.live)
        return poll_caller(job_run_poll(job->run));
    const offload_progress progress = {
        .round = (int64_t)job->forecast.current.round,
        .last_round = (int64_t)(job->settings.first_round + job->settings.count - 1),
        .share_done = forecast_share_done(&job->forecast),
        .seconds_left = forecast_seconds_left(&job->forecast)};
    return job_run_progress(job->run, &progress);
}

static Status add_counted_rounds(RoundsJob *job)
{
    work_end_batch(&job->counted);
    if (job->counting.rounds)
        TRY(chooser_add_rounds(job->run->chooser, &job->counted, job->counting.rounds));
    job->counted = (Work){0};
    return STATUS_OK;
}

static Status count_work(RoundsJob *job, const AlikeMatrices *matrices)
{
    if (matrices->first.round != job->counting.first.round)
        TRY(add_counted_rounds(job));
    job->counting = *matrices;
    const TypedFormula *typed = matrices->typed;
    const Work each =
        work_of_computation(typed->computation, typed_formula_cost(typed).saved_bytes);
    work_add(&job->counted, &each, (double)matrices->matrices);
    return STATUS_OK;
}

static Status on_alike(void *context, const AlikeMatrices *matrices)
{
    RoundsJob *job = context;
    forecast_add(&job->forecast, matrices);
    if (job->run->shares)
        TRY(outline_add(&job->outline, matrices));
    if (job->run->chooser)
        TRY(count_work(job, matrices));
    if (job->run->device->info.simulated)
        job->cycles += (double)matrices->rounds *
                       computation_cycles(matrices->typed->computation, matrices->matrices);
    return send_progress(context);
}

Status rounds_poll(void *context)
{
    TRY(send_progress(context));
    return result_log_sync_if_due(&((RoundsJob *)context)->result_log);
}

static Status on_chunk(void *context, double done)
{
    RoundsJob *job = context;
    if (!job->settings.live)
        forecast_advance(&job->forecast, done);
    return rounds_poll(job);
}

static Status check_room_for_result_file(const RoundsJob *job)
{
    const TypedFormula *typed = &job->rounds.typed;
    uint64_t bytes = 0;
    for (size_t i = 0; i < typed->values.count; i++) {
        if (typed->values.items[i].saved == SAVED_AS_RESULT_FILE)
            bytes = saved_bytes_of(typed->values.items[i].value);
    }
    const char *path = job->settings.result_file, *slash = strrchr(path, '/');
    char *folder = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup("./");
    const Status status = folder ? check_disk_space(folder, bytes) : FAIL_NO_MEMORY();
    free(folder);
    return status;
}

static Status read_settings(void *state, JobRun *run)
{
    RoundsJob *job = state;
    RoundsSettings *settings = &job->settings;
    job->run = run;
    job->result_log =
        result_log_create(&job->rounds, run->cancellation ? &run->cancellation->lock : NULL,
                          (Poll){send_progress, job});
    job->result_log.defers_sync = run->defers_sync;
    TRY(read_rounds(run->job, run->settings.workload, settings));
    settings->has_output_folder = job_run_may_save(run);
    settings->memory = run->options.memory;
    settings->feed = run->options.feed;
    settings->poll = (Poll){send_progress, job};
    const bool live = settings->live;
    run->traits =
        (JobTraits){.live = live, .only_live = live, .resumable = !live, .shareable = !live};
    return STATUS_OK;
}

static void close_job(void *state)
{
    RoundsJob *job = state;
    result_log_free(&job->result_log);
    worker_free(job->team.worker);
    rounds_team_free(&job->team);
    outline_free(&job->outline);
    rounds_free(&job->rounds);
    rounds_settings_free(&job->settings);
    text_free(&job->resume_notice);
    free(job->values.items);
    for (size_t i = 0; i < COUNT_OF(job->pointers); i++)
        free((void *)job->pointers[i].items);
}

static Status check(void *state)
{
    RoundsJob *job = state;
    if (job->settings.live && job->run->options.resume)
        return FAIL(
            STATUS_INVALID,
            "a live stream cannot be resumed, since its frames are gone; leave out --resume, "
            "and set first_matrix to carry on the numbering");
    TRY(rounds_check(&job->settings, job->run->device->executor, &(CheckObserver){on_alike, job},
                     &job->rounds));
    TRY(add_counted_rounds(job));
    return job->settings.result_file ? check_room_for_result_file(job) : STATUS_OK;
}

static Status create_worker(RoundsJob *job, Poll poll)
{
    TRY(worker_create(job->run, &job->settings, poll, &job->team.worker));
    job->run->between_chunks = worker_between_chunks;
    job->run->chunk_context = job->team.worker;
    return STATUS_OK;
}

static Status set_up_team(void *state)
{
    RoundsJob *job = state;
    JobRun *run = job->run;
    if (job->outline.carried_bytes > MOST_CARRIED_BYTES) {
        run->totals.members = run->totals.processes = 0;
        return rounds_team_dismiss(run->team, job->settings.poll);
    }
    job->team = (RoundsTeam){.team = run->team, .outline = &job->outline};
    TRY(create_worker(job, (Poll){0}));
    return rounds_team_start(&job->team, &job->rounds, run->folder, job->settings.poll);
}

static Status follow(void *state)
{
    RoundsJob *job = state;
    TRY(create_worker(job, job->settings.poll));
    return worker_follow(job->team.worker);
}

static void take_fingerprint(void *state, Fingerprint *fingerprint)
{
    const Rounds *rounds = &((RoundsJob *)state)->rounds;
    rounds_fingerprint(&rounds->inputs, rounds->formula, fingerprint);
}

/* Each round is a piece of its own for auto. */
static Status describe_round(RoundsJob *job, uint64_t round, WorkLeft *left)
{
    if (!job->run->chooser)
        return STATUS_OK;
    job->fell_back = false;
    text_clear(&job->run->reason);
    bool unfinished;
    TRY(result_log_find_round(&job->result_log, round, &unfinished, &left->begun_on));
    if (unfinished)
        snprintf(left->name, sizeof left->name, "round %" PRIu64, round);
    return STATUS_OK;
}

Status rounds_place(RoundsJob *job, uint64_t round)
{
    WorkLeft left = {0};
    TRY(describe_round(job, round, &left));
    return chooser_place(job->run->chooser, &left);
}

/* A member's device is open only to that member, so there is no estimate for a simulating team. */
static Status find_work(void *state, WorkLeft *left)
{
    RoundsJob *job = state;
    left->simulated.cycles = job->cycles;
    left->share_done = forecast_share_done(&job->forecast);
    if (!job->team.worker)
        left->remedy =
            job->settings.count > 1 || job->settings.matrices > 1
                ? "lower rounds.count or rounds.matrices with --set, or use smaller inputs"
                : "use smaller inputs";
    return describe_round(job, job->settings.first_round, left);
}

static Status change_device(void *state)
{
    RoundsJob *job = state;
    const offload_device *handle = job->run->device;
    const KeptDevice device = KEEP_DEVICE(&handle->info);
    return result_log_use_device(&job->result_log, handle->executor, &device);
}

Status rounds_send_matrix(RoundsJob *job, const MatrixReport *report)
{
    job->values.count = 0;
    for (size_t i = 0; i < report->value_count; i++) {
        const ReportedValue *from = &report->values[i];
        TRY(LIST_ADD(job->values,
                     (offload_value){public_form(from->value), from->data, from->mapped}));
    }
    Pointers *values = &job->pointers[0], *files = &job->pointers[1];
    TRY(point_to_each(values, job->values.items, job->values.count, sizeof(offload_value)));
    TRY(point_to_each(files, report->files, report->file_count, sizeof *report->files));
    offload_device_info earlier, maker;
    if (report->earlier_device)
        earlier = kept_device_info(report->earlier_device);
    if (report->maker.device)
        maker = kept_device_info(report->maker.device);
    const offload_result result = {.round = (int64_t)report->id.round,
                                   .matrix = (int64_t)report->id.matrix,
                                   .value_count = values->count,
                                   .values = (const offload_value *const *)values->items,
                                   .file_count = files->count,
                                   .files = (const offload_matched_file *const *)files->items,
                                   .resumed = report->resumed,
                                   .earlier_device = report->earlier_device ? &earlier : NULL,
                                   .device = report->maker.device ? &maker : NULL,
                                   .process_rank = report->maker.rank,
                                   .parts = report->maker.parts};
    return job_run_send(job->run, (offload_event){.kind = OFFLOAD_EVENT_RESULT, .result = &result});
}

/* An emulated member stands for the team, so that its figures are labelled. */
static offload_device_info device_of_round(const JobRun *run, const RoundReport *report)
{
    for (size_t i = 0; i < report->share_count; i++) {
        if (report->shares[i].device->emulated)
            return *report->shares[i].device;
    }
    if (report->share_count)
        return *report->shares[0].device;
    return report->earlier_device ? kept_device_info(report->earlier_device) : run->device->info;
}

Status rounds_end_round(RoundsJob *job, RoundReport *report)
{
    JobRun *run = job->run;
    TRY(result_log_summarise(&job->result_log, report));
    const bool timed_whole = !report->resumed_matrices && !job->fell_back;
    TRY(chooser_end_round(run->chooser, timed_whole ? report->seconds : 0));
    Pointers *summaries = &job->pointers[0], *shares = &job->pointers[1];
    TRY(point_to_each(summaries, report->summaries, report->summary_count,
                      sizeof(offload_summary)));
    TRY(point_to_each(shares, report->shares, report->share_count, sizeof(offload_share)));
    const offload_counters counters = public_counters(&report->counters, report->passes);
    offload_round round = {.round = (int64_t)report->round,
                           .matrices = (int64_t)report->matrices,
                           .rank = report->shape.rank,
                           .seconds = report->seconds,
                           .input_bytes = report->input_bytes,
                           .counters = &counters,
                           .summary_count = summaries->count,
                           .summaries = (const offload_summary *const *)summaries->items,
                           .resumed_matrices = (int64_t)report->resumed_matrices,
                           .share_count = shares->count,
                           .shares = (const offload_share *const *)shares->items,
                           .bytes_exchanged = report->bytes_exchanged};
    for (int axis = 0; axis < round.rank; axis++)
        round.shape[axis] = (int64_t)report->shape.dims[axis];
    const offload_device_info device = device_of_round(run, report);
    TRY(job_run_send(
        run, (offload_event){.kind = OFFLOAD_EVENT_ROUND, .device = &device, .round = &round}));
    Timeline *timeline = run->device->device->timeline;
    Modelled modelled;
    if (!timeline_stop(timeline, &modelled))
        return STATUS_OK;
    timeline_start(timeline);
    const ModelledWork work = {round.rank, round.shape,
                               .frames = job->settings.live ? report->matrices : 0};
    return job_run_send_model(run, &modelled, work, (offload_event){0});
}

static Status run_on_team(RoundsJob *job)
{
    for (int member = 0; member < team_size(job->run->team); member++) {
        if (is_simulator(job->team.infos[member].device.id))
            TRY(job_run_notify(job->run, "each round waits for the matrices that " SIMULATOR_DEVICE
                                         " takes, and a large one can take hours; leave it out of "
                                         "--device for large inputs"));
    }
    job->run->lends_device = true;
    return rounds_run_on_team(job);
}

static Status compute(void *state)
{
    RoundsJob *job = state;
    JobRun *run = job->run;
    const Inputs *inputs = &job->rounds.inputs;
    for (size_t i = 0; i < inputs->list.count; i++)
        TRY(job_run_notify_text(run, &inputs->list.items[i].notice));
    TRY(job_run_notify_text(run, &job->resume_notice));
    if (job->team.worker)
        return run_on_team(job);
    if (run->team)
        TRY(job_run_notify(run, "the results are arrays too large to send, so the first device "
                                "computes them all; with --out DIR, the others can help"));
    timeline_start(run->device->device->timeline);
    run->between_chunks = on_chunk;
    run->chunk_context = job;
    return job->settings.live ? rounds_run_live(job) : rounds_run(job);
}

static Status finish(void *state, Status outcome)
{
    return result_log_finish(&((RoundsJob *)state)->result_log, outcome);
}

static void abandon(void *state)
{
    result_log_end(&((RoundsJob *)state)->result_log);
}

const Workload rounds_workload = {
    .name = "rounds",
    .state_size = sizeof(RoundsJob),
    .places_each_part = true,
    .read = read_settings,
    .close = close_job,
    .check = check,
    .set_up_team = set_up_team,
    .fingerprint = take_fingerprint,
    .ready_folder = rounds_ready_folder,
    .work = find_work,
    .change_device = change_device,
    .run = compute,
    .finish = finish,
    .follow = follow,
    .abandon = abandon,
    .plan = rounds_plan,
    .benchmark = &rounds_benchmark,
    .programs = rounds_programs,
};
