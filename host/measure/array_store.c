#include "measure/array_store.h"

#include "core/file.h"
#include "runtime/gather.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define READ_PIECE (64 * MIB)

static void release(const Tensor *array)
{
    if (array->kind == STORAGE_FILE)
        close(array->fd);
    else
        pages_free(array->data, max_u64(tensor_bytes(array), 1));
}

/* Takes the space at once where the file system can, so that the next array sees what is left. */
static Status reserve_disk(int fd, uint64_t bytes)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || !disk.f_blocks ||
        bytes <= (uint64_t)disk.f_bavail * disk.f_frsize) {
        if (fallocate(fd, 0, 0, (off_t)bytes) != 0 && ftruncate(fd, (off_t)bytes) != 0)
            return FAIL_ERRNO(STATUS_FAILED, "cannot write a temporary file");
        return STATUS_OK;
    }
    Text size = {0};
    text_append_size(&size, bytes);
    error_set(STATUS_FAILED,
              "a comparison holds whole arrays, and one of %s fits neither in memory nor among the "
              "temporary files; compare a smaller size, or set TMPDIR to a larger disk",
              text_string(&size));
    text_free(&size);
    return STATUS_FAILED;
}

Status array_store_add(ArrayStore *store, DType dtype, const Shape *shape, Tensor *array)
{
    *array = tensor_in_memory(dtype, shape, NULL);
    const uint64_t bytes = tensor_bytes(array);
    if (bytes > store->room && shape->rank > 0) {
        array->kind = STORAGE_FILE;
        array->path = "a temporary file";
        store->spilled = true;
        TRY(file_open_temporary(NULL, &array->fd));
    } else {
        store->room -= min_u64(bytes, store->room);
        if (!(array->data = pages_allocate(max_u64(bytes, 1))))
            return FAIL(STATUS_FAILED, "out of memory for the matrices; lower --memory");
    }
    if (LIST_PUSH(store->arrays, *array))
        return array->kind == STORAGE_FILE ? reserve_disk(array->fd, bytes) : STATUS_OK;
    release(array);
    return FAIL_NO_MEMORY();
}

Status array_store_read_in(ArrayStore *store, Tensor *array, Poll poll)
{
    uint64_t span = tensor_bytes(array) ? dtype_size(array->dtype) : 0;
    for (int axis = 0; span && axis < array->shape.rank; axis++)
        span += (array->shape.dims[axis] - 1) * (uint64_t)array->strides[axis];
    if (span > store->room) {
        store->spilled = true;
        return STATUS_OK;
    }
    Tensor copy;
    TRY(array_store_add(store, DTYPE_UINT8, &(Shape){1, {span}}, &copy));
    for (uint64_t at = 0; at < span; at += READ_PIECE) {
        TRY(poll_caller(poll));
        TRY(tensor_read(array, (int64_t)at, (char *)copy.data + at,
                        min_u64(READ_PIECE, span - at)));
    }
    array->kind = STORAGE_HOST;
    array->data = copy.data;
    return STATUS_OK;
}

void array_store_clear(ArrayStore *store)
{
    for (size_t i = 0; i < store->arrays.count; i++)
        release(&store->arrays.items[i]);
    free(store->arrays.items);
    *store = (ArrayStore){0};
}
