/* The arithmetic of merging: what each statistic keeps of some tiles, how two such states are
 * joined, and how one becomes a result. The host and a GPU get the same bits from it. */
#ifndef OFFLOAD_DEVICE_COMMON_STATISTICS_H
#define OFFLOAD_DEVICE_COMMON_STATISTICS_H

#include "primitives.h"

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

typedef enum { RESULT_BOOL, RESULT_INTEGER, RESULT_FLOAT } ResultKind;

/* One reduction, in members that lie alike in C and in OpenCL C. */
typedef struct {
    uint64_t elements; /* that go into each result, skipped ones included */
    double ddof;
    uint8_t family, fold; /* a MergeFamily, and the Fold of PARTIAL_VALUE */
    uint8_t partials;     /* a bit for each PartialKind that tiles write */
    uint8_t high_shift;   /* as in a Merge, like the next */
    uint8_t is_unsigned;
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

/* The low half of a 128-bit sum, whose high half is PARTIAL_SECOND. */
SCALAR PartialKind form_low_half(const MergeForm *form)
{
    return form->family == FAMILY_PRODUCT ? PARTIAL_FRACTION : PARTIAL_VALUE;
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

/* From partial results to a state */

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

/* Moves the exponent of a product's scale, unless that is 0, infinite or NaN. */
SCALAR void normalize_scale(uint64_t *scale, uint64_t *exponent)
{
    const uint64_t field = *scale >> 52 & 0x7ff;
    const uint64_t own = field && field != 0x7ff ? field - 1023 : 0;
    *scale -= own << 52;
    *exponent += own;
}

/* From a place in the tile that starts at `row` and `column`, to one in the array. */
SCALAR uint64_t index_in_array(Scope scope, uint32_t index, uint64_t row, uint64_t column,
                               uint32_t tile_columns, uint64_t columns)
{
    if (scope == SCOPE_TILE)
        return (row + index / tile_columns) * columns + column + index % tile_columns;
    return index + (scope == SCOPE_ROW ? column : row);
}

/* From the sums of the deviations and of their squares. */
SCALAR void centre_spread(double count, double *mean, double *squares)
{
    const double sum = *mean;
    *mean = sum / (count < 1 ? 1 : count);
    *squares -= sum * *mean;
}

/* Joining an earlier state and a later one */

SCALAR bool is_further(Fold fold, bool is_float, Cell a, Cell b)
{
    if (is_float)
        return a.real != a.real   ? b.real == b.real
               : fold == FOLD_MIN ? a.real < b.real
                                  : a.real > b.real;
    return fold == FOLD_MIN ? (int64_t)a.integer < (int64_t)b.integer
                            : (int64_t)a.integer > (int64_t)b.integer;
}

SCALAR Cell join_cells(Fold fold, bool is_float, Cell earlier, Cell later)
{
    if (fold == FOLD_MIN || fold == FOLD_MAX)
        later.integer =
            is_further(fold, is_float, earlier, later) ? earlier.integer : later.integer;
    else if (is_float)
        later.real = fold == FOLD_SUM ? later.real + earlier.real : later.real * earlier.real;
    else if (fold == FOLD_SUM)
        later.integer += earlier.integer;
    else
        later.integer *= earlier.integer;
    return later;
}

/* Of equal extremes, the one that comes first in the array counts. */
SCALAR bool extreme_wins(Fold fold, bool is_float, Cell a, uint64_t a_index, Cell b,
                         uint64_t b_index)
{
    return is_further(fold, is_float, a, b) ||
           (!is_further(fold, is_float, b, a) && a_index < b_index);
}

typedef struct {
    double mean, squares, count, centre;
} SpreadState;

/* Chan, Golub and LeVeque's update. A side that counted nothing has no say in the centre. */
SCALAR SpreadState join_spread_states(SpreadState earlier, SpreadState later)
{
    const double total = earlier.count + later.count;
    const double centre = later.count == 0 ? earlier.centre : later.centre;
    const double gap =
        ((earlier.count == 0 ? centre : earlier.centre) - centre) + (earlier.mean - later.mean);
    const double shift = gap * (earlier.count / (total < 1 ? 1 : total));
    const SpreadState joined = {later.mean + shift,
                                later.squares + (earlier.squares + gap * shift * later.count),
                                total, centre};
    return joined;
}

/* From a state to a result */

typedef struct {
    uint64_t integer;
    double re, im;
    bool exceeds_int64;
} MergeResult;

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

SCALAR double finish_variance(const MergeForm *form, double squares, double count)
{
    const double freedom = count - form->ddof;
    if (count == 0 || (freedom <= 0 && form->skips_nan))
        return NAN;
    return (squares < 0 ? 0 : squares) / (freedom < 0 ? 0 : freedom);
}

/* For a form with no fraction. Fields that it does not keep hold 0. */
SCALAR MergeResult finish_state(const MergeForm *form, MergeState state)
{
    const Cell value = state.fields[PARTIAL_VALUE], second = state.fields[PARTIAL_SECOND];
    const Cell count = state.fields[PARTIAL_COUNT];
    MergeResult result = {second.integer, value.real, second.real, false};
    if (form->family == FAMILY_INDEX) {
        result.re = (double)second.integer;
        result.im = 0;
    } else if (form->family == FAMILY_PRODUCT) {
        result.re = times_power_of_two(value.real, second.integer);
        result.im = 0;
    } else if (form->family == FAMILY_SPREAD) {
        result.re = finish_variance(form, second.real, count.real);
    } else {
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
    }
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
