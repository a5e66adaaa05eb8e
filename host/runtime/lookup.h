/* Look-ups and scatters that the host does, at the places that a chunk brings back from the
 * kernels. A file is taken a window at a time, in the order of the places. */
#ifndef OFFLOAD_RUNTIME_LOOKUP_H
#define OFFLOAD_RUNTIME_LOOKUP_H

#include "core/pool.h"
#include "runtime/view.h"

typedef struct {
    char *first;
    uint64_t rows, columns, pitch;
    size_t size; /* a cell of 4 bytes has an int32 place; a larger one starts with an int64 */
} Cells;

/* A file is read once for so many cells as the scratch can sort. */
#define LOOKUP_BYTES_PER_CELL 16
#define LOOKUP_LEAST_BYTES (4 * KIB)
#define LOOKUP_MOST_CELLS (1U << 22)

typedef struct {
    Pool *pool;
    void *scratch;
    uint64_t scratch_bytes;
    Poll poll; /* is asked now and then where the array is a file */
} LookupMeans;

/* Replaces each cell's place by the element there. `table` is a view of one row, in memory or in a
 * file. A place outside it counts as its last. */
Status look_up_cells(const View *table, const Cells *cells, const LookupMeans *means);

/* A chunk of a scatter; see graph_scatter. A place outside the array is skipped. */
typedef struct {
    char *places; /* int64 */
    const char *values;
    uint64_t count;
    DType dtype; /* of the values */
    bool adds;
    bool overflowed; /* is set if an int64 does */
} Updates;

/* In their order, to a dense array in memory or in a file. */
Status apply_updates(const Tensor *array, Updates *updates, const LookupMeans *means);

#endif
