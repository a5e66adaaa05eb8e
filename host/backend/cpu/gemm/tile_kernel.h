/* The tile kernel, for a file that has included vector.h and defined load_first,
 * store_first, broadcast and multiply_add. That file makes the sizes that fit its registers with
 * DEFINE_TILE, and lists them with LIST_TILE. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_TILE_KERNEL_H
#define OFFLOAD_BACKEND_CPU_GEMM_TILE_KERNEL_H

#include "backend/cpu/gemm/kernels.h"

enum { STEPS_AT_ONCE = 4, LINE_BYTES = 64 };
/* A kernel this low waits for B, and has no loads to spare for the next rows of A. */
enum { FEW_TILE_ROWS = 2 };

/* Or the compiler derives a pointer for each row and step, and runs out of registers. */
#define HIDE_POINTER(pointer) __asm__("" : "+r"(pointer))

typedef Vector TileSums[TILE_MAX_ROWS][TILE_MAX_VECTORS];

/* A pointer for every three rows keeps each address within one addressing mode. */
typedef struct {
    const char *a[(TILE_MAX_ROWS + 2) / 3], *b;
    int64_t a_row, a_step, b_step;
} TileWalk;

INLINED void tile_step(TileSums sums, TileWalk *walk, const int rows, const int vectors)
{
    Vector b[TILE_MAX_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        const Vector a = broadcast(walk->a[r / 3] + r % 3 * walk->a_row);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            if (vectors == TILE_MAX_VECTORS)
                __builtin_prefetch(walk->b + v * VECTOR_BYTES + STEPS_AT_ONCE * walk->b_step);
            if (r == 0)
                b[v] = load(walk->b + v * VECTOR_BYTES);
            sums[r][v] = multiply_add(a, b[v], sums[r][v]);
        }
    }
    UNROLL
    for (int i = 0; 3 * i < rows; i++) {
        walk->a[i] += walk->a_step;
        HIDE_POINTER(walk->a[i]);
    }
    walk->b += walk->b_step;
    HIDE_POINTER(walk->b);
}

INLINED void store_whole(TileSums sums, const Microtile *tile, const int rows, const int vectors,
                         const bool adds)
{
    char *c = tile->c;
    const int64_t c_row = tile->c_row;
    UNROLL
    for (int r = 0; r < rows; r++, c += c_row) {
        HIDE_POINTER(c);
        UNROLL
        for (int v = 0; v < vectors; v++)
            store(c + v * VECTOR_BYTES,
                  adds ? load(c + v * VECTOR_BYTES) + sums[r][v] : sums[r][v]);
    }
}

static __attribute__((noinline)) void store_part(const Microtile *tile, const Vector *sums,
                                                 int vectors)
{
    for (int r = 0; r < tile->rows; r++) {
        const Vector *sum = sums + r * vectors;
        char *at = tile->c + r * tile->c_row;
        for (int count = tile->columns; count > 0; count -= LANES, at += VECTOR_BYTES, sum++)
            store_first(at, tile->adds ? load_first(at, count) + *sum : *sum, count);
    }
}

INLINED void multiply_tile(const Microtile *tile, const int rows, const int vectors)
{
    TileSums sums;
    TileWalk walk = {
        .b = tile->b, .a_row = tile->a_row, .a_step = tile->a_step, .b_step = tile->b_stride};
    const char *c = tile->c;
    UNROLL
    for (int r = 0; r < rows; r++, c += tile->c_row) {
        if (r % 3 == 0)
            walk.a[r / 3] = tile->a + r * tile->a_row;
        HIDE_POINTER(c);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = (Vector){0};
            if (v * VECTOR_BYTES % LINE_BYTES == 0)
                __builtin_prefetch(c + v * VECTOR_BYTES, 1);
        }
    }
    const char *upcoming = tile->upcoming;
    for (const char *end = upcoming + (tile->depth & -STEPS_AT_ONCE) * REAL_BYTES; upcoming != end;
         upcoming += STEPS_AT_ONCE * REAL_BYTES) {
        if (rows > FEW_TILE_ROWS)
            __builtin_prefetch(upcoming, 0, 2);
        UNROLL
        for (int step = 0; step < STEPS_AT_ONCE; step++)
            tile_step(sums, &walk, rows, vectors);
    }
    for (int64_t left = tile->depth & (STEPS_AT_ONCE - 1); left; left--)
        tile_step(sums, &walk, rows, vectors);

    if (tile->rows < rows || tile->columns < vectors * LANES) {
        Vector spilled[TILE_MAX_ROWS * TILE_MAX_VECTORS];
        UNROLL
        for (int r = 0; r < rows; r++) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                spilled[r * vectors + v] = sums[r][v];
        }
        store_part(tile, spilled, vectors);
    } else if (tile->adds) {
        store_whole(sums, tile, rows, vectors, true);
    } else {
        store_whole(sums, tile, rows, vectors, false);
    }
}

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void tile_##rows##_by_##vectors(const Microtile *tile)                                  \
    {                                                                                              \
        multiply_tile(tile, rows, vectors);                                                        \
    }
#define LIST_TILE(rows, vectors) .tiles[(rows)-1][(vectors)-1] = tile_##rows##_by_##vectors,

#define UP_TO_2_ROWS(X, vectors) X(1, vectors) X(2, vectors)
#define UP_TO_6_ROWS(X, vectors)                                                                   \
    UP_TO_2_ROWS(X, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#define UP_TO_8_ROWS(X, vectors) UP_TO_6_ROWS(X, vectors) X(7, vectors) X(8, vectors)
#define TILES_FOR_16_REGISTERS(X) UP_TO_8_ROWS(X, 1) UP_TO_6_ROWS(X, 2) UP_TO_2_ROWS(X, 4) X(1, 8)
#define TILES_FOR_32_REGISTERS(X)                                                                  \
    UP_TO_8_ROWS(X, 1) UP_TO_8_ROWS(X, 2) UP_TO_8_ROWS(X, 3) UP_TO_6_ROWS(X, 4) UP_TO_2_ROWS(X, 8)

#endif
