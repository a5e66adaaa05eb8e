#include "backend/cpu/gemm/blocking.h"

#include "core/machine.h"

#include <unistd.h>

#define USUAL_CACHE_BYTES (512 * KIB)

static Tier tier_for(Simd simd)
{
#if defined __x86_64__
    const RegisterBlock four = {&fma128_tiles, 4, 1}, eight = {&avx2_tiles, 8, 1};
    if (simd == SIMD_AVX2)
        return (Tier){.depth = 512, .block_count = 3, .blocks = {four, eight, {&avx2_tiles, 6, 2}}};
    if (simd == SIMD_AVX512)
        return (Tier){
            .depth = 512,
            .block_count = 5,
            .blocks = {
                four, eight, {&avx2_tiles, 6, 2}, {&avx512_tiles, 8, 2}, {&avx512_tiles, 6, 4}}};
#elif defined __aarch64__
    if (simd == SIMD_NEON)
        return (Tier){.depth = 256,
                      .block_count = 3,
                      .blocks = {{&neon_tiles, 4, 1}, {&neon_tiles, 8, 2}, {&neon_tiles, 6, 4}}};
#endif
    (void)simd;
    return (Tier){.depth = 256,
                  .block_count = 3,
                  .blocks = {{&plain_tiles, 4, 1}, {&plain_tiles, 8, 2}, {&plain_tiles, 6, 2}}};
}

Tier tier_find(void)
{
    const Simd simd = machine_simd();
    Tier tier = tier_for(simd);
    tier.b_percent = simd == SIMD_AVX2 ? 60 : 45;
#if defined __x86_64__ && GEMM_HAS_BF16_KERNELS
    tier.bf16 = machine_multiplies_bf16() ? &avx512_bf16_tiles : NULL;
#elif defined __aarch64__ && GEMM_HAS_BF16_KERNELS
    tier.bf16 = machine_multiplies_bf16() ? &neon_bf16_tiles : NULL;
#endif
#ifdef _SC_LEVEL2_CACHE_SIZE
    tier.cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    tier.cache_bytes = tier.cache_bytes > 0 ? (int64_t)min_u64(tier.cache_bytes, 2 * MIB)
                                            : (int64_t)USUAL_CACHE_BYTES;
    return tier;
}

