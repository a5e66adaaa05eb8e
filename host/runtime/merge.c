#include "runtime/merge.h"

#include "core/file.h"
#include "core/target.h"
#include "runtime/piece.h"

#include <string.h>

/* The arithmetic, over the results that a tile goes into */

WIDE_VECTORS static void start_run(const Merger *merger, const TileShare *share,
                                   const void *const *partials, const MergeStates *states)
{
    const uint64_t count = share->count;
    for (int kind = 0; kind < merger->fields; kind++) {
        const void *from = partials[kind];
        Cell *to = states->fields[kind];
        if (!form_has(&merger->form, kind))
            continue;
        if (merger->form.types[kind] == TYPE_F32) {
            EACH_STATE (i, count)
                to[i].real = ((const float *)from)[i];
        } else if (merger->form.types[kind] == TYPE_I32) {
            EACH_STATE (i, count)
                to[i].integer = (uint64_t)(int64_t)((const int32_t *)from)[i];
        } else {
            memcpy(to, from, count * sizeof *to);
        }
    }
    start_states(&merger->form, share->place, *states, count);
}

WIDE_VECTORS static void join_run(const Merger *merger, const MergeStates *earlier,
                                  const MergeStates *later, uint64_t count)
{
    join_states(&merger->form, *earlier, *later, count);
}

WIDE_VECTORS static bool any_is_large(Type type, const int32_t *words, uint64_t count)
{
    int32_t found = 0;
    for (uint64_t i = 0; i < count; i++)
        found |= type == TYPE_F32 ? partial_is_large(TYPE_F32, words[i])
                                  : partial_is_large(TYPE_F64, words[2 * i + 1]);
    return found;
}

bool partials_are_large(Type type, const void *partials, uint64_t count)
{
    const int32_t *words = partials;
    return count == 1 ? partial_is_large(type, words[type != TYPE_F32])
                      : any_is_large(type, words, count);
}

/* In long double, so that a product that float64 can hold comes out exactly. Single precision
 * needs only the faster functions. */
static MergeResult finish_fraction(const MergeForm *form, MergeState state)
{
    const bool single = form->types[PARTIAL_VALUE] == TYPE_F32;
    const uint64_t exponent = state.fields[PARTIAL_EXPONENT].integer;
    const double scale = state.fields[PARTIAL_VALUE].real;
    const long double fraction = state.fields[PARTIAL_FRACTION].integer * 0x1p-64L;
    const long double size = scale * (single ? exp2((double)fraction) : exp2l(fraction));

    /* Within the angles' own error of a quarter turn, one part is 0. */
    const uint64_t turns = state.fields[PARTIAL_TURNS].integer;
    const uint64_t quarters = (turns + ((uint64_t)1 << 61)) >> 62;
    const long double angle = (int64_t)(turns - (quarters << 62)) * (M_PIl / 0x1p63L);
    const bool on_axis = fabsl(angle) < (single ? 0x1p-33L : 0x1p-60L) && !isnan(scale);
    const long double cosine = single ? cos((double)angle) : cosl(angle);
    const long double sine = single ? sin((double)angle) : sinl(angle);
    const double along = times_power_of_two((double)(size * cosine), exponent);
    const double aside = on_axis ? 0 : times_power_of_two((double)(size * sine), exponent);
    const double re[] = {along, 0 - aside, -along, aside}, im[] = {aside, along, 0 - aside, -along};
    return (MergeResult){.re = re[quarters], .im = im[quarters]};
}

static void store(size_t size, uint64_t bits, void *to, uint64_t i)
{
    switch (size) {
    case 1: memcpy((uint8_t *)to + i, &bits, 1); break;
    case 2: memcpy((uint16_t *)to + i, &bits, 2); break;
    case 4: memcpy((uint32_t *)to + i, &bits, 4); break;
    default: memcpy((uint64_t *)to + i, &bits, 8);
    }
}

/* The commonest results, which can be as many as the elements of a narrow matrix. False for others.
 */
WIDE_VECTORS static bool store_plainly(const Merger *merger, const Cell *values, uint64_t count,
                                       void *to)
{
    const MergeForm *form = &merger->form;
    const double divisor = form->takes_mean ? (double)form->elements : 1;
    const bool of_floats = type_is_float(form->types[PARTIAL_VALUE]);
    if (merger->fields != 1 || form->takes_root)
        return false;
    if (of_floats && merger_dtype(merger) == DTYPE_FLOAT32) {
        for (uint64_t i = 0; i < count; i++)
            ((float *)to)[i] = narrowed_with_plain_nan(values[i].real / divisor);
    } else if (!of_floats && form->fold == FOLD_SUM && merger_dtype(merger) == DTYPE_FLOAT64) {
        for (uint64_t i = 0; i < count; i++)
            ((double *)to)[i] = with_plain_nan((double)(int64_t)values[i].integer / divisor);
    } else {
        return false;
    }
    return true;
}

/* Whether a state's first field is the results as they are. */
static bool holds_results(const Merger *merger)
{
    const MergeForm *form = &merger->form;
    return merger->fields == 1 && form->result_kind == RESULT_INTEGER &&
           form->part_size == sizeof(Cell) && form->fold == FOLD_SUM;
}

