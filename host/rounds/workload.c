/* Runs a rounds job: checks it, readies its folder, and computes what is not finished. */
#include "rounds/events.h"

#include "backend/kinds.h"
#include "rounds/leader.h"
#include "rounds/read.h"
#include "rounds/resume.h"
#include "rounds/run.h"
#include "session/chooser.h"
#include "session/simulation_notice.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* With no folder, a member sends array results in a letter, which is held in memory. */
#define MOST_CARRIED_BYTES (16 * MIB)

typedef struct {
    JobRun *run;
    RoundsSettings settings;
    Rounds rounds;
    Forecast forecast;
    ResultLog result_log;
    Translator translator;
    Text notice;

    Outline outline;
    Work simulated;         /* all of the job's, where the device is simulated */
    RoundsTeam rounds_team; /* has a worker if there is a team to lead */

    Chooser chooser;
    AlikeMatrices counting; /* the rounds that the check has come to, and the work of one */
    Work counted;
    uint64_t next_to_place;
    bool fell_back; /* in this round */
} RoundsJob;

static Status send_progress(void *context)
{
    const RoundsJob *job = context;
    if (!job->run->started || job->settings.live)
        return job_run_progress(job->run, NULL);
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
        TRY(contest_add_rounds(&job->chooser.contest, &job->counted, job->counting.rounds));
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
    if (job->run->chooses)
        TRY(count_work(job, matrices));
    if (job->run->device->info.simulated)
        job->simulated.cycles +=
            (double)matrices->rounds *
            computation_cycles(matrices->typed->computation, matrices->matrices);
    return send_progress(context);
}

static Status on_computing(void *context)
{
    TRY(send_progress(context));
    return result_log_sync_if_due(&((RoundsJob *)context)->result_log);
}

static Status on_chunk(void *context, double done)
{
    RoundsJob *job = context;
    if (!job->settings.live)
        forecast_advance(&job->forecast, done);
    return on_computing(job);
}

static Status adopt_device(void *context)
{
    RoundsJob *job = context;
    const offload_device *handle = job->run->device;
    const KeptDevice device = KEEP_DEVICE(&handle->info);
    return result_log_use_device(&job->result_log, handle->executor, &device);
}

/* The first round is placed ahead of its turn, so that the start event has its device. */
static Status place_round(void *context, uint64_t round)
{
    RoundsJob *job = context;
    if (!job->run->chooses || round < job->next_to_place)
        return STATUS_OK;
    job->next_to_place = round + 1;
    job->fell_back = false;
    bool unfinished;
    const KeptDevice *begun_on;
    TRY(result_log_find_round(&job->result_log, round, &unfinished, &begun_on));
    text_clear(&job->run->reason);
    char subject[32];
    snprintf(subject, sizeof subject, "round %" PRIu64, round);
    return unfinished ? chooser_place(&job->chooser, subject, begun_on) : STATUS_OK;
}

static Status on_refusal(void *context, Status failure)
{
    RoundsJob *job = context;
    job->fell_back = true;
    return chooser_fall_back(&job->chooser, failure);
}

static Status on_matrix(void *context, const MatrixReport *report)
{
    return translator_send_matrix(&((RoundsJob *)context)->translator, report);
}

static Status on_round(void *context, const RoundReport *report)
{
    RoundsJob *job = context;
    const bool timed_whole = !report->resumed_matrices && !job->fell_back;
    TRY(chooser_end_round(&job->chooser, timed_whole ? report->seconds : 0));
    return translator_send_round(&job->translator, report);
}

static Status on_notice(void *context, const char *notice)
{
    return job_run_notify(((RoundsJob *)context)->run, notice);
}

static void end_log(void *result_log)
{
    result_log_end(result_log);
}

/* `result_log` is NULL to take it out of other threads' reach. */
static void offer_rescue(Rescue *rescue, ResultLog *result_log)
{
    pthread_mutex_lock(&rescue->lock);
    rescue->end = result_log ? end_log : NULL;
    rescue->context = result_log;
    pthread_mutex_unlock(&rescue->lock);
}

static Status run_live(RoundsJob *job, const RoundsObserver *observer)
{
    Latencies *latencies = calloc(1, sizeof *latencies);
    if (!latencies)
        return FAIL_NO_MEMORY();
    const Status status = rounds_run_live(&job->result_log, observer, latencies);
    job_run_take_latencies(job->run, latencies);
    free(latencies);
    return status;
}

/* A member's device is open only to that member, so there is no estimate for a team. */
static Status tell_of_simulating_member(RoundsJob *job)
{
    for (int member = 0; member < team_size(job->rounds_team.team); member++) {
        if (is_simulator(job->rounds_team.infos[member].device.id))
            return job_run_notify(job->run,
                                  "each round waits for the matrices that " SIMULATOR_DEVICE
                                  " takes, and a large one can take hours; leave it out of "
                                  "--device for large inputs");
    }
    return STATUS_OK;
}

static Status tell_of_simulation(RoundsJob *job)
{
    JobRun *run = job->run;
    if (job->rounds_team.worker)
        return tell_of_simulating_member(job);
    return tell_of_long_simulation(
        run, &job->simulated, 1 - forecast_share_done(&job->forecast),
        job->settings.count > 1 || job->settings.matrices > 1
            ? "lower rounds.count or rounds.matrices with --set, or use smaller inputs"
            : "use smaller inputs");
}

