/* One part's run of a split matrix. */
#include "runtime/split.h"

#include "core/file.h"
#include "core/trace.h"
#include "runtime/exchange.h"
#include "runtime/run.h"

#include <stdlib.h>
#include <unistd.h>

/* In the time of a pass's messages, a part could read this much; and so many bytes for each one
 * that they carry. */
#define MESSAGES_COST_BYTES MIB
#define TRANSFER_COST 4

typedef struct {
    Run run;
    const Split *split;
    const Tensor *given_outputs;
    /* The caller's, but with a private copy of any file that a pass reads back, since a part cannot
     * count on seeing what another host wrote. */
    Tensor *outputs;
    Tensor held; /* passes take turns with it */

    /* Private arrays follow the merge trees in the workspace, or spill. */
    uint64_t spare_bytes, memory_bytes, file_bytes;
    int spill_fd;
} SplitPart;

static uint64_t held_bytes(const StreamedPass *streamed)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < streamed->pass->merges.count; i++)
        bytes += merger_level_bytes(&streamed->mergers[i]);
    return bytes;
}

static uint64_t broadcast_bytes(const Schedule *schedule, const Pass *pass)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < pass->merges.count; i++) {
        const Merge *merge = &pass->merges.items[i];
        if (passes_read(schedule, merge->array))
            bytes += shape_size(&pass->layout.shape) / merge->form.elements * sizeof(float);
    }
    return bytes;
}

/* Every part needs all of a stored value, so each runs such a pass whole. */
static bool stores_value(const Schedule *schedule, const Pass *pass)
{
    for (size_t i = 0; i < pass->ports.count; i++) {
        const Port *port = &pass->ports.items[i];
        if (port->type.role == ROLE_OUTPUT && port->array >= schedule_first_temporary(schedule))
            return true;
    }
    return false;
}

/* Parts can share an output only by the tiles of a pass that writes all of it. The last pass ends
 * with their messages. */
static bool can_split(const Schedule *schedule)
{
    for (size_t i = 0; i < schedule->passes.count; i++) {
        const Pass *pass = &schedule->passes.items[i];
        const bool is_whole = stores_value(schedule, pass);
        for (size_t k = 0; k < pass->ports.count; k++) {
            const Port *port = &pass->ports.items[k];
            if (port->type.role == ROLE_OUTPUT &&
                port->array < schedule_first_temporary(schedule) && (is_whole || port->is_piece))
                return false;
        }
        for (size_t k = 0; is_whole && k < pass->merges.count; k++) {
            if (pass->merges.items[k].array < schedule_first_temporary(schedule))
                return false;
        }
        if (is_whole && i + 1 == schedule->passes.count)
            return false;
    }
    return !schedule->follows_budget && !schedule->products.count && !schedule->routines.count;
}

uint64_t computation_useful_parts(const Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    uint64_t elements = 0, tiles = 0, cost = 0;
    for (size_t i = 0; i < schedule->passes.count; i++) {
        const Pass *pass = &schedule->passes.items[i];
        if (pass_is_empty(pass))
            continue;
        if (stores_value(schedule, pass)) {
            cost += pass->layout.rows * pass->layout.columns * sizeof(float);
            continue;
        }
        elements += pass->layout.rows * pass->layout.columns;
        tiles =
            max_u64(tiles, layout_tiles_down(&pass->layout) * layout_tiles_across(&pass->layout));
        cost +=
            MESSAGES_COST_BYTES + TRANSFER_COST * (held_bytes(&computation->streamed_passes[i]) +
                                                   broadcast_bytes(schedule, pass));
    }
    const uint64_t work = max_u64(computation_input_bytes(computation), elements * sizeof(float));
    return can_split(schedule) ? max_u64(min_u64(work / max_u64(cost, 1), tiles), 1) : 1;
}

