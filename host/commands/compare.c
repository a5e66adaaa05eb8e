/* Compares a job on several devices: every size of every combination in its sweep. */
#include "commands/compare.h"

#include "core/trace.h"
#include "events/sweep_row.h"
#include "gemm/benchmark.h"
#include "gemm/read.h"
#include "mlp/benchmark.h"
#include "mlp/read.h"
#include "rounds/benchmark.h"
#include "rounds/read.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Progress goes out while samples are timed, so it must be rare. */
#define PROGRESS_SECONDS 0.05

/* The job, or one combination of its sweep, with its workload's settings. */
typedef struct {
    Job swept;
    JobRun run;
    RoundsSettings rounds;
    GemmSettings gemm;
    MlpSettings mlp;
    Text settings; /* that the sweep gives it */
    Benchmark *benchmark;
} Variant;

typedef struct {
    Comparison comparison;
    Sweep sweep;
    size_t sizes_done, failures; /* the second counts combinations */
    double progress_due;
} CompareJob;

static Status send_progress(void *context)
{
    CompareJob *job = context;
    if (clock_seconds() < job->progress_due)
        return STATUS_OK;
    job->progress_due = clock_seconds() + PROGRESS_SECONDS;
    const size_t count = job->sizes_done + job->comparison.race.sizes_left;
    const offload_progress progress = {.round = (int64_t)min_u64(job->sizes_done + 1, count),
                                       .last_round = (int64_t)count,
                                       .share_done =
                                           (double)job->sizes_done / fmax((double)count, 1),
                                       .seconds_left = -1,
                                       .unit = "size"};
    return job_run_progress(job->comparison.run, job->comparison.started ? &progress : NULL);
}

static bool is_workload(const Variant *variant, const char *name)
{
    return strcmp(variant->run.settings.workload->name, name) == 0;
}

static Status take_combination(const CompareJob *job, size_t index, Variant *variant)
{
    const Combination *combination = &job->sweep.runs.items[index];
    SweepRow row = {0};
    const Status status = row_set_settings(&row, combination);
    row_append_settings(&row, &variant->settings);
    row_free(&row);
    TRY(status);
    variant->run.job = &variant->swept;
    return sweep_make_job(job->comparison.run->job, combination, &variant->swept);
}

static Status read_workload(CompareJob *job, Variant *variant)
{
    JobRun *run = &variant->run;
    if (is_workload(variant, "gemm"))
        return read_gemm(run->job, run->settings.workload, &variant->gemm);
    if (is_workload(variant, "mlp"))
        return read_mlp(run->job, run->settings.workload, &variant->mlp);
    TRY(read_rounds(run->job, run->settings.workload, &variant->rounds));
    variant->rounds.has_output_folder = true; /* arrays to save are compared, and not written */
    variant->rounds.memory = run->options.memory;
    variant->rounds.poll = (Poll){send_progress, job};
    return STATUS_OK;
}

static Status read_variant(CompareJob *job, size_t index, Variant *variant)
{
    const JobRun *whole = job->comparison.run;
    variant->run = (JobRun){.job = whole->job, .options = whole->options};
    if (job->sweep.runs.count)
        TRY(take_combination(job, index, variant));
    TRY(job_run_read(&variant->run));
    variant->run.options.resident = whole->options.resident;
    TRY(read_workload(job, variant));
    const MlpSettings *mlp = &variant->mlp;
    if (variant->rounds.live || (mlp->live && !mlp->train.given && !mlp->test.given))
        return FAIL(STATUS_INVALID, "a live stream can be read only once, so it cannot be "
                                    "compared; name a file that is like one of its records");
    return send_progress(job);
}

static void free_variant(Variant *variant)
{
    benchmark_free(variant->benchmark);
    rounds_settings_free(&variant->rounds);
    gemm_settings_free(&variant->gemm);
    mlp_data_free(&variant->mlp);
    job_run_close(&variant->run);
    job_free(&variant->swept);
    text_free(&variant->settings);
}

static Status make_benchmark(Comparison *comparison, Variant *variant)
{
    const offload_device *cpu = comparison->referee;
    const Referee referee = {
        {cpu->device, cpu->pool, cpu->executor}, comparison->held_memory, comparison->race.poll};
    if (is_workload(variant, "gemm"))
        return gemm_benchmark(&variant->gemm, &referee, &variant->benchmark);
    if (is_workload(variant, "mlp"))
        return mlp_benchmark(&variant->mlp, &referee, &variant->benchmark);
    return rounds_benchmark(&variant->rounds, &referee, &variant->benchmark);
}

static Status compare_size(Comparison *comparison, const Variant *variant, size_t index)
{
    TRACE_FOR("size", "size", comparison->ranking.sizes.count + 1);
    Size size = variant->benchmark->sizes.items[index];
    const size_t length = strlen(size.label);
    if (variant->settings.length)
        snprintf(size.label + length, sizeof size.label - length, " (%s)", variant->settings.data);
    TRY(race_begin(&comparison->race, variant->benchmark, index));
    TRY(comparison_start(comparison));
    TRY(comparison_tell_of_long_simulation(comparison, &size));
    TRY(race_run(&comparison->race));
    return comparison_report(comparison, &size);
}

