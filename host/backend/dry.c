#include "backend/dry.h"

#include <stdlib.h>

typedef struct {
    Backend operations;
    const Backend *real;
    uint64_t bytes[BUFFER_STAGING + 1];
} DryBackend;

static DryBackend *dry_backend_of(const Device *device)
{
    return (DryBackend *)device->backend;
}

static void dry_close(Device *device)
{
    DryBackend *dry = dry_backend_of(device);
    device->backend = dry->real;
    free(dry);
    device->backend->close(device);
}

static Status dry_allocate(Device *device, int queue, BufferKind kind, uint64_t bytes,
                           Buffer **buffer)
{
    (void)queue;
    Buffer *made = malloc(sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    *made = (Buffer){bytes, kind == BUFFER_STAGING ? pages_allocate(bytes) : NULL};
    if (kind == BUFFER_STAGING && !made->host) {
        free(made);
        return FAIL_NO_MEMORY();
    }
    dry_backend_of(device)->bytes[kind] += bytes;
    *buffer = made;
    return STATUS_OK;
}

static void dry_free(Device *device, Buffer *buffer)
{
    if (!buffer)
        return;
    dry_backend_of(device)->bytes[buffer->host ? BUFFER_STAGING : BUFFER_DEVICE] -= buffer->bytes;
    pages_free(buffer->host, buffer->bytes);
    free(buffer);
}

static Status dry_write(Device *device, int queue, Buffer *buffer, uint64_t offset,
                        const void *from, uint64_t bytes)
{
    (void)device, (void)queue, (void)buffer, (void)offset, (void)from, (void)bytes;
    return STATUS_OK;
}

static Status refuse_work(const Device *device)
{
    return FAIL(STATUS_FAILED, "internal error: %s was opened only to plan", device->info.id);
}

static Status dry_read(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                       uint64_t bytes)
{
    (void)queue, (void)buffer, (void)offset, (void)to, (void)bytes;
    return refuse_work(device);
}

static Status dry_launch(Device *device, int queue, Buffer *buffer, const Launch *launches,
                         size_t count)
{
    (void)queue, (void)buffer, (void)launches, (void)count;
    return refuse_work(device);
}

static Status dry_copy(Device *device, int queue, Buffer *buffer, const DeviceCopy *copy)
{
    (void)queue, (void)buffer, (void)copy;
    return refuse_work(device);
}

static Status dry_wait(Device *device, int queue, DeviceTimes *times)
{
    (void)device, (void)queue, (void)times;
    return STATUS_OK;
}

bool dry_take_over(Device *device)
{
    DryBackend *dry = malloc(sizeof *dry);
    if (!dry)
        return false;
    *dry = (DryBackend){.operations = *device->backend, .real = device->backend};
    dry->operations.close = dry_close;
    dry->operations.allocate = dry_allocate;
    dry->operations.free = dry_free;
    dry->operations.write = dry_write;
    dry->operations.read = dry_read;
    dry->operations.copy = dry_copy;
    dry->operations.copy_buffer = NULL;
    dry->operations.launch = dry_launch;
    dry->operations.launch_and_read = NULL;
    dry->operations.wait = dry_wait;
    device->backend = &dry->operations;
    device->dry = true;
    return true;
}

uint64_t dry_buffer_bytes(const Device *device, BufferKind kind)
{
    return device->dry ? dry_backend_of(device)->bytes[kind] : 0;
}
