/* Writes chunks of outputs to their arrays, large ones while the next chunk is computed: to files
 * on a thread of their own, since that may block, and to memory on the pool's. */
#ifndef OFFLOAD_RUNTIME_SCATTER_H
#define OFFLOAD_RUNTIME_SCATTER_H

#include "core/pool.h"
#include "runtime/piece.h"

#include <pthread.h>

/* Idle when zeroed. */
typedef struct {
    PieceList to_files, to_memory;
    char *bounce;
    bool in_background;
    pthread_t thread;
    Error error;
    Pool *pool; /* NULL unless it has the job */
    PoolJob job;
} Scatter;

/* Notes a copy from rows that start `pitch` bytes apart. They are in use until scatter_finish. */
Status scatter_add(Scatter *scatter, const View *view, const Rectangle *area, char *rows,
                   uint64_t pitch);
/* Makes the copies noted, or starts to. */
Status scatter_start(Scatter *scatter, Pool *pool);
/* Leaves it idle, with nothing noted. */
Status scatter_finish(Scatter *scatter);
void scatter_free(Scatter *scatter);

/* Makes one copy now. */
Status scatter_rows(const View *view, const Rectangle *area, char *rows, uint64_t pitch);

#endif
