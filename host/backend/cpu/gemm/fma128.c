/* Tile kernels four columns wide, for x86 processors with fused multiply-adds. */
#define VECTOR_BYTES 16

#include "backend/cpu/gemm/kernels.h"

#if defined __x86_64__
#include <immintrin.h>

BEGIN_TARGET("avx2,fma")
#include "backend/cpu/gemm/vector.h"

INLINED Vector multiply_add(Vector a, Vector b, Vector c)
{
    return _mm_fmadd_ps(a, b, c);
}

#include "backend/cpu/gemm/tile_kernel.h"

UP_TO_8_ROWS(DEFINE_TILE, 1)
END_TARGET

const TileKernels fma128_tiles = {
    .lanes = LANES, .support = &plain_support, UP_TO_8_ROWS(LIST_TILE, 1)};
#endif
