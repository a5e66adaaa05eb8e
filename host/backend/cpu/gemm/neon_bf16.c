/* Tile kernels on Arm's BFDOT, whose lanes each hold two bf16 values. */
#define VECTOR_BYTES 16

#include "backend/cpu/gemm/kernels.h"

#if defined __aarch64__ && GEMM_HAS_BF16_KERNELS
#include "backend/cpu/gemm/vector.h"

/* Compilers disagree on how to ask for the intrinsic in one file alone. */
INLINED Vector multiply_add(Vector a, Vector b, Vector c)
{
    __asm__(".arch armv8.2-a+bf16\n\tbfdot %0.4s, %1.8h, %2.8h" : "+w"(c) : "w"(a), "w"(b));
    return c;
}

#include "backend/cpu/gemm/tile_kernel.h"

TILES_FOR_32_REGISTERS(DEFINE_TILE)

const TileKernels neon_bf16_tiles = {
    .lanes = LANES, .support = &neon_support, TILES_FOR_32_REGISTERS(LIST_TILE)};
#endif
