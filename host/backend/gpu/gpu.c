/* Lists the OpenCL devices, and opens the one that a selector means. */
#include "backend/gpu/gpu.h"

#include "backend/gpu/device.h"

#include <stdio.h>
#include <stdlib.h>

#define NO_GPU "no GPU was found through OpenCL"
#define INSTALL_DRIVER "if there is one, install its OpenCL driver"
#define RULED_OUT " emulates a GPU, which --no-emulation rules out"
#define EMULATION_NOTICE                                                                           \
    "the GPU kernels run on this machine's processor; times are emulated, and say nothing of a "   \
    "GPU"
#define EMULATOR SIZE_MAX /* in place of a device's number */

/* The device that gpu:N means, or opencl:N, which counts those that are no GPUs too; or NULL. */
static const OpenclTarget *find_target(const char *family, size_t number)
{
    const OpenclInventory *inventory = opencl_discover();
    for (size_t i = 0, seen = 0; i < inventory->count; i++) {
        const OpenclTarget *target = &inventory->targets[i];
        const bool is_real_gpu = (target->type & CL_DEVICE_TYPE_GPU) && !target->is_software;
        if ((is_real_gpu || strcmp(family, "opencl") == 0) && seen++ == number)
            return target;
    }
    return NULL;
}

static DeviceInfo describe(const OpenclTarget *target, const char *family, size_t number)
{
    DeviceInfo info = {.kind = "gpu", .emulated = target->is_software, .available = true};
    snprintf(info.id, sizeof info.id, number == EMULATOR ? "%s:emu" : "%s:%zu", family, number);
    snprintf(info.name, sizeof info.name, "%s%s", target->is_pocl ? "PoCL on " : "", target->name);
    /* A bad OFFLOAD_GPU_TUNING is reported when the device is opened. */
    GpuTuning tuning;
    if (gpu_choose_tuning(target, &tuning) == STATUS_OK)
        gpu_product_tuning_blocks(&tuning.products, &info.blocks);
    return info;
}