/* `later` variants follow, which are taken to have as many sizes. */
static Status compare_sizes(CompareJob *job, const Variant *variant, size_t later)
{
    Comparison *comparison = &job->comparison;
    const size_t count = variant->benchmark->sizes.count;
    comparison->race.sizes_left = count * (later + 1);
    for (size_t i = 0; i < count; i++) {
        const Status status = compare_size(comparison, variant, i);
        race_end(&comparison->race);
        TRY(status);
        comparison->race.sizes_left--;
        job->sizes_done++;
    }
    return STATUS_OK;
}

/* A device's message gives the least that it needs, and knows nothing of the other shares. */
static void explain_shares(const Comparison *comparison)
{
    const char *message = error_last()->message;
    if (comparison->budgets.memory && strstr(message, "--memory") && !strstr(message, "comparison"))
        error_add_context("the data gets half of --memory and each device 1/%" PRIu64
                          ", so give %" PRIu64 " times what a device needs",
                          comparison->shares, comparison->shares);
}

/* A sweep goes on without a combination that fails, unless all of them have. */
static Status pass_over(CompareJob *job, const Variant *variant, Status status)
{
    if (status == STATUS_OK || status == STATUS_STOPPED)
        return status;
    explain_shares(&job->comparison);
    if (++job->failures >= job->sweep.runs.count)
        return status;
    Text notice = {0};
    text_printf(&notice, "%s failed: %s", text_string(&variant->settings), error_last()->message);
    status = job_run_notify(job->comparison.run, text_string(&notice));
    text_free(&notice);
    return status;
}

static Status compare_variant(CompareJob *job, Variant *variant, size_t later)
{
    Comparison *comparison = &job->comparison;
    TRY(comparison_open_devices(comparison, &variant->run.options));
    const Status status = make_benchmark(comparison, variant);
    if (status != STATUS_OK)
        return pass_over(job, variant, status);
    if (!comparison->run->folder)
        TRY(comparison_open_table(comparison));
    return pass_over(job, variant, compare_sizes(job, variant, later));
}

/* The job's own `device` says where it runs, and narrows a comparison only if it is a list. */
static const char *named_devices(const JobRun *run)
{
    const char *own = run->settings.device;
    const char *names = run->options.device       ? run->options.device
                        : own && strchr(own, ',') ? own
                                                  : NULL;
    return names && strcmp(names, "auto") != 0 ? names : NULL;
}

static Status visit_variants(CompareJob *job, bool compares)
{
    const size_t count = max_u64(job->sweep.runs.count, 1);
    for (size_t i = 0; i < count; i++) {
        Variant variant = {0};
        Status status = read_variant(job, i, &variant);
        if (status == STATUS_OK && compares && i == 0)
            status = comparison_choose_devices(&job->comparison, named_devices(&variant.run));
        if (status == STATUS_OK && compares)
            status = compare_variant(job, &variant, count - 1 - i);
        if (status != STATUS_OK && status != STATUS_STOPPED && variant.settings.length)
            error_add_context("%s", variant.settings.data);
        free_variant(&variant);
        TRY(status);
    }
    return STATUS_OK;
}

static Status check_and_compare(CompareJob *job)
{
    const JobRun *run = job->comparison.run;
    if (run->options.resume)
        return FAIL(STATUS_INVALID, "a comparison cannot be resumed; leave out --resume");
    if (setting_member(run->job->root, "sweep")) {
        offload_options pinning = run->options;
        pinning.device = (char[]){"all"}; /* every device meets every combination */
        TRY(read_sweep(run->job, &pinning, &job->sweep));
        TRY(visit_variants(job, false));
    }
    return visit_variants(job, true);
}

/* What was measured before a failure is kept too. */
static Status finish(CompareJob *job, Status outcome)
{
    Comparison *comparison = &job->comparison;
    if (outcome == STATUS_OK) {
        TRY(comparison_write_table(comparison));
        TRY(comparison_conclude(comparison));
        return job->failures
                   ? FAIL(STATUS_FAILED,
                          "%zu of the sweep's %zu combinations failed; the notices say why",
                          job->failures, job->sweep.runs.count)
                   : STATUS_OK;
    }
    const Error error = *error_last();
    comparison_write_table(comparison);
    *error_last() = error;
    return outcome;
}

Status run_comparison(JobRun *run)
{
    const offload_options *options = &run->options;
    CompareJob *job = calloc(1, sizeof *job);
    if (!job)
        return FAIL_NO_MEMORY();
    Comparison *comparison = &job->comparison;
    comparison->run = run;
    comparison->ranking.resident = options->resident;
    comparison->race = (Race){.runs = options->runs,
                              .warmup = options->has_warmup ? &options->warmup : NULL,
                              .tolerance = options->has_tolerance ? &options->tolerance : NULL,
                              .poll = {send_progress, job},
                              .began_at = clock_seconds()};
    const Status status = finish(job, check_and_compare(job));

    comparison_close_devices(comparison);
    for (size_t i = 0; i < comparison->race.count; i++)
        text_free(&comparison->race.seats[i].refusal);
    notices_free(&comparison->notices);
    free(comparison->ranking.sizes.items);
    text_free(&comparison->csv);
    text_free(&comparison->disagreement);
    sweep_free(&job->sweep);
    free(job);
    return status;
}
