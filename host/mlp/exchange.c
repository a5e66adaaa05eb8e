#include "mlp/exchange.h"

#include "core/trace.h"

#include <stdlib.h>
#include <string.h>

Status exchange_create(Exchange *exchange, StepMemory *memory)
{
    *exchange = (Exchange){memory, .reports = calloc(memory->report_rows, sizeof(float))};
    if (memory->mirror_bytes)
        exchange->mirror = pages_allocate(memory->mirror_bytes);
    if (!exchange->reports || (memory->mirror_bytes && !exchange->mirror))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

void exchange_free(Exchange *exchange)
{
    if (exchange->mirror)
        pages_free(exchange->mirror, exchange->memory->mirror_bytes);
    free(exchange->reports);
}

/* Where the team finds what lies at this offset of the summed stretch. */
static float *host_side(const Exchange *exchange, uint64_t offset)
{
    const StepMemory *memory = exchange->memory;
    if (exchange->mirror)
        return exchange->mirror + (offset - memory->summed_from) / sizeof(float);
    return (float *)(memory->arena.memory + offset);
}

/* A tensor has the same strides on every device, and no more bytes than its gradient. */
static Status take_from_leader(Exchange *exchange, const ArenaRows *tensor, Poll poll)
{
    Arena *arena = &exchange->memory->arena;
    Team *team = arena->placement.team;
    const uint64_t bytes = tensor->rows * tensor->row_stride;
    if (!exchange->mirror)
        return team_broadcast(team, arena->memory + tensor->offset, bytes, poll);
    if (team_member(team) == 0)
        TRY(arena_read(arena, tensor->offset, exchange->mirror, bytes));
    TRY(arena_wait(arena));
    TRY(team_broadcast(team, exchange->mirror, bytes, poll));
    if (team_member(team) > 0)
        TRY(arena_write(arena, tensor->offset, exchange->mirror, bytes));
    return arena_wait(arena);
}

static Status take_leaders_weights(Exchange *exchange, Poll poll)
{
    TRACE("share weights");
    const StepMemory *memory = exchange->memory;
    for (size_t i = 0; i < memory->layer_count; i++) {
        TRY(take_from_leader(exchange, &memory->layers[i].dense.weights, poll));
        TRY(take_from_leader(exchange, &memory->layers[i].dense.biases, poll));
    }
    return STATUS_OK;
}

static Status fetch_report(Exchange *exchange, const Step *step, StepReport *report)
{
    StepMemory *memory = exchange->memory;
    const ArenaRows reports = arena_rows(&memory->reports, 0, memory->report_rows);
    TRY(arena_fetch(&memory->arena, &reports, exchange->reports, false));
    *report = step_report(step, memory, exchange->reports);
    return STATUS_OK;
}

static Status fill_tally(Exchange *exchange, const Step *step)
{
    StepReport own;
    TRY(fetch_report(exchange, step, &own));
    float *tally = host_side(exchange, exchange->memory->tally.offset);
    tally[TALLY_LOSS] = (float)own.loss;
    tally[TALLY_CORRECT] = (float)own.correct;
    return STATUS_OK;
}

/* Runs the backward pass, and hands each bucket to the team as soon as it is full. */
static Status start_sums(Exchange *exchange, Step *step)
{
    Arena *arena = &exchange->memory->arena;
    Bucket before = {.end = exchange->memory->summed_from};
    for (size_t i = 0; i < step->buckets.count; i++) {
        const Bucket bucket = step->buckets.items[i];
        const uint64_t bytes = bucket.end - before.end;
        float *values = host_side(exchange, before.end);
        TRY(script_run_part(&step->script, before.launches, bucket.launches));
        if (!step->rows)
            memset(values, 0, bytes);
        else if (exchange->mirror)
            TRY(arena_read(arena, before.end, values, bytes));
        TRY(arena_wait(arena));
        if (i + 1 == step->buckets.count)
            TRY(fill_tally(exchange, step));
        TRY(team_start_sum(arena->placement.team, values, bytes / sizeof(float)));
        before = bucket;
    }
    return STATUS_OK;
}

static Status sum_gradients(Exchange *exchange, Step *step, Poll poll)
{
    Team *team = exchange->memory->arena.placement.team;
    const Status status = start_sums(exchange, step);
    if (status == STATUS_OK) {
        TRACE("wait for sums");
        return team_finish_sums(team, poll);
    }
    /* The team must let go of the buckets that it has. */
    const Error own = *error_last();
    team_fail(team);
    team_finish_sums(team, (Poll){0});
    *error_last() = own;
    return status;
}

Status exchange_run_step(Exchange *exchange, Step *step, Poll poll, StepReport *report)
{
    TRACE("step");
    StepMemory *memory = exchange->memory;
    if (exchange->takes_leaders_weights)
        TRY(take_leaders_weights(exchange, poll));
    step_aim(step, memory, 0);
    TRY(sum_gradients(exchange, step, poll));
    if (exchange->mirror)
        TRY(arena_write(&memory->arena, memory->summed_from, exchange->mirror,
                        memory->mirror_bytes));
    TRY(script_run_part(&step->script, step->buckets.items[step->buckets.count - 1].launches,
                        step->script.launches.count));
    TRY(fetch_report(exchange, step, report));
    const float *tally = host_side(exchange, memory->tally.offset);
    report->loss = tally[TALLY_LOSS];
    report->correct = (uint64_t)tally[TALLY_CORRECT];
    return STATUS_OK;
}
