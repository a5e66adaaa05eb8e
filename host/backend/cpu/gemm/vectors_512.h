/* The vectors of AVX-512, for code that is compiled for it. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_VECTORS_512_H
#define OFFLOAD_BACKEND_CPU_GEMM_VECTORS_512_H

#include "backend/cpu/gemm/kernels.h"

#define VECTOR_BYTES 64
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))
#include "backend/cpu/gemm/vector.h"

INLINED Vector broadcast(const void *at)
{
    return BY_REAL(_mm512_set1_ps, _mm512_set1_pd)(*(const Real *)at);
}

INLINED __mmask16 first_words(int count)
{
    return (__mmask16)((1U << (count < LANES ? count : LANES) * REAL_BYTES / 4) - 1);
}

INLINED Vector load_first(const void *at, int count)
{
    return (Vector)_mm512_maskz_loadu_ps(first_words(count), at);
}

INLINED void store_first(void *at, Vector value, int count)
{
    _mm512_mask_storeu_ps(at, first_words(count), (__m512)value);
}

/* Given the choice of forms, GCC moves the sums from register to register. */
INLINED Vector fused_multiply_add(Vector a, Vector b, Vector c)
{
    __asm__(BY_REAL("vfmadd231ps", "vfmadd231pd") " %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
}

#endif
