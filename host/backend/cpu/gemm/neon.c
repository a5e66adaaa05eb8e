/* The kernels for NEON. */
#define SCALAR_HAS_FMA
#define VECTOR_BYTES 16

#include "backend/cpu/gemm/kernels.h"

#if defined __aarch64__
#include "backend/cpu/gemm/vector.h"

#include <arm_neon.h>

INLINED Vector multiply_add(Vector a, Vector b, Vector c)
{
    return (Vector)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

#include "backend/cpu/gemm/support_kernels.h"
#include "backend/cpu/gemm/tile_kernel.h"

TILES_FOR_32_REGISTERS(DEFINE_TILE)

const TileKernels neon_tiles = {
    .lanes = LANES, .support = &neon_support, TILES_FOR_32_REGISTERS(LIST_TILE)};
const SupportKernels neon_support = SUPPORT_KERNELS(16);
#endif
