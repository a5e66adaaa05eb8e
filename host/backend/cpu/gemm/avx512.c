/* The kernels for AVX-512. */
#define SCALAR_HAS_FMA

#include "backend/cpu/gemm/kernels.h"

#if defined __x86_64__
#include <immintrin.h>
#include <string.h>

BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512vl,fma")
#include "backend/cpu/gemm/vectors_512.h"

/* Given the choice of forms, GCC moves the sums from register to register. */
INLINED Vector multiply_add(Vector a, Vector b, Vector c)
{
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
}

typedef __m128 Quad;

INLINED Vector zip_low(Vector a, Vector b)
{
    const __m512i order = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return _mm512_permutex2var_ps(a, order, b);
}

INLINED Vector zip_high(Vector a, Vector b)
{
    const __m512i order =
        _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    return _mm512_permutex2var_ps(a, order, b);
}

INLINED Quad sum_lanes(Vector a, Vector b, Vector c, Vector d)
{
    const Vector first = _mm512_unpacklo_ps(a, c) + _mm512_unpackhi_ps(a, c);
    const Vector second = _mm512_unpacklo_ps(b, d) + _mm512_unpackhi_ps(b, d);
    const Vector quads = _mm512_unpacklo_ps(first, second) + _mm512_unpackhi_ps(first, second);
    const __m256 half = _mm512_castps512_ps256(quads) + _mm512_extractf32x8_ps(quads, 1);
    return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
}

INLINED Vector load_halves(const Precision precision, const char *at)
{
    const __m256i halves = _mm256_loadu_si256((const __m256i *)at);
    return precision == PRECISION_FP16
               ? _mm512_cvtph_ps(halves)
               : _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16));
}

#include "backend/cpu/gemm/round_bf16.h"

INLINED void store_halves(const Precision precision, char *at, Vector value)
{
    _mm256_storeu_si256((__m256i *)at, precision == PRECISION_FP16
                                           ? _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)
                                           : _mm512_cvtepi32_epi16((__m512i)round_to_bf16(value)));
}

#include "backend/cpu/gemm/support_kernels.h"
#include "backend/cpu/gemm/tile_kernel.h"

/* The last is for a vector times a matrix, which is as fast as B can be read in long runs. */
#define TILES(X) TILES_FOR_32_REGISTERS(X) X(1, 16)
TILES(DEFINE_TILE)
END_TARGET

const TileKernels avx512_tiles = {.lanes = LANES, .packers = &avx512_support, TILES(LIST_TILE)};
const SupportKernels avx512_support = SUPPORT_KERNELS(16);
#endif
