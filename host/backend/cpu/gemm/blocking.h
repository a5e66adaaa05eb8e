/* How one form of product is cut up for the registers, the caches and the threads.
 *
 * C's first columns go to tile kernels, and the rest to dot kernels. k is taken `depth`
 * at a time: each such pass sums from zero, and the passes are added in order. These choices come
 * from the form alone, and nothing else here affects a result. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_BLOCKING_H
#define OFFLOAD_BACKEND_CPU_GEMM_BLOCKING_H

#include "backend/cpu/gemm/kernels.h"

typedef struct {
    const TileKernels *kernels;
    int rows, vectors;
} RegisterBlock;

typedef struct {
    const TileKernels *bf16; /* the last block's kernels, on pairs of bf16; or NULL */
    int block_count;
    RegisterBlock blocks[MAX_BLOCKS]; /* the fastest is last */
    int64_t depth;                    /* the most of k that one pass over C takes */
    int64_t cache_bytes;              /* a core's second level */
    int64_t b_percent;                /* of it, for a block of B */
} Tier;

/* The kernels and register blocks of the processor in hand, as far as OFFLOAD_SIMD allows. */
Tier tier_find(void);
/* In the same order. */
Blocks tier_block_names(const Tier *tier);

/* Rows that are packed, multiplied and finished together: whole blocks, and whole vectors. */
enum { GROUP_ROWS = 48 };

/* Into how many parts threads cut each side. */
typedef struct {
    int64_t rows, columns, passes;
} Split;

typedef struct {
    GemmForm form;
    const SupportKernels *support;
    RegisterBlock block;
    int64_t size; /* of the kernels' elements */
    bool pads;    /* edges take the whole block too */
    bool pairs;   /* the tile kernels take pairs of bf16 */
    enum { DOTS_NOWHERE, DOTS_AFTER_WHOLE_VECTORS, DOTS_EVERYWHERE } dots;
    int64_t depth;
    int64_t panel_columns; /* a block's */
    int64_t most_columns;  /* of a task, so that its part of B stays in the cache; whole panels */
    int64_t most_rows;     /* of a task */
    bool packs_a;          /* or else the kernels read it where it is */
    enum { PACKS_B_ALWAYS, PACKS_B_UNLESS_COMPACT, PACKS_B_NEVER } packs_b;
    Split split;
} Blocking;

/* Refuses an unknown block. */
Status blocking_choose(const Tier *tier, const GemmForm *form, int threads, Blocking *blocking,
                       GemmPlan *plan);

/* Of the columns from `first` on, how many go to tile kernels in a launch that has `n`. */
static inline int64_t blocking_tile_columns(const Blocking *blocking, int64_t first, int64_t count,
                                            int64_t n)
{
    if (blocking->dots == DOTS_NOWHERE)
        return count;
    const int64_t end = blocking->dots == DOTS_EVERYWHERE ? 0 : n & -blocking->block.kernels->lanes;
    return end <= first ? 0 : end - first < count ? end - first : count;
}

/* One pass: a rectangle of C over one stretch of k, on one thread. */

typedef struct {
    const Blocking *blocking;
    Stored a, b; /* whole, as the form has them */
    int64_t first_step, depth;
    int64_t first_column; /* starts a panel */
    int64_t columns, tile_columns;
    int64_t columns_in_place; /* the first so many, whose B is not packed */
    char *packed_b;           /* pass_b_bytes of them */
    char *packed_a;           /* pass_a_bytes of them */
} GemmPass;

/* A panel of B that starts at column j of a pass is at pass_b_bytes(blocking, j) of its packing.
 */
int64_t pass_b_bytes(const Blocking *blocking, int64_t columns);
int64_t pass_a_bytes(const Blocking *blocking);

/* From the members before it. */
int64_t pass_columns_in_place(const GemmPass *pass);
/* Packs whatever of B the kernels do not read in place. */
void pass_pack_b(const GemmPass *pass);

/* Sets, or adds to, the sums of up to GROUP_ROWS rows. */
void pass_multiply(const GemmPass *pass, int64_t first_row, int64_t rows, char *sums,
                   int64_t sums_row_bytes, bool adds);

#endif
