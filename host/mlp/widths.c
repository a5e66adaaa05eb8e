/* Which widths near a layer's own suit the device, found by timing its products. */
#include "mlp/training.h"

#include "mlp/layer.h"

#include <math.h>

/* A larger batch or input says no more about a width, and takes longer. */
enum { MOST_ROWS = 256, MOST_INPUTS = 1024 };
enum { MOST_TRIALS = 9, ROUNDS = 5 };
#define SAMPLE_SECONDS 200e-6
#define LAYER_SECONDS 0.1
#define CLEARLY_FASTER 1.1

typedef struct {
    Layer layer;
    size_t first, end; /* its steps */
    double seconds;    /* the least that they took */
} Trial;

typedef struct {
    RecordedSchedule recorded;
    ScheduleBuilder builder;
    const Placement *placement;
    uint64_t rows;
    bool goes_back; /* the first layer passes no deltas on */
    Layer before;
    size_t count;
    Trial trials[MOST_TRIALS]; /* the layer's own width first */
} Trials;

static void add_trial(Trials *all, LayerActivation activation, uint64_t inputs, uint64_t width)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->trials[i].layer.outputs == width)
            return;
    }
    ScheduleBuilder *builder = &all->builder;
    const Network pair = {3, {1, inputs, width, 1}, .activations = {activation, activation}};
    if (!all->count)
        all->before = layer_add(builder, all->placement, &pair, 0, all->rows, true);
    const Layer layer = layer_add(builder, all->placement, &pair, 1, all->rows, true);
    const ArrayView gradient =
        schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_FLOAT32, view_height(layer.weights),
                            view_width(layer.weights), "gradient");
    const size_t first = builder->schedule->steps.count;
    layer_add_forward(builder, &layer, all->before.values, 0);
    if (all->goes_back)
        layer_add_backward(builder, &layer, &all->before, all->rows);
    layer_add_gradient(builder, &layer, all->before.values, gradient, FOLLOWS_ALL, false);
    all->trials[all->count++] = (Trial){layer, first, builder->schedule->steps.count, INFINITY};
}

/* The neighbouring multiples of the widths that vectors and tiles come in. */
static void add_trials(Trials *all, const Network *network, size_t layer)
{
    static const uint64_t multiples[] = {8, 16, 32, 64};
    const uint64_t inputs = min_u64(network->widths[layer], MOST_INPUTS);
    const uint64_t own = network->widths[layer + 1];
    add_trial(all, network->activations[layer], inputs, own);
    if (layer + 1 == network->layer_count) /* the data fixes its outputs */
        return;
    for (size_t i = 0; i < COUNT_OF(multiples); i++) {
        const uint64_t step = multiples[i], below = own / step * step, above = round_up(own, step);
        if (below)
            add_trial(all, network->activations[layer], inputs, below);
        if (above <= max_u64(2 * own, multiples[1]))
            add_trial(all, network->activations[layer], inputs, above);
    }
}

static Status run_trial(RecordedSchedule *recorded, const Trial *trial, uint64_t runs)
{
    for (uint64_t run = 0; run < runs; run++) {
        TRY(recorded_queue(recorded, trial->first, trial->end, 1, 1));
        TRY(recorded_launch(recorded, (Download){0}));
    }
    return recorded_finish(recorded, (Download){0});
}

/* The first run warms the caches, and tells how many make a sample. */
static Status time_trial(RecordedSchedule *recorded, Trial *trial)
{
    uint64_t runs = 1;
    for (int sample = 0; sample < 2; sample++) {
        const double start = clock_seconds();
        TRY(run_trial(recorded, trial, runs));
        trial->seconds = fmin(trial->seconds, (clock_seconds() - start) / (double)runs);
        runs = 1 + (uint64_t)(SAMPLE_SECONDS / fmax(trial->seconds, 1e-7));
    }
    return STATUS_OK;
}

/* The simulator's own time says nothing, and its cycles are the same in every run. */
static Status count_trial(RecordedSchedule *recorded, Trial *trial, Timeline *timeline)
{
    timeline_start(timeline);
    TRY(run_trial(recorded, trial, 1));
    Modelled modelled;
    if (timeline_stop(timeline, &modelled))
        trial->seconds = modelled.cycles / (1e6 * modelled.design->clock_mhz);
    return STATUS_OK;
}

static Status time_trials(Trials *all, Poll poll)
{
    RecordedSchedule *recorded = &all->recorded;
    TRY(recorded_pin(recorded, UINT64_MAX, "the widths to be timed"));
    const double deadline = clock_seconds() + LAYER_SECONDS;
    const Device *device = all->placement->device;
    const int rounds = device->info.simulated ? 1 : ROUNDS;
    for (int round = 0; round < rounds && (!round || clock_seconds() < deadline); round++) {
        for (size_t i = 0; i < all->count; i++) {
            Trial *trial = &all->trials[i];
            TRY(device->info.simulated ? count_trial(recorded, trial, device->timeline)
                                       : time_trial(recorded, trial));
            TRY(poll_caller(poll));
        }
    }
    return STATUS_OK;
}

static offload_width speed_of(const Trials *all, const Trial *trial)
{
    const double multiply_adds = (all->goes_back ? 3.0 : 2.0) * (double)all->rows *
                                 (double)trial->layer.inputs * (double)trial->layer.outputs;
    return (offload_width){(int64_t)trial->layer.outputs, 2 * multiply_adds / trial->seconds / 1e9};
}

static void advise(const Trials *all, offload_layer *report)
{
    report->gflops = speed_of(all, all->trials).gflops;
    for (size_t i = 1; i < all->count; i++) {
        const offload_width speed = speed_of(all, &all->trials[i]);
        if (speed.gflops < CLEARLY_FASTER * report->gflops)
            continue;
        if (speed.outputs < report->outputs && speed.outputs > report->below.outputs)
            report->below = speed;
        if (speed.outputs > report->outputs &&
            (!report->above.outputs || speed.outputs < report->above.outputs))
            report->above = speed;
    }
}

Status widths_measure(const Placement *placement, const Network *network, size_t layer,
                      uint64_t batch, Poll poll, offload_layer *report)
{
    Trials all = {.recorded.executor = placement->executor,
                  .builder.schedule = &all.recorded.schedule,
                  .placement = placement,
                  .rows = min_u64(batch, MOST_ROWS),
                  .goes_back = layer > 0};
    add_trials(&all, network, layer);
    report->gflops = NAN;
    Status status = all.builder.status;
    if (status == STATUS_OK && recorded_bytes(&all.recorded) <= placement_room(placement)) {
        status = time_trials(&all, poll);
        advise(&all, report);
    }
    recorded_free(&all.recorded);
    return status;
}
