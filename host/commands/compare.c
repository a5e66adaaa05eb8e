/* Compares a job on several devices: every size of every combination in its sweep. */
#include "commands/compare.h"

#include "backend/kinds.h"
#include "commands/commands.h"
#include "core/machine.h"
#include "core/trace.h"
#include "events/sweep_row.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Progress goes out while samples are timed, so it must be rare. */
#define PROGRESS_SECONDS 0.05

/* A device's message gives the least that it needs, and knows nothing of the other shares. */
static void explain_shares(const Comparison *comparison)
{
    const char *message = error_last()->message;
    if (comparison->budgets.memory && strstr(message, "--memory") && !strstr(message, "comparison"))
        error_add_context("the data gets half of --memory and each device 1/%" PRIu64
                          ", so give %" PRIu64 " times what a device needs",
                          comparison->shares, comparison->shares);
}

/* The job's own `device` says where it runs, and narrows a comparison only if it is a list. */
static Status choose_devices(Comparison *comparison, const JobRun *run)
{
    const char *own = run->settings.device, *names = run->options.device;
    if (!names && own && strchr(own, ','))
        names = own;
    comparison->named = !names_all_devices(names);
    DeviceList devices = {0};
    Status status = devices_named(names, run->options.no_emulation, &devices);
    if (status == STATUS_OK && devices.count > MAX_COMPARED)
        status = FAIL(STATUS_INVALID,
                      "at most %d devices can be compared; name fewer with --device", MAX_COMPARED);
    comparison->count = comparison->ranking.count = status == STATUS_OK ? devices.count : 0;
    for (size_t i = 0; i < comparison->count; i++) {
        DeviceInfo *info = &comparison->devices[i].info;
        *info = devices.items[i];
        /* The list knows only of the bitstreams that are found by themselves. */
        info->available |=
            run->options.bitstream && kind_loads_bitstreams(info->kind) && !info->emulated;
        if (info->simulated && info->available) {
            info->available = false;
            snprintf(info->reason, sizeof info->reason, "it is slow, so --device must name it");
        }
    }
    free(devices.items);
    return status;
}

static Status take_opened(Comparison *comparison, size_t index)
{
    ComparedDevice *compared = &comparison->devices[index];
    const Device *device = compared->handle->device;
    compared->info = device->info;
    compared->used.emulated = device->info.emulated;
    comparison->ranking.devices[index] =
        (RankedDevice){compared->info.id, device->info.emulated, device->info.simulated,
                       device->borrows_host_memory};
    for (size_t i = 0; i < index; i++) {
        if (strcmp(comparison->devices[i].info.id, device->info.id) == 0)
            return FAIL(STATUS_INVALID, "the list names %s twice; leave one out", device->info.id);
    }
    return STATUS_OK;
}

/* One that was not named may fail to open, unless the board's description is what is wrong. */
static Status open_device(Comparison *comparison, size_t index, const offload_options *options)
{
    ComparedDevice *compared = &comparison->devices[index];
    const double start = clock_seconds();
    const Status status = device_handle_open(compared->info.id, options, comparison_between_chunks,
                                             comparison, &compared->handle);
    compared->opening_seconds = clock_seconds() - start;
    if (status == STATUS_OK)
        return take_opened(comparison, index);
    if (comparison->named || comparison->started ||
        (status == STATUS_INVALID && compared->info.emulated &&
         (options->platform || options->bitstream)))
        return status;
    compared->info.available = false;
    snprintf(compared->info.reason, sizeof compared->info.reason, "%.*s",
             (int)sizeof compared->info.reason - 1, error_last()->message);
    return STATUS_OK;
}

static void close_devices(Comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++) {
        device_handle_release(comparison->devices[i].handle);
        comparison->devices[i].handle = NULL;
    }
    device_handle_release(comparison->judge);
    comparison->judge = NULL;
}

