#include "runtime/exchange.h"

#include "core/file.h"
#include "core/trace.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Bytes on their way from one part to another, in messages of a bounded size. Both ends make the
 * same calls. Each message after the first waits until the receiver asks for it, so none pile up.
 * It keeps its memory from one peer to the next. */
typedef struct {
    const Split *split;
    int peer;
    bool sends;
    char *outgoing;
    Text incoming;
    uint64_t used; /* of the current message */
} Connection;

static Status refuse_message(const Connection *connection)
{
    return FAIL(STATUS_FAILED,
                "part %d of a split matrix got a message of the wrong size (%zu bytes) from part "
                "%d; give every part the same job, version of offload and model of device",
                connection->split->part, connection->incoming.length, connection->peer);
}

static Status receive(Connection *connection, uint64_t most_bytes)
{
    connection->used = 0;
    TRY(connection->split->receive(connection->split->context, connection->peer,
                                   &connection->incoming));
    TRY(text_status(&connection->incoming));
    return connection->incoming.length <= most_bytes ? STATUS_OK : refuse_message(connection);
}

static Status send(const Connection *connection, const void *bytes, uint64_t length)
{
    return connection->split->send(connection->split->context, connection->peer, bytes, length);
}

static Status connection_open(Connection *connection, int peer, bool sends)
{
    connection->peer = peer;
    connection->sends = sends;
    connection->used = 0;
    if (!sends)
        return receive(connection, SPLIT_MESSAGE_BYTES);
    if (!connection->outgoing)
        connection->outgoing = malloc(SPLIT_MESSAGE_BYTES);
    return connection->outgoing ? STATUS_OK : FAIL_NO_MEMORY();
}

/* After a full message. An empty one asks for the next. */
static Status next_message(Connection *connection)
{
    TRY(connection->sends ? send(connection, connection->outgoing, connection->used)
                          : send(connection, "", 0));
    return receive(connection, connection->sends ? 0 : SPLIT_MESSAGE_BYTES);
}

/* Sends the bytes, or replaces them with the sender's. */
static Status transfer(Connection *connection, const Tensor *array, uint64_t offset, uint64_t bytes)
{
    for (const uint64_t end = offset + bytes; offset < end;) {
        if (connection->used == SPLIT_MESSAGE_BYTES)
            TRY(next_message(connection));
        const uint64_t piece = min_u64(end - offset, SPLIT_MESSAGE_BYTES - connection->used);
        if (connection->sends)
            TRY(tensor_read(array, (int64_t)offset, connection->outgoing + connection->used,
                            piece));
        else if (connection->used + piece > connection->incoming.length)
            return refuse_message(connection);
        else
            TRY(tensor_write(array, offset, connection->incoming.data + connection->used, piece));
        connection->used += piece;
        offset += piece;
    }
    return STATUS_OK;
}

static Status transfer_memory(Connection *connection, void *data, uint64_t bytes)
{
    return transfer(connection, &(Tensor){.kind = STORAGE_HOST, .data = data}, 0, bytes);
}

/* At least one message crosses, so the receiver knows that the sender has come this far. */
static Status connection_close(Connection *connection)
{
    if (connection->sends)
        return send(connection, connection->outgoing, connection->used);
    return connection->used == connection->incoming.length ? STATUS_OK : refuse_message(connection);
}

static void connection_free(Connection *connection)
{
    free(connection->outgoing);
    text_free(&connection->incoming);
}

/* The tiles of one tree lie throughout the pass, along one line, or one in each line. */
typedef enum { TILES_THROUGHOUT, TILES_ALONG, TILES_ACROSS } TreeTiles;

/* The tree of some neighbouring results. */
typedef struct {
    uint64_t first, count;
    uint64_t own_step; /* the first that this part has, or will be given */
} Tree;

/* The 2^level steps from `step` on, or as many of them as there are. */
typedef struct {
    uint64_t step;
    int level;
} Subtree;

static TreeTiles tiles_of_trees(const Merger *merger)
{
    const Scope scope = merger->merge->scope;
    if (scope != SCOPE_ROW && scope != SCOPE_COLUMN)
        return TILES_THROUGHOUT;
    return (scope == SCOPE_COLUMN) == merger->layout->walks_down ? TILES_ALONG : TILES_ACROSS;
}

