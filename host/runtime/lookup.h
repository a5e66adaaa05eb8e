/* Look-ups that the host does: a chunk comes back from the kernels with a place in each cell, and
 * the table's element there takes its turn. */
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

/* `table` is a view of one row, in memory or in a file. A place outside it counts as its last. */
Status look_up_cells(const View *table, const Cells *cells, Pool *pool, void *scratch,
                     uint64_t scratch_bytes);

#endif
