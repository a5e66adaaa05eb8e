/* The kernels for any processor. */
#define VECTOR_BYTES 16

#include "backend/cpu/gemm/vector.h"

INLINED Vector multiply_add(Vector a, Vector b, Vector c)
{
    return a * b + c;
}

#include "backend/cpu/gemm/support_kernels.h"
#include "backend/cpu/gemm/tile_kernel.h"

#define TILES(X) TILES_FOR_16_REGISTERS(X) X(7, 2) X(8, 2)
TILES(DEFINE_TILE)

const TileKernels plain_tiles = {.lanes = LANES, .support = &plain_support, TILES(LIST_TILE)};
const SupportKernels plain_support = SUPPORT_KERNELS(8);
