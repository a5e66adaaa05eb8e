/* Vectors to and from the stored formats, for a file that has defined what tile_kernel.h needs, and
 * for float32, load_halves and store_halves for whole vectors of 16-bit elements. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_CONVERSIONS_H
#define OFFLOAD_BACKEND_CPU_GEMM_CONVERSIONS_H

#include "backend/cpu/gemm/kernels.h"

#include <string.h>

#ifdef GEMM_DOUBLE
INLINED Vector load_stored(const Precision precision, const char *at, int64_t count)
{
    (void)precision;
    return count >= LANES ? load(at) : load_first(at, (int)count);
}

#define FOR_PRECISION(precision, function, ...) function(PRECISION_FP64, __VA_ARGS__)
#else
/* Both touch only `count` elements, if that is less than a vector; the other lanes load as 0. */
INLINED Vector load_stored(const Precision precision, const char *at, int64_t count)
{
    if (precision == PRECISION_FP32)
        return count >= LANES ? load(at) : load_first(at, (int)count);
    if (count >= LANES)
        return load_halves(precision, at);
    char halves[2 * LANES] = {0};
    memcpy(halves, at, 2 * (size_t)count);
    return load_halves(precision, halves);
}

INLINED void store_stored(const Precision precision, char *at, Vector value, int64_t count)
{
    char halves[2 * LANES];
    if (precision == PRECISION_FP32 && count >= LANES) {
        store(at, value);
    } else if (precision == PRECISION_FP32) {
        store_first(at, value, (int)count);
    } else if (count >= LANES) {
        store_halves(precision, at, value);
    } else {
        store_halves(precision, halves, value);
        memcpy(at, halves, 2 * (size_t)count);
    }
}

/* Calls function(precision, ...) with a constant for the precision, so that it is compiled for
 * each.
 */
#define FOR_PRECISION(precision, function, ...)                                                    \
    ((precision) == PRECISION_FP32   ? function(PRECISION_FP32, __VA_ARGS__)                       \
     : (precision) == PRECISION_FP16 ? function(PRECISION_FP16, __VA_ARGS__)                       \
                                     : function(PRECISION_BF16, __VA_ARGS__))
#endif

#endif