/* The same instructions, on float64. */
static Tier tier_for_float64(Tier tier)
{
    const TileKernels *narrow = tier.blocks[tier.block_count - 1].kernels;
    tier.depth = 256;
    tier.block_count = 1;
    tier.blocks[0] = (RegisterBlock){&plain_double_tiles, 6, 2};
#if defined __x86_64__
    if (narrow != &plain_tiles)
        tier.blocks[0].kernels = &avx2_double_tiles;
    if (narrow == &avx512_tiles)
        tier.blocks[tier.block_count++] = (RegisterBlock){&avx512_double_tiles, 6, 4};
#elif defined __aarch64__
    if (narrow == &neon_tiles)
        tier.blocks[0] = (RegisterBlock){&neon_double_tiles, 6, 4};
#endif
    (void)narrow;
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

/* Costs are in the time of one vector multiply-add. */
#define LANE_SUM_COST 5.0   /* of adding up a dot product's lanes, and storing it */
#define FETCH_COST 6.0      /* of bringing a vector of an operand to a core */
#define PARTIAL_COST 12.0   /* of handing a vector of a pass's sums to another core */
#define CONTESTED_COST 24.0 /* of writing a vector that another core keeps fetching */
#define SHARING_COST 6000.0 /* of starting and awaiting the other threads */

enum {
    DEPTH_MULTIPLE = 16,
    DOT_DEPTH_BYTES = 8192,
    /* Rows that use each vector of B too few times to repay packing it. */
    FEW_ROWS = 12,
    /* Of a large B that is read in place: the streams that a prefetcher follows, and their length.
     */
    STREAMED_DEPTH = 16,
    STREAMED_COLUMNS = 4096,
    SHORT_ROW = 256,
    /* Of a transposed A, so many rows stay in the first-level cache when it is read in place. */
    SHALLOW_DEPTH = 128,
    MOST_WIDE_SUM_ROWS = 960,
};
#define MOST_PARTIAL_SUMS ((uint64_t)1 << 20)

static void choose_dots(Blocking *blocking)
{
    const GemmForm *form = &blocking->form;
    const uint64_t lanes = (uint64_t)blocking->block.kernels->lanes, rest = form->n % lanes;
    const double dot = (double)divide_up(form->k, lanes) + LANE_SUM_COST;
    if (form->transpose_b && !form->constant_b && form->m <= DOT_MAX_SIDE && form->k >= lanes)
        blocking->dots = DOTS_EVERYWHERE;
    else if (rest && (double)rest * dot < (double)form->k)
        blocking->dots = form->n < lanes ? DOTS_EVERYWHERE : DOTS_AFTER_WHOLE_VECTORS;
}

static void fit_block(const Tier *tier, int threads, Blocking *blocking)
{
    const GemmForm *form = &blocking->form;
    RegisterBlock *block = &blocking->block;
    /* Rows of half a vector or less take narrower vectors. */
    for (int i = tier->block_count; i-- && blocking->dots == DOTS_NOWHERE && !blocking->pairs;) {
        const TileKernels *narrower = tier->blocks[i].kernels;
        if (narrower->lanes < block->kernels->lanes && form->n <= (uint64_t)narrower->lanes) {
            *block = (RegisterBlock){narrower, (int)min_u64(form->m, TILE_MAX_ROWS), 1};
        }
    }
    if (block->vectors == 1)
        return;
    /* Few rows take a wider block, and few columns a taller one, to keep the sums many. The widest
     * must leave a panel for each thread. */
    const uint64_t lanes = (uint64_t)block->kernels->lanes;
    if (form->m < (uint64_t)block->rows) {
        block->rows = (int)form->m;
        const bool is_wide = form->n >= TILE_MAX_VECTORS * lanes * (uint64_t)threads;
        for (block->vectors = is_wide ? TILE_MAX_VECTORS : TILE_MAX_VECTORS / 2;
             !block->kernels->tiles[block->rows - 1][block->vectors - 1];)
            block->vectors--;
    }
    const uint64_t across = divide_up(form->n - (blocking->dots ? form->n % lanes : 0), lanes);
    const uint64_t panels = divide_up(across, (uint64_t)block->vectors);
    const uint64_t vectors = panels ? divide_up(across, panels) : 1;
    if (vectors < (uint64_t)block->vectors && block->kernels->tiles[TILE_MAX_ROWS - 1][vectors - 1])
        *block =
            (RegisterBlock){block->kernels, (int)min_u64(form->m, TILE_MAX_ROWS), (int)vectors};
}

static Status choose_block(const Tier *tier, int threads, Blocking *blocking)
{
    const GemmForm *form = &blocking->form;
    int index = NO_BLOCK;
    if (form->block || form->preferred_block) {
        const Blocks names = tier_block_names(tier);
        TRY(blocks_choose(&names, form, &index));
    }
    RegisterBlock *block = &blocking->block;
    *block = tier->blocks[form->block ? index : tier->block_count - 1];
    blocking->pads = form->block != NULL;
    blocking->pairs = form->precision == PRECISION_BF16 && tier->bf16 &&
                      tier->bf16->lanes == block->kernels->lanes;
    if (blocking->pairs)
        block->kernels = tier->bf16;
    if (blocking->pads)
        return STATUS_OK;
    choose_dots(blocking);
    /* Every block sums a pass in one chain, but dot products and pairs depend on its lanes. */
    if (index != NO_BLOCK && blocking->dots == DOTS_NOWHERE && !blocking->pairs)
        *block = tier->blocks[index];
    fit_block(tier, threads, blocking);
    return STATUS_OK;
}

static void choose_cache_blocks(const Tier *tier, Blocking *blocking)
{
    const GemmForm *form = &blocking->form;
    const uint64_t size = (uint64_t)blocking->size;
    const bool widened = precision_size(form->precision) < size;
    blocking->panel_columns = blocking->block.vectors * blocking->block.kernels->lanes;
    if (widened || form->transpose_b || form->constant_b || blocking->pads)
        blocking->packs_b = PACKS_B_ALWAYS;
    else
        blocking->packs_b = form->m > FEW_ROWS ? PACKS_B_UNLESS_COMPACT : PACKS_B_NEVER;
    const bool streams = blocking->packs_b == PACKS_B_NEVER && form->n > SHORT_ROW &&
                         (double)form->n * (double)form->k > (double)tier->cache_bytes;
    uint64_t depth = blocking->dots == DOTS_EVERYWHERE && !form->transpose_a
                         ? DOT_DEPTH_BYTES / size
                         : (uint64_t)tier->depth;
    depth = streams ? STREAMED_DEPTH : depth;
    /* A few weighted sums of B's rows are best shared by those rows, as whatever wrote B was. */
    if (form->transpose_a && form->m <= FEW_ROWS && form->k >= SHALLOW_DEPTH)
        depth = min_u64(depth, divide_up(form->k, 2));
    depth = round_up(divide_up(form->k, divide_up(form->k, depth)), DEPTH_MULTIPLE);
    blocking->depth = (int64_t)depth;
    blocking->packs_a =
        widened || (form->transpose_a && (depth > SHALLOW_DEPTH || blocking->dots != DOTS_NOWHERE));
    const uint64_t fitting = (uint64_t)(tier->cache_bytes * tier->b_percent / 100) / size / depth;
    const uint64_t panels = min_u64(fitting, STREAMED_COLUMNS) / (uint64_t)blocking->panel_columns;
    blocking->most_columns = (int64_t)max_u64(panels, 1) * blocking->panel_columns;
    blocking->most_rows =
        !gemm_outputs_sums(form) && form->k > depth ? MOST_WIDE_SUM_ROWS : INT64_MAX;
}

/* Of the slowest thread. */
static double cost_of(const Blocking *blocking, Split split)
{
    const GemmForm *form = &blocking->form;
    const double lanes = blocking->block.kernels->lanes;
    const uint64_t panel = (uint64_t)blocking->panel_columns, depth = (uint64_t)blocking->depth;
    const uint64_t passes = divide_up(form->k, depth);
    const uint64_t columns =
        min_u64(form->n, divide_up(divide_up(form->n, panel), (uint64_t)split.columns) * panel);
    const double m = (double)divide_up(form->m, (uint64_t)split.rows), n = (double)columns;
    const double k = (double)min_u64(form->k, divide_up(passes, (uint64_t)split.passes) * depth);
    const double a_reads = (double)divide_up(columns, (uint64_t)blocking->most_columns);
    /* An operand that several threads read is likely to be in another's cache. */
    const double fetched = m * (a_reads + (split.columns > 1)) + n * (1 + (split.rows > 1));
    double cost = m * n * k + FETCH_COST * (k * fetched + m * n);
    /* Prefetchers run on past a short row's end, into lines that another thread is writing. */
    if (split.columns > 1 && columns < SHORT_ROW)
        cost += CONTESTED_COST * m * n;
    if (split.passes > 1)
        cost += PARTIAL_COST * m * n * (double)passes / (double)split.passes;
    return cost / lanes + (split.rows * split.columns * split.passes > 1 ? SHARING_COST : 0);
}

/* Tries all the threads, half of them, and so on. */
static void choose_split(Blocking *blocking, int threads)
{
    const GemmForm *form = &blocking->form;
    const uint64_t passes = divide_up(form->k, (uint64_t)blocking->depth);
    const bool may_split_k =
        (double)form->m * (double)round_up(form->n, DEPTH_MULTIPLE) * (double)passes <=
        MOST_PARTIAL_SUMS;
    blocking->split = (Split){1, 1, 1};
    double least = cost_of(blocking, blocking->split);
    for (; threads > 1; threads /= 2) {
        for (int64_t rows = 1; rows <= threads; rows++) {
            for (int along_k = 0; along_k <= (may_split_k && rows == 1); along_k++) {
                const Split split = along_k ? (Split){1, 1, (int64_t)min_u64(passes, threads)}
                                            : (Split){rows, threads / rows, 1};
                const double cost = cost_of(blocking, split);
                if (cost < least) {
                    least = cost;
                    blocking->split = split;
                }
            }
        }
    }
}

static GemmPlan describe(const Blocking *blocking)
{
    const GemmForm *form = &blocking->form;
    const RegisterBlock *block = &blocking->block;
    const uint64_t lanes = (uint64_t)block->kernels->lanes;
    const uint64_t tiled =
        (uint64_t)blocking_tile_columns(blocking, 0, (int64_t)form->n, (int64_t)form->n);
    const uint64_t rows = round_up(form->m, blocking->pads ? (uint64_t)block->rows : 1);
    const uint64_t columns =
        round_up(tiled, blocking->pads ? (uint64_t)blocking->panel_columns : lanes);
    GemmPlan plan = {.multiply_adds =
                         (double)rows *
                         ((double)columns * (double)round_up(form->k, 1 + blocking->pairs) +
                          (double)(form->n - tiled) * (double)round_up(form->k, lanes)),
                     .native = form->precision == precision_of_sums(form->precision) ||
                               (blocking->pairs && tiled),
                     .depth_step = (uint64_t)blocking->depth};
    if (tiled)
        block_name(plan.block, block->rows,
                   (int)min_u64(columns, (uint64_t)blocking->panel_columns));
    else
        block_name(plan.block, (int)min_u64(form->m, DOT_MAX_SIDE),
                   (int)min_u64(form->n, DOT_MAX_SIDE));
    return plan;
}

Status blocking_choose(const Tier *tier, const GemmForm *form, int threads, Blocking *blocking,
                       GemmPlan *plan)
{
    Tier wide;
    if (form->precision == PRECISION_FP64) {
        wide = tier_for_float64(*tier);
        tier = &wide;
    }
    *blocking = (Blocking){.form = *form,
                           .support = tier->blocks[tier->block_count - 1].kernels->support,
                           .size = (int64_t)precision_size(precision_of_sums(form->precision))};
    TRY(choose_block(tier, threads, blocking));
    blocking->form.block = blocking->form.preferred_block = NULL;
    choose_cache_blocks(tier, blocking);
    choose_split(blocking, threads);
    blocking->form.constant_b &= !form->b_in_pieces;
    *plan = describe(blocking);
    return STATUS_OK;
}
