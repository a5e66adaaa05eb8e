#include "mlp/arena.h"

#include "core/text.h"
#include "runtime/gather.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define TRANSIT_BYTES (256 * KIB)
/* Rows a multiple of this apart would crowd a few sets of the cache, or a few banks. */
#define CROWDING_STRIDE 1024
/* Beyond any memory, and small enough that sums of sizes do not wrap. */
#define TOO_MANY_BYTES ((uint64_t)1 << 60)

ArenaRows arena_add_spaced(Arena *arena, uint64_t rows, uint64_t columns, Precision precision,
                           uint64_t row_stride)
{
    const ArenaRows tensor = {arena->bytes, row_stride, rows, columns, precision};
    const uint64_t bytes = rows > TOO_MANY_BYTES / row_stride ? TOO_MANY_BYTES : rows * row_stride;
    arena->bytes = min_u64(arena->bytes + round_up(bytes, DEVICE_ALIGNMENT), TOO_MANY_BYTES);
    return tensor;
}

ArenaRows arena_add(Arena *arena, uint64_t rows, uint64_t columns, Precision precision)
{
    uint64_t stride = round_up(columns * precision_size(precision), DEVICE_ALIGNMENT);
    stride += stride % CROWDING_STRIDE ? 0 : DEVICE_ALIGNMENT;
    /* A row as it is stored, and as floats. */
    arena->transit_bytes = max_u64(arena->transit_bytes, stride + columns * sizeof(float));
    return arena_add_spaced(arena, rows, columns, precision, stride);
}

uint64_t arena_limit(const Arena *arena)
{
    const Placement *placement = &arena->placement;
    return placement->device->borrows_host_memory
               ? placement->memory
               : min_u64(placement->device_memory, placement->device->max_buffer_bytes);
}

static Status refuse_size(const Arena *arena, const char *what)
{
    const Device *device = arena->placement.device;
    Text needed = {0}, limit = {0};
    text_append_size(&needed, arena->bytes);
    text_append_size(&limit, arena_limit(arena));
    const bool beyond_device =
        !device->borrows_host_memory && arena->bytes > device->max_buffer_bytes;
    const Status status = FAIL(STATUS_INVALID,
                               "out of memory: %s take %s on %s, which may hold %s; use smaller "
                               "layers or a smaller batch, or %s",
                               what, text_string(&needed), device->info.id, text_string(&limit),
                               beyond_device                 ? "another device"
                               : device->borrows_host_memory ? "raise --memory"
                                                             : "raise --device-memory");
    text_free(&needed);
    text_free(&limit);
    return status;
}

Status arena_allocate(Arena *arena, const char *what, uint64_t cleared)
{
    Device *device = arena->placement.device;
    if (arena->bytes > arena_limit(arena))
        return refuse_size(arena, what);
    arena->transit_bytes = max_u64(arena->transit_bytes, TRANSIT_BYTES);
    if (device->borrows_host_memory) {
        arena->transit = pages_allocate(arena->transit_bytes);
        arena->memory = pages_allocate(round_up(arena->bytes, HUGE_PAGE));
        if (arena->transit && arena->memory)
            return STATUS_OK;
        return FAIL(STATUS_FAILED, "out of memory for %s (%" PRIu64 " bytes)", what, arena->bytes);
    }
    TRY(device->backend->allocate(device, 0, BUFFER_DEVICE, arena->bytes, &arena->buffer));
    TRY(device->backend->allocate(device, 0, BUFFER_STAGING, arena->transit_bytes,
                                  &arena->staging));
    arena->transit = memset(arena->staging->host, 0, TRANSIT_BYTES);
    for (uint64_t offset = 0; offset < cleared; offset += TRANSIT_BYTES)
        TRY(arena_write(arena, offset, arena->transit, min_u64(TRANSIT_BYTES, cleared - offset)));
    return arena_wait(arena);
}

void arena_release(Arena *arena)
{
    if (arena->buffer) {
        const Error kept = *error_last();
        arena_wait(arena);
        *error_last() = kept;
        arena->placement.device->backend->free(arena->placement.device, arena->buffer);
    }
    pages_free(arena->memory, round_up(arena->bytes, HUGE_PAGE));
    if (arena->staging)
        arena->placement.device->backend->free(arena->placement.device, arena->staging);
    else
        pages_free(arena->transit, arena->transit_bytes);
}

Status arena_write(Arena *arena, uint64_t offset, const void *from, uint64_t bytes)
{
    Device *device = arena->placement.device;
    arena->counters.bytes_to_device += arena->buffer ? bytes : 0;
    if (arena->buffer)
        return device->backend->write(device, 0, arena->buffer, offset, from, bytes);
    memcpy(arena->memory + offset, from, bytes);
    return STATUS_OK;
}