/* How many of a tree's tiles come before this tile. */
static uint64_t steps_before(const Merger *merger, uint64_t tree, uint64_t tile)
{
    const uint64_t line = layout_line_tiles(merger->layout);
    switch (tiles_of_trees(merger)) {
    case TILES_ALONG: return min_u64(tile - min_u64(tile, tree * line), line);
    case TILES_ACROSS: return (tile + line - 1 - tree) / line;
    default: return tile;
    }
}

static Tree tree_at(const Subtrees *subtrees, uint64_t index)
{
    const Merger *merger = subtrees->merger;
    const uint64_t first = index * merger->width;
    return (Tree){first, min_u64(merger->width, merger->results - first),
                  steps_before(merger, index, subtrees->first_tile)};
}

static bool is_later_half(Subtree subtree)
{
    return subtree.step >> subtree.level & 1;
}

static uint64_t span_of(Subtree subtree)
{
    return (uint64_t)1 << subtree.level;
}

static uint64_t held_offset(const Merger *merger, const Tree *tree, int level, int field)
{
    const uint64_t row = (uint64_t)level * (uint64_t)merger->fields + (uint64_t)field;
    const uint64_t first = tiles_of_trees(merger) == TILES_ACROSS ? tree->first : 0;
    return (row * merger->window + first) * sizeof(Cell);
}

/* Sets the current states aside, until the other half of the subtree's parent is known. */
static Status set_aside(const Subtrees *subtrees, const Tree *tree, Subtree subtree)
{
    const Merger *merger = subtrees->merger;
    const uint64_t bytes = tree->count * sizeof(Cell);
    for (int field = 0; field < merger->fields; field++) {
        const void *cells = merger_current(merger).fields[field];
        if (is_later_half(subtree))
            TRY(tensor_write(&subtrees->held, held_offset(merger, tree, subtree.level, field),
                             cells, bytes));
        else
            memcpy(merger_level(merger, subtree.level, tree->first).fields[field], cells, bytes);
    }
    return is_later_half(subtree)
               ? STATUS_OK
               : merger_save_level(merger, subtree.level, tree->first, tree->count);
}

/* Takes the current states, this subtree's, as far up the tree as the part's steps allow. */
static Status join_upwards(const Subtrees *subtrees, const Tree *tree, Subtree subtree)
{
    const Merger *merger = subtrees->merger;
    for (; subtree.level < merger->levels; subtree.level++) {
        if (is_later_half(subtree) ? subtree.step - span_of(subtree) < tree->own_step
                                   : subtree.step + span_of(subtree) < merger->steps)
            return set_aside(subtrees, tree, subtree);
        if (is_later_half(subtree)) {
            TRY(merger_join(merger, subtree.level, tree->first, tree->count));
            subtree.step -= span_of(subtree);
        }
    }
    return merger_finish(merger, merger_current(merger), tree->first, tree->count,
                         subtrees->result);
}

Status subtrees_add(const Subtrees *subtrees, uint64_t down, uint64_t across,
                    const void *const partials[PARTIAL_KINDS])
{
    const Merger *merger = subtrees->merger;
    const TileShare share = merger_share(merger, down, across);
    const Tree tree = tree_at(subtrees, share.first / merger->width);
    const uint64_t step = share.step;
    /* Most tiles complete a subtree that lies within the part, which saves a copy. */
    const uint64_t subtree_start = step + 1 == merger->steps ? 0 : step & (step + 1);
    if (subtree_start >= tree.own_step)
        return merger_add(merger, down, across, partials, subtrees->result);
    merger_start(merger, &share, partials);
    return join_upwards(subtrees, &tree, (Subtree){step, 0});
}

static Subtree largest_subtree(const Merger *merger, uint64_t step, uint64_t end)
{
    Subtree subtree = {step, 0};
    while (subtree.level < merger->levels && !is_later_half(subtree) &&
           min_u64(step + 2 * span_of(subtree), merger->steps) <= end)
        subtree.level++;
    return subtree;
}

