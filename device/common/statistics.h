/* The arithmetic of merging: how each family of reductions starts a state from a tile's partial
 * results, joins two states, and finishes one. The host and a GPU get the same bits from it.
 *
 * Starting and joining take runs of states: long ones on the host, whose compiler vectorises the
 * loops, and runs of one on a GPU, where a field stays in a register only if constants index it. */
#ifndef OFFLOAD_DEVICE_COMMON_STATISTICS_H
#define OFFLOAD_DEVICE_COMMON_STATISTICS_H

#include "primitives.h"

#if defined __OPENCL_VERSION__ || defined __clang__
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `kind` */
#define EACH_KIND(kind) _Pragma("unroll") for (int32_t kind = 0; (kind) < PARTIAL_KINDS; (kind)++)
#define EACH_STATE(i, count) for (uint64_t i = 0; (i) < (count); (i)++)
#else
#define EACH_KIND(kind) for (int32_t kind = 0; (kind) < PARTIAL_KINDS; (kind)++)
#define EACH_STATE(i, count) _Pragma("GCC ivdep") for (uint64_t i = 0; (i) < (count); (i)++)
#endif

typedef enum {
    PARTIAL_VALUE, /* the fold of the values, or of their real parts or deviations */
    /* The sum of the imaginary parts or of the squared deviations; the place of the extreme within
     * the tile; or, where a sum of integers may wrap around, the sum of their high bits. */
    PARTIAL_SECOND,
    PARTIAL_COUNT,  /* of the values that are not NaN, where those are skipped */
    PARTIAL_CENTRE, /* what the deviations are measured from */
    PARTIAL_KINDS,

    /* A product of floats folds the members of a Factor; see maths/factor.h. */
    PARTIAL_EXPONENT = PARTIAL_SECOND,
    PARTIAL_FRACTION = PARTIAL_COUNT,
    PARTIAL_TURNS = PARTIAL_CENTRE,
} PartialKind;

/* What a state's fields hold. */
typedef enum {
    FAMILY_FOLD,     /* the folded partials */
    FAMILY_WIDE_SUM, /* the low and the high half of a 128-bit integer */
    FAMILY_PRODUCT,  /* the scale; the exponent's whole part and its fraction; the turns */
    FAMILY_INDEX,    /* the extreme, and its index in the whole array */
    /* The mean's distance from the centre, the sum of squares about the mean, the count, and the
     * centre, which is kept apart so that a large one costs the mean no digits. */
    FAMILY_SPREAD,
} MergeFamily;

typedef struct {
    Cell fields[PARTIAL_KINDS];
} MergeState;

/* Of neighbouring results: an array for each field. */
typedef struct {
    Cell *fields[PARTIAL_KINDS];
} MergeStates;

typedef struct {
    uint64_t row, column; /* where it starts */
    uint64_t layout_columns;
    uint32_t tile_columns;
    uint32_t elements; /* that it has for each result */
    Scope scope;
} TilePlace;

typedef struct {
    uint64_t integer;
    double re, im;
    bool exceeds_int64;
} MergeResult;

typedef enum { RESULT_BOOL, RESULT_INTEGER, RESULT_FLOAT } ResultKind;

/* One reduction, in members that lie alike in C and in OpenCL C. */
typedef struct {
    uint64_t elements; /* that go into each result, skipped ones included */
    double ddof;
    uint8_t family, fold; /* a MergeFamily, and the Fold of PARTIAL_VALUE */
    uint8_t partials;     /* a bit for each PartialKind that tiles write */
    uint8_t high_shift; /* the place of the lowest of the high bits, or 0 if there is no such sum */
    uint8_t is_unsigned; /* sums of integers are read so, and extremes have their top bit flipped */
    uint8_t skips_nan, takes_mean, takes_root;
    uint8_t types[PARTIAL_KINDS];
    uint8_t result_kind, part_size, parts;
    uint8_t may_overflow; /* the result's type */
} MergeForm;

SCALAR bool form_has(const MergeForm *form, PartialKind kind)
{
    return form->partials >> kind & 1;
}

/* Whether a state has that field. A spread has its count even if tiles write none. */
SCALAR bool form_keeps(const MergeForm *form, PartialKind kind)
{
    return form_has(form, kind) || form->family == FAMILY_SPREAD;
}

/* A product with a fraction needs functions of long double, which only the host has. */
SCALAR bool form_has_fraction(const MergeForm *form)
{
    return form->family == FAMILY_PRODUCT && form_has(form, PARTIAL_FRACTION);
}

