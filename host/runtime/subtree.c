#include "runtime/subtree.h"

#include "runtime/gather.h"

#include <string.h>

/* The tiles of one tree lie throughout the pass, along one line, or one in each line. */
typedef enum { COURSE_WHOLE, COURSE_ALONG, COURSE_ACROSS } Course;

/* The tree of some neighbouring results. */
typedef struct {
    uint64_t index, first, count;
    uint64_t own_step; /* the first that this part has, or will be given */
} Tree;

/* The 2^level steps from `step` on, or as many of them as there are. */
typedef struct {
    uint64_t step;
    int level;
} Subtree;

static Course course_of(const Merger *merger)
{
    const Scope scope = merger->merge->scope;
    if (scope != SCOPE_ROW && scope != SCOPE_COLUMN)
        return COURSE_WHOLE;
    return (scope == SCOPE_COLUMN) == merger->layout->walks_down ? COURSE_ALONG : COURSE_ACROSS;
}

/* How many of a tree's tiles come before this tile. */
static uint64_t steps_before(const Merger *merger, uint64_t tree, uint64_t tile)
{
    const uint64_t line = layout_line_tiles(merger->layout);
    switch (course_of(merger)) {
    case COURSE_ALONG: return min_u64(tile - min_u64(tile, tree * line), line);
    case COURSE_ACROSS: return (tile + line - 1 - tree) / line;
    default: return tile;
    }
}

static Tree tree_at(const Subtrees *subtrees, uint64_t index)
{
    const Merger *merger = subtrees->merger;
    const Scope scope = merger->merge->scope;
    const uint64_t results = scope == SCOPE_ROW      ? merger->layout->rows
                             : scope == SCOPE_COLUMN ? merger->layout->columns
                                                     : merger->width;
    const uint64_t first = index * merger->width;
    return (Tree){index, first, min_u64(merger->width, results - first),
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

uint64_t subtrees_held_bytes(const Merger *merger)
{
    return (uint64_t)merger->levels * (uint64_t)merger->fields * merger->window * MERGER_CELL_BYTES;
}

static uint64_t held_offset(const Merger *merger, const Tree *tree, int level, int field)
{
    const uint64_t row = (uint64_t)level * (uint64_t)merger->fields + (uint64_t)field;
    const uint64_t first = course_of(merger) == COURSE_ACROSS ? tree->first : 0;
    return (row * merger->window + first) * MERGER_CELL_BYTES;
}

/* Sets the merger's state in hand aside, until the other half of its parent is known. */
static Status keep(const Subtrees *subtrees, const Tree *tree, Subtree subtree)
{
    const Merger *merger = subtrees->merger;
    const uint64_t bytes = tree->count * MERGER_CELL_BYTES;
    for (int field = 0; field < merger->fields; field++) {
        const void *cells = merger_cells_in_hand(merger, field);
        if (is_later_half(subtree))
            TRY(tensor_write(&subtrees->held, held_offset(merger, tree, subtree.level, field),
                             cells, bytes));
        else
            memcpy(merger_cells_at(merger, subtree.level, field, tree->first), cells, bytes);
    }
    return STATUS_OK;
}

/* Takes the state in hand, which is this subtree's, as far up the tree as the part's steps allow.
 */
static Status climb(const Subtrees *subtrees, const Tree *tree, Subtree subtree)
{
    const Merger *merger = subtrees->merger;
    for (; subtree.level < merger->levels; subtree.level++) {
        if (is_later_half(subtree) ? subtree.step - span_of(subtree) < tree->own_step
                                   : subtree.step + span_of(subtree) < merger->steps)
            return keep(subtrees, tree, subtree);
        if (is_later_half(subtree)) {
            merger_join_in_hand(merger, subtree.level, tree->first, tree->count);
            subtree.step -= span_of(subtree);
        }
    }
    return merger_finish_in_hand(merger, tree->first, tree->count, subtrees->result);
}

Status subtrees_add(const Subtrees *subtrees, uint64_t down, uint64_t across,
                    const void *const partials[PARTIAL_KINDS])
{
    const Merger *merger = subtrees->merger;
    const Scope scope = merger->merge->scope;
    const uint64_t tile = merger->layout->walks_down ? across * merger->tiles_down + down
                                                     : down * merger->tiles_across + across;
    const Tree tree = tree_at(subtrees, scope == SCOPE_ROW      ? down
                                        : scope == SCOPE_COLUMN ? across
                                                                : 0);
    const uint64_t step = steps_before(merger, tree.index, tile);
    /* Most tiles complete a subtree that lies within the part, which saves a copy. */
    const uint64_t subtree_start = step + 1 == merger->steps ? 0 : step & (step + 1);
    if (subtree_start >= tree.own_step)
        return merger_add(merger, down, across, partials, subtrees->result);
    merger_take_in_hand(merger, down, across, partials);
    return climb(subtrees, &tree, (Subtree){step, 0});
}

static Subtree largest_subtree(const Merger *merger, uint64_t step, uint64_t end)
{
    Subtree subtree = {step, 0};
    while (subtree.level < merger->levels && !is_later_half(subtree) &&
           min_u64(step + 2 * span_of(subtree), merger->steps) <= end)
        subtree.level++;
    return subtree;
}

static Status carry_subtree(const Subtrees *subtrees, const Tree *tree, Subtree subtree,
                            Relay *relay)
{
    const Merger *merger = subtrees->merger;
    const uint64_t bytes = tree->count * MERGER_CELL_BYTES;
    for (int field = 0; field < merger->fields; field++) {
        if (!relay->sends)
            TRY(relay_carry_memory(relay, merger_cells_in_hand(merger, field), bytes));
        else if (is_later_half(subtree))
            TRY(relay_carry(relay, &subtrees->held, held_offset(merger, tree, subtree.level, field),
                            bytes));
        else
            TRY(relay_carry_memory(
                relay, merger_cells_at(merger, subtree.level, field, tree->first), bytes));
    }
    return relay->sends ? STATUS_OK : climb(subtrees, tree, subtree);
}

static Status carry_tree(const Subtrees *subtrees, uint64_t index, Stretch tiles, Relay *relay)
{
    const Merger *merger = subtrees->merger;
    const Tree tree = tree_at(subtrees, index);
    uint64_t step = steps_before(merger, index, tiles.first);
    const uint64_t end = steps_before(merger, index, tiles.end);
    if (step == 0 && end == merger->steps) {
        const uint64_t size = dtype_size(subtrees->result->dtype);
        return relay_carry(relay, subtrees->result, (merger->merge->first_bin + tree.first) * size,
                           subtrees->collects ? tree.count * size : 0);
    }
    while (step < end) {
        const Subtree subtree = largest_subtree(merger, step, end);
        TRY(carry_subtree(subtrees, &tree, subtree, relay));
        step += span_of(subtree);
    }
    return STATUS_OK;
}

Status subtrees_carry(const Subtrees *subtrees, Stretch tiles, Relay *relay)
{
    if (tiles.first == tiles.end)
        return STATUS_OK;
    const Course course = course_of(subtrees->merger);
    const uint64_t line = layout_line_tiles(subtrees->merger->layout);
    const uint64_t end = course == COURSE_ALONG    ? divide_up(tiles.end, line)
                         : course == COURSE_ACROSS ? line
                                                   : 1;
    for (uint64_t index = course == COURSE_ALONG ? tiles.first / line : 0; index < end; index++)
        TRY(carry_tree(subtrees, index, tiles, relay));
    return STATUS_OK;
}
