#include "rounds/state_store.h"

#include "core/file.h"
#include "runtime/piece.h"

#include <unistd.h>

#define FILE_NAME "the temporary file of carried values (TMPDIR sets its folder)"
/* The heap's work for each array grows with their number. Later ones go by the host. */
enum { MOST_KEPT_ARRAYS = 4096, BUFFER_ALIGNMENT = 64 };

Status state_store_open(StateStore *store, Executor *executor, uint64_t memory_bytes)
{
    *store = (StateStore){executor, .memory = {BLOCK_PAGES, .bytes = memory_bytes}};
    return memory_bytes ? heap_pin(executor_heap(executor), &store->memory, &(RunCounters){0})
                        : STATUS_OK;
}

void state_store_close(StateStore *store)
{
    if (store->executor)
        heap_free(executor_heap(store->executor), &store->memory);
    if (store->file_size)
        close(store->fd);
    *store = (StateStore){0};
}

uint64_t state_buffer_room(uint64_t bytes)
{
    return round_up(bytes, BUFFER_ALIGNMENT);
}

static Status take_room(StateStore *store, StateBuffer *buffer, uint64_t room)
{
    if (room <= store->memory.bytes - store->memory_used) {
        *buffer = (StateBuffer){store->memory_used, .capacity = room};
        store->memory_used += room;
        return STATUS_OK;
    }
    if (!store->file_size)
        TRY(file_open_temporary(NULL, &store->fd));
    *buffer = (StateBuffer){store->file_size, room, .in_file = true};
    store->file_size += room;
    if (ftruncate(store->fd, (off_t)store->file_size) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", FILE_NAME);
    return STATUS_OK;
}

Tensor state_buffer_array(const StateStore *store, const StateBuffer *buffer, DType dtype,
                          const Shape *shape)
{
    Tensor array = tensor_in_memory(dtype, shape, NULL);
    array.kept = buffer->kept;
    if (buffer->in_file) {
        array.kind = STORAGE_FILE;
        array.fd = store->fd;
        array.offset = buffer->offset;
        array.path = FILE_NAME;
    } else {
        array.data = operand_host_memory(store->memory.address + buffer->offset);
    }
    return array;
}

Status state_buffer_reserve(StateStore *store, StateBuffer *buffer, DType dtype, const Shape *shape)
{
    const Tensor *earlier = buffer->kept ? kept_array(buffer->kept) : NULL;
    if (earlier && earlier->dtype == dtype && shape_equal(&earlier->shape, shape))
        return STATUS_OK;
    state_buffer_free(store, buffer);
    const uint64_t elements = shape_size(shape);
    if (elements * dtype_size(dtype) > buffer->capacity)
        TRY(take_room(store, buffer, state_buffer_room(elements * dtype_size(dtype))));
    if (heap_is_on_host(executor_heap(store->executor)) || elements < 2 ||
        store->kept_count == MOST_KEPT_ARRAYS)
        return STATUS_OK;
    const Tensor host = state_buffer_array(store, buffer, dtype, shape);
    TRY(kept_create_over(store->executor, &host, &buffer->kept));
    store->kept_count++;
    return STATUS_OK;
}

void state_buffer_discard(const StateBuffer *buffer)
{
    if (buffer->kept)
        kept_forget(buffer->kept);
}

void state_buffer_free(StateStore *store, StateBuffer *buffer)
{
    if (!buffer->kept)
        return;
    store->kept_count--;
    kept_free(buffer->kept);
    buffer->kept = NULL;
}

Status copy_dense(const Tensor *from, const Tensor *to, RunCounters *counters)
{
    if (from->kept)
        TRY(kept_fetch(from->kept, counters));
    const uint64_t bytes = tensor_bytes(from);
    if (!bytes)
        return STATUS_OK;
    if (from->kind == STORAGE_HOST)
        return tensor_write(to, 0, from->data, bytes);
    if (to->kind == STORAGE_HOST)
        return tensor_read(from, 0, to->data, bytes);
    char piece[32 * KIB];
    for (uint64_t at = 0; at < bytes; at += sizeof piece) {
        const uint64_t size = min_u64(sizeof piece, bytes - at);
        TRY(tensor_read(from, (int64_t)at, piece, size));
        TRY(tensor_write(to, at, piece, size));
    }
    return STATUS_OK;
}