static Status transfer_subtree(const Subtrees *subtrees, const Tree *tree, Subtree subtree,
                               Connection *connection)
{
    const Merger *merger = subtrees->merger;
    const uint64_t bytes = tree->count * sizeof(Cell);
    if (connection->sends && !is_later_half(subtree))
        TRY(merger_load_level(merger, subtree.level, tree->first, tree->count));
    for (int field = 0; field < merger->fields; field++) {
        if (!connection->sends)
            TRY(transfer_memory(connection, merger_current(merger).fields[field], bytes));
        else if (is_later_half(subtree))
            TRY(transfer(connection, &subtrees->held,
                         held_offset(merger, tree, subtree.level, field), bytes));
        else
            TRY(transfer_memory(
                connection, merger_level(merger, subtree.level, tree->first).fields[field], bytes));
    }
    return connection->sends ? STATUS_OK : join_upwards(subtrees, tree, subtree);
}

static Status transfer_tree(const Subtrees *subtrees, uint64_t index, TileRange tiles,
                            Connection *connection)
{
    const Merger *merger = subtrees->merger;
    const Tree tree = tree_at(subtrees, index);
    uint64_t step = steps_before(merger, index, tiles.first);
    const uint64_t end = steps_before(merger, index, tiles.end);
    if (step == 0 && end == merger->steps) {
        const uint64_t size = dtype_size(subtrees->result->dtype);
        return transfer(connection, subtrees->result,
                        (merger->merge->first_bin + tree.first) * size,
                        subtrees->collects ? tree.count * size : 0);
    }
    while (step < end) {
        const Subtree subtree = largest_subtree(merger, step, end);
        TRY(transfer_subtree(subtrees, &tree, subtree, connection));
        step += span_of(subtree);
    }
    return STATUS_OK;
}

/* Moves all that is known of the sender's `tiles` to the part whose tiles end where they start. */
static Status transfer_trees(const Subtrees *subtrees, TileRange tiles, Connection *connection)
{
    if (tiles.first == tiles.end)
        return STATUS_OK;
    const TreeTiles lie = tiles_of_trees(subtrees->merger);
    const uint64_t line = layout_line_tiles(subtrees->merger->layout);
    const uint64_t end = lie == TILES_ALONG    ? divide_up(tiles.end, line)
                         : lie == TILES_ACROSS ? line
                                               : 1;
    for (uint64_t index = lie == TILES_ALONG ? tiles.first / line : 0; index < end; index++)
        TRY(transfer_tree(subtrees, index, tiles, connection));
    return STATUS_OK;
}

/* The tree of parts */

bool passes_read(const Schedule *schedule, size_t array)
{
    for (const Pass *pass = schedule->passes.items;
         pass < schedule->passes.items + schedule->passes.count; pass++) {
        for (size_t i = 0; i < pass->ports.count; i++) {
            if (!port_is_written(&pass->ports.items[i]) && pass->ports.items[i].array == array)
                return true;
        }
        for (size_t i = 0; i < pass->scalars.sources.count; i++) {
            if (pass->scalars.sources.items[i].array == array)
                return true;
        }
    }
    return false;
}

/* How many parts this one speaks for, itself included. */
static int parts_under(const Split *split, int part)
{
    const int rest = split->parts - part, lowest_bit = part & -part;
    return part && lowest_bit < rest ? lowest_bit : rest;
}

static int parent_of(int part)
{
    return part & (part - 1);
}

/* The layout is natural, or transposed with all of its rows in every tile. */
static Status transfer_area(Connection *connection, const Tensor *array, const Layout *layout,
                            Rectangle area)
{
    const uint64_t size = dtype_size(array->dtype);
    if (!row_axes_are_natural(layout->row_axes))
        return transfer(connection, array, area.column * layout->rows * size,
                        area.columns * area.rows * size);
    for (uint64_t row = area.row; row < area.row + area.rows; row++)
        TRY(transfer(connection, array, (row * layout->columns + area.column) * size,
                     area.columns * size));
    return STATUS_OK;
}

static Status transfer_outputs(const Run *run, const Pass *pass, TileRange tiles,
                               Connection *connection)
{
    for (size_t i = 0; i < pass->ports.count; i++) {
        if (pass->ports.items[i].type.role != ROLE_OUTPUT)
            continue;
        const Tensor *array = run_array(run, 0, pass->ports.items[i].array);
        for (int k = 0; k < TILE_RANGE_BLOCKS && array->kind == STORAGE_HOST; k++)
            TRY(transfer_area(connection, array, &pass->layout,
                              tile_range_block(&pass->layout, tiles, k).area));
    }
    return STATUS_OK;
}

