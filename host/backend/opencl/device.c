/* A device's errors, and what it owns: its context, its queues, its buffers and pinned memory. */
#include "backend/opencl/device.h"

#include "backend/opencl/drivers.h"
#include "backend/opencl/queue.h"
#include "core/lock.h"

#include <stdio.h>
#include <stdlib.h>

#define NAMED(code) [-(code)] = #code

const char *opencl_error_name(cl_int code)
{
    static const char *const names[] = {
        NAMED(CL_DEVICE_NOT_FOUND),
        NAMED(CL_DEVICE_NOT_AVAILABLE),
        NAMED(CL_COMPILER_NOT_AVAILABLE),
        NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        NAMED(CL_OUT_OF_RESOURCES),
        NAMED(CL_OUT_OF_HOST_MEMORY),
        NAMED(CL_PROFILING_INFO_NOT_AVAILABLE),
        NAMED(CL_MEM_COPY_OVERLAP),
        NAMED(CL_BUILD_PROGRAM_FAILURE),
        NAMED(CL_MAP_FAILURE),
        NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET),
        NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
        NAMED(CL_INVALID_VALUE),
        NAMED(CL_INVALID_DEVICE_TYPE),
        NAMED(CL_INVALID_PLATFORM),
        NAMED(CL_INVALID_DEVICE),
        NAMED(CL_INVALID_CONTEXT),
        NAMED(CL_INVALID_QUEUE_PROPERTIES),
        NAMED(CL_INVALID_COMMAND_QUEUE),
        NAMED(CL_INVALID_HOST_PTR),
        NAMED(CL_INVALID_MEM_OBJECT),
        NAMED(CL_INVALID_BINARY),
        NAMED(CL_INVALID_BUILD_OPTIONS),
        NAMED(CL_INVALID_PROGRAM),
        NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
        NAMED(CL_INVALID_KERNEL_NAME),
        NAMED(CL_INVALID_KERNEL_DEFINITION),
        NAMED(CL_INVALID_KERNEL),
        NAMED(CL_INVALID_ARG_INDEX),
        NAMED(CL_INVALID_ARG_VALUE),
        NAMED(CL_INVALID_ARG_SIZE),
        NAMED(CL_INVALID_KERNEL_ARGS),
        NAMED(CL_INVALID_WORK_DIMENSION),
        NAMED(CL_INVALID_WORK_GROUP_SIZE),
        NAMED(CL_INVALID_WORK_ITEM_SIZE),
        NAMED(CL_INVALID_GLOBAL_OFFSET),
        NAMED(CL_INVALID_EVENT_WAIT_LIST),
        NAMED(CL_INVALID_EVENT),
        NAMED(CL_INVALID_OPERATION),
        NAMED(CL_INVALID_BUFFER_SIZE),
        NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
        NAMED(CL_INVALID_PROPERTY),
    };
    const bool is_known = code < 0 && code > -(cl_int)COUNT_OF(names) && names[-code];
    return is_known ? names[-code] : "an error of the driver's own";
}

void opencl_error_set(cl_int code, const char *doing)
{
    const bool lacks_memory =
        code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_INVALID_BUFFER_SIZE;
    error_set(STATUS_FAILED, "OpenCL failed while %s: %s (%d)%s", doing, opencl_error_name(code),
              code, lacks_memory ? "; try a smaller --device-memory" : "");
}

#define DEFAULT_TIMEOUT_SECONDS 300.0

/* XRT keeps a card's program in the context that first loaded it, so handles share that context. */
typedef struct {
    const OpenclTarget *target;
    cl_context context;
    int users;
} CardContext;

static LIST(CardContext) card_contexts;
static pthread_mutex_t card_contexts_lock = PTHREAD_MUTEX_INITIALIZER;

static Status create_context(const OpenclTarget *target, cl_context *context)
{
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)target->platform, 0};
    cl_int code;
    *context = clCreateContext(properties, 1, &target->id, NULL, NULL, &code);
    return opencl_check(code, "opening the device");
}

static CardContext *find_card_context(const OpenclTarget *target)
{
    for (size_t i = 0; i < card_contexts.count; i++) {
        if (card_contexts.items[i].target == target)
            return &card_contexts.items[i];
    }
    return NULL;
}

static Status take_context(OpenclDevice *device)
{
    const OpenclTarget *target = device->target;
    if (target->context) {
        device->context = target->context;
        return opencl_check(clRetainContext(device->context), "opening the device");
    }
    if (!target->is_xrt)
        return create_context(target, &device->context);
    LOCKED(&card_contexts_lock);
    if (!find_card_context(target) && !LIST_PUSH(card_contexts, (CardContext){.target = target}))
        return FAIL_NO_MEMORY();
    CardContext *shared = find_card_context(target);
    if (shared->users == 0)
        TRY(create_context(target, &shared->context));
    shared->users++;
    device->context = shared->context;
    return STATUS_OK;
}

static void release_context(OpenclDevice *device)
{
    LOCKED(&card_contexts_lock);
    CardContext *shared = find_card_context(device->target);
    if (!shared || --shared->users == 0)
        clReleaseContext(device->context);
}

