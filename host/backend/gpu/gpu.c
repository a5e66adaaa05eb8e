#include "backend/gpu/gpu.h"

#include "backend/gpu/device.h"
#include "backend/gpu/select.h"
#include "backend/gpu/tuning.h"
#include "backend/opencl/build.h"

#include <stdio.h>
#include <stdlib.h>

static void gpu_close(Device *device)
{
    GpuDevice *gpu = (GpuDevice *)device;
    for (int queue = 0; queue < GPU_QUEUE_COUNT; queue++)
        gpu_dispatcher_free(device, &gpu->dispatchers[queue]);
    gpu_merge_kernels_free(&gpu->merging);
    gpu_product_kernels_free(&gpu->products);
    gpu_product_kernels_free(&gpu->float64_products);
    if (gpu->copier)
        clReleaseKernel(gpu->copier);
    opencl_close(&gpu->opencl);
    free(gpu);
}

static Status open_selection(const Backend *backend, const Selection *selection,
                             const DeviceOptions *options, Device **device)
{
    GpuTuning tuning;
    TRY(gpu_choose_tuning(selection->target, &tuning));
    GpuDevice *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return FAIL_NO_MEMORY();
    Device *base = &gpu->opencl.base;
    gpu->shape = tuning.shape;
    gpu->products.tuning = tuning.products;
    gpu->float64_products.tuning =
        gpu_product_tuning_for_float64(selection->target, tuning.products);
    base->backend = backend;
    base->info = selection->info;
    base->parallel_units = selection->target->is_software ? 0 : selection->target->compute_units;
    base->batches_launches = true;
    base->tile_limits = tuning.tile_limits;
    base->merges = tuning.merges_on_device && gpu_can_merge(selection->target);
    snprintf(base->notice, sizeof base->notice, "%s", selection->notice);
    device_check_cache(base, OPENCL_CACHE);
    const Status status = opencl_open(&gpu->opencl, selection->target, GPU_QUEUE_COUNT, options);
    if (status == STATUS_OK) {
        gpu_note_tuning(selection->target, &tuning, base);
        *device = base;
    } else {
        gpu_close(base);
        error_add_context("%s", selection->info.id);
    }
    return status;
}

static Status gpu_open(const char *selector, const DeviceOptions *options, Device **device)
{
    Selection selection;
    TRY(opencl_check_process());
    TRY(gpu_select(selector, options->no_emulation, &selection));
    return open_selection(&gpu_backend, &selection, options, device);
}

static Status gpu_open_opencl(const char *selector, const DeviceOptions *options, Device **device)
{
    Selection selection;
    TRY(opencl_check_process());
    TRY(gpu_select_opencl(selector, options->no_emulation, &selection));
    return open_selection(&opencl_backend, &selection, options, device);
}

static Status gpu_prepare(Device *device, const Program *programs, size_t count, Module **module)
{
    const GpuDevice *gpu = (GpuDevice *)device;
    GpuModule *built = NULL;
    if (!device->dry)
        TRY(gpu_module_build(&gpu->opencl, gpu->shape, programs, count, &built));
    *module = (Module *)built;
    return STATUS_OK;
}

static Status gpu_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan,
                               Module **module)
{
    GpuDevice *gpu = (GpuDevice *)device;
    ProductModule *prepared;
    ProductKernels *kernels =
        form->precision == PRECISION_FP64 ? &gpu->float64_products : &gpu->products;
    TRY(gpu_product_prepare(&gpu->opencl, kernels, form, plan, &prepared));
    *module = (Module *)prepared;
    return STATUS_OK;
}

static void gpu_release(Device *device, Module *module)
{
    (void)device;
    const bool *is_product = (const bool *)module;
    if (module && *is_product)
        free(module);
    else
        gpu_module_free((GpuModule *)module);
}

static Status gpu_launch(Device *device, int queue, Buffer *buffer, const Launch *launches,
                         size_t count)
{
    GpuDevice *gpu = (GpuDevice *)device;
    opencl_begin_burst(device, queue);
    const Status status =
        gpu_dispatch(device, queue, &gpu->dispatchers[queue], buffer, launches, count);
    return opencl_end_burst(device, queue, status);
}

static bool gpu_can_copy(const Device *device, const DeviceCopy *copy)
{
    (void)device, (void)copy;
    return true;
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

#define SHARED_OPERATIONS                                                                          \
    .close = gpu_close, .allocate = opencl_allocate, .free = opencl_free, .write = opencl_write,   \
    .read = opencl_read, .prepare = gpu_prepare, .prepare_gemm = gpu_prepare_gemm,                 \
    .release = gpu_release, .launch = gpu_launch, .wait = opencl_wait,                             \
    .prepare_merging = gpu_prepare_merging, .merge = gpu_merge, .evaluate = gpu_evaluate,          \
    .follow = opencl_follow, .copy = gpu_copy, .can_copy = gpu_can_copy,                           \
    .copy_buffer = opencl_copy_buffer

const Backend gpu_backend = {.list = gpu_list, .open = gpu_open, SHARED_OPERATIONS};
const Backend opencl_backend = {
    .list = gpu_list_opencl, .open = gpu_open_opencl, SHARED_OPERATIONS};