/* Half of a given budget holds inputs and results; the devices and the judge share the rest. */
static Status open_devices(Comparison *comparison, const offload_options *options)
{
    const offload_options *open = &comparison->budgets;
    if (comparison->judge && open->threads == options->threads && open->memory == options->memory &&
        open->device_memory == options->device_memory)
        return STATUS_OK;
    close_devices(comparison);
    comparison->budgets = *options;
    uint64_t sharers = 1;
    for (size_t i = 0; i < comparison->count; i++)
        sharers += comparison->devices[i].info.available;
    offload_options shared = *options;
    comparison->shares = 2 * sharers;
    shared.memory = divide_up(options->memory, comparison->shares);
    for (size_t i = 0; i < comparison->count; i++) {
        if (comparison->devices[i].info.available)
            TRY(open_device(comparison, i, &shared));
    }
    shared.resident = false;
    return device_handle_open(HOST_DEVICE, &shared, comparison_between_chunks, comparison,
                              &comparison->judge);
}

static Status send_progress(void *context)
{
    Comparison *comparison = context;
    if (clock_seconds() < comparison->progress_due)
        return STATUS_OK;
    comparison->progress_due = clock_seconds() + PROGRESS_SECONDS;
    const size_t done = comparison->sizes_done, count = done + comparison->sizes_left;
    const offload_progress progress = {.round = (int64_t)min_u64(done + 1, count),
                                       .last_round = (int64_t)count,
                                       .share_done = (double)done / fmax((double)count, 1),
                                       .seconds_left = -1,
                                       .unit = "size"};
    return job_run_progress(comparison->run, comparison->started ? &progress : NULL);
}

/* Reads the job, or one combination of its sweep, whose settings it gives to `row`. */
static Status read_variant(Comparison *comparison, size_t index, JobRun *run, SweepRow *row)
{
    if (comparison->sweep.runs.count) {
        TRY(row_set_settings(row, &comparison->sweep.runs.items[index]));
        TRY(job_run_take_combination(run, &comparison->sweep.runs.items[index]));
    }
    TRY(read_job(run));
    run->options.resident = comparison->run->options.resident;
    if (run->traits.only_live)
        return FAIL(STATUS_INVALID, "a live stream can be read only once, so it cannot be "
                                    "compared; name a file that is like one of its records");
    return send_progress(comparison);
}

static Status begin_benchmark(Comparison *comparison, JobRun *run)
{
    run->device = comparison->judge;
    run->data_memory = (run->options.memory ? run->options.memory : machine_memory()) / 2;
    if (run->workload->open)
        TRY(run->workload->open(run->state));
    comparison->kind = run->workload->benchmark;
    if (!(comparison->benchmark = calloc(1, comparison->kind->size)))
        return FAIL_NO_MEMORY();
    comparison->benchmark->run = run;
    return comparison->kind->begin(comparison->benchmark);
}

static void free_benchmark(Comparison *comparison)
{
    Benchmark *benchmark = comparison->benchmark;
    if (!benchmark)
        return;
    if (comparison->kind->free)
        comparison->kind->free(benchmark);
    free(benchmark->sizes.items);
    free(benchmark->results.items);
    free(benchmark->reference.items);
    free(benchmark);
    comparison->benchmark = NULL;
}

static Status compare_size(Comparison *comparison, size_t index, const Text *settings)
{
    TRACE_FOR("size", "size", comparison->ranking.sizes.count + 1);
    Size size = comparison->benchmark->sizes.items[index];
    const size_t length = strlen(size.label);
    if (settings->length)
        snprintf(size.label + length, sizeof size.label - length, " (%s)", settings->data);
    TRY(comparison_begin_size(comparison, index));
    TRY(comparison_start(comparison));
    TRY(comparison_tell_of_long_simulation(comparison, &size));
    TRY(comparison_time_size(comparison));
    return comparison_report(comparison, &size);
}

