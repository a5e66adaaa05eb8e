/* An open OpenCL device: context, queues, buffers, copies and waiting. The gpu and fpga back ends
 * add their kernels to this. Functions that take a Device fit the Backend table as they are. */
#ifndef OFFLOAD_BACKEND_OPENCL_DEVICE_H
#define OFFLOAD_BACKEND_OPENCL_DEVICE_H

#include "backend/opencl/discover.h"
#include "core/text.h"

typedef struct OpenclQueue OpenclQueue;

/* When, by the host's clock, the device's showed `device_time`. Unknown while zeroed. */
typedef struct {
    cl_ulong device_time;
    double host_time;
} DeviceClock;

/* The first member of the back end's own state. */
typedef struct {
    Device base;
    const OpenclTarget *target;
    cl_context context;
    OpenclQueue *queues;
    double timeout_seconds;
    /* A wait ran out of time. Later work fails at once, and nothing blocks on the device again. */
    bool hung;
    char advice[256]; /* a line to add when the device fails, from its newline on; or empty */
    DeviceClock clock;
} OpenclDevice;

/* A staging buffer is a mapping of `memory`, which is how GPU drivers hand out pinned pages, or
 * plain pages where `memory` is NULL. */
typedef struct {
    Buffer base;
    cl_mem memory;
    void *mapping;
    int queue;
} OpenclBuffer;

/* Opens a zeroed `device` with in-order queues. Of `base` it sets queue_count, has_float64,
 * memory_bytes and max_buffer_bytes; the rest is the caller's. Close it even if this fails. */
Status opencl_open(OpenclDevice *device, const OpenclTarget *target, int queue_count,
                   const DeviceOptions *options);
/* Waits for work in flight. Does not free `device` itself. */
void opencl_close(OpenclDevice *device);

/* Gives an OpenclBuffer. A device buffer is not touched, so XRT can still choose its bank. */
Status opencl_allocate(Device *device, int queue, BufferKind kind, uint64_t bytes, Buffer **buffer);
/* Queues the move of a new buffer to the device, without its contents. Until XRT has made such a
 * move, its copies reach only the host's shadow of the buffer. */
Status opencl_make_resident(Device *device, int queue, Buffer *buffer);
/* Accepts NULL. Queued work keeps a device buffer alive for as long as it needs it. */
void opencl_free(Device *device, Buffer *buffer);
/* Leaves a device buffer of at least `bytes` in `buffer`, which may be NULL. A new one is empty. */
Status opencl_reserve(Device *device, int queue, uint64_t bytes, Buffer **buffer);

static inline cl_mem opencl_memory(const Buffer *buffer)
{
    return ((const OpenclBuffer *)buffer)->memory;
}

/* These five start their command and return without waiting for it. */
Status opencl_write(Device *device, int queue, Buffer *buffer, uint64_t offset, const void *from,
                    uint64_t bytes);
Status opencl_read(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                   uint64_t bytes);
Status opencl_copy_buffer(Device *device, int queue, Buffer *to, Buffer *from, uint64_t bytes);
/* For descriptor tables: writes from a copy, so `from` is free again on return. */
Status opencl_write_copy(Device *device, int queue, Buffer *buffer, uint64_t offset,
                         const void *from, uint64_t bytes);
/* Runs `groups` work-groups of `group_size` items, with the arguments that the kernel has now. */
Status opencl_run(Device *device, int queue, cl_kernel kernel, size_t groups, size_t group_size);
/* The event of the last such run, which must have come since the last wait. The next releases it.
 */
cl_event opencl_latest_kernel(const OpenclDevice *device, int queue);

/* A burst is a series of runs on one queue, with no wait among them. Its later kernels share events
 * and flushes, so their time includes the gaps between them; a trace still gets every one. Not for
 * XRT. */
void opencl_begin_burst(Device *device, int queue);
/* Comes before the burst's last run, which needs an event: not all drivers time a marker. */
void opencl_wind_up_burst(Device *device, int queue);
/* Follows whatever `status` the burst had, and passes that on. */
Status opencl_end_burst(Device *device, int queue, Status status);

/* What is queued on `queue` from now on starts only after all that is now on `earlier_queue`. Each
 * queue still needs its own wait, which reports its errors. Costs nothing if the earlier queue is
 * idle or the same. Not for XRT. */
Status opencl_follow(Device *device, int queue, int earlier_queue);

/* The error of a wait that has run out of time. */
Status opencl_fail_late(const OpenclDevice *device);
/* Backend.wait: gives the first error of the queue's commands, or fails at the deadline. `times`
 * may be NULL. */
Status opencl_wait(Device *device, int queue, DeviceTimes *times);

/* "CL_OUT_OF_RESOURCES". */
const char *opencl_error_name(cl_int code);
/* Sets this thread's error. `doing` reads like "copying to the device". */
void opencl_error_set(cl_int code, const char *doing);

static inline Status opencl_check(cl_int code, const char *doing)
{
    if (code == CL_SUCCESS)
        return STATUS_OK;
    opencl_error_set(code, doing);
    return STATUS_FAILED;
}

/* CL_COMPLETE, a negative error code, or a positive state of a command that has not ended. */
cl_int opencl_event_state(cl_event event);
/* Sleeps until the command ends, well or badly. False if `seconds` pass first, which OpenCL does
 * not offer. A waiter that
 * `spins` at first takes a core, so that is not for a device that runs on the processor. */
bool opencl_event_await(cl_event event, double seconds, bool spins);

/* OpenCL programs from source, through the cache, and their kernels. */

/* Builds OpenCL C 1.2. To `options` it adds the language version and, where the device has them,
 * correctly rounded division and square root. An error quotes the compiler's log. */
Status opencl_build(const OpenclDevice *device, const Text *source, const char *options,
                    cl_program *program);

/* Loads a device's own binary, such as an .xclbin. */
Status opencl_load_binary(const OpenclDevice *device, const void *binary, size_t bytes,
                          const char *options, cl_program *program);

Status opencl_create_kernel(cl_program program, const char *name, cl_kernel *kernel);
/* For a source of one kernel, which then keeps the program. */
Status opencl_build_kernel(const OpenclDevice *device, const Text *source, const char *options,
                           const char *name, cl_kernel *kernel);

/* Takes a NULL kernel, and leaves one. */
static inline void opencl_release_kernel(cl_kernel *kernel)
{
    if (*kernel)
        clReleaseKernel(*kernel);
    *kernel = NULL;
}

typedef struct {
    uint64_t most_items; /* in a group */
    uint64_t local_bytes;
} KernelNeeds;

/* What the driver does not say sets no limit. */
KernelNeeds opencl_kernel_needs(const OpenclTarget *target, cl_kernel kernel);

static inline Status opencl_set_argument(cl_kernel kernel, cl_uint index, size_t size,
                                         const void *value)
{
    return opencl_check(clSetKernelArg(kernel, index, size, value), "setting a kernel's argument");
}

static inline Status opencl_set_buffer(cl_kernel kernel, cl_uint index, const Buffer *buffer)
{
    cl_mem memory = opencl_memory(buffer);
    return opencl_set_argument(kernel, index, sizeof(cl_mem), &memory);
}

#endif
