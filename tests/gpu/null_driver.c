/* An OpenCL driver that describes itself as a real GPU and computes nothing. The library then takes
 * the paths, and builds the kernels, that it would on that card.
 *
 * NULL_GPU is sm_90 for an H100, or gfx90a for an MI210. The folder NULL_GPU_FOLDER gets each
 * program's source as N.cl, and a line in `calls` for each of these:
 *
 *     build N OPTIONS    launch N KERNEL GROUPS    write BYTES    read BYTES    flush    wait
 *
 * Commands are complete at once, and reads give zeros. It counts as a wait whenever the host
 * learns, by any call, that a command has ended which it did not yet know to have. */
#include <CL/cl_icd.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* OpenCL fixes the signatures. */
/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */

typedef struct {
    const char *architecture, *platform, *version, *name, *vendor, *driver, *extensions;
    cl_uint vendor_id, compute_units;
    size_t group_size;
    cl_ulong memory_bytes, buffer_bytes, local_bytes;
} Card;

enum { NVIDIA = 0x10de, AMD = 0x1002 };
/* Of cl_nv_device_attribute_query. */
enum { NV_CAPABILITY_MAJOR = 0x4000, NV_CAPABILITY_MINOR = 0x4001, NV_WARP_SIZE = 0x4003 };

static const Card cards[] = {
    {"sm_90", "NVIDIA CUDA", "OpenCL 3.0 CUDA", "NVIDIA H100 80GB HBM3", "NVIDIA Corporation",
     "580", "cl_khr_icd cl_khr_fp64 cl_nv_compiler_options cl_nv_device_attribute_query", NVIDIA,
     132, 1024, 79ULL << 30, 79ULL << 28, 48 << 10},
    {"gfx90a", "AMD Accelerated Parallel Processing", "OpenCL 2.0", "gfx90a:sramecc+:xnack-",
     "Advanced Micro Devices, Inc.", "3452.0", "cl_khr_icd cl_khr_fp64 cl_khr_fp16", AMD, 104, 256,
     64ULL << 30, 54ULL << 30, 64 << 10},
};

/* Stands for every kind of handle. */
typedef struct Object {
    const cl_icd_dispatch *table;
    atomic_int references;
    atomic_ulong issued, known; /* of a queue: its commands, and those known to have ended */
    struct Object *queue;       /* of an event */
    unsigned long number; /* of an event in its queue, of a program, or of a kernel's program */
    size_t bytes;         /* of a buffer */
    char *data;           /* a buffer's mapping, or a kernel's name */
} Object;

static cl_icd_dispatch dispatch;
static Object permanent = {.table = &dispatch}; /* the platform and the device */
static const Card *card;
static const char *folder;
static int calls;

#define RECORD(...) dprintf(calls, __VA_ARGS__)

static _Noreturn void give_up(const char *reason)
{
    fprintf(stderr, "%s: %s\n", __FILE__, reason);
    abort();
}

static void lacking_call(void)
{
    give_up("the library made an OpenCL call that has yet to be added here");
}

static int open_in_folder(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0)
        give_up("NULL_GPU_FOLDER cannot be written to");
    return file;
}

static void *create(cl_int *code)
{
    Object *object = calloc(1, sizeof *object);
    if (!object)
        give_up("out of memory");
    object->table = &dispatch;
    object->references = 1;
    if (code)
        *code = CL_SUCCESS;
    return object;
}

static cl_int retain(void *handle)
{
    ((Object *)handle)->references++;
    return CL_SUCCESS;
}

static cl_int release(void *handle)
{
    Object *object = handle;
    if (--object->references == 0) {
        if (object->queue)
            release(object->queue);
        free(object->data);
        free(object);
    }
    return CL_SUCCESS;
}

static cl_int answer(const void *value, size_t bytes, size_t room, void *to, size_t *needed)
{
    if (needed)
        *needed = bytes;
    if (to && room < bytes)
        return CL_INVALID_VALUE;
    if (to)
        memcpy(to, value, bytes);
    return CL_SUCCESS;
}

#define ANSWER(type, ...)                                                                          \
    answer((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), room, to, needed)
#define ANSWER_TEXT(text) answer(text, strlen(text) + 1, room, to, needed)

static cl_int describe_platform(cl_platform_id platform, cl_platform_info what, size_t room,
                                void *to, size_t *needed)
{
    if (what == CL_PLATFORM_EXTENSIONS)
        return ANSWER_TEXT(card->extensions);
    return ANSWER_TEXT(what == CL_PLATFORM_VERSION ? card->version : card->platform);
}

static cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                           cl_device_id *devices, cl_uint *count)
{
    if (devices && room)
        devices[0] = (cl_device_id)&permanent;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int describe_device(cl_device_id device, cl_device_info what, size_t room, void *to,
                              size_t *needed)
{
    const bool is_nvidia = card->vendor_id == NVIDIA;
    switch (what) {
    case CL_DEVICE_TYPE: return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_NAME: return ANSWER_TEXT(card->name);
    case CL_DEVICE_VENDOR: return ANSWER_TEXT(card->vendor);
    case CL_DEVICE_VERSION: return ANSWER_TEXT(card->version);
    case CL_DRIVER_VERSION: return ANSWER_TEXT(card->driver);
    case CL_DEVICE_EXTENSIONS: return ANSWER_TEXT(card->extensions);
    case CL_DEVICE_SINGLE_FP_CONFIG:
    case CL_DEVICE_DOUBLE_FP_CONFIG:
        return ANSWER(cl_device_fp_config, CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST |
                                               CL_FP_FMA | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
    case CL_DEVICE_VENDOR_ID: return ANSWER(cl_uint, card->vendor_id);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return ANSWER(cl_uint, card->compute_units);
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: return ANSWER(cl_uint, 1);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return ANSWER(size_t, card->group_size);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return ANSWER(size_t, 1024, 1024, 64);
    case CL_DEVICE_MAX_PARAMETER_SIZE: return ANSWER(size_t, is_nvidia ? 4352 : 1024);
    case CL_DEVICE_GLOBAL_MEM_SIZE: return ANSWER(cl_ulong, card->memory_bytes);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return ANSWER(cl_ulong, card->buffer_bytes);
    case CL_DEVICE_LOCAL_MEM_SIZE: return ANSWER(cl_ulong, card->local_bytes);
    case NV_CAPABILITY_MAJOR: return is_nvidia ? ANSWER(cl_uint, 9) : CL_INVALID_VALUE;
    case NV_CAPABILITY_MINOR: return is_nvidia ? ANSWER(cl_uint, 0) : CL_INVALID_VALUE;
    case NV_WARP_SIZE: return is_nvidia ? ANSWER(cl_uint, 32) : CL_INVALID_VALUE;
    default: give_up("the library asked the device a question that has yet to be added here");
    }
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *user, cl_int *code)
{
    return create(code);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *code)
{
    return create(code);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void *from,
                            cl_int *code)
{
    Object *buffer = create(code);
    buffer->bytes = bytes;
    if (from)
        RECORD("write %zu\n", bytes);
    return (cl_mem)buffer;
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts,
                                 const size_t *lengths, cl_int *code)
{
    static atomic_ulong made;
    Object *program = create(code);
    program->number = made++;
    char name[32];
    snprintf(name, sizeof name, "%lu.cl", program->number);
    const int file = open_in_folder(name);
    for (cl_uint i = 0; i < count; i++)
        dprintf(file, "%.*s", lengths && lengths[i] ? (int)lengths[i] : INT_MAX, texts[i]);
    close(file);
    return (cl_program)program;
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                            const char *options, void (*notify)(cl_program, void *), void *user)
{
    RECORD("build %lu %s\n", ((Object *)program)->number, options ? options : "");
    return CL_SUCCESS;
}

/* With no binary to cache, the library shows every source in every run. */
static cl_int describe_program(cl_program program, cl_program_info what, size_t room, void *to,
                               size_t *needed)
{
    return CL_INVALID_VALUE;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *code)
{
    Object *kernel = create(code);
    kernel->number = ((Object *)program)->number;
    kernel->data = strdup(name);
    return (cl_kernel)kernel;
}

static cl_int describe_kernel(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what,
                              size_t room, void *to, size_t *needed)
{
    return what == CL_KERNEL_WORK_GROUP_SIZE ? ANSWER(size_t, 256) : ANSWER(cl_ulong, 0);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void *value)
{
    return CL_SUCCESS;
}

static void learn_of_end(Object *queue, unsigned long number)
{
    if (number > queue->known) {
        queue->known = number;
        RECORD("wait\n");
    }
}

static cl_int issue(cl_command_queue handle, cl_bool blocks, cl_event *event)
{
    Object *queue = (Object *)handle;
    const unsigned long number = ++queue->issued;
    if (blocks)
        learn_of_end(queue, number);
    if (event) {
        Object *made = create(NULL);
        retain(queue);
        made->queue = queue;
        made->number = number;
        *event = (cl_event)made;
    }
    return CL_SUCCESS;
}

static cl_int launch(cl_command_queue queue, cl_kernel handle, cl_uint dimensions,
                     const size_t *offsets, const size_t *items, const size_t *group, cl_uint count,
                     const cl_event *after, cl_event *event)
{
    const Object *kernel = (Object *)handle;
    size_t groups = 1;
    for (cl_uint i = 0; i < dimensions; i++)
        groups *= items[i] / group[i];
    RECORD("launch %lu %s %zu\n", kernel->number, kernel->data, groups);
    return issue(queue, CL_FALSE, event);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t bytes, const void *from, cl_uint count, const cl_event *after,
                           cl_event *event)
{
    RECORD("write %zu\n", bytes);
    return issue(queue, blocks, event);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                          size_t bytes, void *to, cl_uint count, const cl_event *after,
                          cl_event *event)
{
    memset(to, 0, bytes);
    RECORD("read %zu\n", bytes);
    return issue(queue, blocks, event);
}

static cl_int copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                          size_t to_offset, size_t bytes, cl_uint count, const cl_event *after,
                          cl_event *event)
{
    return issue(queue, CL_FALSE, event);
}

/* The library maps only pinned host memory, so nothing crosses the bus. */
static void *map_buffer(cl_command_queue queue, cl_mem handle, cl_bool blocks, cl_map_flags flags,
                        size_t offset, size_t bytes, cl_uint count, const cl_event *after,
                        cl_event *event, cl_int *code)
{
    Object *buffer = (Object *)handle;
    if (!buffer->data && !(buffer->data = calloc(buffer->bytes, 1)))
        give_up("out of memory");
    *code = issue(queue, blocks, event);
    return buffer->data + offset;
}

static cl_int unmap_buffer(cl_command_queue queue, cl_mem buffer, void *mapping, cl_uint count,
                           const cl_event *after, cl_event *event)
{
    return issue(queue, CL_FALSE, event);
}

static cl_int mark(cl_command_queue queue, cl_uint count, const cl_event *after, cl_event *event)
{
    return issue(queue, CL_FALSE, event);
}

static cl_int flush(cl_command_queue queue)
{
    RECORD("flush\n");
    return CL_SUCCESS;
}

static cl_int finish(cl_command_queue handle)
{
    Object *queue = (Object *)handle;
    learn_of_end(queue, queue->issued);
    return CL_SUCCESS;
}

static cl_int wait_for_events(cl_uint count, const cl_event *events)
{
    for (cl_uint i = 0; i < count; i++) {
        const Object *event = (Object *)events[i];
        learn_of_end(event->queue, event->number);
    }
    return CL_SUCCESS;
}

static cl_int describe_event(cl_event event, cl_event_info what, size_t room, void *to,
                             size_t *needed)
{
    wait_for_events(1, &event);
    return ANSWER(cl_int, CL_COMPLETE);
}

static cl_int time_event(cl_event event, cl_profiling_info what, size_t room, void *to,
                         size_t *needed)
{
    return ANSWER(cl_ulong, 0);
}

static void start(void)
{
    const char *architecture = getenv("NULL_GPU");
    for (size_t i = 0; architecture && i < sizeof cards / sizeof *cards; i++) {
        if (strcmp(architecture, cards[i].architecture) == 0)
            card = &cards[i];
    }
    folder = getenv("NULL_GPU_FOLDER");
    if (!card || !folder)
        give_up("set NULL_GPU to sm_90 or gfx90a, and NULL_GPU_FOLDER to a folder");
    calls = open_in_folder("calls");

    void (*const lacking)(void) = lacking_call;
    for (size_t at = 0; at < sizeof dispatch; at += sizeof lacking)
        memcpy((char *)&dispatch + at, &lacking, sizeof lacking);
    dispatch.clGetPlatformInfo = describe_platform;
    dispatch.clGetDeviceIDs = list_devices;
    dispatch.clGetDeviceInfo = describe_device;
    dispatch.clCreateContext = create_context;
    dispatch.clCreateCommandQueue = create_queue;
    dispatch.clCreateBuffer = create_buffer;
    dispatch.clCreateProgramWithSource = create_program;
    dispatch.clBuildProgram = build_program;
    dispatch.clGetProgramInfo = describe_program;
    dispatch.clCreateKernel = create_kernel;
    dispatch.clGetKernelWorkGroupInfo = describe_kernel;
    dispatch.clSetKernelArg = set_argument;
    dispatch.clEnqueueNDRangeKernel = launch;
    dispatch.clEnqueueWriteBuffer = write_buffer;
    dispatch.clEnqueueReadBuffer = read_buffer;
    dispatch.clEnqueueCopyBuffer = copy_buffer;
    dispatch.clEnqueueMapBuffer = map_buffer;
    dispatch.clEnqueueUnmapMemObject = unmap_buffer;
    dispatch.clEnqueueMarkerWithWaitList = mark;
    dispatch.clEnqueueBarrierWithWaitList = mark;
    dispatch.clFlush = flush;
    dispatch.clFinish = finish;
    dispatch.clWaitForEvents = wait_for_events;
    dispatch.clGetEventInfo = describe_event;
    dispatch.clGetEventProfilingInfo = time_event;
    dispatch.clRetainKernel = (cl_int(*)(cl_kernel))retain;
    dispatch.clRetainEvent = (cl_int(*)(cl_event))retain;
    dispatch.clReleaseContext = (cl_int(*)(cl_context))release;
    dispatch.clReleaseCommandQueue = (cl_int(*)(cl_command_queue))release;
    dispatch.clReleaseMemObject = (cl_int(*)(cl_mem))release;
    dispatch.clReleaseProgram = (cl_int(*)(cl_program))release;
    dispatch.clReleaseKernel = (cl_int(*)(cl_kernel))release;
    dispatch.clReleaseEvent = (cl_int(*)(cl_event))release;
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (platforms && room)
        platforms[0] = (cl_platform_id)&permanent;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

__attribute__((visibility("default"))) void *clGetExtensionFunctionAddress(const char *func_name)
{
    if (strcmp(func_name, "clGetPlatformInfo") == 0)
        return (void *)describe_platform;
    return strcmp(func_name, "clIcdGetPlatformIDsKHR") == 0 ? (void *)list_platforms : NULL;
}

/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
