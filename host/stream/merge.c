#include "stream/merge.h"

#include "stream/gather.h"

#include <math.h>
#include <string.h>

/* Merging column reductions is on the critical path between chunks. A clone's resolver would
 * run before ThreadSanitizer has started. */
#if defined __x86_64__ && !defined __clang__ && !defined __SANITIZE_THREAD__
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#else
#define WIDE_VECTORS
#define INDEPENDENT_ITERATIONS
#endif

typedef union {
    double real;
    uint64_t integer; /* two's complement, wrapping around */
} Cell;
_Static_assert(sizeof(Cell) == MERGER_CELL_BYTES, "parts exchange cells");

/* The state of some neighbouring results: an array for each field.
 *   folds    the folded partials
 *   indices  the extreme, and its index in the whole array
 *   spreads  the mean's distance from the centre, the sum of squares about the mean, the count, and
 *            the centre, which is kept apart so that a large one costs the mean no digits */
typedef struct {
    Cell *fields[PARTIAL_KINDS];
} State;

typedef enum { FAMILY_FOLD, FAMILY_INDEX, FAMILY_SPREAD } Family;

/* The results that a tile goes into, and its place among the tiles that do. */
typedef struct {
    uint64_t first, count, step;
    uint64_t row, column, elements; /* where the tile starts; its elements for each result */
} Share;

static Family family_of(const Merger *merger)
{
    switch (merger->merge->reduction.statistic) {
    case STATISTIC_ARGMIN:
    case STATISTIC_ARGMAX: return FAMILY_INDEX;
    case STATISTIC_VARIANCE:
    case STATISTIC_DEVIATION: return FAMILY_SPREAD;
    default: return FAMILY_FOLD;
    }
}

static bool has_partial(const Merger *merger, PartialKind kind)
{
    return merger->merge->ports[kind] != NO_PORT;
}

