#include "commands/block_trials.h"
#include "commands/probe.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

#define CLEARLY_FASTER 1.1

#define TURN_SECONDS 0.02

enum { TURNS = 3 };

typedef struct {
    ProductProbe probe;
    Script scripts[MAX_BLOCKS + 1];
    const char *preferences[MAX_BLOCKS + 1];
    bool always_faster[MAX_BLOCKS + 1];
} Trials;

static bool has_entered(const BlockTrials *result, const char *block)
{
    for (int i = 0; i < result->count; i++) {
        if (strcmp(result->trials[i].block, block) == 0)
            return true;
    }
    return false;
}

/* No block is named "auto", so that preference leaves the back end to its own choice. */
static Status enter_blocks(Trials *state, const Blocks *blocks, Poll poll, BlockTrials *result)
{
    for (int i = -1; i < blocks->count; i++) {
        TRY(poll_caller(poll));
        Script *script = &state->scripts[result->count];
        GemmPlan plan;
        state->preferences[result->count] = i < 0 ? "auto" : blocks->names[i];
        TRY(product_probe_add(&state->probe, state->preferences[result->count], script, &plan));
        if (has_entered(result, plan.block)) {
            script_clear(script);
            continue;
        }
        memcpy(result->trials[result->count].block, plan.block, sizeof plan.block);
        result->trials[result->count].seconds = INFINITY;
        state->always_faster[result->count++] = true;
    }
    return STATUS_OK;
}

static Status time_each(Trials *state, Poll poll, BlockTrials *result)
{
    double own = 0;
    for (int i = 0; i < result->count; i++) {
        TRY(poll_caller(poll));
        Timing timing;
        TRY(probe_script(&state->scripts[i], TURN_SECONDS, &timing));
        own = i ? own : timing.p50;
        state->always_faster[i] &= CLEARLY_FASTER * timing.p50 < own;
        result->trials[i].seconds = fmin(result->trials[i].seconds, timing.p50);
    }
    return STATUS_OK;
}

static Status run_trials(Trials *state, const Device *device, Poll poll, BlockTrials *result)
{
    TRY(enter_blocks(state, &device->info.blocks, poll, result));
    for (int turn = 0; turn < TURNS; turn++)
        TRY(time_each(state, poll, result));
    double to_beat = result->trials[0].seconds / CLEARLY_FASTER;
    for (int i = 1; i < result->count; i++) {
        if (state->always_faster[i] && result->trials[i].seconds < to_beat) {
            to_beat = result->trials[i].seconds;
            result->winner = i;
            snprintf(result->choice.block, sizeof result->choice.block, "%s",
                     state->preferences[i]);
        }
    }
    return STATUS_OK;
}

Status blocks_try(const Placement *placement, const GemmForm *form, Poll poll, BlockTrials *result)
{
    *result = (BlockTrials){.choice.form = *form};
    Trials state = {0};
    Status status = product_probe_open(&state.probe, placement, form);
    if (status == STATUS_OK)
        status = run_trials(&state, placement->device, poll, result);
    for (size_t i = 0; i < COUNT_OF(state.scripts); i++)
        script_clear(&state.scripts[i]);
    product_probe_close(&state.probe);
    return status;
}
