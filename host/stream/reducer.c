#include "stream/reducer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum { FAMILY_FOLD, FAMILY_WIDE_SUM, FAMILY_PRODUCT, FAMILY_INDEX, FAMILY_SPREAD } Family;

static Family family_of(const Merger *merger)
{
    switch (merger->merge->reduction.statistic) {
    case STATISTIC_ARGMIN:
    case STATISTIC_ARGMAX: return FAMILY_INDEX;
    case STATISTIC_VARIANCE:
    case STATISTIC_DEVIATION: return FAMILY_SPREAD;
    case STATISTIC_PRODUCT:
        return type_is_float(merger->types[PARTIAL_VALUE]) ? FAMILY_PRODUCT : FAMILY_FOLD;
    default: return merger->merge->high_shift ? FAMILY_WIDE_SUM : FAMILY_FOLD;
    }
}

/* The low half of a 128-bit sum, whose high half is PARTIAL_SECOND. */
static PartialKind low_half(const Merger *merger)
{
    return family_of(merger) == FAMILY_PRODUCT ? PARTIAL_FRACTION : PARTIAL_VALUE;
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

WIDE_VECTORS static void drop_signs(Cell *cells, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        cells[i].integer = (uint32_t)cells[i].integer;
}

/* From a sum that has wrapped around in this type, and the sum of its terms' high bits, which is
 * near the true one, to the halves of the true one. */
WIDE_VECTORS static void unwrap_sums(Type type, int shift, Cell *restrict low, Cell *restrict high,
                                     uint64_t count)
{
    if (type == TYPE_I32) {
        for (uint64_t i = 0; i < count; i++) {
            const uint64_t near = high[i].integer << shift;
            low[i].integer = near + (uint64_t)(int32_t)(low[i].integer - near);
            high[i].integer = -(low[i].integer >> 63);
        }
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        const Int128 near = (int64_t)high[i].integer * ((Int128)1 << shift);
        high[i].integer = (uint64_t)((near + (int64_t)(low[i].integer - (uint64_t)near)) >> 64);
    }
}

/* Moves the exponents of a product's scales, unless those are 0, infinite or NaN. */
WIDE_VECTORS static void normalize_scales(State state, uint64_t count)
{
    Cell *restrict scales = state.fields[PARTIAL_VALUE];
    Cell *restrict exponents = state.fields[PARTIAL_EXPONENT];
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t field = scales[i].integer >> 52 & 0x7ff;
        const uint64_t exponent = field && field != 0x7ff ? field - 1023 : 0;
        scales[i].integer -= exponent << 52;
        exponents[i].integer += exponent;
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
    const bool counted = merger_has_partial(merger, PARTIAL_COUNT);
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

void reducer_load(const Merger *merger, const Share *share, const void *const *partials,
                  State state)
{
    for (int kind = 0; kind < merger->fields; kind++) {
        if (merger_has_partial(merger, kind))
            widen(merger->types[kind], partials[kind], state.fields[kind], share->count);
    }
    const Merge *merge = merger->merge;
    const Family family = family_of(merger);
    if (merge->high_shift) {
        const PartialKind low = low_half(merger);
        unwrap_sums(merger->types[low], merge->high_shift, state.fields[low],
                    state.fields[PARTIAL_SECOND], share->count);
    } else if (merge->is_unsigned && statistic_fold(merge->reduction.statistic) == FOLD_SUM) {
        drop_signs(state.fields[PARTIAL_VALUE], share->count);
    } else if (family == FAMILY_INDEX) {
        place_indices(merger, share, state.fields[PARTIAL_SECOND]);
    } else if (family == FAMILY_SPREAD) {
        centre_spreads(merger, share, state);
    } else if (family == FAMILY_PRODUCT) {
        normalize_scales(state, share->count);
    }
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
    if (fold == FOLD_SUM) {
        for (uint64_t i = 0; i < count; i++)
            later[i].integer += earlier[i].integer;
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        if (fold == FOLD_PRODUCT && is_float)
            later[i].real *= earlier[i].real;
        else if (fold == FOLD_PRODUCT)
            later[i].integer *= earlier[i].integer;
        else
            later[i] = is_further(fold, is_float, earlier[i], later[i]) ? earlier[i] : later[i];
    }
}

/* After the halves have been added apart. */
WIDE_VECTORS static void carry(const Cell *restrict addend, const Cell *restrict low,
                               Cell *restrict high, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        high[i].integer += low[i].integer < addend[i].integer;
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

void reducer_join(const Merger *merger, State earlier, State later, uint64_t count)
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
            if (merger_has_partial(merger, kind))
                join_folds(fold, type_is_float(merger->types[kind]), earlier.fields[kind],
                           later.fields[kind], count);
        }
        const PartialKind low = low_half(merger);
        if (merger->merge->high_shift)
            carry(earlier.fields[low], later.fields[low], later.fields[PARTIAL_SECOND], count);
        else if (family_of(merger) == FAMILY_PRODUCT)
            normalize_scales(later, count);
    }
}

