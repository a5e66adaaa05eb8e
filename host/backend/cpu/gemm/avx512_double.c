/* The float64 kernels for AVX-512. */
#define GEMM_DOUBLE
#define VECTOR_BYTES 64

#include "backend/cpu/gemm/kernels.h"

#if defined __x86_64__
#include <immintrin.h>

BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512vl,fma")
#include "backend/cpu/gemm/vector.h"

#define multiply_add fused_multiply_add

#include "backend/cpu/gemm/support_kernels.h"
#include "backend/cpu/gemm/tile_kernel.h"

TILES_FOR_32_REGISTERS(DEFINE_TILE)
END_TARGET

static const SupportKernels support = SUPPORT_KERNELS(16);
const TileKernels avx512_double_tiles = {
    .lanes = LANES, .support = &support, TILES_FOR_32_REGISTERS(LIST_TILE)};
#endif
