#include "backend/cpu/gemm/tier.h"

#include "core/machine.h"

#include <unistd.h>

#define USUAL_CACHE_BYTES (512 * KIB)

static const TileKernels *find_bf16_kernels(void)
{
#if defined __x86_64__ && GEMM_HAS_BF16_KERNELS
    return machine_multiplies_bf16() ? &avx512_bf16_tiles : NULL;
#elif defined __aarch64__ && GEMM_HAS_BF16_KERNELS
    return machine_multiplies_bf16() ? &neon_bf16_tiles : NULL;
#else
    return NULL;
#endif
}

static Tier tier_for(Simd simd)
{
#if defined __x86_64__
    const RegisterBlock four = {&fma128_tiles, 4, 1}, eight = {&avx2_tiles, 8, 1};
    if (simd == SIMD_AVX2)
        return (Tier){&avx2_support, .depth = 512, .block_count = 3,
                      .blocks = {four, eight, {&avx2_tiles, 6, 2}}};
    if (simd == SIMD_AVX512)
        return (Tier){
            &avx512_support, .depth = 512, .block_count = 5,
            .blocks = {
                four, eight, {&avx2_tiles, 6, 2}, {&avx512_tiles, 8, 2}, {&avx512_tiles, 6, 4}}};
#elif defined __aarch64__
    if (simd == SIMD_NEON)
        return (Tier){&neon_support, .depth = 256, .block_count = 3,
                      .blocks = {{&neon_tiles, 4, 1}, {&neon_tiles, 8, 2}, {&neon_tiles, 6, 4}}};
#endif
    (void)simd;
    return (Tier){&plain_support, .depth = 256, .block_count = 3,
                  .blocks = {{&plain_tiles, 4, 1}, {&plain_tiles, 8, 2}, {&plain_tiles, 6, 2}}};
}

Tier tier_find(void)
{
    const Simd simd = machine_simd();
    Tier tier = tier_for(simd);
    tier.b_percent = simd == SIMD_AVX2 ? 60 : 45;
    tier.bf16 = find_bf16_kernels();
#ifdef _SC_LEVEL2_CACHE_SIZE
    tier.cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    tier.cache_bytes = tier.cache_bytes > 0 ? (int64_t)min_u64(tier.cache_bytes, 2 * MIB)
                                            : (int64_t)USUAL_CACHE_BYTES;
    return tier;
}

Tier tier_for_float64(const Tier *narrow)
{
    Tier tier = *narrow;
    tier.depth = 256;
    tier.block_count = 1;
    tier.blocks[0] = (RegisterBlock){&plain_double_tiles, 6, 2};
#if defined __x86_64__
    if (narrow->support != &plain_support)
        tier.blocks[0].kernels = &avx2_double_tiles;
    if (narrow->support == &avx512_support)
        tier.blocks[tier.block_count++] = (RegisterBlock){&avx512_double_tiles, 6, 4};
#elif defined __aarch64__
    if (narrow->support == &neon_support)
        tier.blocks[0] = (RegisterBlock){&neon_double_tiles, 6, 4};
#endif
    tier.support = tier.blocks[tier.block_count - 1].kernels->packers;
    return tier;
}

Blocks tier_block_names(const Tier *tier)
{
    Blocks names = {0};
    for (const RegisterBlock *block = tier->blocks; block < tier->blocks + tier->block_count;
         block++)
        blocks_add(&names, block->rows, block->vectors * block->kernels->lanes);
    return names;
}
