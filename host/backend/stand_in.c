#include "backend/stand_in.h"

#include "core/process.h"

#include <pthread.h>
#include <stdlib.h>

/* It changes only while forks are held off. */
static Device *watched; /* the first of a list */

static Status refuse(const Device *device)
{
    if (device->dry)
        return FAIL(STATUS_FAILED, "internal error: %s was opened only to plan", device->info.id);
    return FAIL(STATUS_FAILED, "%s: " DRIVER_LOST_IN_FORK, device->info.id);
}

static void leave_open(Device *device)
{
    (void)device;
}

static Status refuse_allocate(Device *device, int queue, BufferKind kind, uint64_t bytes,
                              Buffer **buffer)
{
    (void)queue, (void)kind, (void)bytes, (void)buffer;
    return refuse(device);
}

static void leave_buffer(Device *device, Buffer *buffer)
{
    (void)device, (void)buffer;
}

static Status refuse_write(Device *device, int queue, Buffer *buffer, uint64_t offset,
                           const void *from, uint64_t bytes)
{
    (void)queue, (void)buffer, (void)offset, (void)from, (void)bytes;
    return refuse(device);
}

static Status refuse_read(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                          uint64_t bytes)
{
    return refuse_write(device, queue, buffer, offset, to, bytes);
}

static Status refuse_prepare(Device *device, const Program *programs, size_t count, Module **module)
{
    (void)programs, (void)count, (void)module;
    return refuse(device);
}

static Status refuse_gemm(Device *device, const GemmForm *form, GemmPlan *plan, Module **module)
{
    (void)form, (void)plan, (void)module;
    return refuse(device);
}

static void leave_module(Device *device, Module *module)
{
    (void)device, (void)module;
}

static Status refuse_launch(Device *device, int queue, Buffer *buffer, const Launch *launches,
                            size_t count)
{
    (void)queue, (void)buffer, (void)launches, (void)count;
    return refuse(device);
}

static Status refuse_wait(Device *device, int queue, DeviceTimes *times)
{
    (void)queue, (void)times;
    return refuse(device);
}

static const Backend inherited_backend = {.close = leave_open,
                                          .allocate = refuse_allocate,
                                          .free = leave_buffer,
                                          .write = refuse_write,
                                          .read = refuse_read,
                                          .prepare = refuse_prepare,
                                          .prepare_gemm = refuse_gemm,
                                          .release = leave_module,
                                          .launch = refuse_launch,
                                          .wait = refuse_wait};

static void disarm_in_child(void)
{
    for (Device *device = watched; device; device = device->next_watched)
        device->backend = &inherited_backend;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, disarm_in_child);
}

void inherited_watch(Device *device)
{
    fork_hold_off();
    device->next_watched = watched;
    watched = device;
    fork_allow();
}

void inherited_forget(const Device *device)
{
    fork_hold_off();
    Device **link = &watched;
    while (*link && *link != device)
        link = &(*link)->next_watched;
    if (*link)
        *link = device->next_watched;
    fork_allow();
}

Status inherited_check(const Device *device)
{
    return device->backend == &inherited_backend ? refuse(device) : STATUS_OK;
}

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

static Status refuse_copy(Device *device, int queue, Buffer *buffer, const DeviceCopy *copy)
{
    (void)queue, (void)buffer, (void)copy;
    return refuse(device);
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
    dry->operations.read = refuse_read;
    dry->operations.copy = dry->real->copy ? refuse_copy : NULL;
    dry->operations.copy_buffer = NULL;
    dry->operations.launch = refuse_launch;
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