/* Whether a partial sum, given by its highest 32 bits, calls for a second run. Merging in float64
 * leaves float32 room enough; float64 itself needs room for the squares of all tiles. */
SCALAR bool partial_is_large(Type type, int32_t top)
{
    return (top & 0x7fffffff) >= (type == TYPE_F32 ? 0xff << 23 : (1023 + 480) << 20);
}

/* Folds */

SCALAR bool is_further(Fold fold, bool is_float, Cell a, Cell b)
{
    if (is_float)
        return a.real != a.real   ? b.real == b.real
               : fold == FOLD_MIN ? a.real < b.real
                                  : a.real > b.real;
    return fold == FOLD_MIN ? (int64_t)a.integer < (int64_t)b.integer
                            : (int64_t)a.integer > (int64_t)b.integer;
}

/* GCC vectorises sums of cells only where it reaches their members through pointers. */
SCALAR void add_real(const double *earlier, double *later)
{
    *later += *earlier;
}

SCALAR void add_integer(const uint64_t *earlier, uint64_t *later)
{
    *later += *earlier;
}

SCALAR void join_field(Fold fold, bool is_float, const Cell *earlier, Cell *later, uint64_t count)
{
    if (fold == FOLD_SUM && is_float) {
        EACH_STATE (i, count)
            add_real(&earlier[i].real, &later[i].real);
    } else if (fold == FOLD_SUM) {
        EACH_STATE (i, count)
            add_integer(&earlier[i].integer, &later[i].integer);
    } else if (fold == FOLD_PRODUCT && is_float) {
        EACH_STATE (i, count)
            later[i].real *= earlier[i].real;
    } else if (fold == FOLD_PRODUCT) {
        EACH_STATE (i, count)
            later[i].integer *= earlier[i].integer;
    } else {
        EACH_STATE (i, count)
            later[i].integer = is_further(fold, is_float, earlier[i], later[i]) ? earlier[i].integer
                                                                                : later[i].integer;
    }
}

SCALAR double times_power_of_two(double x, uint64_t exponent)
{
    enum { BEYOND_FLOAT64 = 4000 };
    const int64_t power = (int64_t)exponent;
    const Cell factor = {.integer = (exponent + 1023) << 52};
    if (power > -1023 && power < 1023)
        return x * factor.real;
    return ldexp(x, power > BEYOND_FLOAT64    ? BEYOND_FLOAT64
                    : power < -BEYOND_FLOAT64 ? -BEYOND_FLOAT64
                                              : (int)power);
}

/* Rounded once: the bits that are shifted out leave a 1 behind. */
SCALAR double wide_to_double(uint64_t low, uint64_t high)
{
    const bool is_negative = high >> 63;
    if (is_negative) {
        high = ~high + !low;
        low = -low;
    }
    const int room = high ? (int)leading_zeros(high) : 0;
    const uint64_t top = high << room | low >> 1 >> (63 - room) | (low << room != 0);
    const double size = high ? times_power_of_two((double)top, (uint64_t)(64 - room)) : (double)low;
    return is_negative ? -size : size;
}

SCALAR MergeResult finish_integer(const MergeForm *form, uint64_t low, uint64_t high)
{
    if (form->family != FAMILY_WIDE_SUM) {
        const bool is_flipped = form->is_unsigned && form->fold != FOLD_SUM;
        if (is_flipped)
            low += (uint64_t)1 << (8 * type_size((Type)form->types[PARTIAL_VALUE]) - 1);
        high = is_flipped ? 0 : -(low >> 63);
    }
    const bool fits = high == -(low >> 63);
    const MergeResult result = {low, fits ? (double)(int64_t)low : wide_to_double(low, high), 0,
                                !fits};
    return result;
}

SCALAR MergeResult finish_fold(const MergeForm *form, Cell value, Cell second, Cell count)
{
    MergeResult result = {0, value.real, second.real, false};
    if (!type_is_float((Type)form->types[PARTIAL_VALUE]))
        result = finish_integer(form, value.integer, second.integer);
    const bool is_counted = form_has(form, PARTIAL_COUNT);
    const double elements = (double)(is_counted ? count.integer : form->elements);
    if (form->takes_mean) {
        result.re /= elements;
        result.im /= elements;
    } else if (is_counted && !count.integer) {
        result.re = NAN;
    }
    return result;
}

/* Wide sums */

/* From a sum that has wrapped around in this type, and the sum of its terms' high bits, which is
 * near the true one, to the halves of the true one. */