/* In memory, `offset` counts from the end of the merge trees until the workspace is there. */
static Status make_private(SplitPart *part, Tensor *array)
{
    const uint64_t bytes = aligned_bytes(tensor_bytes(array));
    const bool spills = part->memory_bytes + bytes > part->spare_bytes;
    if (spills && part->spill_fd < 0)
        TRY(file_open_temporary(NULL, &part->spill_fd));
    uint64_t *end = spills ? &part->file_bytes : &part->memory_bytes;
    array->kind = spills ? STORAGE_FILE : STORAGE_HOST;
    array->fd = part->spill_fd;
    array->path = SPILL_FILE;
    array->offset = *end;
    *end += bytes;
    return STATUS_OK;
}

static bool has_private_copy(const SplitPart *part, size_t output)
{
    const Schedule *schedule = &part->run.computation->schedule;
    return part->given_outputs[output].kind == STORAGE_FILE &&
           passes_read(schedule, schedule->input_count + output);
}

/* Like reduced vectors, private arrays take at most half of what the budget has to spare. */
static Status budget_private_arrays(SplitPart *part)
{
    const Computation *computation = part->run.computation;
    part->spare_bytes = heap_host_spare(&computation->executor->heap,
                                        computation->tile_bytes + computation->merge_bytes +
                                            computation->temporary_bytes);
    Shape most_held = {.rank = 1};
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        if (computation->streamed_passes[i].tiles.first)
            most_held.dims[0] =
                max_u64(most_held.dims[0], held_bytes(&computation->streamed_passes[i]));
    }
    part->held = tensor_in_memory(DTYPE_BOOL, &most_held, NULL);
    if (most_held.dims[0])
        TRY(make_private(part, &part->held));
    for (size_t i = 0; i < computation->schedule.output_count; i++) {
        part->outputs[i] = part->given_outputs[i];
        if (has_private_copy(part, i))
            TRY(make_private(part, &part->outputs[i]));
    }
    return STATUS_OK;
}

static Status take_tiles(SplitPart *part)
{
    Computation *computation = part->run.computation;
    const Split *split = part->split;
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        const Pass *pass = &computation->schedule.passes.items[i];
        StreamedPass *streamed = &computation->streamed_passes[i];
        if (stores_value(&computation->schedule, pass)) {
            part->run.elements += (double)pass->layout.rows * (double)pass->layout.columns;
            continue;
        }
        streamed->tiles =
            tile_range_of_parts(&pass->layout, split->part, split->part + 1, split->parts);
        streamed->subtrees = calloc(pass->merges.count + 1, sizeof(Subtrees));
        if (!streamed->subtrees)
            return FAIL_NO_MEMORY();
        for (int k = 0; k < TILE_RANGE_BLOCKS; k++) {
            const Rectangle area = tile_range_block(&pass->layout, streamed->tiles, k).area;
            part->run.elements += (double)area.rows * (double)area.columns;
        }
    }
    return STATUS_OK;
}

static void place_subtrees(const SplitPart *part, const StreamedPass *streamed)
{
    const Schedule *schedule = &part->run.computation->schedule;
    Tensor held = part->held;
    for (size_t i = 0; i < streamed->pass->merges.count; i++) {
        const Merger *merger = &streamed->mergers[i];
        const size_t array = merger->merge->array, output = array - schedule->input_count;
        const bool is_shared = output < schedule->output_count && !has_private_copy(part, output) &&
                               part->outputs[output].kind == STORAGE_FILE;
        const uint64_t first_tile = streamed->tiles.first;
        streamed->subtrees[i] =
            (Subtrees){merger, first_tile, held, run_array(&part->run, 0, array), !is_shared};
        const uint64_t bytes = first_tile ? merger_level_bytes(merger) : 0;
        held.offset += bytes;
        if (held.kind == STORAGE_HOST)
            held.data = (char *)held.data + bytes;
    }
}

