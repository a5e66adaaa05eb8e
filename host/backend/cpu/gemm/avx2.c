/* The kernels for AVX2 with FMA, which F16C always comes with. */
#define SCALAR_HAS_FMA
#define VECTOR_BYTES 32

#include "backend/cpu/gemm/kernels.h"

#if defined __x86_64__
#include <immintrin.h>

BEGIN_TARGET("avx2,fma,f16c")
#include "backend/cpu/gemm/vector.h"

INLINED Totals sum_lanes(const Vector *sums)
{
    const Vector a = sums[0], b = sums[1], c = sums[2], d = sums[3];
    const Vector first = _mm256_unpacklo_ps(a, c) + _mm256_unpackhi_ps(a, c);
    const Vector second = _mm256_unpacklo_ps(b, d) + _mm256_unpackhi_ps(b, d);
    const Vector quads = _mm256_unpacklo_ps(first, second) + _mm256_unpackhi_ps(first, second);
    return _mm256_castps256_ps128(quads) + _mm256_extractf128_ps(quads, 1);
}

INLINED Vector load_halves(const Precision precision, const char *at)
{
    const __m128i halves = _mm_loadu_si128((const __m128i *)at);
    return precision == PRECISION_FP16
               ? _mm256_cvtph_ps(halves)
               : _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}

INLINED void store_halves(const Precision precision, char *at, Vector value)
{
    const __m256i wide = (__m256i)round_to_bf16(value);
    _mm_storeu_si128((__m128i *)at, precision == PRECISION_FP16
                                        ? _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)
                                        : _mm_packus_epi32(_mm256_castsi256_si128(wide),
                                                           _mm256_extracti128_si256(wide, 1)));
}

#include "backend/cpu/gemm/support_kernels.h"
#include "backend/cpu/gemm/tile_kernel.h"

TILES_FOR_16_REGISTERS(DEFINE_TILE)
END_TARGET

static const SupportKernels support = SUPPORT_KERNELS(8);
const TileKernels avx2_tiles = {
    .lanes = LANES, .support = &support, TILES_FOR_16_REGISTERS(LIST_TILE)};
#endif