FLATTEN static Status finish_run(const Merger *merger, MergeStates states, uint64_t count, void *to)
{
    const Merge *merge = merger->merge;
    const MergeForm form = merger->form;
    if (store_plainly(merger, states.fields[PARTIAL_VALUE], count, to))
        return STATUS_OK;
    for (uint64_t i = 0; i < count; i++) {
        MergeState own;
        for (int kind = 0; kind < PARTIAL_KINDS; kind++)
            own.fields[kind].integer = form_keeps(&form, kind) ? states.fields[kind][i].integer : 0;
        const MergeResult result =
            form_has_fraction(&form) ? finish_fraction(&form, own) : finish_state(&form, own);
        if (form.may_overflow && result.exceeds_int64)
            return node_report_fault(merge->graph, graph_node(merge->graph, merge->node),
                                     FAULT_OVERFLOW);
        store(form.part_size, result_bits(&form, result, 0), to, i * form.parts);
        if (form.parts == 2)
            store(form.part_size, result_bits(&form, result, 1), to, 2 * i + 1);
    }
    return STATUS_OK;
}

/* The tree */

void merger_init(Merger *merger, const Pass *pass, const Merge *merge)
{
    const Layout *layout = &pass->layout;
    *merger = (Merger){.merge = merge,
                       .layout = layout,
                       .form = merge->form,
                       .tiles_down = layout_tiles_down(layout),
                       .tiles_across = layout_tiles_across(layout)};
    for (int kind = 0; kind < PARTIAL_KINDS; kind++) {
        if (merge->ports[kind] != NO_PORT) {
            merger->form.partials |= (uint8_t)(1 << kind);
            merger->form.types[kind] = (uint8_t)pass->ports.items[merge->ports[kind]].type.type;
            merger->fields = kind + 1;
        }
    }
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

    const MergeForm *form = &merger->form;
    const Type type = form->types[PARTIAL_VALUE];
    merger->only_copies = merger->steps == 1 && merge->scope != SCOPE_BINS &&
                          form->family == FAMILY_FOLD && !form->takes_mean && !form->takes_root &&
                          merger->fields == form->parts && type_is_float(type) &&
                          type_size(type) == form->part_size;
}

uint64_t merger_level_bytes(const Merger *merger)
{
    return (uint64_t)merger->levels * (uint64_t)merger->fields * merger->window * sizeof(Cell);
}

static uint64_t window_in_memory(const Merger *merger)
{
    return merger->spills ? merger->width : merger->window;
}

/* The tile's state, its results as they are stored, and the tree's levels. */
uint64_t merger_bytes(const Merger *merger)
{
    const uint64_t fields = (uint64_t)merger->fields;
    const uint64_t cells =
        (fields + 2) * merger->width + (uint64_t)merger->levels * fields * window_in_memory(merger);
    return round_up(cells * sizeof(Cell), 128) + 128; /* apart, since threads merge side by side */
}

/* Fields past the last are never read. */
static MergeStates states_at(Cell *cells, int fields, uint64_t field_length)
{
    MergeStates states;
    for (int field = 0; field < PARTIAL_KINDS; field++)
        states.fields[field] = cells + (field < fields ? (uint64_t)field * field_length : 0);
    return states;
}

MergeStates merger_current(const Merger *merger)
{
    return states_at(merger->memory, merger->fields, merger->width);
}

MergeStates merger_level(const Merger *merger, int level, uint64_t first)
{
    const uint64_t fields = (uint64_t)merger->fields;
    const uint64_t window = window_in_memory(merger);
    const uint64_t start = (fields + 2) * merger->width + (uint64_t)level * fields * window;
    return states_at((Cell *)merger->memory + start + (window > merger->width ? first : 0),
                     merger->fields, window);
}

static Status move_level(const Merger *merger, int level, uint64_t first, uint64_t count,
                         bool saves)
{
    const MergeStates states = merger_level(merger, level, first);
    for (int field = 0; field < merger->fields; field++) {
        const uint64_t row = (uint64_t)level * (uint64_t)merger->fields + (uint64_t)field;
        const uint64_t offset =
            merger->spill_offset + (row * merger->window + first) * sizeof(Cell);
        void *cells = states.fields[field];
        TRY(saves
                ? file_write_at(merger->spill_fd, SPILL_FILE, cells, count * sizeof(Cell), offset)
                : file_read_at(merger->spill_fd, SPILL_FILE, cells, count * sizeof(Cell), offset));
    }
    return STATUS_OK;
}

Status merger_load_level(const Merger *merger, int level, uint64_t first, uint64_t count)
{
    return merger->spills ? move_level(merger, level, first, count, false) : STATUS_OK;
}

Status merger_save_level(const Merger *merger, int level, uint64_t first, uint64_t count)
{
    return merger->spills ? move_level(merger, level, first, count, true) : STATUS_OK;
}

