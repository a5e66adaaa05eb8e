#include "mlp/feed.h"

#include "core/trace.h"

#include <stdlib.h>

/* A larger window gains nothing. */
#define WINDOW_BYTES (16 * MIB)
#define PIECE_BYTES (64 * KIB)
#define MOST_PIECE_ROWS 512

void feed_add_arrays(Feed *feed, ScheduleBuilder *builder, uint64_t inputs, uint64_t target_words,
                     uint64_t queued)
{
    const DType dtype = precision_dtype(feed->placement->precision);
    feed->indices = schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_INT32, 1, queued, "order");
    feed->x = schedule_add_matrix(builder, TEMPORARY_TABLE, dtype, 0, inputs, "x");
    feed->y = schedule_add_matrix(builder, TEMPORARY_TABLE, DTYPE_UINT32, 0, target_words, "y");
    feed->piece_rows = min_u64(max_u64(PIECE_BYTES / (inputs * sizeof(float)), 1), MOST_PIECE_ROWS);
}

void feed_fit(Feed *feed, ScheduleBuilder *builder, uint64_t batch)
{
    const Placement *placement = feed->placement;
    const bool in_place = placement_is_on_host(placement);
    const uint64_t count = feed->samples->count;
    feed->x_pitch = recorded_pitch(feed->recorded, feed->x.array);
    feed->y_pitch = recorded_pitch(feed->recorded, feed->y.array);
    const uint64_t row_bytes = feed->x_pitch + feed->y_pitch, limit = placement_room(placement);
    const uint64_t taken = recorded_bytes(feed->recorded) + 2 * (uint64_t)DEVICE_ALIGNMENT;
    const uint64_t room = (limit - min_u64(limit, taken)) / row_bytes;
    feed->resident = count <= min_u64(room, INT32_MAX);

    uint64_t window = min_u64(WINDOW_BYTES, placement->memory / 2) / row_bytes;
    if (!feed->resident)
        window = max_u64(min_u64(window, in_place ? room / 2 : room) / batch, 1) * batch;
    feed->window_rows = min_u64(max_u64(window, 1), count);
    const uint64_t rows = feed->resident ? count : feed->window_rows * (in_place ? 2 : 1);
    schedule_resize_matrix(builder, feed->x, rows);
    schedule_resize_matrix(builder, feed->y, rows);
    feed->x = view_rows(feed->x, 0, rows);
    feed->y = view_rows(feed->y, 0, rows);
    feed->staging = (Block){BLOCK_PAGES, .bytes = in_place ? 0 : 2 * feed->window_rows * row_bytes};
}

static Heap *heap_of(const Feed *feed)
{
    return executor_heap(feed->placement->executor);
}

Status feed_allocate(Feed *feed)
{
    const Placement *placement = feed->placement;
    const uint64_t pitch = recorded_pitch(feed->recorded, feed->indices.array);
    TRY(ALLOCATE(feed->host_indices, pitch / sizeof(int32_t)));
    if (placement->precision != PRECISION_FP32)
        TRY(ALLOCATE(feed->pieces, (size_t)pool_threads(placement->pool) * feed->piece_rows *
                                       view_width(feed->x)));
    return feed->staging.bytes ? heap_pin(heap_of(feed), &feed->staging, &feed->recorded->counters)
                               : STATUS_OK;
}

void feed_free(Feed *feed)
{
    heap_free(heap_of(feed), &feed->staging);
    free(feed->pieces);
    free(feed->host_indices);
}

/* The row of the device's tensors that a window starts at. */
static uint64_t first_row(const Feed *feed, const FeedWindow *window)
{
    if (feed->resident)
        return window->first;
    return feed->staging.bytes ? 0 : (uint64_t)window->half * feed->window_rows;
}

static BlockRows device_side(const Feed *feed, const FeedWindow *window, bool is_y)
{
    return recorded_rows(feed->recorded, view_rows(is_y ? feed->y : feed->x,
                                                   first_row(feed, window), window->count));
}

/* Where the host writes a window's part of x or y. */
static char *host_side(const Feed *feed, const FeedWindow *window, bool is_y)
{
    const BlockRows rows = device_side(feed, window, is_y);
    if (!feed->staging.bytes)
        return operand_host_memory(rows.address);
    return block_memory(&feed->staging) + feed->window_rows * ((is_y ? 2 * feed->x_pitch : 0) +
                                                               (uint64_t)window->half * rows.pitch);
}

/* A PoolTask, for a piece of the coming window. */
static Status read_piece(void *context, uint64_t piece, int thread)
{
    const Feed *feed = context;
    const FeedWindow *window = &feed->coming;
    const uint64_t first = piece * feed->piece_rows, inputs = view_width(feed->x);
    const size_t count = min_u64(feed->piece_rows, window->count - first);
    uint64_t numbers[MOST_PIECE_ROWS];
    for (size_t i = 0; i < count; i++) {
        const uint64_t place = window->first + first + i;
        numbers[i] = feed->resident ? place : feed->order[place];
    }
    char *const x = host_side(feed, window, false) + first * feed->x_pitch;
    SampleRows rows = {(float *)x, host_side(feed, window, true) + first * feed->y_pitch,
                       feed->x_pitch, feed->y_pitch};
    if (feed->pieces) {
        rows.x = feed->pieces + (uint64_t)thread * feed->piece_rows * inputs;
        rows.x_stride = inputs * sizeof(float);
    }
    TRY(subset_gather(feed->samples, numbers, count, &rows));
    for (size_t i = 0; i < count && feed->pieces; i++)
        precision_narrow(feed->placement->precision, x + i * feed->x_pitch, rows.x + i * inputs,
                         inputs);
    return STATUS_OK;
}

static Status read_window(Feed *feed, bool on_all_threads)
{
    TRACE("read");
    return pool_run_if(on_all_threads, feed->placement->pool,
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
    if (read_ahead && feed->error.status != STATUS_OK)
        return fail_with(&feed->error);
    if (!read_ahead) {
        plan_window(feed, first);
        TRY(read_window(feed, true));
    }
    const FeedWindow *window = &feed->current;
    feed->current = feed->coming;
    for (int is_y = 0; is_y < 2 && feed->staging.bytes; is_y++) {
        const BlockRows part = device_side(feed, window, is_y);
        TRY(heap_write(heap_of(feed), part.address, host_side(feed, window, is_y),
                       part.rows * part.pitch, &feed->recorded->counters));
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
        TRY(heap_wait(heap_of(feed), &feed->recorded->counters));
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
    return heap_write(heap_of(feed), recorded_address(feed->recorded, feed->indices),
                      feed->host_indices, round_up(*count * sizeof(int32_t), DEVICE_ALIGNMENT),
                      &feed->recorded->counters);
}

void feed_end(Feed *feed)
{
    if (feed->reading) {
        TRACE("wait for reader");
        pthread_join(feed->thread, NULL);
    }
    feed->reading = false;
}