void merger_init(Merger *merger, const Pass *pass, const Merge *merge)
{
    const Layout *layout = &pass->layout;
    *merger = (Merger){.merge = merge,
                       .layout = layout,
                       .tiles_down = layout_tiles_down(layout),
                       .tiles_across = layout_tiles_across(layout)};
    for (int kind = 0; kind < PARTIAL_KINDS; kind++) {
        if (has_partial(merger, kind)) {
            merger->types[kind] = pass->ports.items[merge->ports[kind]].type.type;
            merger->fields = kind + 1;
        }
    }
    merger->steps = merger->tiles_down * merger->tiles_across;
    merger->width = max_u64(pass->ports.items[merge->ports[PARTIAL_VALUE]].type.bins, 1);
    uint64_t all_at_once = 0;
    if (merge->scope == SCOPE_ROW) {
        merger->steps = merger->tiles_across;
        merger->width = layout->tile_rows;
        all_at_once = layout->walks_down ? layout->rows : 0;
    } else if (merge->scope == SCOPE_COLUMN) {
        merger->steps = merger->tiles_down;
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

/* From partial results to a state */

WIDE_VECTORS static void widen(Type type, const void *from, Cell *to, uint64_t count)
{
    if (type == TYPE_F32) {
        for (uint64_t i = 0; i < count; i++)
            to[i].real = ((const float *)from)[i];
    } else if (type == TYPE_I32) {
        for (uint64_t i = 0; i < count; i++)
            to[i].integer = (uint64_t)(int64_t)((const int32_t *)from)[i];
    } else {
        memcpy(to, from, count * sizeof *to);
    }
}

static void place_indices(const Merger *merger, const Share *share, Cell *indices)
{
    const Layout *layout = merger->layout;
    if (merger->merge->scope == SCOPE_TILE) {
        const uint64_t row = share->row + indices->integer / layout->tile_columns;
        indices->integer =
            row * layout->columns + share->column + indices->integer % layout->tile_columns;
        return;
    }
    for (uint64_t i = 0; i < share->count; i++)
        indices[i].integer += merger->merge->scope == SCOPE_ROW ? share->column : share->row;
}

WIDE_VECTORS static void centre_spreads(const Merger *merger, const Share *share, State state)
{
    Cell *restrict means = state.fields[PARTIAL_VALUE], *restrict counts =
                                                            state.fields[PARTIAL_COUNT];
    Cell *restrict squares = state.fields[PARTIAL_SECOND];
    const bool counted = has_partial(merger, PARTIAL_COUNT);
    const uint64_t count = share->count;
    const double elements = (double)share->elements;
    for (uint64_t i = 0; i < count; i++)
        counts[i].real = counted ? (double)(int64_t)counts[i].integer : elements;
    for (uint64_t i = 0; i < count; i++) {
        const double sum = means[i].real;
        means[i].real = sum / (counts[i].real < 1 ? 1 : counts[i].real);
        squares[i].real -= sum * means[i].real;
    }
}

static void load_tile(const Merger *merger, const Share *share, const void *const *partials,
                      State state)
{
    for (int kind = 0; kind < merger->fields; kind++) {
        if (has_partial(merger, kind))
            widen(merger->types[kind], partials[kind], state.fields[kind], share->count);
    }
    if (family_of(merger) == FAMILY_INDEX)
        place_indices(merger, share, state.fields[PARTIAL_SECOND]);
    else if (family_of(merger) == FAMILY_SPREAD)
        centre_spreads(merger, share, state);
}

/* Joining an earlier state into a later one */

static bool is_further(Fold fold, bool is_float, Cell a, Cell b)
{
    if (is_float)
        return isnan(a.real)      ? !isnan(b.real)
               : fold == FOLD_MIN ? a.real < b.real
                                  : a.real > b.real;
    return fold == FOLD_MIN ? (int64_t)a.integer < (int64_t)b.integer
                            : (int64_t)a.integer > (int64_t)b.integer;
}

WIDE_VECTORS static void join_folds(Fold fold, bool is_float, const Cell *restrict earlier,
                                    Cell *restrict later, uint64_t count)
{
    if (fold == FOLD_SUM && is_float) {
        for (uint64_t i = 0; i < count; i++)
            later[i].real += earlier[i].real;
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        if (fold == FOLD_SUM)
            later[i].integer += earlier[i].integer;
        else if (fold == FOLD_PRODUCT && is_float)
            later[i].real *= earlier[i].real;
        else if (fold == FOLD_PRODUCT)
            later[i].integer *= earlier[i].integer;
        else
            later[i] = is_further(fold, is_float, earlier[i], later[i]) ? earlier[i] : later[i];
    }
}

static void join_indices(const Merger *merger, State earlier, State later, uint64_t count)
{
    const Fold fold = statistic_fold(merger->merge->reduction.statistic);
    const bool is_float = type_is_float(merger->types[PARTIAL_VALUE]);
    for (uint64_t i = 0; i < count; i++) {
        const Cell a = earlier.fields[PARTIAL_VALUE][i], b = later.fields[PARTIAL_VALUE][i];
        const Cell index = earlier.fields[PARTIAL_SECOND][i];
        if (is_further(fold, is_float, a, b) ||
            (!is_further(fold, is_float, b, a) &&
             index.integer < later.fields[PARTIAL_SECOND][i].integer)) {
            later.fields[PARTIAL_VALUE][i] = a;
            later.fields[PARTIAL_SECOND][i] = index;
        }
    }
}

/* Chan, Golub and LeVeque's update. A side that counted nothing has no say in the centre. */
WIDE_VECTORS static void join_spreads(State earlier, State later, uint64_t count)
{
    INDEPENDENT_ITERATIONS
    for (uint64_t i = 0; i < count; i++) {
        const double before = earlier.fields[PARTIAL_COUNT][i].real;
        const double after = later.fields[PARTIAL_COUNT][i].real, total = before + after;
        const double old_centre = earlier.fields[PARTIAL_CENTRE][i].real;
        const double new_centre = later.fields[PARTIAL_CENTRE][i].real;
        const double centre = after == 0 ? old_centre : new_centre;
        const double gap =
            ((before == 0 ? centre : old_centre) - centre) +
            (earlier.fields[PARTIAL_VALUE][i].real - later.fields[PARTIAL_VALUE][i].real);
        const double shift = gap * (before / (total < 1 ? 1 : total));
        later.fields[PARTIAL_VALUE][i].real += shift;
        later.fields[PARTIAL_SECOND][i].real +=
            earlier.fields[PARTIAL_SECOND][i].real + gap * shift * after;
        later.fields[PARTIAL_COUNT][i].real = total;
        later.fields[PARTIAL_CENTRE][i].real = centre;
    }
}

static void join(const Merger *merger, State earlier, State later, uint64_t count)
{
    if (family_of(merger) == FAMILY_INDEX) {
        join_indices(merger, earlier, later, count);
    } else if (family_of(merger) == FAMILY_SPREAD) {
        join_spreads(earlier, later, count);
    } else {
        for (int kind = 0; kind < merger->fields; kind++) {
            const Fold fold = kind == PARTIAL_VALUE
                                  ? statistic_fold(merger->merge->reduction.statistic)
                                  : FOLD_SUM;
            if (has_partial(merger, kind))
                join_folds(fold, type_is_float(merger->types[kind]), earlier.fields[kind],
                           later.fields[kind], count);
        }
    }
}

/* From a state to results */

/* Exact where the angle is a whole number of quarter turns. */
static Literal from_polar(double modulus, uint64_t turns)
{
    const uint64_t quarters = (turns + ((uint64_t)1 << 61)) >> 62;
    const double angle = (double)(int64_t)(turns - (quarters << 62)) * (M_PI / 0x1p63);
    const double along = modulus * cos(angle),
                 aside = angle == 0 && !isnan(modulus) ? 0 : modulus * sin(angle);
    const double re[] = {along, 0 - aside, -along, aside}, im[] = {aside, along, 0 - aside, -along};
    return (Literal){DTYPE_COMPLEX128, .re = re[quarters], .im = im[quarters]};
}

static Literal literal_of(Cell cell, bool is_float)
{
    if (is_float)
        return (Literal){DTYPE_FLOAT64, .re = cell.real};
    return (Literal){DTYPE_INT64, (int64_t)cell.integer, (double)(int64_t)cell.integer, 0};
}

static Literal finish_spread(const Reduction *reduction, double squares, double count)
{
    const double freedom = count - reduction->ddof;
    const bool undefined = count == 0 || (freedom <= 0 && reduction->skips_nan);
    const double variance =
        undefined ? NAN : (squares < 0 ? 0 : squares) / (freedom < 0 ? 0 : freedom);
    return (Literal){DTYPE_FLOAT64,
                     .re = reduction->statistic == STATISTIC_DEVIATION ? sqrt(variance) : variance};
}

/* `elements` went into each result, skipped ones included. */
static Literal finish(const Merger *merger, State state, uint64_t i, uint64_t elements)
{
    const Reduction *reduction = &merger->merge->reduction;
    const Cell second =
        has_partial(merger, PARTIAL_SECOND) ? state.fields[PARTIAL_SECOND][i] : (Cell){0};
    if (family_of(merger) == FAMILY_INDEX)
        return literal_of(second, false);
    if (family_of(merger) == FAMILY_SPREAD)
        return finish_spread(reduction, second.real, state.fields[PARTIAL_COUNT][i].real);

    Literal value =
        literal_of(state.fields[PARTIAL_VALUE][i], type_is_float(merger->types[PARTIAL_VALUE]));
    if (reduction->statistic == STATISTIC_PRODUCT && has_partial(merger, PARTIAL_SECOND))
        return from_polar(value.re,
                          second.integer << (merger->types[PARTIAL_SECOND] == TYPE_I32 ? 32 : 0));
    value.im = second.real;
    if (has_partial(merger, PARTIAL_COUNT))
        elements = state.fields[PARTIAL_COUNT][i].integer;
    if (reduction->statistic == STATISTIC_MEAN)
        return (Literal){DTYPE_FLOAT64, .re = value.re / (double)elements,
                         .im = value.im / (double)elements};
    if (reduction->statistic == STATISTIC_ROOT_OF_SUM)
        value.re = sqrt(value.re);
    if (has_partial(merger, PARTIAL_COUNT) && !elements)
        value.re = NAN;
    return value;
}

static void store(DType dtype, Literal value, void *to, uint64_t i)
{
    switch (dtype) {
    case DTYPE_BOOL: ((uint8_t *)to)[i] = value.re != 0; break;
    case DTYPE_INT64: ((int64_t *)to)[i] = value.integer; break;
    case DTYPE_FLOAT32: ((float *)to)[i] = (float)value.re; break;
    case DTYPE_FLOAT64: ((double *)to)[i] = value.re; break;
    case DTYPE_COMPLEX64:
        ((float *)to)[2 * i] = (float)value.re;
        ((float *)to)[2 * i + 1] = (float)value.im;
        break;
    default: ((double *)to)[2 * i] = value.re; ((double *)to)[2 * i + 1] = value.im;
    }
}

/* The commonest results, which can be as many as the elements of a narrow matrix. False for others.
 */
static bool store_plain_floats(const Merger *merger, State state, uint64_t count, uint64_t elements,
                               DType dtype, void *to)
{
    const Statistic statistic = merger->merge->reduction.statistic;
    if (dtype != DTYPE_FLOAT32 || merger->fields != 1 || statistic == STATISTIC_ROOT_OF_SUM ||
        !type_is_float(merger->types[PARTIAL_VALUE]))
        return false;
    const double divisor = statistic == STATISTIC_MEAN ? (double)elements : 1;
    for (uint64_t i = 0; i < count; i++)
        ((float *)to)[i] = (float)(state.fields[PARTIAL_VALUE][i].real / divisor);
    return true;
}

static Status write_results(const Merger *merger, State state, uint64_t first, uint64_t count,
                            const Array *result)
{
    void *stored = (Cell *)merger->memory + (uint64_t)merger->fields * merger->width;
    const uint64_t elements = shape_extent(&merger->layout->shape, merger->merge->reduction.axes);
    if (!store_plain_floats(merger, state, count, elements, result->dtype, stored)) {
        for (uint64_t i = 0; i < count; i++)
            store(result->dtype, finish(merger, state, i, elements), stored, i);
    }
    const size_t size = dtype_size(result->dtype);
    return array_write(result, (merger->merge->first_bin + first) * size, stored, count * size);
}

static bool partials_are_results(const Merger *merger, DType dtype)
{
    const Statistic statistic = merger->merge->reduction.statistic;
    const Type type = merger->types[PARTIAL_VALUE];
    return merger->steps == 1 &&
           (statistic == STATISTIC_SUM || statistic == STATISTIC_MIN ||
            statistic == STATISTIC_MAX) &&
           merger->fields == 1 + dtype_is_complex(dtype) && type_is_float(type) &&
           dtype != DTYPE_INT64 && type_size(type) == dtype_part_size(dtype);
}

/* The levels count the tiles in binary: level k holds a subtree of 2^k of them wherever bit k of
 * the step is set. A tile goes to the lowest empty level, and takes in those below. */
FLATTEN Status merger_add(const Merger *merger, uint64_t down, uint64_t across,
                          const void *const partials[PARTIAL_KINDS], const Array *result)
{
    const Share share = share_of(merger, down, across);
    if (merger->fields == 1 && partials_are_results(merger, result->dtype)) {
        const size_t size = dtype_size(result->dtype);
        return array_write(result, share.first * size, partials[PARTIAL_VALUE], share.count * size);
    }
    const bool is_last = share.step + 1 == merger->steps;
    const int home = is_last ? merger->levels : __builtin_ctzll(~share.step);
    const State state = is_last ? state_in_hand(merger) : level_state(merger, home, share.first);
    load_tile(merger, &share, partials, state);
    for (int level = 0; level < home; level++) {
        if (share.step >> level & 1)
            join(merger, level_state(merger, level, share.first), state, share.count);
    }
    return is_last ? write_results(merger, state, share.first, share.count, result) : STATUS_OK;
}

bool merger_only_copies(const Merger *merger, DType dtype)
{
    return merger->merge->scope == SCOPE_TILE && partials_are_results(merger, dtype);
}

Status merger_add_nothing(const Merger *merger, const Array *result)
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
    load_tile(merger, &share, partials, state_in_hand(merger));
}

void merger_join_in_hand(const Merger *merger, int level, uint64_t first, uint64_t count)
{
    join(merger, level_state(merger, level, first), state_in_hand(merger), count);
}

Status merger_finish_in_hand(const Merger *merger, uint64_t first, uint64_t count,
                             const Array *result)
{
    return write_results(merger, state_in_hand(merger), first, count, result);
}
