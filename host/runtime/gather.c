#include "runtime/gather.h"

#include "core/trace.h"

#include <stdlib.h>

static Status run_piece(void *context, uint64_t index, int thread)
{
    const Copies *copies = context;
    const Piece *piece = &copies->pieces.items[index];
    return (piece->converts ? piece_convert : piece_read)(
        piece, copies->bounce + (size_t)thread * COPY_PIECE_BYTES);
}

static Copies *noted_copies(Gather *gather)
{
    return &gather->copies[gather->started % COUNT_OF(gather->copies)];
}

static void forget_copies(Copies *copies)
{
    copies->pieces.count = 0;
    copies->pieces.bytes = 0;
}

static Status lend_bounce(Gather *gather, const Pool *pool)
{
    if (!gather->bounce)
        gather->bounce = malloc((size_t)pool_threads(pool) * COPY_PIECE_BYTES);
    noted_copies(gather)->bounce = gather->bounce;
    return gather->bounce ? STATUS_OK : FAIL_NO_MEMORY();
}

bool gather_is_large(const Gather *gather)
{
    return gather->copies[gather->started % COUNT_OF(gather->copies)].pieces.bytes >
           COPY_PIECE_BYTES;
}

Status gather_run(Gather *gather, Pool *pool)
{
    Copies *copies = noted_copies(gather);
    if (!copies->pieces.count)
        return STATUS_OK;
    TRACE("read");
    Status status = lend_bounce(gather, pool);
    if (status == STATUS_OK)
        status =
            pool_run_if(gather_is_large(gather), pool, copies->pieces.count, run_piece, copies);
    forget_copies(copies);
    return status;
}

Status gather_start(Gather *gather, Pool *pool)
{
    TRACE("read");
    TRY(lend_bounce(gather, pool));
    Copies *copies = noted_copies(gather);
    copies->job = (PoolJob){.task = run_piece, .context = copies, .count = copies->pieces.count};
    pool_start(pool, &copies->job);
    gather->started++;
    return STATUS_OK;
}

Status gather_finish(Gather *gather, Pool *pool)
{
    TRACE("read");
    Copies *copies = &gather->copies[gather->finished++ % COUNT_OF(gather->copies)];
    const Status status = pool_finish(pool, &copies->job);
    forget_copies(copies);
    return status;
}

Status gather_add(Gather *gather, const View *view, const Rectangle *rectangle, void *to,
                  uint64_t pitch)
{
    return pieces_add(&noted_copies(gather)->pieces, view, rectangle, to, pitch, COPY_PIECE_BYTES);
}

void gather_forget(Gather *gather)
{
    for (size_t i = 0; i < COUNT_OF(gather->copies); i++) {
        pool_cancel(&gather->copies[i].job);
        forget_copies(&gather->copies[i]);
    }
    gather->started = gather->finished = 0;
}

void gather_free(Gather *gather)
{
    for (size_t i = 0; i < COUNT_OF(gather->copies); i++)
        free(gather->copies[i].pieces.items);
    free(gather->bounce);
    *gather = (Gather){0};
}
