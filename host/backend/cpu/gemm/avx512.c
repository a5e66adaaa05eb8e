/* The kernels for AVX-512. */
#define SCALAR_HAS_FMA
#define VECTOR_BYTES 64

#include "backend/cpu/gemm/kernels.h"

#if defined __x86_64__
#include <immintrin.h>

BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512vl,fma")
#include "backend/cpu/gemm/vector.h"

#define multiply_add fused_multiply_add

INLINED Totals sum_lanes(const Vector *sums)
{
    const Vector a = sums[0], b = sums[1], c = sums[2], d = sums[3];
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

const TileKernels avx512_tiles = {.lanes = LANES, .support = &avx512_support, TILES(LIST_TILE)};
const SupportKernels avx512_support = SUPPORT_KERNELS(16);
#endif