/* From a state to results */

static Cell cell_or_zero(const Merger *merger, State state, PartialKind kind, uint64_t i)
{
    return merger_has_partial(merger, kind) ? state.fields[kind][i] : (Cell){0};
}

static double times_power_of_two(double x, int exponent)
{
    const Cell power = {.integer = (uint64_t)(exponent + 1023) << 52};
    return abs(exponent) < 1023 ? x * power.real : ldexp(x, exponent);
}

/* In long double, so that a product that float64 can hold comes out exactly. Single precision
 * needs only the faster functions. */
static Literal finish_product(const Merger *merger, State state, uint64_t i)
{
    enum { BEYOND_FLOAT64 = 4000 };
    const bool single = merger->types[PARTIAL_VALUE] == TYPE_F32;
    const int exponent =
        (int)max_i128(min_i128((int64_t)state.fields[PARTIAL_EXPONENT][i].integer, BEYOND_FLOAT64),
                      -BEYOND_FLOAT64);
    const double scale = state.fields[PARTIAL_VALUE][i].real;
    if (!merger_has_partial(merger, PARTIAL_FRACTION))
        return (Literal){DTYPE_FLOAT64, .re = times_power_of_two(scale, exponent)};
    const long double fraction = state.fields[PARTIAL_FRACTION][i].integer * 0x1p-64L;
    const long double size = scale * (single ? exp2((double)fraction) : exp2l(fraction));

    /* Within the angles' own error of a quarter turn, one part is 0. */
    const uint64_t turns = cell_or_zero(merger, state, PARTIAL_TURNS, i).integer;
    const uint64_t quarters = (turns + ((uint64_t)1 << 61)) >> 62;
    const long double angle = (int64_t)(turns - (quarters << 62)) * (M_PIl / 0x1p63L);
    const bool on_axis = fabsl(angle) < (single ? 0x1p-33L : 0x1p-60L) && !isnan(scale);
    const long double cosine = single ? cos((double)angle) : cosl(angle);
    const long double sine = single ? sin((double)angle) : sinl(angle);
    const double along = times_power_of_two((double)(size * cosine), exponent);
    const double aside = on_axis ? 0 : times_power_of_two((double)(size * sine), exponent);
    const double re[] = {along, 0 - aside, -along, aside}, im[] = {aside, along, 0 - aside, -along};
    return (Literal){DTYPE_COMPLEX128, .re = re[quarters], .im = im[quarters]};
}

static Int128 integer_at(const Merger *merger, State state, uint64_t i)
{
    const Merge *merge = merger->merge;
    const uint64_t low = state.fields[PARTIAL_VALUE][i].integer;
    if (family_of(merger) == FAMILY_WIDE_SUM)
        return (int64_t)state.fields[PARTIAL_SECOND][i].integer * ((Int128)1 << 64) + low;
    const bool flipped =
        merge->is_unsigned && statistic_fold(merge->reduction.statistic) != FOLD_SUM;
    const Int128 top_bit = (Int128)1 << (8 * type_size(merger->types[PARTIAL_VALUE]) - 1);
    return (int64_t)low + (flipped ? top_bit : 0);
}

