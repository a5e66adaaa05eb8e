#include "backend/gpu/product.h"

#include "backend/opencl/build.h"
#include "core/device_source.h"

#include <stdlib.h>
#include <string.h>

static Status build_kernel(const OpenclDevice *device, const ProductShape *shape, cl_kernel *kernel)
{
    Text source = {0};
    text_printf(&source, "#define LANES %u\n#define BLOCK_ROWS %u\n", shape->lanes,
                shape->block.rows);
    text_printf(&source, "#define SLOW_COMPILER %d\n", device->target->is_pocl);
    if (shape->depth == 0) {
        text_printf(&source, "#define GROUP_SIZE %u\n", product_shape_items(shape));
        device_source_append(&source, "opencl/product_direct.cl");
    } else {
        text_printf(&source,
                    "#define BLOCK_COLUMNS %u\n#define ITEMS_DOWN %u\n#define ITEMS_ACROSS %u\n"
                    "#define PASSES_DOWN %u\n#define PASSES_ACROSS %u\n#define DEPTH %u\n",
                    shape->block.columns, shape->items.rows, shape->items.columns,
                    shape->passes.rows, shape->passes.columns, shape->depth);
        device_source_append(&source, "opencl/product_tiled.cl");
    }
    cl_program program;
    Status status = opencl_build(device, &source, "", &program);
    text_free(&source);
    TRY(status);
    status = opencl_create_kernel(program, "product", kernel);
    clReleaseProgram(program); /* the kernel keeps it */
    return status;
}

/* Only a built kernel says how large a group its registers allow, and what local memory it takes.
 */
static Status build_to_fit(const OpenclDevice *device, ProductShape *shape, cl_kernel *kernel)
{
    const OpenclTarget *target = device->target;
    for (;;) {
        cl_kernel built;
        TRY(build_kernel(device, shape, &built));
        const KernelNeeds needs = opencl_kernel_needs(target, built);
        const uint64_t panels = gpu_product_shape_local_bytes(shape);
        const ProductShape tried = *shape;
        gpu_product_shape_fit(shape, needs.most_items,
                              panels - (needs.local_bytes > target->local_memory_bytes));
        if (memcmp(&tried, shape, sizeof tried) == 0) {
            *kernel = built;
            return STATUS_OK;
        }
        clReleaseKernel(built);
    }
}

/* Sets `built` if the kernel was not there yet. Equal shapes share one. */
static Status require_kernel(const OpenclDevice *device, ProductKernels *kernels, ShapeName name,
                             bool *built)
{
    ProductShape *shapes = kernels->tuning.shapes;
    if (kernels->kernels[name] || device->base.dry)
        return STATUS_OK;
    *built = true;
    for (int twin = 0; twin < SHAPE_COUNT; twin++) {
        if (kernels->kernels[twin] && memcmp(&shapes[twin], &shapes[name], sizeof *shapes) == 0) {
            TRY(opencl_check(clRetainKernel(kernels->kernels[twin]), "sharing a kernel"));
            kernels->kernels[name] = kernels->kernels[twin];
            return STATUS_OK;
        }
    }
    return build_to_fit(device, &shapes[name], &kernels->kernels[name]);
}

Status gpu_product_prepare(const OpenclDevice *device, ProductKernels *kernels,
                           const GemmForm *form, GemmPlan *plan, ProductModule **module)
{
    int block = 0;
    if (form->block)
        TRY(blocks_find(&device->base.info.blocks, form->block, &block));
    const bool prefers = blocks_find_preferred(&device->base.info.blocks, form, &block);
    /* Building may change a shape, and with it the route. */
    Route route;
    for (bool built = true; built;) {
        built = false;
        route = gpu_product_route(&kernels->tuning, form, block);
        if (prefers)
            route = gpu_product_reroute(&kernels->tuning, form, route, block);
        TRY(require_kernel(device, kernels, route.method.shape, &built));
        if (route.splits_edges)
            TRY(require_kernel(device, kernels, SHAPE_DIRECT, &built));
    }
    *plan = gpu_product_plan(&kernels->tuning, &route, form);
    *module = malloc(sizeof **module);
    if (!*module)
        return FAIL_NO_MEMORY();
    **module =
        (ProductModule){.is_product = true, .kernels = kernels, .form = *form, .route = route};
    (*module)->form.block = (*module)->form.preferred_block = NULL;
    return STATUS_OK;
}

void gpu_product_kernels_free(ProductKernels *kernels)
{
    for (int i = 0; i < SHAPE_COUNT; i++) {
        if (kernels->kernels[i])
            clReleaseKernel(kernels->kernels[i]);
    }
}
