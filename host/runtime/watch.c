/* What the host looks for in partial results, and the second run of a matrix whose sums of floats
 * may have overflowed. */
#include "runtime/run.h"

#include <string.h>

Status watch_tile(const Run *run, size_t matrix, const Port *port, const void *partials,
                  uint64_t rows, uint64_t columns)
{
    const OperandType *type = &port->type;
    if (port->watch == WATCH_FAULTS) {
        uint64_t code = 0;
        memcpy(&code, partials, type->part_size);
        return code ? schedule_report_fault(&run->computation->schedule, (int64_t)code) : STATUS_OK;
    }
    const uint64_t count = type->scope == SCOPE_ROW      ? rows
                           : type->scope == SCOPE_COLUMN ? columns
                                                         : max_u64(type->bins, 1);
    if (partials_are_large(type->type, partials, count))
        run->computation->overflowed |= (uint64_t)1 << matrix;
    return STATUS_OK;
}

Status watch_chunk(const Run *run, size_t matrix, const Layout *layout, const Port *port,
                   const Operand *at, const Chunk *chunk)
{
    for (uint64_t down = 0; down < chunk->tiles_down; down++) {
        const uint64_t rows = chunk->area.rows - down * layout->tile_rows;
        for (uint64_t across = 0; across < chunk->tiles_across; across++) {
            const uint64_t columns = chunk->area.columns - across * layout->tile_columns;
            const char *partials = operand_host_memory(at->address + down * at->down_stride +
                                                       across * at->across_stride);
            TRY(watch_tile(run, matrix, port, partials, min_u64(rows, layout->tile_rows),
                           min_u64(columns, layout->tile_columns)));
        }
    }
    return STATUS_OK;
}

static Status create_scaled(Computation *computation)
{
    TRY(graph_with_scaled_sums(computation->schedule.graph, &computation->scaled_graph));
    TRY(computation_create_like(computation, computation->scaled_graph, &computation->scaled));
    return computation_compile(computation->scaled);
}

/* It stays NULL if it passes a limit on formulas. */
static Status prepare_scaled(Computation *computation)
{
    if (computation->scaled_graph)
        return STATUS_OK;
    const Status status = create_scaled(computation);
    if (status != STATUS_OK) {
        computation_destroy(computation->scaled);
        computation->scaled = NULL;
    }
    if (status == STATUS_OK || status == STATUS_INVALID)
        return STATUS_OK;
    graph_free(computation->scaled_graph);
    computation->scaled_graph = NULL;
    return status;
}

Status rerun_overflowed(Computation *computation, const Binding *batch, const Split *split,
                        RunCounters *counters)
{
    if (!computation->overflowed || computation->is_scaled)
        return STATUS_OK;
    TRY(prepare_scaled(computation));
    Computation *scaled = computation->scaled;
    for (uint64_t left = computation->overflowed; left && scaled; left &= left - 1) {
        const Binding *matrix = &batch[__builtin_ctzll(left)];
        TRY(split ? computation_run_part(scaled, matrix, split, counters)
                  : computation_run(scaled, matrix, 1, counters));
    }
    return STATUS_OK;
}
