/* Builds the products' kernels, and makes forms ready to launch. */
#include "backend/gpu/device.h"
#include "core/device_source.h"

#include <stdio.h>
#include <stdlib.h>

/* Each is in the file of its name. */
static const char *const kernel_names[] = {[KERNEL_SERIAL] = "product_serial",
                                           [KERNEL_DIRECT] = "product_direct",
                                           [KERNEL_TILED] = "product_tiled",
                                           [KERNEL_SLICED] = "product_sliced",
                                           [KERNEL_TENSOR] = "product_tensor"};

static bool fixes_format(const ProductTuning *tuning, const ProductShape *shape)
{
    return tuning->specialised && product_shape_items(shape) > 1;
}

static bool fixes_layout(const ProductTuning *tuning, const ProductShape *shape)
{
    return fixes_format(tuning, shape) && shape->depth > 0;
}

ProductKernel *gpu_product_kernel(ProductKernels *kernels, ShapeName name, const GemmForm *form)
{
    const ProductTuning *tuning = &kernels->tuning;
    const ProductShape *shape = &tuning->shapes[name];
    /* Equal shapes share their kernels. */
    int first = 0;
    while (memcmp(&tuning->shapes[first], shape, sizeof *shape) != 0)
        first++;
    const int format = fixes_format(tuning, shape) && !shape->float64 ? (int)form->precision : 0;
    const int layout = fixes_layout(tuning, shape) ? form->transpose_a + 2 * form->transpose_b : 0;
    return &kernels->kernels[first][4 * format + layout];
}

static void define(Text *source, const char *name, unsigned value)
{
    text_printf(source, "#define %s %u\n", name, value);
}

static void define_shape(Text *source, const ProductTuning *tuning, const ProductShape *shape)
{
    const KernelKind kind = product_shape_kind(shape);
    define(source, "FLOAT64", shape->float64);
    define(source, "LANES", shape->lanes);
    define(source, "GROUP_SIZE", product_shape_items(shape));
    define(source, "BLOCK_ROWS", shape->block.rows);
    define(source, "BLOCK_COLUMNS", shape->block.columns);
    define(source, "DEPTH", shape->depth);
    if (kind == KERNEL_SERIAL) {
        define(source, "PASSES_DOWN", shape->passes.rows);
        define(source, "PASSES_ACROSS", shape->passes.columns);
    } else if (kind == KERNEL_SLICED) {
        define(source, "JOBS", tuning->jobs);
    } else if (kind != KERNEL_DIRECT) {
        define(source, "ITEMS_DOWN", shape->items.rows);
        define(source, "ITEMS_ACROSS", shape->items.columns);
    }
    if (kind == KERNEL_TENSOR) {
        define(source, "STAGES", shape->stages);
        define(source, "WARP_MODEL", tuning->tensor_cores == TENSOR_CORES_MODEL);
    }
}

Status gpu_product_kernel_build(const OpenclDevice *device, const ProductTuning *tuning,
                                const GemmForm *form, ProductKernel *kernel)
{
    const ProductShape *shape = &kernel->shape;
    const char *name = kernel_names[product_shape_kind(shape)];
    const bool caps_registers = shape->registers && device->target->cuda_capability;
    char file[64], options[64] = "";
    snprintf(file, sizeof file, "opencl/%s.cl", name);
    if (caps_registers)
        snprintf(options, sizeof options, "-cl-nv-maxrregcount=%u", shape->registers);

    SCOPED_TEXT source = {0};
    define(&source, "SLOW_COMPILER", device->target->is_pocl);
    define(&source, "CAPS_REGISTERS", caps_registers);
    define(&source, "TAKES_PTX", device->target->cuda_capability != 0);
    define_shape(&source, tuning, shape);
    if (fixes_format(tuning, shape))
        define(&source, "INPUT_FORMAT", form->precision);
    if (fixes_layout(tuning, shape))
        define(&source, "LAYOUT_FLAGS", product_layout_flags(form));
    device_source_append(&source, file);
    return opencl_build_kernel(device, &source, options, name, &kernel->handle);
}

/* Builds the kernel that serves a form, unless it is there. Its shape shrinks until it fits: only a
 * built kernel says how large a group its registers allow, and what local memory it takes.
 */
static Status require_kernel(const OpenclDevice *device, ProductKernels *kernels, ShapeName name,
                             const GemmForm *form)
{
    const OpenclTarget *target = device->target;
    ProductKernel *kernel = gpu_product_kernel(kernels, name, form);
    if (!kernel->handle)
        kernel->shape = kernels->tuning.shapes[name];
    while (!kernel->handle) {
        TRY(gpu_product_kernel_build(device, &kernels->tuning, form, kernel));
        const KernelNeeds needs = opencl_kernel_needs(target, kernel->handle);
        const ProductShape tried = kernel->shape;
        const uint64_t panels = gpu_product_shape_local_bytes(&tried);
        gpu_product_shape_fit(&kernel->shape, needs.most_items,
                              panels - (panels && needs.local_bytes > target->local_memory_bytes));
        if (memcmp(&tried, &kernel->shape, sizeof tried) != 0)
            opencl_release_kernel(&kernel->handle);
    }
    return STATUS_OK;
}

/* Gives the module a kernel. Sets `changed` if that altered its tuning, and so perhaps its route.
 */
static Status take_kernel(OpenclDevice *device, ProductKernels *kernels, ProductModule *module,
                          ShapeName name, bool *changed)
{
    ProductTuning *own = &module->tuning;
    const GemmForm *form = &module->form;
    if (device->base.dry)
        return STATUS_OK;
    if (product_shape_kind(&own->shapes[name]) == KERNEL_TENSOR)
        TRY(gpu_product_require_tensor(device, kernels, name, form));
    else
        TRY(require_kernel(device, kernels, name, form));
    const ProductKernel *kernel = gpu_product_kernel(kernels, name, form);
    *changed |= own->tensor_cores != kernels->tuning.tensor_cores ||
                memcmp(&own->shapes[name], &kernel->shape, sizeof kernel->shape) != 0;
    own->tensor_cores = kernels->tuning.tensor_cores;
    own->shapes[name] = kernel->shape;
    module->kernels[name] = kernel->handle;
    return STATUS_OK;
}

/* If the tensor cores fail their probe, this adds a notice, and later forms do without them. */
Status gpu_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan, Module **module)
{
    GpuDevice *gpu = (GpuDevice *)device;
    ProductKernels *kernels =
        form->precision == PRECISION_FP64 ? &gpu->float64_products : &gpu->products;
    int block;
    TRY(blocks_choose(&device->info.blocks, form, &block));
    ProductModule made = {.base.is_product = true, .tuning = kernels->tuning, .form = *form};
    made.form.block = made.form.preferred_block = NULL;
    for (bool changed = true; changed;) {
        changed = false;
        made.route = gpu_product_route(&made.tuning, form, block);
        TRY(take_kernel(&gpu->opencl, kernels, &made, made.route.method.shape, &changed));
        if (made.route.splits_edges)
            TRY(take_kernel(&gpu->opencl, kernels, &made, SHAPE_DIRECT, &changed));
    }
    *plan = gpu_product_plan(&made.tuning, &made.route, form);
    ProductModule *kept = malloc(sizeof *kept);
    if (!kept)
        return FAIL_NO_MEMORY();
    *kept = made;
    *module = &kept->base;
    return STATUS_OK;
}