static Literal integer_literal(Int128 value)
{
    const bool fits = value == (int64_t)value; /* and then converts much faster */
    return (Literal){DTYPE_INT64, (int64_t)value, fits ? (double)(int64_t)value : (double)value, 0};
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
    const Cell second = cell_or_zero(merger, state, PARTIAL_SECOND, i);
    switch (family_of(merger)) {
    case FAMILY_INDEX: return integer_literal(second.integer);
    case FAMILY_PRODUCT: return finish_product(merger, state, i);
    case FAMILY_SPREAD:
        return finish_spread(reduction, second.real, state.fields[PARTIAL_COUNT][i].real);
    default: break;
    }
    Literal value =
        type_is_float(merger->types[PARTIAL_VALUE])
            ? (Literal){DTYPE_FLOAT64, .re = state.fields[PARTIAL_VALUE][i].real, .im = second.real}
            : integer_literal(integer_at(merger, state, i));
    if (merger_has_partial(merger, PARTIAL_COUNT))
        elements = state.fields[PARTIAL_COUNT][i].integer;
    if (reduction->statistic == STATISTIC_MEAN)
        return (Literal){DTYPE_FLOAT64, .re = value.re / (double)elements,
                         .im = value.im / (double)elements};
    if (reduction->statistic == STATISTIC_ROOT_OF_SUM)
        value.re = sqrt(value.re);
    if (merger_has_partial(merger, PARTIAL_COUNT) && !elements)
        value.re = NAN;
    return value;
}

static void store(DType dtype, Literal value, void *to, uint64_t i)
{
    switch (dtype) {
    case DTYPE_BOOL: ((uint8_t *)to)[i] = value.re != 0; break;
    case DTYPE_INT8:
    case DTYPE_UINT8: ((uint8_t *)to)[i] = (uint8_t)value.integer; break;
    case DTYPE_INT16:
    case DTYPE_UINT16: ((uint16_t *)to)[i] = (uint16_t)value.integer; break;
    case DTYPE_INT32:
    case DTYPE_UINT32: ((uint32_t *)to)[i] = (uint32_t)value.integer; break;
    case DTYPE_INT64:
    case DTYPE_UINT64: ((int64_t *)to)[i] = value.integer; break;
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
WIDE_VECTORS static bool store_plainly(const Merger *merger, const Cell *values, uint64_t count,
                                       uint64_t elements, DType dtype, void *to)
{
    const Statistic statistic = merger->merge->reduction.statistic;
    const double divisor = statistic == STATISTIC_MEAN ? (double)elements : 1;
    const bool of_floats = type_is_float(merger->types[PARTIAL_VALUE]);
    const bool sums_integers = !of_floats && statistic_fold(statistic) == FOLD_SUM;
    if (merger->fields != 1 || statistic == STATISTIC_ROOT_OF_SUM)
        return false;
    if (of_floats && dtype == DTYPE_FLOAT32) {
        for (uint64_t i = 0; i < count; i++)
            ((float *)to)[i] = (float)(values[i].real / divisor);
    } else if (sums_integers && dtype == DTYPE_FLOAT64) {
        for (uint64_t i = 0; i < count; i++)
            ((double *)to)[i] = (double)(int64_t)values[i].integer / divisor;
    } else {
        return false;
    }
    return true;
}

bool reducer_holds_results(const Merger *merger, DType dtype)
{
    return merger->fields == 1 && dtype_is_integer(dtype) && dtype_size(dtype) == sizeof(Cell) &&
           statistic_fold(merger->merge->reduction.statistic) == FOLD_SUM;
}

FLATTEN Status reducer_finish(const Merger *merger, State state, uint64_t count, DType dtype,
                              void *to)
{
    const Merge *merge = merger->merge;
    const uint64_t elements = shape_extent(&merger->layout->shape, merge->reduction.axes);
    if (store_plainly(merger, state.fields[PARTIAL_VALUE], count, elements, dtype, to))
        return STATUS_OK;
    const bool may_overflow = family_of(merger) == FAMILY_WIDE_SUM && dtype == DTYPE_INT64;
    for (uint64_t i = 0; i < count; i++) {
        const Literal value = finish(merger, state, i, elements);
        if (may_overflow && value.integer != integer_at(merger, state, i))
            return node_report_fault(merge->graph, graph_node(merge->graph, merge->node),
                                     FAULT_OVERFLOW);
        store(dtype, value, to, i);
    }
    return STATUS_OK;
}
