#include "graph/range.h"

#include <math.h>

Range dtype_range(DType dtype)
{
    if (dtype == DTYPE_BOOL)
        return (Range){0, 1};
    const Int128 count = (Int128)1 << (8 * dtype_size(dtype));
    return dtype_kind(dtype) == 'u' ? (Range){0, count - 1} : (Range){-count / 2, count / 2 - 1};
}

Range range_hull(Range a, Range b)
{
    return (Range){min_i128(a.low, b.low), max_i128(a.high, b.high)};
}

Range range_clipped(Range range, Range limits)
{
    return (Range){min_i128(max_i128(range.low, limits.low), limits.high),
                   min_i128(max_i128(range.high, limits.low), limits.high)};
}

static Range product_of(Int128 a, Int128 b)
{
    const double estimate = (double)a * (double)b, far = 0x1p100;
    return range_of(fabs(estimate) < far ? a * b : (Int128)copysign(far, estimate));
}

Range range_product(Range a, Range b)
{
    return range_hull(range_hull(product_of(a.low, b.low), product_of(a.low, b.high)),
                      range_hull(product_of(a.high, b.low), product_of(a.high, b.high)));
}

Range range_of_sum(Range range, uint64_t count)
{
    return range_product(range, (Range){0, count});
}

Range range_magnitudes(Range range)
{
    return (Range){max_i128(max_i128(range.low, -range.high), 0), max_i128(-range.low, range.high)};
}

int bit_length(Int128 value)
{
    int length = 0;
    for (; value; value >>= 1)
        length++;
    return length;
}

DType common_integer_dtype(DType a, DType b)
{
    static const DType by_size[] = {DTYPE_BOOL,  DTYPE_UINT8,  DTYPE_INT8,  DTYPE_UINT16,
                                    DTYPE_INT16, DTYPE_UINT32, DTYPE_INT32, DTYPE_INT64};
    const Range both = range_hull(dtype_range(a), dtype_range(b));
    for (size_t i = 0; i < COUNT_OF(by_size); i++) {
        if (range_fits(both, by_size[i]))
            return by_size[i];
    }
    return DTYPE_UINT64;
}