static Status start_and_compute(RoundsJob *job)
{
    JobRun *run = job->run;
    const bool live = job->settings.live;
    TRY(place_round(job, job->settings.first_round));
    TRY(job_run_start(run, (offload_start){.live = live, .resumable = run->folder && !live}));
    const Inputs *inputs = &job->rounds.inputs;
    for (size_t i = 0; i < inputs->list.count; i++)
        TRY(job_run_tell_of_input(run, &inputs->list.items[i].notice));
    if (job->notice.length)
        TRY(job_run_notify(run, text_string(&job->notice)));
    if (run->team && !job->rounds_team.worker)
        TRY(job_run_notify(run, "the results are arrays too large to send, so the first device "
                                "computes them all; with --out DIR, the others can help"));
    TRY(tell_of_simulation(job));
    run->lends_device = job->rounds_team.worker != NULL;
    const RoundsObserver observer = {on_computing, place_round, on_refusal, on_matrix,
                                     on_round,     on_notice,   job};
    if (job->rounds_team.worker)
        return rounds_run_on_team(&job->rounds_team, &job->result_log, &job->forecast, &observer);
    timeline_start(run->device->device->timeline);
    run->between_chunks = on_chunk;
    run->workload = job;
    return live ? run_live(job, &observer)
                : rounds_run(&job->result_log, &job->forecast, &observer);
}

static Status run_with_log(RoundsJob *job)
{
    JobRun *run = job->run;
    if (run->folder)
        TRY(job_run_blame_folder(run, rounds_begin_in_folder(&job->result_log, run->options.resume,
                                                             &run->device->device->info,
                                                             &job->forecast, &job->notice)));
    offer_rescue(run->rescue, &job->result_log);
    const Status status = result_log_finish(&job->result_log, start_and_compute(job));
    offer_rescue(run->rescue, NULL);
    return status;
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

static Status create_worker(RoundsJob *job, Poll poll)
{
    JobRun *run = job->run;
    const Workplace place = {run->team,
                             &job->settings,
                             run->device->device,
                             run->device->executor,
                             text_string(&run->output_path),
                             poll};
    TRY(worker_create(&place, &job->rounds_team.worker));
    run->between_chunks = worker_between_chunks;
    run->workload = job->rounds_team.worker;
    return STATUS_OK;
}

static Status gather_team(RoundsJob *job)
{
    JobRun *run = job->run;
    TRY(job_run_summon(run));
    if (!run->team)
        return STATUS_OK;
    if (job->outline.carried_bytes > MOST_CARRIED_BYTES) {
        run->totals.members = run->totals.processes = 0;
        return rounds_team_dismiss(run->team, job->settings.poll);
    }
    job->rounds_team = (RoundsTeam){.team = run->team, .outline = &job->outline};
    TRY(create_worker(job, (Poll){0}));
    return rounds_team_start(&job->rounds_team, &job->rounds, run->folder, job->settings.poll);
}

static Status follow(RoundsJob *job)
{
    TRY(create_worker(job, job->settings.poll));
    return worker_follow(job->rounds_team.worker);
}

static Status check_and_run(RoundsJob *job)
{
    JobRun *run = job->run;
    if (job->settings.live && run->options.resume)
        return FAIL(
            STATUS_INVALID,
            "a live stream cannot be resumed, since its frames are gone; leave out --resume, "
            "and set first_matrix to carry on the numbering");
    TRY(job_run_open_device(run, !job->settings.live));
    if (job_run_follows(run))
        return follow(job);
    if (job->settings.live)
        job_run_stay_for_stream(run);
    TRY(rounds_check(&job->settings, run->device->executor, &(CheckObserver){on_alike, job},
                     &job->rounds));
    TRY(add_counted_rounds(job));
    if (job->settings.result_file)
        TRY(check_room_for_result_file(job));
    TRY(job_run_open_folder(run));
    if (run->shares)
        TRY(gather_team(job));
    job->result_log = result_log_create(&job->rounds, run->folder, &run->rescue->lock,
                                        (Poll){send_progress, job});
    job->result_log.defers_sync = run->defers_sync;
    const Status status = run_with_log(job);
    result_log_free(&job->result_log);
    return status;
}

Status run_rounds(JobRun *run)
{
    RoundsJob job = {.run = run,
                     .translator.run = run,
                     .chooser = {.run = run, .adopter = {adopt_device, &job}}};
    Status status = read_rounds(run->job, run->settings.workload, &job.settings);
    job.settings.has_output_folder = run->output_path.length > 0;
    job.settings.memory = run->options.memory;
    job.settings.feed = job_run_take_feed(run, job.settings.live);
    job.settings.poll = (Poll){send_progress, &job};
    if (status == STATUS_OK)
        status = check_and_run(&job);
    worker_free(job.rounds_team.worker);
    rounds_team_free(&job.rounds_team);
    outline_free(&job.outline);
    chooser_free(&job.chooser);
    rounds_free(&job.rounds);
    rounds_settings_free(&job.settings);
    translator_free(&job.translator);
    text_free(&job.notice);
    return status;
}