SCALAR void unwrap_sum(Type type, int shift, uint64_t *low, uint64_t *high)
{
    const uint64_t estimate = *high << shift, gap = *low - estimate;
    if (type == TYPE_I32) {
        *low = estimate + (uint64_t)(int32_t)gap;
        *high = -(*low >> 63);
    } else {
        *high = (uint64_t)((int64_t)*high >> (64 - shift)) - (gap >> 63) + (*low < estimate);
    }
}

SCALAR void unwrap_sums(Type type, int shift, Cell *low, Cell *high, uint64_t count)
{
    if (type == TYPE_I32) {
        EACH_STATE (i, count)
            unwrap_sum(TYPE_I32, shift, &low[i].integer, &high[i].integer);
    } else {
        EACH_STATE (i, count)
            unwrap_sum(TYPE_I64, shift, &low[i].integer, &high[i].integer);
    }
}

/* After the halves have been added apart. */
SCALAR void carry_sums(const Cell *addend, const Cell *low, Cell *high, uint64_t count)
{
    EACH_STATE (i, count)
        high[i].integer += low[i].integer < addend[i].integer;
}

/* Products */

/* Moves the exponent of a product's scale, unless that is 0, infinite or NaN. */
SCALAR void normalize_scale(uint64_t *scale, uint64_t *exponent)
{
    const uint64_t field = *scale >> 52 & 0x7ff;
    const uint64_t own = field && field != 0x7ff ? field - 1023 : 0;
    *scale -= own << 52;
    *exponent += own;
}

SCALAR void normalize_scales(Cell *scales, Cell *exponents, uint64_t count)
{
    EACH_STATE (i, count)
        normalize_scale(&scales[i].integer, &exponents[i].integer);
}

/* Index searches */

SCALAR uint64_t index_in_array(TilePlace tile, uint32_t index)
{
    if (tile.scope == SCOPE_TILE)
        return (tile.row + index / tile.tile_columns) * tile.layout_columns + tile.column +
               index % tile.tile_columns;
    return index + (tile.scope == SCOPE_ROW ? tile.column : tile.row);
}

/* Of equal extremes, the one that comes first in the array counts. */
SCALAR void join_indices(const MergeForm *form, MergeStates earlier, MergeStates later,
                         uint64_t count)
{
    const Fold fold = (Fold)form->fold;
    const bool is_float = type_is_float((Type)form->types[PARTIAL_VALUE]);
    Cell *values = later.fields[PARTIAL_VALUE], *indices = later.fields[PARTIAL_SECOND];
    EACH_STATE (i, count) {
        const Cell value = earlier.fields[PARTIAL_VALUE][i],
                   index = earlier.fields[PARTIAL_SECOND][i];
        if (is_further(fold, is_float, value, values[i]) ||
            (!is_further(fold, is_float, values[i], value) && index.integer < indices[i].integer)) {
            values[i].integer = value.integer;
            indices[i].integer = index.integer;
        }
    }
}

/* Spreads */

/* From the sums of the deviations and of their squares. */
SCALAR void centre_spread(double count, double *mean, double *squares)
{
    const double sum = *mean;
    *mean = sum / (count < 1 ? 1 : count);
    *squares -= sum * *mean;
}

SCALAR void start_spreads(const MergeForm *form, TilePlace tile, MergeStates states, uint64_t count)
{
    Cell *means = states.fields[PARTIAL_VALUE], *squares = states.fields[PARTIAL_SECOND];
    Cell *counts = states.fields[PARTIAL_COUNT];
    const bool is_counted = form_has(form, PARTIAL_COUNT);
    EACH_STATE (i, count)
        counts[i].real = is_counted ? (uint32_t)counts[i].integer : tile.elements;
    EACH_STATE (i, count)
        centre_spread(counts[i].real, &means[i].real, &squares[i].real);
}

typedef struct {
    double mean, squares, count, centre;
} SpreadState;

SCALAR SpreadState spread_at(const MergeStates *states, uint64_t i)
{
    const SpreadState spread = {
        states->fields[PARTIAL_VALUE][i].real, states->fields[PARTIAL_SECOND][i].real,
        states->fields[PARTIAL_COUNT][i].real, states->fields[PARTIAL_CENTRE][i].real};
    return spread;
}

