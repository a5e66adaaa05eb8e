#include "runtime/gather.h"

#include "core/trace.h"

#include <stdlib.h>

/* Less is written sooner than a thread starts. */
#define FEWEST_BYTES_IN_BACKGROUND (256 * KIB)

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

Status scatter_add(Scatter *scatter, const View *view, const Rectangle *area, char *rows,
                   uint64_t pitch)
{
    if (view->array->kind != STORAGE_FILE)
        return pieces_add(&scatter->to_memory, view, area, rows, pitch, COPY_PIECE_BYTES);
    if (!scatter->bounce && !(scatter->bounce = malloc(COPY_PIECE_BYTES)))
        return FAIL_NO_MEMORY();
    return pieces_add(&scatter->to_files, view, area, rows, pitch, UINT64_MAX);
}

static Status write_pieces(const PieceList *pieces, char *bounce)
{
    TRACE(pieces->count ? "save" : NULL);
    for (size_t i = 0; i < pieces->count; i++)
        TRY(piece_write(&pieces->items[i], bounce));
    return STATUS_OK;
}

static void *write_in_background(void *argument)
{
    trace_name_thread("writer");
    Scatter *scatter = argument;
    if (write_pieces(&scatter->to_files, scatter->bounce) != STATUS_OK)
        scatter->error = *error_last();
    return NULL;
}

/* A PoolTask. */
static Status write_to_memory(void *context, uint64_t index, int thread)
{
    (void)thread;
    const Scatter *scatter = context;
    return piece_write(&scatter->to_memory.items[index], NULL);
}

/* A part of an array has one writer at a time; see piece_write. */
static bool suits_background(const PieceList *pieces)
{
    for (size_t i = 0; i < pieces->count; i++) {
        if (pieces->items[i].is_part)
            return false;
    }
    return pieces->bytes >= FEWEST_BYTES_IN_BACKGROUND;
}

Status scatter_start(Scatter *scatter, Pool *pool)
{
    scatter->error.status = STATUS_OK;
    scatter->in_background = suits_background(&scatter->to_files) &&
                             thread_start(&scatter->thread, write_in_background, scatter);
    if (!scatter->in_background)
        TRY(write_pieces(&scatter->to_files, scatter->bounce));
    if (scatter->to_memory.bytes <= FEWEST_BYTES_IN_BACKGROUND)
        return write_pieces(&scatter->to_memory, NULL);
    TRACE("save");
    scatter->pool = pool;
    scatter->job =
        (PoolJob){.task = write_to_memory, .context = scatter, .count = scatter->to_memory.count};
    pool_start(pool, &scatter->job);
    return STATUS_OK;
}

Status scatter_finish(Scatter *scatter)
{
    Status status = STATUS_OK;
    if (scatter->pool) {
        TRACE("save");
        status = pool_finish(scatter->pool, &scatter->job);
    }
    if (scatter->in_background) {
        TRACE("wait for writer");
        pthread_join(scatter->thread, NULL);
        if (scatter->error.status != STATUS_OK)
            status = (*error_last() = scatter->error).status;
    }
    scatter->pool = NULL;
    scatter->in_background = false;
    scatter->to_files.count = scatter->to_memory.count = 0;
    scatter->to_files.bytes = scatter->to_memory.bytes = 0;
    return status;
}

void scatter_free(Scatter *scatter)
{
    free(scatter->to_files.items);
    free(scatter->to_memory.items);
    free(scatter->bounce);
    *scatter = (Scatter){0};
}

Status scatter_rows(const View *view, const Rectangle *area, char *rows, uint64_t pitch)
{
    Scatter scatter = {0};
    Status status = scatter_add(&scatter, view, area, rows, pitch);
    if (status == STATUS_OK)
        status =
            write_pieces(scatter.bounce ? &scatter.to_files : &scatter.to_memory, scatter.bounce);
    scatter_free(&scatter);
    return status;
}
