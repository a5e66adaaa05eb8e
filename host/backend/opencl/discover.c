#include "backend/opencl/discover.h"

#include "backend/opencl/drivers.h"
#include "backend/stand_in.h"
#include "core/float_mode.h"
#include "core/process.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

enum { MAX_PLATFORMS = 16, MAX_TARGETS = 64, MAX_DIMENSIONS = 16, LONGEST_ANSWER = 4096 };

enum { XRT_PCIE_ADDRESS = 0x1120 };                         /* CL_DEVICE_PCIE_BDF */
enum { NV_CAPABILITY_MAJOR = 0x4000, NV_CAPABILITY_MINOR }; /* cl_nv_device_attribute_query */

static OpenclTarget targets[MAX_TARGETS], cards[MAX_TARGETS];
static OpenclInventory inventory = {.targets = targets, .cards = cards};

/* Counts the questions that a driver lacked the means to answer; others it may just not know. */
static bool answered(cl_int code)
{
    inventory.shortages += code == CL_OUT_OF_HOST_MEMORY || code == CL_OUT_OF_RESOURCES;
    return code == CL_SUCCESS;
}

/* A driver refuses to write into too small a space, so answers are cut to size afterwards. */
static void platform_text(cl_platform_id platform, cl_platform_info what, char *text, size_t size)
{
    char answer[LONGEST_ANSWER] = "";
    answered(clGetPlatformInfo(platform, what, sizeof answer - 1, answer, NULL));
    snprintf(text, size, "%.*s", (int)size - 1, answer);
}

static void device_text(cl_device_id device, cl_device_info what, char *text, size_t size)
{
    char answer[LONGEST_ANSWER] = "";
    answered(clGetDeviceInfo(device, what, sizeof answer - 1, answer, NULL));
    snprintf(text, size, "%.*s", (int)size - 1, answer + strspn(answer, " "));
}

/* For answers that are a cl_ulong, a size_t or a bit field. */
static uint64_t device_number(cl_device_id device, cl_device_info what)
{
    cl_ulong answer = 0;
    answered(clGetDeviceInfo(device, what, sizeof answer, &answer, NULL));
    return answer;
}

/* For answers that are a cl_uint. */
static uint32_t device_count(cl_device_id device, cl_device_info what)
{
    cl_uint answer = 0;
    answered(clGetDeviceInfo(device, what, sizeof answer, &answer, NULL));
    return answer;
}

static uint64_t largest_group(cl_device_id device)
{
    size_t each[MAX_DIMENSIONS] = {0};
    answered(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof each, each, NULL));
    return min_u64(device_number(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), each[0]);
}

/* A graphics driver without its hardware still offers a "GPU", which only the name gives away. */
static bool is_software_rasteriser(const char *name)
{
    static const char *const marks[] = {"llvmpipe", "softpipe", "SwiftShader",
                                        "Microsoft Basic Render"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (strstr(name, marks[i]))
            return true;
    }
    return false;
}

