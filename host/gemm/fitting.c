#include "gemm/fitting.h"

#include "runtime/gather.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* A device's staging buffers gain little from more. */
#define AMPLE_STAGING (64 * MIB)
/* Of the elements that are read between two polls, if they are kept and if they are not. */
enum { BAND = 1 << 21, SCANNED_BAND = 1 << 15 };

/* A real operand stays real. */
static Tensor held_matrix(const GemmTask *task, Part part)
{
    const Tensor *matrix = &task->matrices[part];
    const DType dtype = task_dtype(task, part);
    return tensor_in_memory(dtype_is_complex(matrix->dtype) ? dtype : dtype_of_part(dtype),
                            &matrix->shape, NULL);
}

static uint64_t bytes_of(const GemmTask *task, Part part)
{
    const Tensor matrix = held_matrix(task, part);
    return task_touches(task, part) ? round_up(tensor_bytes(&matrix), DEVICE_ALIGNMENT) : 0;
}

uint64_t held_bytes(const GemmTask *task)
{
    uint64_t bytes = 0;
    for (Part part = 0; part < PART_COUNT; part++)
        bytes += bytes_of(task, part);
    return bytes;
}

Status held_place(HeldMatrices *held, Heap *heap, const GemmTask *task)
{
    *held = (HeldMatrices){*task, heap, {.kind = BLOCK_PAGES, .bytes = held_bytes(task)}};
    if (held->room.bytes)
        TRY(heap_pin(heap, &held->room, &(RunCounters){0}));
    uint64_t address = held->room.address;
    for (Part part = 0; part < PART_COUNT; part++) {
        held->task.matrices[part] = held_matrix(task, part);
        held->task.matrices[part].data = operand_host_memory(address);
        address += bytes_of(task, part);
    }
    return STATUS_OK;
}

void held_free(HeldMatrices *held)
{
    if (held->heap)
        heap_free(held->heap, &held->room);
    held->heap = NULL;
}

/* Reads a matrix in the task's precision to `to`; or if it is not `kept`, each band to its start.
 */
static Status read_matrix(const GemmTask *task, Part part, char *to, bool kept, Pool *pool,
                          Poll poll)
{
    const Tensor *from = &task->matrices[part];
    const Tensor held = held_matrix(task, part);
    const uint64_t size = dtype_size(held.dtype), *dims = from->shape.dims;
    const View view = {from,
                       dtype_size(from->dtype),
                       {1, {dims[0]}, {from->strides[0]}},
                       {1, {dims[1]}, {from->strides[1]}},
                       .converts = from->dtype != held.dtype || from->kind == STORAGE_RANDOM,
                       .precision = task_precision(task, part)};
    const uint64_t most = kept ? BAND : SCANNED_BAND;
    const uint64_t columns = min_u64(dims[1], most), rows = most / columns;
    const uint64_t pitch = (kept ? dims[1] : columns) * size;
    SCOPED(gather_free) Gather gather = {0};
    for (uint64_t row = 0; row < dims[0]; row += rows) {
        for (uint64_t column = 0; column < dims[1]; column += columns) {
            const Rectangle band = {row, column, min_u64(rows, dims[0] - row),
                                    min_u64(columns, dims[1] - column)};
            TRY(gather_add(&gather, &view, &band, to + (kept ? row * pitch + column * size : 0),
                           pitch));
            TRY(gather_run(&gather, pool));
            TRY(poll_caller(poll));
        }
    }
    return STATUS_OK;
}

Status held_load(const HeldMatrices *held, const GemmTask *task, Pool *pool, Poll poll)
{
    for (Part part = 0; part < PART_C; part++) {
        if (task_touches(task, part))
            TRY(read_matrix(task, part, held->task.matrices[part].data, true, pool, poll));
    }
    return STATUS_OK;
}

static Status prepare_streamed(FittedGemm *fitted, Executor *executor, const GemmTask *task)
{
    GemmTask streamed = *task;
    Tensor *c = &streamed.matrices[PART_C];
    c->kind = STORAGE_FILE;
    c->path = "/dev/null";
    if ((c->fd = open(c->path, O_WRONLY | O_CLOEXEC)) < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", c->path);
    fitted->null_fd = c->fd;
    fitted->streamed = true;
    return gemm_prepare(&fitted->gemm, executor, &streamed);
}

Status fitted_prepare(FittedGemm *fitted, Executor *executor, const GemmTask *task)
{
    Heap *heap = executor_heap(executor);
    const uint64_t bytes = held_bytes(task), memory = heap_share(heap, 1).host;
    const uint64_t spare =
        heap_is_on_host(heap) && task_is_fused(task) ? 0 : min_u64(memory / 2, AMPLE_STAGING);
    *fitted = (FittedGemm){0};
    if (!bytes || bytes + spare <= memory) {
        TRY(held_place(&fitted->held, heap, task));
        const Status status = gemm_prepare(&fitted->gemm, executor, &fitted->held.task);
        if (status != STATUS_INVALID || !bytes) /* or too little of the budget may be left */
            return status;
        fitted_free(fitted);
    }
    return prepare_streamed(fitted, executor, task);
}

/* The casts of a graph would make infinities in silence. */
static Status check_ranges(const GemmTask *task, Pool *pool, Poll poll)
{
    char *band = malloc(SCANNED_BAND * dtype_size(DTYPE_COMPLEX64));
    Status status = band ? STATUS_OK : FAIL_NO_MEMORY();
    for (Part part = 0; status == STATUS_OK && part < PART_C; part++) {
        if (task_touches(task, part) && dtype_of_part(task->matrices[part].dtype) == DTYPE_FLOAT64)
            status = read_matrix(task, part, band, false, pool, poll);
    }
    free(band);
    return status;
}

Status fitted_load(const FittedGemm *fitted, const GemmTask *task, Pool *pool, Poll poll)
{
    if (!fitted->streamed)
        return held_load(&fitted->held, task, pool, poll);
    return task->precision == GEMM_COMPLEX64 ? check_ranges(task, pool, poll) : STATUS_OK;
}

void fitted_free(FittedGemm *fitted)
{
    gemm_free(&fitted->gemm);
    held_free(&fitted->held);
    if (fitted->streamed)
        close(fitted->null_fd);
    fitted->streamed = false;
}
