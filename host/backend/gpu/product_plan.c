#include "backend/gpu/product.h"

enum {
    SHORT_EDGE = 4, /* it is this many times shorter than a pass */
    WARP = 32,      /* work-items that issue an instruction together, even idle ones */
    WARP_ROWS = 8,  /* of its work-items, in the tensor kernel */
};

/* The direct kernel, with the bits of the tiled ones. */
static Method product_in_one_chain(bool transposed)
{
    return (Method){.shape = SHAPE_DIRECT, .transposed = transposed, .depth_step = 1};
}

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
    if (method->shape != SHAPE_DIRECT)
        return in_c(method, product_shape_tile(shape));
    if (kind_of(tuning, method) == KERNEL_DIRECT)
        return in_c(method, (Sides){block.rows, method->lanes_along_k ? 1 : block.columns});
    return in_c(method, (Sides){items.rows * block.rows, items.columns * block.columns});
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
    if (method->shape != SHAPE_DIRECT)
        return kind_of(tuning, method) == KERNEL_TENSOR ? shape->depth : 1;
    if (kind_of(tuning, method) == KERNEL_DIRECT)
        return method->lanes_along_k ? shape->lanes : 1;
    const uint64_t in_warp = min_u64(product_shape_items(shape), WARP);
    return SLICE_DEPTH * divide_up(in_warp, (uint64_t)method->items.rows * method->items.columns);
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

/* For processors. */
enum {
    THIN = 4,                   /* rows or columns that never fill a block */
    SMALL_MULTIPLY_ADDS = 4096, /* too few to repay copying into panels */
    DIRECT_SLOWDOWN = 4,        /* of a multiply-add, against the serial kernel */
    SCATTER_COST = 32,          /* multiply-adds, of storing a result on its own */
    VECTORS_BETWEEN_POOLING = 32,
};

/* For GPUs. */
enum {
    /* More would save little, and a small budget must hold this much of k to change no bit. */
    STEPS_BETWEEN_POOLING = 512,
    COALESCED_SLICES = 32, /* that a long line needs for a warp to read whole cache lines of it */
    TENSOR_SPEEDUP = 16,
};
/* The multiply-adds that reading an operand from a panel is worth. */
#define TILED_READ_COST 1.5
#define TENSOR_READ_COST 6.0

static bool is_processor(const ProductTuning *tuning)
{
    return product_shape_kind(&tuning->shapes[SHAPE_DIRECT]) == KERNEL_DIRECT;
}

/* A GPU pads its edges: that takes it less time than another launch. */
static Route tiled_route(const ProductTuning *tuning, const GemmForm *form, Method method)
{
    const ProductShape *shape = &tuning->shapes[method.shape];
    method.depth_step = product_shape_kind(shape) == KERNEL_TENSOR ? shape->depth : 1;
    Route route = {.method = method, .splits_edges = !form->block && is_processor(tuning)};
    Region regions[MOST_REGIONS];
    route.splits_edges = gpu_product_regions(tuning, &route, form->m, form->n, regions) > 1;
    return route;
}

static bool a_is_larger(const GemmForm *form)
{
    return form->m > form->n || (form->m == form->n && !form->transpose_a);
}

static bool larger_lies_along_k(const GemmForm *form)
{
    return a_is_larger(form) ? !form->transpose_a : form->transpose_b;
}

/* Lanes go the way that the larger operand lies in memory. */
static Method choose_direct(const ProductTuning *tuning, const GemmForm *form)
{
    const uint32_t lanes = tuning->shapes[SHAPE_DIRECT].lanes;
    if (!larger_lies_along_k(form) || form->k < 4 * (uint64_t)lanes)
        return product_in_one_chain(a_is_larger(form));
    return (Method){.shape = SHAPE_DIRECT,
                    .transposed = !a_is_larger(form),
                    .lanes_along_k = true,
                    .depth_step = VECTORS_BETWEEN_POOLING * lanes};
}

/* A processor pads only the side that its lanes run along, so they take the side that suits them,
 * unless scattering the results would cost more than that saves. */
static Route choose_trimmed(const ProductTuning *tuning, const GemmForm *form)
{
    if (product_shape_kind(&tuning->shapes[SHAPE_TUNED]) != KERNEL_SERIAL)
        return tiled_route(tuning, form, (Method){.shape = SHAPE_TUNED});
    Method method = {.shape = SHAPE_TUNED, .trims_rows = true};
    const Route upright = tiled_route(tuning, form, method);
    method.transposed = true;
    const Route turned = tiled_route(tuning, form, method);
    const uint64_t in_vectors = form->n - form->n % tuning->shapes[SHAPE_TUNED].lanes;
    const double cost = gpu_product_plan(tuning, &turned, form).multiply_adds +
                        SCATTER_COST * (double)form->m * (double)in_vectors;
    return 1.03 * cost < gpu_product_plan(tuning, &upright, form).multiply_adds ? turned : upright;
}