static Status run_and_read(Arena *arena, const Launch *launches, size_t count, Download download)
{
    Device *device = arena->placement.device;
    if (arena->buffer) {
        arena->counters.bytes_from_device += download.bytes;
        return device_launch_and_read(device, 0, arena->buffer, launches, count, download);
    }
    if (count)
        TRY(device->backend->launch(device, 0, NULL, launches, count));
    memcpy(download.to, arena->memory + download.offset, download.bytes);
    return STATUS_OK;
}

Status arena_read(Arena *arena, uint64_t offset, void *to, uint64_t bytes)
{
    return run_and_read(arena, NULL, 0, (Download){offset, to, bytes});
}

Status arena_wait(Arena *arena)
{
    Device *device = arena->placement.device;
    return device->backend->wait(device, 0, &arena->counters.times);
}

/* In bytes, from one of the tensor's rows and columns to the next in the host's dense array. */
static int64_t dense_row_step(const ArenaRows *tensor, bool turned)
{
    return (int64_t)sizeof(float) * (turned ? 1 : (int64_t)tensor->columns);
}

static int64_t dense_column_step(const ArenaRows *tensor, bool turned)
{
    return (int64_t)sizeof(float) * (turned ? (int64_t)tensor->rows : 1);
}

/* Leaves the last piece on its way. */
static Status send(Arena *arena, const ArenaRows *tensor, const float *from, bool turned)
{
    const uint64_t wide_row = tensor->columns * sizeof(float), stride = tensor->row_stride;
    const uint64_t at_once = arena->transit_bytes / (stride + wide_row);
    const int64_t row_step = dense_row_step(tensor, turned);
    for (uint64_t first = 0; first < tensor->rows; first += at_once) {
        const uint64_t rows = min_u64(at_once, tensor->rows - first);
        const char *wide = (const char *)from + (int64_t)first * row_step;
        if (first)
            TRY(arena_wait(arena));
        if (turned) {
            char *const straight = arena->transit + rows * stride;
            copy_plane(sizeof(float), straight, wide,
                       (Axis){tensor->columns, dense_column_step(tensor, true), sizeof(float)},
                       (Axis){rows, row_step, (int64_t)wide_row});
            wide = straight;
        }
        memset(arena->transit, 0, rows * stride);
        for (uint64_t row = 0; row < rows; row++)
            precision_narrow(tensor->precision, arena->transit + row * stride,
                             (const float *)(wide + row * wide_row), tensor->columns);
        TRY(arena_write(arena, tensor->offset + first * stride, arena->transit, rows * stride));
    }
    return STATUS_OK;
}

Status arena_send(Arena *arena, const ArenaRows *tensor, const float *from, bool turned)
{
    TRY(send(arena, tensor, from, turned));
    return arena_wait(arena);
}

Status arena_send_ahead(Arena *arena, const ArenaRows *tensor, const float *from)
{
    return send(arena, tensor, from, false);
}

/* The launches come before the first piece. */
static Status fetch(Arena *arena, const Launch *launches, size_t count, const ArenaRows *tensor,
                    float *to, bool turned)
{
    const uint64_t stride = tensor->row_stride, at_once = arena->transit_bytes / stride;
    const int64_t row_step = dense_row_step(tensor, turned);
    for (uint64_t first = 0; first < tensor->rows; first += at_once) {
        const Axis down = {min_u64(at_once, tensor->rows - first), (int64_t)stride, row_step};
        const Axis across = {tensor->columns, sizeof(float), dense_column_step(tensor, turned)};
        const Download piece = {tensor->offset + first * stride, arena->transit,
                                down.length * stride};
        TRY(run_and_read(arena, launches, first ? 0 : count, piece));
        TRY(arena_wait(arena));
        copy_plane(sizeof(float), (char *)to + (int64_t)first * row_step, arena->transit,
                   turned ? across : down, turned ? down : across);
    }
    return STATUS_OK;
}

Status arena_fetch(Arena *arena, const ArenaRows *tensor, float *to, bool turned)
{
    return fetch(arena, NULL, 0, tensor, to, turned);
}

Status arena_run_and_fetch(Arena *arena, const Launch *launches, size_t count,
                           const ArenaRows *tensor, float *to)
{
    return fetch(arena, launches, count, tensor, to, false);
}

Status arena_mark_overflows(Arena *arena, const ArenaRows *tensor, float *marks, uint64_t width)
{
    enum { EXPONENT = 0x7C00 };
    const uint64_t stride = tensor->row_stride, at_once = arena->transit_bytes / stride;
    for (uint64_t first = 0; first < tensor->rows; first += at_once) {
        const uint64_t rows = min_u64(at_once, tensor->rows - first);
        TRY(arena_read(arena, tensor->offset + first * stride, arena->transit, rows * stride));
        TRY(arena_wait(arena));
        for (uint64_t row = 0; row < rows; row++) {
            const uint16_t *halves = (const uint16_t *)(arena->transit + row * stride);
            int found = 0;
            for (uint64_t i = 0; i < tensor->columns; i++)
                found |= (halves[i] & EXPONENT) == EXPONENT;
            if (found)
                marks[(first + row) * width] = NAN;
        }
    }
    return STATUS_OK;
}
