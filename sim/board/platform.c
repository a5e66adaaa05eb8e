/* The driver's entry points, its cards and their contexts. */
#include "board.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))
#define DEFAULT_CARDS "0000:3b:00.1=xilinx_u250_gen3x16_xdma_shell_4_1"

enum { MOST_CARDS = 8, XRT_PCIE_ADDRESS = 0x1120 };

cl_icd_dispatch dispatch;
pthread_mutex_t board_lock = PTHREAD_MUTEX_INITIALIZER;

static const cl_icd_dispatch *the_platform = &dispatch;
static struct _cl_device_id cards[MOST_CARDS];
static cl_uint card_count;

bool has_fault(const char *name)
{
    const char *fault = getenv("OFFLOAD_SIM_FAULT");
    return fault && strstr(fault, name);
}

void complain(const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "[simulated board] %s\n", line);
}

void *refuse(cl_int *code, cl_int reason)
{
    if (code)
        *code = reason;
    return NULL;
}

void *grant(cl_int *code, void *object)
{
    if (code)
        *code = CL_SUCCESS;
    return object;
}

cl_int answer(const void *value, size_t bytes, size_t room, void *to, size_t *needed)
{
    if (to && room < bytes)
        return CL_INVALID_VALUE;
    if (to)
        memcpy(to, value, bytes);
    if (needed)
        *needed = bytes;
    return CL_SUCCESS;
}

int count_by(int *count, int change)
{
    pthread_mutex_lock(&board_lock);
    const int result = *count += change;
    pthread_mutex_unlock(&board_lock);
    return result;
}

static cl_int describe_platform(cl_platform_id platform, cl_platform_info what, size_t room,
                                void *to, size_t *needed)
{
    (void)platform;
    const char *text = "Xilinx";
    if (what == CL_PLATFORM_VERSION) /* by which offload knows to label its figures */
        text = has_fault("unlabelled") ? "OpenCL 1.0" : "OpenCL 1.0 simulated";
    else if (what == CL_PLATFORM_EXTENSIONS)
        text = "cl_khr_icd";
    else if (what == CL_PLATFORM_PROFILE)
        text = "EMBEDDED_PROFILE";
    return answer(text, strlen(text) + 1, room, to, needed);
}

static cl_int list_cards(cl_platform_id platform, cl_device_type type, cl_uint room,
                         cl_device_id *devices, cl_uint *count)
{
    (void)platform;
    const cl_uint found = type & CL_DEVICE_TYPE_ACCELERATOR ? card_count : 0;
    for (cl_uint i = 0; devices && i < found && i < room; i++)
        devices[i] = &cards[i];
    if (count)
        *count = found;
    return found ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int describe_card(cl_device_id card, cl_device_info what, size_t room, void *to,
                            size_t *needed)
{
    static const cl_device_type type = CL_DEVICE_TYPE_ACCELERATOR;
    if (what == CL_DEVICE_TYPE)
        return answer(&type, sizeof type, room, to, needed);
    if (what != CL_DEVICE_NAME && what != XRT_PCIE_ADDRESS)
        return CL_INVALID_VALUE;
    const char *text = what == CL_DEVICE_NAME ? card->shell : card->address;
    return answer(text, strlen(text) + 1, room, to, needed);
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *user, cl_int *code)
{
    (void)properties, (void)notify, (void)user;
    if (count != 1)
        return refuse(code, CL_INVALID_VALUE);
    cl_context context = malloc(sizeof *context);
    if (!context)
        return refuse(code, CL_OUT_OF_HOST_MEMORY);
    *context = (struct _cl_context){&dispatch, devices[0], .users = 1};
    return grant(code, context);
}

static cl_int retain_context(cl_context context)
{
    count_by(&context->users, 1);
    return CL_SUCCESS;
}

static cl_int release_context(cl_context context)
{
    if (count_by(&context->users, -1) == 0)
        free(context);
    return CL_SUCCESS;
}

static void power_up(void)
{
    if (has_fault("abort")) {
        complain("XILINX_XRT must be set");
        abort();
    }
    const char *list = getenv("OFFLOAD_SIM_CARDS");
    list = list ? list : DEFAULT_CARDS;
    for (int length = 0; card_count < MOST_CARDS; list += length) {
        cl_device_id card = &cards[card_count];
        if (sscanf(list, " %31[^=]=%95s%n", card->address, card->shell, &length) != 2)
            break;
        card->table = &dispatch;
        card_count++;
    }
    dispatch.clGetPlatformInfo = describe_platform;
    dispatch.clGetDeviceIDs = list_cards;
    dispatch.clGetDeviceInfo = describe_card;
    dispatch.clCreateContext = create_context;
    dispatch.clRetainContext = retain_context;
    dispatch.clReleaseContext = release_context;
    program_add_calls();
    memory_add_calls();
    queue_add_calls();
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, power_up);
    if (platforms && room)
        platforms[0] = (cl_platform_id)&the_platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

EXPORTED void *clGetExtensionFunctionAddress(const char *func_name)
{
    if (strcmp(func_name, "clGetPlatformInfo") == 0)
        return (void *)describe_platform;
    return strcmp(func_name, "clIcdGetPlatformIDsKHR") == 0 ? (void *)list_platforms : NULL;
}
