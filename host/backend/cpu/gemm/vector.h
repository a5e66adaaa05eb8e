/* What the vectors of every instruction set have alike, for a file that has defined VECTOR_BYTES.
 */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_VECTOR_H
#define OFFLOAD_BACKEND_CPU_GEMM_VECTOR_H

#include "backend/cpu/gemm/kernels.h"

#define LANES (VECTOR_BYTES / REAL_BYTES)

typedef Real Vector __attribute__((vector_size(VECTOR_BYTES)));
typedef Real UnalignedVector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef BY_REAL(uint32_t, uint64_t) Words __attribute__((vector_size(VECTOR_BYTES)));
/* A few lanes, each the sum of a whole vector. */
typedef Real Totals __attribute__((vector_size(16)));

INLINED Vector load(const void *at)
{
    return *(const UnalignedVector *)at;
}

INLINED void store(void *at, Vector value)
{
    *(UnalignedVector *)at = value;
}

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Words){__VA_ARGS__})
#endif
#define ZIP_2(first) (first), (first) + LANES
#define ZIP_4(first) ZIP_2(first), ZIP_2((first) + 1)
#define ZIP_8(first) ZIP_4(first), ZIP_4((first) + 2)
#define ZIP_16(first) ZIP_8(first), ZIP_8((first) + 4)
#if VECTOR_BYTES == 16
#define ZIP BY_REAL(ZIP_4, ZIP_2)
#elif VECTOR_BYTES == 32
#define ZIP BY_REAL(ZIP_8, ZIP_4)
#else
#define ZIP BY_REAL(ZIP_16, ZIP_8)
#endif

/* These interleave the first halves of two vectors, and the second halves. */
INLINED Vector zip_low(Vector a, Vector b)
{
    return SHUFFLE(a, b, ZIP(0));
}

INLINED Vector zip_high(Vector a, Vector b)
{
    return SHUFFLE(a, b, ZIP(LANES / 2));
}

#ifdef GEMM_DOUBLE
INLINED Totals sum_lanes(const Vector *sums)
{
    const Vector pairs = zip_low(sums[0], sums[1]) + zip_high(sums[0], sums[1]);
    Totals totals = {pairs[0], pairs[1]};
    UNROLL
    for (int i = 2; i < LANES; i += 2)
        totals += (Totals){pairs[i], pairs[i + 1]};
    return totals;
}
#else
/* narrow_to_bf16, on whole vectors. */
INLINED Words round_to_bf16(Vector value)
{
    const Words bits = (Words)value, top = bits >> 16;
    const Words is_nan = (Words)(value != value); /* NOLINT(misc-redundant-expression) */
    return (is_nan & (top | 0x40)) | (~is_nan & (bits + 0x7fff + (top & 1)) >> 16);
}
#endif

#endif
