/* Writes chunks of outputs to their arrays, large ones while the next chunk is computed: to files
 * on a thread of their own, since that may block, and to memory on the pool's. */
#ifndef OFFLOAD_RUNTIME_SCATTER_H
#define OFFLOAD_RUNTIME_SCATTER_H

#include "core/pool.h"
#include "runtime/view.h"

#include <pthread.h>

/* The array is dense, and the layout natural or transposed. Writing spoils the rows. */
typedef struct {
    const Tensor *array;
    const Layout *layout;
    Rectangle area;
    char *rows;
    uint64_t pitch;
} OutputPart;

/* Idle when zeroed; free(parts.items) releases it. */
typedef struct {
    LIST(OutputPart) parts;
    bool in_background;
    pthread_t thread;
    Error error;
    Pool *pool; /* NULL unless it has the job */
    PoolJob job;
    uint64_t most_pieces; /* of one part */
} Scatter;

/* Writes one part now. */
Status scatter_rows(const Tensor *array, const Layout *layout, const Rectangle *area, char *rows,
                    uint64_t pitch);
/* Writes the parts that were pushed, or starts to. Their rows are in use until scatter_finish. */
Status scatter_start(Scatter *scatter, Pool *pool);
/* Leaves it idle, with no parts. */
Status scatter_finish(Scatter *scatter);

#endif
