/* Copies between the host and the heap's main buffer. */
#include "runtime/heap.h"

#include <string.h>

#define LEAST_STAGING_BYTES (64 * KIB)
#define MOST_STAGING_BYTES (8 * MIB)
#define STAGING_SHARES 8
/* A transposed layout has fewer, and is scattered with all of them at once. */
#define FEWEST_PIECE_ROWS 16
/* A row that is cut here stays aligned and padded, whatever its elements are. */
#define CUT_BYTES ((uint64_t)256)

Status heap_write(Heap *heap, uint64_t address, const void *from, uint64_t bytes,
                  RunCounters *counters)
{
    if (!heap->main) {
        memcpy(operand_host_memory(address), from, bytes);
        return STATUS_OK;
    }
    counters->bytes_to_device += bytes;
    return heap->device->backend->write(heap->device, 0, heap->main, address, from, bytes);
}

Status heap_launch(Heap *heap, const Launch *launches, size_t count, Download download,
                   RunCounters *counters)
{
    Device *device = heap->device;
    if (heap->main) {
        counters->bytes_from_device += download.bytes;
        return device_launch_and_read(device, 0, heap->main, launches, count, download);
    }
    if (count)
        TRY(device->backend->launch(device, 0, NULL, launches, count));
    if (download.bytes)
        memcpy(download.to, operand_host_memory(download.offset), download.bytes);
    return STATUS_OK;
}

Status heap_wait(Heap *heap, RunCounters *counters)
{
    return heap->device->backend->wait(heap->device, 0, &counters->times);
}

Status heap_finish(Heap *heap, Status queued, RunCounters *counters)
{
    TRY(heap_wait(heap, counters));
    return queued;
}

Status heap_copy(Heap *heap, uint64_t address, void *host, uint64_t bytes, bool uploads,
                 RunCounters *counters)
{
    return heap_finish(heap,
                       uploads
                           ? heap_write(heap, address, host, bytes, counters)
                           : heap_launch(heap, NULL, 0, (Download){address, host, bytes}, counters),
                       counters);
}

typedef struct {
    Heap *heap;
    const BlockRows *whole;
    PieceVisitor visitor;
    bool uploads;
    RunCounters *counters;
    bool leaves_last;       /* copy of an upload on its way */
    const Launch *launches; /* that go with the first copy of a download */
    size_t launch_count;
    uint64_t pitch; /* in the staging */
} Transfer;

static Status copy_piece(Transfer *transfer, const Rectangle *piece, char *host)
{
    const BlockRows *whole = transfer->whole;
    const bool at_once = transfer->pitch == whole->pitch;
    const uint64_t start =
        whole->address + piece->row * whole->pitch + piece->column * whole->element_size;
    const uint64_t bytes =
        at_once ? piece->rows * whole->pitch : piece->columns * whole->element_size;
    const bool is_last = at_once && piece->row + piece->rows == whole->rows;
    Heap *heap = transfer->heap;
    for (uint64_t row = 0; row < (at_once ? 1 : piece->rows); row++) {
        char *const line = host + row * transfer->pitch;
        const Download copy = {start + row * whole->pitch, line, bytes};
        const Status queued =
            transfer->uploads ? heap_write(heap, copy.offset, copy.to, bytes, transfer->counters)
                              : heap_launch(heap, transfer->launches, transfer->launch_count, copy,
                                            transfer->counters);
        transfer->launch_count = 0;
        if (queued != STATUS_OK || !is_last || !transfer->leaves_last)
            TRY(heap_finish(heap, queued, transfer->counters));
    }
    return STATUS_OK;
}

static Status move_pieces(Transfer *transfer, uint64_t most_rows)
{
    const BlockRows *whole = transfer->whole;
    const PieceVisitor *visitor = &transfer->visitor;
    const uint64_t most_columns = transfer->pitch / whole->element_size;
    char *host = block_memory(&transfer->heap->staging);
    for (uint64_t row = 0; row < whole->rows; row += most_rows) {
        for (uint64_t column = 0; column < whole->columns; column += most_columns) {
            const Rectangle piece = {row, column, min_u64(most_rows, whole->rows - row),
                                     min_u64(most_columns, whole->columns - column)};
            if (!transfer->uploads)
                TRY(copy_piece(transfer, &piece, host));
            TRY(visitor->visit(visitor->context, &piece, host, transfer->pitch));
            if (transfer->uploads)
                TRY(copy_piece(transfer, &piece, host));
        }
    }
    return STATUS_OK;
}

static Status move_rows(Transfer transfer)
{
    Heap *heap = transfer.heap;
    const BlockRows *whole = transfer.whole;
    if (!heap->main && !transfer.uploads)
        TRY(heap_finish(heap,
                        heap_launch(heap, transfer.launches, transfer.launch_count, (Download){0},
                                    transfer.counters),
                        transfer.counters));
    if (!heap->main)
        return transfer.visitor.visit(transfer.visitor.context,
                                      &(Rectangle){0, 0, whole->rows, whole->columns},
                                      operand_host_memory(whole->address), whole->pitch);
    const uint64_t most = min_u64(
        max_u64(heap_share(heap, STAGING_SHARES).host, LEAST_STAGING_BYTES), MOST_STAGING_BYTES);
    const uint64_t widest = most / min_u64(whole->rows, FEWEST_PIECE_ROWS) / CUT_BYTES * CUT_BYTES;
    transfer.pitch = min_u64(whole->pitch, widest);
    const uint64_t rows = min_u64(whole->rows, most / transfer.pitch);
    const uint64_t bytes = rows * transfer.pitch;
    if (heap->staging.is_placed && heap->staging.bytes < bytes) /* an upload may be on its way */
        TRY(heap_wait(heap, transfer.counters));
    TRY(heap_pin_scratch(heap, &heap->staging, bytes, min_u64(2 * bytes, most), transfer.counters));
    const Status status = move_pieces(&transfer, rows);
    heap_unpin(&heap->staging);
    return status;
}

Status heap_upload(Heap *heap, const BlockRows *rows, PieceVisitor fill, RunCounters *counters)
{
    return move_rows((Transfer){heap, rows, fill, true, .counters = counters});
}

Status heap_start_upload(Heap *heap, const BlockRows *rows, PieceVisitor fill,
                         RunCounters *counters)
{
    return move_rows((Transfer){heap, rows, fill, true, counters, .leaves_last = true});
}

Status heap_launch_and_download(Heap *heap, const Launch *launches, size_t count,
                                const BlockRows *rows, PieceVisitor take, RunCounters *counters)
{
    return move_rows(
        (Transfer){heap, rows, take, false, counters, .launches = launches, .launch_count = count});
}