static void describe_device(OpenclTarget *target, cl_device_id id)
{
    target->id = id;
    target->type = device_number(id, CL_DEVICE_TYPE);
    device_text(id, CL_DEVICE_NAME, target->name, sizeof target->name);
    device_text(id, CL_DEVICE_VERSION, target->version, sizeof target->version);
    device_text(id, CL_DRIVER_VERSION, target->driver_version, sizeof target->driver_version);
    /* Simulators claim to be every type of device at once. */
    target->is_software =
        (target->type & CL_DEVICE_TYPE_CPU) || is_software_rasteriser(target->name);
    target->has_float64 = device_number(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    target->has_subnormals = device_number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM;
    target->rounds_divide_and_sqrt =
        device_number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    target->vendor = device_count(id, CL_DEVICE_VENDOR_ID);
    target->compute_units = device_count(id, CL_DEVICE_MAX_COMPUTE_UNITS);
    target->float_lanes = device_count(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
    if (strcmp(target->platform_name, "NVIDIA CUDA") == 0)
        target->cuda_capability =
            10 * device_count(id, NV_CAPABILITY_MAJOR) + device_count(id, NV_CAPABILITY_MINOR);
    target->argument_bytes = device_number(id, CL_DEVICE_MAX_PARAMETER_SIZE);
    target->max_group_size = largest_group(id);
    target->memory_bytes = device_number(id, CL_DEVICE_GLOBAL_MEM_SIZE);
    target->max_buffer_bytes = device_number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    target->local_memory_bytes = device_number(id, CL_DEVICE_LOCAL_MEM_SIZE);
}

/* XRT's other answers are constants, or describe the shell. */
static void add_card(const OpenclTarget *common, cl_device_id id)
{
    if (inventory.card_count == MAX_TARGETS)
        return;
    OpenclTarget *card = &cards[inventory.card_count++];
    *card = *common;
    card->id = id;
    card->type = CL_DEVICE_TYPE_ACCELERATOR;
    card->is_software = strstr(card->platform_version, "simulated") != NULL;
    device_text(id, CL_DEVICE_NAME, card->name, sizeof card->name);
    /* An emulated card has no address, and XRT complains on stderr if it is asked for one. */
    if (!xrt_emulation_mode())
        device_text(id, XRT_PCIE_ADDRESS, card->address, sizeof card->address);
}

/* Returns what its devices have in common. One that is only half described is left out, since it
 * would get other kernels, and give other bits. */
static OpenclTarget add_platform(cl_platform_id platform)
{
    unsigned shortages = inventory.shortages;
    OpenclTarget common = {.platform = platform};
    platform_text(platform, CL_PLATFORM_NAME, common.platform_name, sizeof common.platform_name);
    platform_text(platform, CL_PLATFORM_VERSION, common.platform_version,
                  sizeof common.platform_version);
    common.is_pocl = strcmp(common.platform_name, "Portable Computing Language") == 0;
    common.is_xrt = strcmp(common.platform_name, "Xilinx") == 0;

    cl_device_id ids[MAX_TARGETS];
    cl_uint count = 0;
    if (inventory.shortages != shortages ||
        !answered(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_TARGETS, ids, &count)))
        count = 0;
    for (cl_uint i = 0; common.is_xrt && i < count && i < MAX_TARGETS; i++)
        add_card(&common, ids[i]);
    for (cl_uint i = 0; !common.is_xrt && i < count && inventory.count < MAX_TARGETS; i++) {
        OpenclTarget *target = &targets[inventory.count];
        *target = common;
        shortages = inventory.shortages;
        describe_device(target, ids[i]);
        if (inventory.shortages != shortages)
            continue;
        inventory.count++;
        if (!inventory.emulator && target->is_pocl && (target->type & CL_DEVICE_TYPE_CPU))
            inventory.emulator = target;
    }
    return common;
}

static const char *why_no_emulator(cl_uint platform_count, bool has_pocl, bool has_folder)
{
    if (inventory.shortages && (!has_pocl || has_folder))
        return "an OpenCL driver ran out of memory or resources while it listed its devices; try "
               "again, or check that PoCL is installed (pocl-opencl-icd on Debian and Ubuntu)";
    if (platform_count == 0)
        return "no OpenCL platform is installed; install the device's OpenCL driver, or PoCL for "
               "emulation (pocl-opencl-icd on Debian and Ubuntu)";
    if (!has_pocl)
        return "emulation needs PoCL, which is not among the OpenCL platforms; install it "
               "(pocl-opencl-icd on Debian and Ubuntu)";
    if (!has_folder)
        return "PoCL has no folder to compile kernels in; set OFFLOAD_CACHE_DIR to one that only "
               "you can write to and run programs from, on a disk with 16 MiB free";
    return "PoCL is installed but offers no CPU device; unset POCL_DEVICES, or set POCL_DEBUG=err "
           "to see its reason";
}

static void search_platforms(void)
{
    xrt_before_start();
    const bool has_folder = pocl_before_start();
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (!answered(clGetPlatformIDs(MAX_PLATFORMS, platforms, &count)))
        count = 0;
    xrt_after_start();
    bool has_pocl = false, has_xrt = false;
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
        const OpenclTarget common = add_platform(platforms[i]);
        has_pocl |= common.is_pocl;
        has_xrt |= common.is_xrt;
    }
    xrt_explain_absence(has_xrt, inventory.no_card_reason, sizeof inventory.no_card_reason);
    pocl_after_start(has_pocl);
    if (!inventory.emulator)
        snprintf(inventory.no_emulator_reason, sizeof inventory.no_emulator_reason, "%s",
                 why_no_emulator(count, has_pocl, has_folder));
}

/* A request to stop waits until the program's own handler is back. Threads that drivers start
 * meanwhile inherit the mask, and so leave such signals to the program's threads. */
static void search_with_signals_held(void)
{
    DEFAULT_FLOAT_MODE;
    static const int requests[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        sigaddset(&held, requests[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    driver_guard_begin();
    environment_hold();
    search_platforms();
    environment_release();
    driver_guard_end();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* 0 until a search starts; then one more than the fork count of its process. */
static atomic_uint searcher;

static bool is_inherited(void)
{
    const unsigned started = atomic_load(&searcher);
    return started && started != fork_count() + 1;
}

Status opencl_check_process(void)
{
    return is_inherited() ? FAIL(STATUS_FAILED, DRIVER_LOST_IN_FORK) : STATUS_OK;
}

const OpenclInventory *opencl_discover(void)
{
    static const OpenclInventory lost = {.no_emulator_reason = DRIVER_LOST_IN_FORK,
                                         .no_card_reason = DRIVER_LOST_IN_FORK};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (is_inherited())
        return &lost;
    atomic_store(&searcher, fork_count() + 1);
    pthread_once(&once, search_with_signals_held);
    return &inventory;
}
