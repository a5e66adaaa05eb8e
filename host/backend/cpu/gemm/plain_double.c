/* The float64 kernels for any processor. */
#define GEMM_DOUBLE
#define VECTOR_BYTES 16

#include "backend/cpu/gemm/vector.h"

#define multiply_add(a, b, c) ((a) * (b) + (c))

#include "backend/cpu/gemm/support_kernels.h"
#include "backend/cpu/gemm/tile_kernel.h"

TILES_FOR_16_REGISTERS(DEFINE_TILE)

static const SupportKernels support = SUPPORT_KERNELS(8);
const TileKernels plain_double_tiles = {
    .lanes = LANES, .support = &support, TILES_FOR_16_REGISTERS(LIST_TILE)};
