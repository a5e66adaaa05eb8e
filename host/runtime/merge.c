#include "runtime/merge.h"

#include "runtime/gather.h"
#include "runtime/reducer.h"

#include <string.h>

void merger_init(Merger *merger, const Pass *pass, const Merge *merge)
{
    const Layout *layout = &pass->layout;
    *merger = (Merger){.merge = merge,
                       .layout = layout,
                       .tiles_down = layout_tiles_down(layout),
                       .tiles_across = layout_tiles_across(layout)};
    for (int kind = 0; kind < PARTIAL_KINDS; kind++) {
        if (merger_has_partial(merger, kind)) {
            merger->types[kind] = pass->ports.items[merge->ports[kind]].type.type;
            merger->fields = kind + 1;
        }
    }
    merger->form = reducer_form(merger);
    merger->steps = merger->tiles_down * merger->tiles_across;
    merger->width = max_u64(pass->ports.items[merge->ports[PARTIAL_VALUE]].type.bins, 1);
    merger->results = merger->width;
    uint64_t all_at_once = 0;
    if (merge->scope == SCOPE_ROW) {
        merger->steps = merger->tiles_across;
        merger->results = layout->rows;
        merger->width = layout->tile_rows;
        all_at_once = layout->walks_down ? layout->rows : 0;
    } else if (merge->scope == SCOPE_COLUMN) {
        merger->steps = merger->tiles_down;
        merger->results = layout->columns;
        merger->width = layout->tile_columns;
        all_at_once = layout->walks_down ? 0 : layout->columns;
    }
    merger->window = max_u64(merger->width, all_at_once);
    merger->levels = merger->steps > 1 ? 64 - __builtin_clzll(merger->steps - 1) : 0;
}

/* The tile's state, its results as they are stored, and the tree's levels. */
uint64_t merger_bytes(const Merger *merger)
{
    const uint64_t fields = (uint64_t)merger->fields;
    const uint64_t cells =
        (fields + 2) * merger->width + (uint64_t)merger->levels * fields * merger->window;
    return round_up(cells * sizeof(Cell), 128) + 128; /* apart, since threads merge side by side */
}

/* Fields past the last are never read. */
static State state_at(Cell *cells, int fields, uint64_t field_length)
{
    State state;
    for (int field = 0; field < PARTIAL_KINDS; field++)
        state.fields[field] = cells + (field < fields ? (uint64_t)field * field_length : 0);
    return state;
}

static State state_in_hand(const Merger *merger)
{
    return state_at(merger->memory, merger->fields, merger->width);
}

static State level_state(const Merger *merger, int level, uint64_t first)
{
    const uint64_t fields = (uint64_t)merger->fields;
    const uint64_t start = (fields + 2) * merger->width + (uint64_t)level * fields * merger->window;
    return state_at((Cell *)merger->memory + start + (merger->window > merger->width ? first : 0),
                    merger->fields, merger->window);
}

static Share share_of(const Merger *merger, uint64_t down, uint64_t across)
{
    const Layout *layout = merger->layout;
    const uint64_t row = down * layout->tile_rows, column = across * layout->tile_columns;
    const uint64_t rows = min_u64(layout->tile_rows, layout->rows - row);
    const uint64_t columns = min_u64(layout->tile_columns, layout->columns - column);
    switch (merger->merge->scope) {
    case SCOPE_ROW: return (Share){row, rows, across, row, column, columns};
    case SCOPE_COLUMN: return (Share){column, columns, down, row, column, rows};
    default: {
        const uint64_t step = layout->walks_down ? across * merger->tiles_down + down
                                                 : down * merger->tiles_across + across;
        return (Share){0, merger->width, step, row, column, rows * columns};
    }
    }
}

/* Where the results from `first` on can be put directly, or NULL. */
static void *results_in_memory(const Merger *merger, uint64_t first, const Tensor *result)
{
    if (result->kind != STORAGE_HOST || (uintptr_t)result->data % dtype_part_size(result->dtype))
        return NULL;
    return (char *)result->data + (merger->merge->first_bin + first) * dtype_size(result->dtype);
}

