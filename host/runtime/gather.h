/* Copies rectangles of views into plain rows and back, on all threads. */
#ifndef OFFLOAD_RUNTIME_GATHER_H
#define OFFLOAD_RUNTIME_GATHER_H

#include "core/pool.h"
#include "runtime/piece.h"

#include <pthread.h>

typedef struct {
    PieceList pieces;
    char *bounce; /* the gather's */
    PoolJob job;
} Copies;

/* Empty when zeroed. It keeps its memory from one run to the next. */
typedef struct {
    Copies copies[2];           /* in turn */
    unsigned started, finished; /* counts of them */
    char *bounce;               /* a piece's worth for each thread */
} Gather;

/* Notes a copy to rows that start `pitch` bytes apart. */
Status gather_add(Gather *gather, const View *view, const Rectangle *rectangle, void *to,
                  uint64_t pitch);
/* Makes the copies noted, and forgets them. */
Status gather_run(Gather *gather, Pool *pool);

/* Whether the copies noted are worth giving to other threads. */
bool gather_is_large(const Gather *gather);
/* Has the pool's other threads make the copies noted, after any that were started before. While two
 * sets are unfinished, no more may be noted. */
Status gather_start(Gather *gather, Pool *pool);
/* Completes the oldest set that was started. */
Status gather_finish(Gather *gather, Pool *pool);

/* Drops what is noted or started. No thread is copying when it returns. */
void gather_forget(Gather *gather);
void gather_free(Gather *gather);

/* Writes chunks of outputs to their arrays, large ones while the next chunk is computed: to files
 * on a thread of their own, since that may block, and to memory on the pool's. Idle when zeroed. */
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
