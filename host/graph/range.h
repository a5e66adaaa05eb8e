/* Bounds on the values of an integer expression. They choose how many bits it is computed in, and
 * show where it cannot overflow. */
#ifndef OFFLOAD_GRAPH_RANGE_H
#define OFFLOAD_GRAPH_RANGE_H

#include "core/dtype.h"
#include "program/program.h"

/* Both ends are included. */
typedef struct {
    Int128 low, high;
} Range;

/* Of an integer dtype, or of bool. */
Range dtype_range(DType dtype);
/* The narrowest that holds both, or uint64 if either is. */
DType common_integer_dtype(DType a, DType b);

Range range_hull(Range a, Range b);
/* The nearest values within `limits`. */
Range range_clipped(Range range, Range limits);
/* Far beyond 64 bits, the ends stop growing. */
Range range_product(Range a, Range b);
/* Of a sum of `count` values. */
Range range_of_sum(Range range, uint64_t count);
/* Of the absolute values. */
Range range_magnitudes(Range range);

static inline Range range_of(Int128 value)
{
    return (Range){value, value};
}

static inline bool range_within(Range inner, Range outer)
{
    return inner.low >= outer.low && inner.high <= outer.high;
}

static inline bool range_fits(Range range, DType dtype)
{
    return range_within(range, dtype_range(dtype));
}

static inline bool ranges_overlap(Range a, Range b)
{
    return a.low <= b.high && b.low <= a.high;
}

static inline bool range_fits_64_bits(Range range)
{
    return range_fits(range, DTYPE_INT64) || range_fits(range, DTYPE_UINT64);
}

/* What a program holds such values in. */
static inline Type range_type(Range range)
{
    return range_fits(range, DTYPE_INT32) || range_fits(range, DTYPE_UINT32) ? TYPE_I32 : TYPE_I64;
}

/* Whether the top bit of that type may be a digit, rather than a sign. */
static inline bool range_is_unsigned(Range range)
{
    return !range_fits(range, range_type(range) == TYPE_I32 ? DTYPE_INT32 : DTYPE_INT64);
}

/* The binary digits of a value that is not negative. */
int bit_length(Int128 value);

static inline Int128 min_i128(Int128 a, Int128 b)
{
    return a < b ? a : b;
}

static inline Int128 max_i128(Int128 a, Int128 b)
{
    return a > b ? a : b;
}

#endif
