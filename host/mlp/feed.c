#include "mlp/feed.h"

#include "core/trace.h"

#include <stdlib.h>

/* A larger window gains nothing. */
#define WINDOW_BYTES (16 * MIB)
#define PIECE_BYTES (64 * KIB)
#define MOST_PIECE_ROWS 512

static ArenaRows add_words(Arena *arena, uint64_t rows, uint64_t bytes, uint64_t alignment)
{
    return arena_add_spaced(arena, rows, divide_up(bytes, sizeof(uint32_t)), PRECISION_FP32,
                            round_up(bytes, alignment));
}

void feed_lay_out(Feed *feed, Arena *arena, const Samples *samples, uint64_t inputs,
                  uint64_t target_words, uint64_t batch, uint64_t queued)
{
    const Placement *placement = &arena->placement;
    const bool in_place = placement->device->borrows_host_memory;
    *feed = (Feed){.arena = arena, .samples = samples, .inputs = inputs};
    feed->indices = add_words(arena, 1, queued * sizeof(int32_t), DEVICE_ALIGNMENT);

    const uint64_t alignment = in_place ? sizeof(uint32_t) : DEVICE_ALIGNMENT;
    const uint64_t x_bytes = inputs * precision_size(placement->precision);
    const uint64_t y_bytes = target_words * sizeof(uint32_t);
    const uint64_t row_bytes = round_up(x_bytes, alignment) + round_up(y_bytes, alignment);
    const uint64_t limit = arena_limit(arena),
                   taken = arena->bytes + 2 * (uint64_t)DEVICE_ALIGNMENT;
    const uint64_t room = (limit - min_u64(limit, taken)) / row_bytes;
    feed->resident = samples->count <= min_u64(room, INT32_MAX);

    uint64_t window = min_u64(WINDOW_BYTES, placement->memory / 2) / row_bytes;
    if (!feed->resident)
        window = max_u64(min_u64(window, in_place ? room / 2 : room) / batch, 1) * batch;
    feed->window_rows = min_u64(max_u64(window, 1), samples->count);
    const uint64_t rows = feed->resident ? samples->count : feed->window_rows * (in_place ? 2 : 1);
    feed->x = add_words(arena, rows, x_bytes, alignment);
    feed->y = add_words(arena, rows, y_bytes, alignment);
    feed->staging_bytes = in_place ? 0 : 2 * feed->window_rows * row_bytes;
    feed->piece_rows = min_u64(max_u64(PIECE_BYTES / (inputs * sizeof(float)), 1), MOST_PIECE_ROWS);
}

