/* The dot kernel, for a file that has defined what tile_kernel.h needs, and sum_lanes. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_DOT_KERNEL_H
#define OFFLOAD_BACKEND_CPU_GEMM_DOT_KERNEL_H

#include "backend/cpu/gemm/kernels.h"

enum { TOTALS = sizeof(Totals) / REAL_BYTES };

/* Row by row, with zeros up to a multiple of TOTALS. */
typedef Vector DotSums[DOT_MAX_SIDE * DOT_MAX_SIDE];

INLINED void dot_step(DotSums sums, const Microtile *tile, int64_t k, int count, const int rows,
                      const int columns)
{
    Vector b[DOT_MAX_SIDE];
    UNROLL
    for (int j = 0; j < columns; j++) {
        const char *const at = tile->b + j * tile->b_stride + k * REAL_BYTES;
        b[j] = count == LANES ? load(at) : load_first(at, count);
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        const char *const at = tile->a + r * tile->a_row + k * REAL_BYTES;
        Vector a = count == LANES ? load(at) : load_first(at, count);
        KEEP_IN_REGISTER(a);
        UNROLL
        for (int j = 0; j < columns; j++)
            sums[r * columns + j] = multiply_add(a, b[j], sums[r * columns + j]);
    }
}

INLINED void multiply_dots(const Microtile *tile, const int rows, const int columns)
{
    char *const c = tile->c;
    const int64_t c_row = tile->c_row;
    const bool adds = tile->adds;
    DotSums sums;
    UNROLL
    for (int i = 0; i < DOT_MAX_SIDE * DOT_MAX_SIDE; i++)
        sums[i] = (Vector){0};
    int64_t k = 0;
    for (; k + LANES <= tile->depth; k += LANES)
        dot_step(sums, tile, k, LANES, rows, columns);
    if (k < tile->depth)
        dot_step(sums, tile, k, (int)(tile->depth - k) % LANES, rows, columns);
    UNROLL
    for (int first = 0; first < rows * columns; first += TOTALS) {
        const Totals totals = sum_lanes(sums + first);
        UNROLL
        for (int i = 0; i < TOTALS; i++) {
            Real *const at = (Real *)(c + (first + i) / columns * c_row) + (first + i) % columns;
            if (first + i < rows * columns)
                *at = adds ? *at + totals[i] : totals[i];
        }
    }
}

#define DEFINE_DOTS(rows, columns)                                                                 \
    static void dots_##rows##_by_##columns(const Microtile *tile)                                  \
    {                                                                                              \
        multiply_dots(tile, rows, columns);                                                        \
    }
#define LIST_DOTS(rows, columns) .dots[(rows)-1][(columns)-1] = dots_##rows##_by_##columns,
#define DOTS_OF_ROWS(X, rows) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#define ALL_DOTS(X) DOTS_OF_ROWS(X, 1) DOTS_OF_ROWS(X, 2) DOTS_OF_ROWS(X, 3) DOTS_OF_ROWS(X, 4)

ALL_DOTS(DEFINE_DOTS)

#endif
