/* Latencies, rounds, products and modelled times, all as Timings. */
#include "report/digest.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MICRO 1e-6

void timing_set_quantiles(Timing *timing, double *samples, size_t count, double unit)
{
    qsort(samples, count, sizeof *samples, ascending_double);
    timing->quantile_count = min_u64(count, QUANTILES);
    const size_t gaps = max_u64(timing->quantile_count - 1, 1);
    for (size_t i = 0; i < timing->quantile_count; i++)
        timing->quantiles[i] = (float)(samples[i * (count - 1) / gaps] * unit);
}

static void take_samples(Digest *digest, Timing *timing, const double *samples, double unit)
{
    const size_t count = samples ? (size_t)timing->runs : 0;
    double *copy = count ? malloc(count * sizeof *copy) : NULL;
    digest->failed |= count && !copy;
    if (copy)
        timing_set_quantiles(timing, memcpy(copy, samples, count * sizeof *copy), count, unit);
    free(copy);
}

static Timing unknown_timing(uint64_t step, size_t source)
{
    return (Timing){.step = step,
                    .source = source,
                    .runs = NAN,
                    .p99 = NAN,
                    .spread = NAN,
                    .setup = NAN,
                    .max_error = NAN};
}

static void set_shape(Timing *timing, int rank, const int64_t *shape)
{
    snprintf(timing->label, sizeof timing->label, "%s", rank ? "" : "one number");
    for (int i = 0; i < rank; i++) {
        const size_t used = strlen(timing->label);
        snprintf(timing->label + used, sizeof timing->label - used, "%s%" PRId64, i ? " x " : "",
                 shape[i]);
    }
}

static void set_size(Digest *digest, Timing *timing, const offload_size *size)
{
    digest->work_unit = strcmp(size->unit, "bytes") == 0 ? UNIT_BYTES : UNIT_FLOP;
    timing->step = (uint64_t)size->number - 1;
    timing->round = size->round;
    timing->work = size->work;
    snprintf(timing->label, sizeof timing->label, "%s", size->label);
}

static Timing of_latency(Digest *digest, size_t source, const offload_latency *latency)
{
    Timing timing = {.source = source,
                     .runs = (double)latency->runs,
                     .seconds = latency->p50_us * MICRO,
                     .p99 = latency->p99_us * MICRO,
                     .spread = latency->spread,
                     .setup = latency->setup_us * MICRO,
                     .transfer = latency->transfer_us * MICRO,
                     .kernel = latency->kernel_us * MICRO,
                     .max_error = latency->max_error,
                     .disagrees = !latency->agrees};
    set_size(digest, &timing, latency->size);
    take_samples(digest, &timing, latency->samples_us, MICRO);
    digest->disagreements += timing.disagrees;
    return timing;
}

static Timing of_round(Digest *digest, size_t source, const offload_round *round)
{
    Timing timing = unknown_timing(digest->timings.count ? digest->latest.step + 1 : 0, source);
    timing.round = round->round;
    timing.runs = (double)(round->matrices - round->resumed_matrices);
    timing.work = (double)round->input_bytes / timing.runs;
    timing.seconds = round->seconds / timing.runs;
    timing.transfer = round->counters->transfer_seconds / timing.runs;
    timing.kernel = round->counters->kernel_seconds / timing.runs;
    set_shape(&timing, round->rank, round->shape);
    digest->work_unit = UNIT_BYTES;
    digest->model_runs = timing.runs;
    return timing;
}

static Timing of_product(Digest *digest, const offload_product *product)
{
    Timing timing = unknown_timing(0, digest_device(digest, product->device));
    timing.runs = (double)product->runs;
    timing.work = 2 * (double)product->m * (double)product->n * (double)product->k;
    timing.seconds = product->seconds;
    timing.spread = product->spread;
    timing.transfer = product->counters->transfer_seconds;
    timing.kernel = product->counters->kernel_seconds;
    set_shape(&timing, 3, (int64_t[]){product->m, product->n, product->k});
    take_samples(digest, &timing, product->samples, 1);
    digest->work_unit = UNIT_FLOP;
    digest->model_runs = 1;
    return timing;
}

static Timing of_model(Digest *digest, const offload_model *model, const offload_size *size)
{
    const Timing *emulated = &digest->latest;
    const double each = size ? MICRO : MICRO / digest->model_runs;
    Timing timing = unknown_timing(emulated->step, model->simulated ? emulated->source
                                                                    : digest_board(digest, model));
    if (model->simulated)
        timing.runs = emulated->runs;
    timing.round = emulated->round;
    timing.work = emulated->work;
    memcpy(timing.label, emulated->label, sizeof timing.label);
    if (size)
        set_size(digest, &timing, size);
    timing.seconds = model->modelled_us * each;
    timing.transfer = model->pcie_us * each;
    timing.kernel = (model->memory_us + model->compute_us) * each;
    return timing;
}

/* A simulated device's latency event already has its model's time. */
static bool has_own_row(const Digest *digest, const offload_event *event)
{
    return event->model->simulated ? !event->size : event->size || digest->timings.count;
}

/* The simulator's own time for a round or a product is left out, and the model event's takes its
 * place. */
void digest_take_timing(Digest *digest, const offload_event *event)
{
    Timing timing;
    if (event->latency)
        timing = of_latency(digest, digest_device(digest, event->device), event->latency);
    else if (event->round && event->round->matrices > event->round->resumed_matrices)
        timing = of_round(digest, digest_device(digest, event->device), event->round);
    else if (event->product)
        timing = of_product(digest, event->product);
    else if (event->model && has_own_row(digest, event))
        timing = of_model(digest, event->model, event->size);
    else
        return;
    if (!event->model)
        digest->latest = timing;
    if (event->round && event->device->simulated && !event->round->share_count)
        return;
    if (event->product && event->product->device->simulated)
        return;
    digest->failed |= !excerpt_add(&digest->timings, &timing, sizeof timing);
}
