/* Runs a rounds job: checks it, readies its folder, and computes what is not finished. */

#include "session/workload.h"
#include "rounds/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Status send_progress(void *context)
{
    const RoundsJob *job = context;
    if (!job->run->started || job->settings.live)
        return poll_caller(job_run_poll(job->run));
    const offload_progress progress = {.round = (int64_t)job->forecast.current.round,
                                       .last_round = (int64_t)rounds_last(&job->settings),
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

static Status on_alike(void *context, const AlikeMatrices *matrices)
{
    RoundsJob *job = context;
    if (job->settings.live) /* it has no known end */
        return STATUS_OK;
    forecast_add(&job->forecast, matrices);
    if (job->run->shares)
        TRY(rounds_team_note(&job->team, matrices));
    if (job->run->chooser && rounds_carry(&job->settings)) {
        const Work each = alike_work(matrices);
        work_add(&job->counted, &each, (double)matrices->rounds * (double)matrices->matrices);
    } else if (job->run->chooser) {
        if (matrices->first.round != job->counting.first.round)
            TRY(add_counted_rounds(job));
        job->counting = *matrices;
        const Work each = alike_work(matrices);
        work_add(&job->counted, &each, (double)matrices->matrices);
    }
    if (job->run->device->info.simulated)
        job->cycles += (double)matrices->rounds * alike_cycles(matrices);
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
    const char *path = job->settings.result_file, *slash = strrchr(path, '/');
    char *folder = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup("./");
    const Status status =
        folder ? check_disk_space(folder, job->rounds.typed.result_file_bytes) : FAIL_NO_MEMORY();
    free(folder);
    return status;
}

/* As far as its settings show. */
static bool has_one_matrix(const RoundsSettings *settings)
{
    for (size_t i = 0; !settings->has_matrices && i < settings->inputs.count; i++) {
        const JobInput *input = &settings->inputs.items[i];
        if (input->source == SOURCE_PER_MATRIX || input_matches_matrices(input))
            return false;
    }
    return settings->matrices == 1;
}

static Status read_settings(void *state, JobRun *run)
{
    RoundsJob *job = state;
    RoundsSettings *settings = &job->settings;
    job->run = run;
    job->checkpoint.fd = -1;
    job->result_log = (ResultLog){.rounds = &job->rounds,
                                  .poll = {send_progress, job},
                                  .defers_sync = run->defers_sync,
                                  .lock = run->cancellation ? &run->cancellation->lock : NULL,
                                  .journal.fd = -1,
                                  .replay.reader.journal = &job->result_log.journal};
    TRY(read_rounds(run->job, run->settings.workload, settings));
    settings->has_output_folder = job_run_may_save(run);
    settings->writes_table = run->output_path.length && !run->assumes_folder;
    settings->memory = run->options.memory;
    settings->feed = run->options.feed;
    settings->poll = (Poll){send_progress, job};
    const bool live = settings->live, carries = rounds_carry(settings);
    run->traits = (JobTraits){.live = live,
                              .only_live = live,
                              .resumable = !live,
                              .shareable = !live,
                              .places_each_part = !carries};
    if (!live && carries && has_one_matrix(settings)) {
        run->traits.shareable = false;
        run->traits.why_unshared = "a matrix with carried values stays on one device";
    }
    return STATUS_OK;
}

static void close_job(void *state)
{
    RoundsJob *job = state;
    result_log_free(&job->result_log);
    rounds_team_free(&job->team);
    state_file_close(&job->checkpoint);
    carrier_free(&job->carrier);
    rounds_free(&job->rounds);
    rounds_settings_free(&job->settings);
    text_free(&job->resume_notice);
    free(job->values.items);
    free((void *)job->pointers.items);
}

static Status check(void *state)
{
    RoundsJob *job = state;
    if (job->settings.live && job->run->options.resume)
        return FAIL(
            STATUS_INVALID,
            "a live stream cannot be resumed, since its frames are gone; leave out --resume, "
            "and set first_matrix to carry on the numbering");
    TRY(rounds_check(&job->settings, job->run->device->executor, on_alike, job, &job->rounds));
    TRY(rounds_carry(&job->settings) ? carrier_create(&job->rounds, &job->carrier)
                                     : add_counted_rounds(job));
    return job->settings.result_file ? check_room_for_result_file(job) : STATUS_OK;
}

static void take_fingerprint(void *state, Fingerprint *fingerprint)
{
    const Rounds *rounds = &((RoundsJob *)state)->rounds;
    rounds_fingerprint(&rounds->inputs, rounds->formula, fingerprint);
}

/* Work that an earlier run began goes on where its last finished matrix was computed. */
static Status find_earlier_device(RoundsJob *job, const Finished *last, WorkLeft *left)
{
    TRY(replay_load(&job->result_log.replay, last));
    const RunRecord *earlier =
        history_run(&job->result_log.history, job->result_log.replay.record.run);
    left->begun_on = earlier ? &earlier->device : NULL;
    return STATUS_OK;
}

Status rounds_describe_round(RoundsJob *job, uint64_t round, WorkLeft *left)
{
    if (!job->run->chooser)
        return STATUS_OK;
    job->fell_back = false;
    text_clear(&job->run->reason);
    const History *history = &job->result_log.history;
    const uint64_t finished = history_count_in_round(history, round);
    if (finished < inputs_matrices_in_round(&job->rounds.inputs, round))
        snprintf(left->name, sizeof left->name, "round %" PRIu64, round);
    const size_t end = history_search(history, (MatrixId){round + 1, 0});
    return finished ? find_earlier_device(job, &history->finished.items[end - 1], left) : STATUS_OK;
}

/* All rounds are one piece for auto, so that the bits do not depend on when it changes its mind. */
static Status describe_carried_job(RoundsJob *job, WorkLeft *left)
{
    const History *history = &job->result_log.history;
    if (history->finished_count < job->settings.count * job->carrier.matrices)
        snprintf(left->name, sizeof left->name, "the job");
    left->work = job->counted;
    return history->finished_count ? find_earlier_device(job, &history->last, left) : STATUS_OK;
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
    return rounds_carry(&job->settings)
               ? describe_carried_job(job, left)
               : rounds_describe_round(job, job->settings.first_round, left);
}

static Status compile_alike(void *context, const AlikeMatrices *matrices)
{
    TRY(computation_compile(matrices->typed->computation));
    return send_progress(context);
}

/* Carried values stay where they begin, so the device has to accept every round beforehand. */
static Status try_all_rounds(RoundsJob *job)
{
    SCOPED(rounds_free) Rounds trial;
    TRY(rounds_check(&job->settings, job->run->device->executor, compile_alike, job, &trial));
    job->rounds.carry = trial.carry;
    return STATUS_OK;
}

static Status change_device(void *state)
{
    RoundsJob *job = state;
    rounds_forget_types(&job->rounds);
    job->rounds.typed.executor = job->run->device->executor;
    if (rounds_carry(&job->settings))
        TRY(try_all_rounds(job));
    return result_log_use_device(&job->result_log, KEEP_DEVICE(&job->run->device->info));
}

Status rounds_send_matrix(RoundsJob *job, const MatrixRecord *record, offload_result result)
{
    job->round.round = (int64_t)record->id.round;
    job->round.matrices++;
    job->round.resumed_matrices += result.resumed;
    job->round.input_bytes += result.resumed ? 0 : record->input_bytes;
    job->passes = record->passes > job->passes ? record->passes : job->passes;
    keep_larger_shape(&job->shape, &record->shape);

    job->values.count = 0;
    for (size_t i = 0; i < record->values.count; i++) {
        const RecordedValue *from = &record->values.items[i];
        const void *data = from->value.shape.rank ? from->elements : &from->number;
        if (from->reported)
            TRY(LIST_ADD(job->values,
                         (offload_value){public_form(&from->value), data, from->mapping}));
    }
    TRY(point_to_each(&job->pointers, job->values.items, job->values.count, sizeof(offload_value)));
    result.value_count = job->values.count;
    result.values = (const offload_value *const *)job->pointers.items;

    const Inputs *inputs = &job->rounds.inputs;
    offload_matched_file files[FORMULA_MAX_INPUTS];
    const offload_matched_file *matched[FORMULA_MAX_INPUTS];
    for (size_t i = 0; i < job->settings.inputs.count; i++) {
        files[i] = (offload_matched_file){inputs->list.items[i].given.type.name,
                                          inputs_matched_file(inputs, i, record->id)};
        if (files[i].name)
            matched[result.file_count++] = &files[i];
    }
    result.files = matched;
    result.round = (int64_t)record->id.round;
    result.matrix = (int64_t)record->id.matrix;
    return job_run_send(job->run, (offload_event){.kind = OFFLOAD_EVENT_RESULT, .result = &result});
}

Status rounds_repeat_matrix(RoundsJob *job, size_t index)
{
    ResultLog *result_log = &job->result_log;
    MatrixRecord *record = &result_log->replay.record;
    TRY(replay_load(&result_log->replay, &result_log->history.finished.items[index]));
    TRY(matrix_record_map_saved(record, result_log->folder, job->settings.save_format));
    TRY(result_log_add(result_log, record, false));
    const RunRecord *run = job->earlier_run = history_run(&result_log->history, record->run);
    if (!run)
        return rounds_send_matrix(job, record, (offload_result){.resumed = true});
    const offload_device_info device = kept_device_info(&run->device);
    return rounds_send_matrix(job, record,
                              (offload_result){.resumed = true,
                                               .earlier_device = &device,
                                               .device = run->shared ? &device : NULL,
                                               .process_rank = run->rank});
}

/* An emulated member stands for the team, so that its figures are labelled. */
static offload_device_info device_of_round(const RoundsJob *job, const offload_round *round)
{
    for (size_t i = 0; i < round->share_count; i++) {
        if (round->shares[i]->device->emulated)
            return *round->shares[i]->device;
    }
    if (round->share_count)
        return *round->shares[0]->device;
    const RunRecord *earlier = job->earlier_run;
    return earlier && round->resumed_matrices == round->matrices
               ? kept_device_info(&earlier->device)
               : job->run->device->info;
}

Status rounds_end_round(RoundsJob *job, Spent *spent)
{
    JobRun *run = job->run;
    offload_round round = job->round;
    Table *table = &job->rounds.table;
    TRY(result_log_summarise(&job->result_log));
    TRY(point_to_each(&job->pointers, table->summaries.items, table->summaries.count,
                      sizeof(offload_summary)));
    round.summary_count = table->summaries.count;
    round.summaries = (const offload_summary *const *)job->pointers.items;
    const offload_counters counters = public_counters(&spent->counters, job->passes);
    round.counters = &counters;
    round.seconds = spent->seconds;
    round.rank = public_shape(&job->shape, round.shape);
    const offload_device_info device = device_of_round(job, &round);
    job->round = (offload_round){0};
    job->shape = (Shape){0};
    job->passes = 0;
    *spent = (Spent){0};
    const bool timed_whole = !round.resumed_matrices && !job->fell_back;
    if (run->traits.places_each_part)
        TRY(chooser_end_round(run->chooser, timed_whole ? round.seconds : 0));
    TRY(job_run_send(
        run, (offload_event){.kind = OFFLOAD_EVENT_ROUND, .device = &device, .round = &round}));
    Timeline *timeline = run->device->device->timeline;
    Modelled modelled;
    if (!timeline_stop(timeline, &modelled))
        return STATUS_OK;
    timeline_start(timeline);
    const ModelledWork work = {round.rank, round.shape,
                               .frames = job->settings.live ? (uint64_t)round.matrices : 0};
    return job_run_send_model(run, &modelled, work, (offload_event){0});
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
        return rounds_run_on_team(job);
    if (run->team)
        TRY(job_run_notify(run, "the results are arrays too large to send, so the first device "
                                "computes them all; with --out DIR, the others can help"));
    timeline_start(run->device->device->timeline);
    run->between_chunks = on_chunk;
    run->chunk_context = job;
    if (job->settings.live)
        return rounds_run_live(job);
    return rounds_carry(&job->settings) ? rounds_run_carried(job) : rounds_run(job);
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
    .read = read_settings,
    .close = close_job,
    .check = check,
    .set_up_team = rounds_team_start,
    .fingerprint = take_fingerprint,
    .ready_folder = rounds_ready_folder,
    .work = find_work,
    .change_device = change_device,
    .run = compute,
    .finish = finish,
    .follow = rounds_follow,
    .abandon = abandon,
    .plan = rounds_plan,
    .benchmark = &rounds_benchmark,
    .programs = rounds_programs,
};