static Status write_results(const Merger *merger, State state, uint64_t first, uint64_t count,
                            const Tensor *result)
{
    void *direct = results_in_memory(merger, first, result);
    if (direct == state.fields[PARTIAL_VALUE])
        return STATUS_OK;
    const size_t size = dtype_size(result->dtype);
    const uint64_t offset = (merger->merge->first_bin + first) * size;
    if (reducer_holds_results(merger))
        return tensor_write(result, offset, state.fields[PARTIAL_VALUE], count * size);
    void *stored = (Cell *)merger->memory + (uint64_t)merger->fields * merger->width;
    TRY(reducer_finish(merger, state, count, direct ? direct : stored));
    return direct ? STATUS_OK : tensor_write(result, offset, stored, count * size);
}

/* For a result's last tile. */
static State last_state(const Merger *merger, uint64_t first, const Tensor *result)
{
    Cell *direct = results_in_memory(merger, first, result);
    return direct && reducer_holds_results(merger) ? state_at(direct, 1, 0) : state_in_hand(merger);
}

bool merger_only_copies(const Merger *merger)
{
    const DType dtype = merger_dtype(merger);
    const Statistic statistic = merger->merge->reduction.statistic;
    const Type type = merger->types[PARTIAL_VALUE];
    return merger->steps == 1 &&
           (statistic == STATISTIC_SUM || statistic == STATISTIC_MIN ||
            statistic == STATISTIC_MAX) &&
           merger->fields == 1 + dtype_is_complex(dtype) && type_is_float(type) &&
           type_size(type) == dtype_part_size(dtype);
}

/* The levels count the tiles in binary: level k holds a subtree of 2^k of them wherever bit k of
 * the step is set. A tile goes to the lowest empty level, and takes in those below. */
FLATTEN Status merger_add(const Merger *merger, uint64_t down, uint64_t across,
                          const void *const partials[PARTIAL_KINDS], const Tensor *result)
{
    const Share share = share_of(merger, down, across);
    if (merger->fields == 1 && merger_only_copies(merger)) {
        const size_t size = dtype_size(result->dtype);
        return tensor_write(result, share.first * size, partials[PARTIAL_VALUE],
                            share.count * size);
    }
    const bool is_last = share.step + 1 == merger->steps;
    const int home = is_last ? merger->levels : __builtin_ctzll(~share.step);
    const State state =
        is_last ? last_state(merger, share.first, result) : level_state(merger, home, share.first);
    reducer_load(merger, &share, partials, state);
    for (int level = 0; level < home; level++) {
        if (share.step >> level & 1)
            reducer_join(merger, level_state(merger, level, share.first), state, share.count);
    }
    return is_last ? write_results(merger, state, share.first, share.count, result) : STATUS_OK;
}

Status merger_add_nothing(const Merger *merger, const Tensor *result)
{
    const State state = state_in_hand(merger);
    const Type type = merger->types[PARTIAL_VALUE];
    const Fold fold = statistic_fold(merger->merge->reduction.statistic);
    const Cell identity = {.integer =
                               fold_identity(fold, type_is_float(type) ? TYPE_F64 : TYPE_I64)};
    memset(merger->memory, 0, (uint64_t)merger->fields * merger->width * sizeof(Cell));
    for (uint64_t i = 0; i < merger->width; i++)
        state.fields[PARTIAL_VALUE][i] = identity;
    const uint64_t count =
        merger->merge->scope == SCOPE_BINS ? merger->width : shape_size(&result->shape);
    for (uint64_t first = 0; first < count; first += merger->width)
        TRY(write_results(merger, state, first, min_u64(merger->width, count - first), result));
    return STATUS_OK;
}

void *merger_cells_in_hand(const Merger *merger, int field)
{
    return state_in_hand(merger).fields[field];
}

void *merger_cells_at(const Merger *merger, int level, int field, uint64_t first)
{
    return level_state(merger, level, first).fields[field];
}

void merger_take_in_hand(const Merger *merger, uint64_t down, uint64_t across,
                         const void *const partials[PARTIAL_KINDS])
{
    const Share share = share_of(merger, down, across);
    reducer_load(merger, &share, partials, state_in_hand(merger));
}

void merger_join_in_hand(const Merger *merger, int level, uint64_t first, uint64_t count)
{
    reducer_join(merger, level_state(merger, level, first), state_in_hand(merger), count);
}

Status merger_finish_in_hand(const Merger *merger, uint64_t first, uint64_t count,
                             const Tensor *result)
{
    return write_results(merger, state_in_hand(merger), first, count, result);
}