static Status transfer_overflow(const Run *run, Connection *connection)
{
    uint8_t overflowed = run->computation->overflowed != 0;
    TRY(transfer_memory(connection, &overflowed, sizeof overflowed));
    run->computation->overflowed |= overflowed != 0;
    return STATUS_OK;
}

/* From `child` to its parent, one of which is this part. */
static Status transfer_up(const Run *run, const StreamedPass *streamed, int child,
                          Connection *connection)
{
    const Split *split = connection->split;
    const Pass *pass = streamed->pass;
    const TileRange tiles =
        tile_range_of_parts(&pass->layout, child, child + parts_under(split, child), split->parts);
    const bool sends = child == split->part;
    TRY(connection_open(connection, sends ? parent_of(child) : child, sends));
    for (size_t i = 0; i < pass->merges.count; i++)
        TRY(transfer_trees(&streamed->subtrees[i], tiles, connection));
    TRY(transfer_outputs(run, pass, tiles, connection));
    TRY(transfer_overflow(run, connection));
    return connection_close(connection);
}

/* Another host sees what was written only once it has left this one's cache. */
static Status flush_outputs(const Run *run)
{
    for (size_t i = 0; i < run->computation->schedule.output_count; i++) {
        const Tensor *array = &run->batch->outputs[i];
        const bool shared =
            array->kind == STORAGE_FILE &&
            !passes_read(&run->computation->schedule, run->computation->schedule.input_count + i);
        if (shared && array->shape.rank && !synced(fdatasync(array->fd)))
            return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", array->path);
    }
    return STATUS_OK;
}

static Status collect(const Run *run, const StreamedPass *streamed, Connection *connection)
{
    const Computation *computation = run->computation;
    const int part = connection->split->part;
    for (int gap = 1; gap < parts_under(connection->split, part); gap *= 2)
        TRY(transfer_up(run, streamed, part + gap, connection));
    if (part == 0)
        return STATUS_OK;
    if (streamed == &computation->streamed_passes[computation->schedule.passes.count - 1])
        TRY(flush_outputs(run));
    return transfer_up(run, streamed, part, connection);
}

/* A histogram of many bins is several merges into one array. */
static bool is_broadcast(const Schedule *schedule, const Merge *merge)
{
    return merge->first_bin == 0 && passes_read(schedule, merge->array);
}

/* After the last pass, every part must learn whether the matrix is to be computed again. */
static bool broadcasts_overflow(const Run *run, const Pass *last)
{
    const Schedule *schedule = &run->computation->schedule;
    if (last != &schedule->passes.items[schedule->passes.count - 1] || run->computation->is_scaled)
        return false;
    for (const Pass *pass = schedule->passes.items; pass <= last; pass++) {
        for (size_t i = 0; i < pass->ports.count; i++) {
            if (pass->ports.items[i].watch == WATCH_OVERFLOW)
                return true;
        }
    }
    return false;
}

static Status transfer_down(const Run *run, const Pass *pass, int child, Connection *connection)
{
    const bool sends = child != connection->split->part;
    TRY(connection_open(connection, sends ? child : parent_of(child), sends));
    for (size_t i = 0; i < pass->merges.count; i++) {
        const Tensor *array = run_array(run, 0, pass->merges.items[i].array);
        if (is_broadcast(&run->computation->schedule, &pass->merges.items[i]))
            TRY(transfer(connection, array, 0, tensor_bytes(array)));
    }
    if (broadcasts_overflow(run, pass))
        TRY(transfer_overflow(run, connection));
    return connection_close(connection);
}

Status exchange_results(const Run *run, const StreamedPass *streamed, const Split *split)
{
    TRACE("exchange");
    const Pass *pass = streamed->pass;
    SCOPED(connection_free) Connection connection = {.split = split};
    TRY(collect(run, streamed, &connection));
    bool broadcasts = broadcasts_overflow(run, pass);
    for (size_t i = 0; i < pass->merges.count; i++)
        broadcasts |= is_broadcast(&run->computation->schedule, &pass->merges.items[i]);
    if (broadcasts && split->part)
        TRY(transfer_down(run, pass, split->part, &connection));
    /* The furthest child goes first, since it has the most to pass on to. */
    for (int gap = 1 << 30; broadcasts && gap; gap /= 2) {
        if (gap < parts_under(split, split->part))
            TRY(transfer_down(run, pass, split->part + gap, &connection));
    }
    return STATUS_OK;
}
