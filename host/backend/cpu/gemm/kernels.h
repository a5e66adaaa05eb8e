/* What an instruction set supplies to the blocking driver. A set of kernels works on one type of
 * element: float32, pairs of bf16 in its place, or float64. Strides are in bytes. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_KERNELS_H
#define OFFLOAD_BACKEND_CPU_GEMM_KERNELS_H

#include "backend/gemm.h"
#include "core/target.h"

enum { TILE_MAX_ROWS = 8, TILE_MAX_VECTORS = 16, DOT_MAX_SIDE = 4 };

/* A few rows and columns of C, summed from zero over `depth` and then stored, or added to C. An
 * element's sum does not depend on the kernel's size, nor on its place in the tile. */
typedef struct {
    const char *a, *b;
    char *c;
    int64_t a_row, a_step; /* from one row of A to the next, and from one k to the next */
    int64_t b_stride; /* a tile kernel's from one k to the next; a dot kernel's between columns */
    int64_t c_row;
    int64_t depth;
    int rows, columns; /* that a tile kernel stores; it reads and computes its whole size */
    bool adds;
    const char *upcoming; /* `depth` elements that a tile kernel fetches towards the cache */
} Microtile;

typedef void Microkernel(const Microtile *tile);

/* Elements as the caller stores them. */
typedef struct {
    const char *data;
    int64_t row_bytes;
    Precision precision;
} Stored;

/* Widens `rows` × `columns` elements into `to`, whose rows it fills with zeros to whole vectors. */
typedef void Packer(char *to, int64_t to_row, Stored from, int64_t rows, int64_t columns);

/* A rectangle of finished sums, and where its results go. `c` may be the sums themselves. */
typedef struct {
    const GemmForm *form;
    int64_t rows, columns;
    const char *sums, *bias; /* the second may be NULL */
    char *c, *saved;
    int64_t sums_row_bytes, bias_row_bytes, c_row_bytes, saved_row_bytes;
    float alpha, beta;
} Finishing;

typedef struct {
    /* With vectors along k, for thin shapes: dots[rows - 1][columns - 1]. Up to `dot_sums` of their
     * sums fit the registers. */
    Microkernel *dots[DOT_MAX_SIDE][DOT_MAX_SIDE];
    int dot_sums;
    Packer *copy, *transpose; /* the second makes each column a row */
    void (*add)(void *sums, const void *more, int64_t count);
    void (*finish)(const Finishing *finishing); /* NULL for float64 */
} SupportKernels;

/* With vectors along the rows of C: tiles[rows - 1][vectors - 1], or NULL. Where there is one,
 * there is one with fewer rows too. */
typedef struct {
    int lanes;
    const SupportKernels *support; /* with as many lanes */
    Microkernel *tiles[TILE_MAX_ROWS][TILE_MAX_VECTORS];
} TileKernels;

extern const TileKernels plain_tiles, plain_double_tiles;
extern const SupportKernels plain_support;

/* Older compilers come with assemblers that lack the bf16 instructions. */
#if __clang_major__ >= 12 || (!defined __clang__ && __GNUC__ >= 10)
#define GEMM_HAS_BF16_KERNELS 1
#else
#define GEMM_HAS_BF16_KERNELS 0
#endif

#if defined __x86_64__
extern const TileKernels fma128_tiles, avx2_tiles, avx512_tiles, avx512_bf16_tiles,
    avx2_double_tiles, avx512_double_tiles;
extern const SupportKernels avx512_support;
#elif defined __aarch64__
extern const TileKernels neon_tiles, neon_bf16_tiles, neon_double_tiles;
extern const SupportKernels neon_support;
#endif

/* The element of the kernels that a file instantiates. It defines GEMM_DOUBLE first, or not. */
#ifdef GEMM_DOUBLE
typedef double Real;
#define REAL_BYTES 8
#define REAL_PRECISION PRECISION_FP64
#define BY_REAL(for_float, for_double) for_double
#else
typedef float Real;
#define REAL_BYTES 4
#define REAL_PRECISION PRECISION_FP32
#define BY_REAL(for_float, for_double) for_float
#endif

#endif
