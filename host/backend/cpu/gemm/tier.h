/* The kernels and register blocks of the processor in hand, as far as OFFLOAD_SIMD allows. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_TIER_H
#define OFFLOAD_BACKEND_CPU_GEMM_TIER_H

#include "backend/cpu/gemm/kernels.h"

typedef struct {
    const TileKernels *kernels;
    int rows, vectors;
} RegisterBlock;

typedef struct {
    const SupportKernels *support;
    const TileKernels *bf16; /* the last block's kernels, on pairs of bf16; or NULL */
    int block_count;
    RegisterBlock blocks[MAX_BLOCKS]; /* the fastest is last */
    int64_t depth;                    /* the most of k that one pass over C takes */
    int64_t cache_bytes;              /* a core's second level */
    int64_t b_percent;                /* of it, for a block of B */
} Tier;

Tier tier_find(void);
/* The same instructions, on float64. */
Tier tier_for_float64(const Tier *narrow);
/* In the same order. */
Blocks tier_block_names(const Tier *tier);

#endif
