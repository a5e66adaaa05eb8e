/* Stand-ins for the OpenCL calls. */
#include "failing.h"

#include <CL/cl.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define RETURNS_CODE(name, arguments, ...)                                                         \
    WRAP(cl_int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        return call_fails(#name) ? CL_OUT_OF_HOST_MEMORY : __real_##name arguments;                \
    }
#define CREATES(name, arguments, ...)                                                              \
    WRAP(void *, name, __VA_ARGS__, cl_int *code)                                                  \
    {                                                                                              \
        return call_fails(#name) ? refuse(code) : hold(__real_##name arguments);                   \
    }
#define ENQUEUES(name, arguments, ...)                                                             \
    WRAP(cl_int, name, __VA_ARGS__, cl_uint n, const void *waits, void **event)                    \
    {                                                                                              \
        const cl_int code = call_fails(#name) ? CL_OUT_OF_RESOURCES : __real_##name arguments;     \
        if (code == CL_SUCCESS && event)                                                           \
            hold(*event);                                                                          \
        return code;                                                                               \
    }
/* The object goes either way, since its owner could do nothing more. */
#define RELEASES(name)                                                                             \
    WRAP(cl_int, name, void *object)                                                               \
    {                                                                                              \
        give_back(object);                                                                         \
        const cl_int code = __real_##name(object);                                                 \
        return call_fails(#name) ? CL_OUT_OF_HOST_MEMORY : code;                                   \
    }
#define INFORMS(name)                                                                              \
    RETURNS_CODE(name, (object, what, size, value, needed), void *object, cl_uint what,            \
                 size_t size, void *value, size_t *needed)
#define INFORMS_BY_DEVICE(name)                                                                    \
    RETURNS_CODE(name, (object, device, what, size, value, needed), void *object, void *device,    \
                 cl_uint what, size_t size, void *value, size_t *needed)

static void *refuse(cl_int *code)
{
    if (code)
        *code = CL_OUT_OF_HOST_MEMORY;
    return NULL;
}

INFORMS(clGetPlatformInfo)
INFORMS(clGetDeviceInfo)
INFORMS(clGetProgramInfo)
INFORMS(clGetEventInfo)
INFORMS(clGetEventProfilingInfo)
INFORMS_BY_DEVICE(clGetProgramBuildInfo)
INFORMS_BY_DEVICE(clGetKernelWorkGroupInfo)

RETURNS_CODE(clGetPlatformIDs, (room, ids, count), cl_uint room, void *ids, cl_uint *count)
RETURNS_CODE(clGetDeviceIDs, (platform, type, room, ids, count), void *platform,
             cl_device_type type, cl_uint room, void *ids, cl_uint *count)
RETURNS_CODE(clBuildProgram, (program, n, devices, options, notify, context), void *program,
             cl_uint n, const void *devices, const char *options, void *notify, void *context)
RETURNS_CODE(clSetKernelArg, (kernel, index, size, value), void *kernel, cl_uint index, size_t size,
             const void *value)
RETURNS_CODE(clSetEventCallback, (event, state, notify, context), void *event, cl_int state,
             void *notify, void *context)
RETURNS_CODE(clWaitForEvents, (n, events), cl_uint n, const void *events)
RETURNS_CODE(clFlush, (queue), void *queue)
RETURNS_CODE(clFinish, (queue), void *queue)

CREATES(clCreateContext, (properties, n, devices, notify, context, code), const void *properties,
        cl_uint n, const void *devices, void *notify, void *context)
CREATES(clCreateCommandQueue, (context, device, properties, code), void *context, void *device,
        cl_command_queue_properties properties)
CREATES(clCreateBuffer, (context, flags, size, host, code), void *context, cl_mem_flags flags,
        size_t size, void *host)
CREATES(clCreateProgramWithSource, (context, n, texts, lengths, code), void *context, cl_uint n,
        const void *texts, const size_t *lengths)
CREATES(clCreateProgramWithBinary, (context, n, devices, lengths, binaries, states, code),
        void *context, cl_uint n, const void *devices, const size_t *lengths, const void *binaries,
        cl_int *states)
CREATES(clCreateKernel, (program, name, code), void *program, const char *name)
CREATES(clEnqueueMapBuffer, (queue, buffer, blocks, flags, offset, size, n, waits, event, code),
        void *queue, void *buffer, cl_bool blocks, cl_map_flags flags, size_t offset, size_t size,
        cl_uint n, const void *waits, void *event)

ENQUEUES(clEnqueueReadBuffer, (queue, buffer, blocks, offset, size, host, n, waits, event),
         void *queue, void *buffer, cl_bool blocks, size_t offset, size_t size, void *host)
ENQUEUES(clEnqueueWriteBuffer, (queue, buffer, blocks, offset, size, host, n, waits, event),
         void *queue, void *buffer, cl_bool blocks, size_t offset, size_t size, const void *host)
ENQUEUES(clEnqueueCopyBuffer, (queue, from, to, from_offset, to_offset, size, n, waits, event),
         void *queue, void *from, void *to, size_t from_offset, size_t to_offset, size_t size)
ENQUEUES(clEnqueueNDRangeKernel, (queue, kernel, rank, offset, global, local, n, waits, event),
         void *queue, void *kernel, cl_uint rank, const size_t *offset, const size_t *global,
         const size_t *local)
ENQUEUES(clEnqueueBarrierWithWaitList, (queue, n, waits, event), void *queue)

RELEASES(clReleaseContext)
RELEASES(clReleaseCommandQueue)
RELEASES(clReleaseMemObject)
RELEASES(clReleaseProgram)
RELEASES(clReleaseKernel)
RELEASES(clReleaseEvent)

WRAP(cl_int, clRetainKernel, void *kernel)
{
    return call_fails("clRetainKernel") ? CL_OUT_OF_HOST_MEMORY
                                        : __real_clRetainKernel(hold(kernel));
}

/* Only the simulator's objects are retained, and its driver only counts. */
WRAP(cl_int, clRetainEvent, void *event)
{
    return __real_clRetainEvent(hold(event));
}

/* A mapping that could not be undone goes with its buffer. */
WRAP(cl_int, clEnqueueUnmapMemObject, void *queue, void *buffer, void *mapping, cl_uint n,
     const void *waits, void *event)
{
    give_back(mapping);
    return call_fails("clEnqueueUnmapMemObject")
               ? CL_OUT_OF_RESOURCES
               : __real_clEnqueueUnmapMemObject(queue, buffer, mapping, n, waits, event);
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
