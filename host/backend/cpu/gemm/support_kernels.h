/* Everything in a SupportKernels, for a file that has defined what tile_kernel.h
 * needs, sum_lanes, and for float32, load_halves and store_halves of whole vectors. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_SUPPORT_KERNELS_H
#define OFFLOAD_BACKEND_CPU_GEMM_SUPPORT_KERNELS_H

#include "backend/cpu/gemm/kernels.h"

/* The dot kernels. */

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

/* Vectors to and from the stored formats, and the two Packers. */

#ifdef GEMM_DOUBLE
INLINED Vector load_stored(const Precision precision, const char *at, int64_t count)
{
    (void)precision;
    return count >= LANES ? load(at) : load_first(at, (int)count);
}

#define FOR_PRECISION(precision, function, ...) function(PRECISION_FP64, __VA_ARGS__)
#else
/* Both touch only `count` elements, if that is less than a vector; the other lanes load as 0. */
INLINED Vector load_stored(const Precision precision, const char *at, int64_t count)
{
    if (precision == PRECISION_FP32)
        return count >= LANES ? load(at) : load_first(at, (int)count);
    if (count >= LANES)
        return load_halves(precision, at);
    char halves[2 * LANES] = {0};
    memcpy(halves, at, 2 * (size_t)count);
    return load_halves(precision, halves);
}

INLINED void store_stored(const Precision precision, char *at, Vector value, int64_t count)
{
    char halves[2 * LANES];
    if (precision == PRECISION_FP32 && count >= LANES) {
        store(at, value);
    } else if (precision == PRECISION_FP32) {
        store_first(at, value, (int)count);
    } else if (count >= LANES) {
        store_halves(precision, at, value);
    } else {
        store_halves(precision, halves, value);
        memcpy(at, halves, 2 * (size_t)count);
    }
}

/* Calls function(precision, ...) with a constant for the precision, so that it is compiled for
 * each.
 */
#define FOR_PRECISION(precision, function, ...)                                                    \
    ((precision) == PRECISION_FP32   ? function(PRECISION_FP32, __VA_ARGS__)                       \
     : (precision) == PRECISION_FP16 ? function(PRECISION_FP16, __VA_ARGS__)                       \
                                     : function(PRECISION_BF16, __VA_ARGS__))
#endif

/* Up to so many columns, moving elements one by one is quicker than turning whole squares. */
enum { FEW_COLUMNS = 3 };

INLINED void copy_as(const Precision precision, char *to, int64_t to_row, Stored from, int64_t rows,
                     int64_t columns)
{
    const int64_t size = (int64_t)precision_size(precision);
    for (int64_t row = 0; row < rows; row++, to += to_row, from.data += from.row_bytes) {
        int64_t j = 0;
        for (; j + LANES <= columns; j += LANES) {
            Vector value = load_stored(precision, from.data + j * size, LANES);
            KEEP_IN_REGISTER(value); /* or this loop becomes a call to memcpy */
            store(to + j * REAL_BYTES, value);
        }
        if (j < columns)
            store(to + j * REAL_BYTES,
                  load_stored(precision, from.data + j * size, (columns - j) % LANES));
    }
}

static void pack_copy(char *to, int64_t to_row, Stored from, int64_t rows, int64_t columns)
{
    FOR_PRECISION(from.precision, copy_as, to, to_row, from, rows, columns);
}

/* log2(LANES) perfect shuffles turn a square. */
INLINED void turn_square(Vector square[LANES])
{
    UNROLL
    for (int pass = 0; pass < __builtin_ctz(LANES); pass++) {
        Vector next[LANES];
        UNROLL
        for (int i = 0; i < LANES / 2; i++) {
            next[2 * i] = zip_low(square[i], square[i + LANES / 2]);
            next[2 * i + 1] = zip_high(square[i], square[i + LANES / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++)
            square[i] = next[i];
    }
}

INLINED void transpose_square(const Precision precision, char *to, int64_t to_row, Stored from,
                              int64_t columns)
{
    Vector square[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        square[i] = load_stored(precision, from.data + i * from.row_bytes, LANES);
    turn_square(square);
    UNROLL
    for (int i = 0; i < LANES; i++) {
        if (i < columns)
            store(to + i * to_row, square[i]);
    }
}

static void transpose_edge(char *to, int64_t to_row, Stored from, int64_t rows, int64_t columns)
{
    Vector square[LANES];
    rows = rows < LANES ? rows : LANES;
    columns = columns < LANES ? columns : LANES;
    pack_copy((char *)square, VECTOR_BYTES, from, rows, columns);
    for (int64_t row = rows; row < LANES; row++)
        square[row] = (Vector){0};
    transpose_square(REAL_PRECISION, to, to_row,
                     (Stored){(const char *)square, sizeof(Vector), REAL_PRECISION}, columns);
}

INLINED void transpose_as(const Precision precision, char *to, int64_t to_row, Stored from,
                          int64_t rows, int64_t columns)
{
    for (int64_t row = 0; row < rows; row += LANES) {
        for (int64_t j = 0; j < columns; j += LANES) {
            Stored square = from;
            square.data += row * from.row_bytes + j * (int64_t)precision_size(precision);
            if (row + LANES <= rows && j + LANES <= columns)
                transpose_square(precision, to + j * to_row + row * REAL_BYTES, to_row, square,
                                 LANES);
            else
                transpose_edge(to + j * to_row + row * REAL_BYTES, to_row, square, rows - row,
                               columns - j);
        }
    }
}

INLINED void gather_column(Real *restrict to, const Real *restrict from, const int64_t stride,
                           int64_t rows)
{
    for (int64_t row = 0; row < rows; row++)
        to[row] = from[row * stride];
}

static void transpose_few(char *to, int64_t to_row, Stored from, int64_t rows, int64_t columns)
{
    const int64_t stride = from.row_bytes / REAL_BYTES;
    for (int64_t j = 0; j < columns; j++, to += to_row) {
        const Real *const column = (const Real *)from.data + j;
        store(to + (rows - 1) / LANES * VECTOR_BYTES, (Vector){0});
        /* The compiler makes shuffles of a short, constant stride. */
        if (stride == 1)
            gather_column((Real *)to, column, 1, rows);
        else if (stride == 2)
            gather_column((Real *)to, column, 2, rows);
        else
            gather_column((Real *)to, column, stride, rows);
    }
}

static void pack_transpose(char *to, int64_t to_row, Stored from, int64_t rows, int64_t columns)
{
    if (from.precision == REAL_PRECISION && columns <= FEW_COLUMNS)
        transpose_few(to, to_row, from, rows, columns);
    else
        FOR_PRECISION(from.precision, transpose_as, to, to_row, from, rows, columns);
}

#ifndef GEMM_DOUBLE
#include "backend/cpu/gemm/finish_kernel.h"
#endif

static void add_sums(void *restrict sums, const void *restrict more, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((Real *)sums)[i] += ((const Real *)more)[i];
}

#define SUPPORT_KERNELS(sums)                                                                      \
    {                                                                                              \
        .dot_sums = (sums), .copy = pack_copy, .transpose = pack_transpose, .add = add_sums,       \
        .finish = BY_REAL(finish, NULL), ALL_DOTS(LIST_DOTS)                                       \
    }

#endif