TileShare merger_share(const Merger *merger, uint64_t down, uint64_t across)
{
    const Layout *layout = merger->layout;
    const Scope scope = merger->merge->scope;
    const uint64_t row = down * layout->tile_rows, column = across * layout->tile_columns;
    const uint64_t rows = min_u64(layout->tile_rows, layout->rows - row);
    const uint64_t columns = min_u64(layout->tile_columns, layout->columns - column);
    const uint64_t elements =
        (scope == SCOPE_ROW ? 1 : rows) * (scope == SCOPE_COLUMN ? 1 : columns);
    const TilePlace place = {
        row, column, layout->columns, layout->tile_columns, (uint32_t)elements, scope};
    if (scope == SCOPE_ROW)
        return (TileShare){row, rows, across, place};
    if (scope == SCOPE_COLUMN)
        return (TileShare){column, columns, down, place};
    const uint64_t step = layout->walks_down ? across * merger->tiles_down + down
                                             : down * merger->tiles_across + across;
    return (TileShare){0, merger->width, step, place};
}

/* Where the results from `first` on can be put directly, or NULL. */
static void *results_in_memory(const Merger *merger, uint64_t first, const Tensor *result)
{
    if (result->kind != STORAGE_HOST || (uintptr_t)result->data % dtype_part_size(result->dtype))
        return NULL;
    return (char *)result->data + (merger->merge->first_bin + first) * dtype_size(result->dtype);
}

Status merger_finish(const Merger *merger, MergeStates states, uint64_t first, uint64_t count,
                     const Tensor *result)
{
    void *direct = results_in_memory(merger, first, result);
    if (direct == states.fields[PARTIAL_VALUE])
        return STATUS_OK;
    const size_t size = dtype_size(result->dtype);
    const uint64_t offset = (merger->merge->first_bin + first) * size;
    if (holds_results(merger))
        return tensor_write(result, offset, states.fields[PARTIAL_VALUE], count * size);
    void *stored = (Cell *)merger->memory + (uint64_t)merger->fields * merger->width;
    TRY(finish_run(merger, states, count, direct ? direct : stored));
    return direct ? STATUS_OK : tensor_write(result, offset, stored, count * size);
}

/* For a result's last tile. */
static MergeStates last_states(const Merger *merger, uint64_t first, const Tensor *result)
{
    Cell *direct = results_in_memory(merger, first, result);
    return direct && holds_results(merger) ? states_at(direct, 1, 0) : merger_current(merger);
}

/* The levels count the tiles in binary: level k holds a subtree of 2^k of them wherever bit k of
 * the step is set. A tile goes to the lowest empty level, and takes in those below. */
FLATTEN Status merger_add(const Merger *merger, uint64_t down, uint64_t across,
                          const void *const partials[PARTIAL_KINDS], const Tensor *result)
{
    const TileShare share = merger_share(merger, down, across);
    if (merger->fields == 1 && merger->only_copies) {
        const size_t size = dtype_size(result->dtype);
        return tensor_write(result, share.first * size, partials[PARTIAL_VALUE],
                            share.count * size);
    }
    const bool is_last = share.step + 1 == merger->steps;
    const int home = is_last ? merger->levels : __builtin_ctzll(~share.step);
    const MergeStates states = is_last ? last_states(merger, share.first, result)
                                       : merger_level(merger, home, share.first);
    start_run(merger, &share, partials, &states);
    for (int level = 0; level < home; level++) {
        if (!(share.step >> level & 1))
            continue;
        TRY(merger_load_level(merger, level, share.first, share.count));
        const MergeStates earlier = merger_level(merger, level, share.first);
        join_run(merger, &earlier, &states, share.count);
    }
    return is_last ? merger_finish(merger, states, share.first, share.count, result)
                   : merger_save_level(merger, home, share.first, share.count);
}

Status merger_add_nothing(const Merger *merger, const Tensor *result)
{
    const MergeStates states = merger_current(merger);
    const Type type = merger->form.types[PARTIAL_VALUE];
    const Fold fold = merger->form.fold;
    const Cell identity = {.integer =
                               fold_identity(fold, type_is_float(type) ? TYPE_F64 : TYPE_I64)};
    memset(merger->memory, 0, (uint64_t)merger->fields * merger->width * sizeof(Cell));
    for (uint64_t i = 0; i < merger->width; i++)
        states.fields[PARTIAL_VALUE][i] = identity;
    const uint64_t count =
        merger->merge->scope == SCOPE_BINS ? merger->width : shape_size(&result->shape);
    for (uint64_t first = 0; first < count; first += merger->width)
        TRY(merger_finish(merger, states, first, min_u64(merger->width, count - first), result));
    return STATUS_OK;
}

void merger_start(const Merger *merger, const TileShare *share, const void *const *partials)
{
    const MergeStates current = merger_current(merger);
    start_run(merger, share, partials, &current);
}

Status merger_join(const Merger *merger, int level, uint64_t first, uint64_t count)
{
    TRY(merger_load_level(merger, level, first, count));
    const MergeStates earlier = merger_level(merger, level, first),
                      current = merger_current(merger);
    join_run(merger, &earlier, &current, count);
    return STATUS_OK;
}