/* run_prepare, with room for the private arrays. */
static Status prepare(SplitPart *part)
{
    Computation *computation = part->run.computation;
    TRY(take_tiles(part));
    TRY(budget_private_arrays(part));
    computation->merge_bytes += part->memory_bytes;
    const Status status = run_prepare(&part->run);
    computation->merge_bytes -= part->memory_bytes;
    TRY(status);
    char *memory = block_memory(&computation->executor->workspace) + computation->temporary_bytes +
                   computation->merge_bytes;
    if (part->held.kind == STORAGE_HOST)
        part->held.data = memory + part->held.offset;
    for (size_t i = 0; i < computation->schedule.output_count; i++) {
        if (has_private_copy(part, i) && part->outputs[i].kind == STORAGE_HOST)
            part->outputs[i].data = memory + part->outputs[i].offset;
    }
    return STATUS_OK;
}

static Status copy_array(const Tensor *from, const Tensor *to)
{
    char block[32 * KIB];
    for (uint64_t offset = 0; offset < tensor_bytes(from); offset += sizeof block) {
        const uint64_t bytes = min_u64(sizeof block, tensor_bytes(from) - offset);
        TRY(tensor_read(from, (int64_t)offset, block, bytes));
        TRY(tensor_write(to, offset, block, bytes));
    }
    return STATUS_OK;
}

/* What only part 0 writes. */
static Status write_whole_outputs(const SplitPart *part)
{
    for (size_t i = 0; i < part->run.computation->schedule.output_count; i++) {
        if (has_private_copy(part, i))
            TRY(copy_array(&part->outputs[i], &part->given_outputs[i]));
    }
    return run_write_scalars(&part->run, 0);
}

static Status run_part(SplitPart *part)
{
    Run *run = &part->run;
    const bool leads = part->split->part == 0;
    TRY(prepare(part));
    for (size_t i = 0; i < run->computation->schedule.passes.count; i++) {
        TRACE_FOR("pass", "pass", i + 1);
        const StreamedPass *streamed = &run->computation->streamed_passes[i];
        run_place_mergers(run, streamed);
        if (!streamed->subtrees) {
            TRY(run_pass(run, streamed));
            continue;
        }
        place_subtrees(part, streamed);
        if (!leads) /* a pass works them out at its very first tile */
            TRY(run_scalars(run, 0, &streamed->pass->scalars));
        if (leads || !pass_is_empty(streamed->pass))
            TRY(run_pass(run, streamed));
        TRY(exchange_results(run, streamed, part->split));
    }
    return leads ? write_whole_outputs(part) : STATUS_OK;
}

static void part_free(SplitPart *part)
{
    Computation *computation = part->run.computation;
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        StreamedPass *streamed = &computation->streamed_passes[i];
        free(streamed->subtrees);
        streamed->subtrees = NULL;
    }
    free(part->outputs);
    if (part->spill_fd >= 0)
        close(part->spill_fd);
}

Status computation_run_part(Computation *computation, const Binding *matrix, const Split *split,
                            RunCounters *counters)
{
    if (split->part < 0 || split->part >= split->parts)
        return FAIL(STATUS_FAILED, "internal error: part %d of %d", split->part, split->parts);
    if (split->parts == 1 || !can_split(&computation->schedule))
        return split->part ? STATUS_OK : computation_run(computation, matrix, 1, counters);
    TRY(computation_compile(computation));
    ring_forget_residents(&computation->executor->ring);
    computation->executor->last_run = NULL;
    computation->overflowed = 0;

    SplitPart part = {.split = split,
                      .given_outputs = matrix->outputs,
                      .outputs = calloc(computation->schedule.output_count + 1, sizeof(Tensor)),
                      .spill_fd = -1};
    part.run = (Run){.computation = computation,
                     .batch = &(Binding){matrix->inputs, part.outputs},
                     .count = 1,
                     .counters = counters,
                     .is_split = true};
    const Status status = part.outputs ? run_part(&part) : FAIL_NO_MEMORY();
    if (status != STATUS_OK)
        run_abandon(&part.run);
    run_release(&part.run);
    part_free(&part);
    TRY(status);
    return rerun_overflowed(computation, matrix, split, counters);
}
