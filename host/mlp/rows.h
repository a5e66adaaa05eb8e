/* An array of any real type and layout, seen as rows of numbers. */
#ifndef OFFLOAD_MLP_ROWS_H
#define OFFLOAD_MLP_ROWS_H

#include "io/tensor.h"
#include "mlp/model.h"

typedef struct {
    Tensor array; /* dense, in C or Fortran order; borrowed */
    uint64_t count, width;
    bool contiguous; /* a row's elements lie side by side, in order */
    /* Or NULL. A float64 array holds the differences from these, one for each column, which only
     * standardizing and rows_read_doubles add back. Borrowed. */
    const double *origins;
    bool has_missing; /* some values are NaN */
} Rows;

/* How many rows of this width are converted at a time. */
static inline uint64_t rows_per_piece(uint64_t width)
{
    return max_u64(256 * KIB / sizeof(float) / width, 1);
}

/* A row for each index of the first axis; or, if `single`, the whole array as one row. */
Rows rows_of(const Tensor *array, bool single);
/* Rows for a network with this many inputs, which may be a single one. Refuses any other width. */
Status rows_to_predict(const Tensor *array, uint64_t inputs, const char *name, Rows *rows,
                       bool *single);
Status rows_refuse_complex(const Tensor *array, const char *name);

/* The next three take consecutive rows. They allocate nothing, and several threads may call them at
 * once. This one rounds to float32 and multiplies by `factor`; `stride` is in bytes. */
Status rows_read(const Rows *rows, uint64_t first, uint64_t count, float factor, float *to,
                 uint64_t stride);
/* Dense, in the array's own type, and in this machine's byte order. */
Status rows_copy(const Rows *rows, uint64_t first, uint64_t count, void *to);
/* For a single row, or a single column. */
Status rows_read_doubles(const Rows *rows, uint64_t first, uint64_t count, double *to);

/* Starts to fetch a row that is in memory. */
void rows_prefetch(const Rows *rows, uint64_t row);

bool all_finite(const float *values, uint64_t count);
/* What follows a missing value in a refusal. */
#define MISSING_REMEDY                                                                             \
    "set missing = \"drop\" to pass over such rows or missing = \"mean\" to fill in inputs, or "   \
    "correct it"

/* Refuses dense rows that hold infinity, or NaN unless values may be missing, and gives the place.
 * `first` numbers the first. */
Status rows_check_finite(const char *name, const float *values, uint64_t first, uint64_t count,
                         uint64_t width, Missing missing);

/* Likewise for a model's scaled inputs that fp16 cannot hold. */
Status rows_check_fp16(const char *name, const Model *model, const float *inputs, uint64_t first,
                       uint64_t count);

/* A mean may dwarf its deviation, as a timestamp's does, so it comes off before anything is
 * rounded. Sets the means and deviations of the rows in `chosen`, which ascend; or if that is NULL,
 * of the first `count`. The scaling has room for them, and is undefined after a failure. A
 * missing value counts as its column's mean, which is NaN if all are missing. */
Status standardize_measure(const Rows *rows, const uint64_t *chosen, uint64_t count, Poll poll,
                           Scaling *scaling);

/* Like rows_read, but as the model's inputs: multiplied by its factor, or standardized. */
Status rows_read_scaled(const Rows *rows, uint64_t first, uint64_t count, const Scaling *scaling,
                        float *to, uint64_t stride);

/* A pass over all rows, a piece at a time. Set the first three, and zero the rest. */
typedef struct {
    const Rows *rows;
    Poll poll;
    const Scaling *scaling; /* or NULL */
    float *values;          /* the piece's rows, dense; the caller may change them */
    uint64_t first, count;
    Status status;
} RowPiece;

/* Reads the next piece. False after the last and after a failure, which `status` then holds. */
bool row_piece_next(RowPiece *piece);
void row_piece_free(RowPiece *piece);

/* Checked rows that can be read in any order: in memory if they fit, and otherwise on the disk.
 * Empty when zeroed. */
typedef struct {
    Rows rows;
    uint64_t held_bytes;      /* of memory */
    struct ChunkCache *cache; /* of rows that stay in their chunks; or NULL */
    bool owns_file;
} Store;

/* What loading may use. */
typedef struct {
    uint64_t memory; /* what is held is taken off it */
    Pool *pool;
    Poll poll;
    uint64_t chunk_memory; /* lent for unpacking chunks; with 0, an array's own cache serves */
    bool is_read_once;     /* and in order */
} Loading;

/* Refuses what rows_check_finite does, and what is beyond float32's range. Rows that do not fit may
 * stay where they are, so the source must last. Unless they must be `exact`, they may be kept as
 * float32. */
Status store_load(Store *store, const Rows *source, bool exact, Missing missing, Loading *loading);
/* Standard normal numbers. */
Status store_generate(Store *store, const PhiloxStream *stream, uint64_t count, uint64_t width,
                      Loading *loading);
void store_free(Store *store);

#endif
