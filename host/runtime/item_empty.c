#include "runtime/item.h"

#include "core/trace.h"
#include "runtime/watch.h"

#define FEWEST_TILES_FOR_THREADS 8

typedef struct {
    const Run *run;
    const StreamedPass *streamed;
    const Item *item;
} Merging;

/* Takes the item's tiles, in walking order, into one of the pass's reductions. `subtrees` is NULL
 * unless the matrix is split. */
static Status merge_tiles(const Merging *merging, const Merger *merger, const Subtrees *subtrees)
{
    const Run *run = merging->run;
    const Chunk *chunk = &merging->item->chunk;
    const bool walks_down = merger->layout->walks_down;
    const Tensor *result = run_array(run, merging->item->matrix, merger->merge->array);
    const uint64_t lines = walks_down ? chunk->tiles_across : chunk->tiles_down;
    const uint64_t line_tiles = walks_down ? chunk->tiles_down : chunk->tiles_across;
    const void *partials[PARTIAL_KINDS] = {NULL};
    for (uint64_t line = 0; line < lines; line++) {
        for (uint64_t along = 0; along < line_tiles; along++) {
            const uint64_t down = walks_down ? along : line, across = walks_down ? line : along;
            for (int kind = 0; kind < merger->fields; kind++) {
                if (merger->merge->ports[kind] == NO_PORT)
                    continue;
                const Operand *at = &run->computation->port_operands[merger->merge->ports[kind]];
                partials[kind] = operand_host_memory(at->address + down * at->down_stride +
                                                     across * at->across_stride);
            }
            const uint64_t band = chunk->first_down + down, strip = chunk->first_across + across;
            TRY(subtrees ? subtrees_add(subtrees, band, strip, partials)
                         : merger_add(merger, band, strip, partials, result));
        }
    }
    return STATUS_OK;
}

/* A PoolTask. Each case gets a loop of its own. */
FLATTEN static Status merge_chunk(void *context, uint64_t index, int thread)
{
    (void)thread;
    const Merging *merging = context;
    const StreamedPass *streamed = merging->streamed;
    const Merger *merger = &streamed->mergers[index];
    return streamed->portion ? merge_tiles(merging, merger, &streamed->portion->subtrees[index])
                             : merge_tiles(merging, merger, NULL);
}

Status item_empty(Run *run, const StreamedPass *streamed, Slot *slot, Item item)
{
    TRACE("merge");
    const Pass *pass = streamed->pass;
    for (size_t i = 0; i < pass->ports.count; i++) {
        const BoundPort *bound = item_bound_port(streamed, &item, i);
        if (!port_is_written(&pass->ports.items[i]) || bound->access != ACCESS_STAGED)
            continue;
        const Footprint part = item_place_output(run, streamed, slot, &item, i);
        run->computation->port_operands[i] = part.operand;
        if (pass->ports.items[i].watch && !run->merges_on_device)
            TRY(watch_chunk(run, item.matrix, &pass->layout, &pass->ports.items[i], &part.operand,
                            &item.chunk));
        if (pass->ports.items[i].type.role != ROLE_OUTPUT)
            continue;
        TRY(scatter_add(&slot->scatter, &bound->view, &part.area,
                        operand_host_memory(part.operand.address), part.pitch));
    }
    run->elements_done += (double)item.chunk.area.rows * (double)item.chunk.area.columns;
    if (!pass->merges.count || run->merges_on_device)
        return STATUS_OK;
    Merging merging = {run, streamed, &item};
    return pool_run_if(item.chunk.tiles_down * item.chunk.tiles_across >= FEWEST_TILES_FOR_THREADS,
                       run->computation->executor->pool, pass->merges.count, merge_chunk, &merging);
}
