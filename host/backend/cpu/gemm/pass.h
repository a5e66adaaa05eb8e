/* One pass: a rectangle of C over one stretch of k, on one thread. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_PASS_H
#define OFFLOAD_BACKEND_CPU_GEMM_PASS_H

#include "backend/cpu/gemm/blocking.h"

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
