#include "mlp/widths.h"

#include "mlp/layer.h"

#include <math.h>

/* A larger batch or input says no more about a width, and takes longer. */
enum { MOST_ROWS = 256, MOST_INPUTS = 1024 };
enum { MOST_TRIALS = 9, ROUNDS = 5 };
#define SAMPLE_SECONDS 200e-6
#define LAYER_SECONDS 0.1
#define CLEARLY_FASTER 1.1

typedef struct {
    Layer before, layer;
    ArenaRows gradient;
    Script script;
    double seconds; /* the least that its script took */
} Trial;

typedef struct {
    Arena arena;
    uint64_t rows;
    bool goes_back; /* the first layer passes no deltas on */
    size_t count;
    Trial trials[MOST_TRIALS]; /* the layer's own width first */
} Trials;

static void add_trial(Trials *all, const Network *network, uint64_t inputs, uint64_t width)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->trials[i].layer.outputs == width)
            return;
    }
    const Network pair = {3, {1, inputs, width, 1}, network->activation};
    Trial *trial = &all->trials[all->count];
    *trial = (Trial){.script.arena = &all->arena, .seconds = INFINITY};
    trial->before =
        all->count ? all->trials[0].before : layer_lay_out(&all->arena, &pair, 0, all->rows, true);
    trial->layer = layer_lay_out(&all->arena, &pair, 1, all->rows, true);
    trial->gradient = layer_add_like_weights(&all->arena, &trial->layer);
    all->count++;
}

/* The neighbouring multiples of the widths that vectors and tiles come in. */
static void add_trials(Trials *all, const Network *network, size_t layer)
{
    static const uint64_t multiples[] = {8, 16, 32, 64};
    const uint64_t inputs = min_u64(network->widths[layer], MOST_INPUTS);
    const uint64_t own = network->widths[layer + 1];
    add_trial(all, network, inputs, own);
    if (layer + 1 == network->layer_count) /* the data fixes its outputs */
        return;
    for (size_t i = 0; i < COUNT_OF(multiples); i++) {
        const uint64_t step = multiples[i], below = own / step * step, above = round_up(own, step);
        if (below)
            add_trial(all, network, inputs, below);
        if (above <= max_u64(2 * own, multiples[1]))
            add_trial(all, network, inputs, above);
    }
}

static Status write_script(const Trials *all, Trial *trial)
{
    Script *script = &trial->script;
    const ArenaRows *input = &trial->before.values;
    layer_add_forward(script, &trial->layer, input, all->rows, false, NULL);
    if (all->goes_back)
        layer_add_backward(script, &trial->layer, &trial->before, all->rows, NULL);
    layer_add_gradient(script, &trial->layer, input, all->rows, &trial->gradient, 0, false, NULL);
    return script->status;
}

/* The first run warms the caches, and tells how many make a sample. */
static Status time_trial(Trial *trial)
{
    uint64_t runs = 1;
    for (int sample = 0; sample < 2; sample++) {
        const double start = clock_seconds();
        for (uint64_t run = 0; run < runs; run++)
            TRY(script_run(&trial->script));
        TRY(arena_wait(trial->script.arena));
        trial->seconds = fmin(trial->seconds, (clock_seconds() - start) / (double)runs);
        runs = 1 + (uint64_t)(SAMPLE_SECONDS / fmax(trial->seconds, 1e-7));
    }
    return STATUS_OK;
}

/* The simulator's own time says nothing, and its cycles are the same in every run. */
static Status count_trial(Trial *trial, Timeline *timeline)
{
    timeline_start(timeline);
    TRY(script_run(&trial->script));
    TRY(arena_wait(trial->script.arena));
    Modelled modelled;
    if (timeline_stop(timeline, &modelled))
        trial->seconds = modelled.cycles / (1e6 * modelled.design->clock_mhz);
    return STATUS_OK;
}

static Status time_trials(Trials *all, Poll poll)
{
    TRY(arena_allocate(&all->arena, "the widths to be timed", all->arena.bytes));
    for (size_t i = 0; i < all->count; i++)
        TRY(write_script(all, &all->trials[i]));
    const double deadline = clock_seconds() + LAYER_SECONDS;
    const Device *device = all->arena.placement.device;
    const int rounds = device->info.simulated ? 1 : ROUNDS;
    for (int round = 0; round < rounds && (!round || clock_seconds() < deadline); round++) {
        for (size_t i = 0; i < all->count; i++) {
            Trial *trial = &all->trials[i];
            TRY(device->info.simulated ? count_trial(trial, device->timeline) : time_trial(trial));
            TRY(poll_caller(poll));
        }
    }
    return STATUS_OK;
}

static WidthSpeed speed_of(const Trials *all, const Trial *trial)
{
    const double multiply_adds = (all->goes_back ? 3.0 : 2.0) * (double)all->rows *
                                 (double)trial->layer.inputs * (double)trial->layer.outputs;
    return (WidthSpeed){trial->layer.outputs, 2 * multiply_adds / trial->seconds / 1e9};
}

static WidthAdvice advise(const Trials *all)
{
    WidthAdvice advice = {.own = speed_of(all, all->trials)};
    for (size_t i = 1; i < all->count; i++) {
        const WidthSpeed speed = speed_of(all, &all->trials[i]);
        if (speed.gflops < CLEARLY_FASTER * advice.own.gflops)
            continue;
        if (speed.width < advice.own.width && speed.width > advice.below.width)
            advice.below = speed;
        if (speed.width > advice.own.width &&
            (!advice.above.width || speed.width < advice.above.width))
            advice.above = speed;
    }
    return advice;
}

Status widths_measure(const Placement *placement, const Network *network, size_t layer,
                      uint64_t batch, Poll poll, WidthAdvice *advice)
{
    Trials all = {
        .arena.placement = *placement, .rows = min_u64(batch, MOST_ROWS), .goes_back = layer > 0};
    add_trials(&all, network, layer);
    *advice = (WidthAdvice){.own = {network->widths[layer + 1], NAN}};
    if (all.arena.bytes > arena_limit(&all.arena))
        return STATUS_OK;
    const Status status = time_trials(&all, poll);
    if (status == STATUS_OK)
        *advice = advise(&all);
    arena_release(&all.arena);
    for (size_t i = 0; i < all.count; i++)
        script_clear(&all.trials[i].script);
    return status;
}
