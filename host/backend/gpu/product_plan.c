#include "backend/gpu/product_plan.h"

#include "opencl/product.h"

enum {
    SHORT_EDGE = 4, /* it is this many times shorter than a pass */
    WARP = 32,      /* work-items that issue an instruction together, even idle ones */
    WARP_ROWS = 8,  /* of its work-items, in the tensor kernel */
};

static KernelKind kind_of(const ProductTuning *tuning, const Method *method)
{
    return product_shape_kind(&tuning->shapes[method->shape]);
}

/* Turns the kernel's rows and columns into those of C, or back. */
static Sides in_c(const Method *method, Sides sides)
{
    return method->transposed ? (Sides){sides.columns, sides.rows} : sides;
}

Sides gpu_product_tile(const ProductTuning *tuning, const Method *method)
{
    const ProductShape *shape = &tuning->shapes[method->shape];
    const Sides block = shape->block, items = method->items;
    switch (kind_of(tuning, method)) {
    case KERNEL_DIRECT:
        return in_c(method, (Sides){block.rows, method->lanes_along_k ? 1 : block.columns});
    case KERNEL_SLICED:
        return in_c(method, (Sides){items.rows * block.rows, items.columns * block.columns});
    default: return in_c(method, product_shape_tile(shape));
    }
}

/* What a method pads C to. */
static Sides grain_of(const ProductTuning *tuning, const Method *method)
{
    const bool is_direct = method->shape == SHAPE_DIRECT;
    Sides grain = is_direct ? in_c(method, gpu_product_tile(tuning, method))
                            : product_shape_pass(&tuning->shapes[method->shape]);
    if (method->trims_rows || (is_direct && method->items.rows <= 1))
        grain.rows = 1;
    return in_c(method, grain);
}

/* What a method pads k to. */
static uint64_t depth_at_once(const ProductTuning *tuning, const Method *method)
{
    const ProductShape *shape = &tuning->shapes[method->shape];
    const uint64_t in_warp = min_u64(product_shape_items(shape), WARP);
    switch (kind_of(tuning, method)) {
    case KERNEL_DIRECT: return method->lanes_along_k ? shape->lanes : 1;
    case KERNEL_SLICED:
        return SLICE_DEPTH *
               divide_up(in_warp, (uint64_t)method->items.rows * method->items.columns);
    case KERNEL_TENSOR: return shape->depth;
    default: return 1;
    }
}

uint64_t gpu_product_groups(const ProductTuning *tuning, const Method *method, uint64_t rows,
                            uint64_t columns)
{
    const Sides tile = gpu_product_tile(tuning, method);
    return divide_up(rows, tile.rows) * divide_up(columns, tile.columns);
}

/* What is left of a side once a short edge has been split off. */
static uint64_t without_edge(uint64_t side, uint32_t pass)
{
    return side > pass && side % pass * SHORT_EDGE <= pass ? side - side % pass : side;
}

int gpu_product_regions(const ProductTuning *tuning, const Route *route, uint64_t m, uint64_t n,
                        Region regions[MOST_REGIONS])
{
    const Sides grain = grain_of(tuning, &route->method);
    const uint64_t rows = route->splits_edges ? without_edge(m, grain.rows) : m;
    const uint64_t columns = route->splits_edges ? without_edge(n, grain.columns) : n;
    int count = 0;
    regions[count++] = (Region){0, 0, rows, columns, route->method};
    if (columns < n)
        regions[count++] = (Region){0, columns, rows, n - columns, product_in_one_chain(true)};
    if (rows < m)
        regions[count++] = (Region){rows, 0, m - rows, n, product_in_one_chain(false)};
    return count;
}

/* A work-item's, or a warp's on tensor cores. */
static Sides block_of(const ProductTuning *tuning, const Method *method, const GemmForm *form)
{
    Sides block = in_c(method, tuning->shapes[method->shape].block);
    if (kind_of(tuning, method) == KERNEL_TENSOR)
        return (Sides){block.rows * WARP_ROWS, block.columns * (WARP / WARP_ROWS)};
    if (method->shape != SHAPE_DIRECT)
        return block;
    if (kind_of(tuning, method) == KERNEL_DIRECT)
        block = gpu_product_tile(tuning, method);
    if (method->transposed)
        block.columns = (uint32_t)min_u64(block.columns, form->n);
    else
        block.rows = (uint32_t)min_u64(block.rows, form->m);
    return block;
}

GemmPlan gpu_product_plan(const ProductTuning *tuning, const Route *route, const GemmForm *form)
{
    const Method *method = &route->method;
    GemmPlan plan = {.native = form->precision == precision_of_sums(form->precision) ||
                               kind_of(tuning, method) == KERNEL_TENSOR,
                     .depth_step = method->depth_step};
    const Sides block = block_of(tuning, method, form);
    block_name(plan.block, (int)block.rows, (int)block.columns);
    Region regions[MOST_REGIONS];
    const int count = gpu_product_regions(tuning, route, form->m, form->n, regions);
    for (const Region *region = regions; region < regions + count; region++) {
        const Sides grain = grain_of(tuning, &region->method);
        plan.multiply_adds += (double)round_up(region->rows, grain.rows) *
                              (double)round_up(region->columns, grain.columns) *
                              (double)round_up(form->k, depth_at_once(tuning, &region->method));
    }
    return plan;
}
