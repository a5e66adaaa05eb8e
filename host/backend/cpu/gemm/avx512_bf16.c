/* Tile kernels on AVX512-BF16, whose lanes each hold two bf16 values. */
#define VECTOR_BYTES 64

#include "backend/cpu/gemm/kernels.h"

#if defined __x86_64__ && GEMM_HAS_BF16_KERNELS
#include <immintrin.h>

BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512vl,avx512bf16")
#include "backend/cpu/gemm/vector.h"

INLINED Vector multiply_add(Vector a, Vector b, Vector c)
{
    return _mm512_dpbf16_ps(c, (__m512bh)a, (__m512bh)b);
}

#include "backend/cpu/gemm/tile_kernel.h"

TILES_FOR_32_REGISTERS(DEFINE_TILE)
END_TARGET

const TileKernels avx512_bf16_tiles = {
    .lanes = LANES, .support = &avx512_support, TILES_FOR_32_REGISTERS(LIST_TILE)};
#endif