static Status add(DeviceList *devices, DeviceInfo info)
{
    return LIST_PUSH(*devices, info) ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status add_missing(DeviceList *devices, const char *id, bool emulated, const char *reason)
{
    DeviceInfo info = {.kind = "gpu", .emulated = emulated};
    snprintf(info.id, sizeof info.id, "%s", id);
    snprintf(info.reason, sizeof info.reason, "%s", reason);
    return add(devices, info);
}

static Status add_numbered(DeviceList *devices, const char *family)
{
    for (size_t number = 0; find_target(family, number); number++)
        TRY(add(devices, describe(find_target(family, number), family, number)));
    return STATUS_OK;
}

/* Real GPUs, then the emulator. */
static Status gpu_list(DeviceList *devices)
{
    const OpenclInventory *inventory = opencl_discover();
    devices->partial |= inventory->shortages > 0;
    TRY(find_target("gpu", 0) ? add_numbered(devices, "gpu")
                              : add_missing(devices, "gpu:0", false, NO_GPU "; " INSTALL_DRIVER));
    return inventory->emulator
               ? add(devices, describe(inventory->emulator, "gpu", EMULATOR))
               : add_missing(devices, "gpu:emu", true, inventory->no_emulator_reason);
}

static Status opencl_list(DeviceList *devices)
{
    if (find_target("opencl", 0))
        return add_numbered(devices, "opencl");
    return add_missing(devices, "opencl:0", false, opencl_discover()->no_emulator_reason);
}

static Status fail_missing(const char *family, const char *selector, Status (*list)(DeviceList *))
{
    DeviceList devices = {0};
    SCOPED_TEXT present = {0};
    Status status = list(&devices);
    for (size_t i = 0; i < devices.count; i++) {
        const DeviceInfo *info = &devices.items[i];
        if (info->available)
            text_printf(&present, "%s%s (%s)", present.length ? ", " : "there is only ", info->id,
                        info->name);
    }
    if (status == STATUS_OK)
        status = FAIL(STATUS_INVALID, "there is no device %s:%s: %s", family, selector,
                      present.length ? present.data : opencl_discover()->no_emulator_reason);
    free(devices.items);
    return status;
}

static void gpu_close(Device *device)
{
    GpuDevice *gpu = (GpuDevice *)device;
    for (int queue = 0; queue < GPU_QUEUE_COUNT; queue++) {
        const Dispatcher *dispatcher = &gpu->dispatchers[queue];
        opencl_free(device, dispatcher->table);
        opencl_free(device, dispatcher->spare);
        free(dispatcher->sent.items);
        free(dispatcher->entries.items);
        free(dispatcher->order.items);
        free(dispatcher->words.items);
    }
    for (int name = 0; name < SHAPE_COUNT; name++) {
        for (int variant = 0; variant < PRODUCT_VARIANTS; variant++) {
            opencl_release_kernel(&gpu->products.kernels[name][variant].handle);
            opencl_release_kernel(&gpu->float64_products.kernels[name][variant].handle);
        }
    }
    opencl_release_kernel(&gpu->copier);
    opencl_release_kernel(&gpu->merger);
    opencl_release_kernel(&gpu->evaluator);
    opencl_close(&gpu->opencl);
    free(gpu);
}

/* `preface` starts the notice of emulation. */
static Status open_target(const OpenclTarget *target, DeviceInfo info, const char *preface,
                          const DeviceOptions *options, Device **device)
{
    if (options->no_emulation && info.emulated)
        return FAIL(STATUS_INVALID, "%s" RULED_OUT, info.id);
    GpuTuning tuning;
    TRY(gpu_choose_tuning(target, &tuning));
    GpuDevice *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return FAIL_NO_MEMORY();
    Device *base = &gpu->opencl.base;
    gpu->shape = tuning.shape;
    gpu->products.tuning = tuning.products;
    gpu->float64_products.tuning = gpu_product_tuning_for_float64(target, tuning.products);
    base->backend = &gpu_backend;
    base->info = info;
    base->parallel_units = target->is_software ? 0 : target->compute_units;
    base->batches_launches = true;
    base->gathers = true;
    base->tile_limits = tuning.tile_limits;
    /* Only with both does its arithmetic give the host's bits. */
    base->merges = tuning.merges_on_device && target->has_float64 && target->has_subnormals;
    if (info.emulated)
        snprintf(base->notice, sizeof base->notice, "%s" EMULATION_NOTICE, preface);
    device_check_cache(base, OPENCL_CACHE);
    const Status status = opencl_open(&gpu->opencl, target, GPU_QUEUE_COUNT, options);
    if (status == STATUS_OK) {
        gpu_note_tuning(target, &tuning, base);
        *device = base;
    } else {
        gpu_close(base);
        error_add_context("%s", info.id);
    }
    return status;
}

static bool is_number(const char *selector)
{
    return selector && *selector && !selector[strspn(selector, "0123456789")];
}

static Status open_numbered(const char *family, const char *selector, Status (*list)(DeviceList *),
                            const DeviceOptions *options, Device **device)
{
    const size_t number = strtoul(selector, NULL, 10);
    const OpenclTarget *target = find_target(family, number);
    return target ? open_target(target, describe(target, family, number), "", options, device)
                  : fail_missing(family, selector, list);
}

static Status gpu_open(const char *selector, const DeviceOptions *options, Device **device)
{
    TRY(opencl_check_process());
    if (is_number(selector) || (!selector && find_target("gpu", 0)))
        return open_numbered("gpu", selector ? selector : "0", gpu_list, options, device);
    if (selector && strcmp(selector, "emu") != 0)
        return FAIL(STATUS_INVALID,
                    "unknown device \"gpu:%s\"; write gpu, gpu:emu, or a number as in gpu:0",
                    selector);
    if (options->no_emulation)
        return FAIL(STATUS_INVALID,
                    selector ? "gpu:emu" RULED_OUT
                             : NO_GPU
                        ", and --no-emulation rules out emulating one; " INSTALL_DRIVER);
    const OpenclTarget *emulator = opencl_discover()->emulator;
    if (!emulator)
        return FAIL(STATUS_INVALID, "%s: %s", selector ? "gpu:emu is not available" : NO_GPU,
                    opencl_discover()->no_emulator_reason);
    return open_target(emulator, describe(emulator, "gpu", EMULATOR),
                       selector ? "" : NO_GPU ", so ", options, device);
}

static Status opencl_open_numbered(const char *selector, const DeviceOptions *options,
                                   Device **device)
{
    TRY(opencl_check_process());
    if (!is_number(selector))
        return FAIL(STATUS_INVALID,
                    "opencl needs a device's number, as in opencl:0; `offload devices` lists them");
    return open_numbered("opencl", selector, opencl_list, options, device);
}

Status gpu_usual_tiles(TileLimits *tiles)
{
    GpuTuning tuning;
    TRY(gpu_usual_tuning(&tuning));
    *tiles = tuning.tile_limits;
    return STATUS_OK;
}

Status gpu_append_usual_source(Text *source, const ProgramSet *programs)
{
    GpuTuning tuning;
    TRY(gpu_usual_tuning(&tuning));
    gpu_append_source(source, programs->items, programs->count, tuning.shape);
    return text_status(source);
}

const Backend gpu_backend = {.list = gpu_list,
                             .open = gpu_open,
                             .close = gpu_close,
                             .allocate = opencl_allocate,
                             .free = opencl_free,
                             .write = opencl_write,
                             .read = opencl_read,
                             .copy = gpu_copy,
                             .copy_buffer = opencl_copy_buffer,
                             .prepare = gpu_prepare,
                             .prepare_gemm = gpu_prepare_gemm,
                             .release = gpu_release,
                             .launch = gpu_launch,
                             .wait = opencl_wait,
                             .prepare_merging = gpu_prepare_merging,
                             .merge = gpu_merge,
                             .evaluate = gpu_evaluate,
                             .follow = opencl_follow};

const Backend opencl_backend = {.list = opencl_list, .open = opencl_open_numbered};