Status feed_allocate(Feed *feed)
{
    const Placement *placement = &feed->arena->placement;
    const bool narrows = placement->precision != PRECISION_FP32;
    feed->host_indices = calloc(1, feed->indices.row_stride);
    if (feed->staging_bytes)
        feed->staging = pages_allocate(feed->staging_bytes);
    if (narrows)
        feed->pieces = malloc((size_t)pool_threads(placement->pool) * feed->piece_rows *
                              feed->inputs * sizeof(float));
    if (!feed->host_indices || (feed->staging_bytes && !feed->staging) ||
        (narrows && !feed->pieces))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

void feed_free(Feed *feed)
{
    pages_free(feed->staging, feed->staging_bytes);
    free(feed->pieces);
    free(feed->host_indices);
}

/* The row of the device's tensors that a window starts at. */
static uint64_t first_row(const Feed *feed, const FeedWindow *window)
{
    if (feed->resident)
        return window->first;
    return feed->staging ? 0 : (uint64_t)window->half * feed->window_rows;
}

/* Where the host writes a window's part of x or y. */
static char *host_side(const Feed *feed, const FeedWindow *window, const ArenaRows *tensor)
{
    if (!feed->staging)
        return feed->arena->memory + tensor->offset + first_row(feed, window) * tensor->row_stride;
    const uint64_t before = tensor == &feed->y ? 2 * feed->x.row_stride : 0;
    return feed->staging +
           feed->window_rows * (before + (uint64_t)window->half * tensor->row_stride);
}

/* A PoolTask, for a piece of the coming window. */
static Status read_piece(void *context, uint64_t piece, int thread)
{
    const Feed *feed = context;
    const FeedWindow *window = &feed->coming;
    const uint64_t first = piece * feed->piece_rows;
    const size_t count = min_u64(feed->piece_rows, window->count - first);
    uint64_t numbers[MOST_PIECE_ROWS];
    for (size_t i = 0; i < count; i++) {
        const uint64_t place = window->first + first + i;
        numbers[i] = feed->resident ? place : feed->order[place];
    }
    char *const x = host_side(feed, window, &feed->x) + first * feed->x.row_stride;
    SampleRows rows = {(float *)x, host_side(feed, window, &feed->y) + first * feed->y.row_stride,
                       feed->x.row_stride, feed->y.row_stride};
    if (feed->pieces) {
        rows.x = feed->pieces + (uint64_t)thread * feed->piece_rows * feed->inputs;
        rows.x_stride = feed->inputs * sizeof(float);
    }
    TRY(feed->samples->read(feed->samples->context, numbers, count, &rows));
    for (size_t i = 0; i < count && feed->pieces; i++)
        precision_narrow(feed->arena->placement.precision, x + i * feed->x.row_stride,
                         rows.x + i * feed->inputs, feed->inputs);
    return STATUS_OK;
}

static Status read_window(Feed *feed, bool on_all_threads)
{
    TRACE("read");
    return pool_run_if(on_all_threads, feed->arena->placement.pool,
                       divide_up(feed->coming.count, feed->piece_rows), read_piece, feed);
}

static void *read_in_background(void *context)
{
    trace_name_thread("reader");
    Feed *feed = context;
    feed->error.status = STATUS_OK;
    if (read_window(feed, false) != STATUS_OK)
        feed->error = *error_last();
    return NULL;
}

static void plan_window(Feed *feed, uint64_t first)
{
    const uint64_t end = feed->resident ? feed->samples->count : feed->order_count;
    feed->coming =
        (FeedWindow){first, min_u64(feed->window_rows, end - first), !feed->current.half};
}

/* Makes the window from `first` on the current one. */
static Status take_window(Feed *feed, uint64_t first)
{
    const bool read_ahead = feed->reading;
    feed_end(feed);
    if (read_ahead && feed->error.status != STATUS_OK) {
        *error_last() = feed->error;
        return feed->error.status;
    }
    if (!read_ahead) {
        plan_window(feed, first);
        TRY(read_window(feed, true));
    }
    const FeedWindow *window = &feed->current;
    feed->current = feed->coming;
    const ArenaRows *const tensors[] = {&feed->x, &feed->y};
    for (size_t i = 0; i < COUNT_OF(tensors) && feed->staging; i++) {
        const ArenaRows part = arena_rows(tensors[i], first_row(feed, window), window->count);
        TRY(arena_write(feed->arena, part.offset, host_side(feed, window, tensors[i]),
                        part.rows * part.row_stride));
    }
    return STATUS_OK;
}

Status feed_begin(Feed *feed, const uint64_t *order, uint64_t count, Poll poll)
{
    feed->order = order;
    feed->order_count = count;
    for (uint64_t first = 0; feed->resident && !feed->loaded && first < feed->samples->count;
         first += feed->window_rows) {
        TRY(take_window(feed, first));
        TRY(arena_wait(feed->arena));
        TRY(poll_caller(poll));
    }
    feed->loaded = true;
    feed->current = (FeedWindow){0};
    return STATUS_OK;
}

Status feed_stage(Feed *feed, uint64_t first, uint64_t *count)
{
    const FeedWindow *window = &feed->current;
    if (!feed->resident && first >= window->first + window->count) {
        TRY(take_window(feed, first));
        plan_window(feed, first + window->count);
        /* Without a thread, the next window is read when it is needed. */
        feed->reading = feed->coming.count && thread_start(&feed->thread, read_in_background, feed);
    }
    if (!feed->resident)
        *count = min_u64(*count, window->first + window->count - first);
    const uint64_t row = feed->resident ? 0 : first_row(feed, window) + first - window->first;
    for (uint64_t i = 0; i < *count; i++)
        feed->host_indices[i] = (int32_t)(feed->resident ? feed->order[first + i] : row + i);
    return arena_write(feed->arena, feed->indices.offset, feed->host_indices,
                       round_up(*count * sizeof(int32_t), DEVICE_ALIGNMENT));
}

void feed_end(Feed *feed)
{
    if (feed->reading) {
        TRACE("wait for reader");
        pthread_join(feed->thread, NULL);
    }
    feed->reading = false;
}
