/* The float64 kernels for AVX2 with FMA. */
#define GEMM_DOUBLE
#define VECTOR_BYTES 32

#include "backend/cpu/gemm/kernels.h"

#if defined __x86_64__
#include <immintrin.h>

BEGIN_TARGET("avx2,fma")
#include "backend/cpu/gemm/vector.h"

#include "backend/cpu/gemm/support_kernels.h"
#include "backend/cpu/gemm/tile_kernel.h"

TILES_FOR_16_REGISTERS(DEFINE_TILE)
END_TARGET

static const SupportKernels support = SUPPORT_KERNELS(8);
const TileKernels avx2_double_tiles = {
    .lanes = LANES, .support = &support, TILES_FOR_16_REGISTERS(LIST_TILE)};
#endif
