/* Vectors of 16 bytes in plain C, which every processor has in some form. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_VECTORS_128_H
#define OFFLOAD_BACKEND_CPU_GEMM_VECTORS_128_H

#include "backend/cpu/gemm/kernels.h"
#include "common/narrow.h"

#include <string.h>

#define VECTOR_BYTES 16
#define KEEP_IN_REGISTER(vector) (void)(vector)
#include "backend/cpu/gemm/vector.h"

INLINED Vector load_first(const void *start, int count)
{
    const Real *const at = start;
    Vector value = {at[0]};
    UNROLL
    for (int i = 1; i < LANES; i++)
        value[i] = i < count ? at[i] : 0;
    return value;
}

INLINED void store_first(void *at, Vector value, int count)
{
    UNROLL
    for (int i = 0; i < LANES; i++) {
        if (i < count)
            ((Real *)at)[i] = value[i];
    }
}

INLINED Vector broadcast(const void *at)
{
    const Real x = *(const Real *)at;
    return BY_REAL(((Vector){x, x, x, x}), ((Vector){x, x}));
}

#ifndef GEMM_DOUBLE
INLINED Totals sum_lanes(const Vector *sums)
{
    const Vector first = zip_low(sums[0], sums[2]) + zip_high(sums[0], sums[2]);
    const Vector second = zip_low(sums[1], sums[3]) + zip_high(sums[1], sums[3]);
    return zip_low(first, second) + zip_high(first, second);
}

INLINED Vector load_halves(const Precision precision, const char *at)
{
    uint16_t halves[LANES];
    Vector value = {0};
    memcpy(halves, at, sizeof halves);
    for (int i = 0; i < LANES; i++)
        value[i] = precision == PRECISION_FP16 ? widen_fp16(halves[i]) : widen_bf16(halves[i]);
    return value;
}

INLINED void store_halves(const Precision precision, char *at, Vector value)
{
    uint16_t halves[LANES];
    for (int i = 0; i < LANES; i++)
        halves[i] = (uint16_t)(precision == PRECISION_FP16 ? narrow_to_fp16(value[i])
                                                           : narrow_to_bf16(value[i]));
    memcpy(at, halves, sizeof halves);
}
#endif

#endif