static Status create_queues(OpenclDevice *device, int queue_count)
{
    const OpenclTarget *target = device->target;
    cl_int code;
    TRY(take_context(device));
    device->queues = calloc((size_t)queue_count, sizeof *device->queues);
    if (!device->queues)
        return FAIL_NO_MEMORY();
    while (device->base.queue_count < queue_count) {
        device->queues[device->base.queue_count] =
            (OpenclQueue){device, .handle = clCreateCommandQueue(device->context, target->id,
                                                                 CL_QUEUE_PROFILING_ENABLE, &code)};
        TRY(opencl_check(code, "creating a queue"));
        device->base.queue_count++;
    }
    return STATUS_OK;
}

Status opencl_open(OpenclDevice *device, const OpenclTarget *target, int queue_count,
                   const DeviceOptions *options)
{
    device->target = target;
    device->timeout_seconds =
        options->timeout_seconds > 0 ? options->timeout_seconds : DEFAULT_TIMEOUT_SECONDS;
    snprintf(device->base.driver, sizeof device->base.driver, "%s (%s), driver %s",
             target->platform_name, target->platform_version, target->driver_version);
    device->base.queue_count = 0;
    device->base.has_float64 = target->has_float64;
    device->base.memory_bytes = target->memory_bytes;
    device->base.max_buffer_bytes = target->max_buffer_bytes;
    driver_guard_begin();
    const Status status = create_queues(device, queue_count);
    driver_guard_end();
    return status;
}

void opencl_close(OpenclDevice *device)
{
    const int queue_count = device->queues ? device->base.queue_count : 0;
    for (int i = 0; i < queue_count; i++)
        queue_drain(device, i);
    /* Releasing would block, and the device may yet read the copies. */
    if (device->hung)
        return;
    for (int i = 0; i < queue_count; i++) {
        OpenclQueue *queue = &device->queues[i];
        clReleaseCommandQueue(queue->handle);
        for (size_t k = 0; k < queue->copies.count; k++)
            text_free(&queue->copies.items[k]);
        free(queue->copies.items);
        free(queue->commands.items);
    }
    free(device->queues);
    if (device->context)
        release_context(device);
}

#define PAGE_BYTES 4096

static Status allocate_staging(OpenclDevice *device, OpenclBuffer *allocation, size_t bytes)
{
    Buffer *buffer = &allocation->base;
    /* A board's runtime pins any aligned pages, and would spend card memory on a mapping. */
    if (!(device->target->type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU))) {
        buffer->host = aligned_alloc(PAGE_BYTES, round_up(bytes, PAGE_BYTES));
        return buffer->host ? STATUS_OK : FAIL_NO_MEMORY();
    }
    cl_int code;
    bytes += PAGE_BYTES; /* a mapping need not start a page */
    allocation->memory = clCreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                        bytes, NULL, &code);
    TRY(opencl_check(code, "allocating pinned memory"));
    char *mapping =
        clEnqueueMapBuffer(device->queues[allocation->queue].handle, allocation->memory, CL_TRUE,
                           CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, &code);
    TRY(opencl_check(code, "mapping pinned memory"));
    allocation->mapping = mapping;
    buffer->host = mapping + -(uintptr_t)mapping % PAGE_BYTES;
    return STATUS_OK;
}

Status opencl_allocate(Device *device, int queue, BufferKind kind, uint64_t bytes, Buffer **buffer)
{
    OpenclDevice *self = (OpenclDevice *)device;
    TRY(check_alive(self));
    OpenclBuffer *allocation = calloc(1, sizeof *allocation);
    if (!allocation)
        return FAIL_NO_MEMORY();
    allocation->base.bytes = bytes;
    allocation->queue = queue;
    const size_t size = max_u64(bytes, 1);
    Status status;
    if (kind == BUFFER_STAGING) {
        status = allocate_staging(self, allocation, size);
    } else {
        cl_int code;
        allocation->memory = clCreateBuffer(self->context, CL_MEM_READ_WRITE, size, NULL, &code);
        status = opencl_check(code, "allocating device memory");
    }
    if (status == STATUS_OK)
        *buffer = &allocation->base;
    else
        opencl_free(device, &allocation->base);
    return status;
}

void opencl_free(Device *device, Buffer *buffer)
{
    OpenclDevice *self = (OpenclDevice *)device;
    OpenclBuffer *allocation = (OpenclBuffer *)buffer;
    if (!buffer)
        return;
    if (buffer->host)
        queue_drain(self, allocation->queue);
    else if (self->target->is_xrt) /* whose commands do not keep their buffers alive */
        queue_await(&self->queues[allocation->queue]);
    /* A hung device keeps its memory: it may wake up and write there. */
    if (!self->hung) {
        if (allocation->mapping) {
            cl_command_queue queue = self->queues[allocation->queue].handle;
            clEnqueueUnmapMemObject(queue, allocation->memory, allocation->mapping, 0, NULL, NULL);
            clFinish(queue);
        }
        if (allocation->memory)
            clReleaseMemObject(allocation->memory);
        else
            free(buffer->host);
    }
    free(allocation);
}

Status opencl_reserve(Device *device, int queue, uint64_t bytes, Buffer **buffer)
{
    if (*buffer && (*buffer)->bytes >= bytes)
        return STATUS_OK;
    opencl_free(device, *buffer);
    *buffer = NULL;
    return opencl_allocate(device, queue, BUFFER_DEVICE, bytes, buffer);
}
