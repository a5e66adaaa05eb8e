#include "mlp/step.h"

#include "core/trace.h"

#include <string.h>

Slice slice_of(const Team *team, uint64_t batch)
{
    const uint64_t members = (uint64_t)team_size(team), member = (uint64_t)team_member(team);
    const uint64_t each = batch / members, longer = batch % members;
    return (Slice){member * each + min_u64(member, longer), each + (member < longer)};
}

void slices_keep_own(const Team *team, uint64_t batch, uint64_t *order, uint64_t count)
{
    uint64_t kept = 0;
    for (uint64_t first = 0; first < count; first += batch) {
        const Slice slice = slice_of(team, min_u64(batch, count - first));
        memmove(order + kept, order + first + slice.first, slice.count * sizeof *order);
        kept += slice.count;
    }
}

/* Where the team finds what lies at this offset of the summed stretch. */
static float *host_side(const Steps *steps, uint64_t offset)
{
    if (steps->mirror.bytes)
        return (float *)(block_memory(&steps->mirror) + (offset - steps->summed_from));
    return (float *)(block_memory(&steps->recorded.block) + offset);
}

/* An array has the same strides on every device, and no more bytes than its gradient. */
static Status take_from_leader(Steps *steps, ArrayView view, Poll poll)
{
    Heap *heap = executor_heap(steps->placement.executor);
    RunCounters *counters = &steps->recorded.counters;
    Team *team = steps->placement.team;
    const BlockRows rows = recorded_rows(&steps->recorded, view);
    const uint64_t bytes = rows.rows * rows.pitch;
    char *mirror = block_memory(&steps->mirror);
    if (!mirror)
        return team_broadcast(team, operand_host_memory(rows.address), bytes, poll);
    if (team_member(team) == 0)
        TRY(heap_copy(heap, rows.address, mirror, bytes, false, counters));
    TRY(team_broadcast(team, mirror, bytes, poll));
    return team_member(team) ? heap_copy(heap, rows.address, mirror, bytes, true, counters)
                             : STATUS_OK;
}

static Status take_leaders_weights(Steps *steps, Poll poll)
{
    TRACE("share weights");
    for (size_t i = 0; i < steps->layer_count; i++) {
        TRY(take_from_leader(steps, steps->layers[i].dense.weights, poll));
        TRY(take_from_leader(steps, steps->layers[i].dense.biases, poll));
    }
    return STATUS_OK;
}

static float *host_totals(const Steps *steps)
{
    return host_side(steps, recorded_offset(&steps->recorded, steps->totals));
}

/* Runs the backward pass, and hands each bucket to the team as soon as it is full. */
static Status start_sums(Steps *steps, const Step *step, float *rows)
{
    RecordedSchedule *recorded = &steps->recorded;
    Bucket before = {step->first, steps->summed_from};
    for (size_t i = 0; i < step->buckets.count; i++) {
        const Bucket bucket = step->buckets.items[i];
        const uint64_t bytes = bucket.end - before.end;
        float *values = host_side(steps, before.end);
        const Download download = {recorded->block.address + before.end, values,
                                   step->rows && steps->mirror.bytes ? bytes : 0};
        TRY(recorded_queue(recorded, before.until, bucket.until, 1, 1));
        TRY(recorded_finish(recorded, download));
        if (!step->rows)
            memset(values, 0, bytes);
        if (i + 1 == step->buckets.count) {
            TRY(steps_read_reports(steps, 1, rows));
            const StepReport own = step_report(steps, step, rows);
            host_totals(steps)[TOTAL_LOSS] = (float)own.loss;
            host_totals(steps)[TOTAL_CORRECT] = (float)own.correct;
        }
        TRY(team_start_sum(steps->placement.team, values, bytes / sizeof(float)));
        before = bucket;
    }
    return STATUS_OK;
}

static Status sum_gradients(Steps *steps, const Step *step, Poll poll, float *rows)
{
    Team *team = steps->placement.team;
    const Status status = start_sums(steps, step, rows);
    if (status == STATUS_OK) {
        TRACE("wait for sums");
        return team_finish_sums(team, poll);
    }
    /* The team must let go of the buckets that it has. */
    const Error own = *error_last();
    team_fail(team);
    team_finish_sums(team, (Poll){0});
    return fail_with(&own);
}

Status exchange_run_step(Steps *steps, const Step *step, Poll poll, float *rows, StepReport *report)
{
    TRACE("step");
    RecordedSchedule *recorded = &steps->recorded;
    if (steps->takes_leaders_weights)
        TRY(take_leaders_weights(steps, poll));
    TRY(sum_gradients(steps, step, poll, rows));
    if (steps->mirror.bytes)
        TRY(heap_write(executor_heap(recorded->executor),
                       recorded->block.address + steps->summed_from, block_memory(&steps->mirror),
                       steps->mirror.bytes, &recorded->counters));
    TRY(recorded_queue(recorded, step->buckets.items[step->buckets.count - 1].until, step->end, 1,
                       1));
    TRY(steps_read_reports(steps, 1, rows));
    *report = step_report(steps, step, rows);
    report->loss = host_totals(steps)[TOTAL_LOSS];
    report->correct = (uint64_t)host_totals(steps)[TOTAL_CORRECT];
    return STATUS_OK;
}