static Route route_on_processor(const ProductTuning *tuning, const GemmForm *form)
{
    const Sides pass = product_shape_pass(&tuning->shapes[SHAPE_TUNED]);
    const bool thin = form->m <= max_u64(THIN, pass.rows / DIRECT_SLOWDOWN) ||
                      form->n <= max_u64(THIN, pass.columns / DIRECT_SLOWDOWN);
    const bool small = (double)form->m * (double)form->n * (double)form->k <= SMALL_MULTIPLY_ADDS;
    return thin || small ? (Route){.method = choose_direct(tuning, form)}
                         : choose_trimmed(tuning, form);
}

/* As many slices as keep the device busy, and a tile as nearly square as C allows. The kernel trims
 * rows, so a thin side goes down. */
static Method choose_sliced(const ProductTuning *tuning, const GemmForm *form)
{
    const ProductShape *shape = &tuning->shapes[SHAPE_DIRECT];
    const uint32_t side = shape->lanes, group = product_shape_items(shape);
    Method method = {.shape = SHAPE_DIRECT, .transposed = form->n < min_u64(form->m, side)};
    const uint64_t down = divide_up(method.transposed ? form->n : form->m, side);
    const uint64_t across = divide_up(method.transposed ? form->m : form->n, side);
    const bool streams = min_u64(down, across) == 1 && larger_lies_along_k(form);
    const uint64_t wanted = max_u64((uint64_t)tuning->compute_units * group / down / across,
                                    streams ? COALESCED_SLICES : 1);
    uint32_t slices = 1;
    while (2 * (uint64_t)slices <= min_u64(min_u64(wanted, tuning->most_slices), group) &&
           (uint64_t)slices * SLICE_DEPTH < form->k)
        slices *= 2;
    method.depth_step = (uint32_t)max_u64(STEPS_BETWEEN_POOLING, (uint64_t)SLICE_DEPTH * slices);
    Sides *items = &method.items;
    for (*items = (Sides){1, 1}; items->rows * items->columns * slices < group;) {
        const bool lacks_columns = items->columns >= across;
        if (items->rows < down && (items->rows < items->columns || lacks_columns))
            items->rows *= 2;
        else
            items->columns *= 2;
    }
    return method;
}

/* The busiest compute unit's work, in multiply-adds. It only has to rank the methods. */
static double cost_of(const ProductTuning *tuning, const GemmForm *form, const Method *method)
{
    const ProductShape *shape = &tuning->shapes[method->shape];
    const Sides tile = gpu_product_tile(tuning, method);
    const uint64_t turns =
        divide_up(gpu_product_groups(tuning, method, form->m, form->n), tuning->compute_units);
    const double work = (double)turns * tile.rows * tile.columns * (double)form->k;
    const double reads = 1.0 / shape->block.rows + 1.0 / shape->block.columns;
    switch (product_shape_kind(shape)) {
    case KERNEL_SLICED: return work * tuning->sliced_slowdown;
    case KERNEL_TENSOR:
        return work * (1 + TENSOR_READ_COST * reads) / TENSOR_SPEEDUP + tuning->launch_cost;
    default: return work * (1 + TILED_READ_COST * reads) + tuning->launch_cost;
    }
}

static Route route_on_gpu(const ProductTuning *tuning, const GemmForm *form)
{
    const bool on_tensor_cores =
        form->precision != PRECISION_FP32 && tuning->tensor_cores != TENSOR_CORES_OFF;
    const int first = on_tensor_cores ? SHAPE_TENSOR_SMALL : SHAPE_4X4;
    const int last = on_tensor_cores ? SHAPE_TENSOR : SHAPE_TUNED;
    Route best = {.method = choose_sliced(tuning, form)};
    for (int name = first; name <= last && min_u64(form->m, form->n) > THIN; name++) {
        const Route route = tiled_route(tuning, form, (Method){.shape = (ShapeName)name});
        if (cost_of(tuning, form, &route.method) <= cost_of(tuning, form, &best.method))
            best = route;
    }
    return best;
}

/* Only a tiled route moves to a preferred block: those kernels all sum in one chain, so no bit
 * changes. */
Route gpu_product_route(const ProductTuning *tuning, const GemmForm *form, int block)
{
    if (form->block)
        return tiled_route(tuning, form, (Method){.shape = (ShapeName)block});
    const Route route =
        is_processor(tuning) ? route_on_processor(tuning, form) : route_on_gpu(tuning, form);
    const ShapeName own = route.method.shape;
    const bool moves = block != NO_BLOCK && own < SHAPE_DIRECT && own != (ShapeName)block;
    return moves ? tiled_route(tuning, form, (Method){.shape = (ShapeName)block}) : route;
}