/* `later` variants follow, which are taken to have as many sizes. */
static Status compare_sizes(Comparison *comparison, const Text *settings, size_t later)
{
    const size_t count = comparison->benchmark->sizes.count;
    comparison->sizes_left = count * (later + 1);
    for (size_t i = 0; i < count; i++) {
        const Status status = compare_size(comparison, i, settings);
        comparison_end_size(comparison);
        TRY(status);
        comparison->sizes_left--;
        comparison->sizes_done++;
    }
    return STATUS_OK;
}

/* A sweep goes on without a combination that fails, unless all of them have. */
static Status compare_variant(Comparison *comparison, JobRun *run, const Text *settings,
                              size_t later)
{
    TRY(open_devices(comparison, &run->options));
    Status status = begin_benchmark(comparison, run);
    if (status == STATUS_OK && !comparison->run->folder)
        TRY(comparison_open_table(comparison));
    if (status == STATUS_OK)
        status = compare_sizes(comparison, settings, later);
    if (status == STATUS_OK || status == STATUS_STOPPED)
        return status;
    explain_shares(comparison);
    if (++comparison->failures >= comparison->sweep.runs.count)
        return status;
    return NOTIFY(comparison->run, "%s failed: %s", text_string(settings), error_last()->message);
}

static Status visit_variants(Comparison *comparison, bool compares)
{
    const size_t count = max_u64(comparison->sweep.runs.count, 1);
    for (size_t i = 0; i < count; i++) {
        JobRun run = {comparison->run->job, comparison->run->options, .assumes_folder = true,
                      .poll = comparison->poll};
        SCOPED(row_free) SweepRow row = {0};
        Status status = read_variant(comparison, i, &run, &row);
        if (status == STATUS_OK && compares && i == 0)
            status = choose_devices(comparison, &run);
        if (status == STATUS_OK && compares)
            status = compare_variant(comparison, &run, &row.label, count - 1 - i);
        if (status != STATUS_OK && status != STATUS_STOPPED && row.label.length)
            error_add_context("%s", row.label.data);
        free_benchmark(comparison);
        job_run_close(&run);
        TRY(status);
    }
    return STATUS_OK;
}

static Status check_and_compare(Comparison *comparison)
{
    const JobRun *run = comparison->run;
    if (setting_member(run->job->root, "sweep")) {
        offload_options pinning = run->options;
        pinning.device = (char[]){"all"}; /* every device meets every combination */
        TRY(read_sweep(run->job, sweep_pinned_by(&pinning), &comparison->sweep));
        TRY(visit_variants(comparison, false));
    }
    return visit_variants(comparison, true);
}

/* What was measured before a failure is kept too. */
static Status finish(Comparison *comparison, Status outcome)
{
    if (outcome != STATUS_OK) {
        const Error error = *error_last();
        comparison_write_table(comparison);
        *error_last() = error;
        return outcome;
    }
    TRY(comparison_write_table(comparison));
    TRY(comparison_conclude(comparison));
    if (comparison->failures)
        return FAIL(STATUS_FAILED,
                    "%zu of the sweep's %zu combinations failed; the notices say why",
                    comparison->failures, comparison->sweep.runs.count);
    return STATUS_OK;
}

Status command_compare(JobRun *run)
{
    if (run->options.resume)
        return FAIL(STATUS_INVALID, "a comparison cannot be resumed; leave out --resume");
    Comparison *comparison = calloc(1, sizeof *comparison);
    if (!comparison)
        return FAIL_NO_MEMORY();
    comparison->run = run;
    comparison->ranking.resident = run->options.resident;
    comparison->poll = (Poll){send_progress, comparison};
    comparison->began_at = clock_seconds();
    const Status status = finish(comparison, check_and_compare(comparison));
    close_devices(comparison);
    for (size_t i = 0; i < comparison->count; i++)
        text_free(&comparison->devices[i].refusal);
    free(comparison->ranking.sizes.items);
    text_free(&comparison->csv);
    text_free(&comparison->disagreement);
    sweep_free(&comparison->sweep);
    free(comparison);
    return status;
}
