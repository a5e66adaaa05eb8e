/* The vectors of AVX2 with FMA, for code that is compiled for it. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_VECTORS_256_H
#define OFFLOAD_BACKEND_CPU_GEMM_VECTORS_256_H

#include "backend/cpu/gemm/kernels.h"

#define VECTOR_BYTES 32
#define KEEP_IN_REGISTER(vector) __asm__("" : "+x"(vector))
#include "backend/cpu/gemm/vector.h"

/* Given the choice of forms, GCC moves the sums from register to register. */
INLINED Vector multiply_add(Vector a, Vector b, Vector c)
{
    __asm__(BY_REAL("vfmadd231ps", "vfmadd231pd") " %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
    return c;
}

INLINED Vector broadcast(const void *at)
{
    return BY_REAL(_mm256_set1_ps, _mm256_set1_pd)(*(const Real *)at);
}

INLINED Vector load_first(const void *at, int count)
{
    const __m256i words = _mm256_set1_epi32(count * (REAL_BYTES / 4));
    return (Vector)_mm256_maskload_ps(
        at, _mm256_cmpgt_epi32(words, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
}

/* Masked stores take AMD's processors dozens of cycles. */
INLINED void store_first(void *start, Vector value, int count)
{
    if (count >= LANES) {
        store(start, value);
        return;
    }
    float *const at = start;
    const int words = count * (REAL_BYTES / 4);
    __m128 rest = _mm256_castps256_ps128((__m256)value);
    if (words & 4) {
        _mm_storeu_ps(at, rest);
        rest = _mm256_extractf128_ps((__m256)value, 1);
    }
    if (words & 2) {
        memcpy(at + (words & 4), &rest, 2 * sizeof *at);
        rest = _mm_movehl_ps(rest, rest);
    }
    if (words & 1)
        at[words & 6] = rest[0];
}

#endif
