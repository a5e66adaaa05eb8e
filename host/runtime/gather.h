/* Copies rectangles of views into plain rows, on all threads. This one mechanism serves Fortran
 * order, foreign byte order, strided memory, broadcasting in many dimensions, and reading files. */
#ifndef OFFLOAD_RUNTIME_GATHER_H
#define OFFLOAD_RUNTIME_GATHER_H

#include "core/pool.h"
#include "runtime/plane_copy.h"
#include "runtime/view.h"

typedef struct Piece Piece;

typedef struct {
    LIST(Piece) pieces;
    uint64_t bytes;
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

/* `bytes` of an array as it is stored, from `offset` bytes after its first element. */
Status tensor_read(const Tensor *array, int64_t offset, void *to, uint64_t bytes);
Status tensor_write(const Tensor *array, uint64_t offset, const void *from, uint64_t bytes);

void swap_bytes(void *part, size_t size);

#endif
