/* The float64 kernels for NEON. */
#define GEMM_DOUBLE
#define VECTOR_BYTES 16

#include "backend/cpu/gemm/kernels.h"

#if defined __aarch64__
#include "backend/cpu/gemm/vector.h"

#include <arm_neon.h>

#define multiply_add(a, b, c) vfmaq_f64(c, a, b)

#include "backend/cpu/gemm/support_kernels.h"
#include "backend/cpu/gemm/tile_kernel.h"

TILES_FOR_32_REGISTERS(DEFINE_TILE)

static const SupportKernels support = SUPPORT_KERNELS(16);
const TileKernels neon_double_tiles = {
    .lanes = LANES, .support = &support, TILES_FOR_32_REGISTERS(LIST_TILE)};
#endif