/* Chan, Golub and LeVeque's update. A side that counted nothing has no say in the centre. */
SCALAR void join_spreads(MergeStates earlier, MergeStates later, uint64_t count)
{
    EACH_STATE (i, count) {
        const SpreadState a = spread_at(&earlier, i), b = spread_at(&later, i);
        const double total = a.count + b.count, centre = b.count == 0 ? a.centre : b.centre;
        const double gap = ((a.count == 0 ? centre : a.centre) - centre) + (a.mean - b.mean);
        const double shift = gap * (a.count / (total < 1 ? 1 : total));
        later.fields[PARTIAL_VALUE][i].real = b.mean + shift;
        later.fields[PARTIAL_SECOND][i].real = b.squares + (a.squares + gap * shift * b.count);
        later.fields[PARTIAL_COUNT][i].real = total;
        later.fields[PARTIAL_CENTRE][i].real = centre;
    }
}

SCALAR double finish_variance(const MergeForm *form, double squares, double count)
{
    const double freedom = count - form->ddof;
    if (count == 0 || (freedom <= 0 && form->skips_nan))
        return NAN;
    return (squares < 0 ? 0 : squares) / (freedom < 0 ? 0 : freedom);
}

/* Any family */

/* The fields hold a tile's partial results, as float64 or int64. */
SCALAR void start_states(const MergeForm *form, TilePlace tile, MergeStates states, uint64_t count)
{
    Cell *values = states.fields[PARTIAL_VALUE], *seconds = states.fields[PARTIAL_SECOND];
    if (form_has_fraction(form)) {
        unwrap_sums((Type)form->types[PARTIAL_FRACTION], form->high_shift,
                    states.fields[PARTIAL_FRACTION], seconds, count);
    } else if (form->family == FAMILY_WIDE_SUM) {
        unwrap_sums((Type)form->types[PARTIAL_VALUE], form->high_shift, values, seconds, count);
    } else if (form->is_unsigned && form->fold == FOLD_SUM) {
        EACH_STATE (i, count)
            values[i].integer = (uint32_t)values[i].integer;
    } else if (form->family == FAMILY_INDEX) {
        EACH_STATE (i, count)
            seconds[i].integer = index_in_array(tile, (uint32_t)seconds[i].integer);
    } else if (form->family == FAMILY_SPREAD) {
        start_spreads(form, tile, states, count);
    } else if (form->family == FAMILY_PRODUCT) {
        normalize_scales(values, seconds, count);
    }
}

/* Into the later states. Unless a family has its own way, each field is folded apart. */
SCALAR void join_states(const MergeForm *form, MergeStates earlier, MergeStates later,
                        uint64_t count)
{
    Cell *values = later.fields[PARTIAL_VALUE], *seconds = later.fields[PARTIAL_SECOND];
    if (form->family == FAMILY_SPREAD) {
        join_spreads(earlier, later, count);
    } else if (form->family == FAMILY_INDEX) {
        join_indices(form, earlier, later, count);
    } else {
        EACH_KIND (kind) {
            if (form_has(form, (PartialKind)kind))
                join_field(kind == PARTIAL_VALUE ? (Fold)form->fold : FOLD_SUM,
                           type_is_float((Type)form->types[kind]), earlier.fields[kind],
                           later.fields[kind], count);
        }
        if (form_has_fraction(form))
            carry_sums(earlier.fields[PARTIAL_FRACTION], later.fields[PARTIAL_FRACTION], seconds,
                       count);
        else if (form->family == FAMILY_WIDE_SUM)
            carry_sums(earlier.fields[PARTIAL_VALUE], values, seconds, count);
        else if (form->family == FAMILY_PRODUCT)
            normalize_scales(values, seconds, count);
    }
}

/* For a form with no fraction. Fields that it does not keep hold 0. */
SCALAR MergeResult finish_state(const MergeForm *form, MergeState state)
{
    const Cell value = state.fields[PARTIAL_VALUE], second = state.fields[PARTIAL_SECOND];
    MergeResult result = {second.integer, 0, 0, false};
    if (form->family == FAMILY_INDEX)
        result.re = (double)second.integer;
    else if (form->family == FAMILY_PRODUCT)
        result.re = times_power_of_two(value.real, second.integer);
    else if (form->family == FAMILY_SPREAD)
        result.re = finish_variance(form, second.real, state.fields[PARTIAL_COUNT].real);
    else
        result = finish_fold(form, value, second, state.fields[PARTIAL_COUNT]);
    if (form->takes_root)
        result.re = sqrt(result.re);
    return result;
}

/* Its low `part_size` bytes are what is stored. */
SCALAR uint64_t result_bits(const MergeForm *form, MergeResult result, int part)
{
    if (form->result_kind == RESULT_FLOAT)
        return bits_of_result(form->part_size == 4 ? TYPE_F32 : TYPE_F64,
                              part ? result.im : result.re);
    return form->result_kind == RESULT_BOOL ? result.re != 0 : result.integer;
}

#endif
