#include "commands/block_trials.h"
#include "commands/probe.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

#define CLEARLY_FASTER 1.1

#define HEAT_SECONDS 0.02

enum { HEATS = 3 };

typedef struct {
    ProductProbe probe;
    Script scripts[MAX_BLOCKS + 1];
    const char *preferences[MAX_BLOCKS + 1];
    bool always_faster[MAX_BLOCKS + 1];
} Track;

static bool has_entered(const BlockRace *race, const char *block)
{
    for (int i = 0; i < race->count; i++) {
        if (strcmp(race->trials[i].block, block) == 0)
            return true;
    }
    return false;
}

/* No block is named "auto", so that preference leaves the back end to its own choice. */
static Status enter_blocks(Track *track, const Blocks *blocks, Poll poll, BlockRace *race)
{
    for (int i = -1; i < blocks->count; i++) {
        TRY(poll_caller(poll));
        Script *script = &track->scripts[race->count];
        GemmPlan plan;
        track->preferences[race->count] = i < 0 ? "auto" : blocks->names[i];
        TRY(product_probe_add(&track->probe, track->preferences[race->count], script, &plan));
        if (has_entered(race, plan.block)) {
            script_clear(script);
            continue;
        }
        memcpy(race->trials[race->count].block, plan.block, sizeof plan.block);
        race->trials[race->count].seconds = INFINITY;
        track->always_faster[race->count++] = true;
    }
    return STATUS_OK;
}

static Status run_heat(Track *track, Poll poll, BlockRace *race)
{
    double own = 0;
    for (int i = 0; i < race->count; i++) {
        TRY(poll_caller(poll));
        Timing timing;
        TRY(probe_script(&track->scripts[i], HEAT_SECONDS, &timing));
        own = i ? own : timing.p50;
        track->always_faster[i] &= CLEARLY_FASTER * timing.p50 < own;
        race->trials[i].seconds = fmin(race->trials[i].seconds, timing.p50);
    }
    return STATUS_OK;
}

static Status run_race(Track *track, const Device *device, Poll poll, BlockRace *race)
{
    TRY(enter_blocks(track, &device->info.blocks, poll, race));
    for (int heat = 0; heat < HEATS; heat++)
        TRY(run_heat(track, poll, race));
    double to_beat = race->trials[0].seconds / CLEARLY_FASTER;
    for (int i = 1; i < race->count; i++) {
        if (track->always_faster[i] && race->trials[i].seconds < to_beat) {
            to_beat = race->trials[i].seconds;
            race->winner = i;
            snprintf(race->choice.block, sizeof race->choice.block, "%s", track->preferences[i]);
        }
    }
    return STATUS_OK;
}

Status blocks_race(const Placement *placement, const GemmForm *form, Poll poll, BlockRace *race)
{
    *race = (BlockRace){.choice.form = *form};
    Track track = {0};
    Status status = product_probe_open(&track.probe, placement, form);
    if (status == STATUS_OK)
        status = run_race(&track, placement->device, poll, race);
    for (size_t i = 0; i < COUNT_OF(track.scripts); i++)
        script_clear(&track.scripts[i]);
    product_probe_close(&track.probe);
    return status;
}
