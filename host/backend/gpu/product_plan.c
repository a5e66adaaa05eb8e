#include "backend/gpu/product_plan.h"

enum {
    THIN = 4,                   /* rows or columns that never fill a block */
    SMALL_MULTIPLY_ADDS = 4096, /* too few to repay copying into panels */
    DIRECT_SLOWDOWN = 4,        /* of a multiply-add, against the tiled kernel */
    SCATTER_COST = 32,          /* multiply-adds, of storing a result on its own */
    WARP = 32,                  /* work-items that issue an instruction together, even idle ones */
    FEWEST_STEPS = 32,          /* along k, that are worth another sharer */
    STEPS_BETWEEN_POOLING = 32,
    ITEMS_TO_FILL_A_UNIT = 1024,
    COALESCED_ITEMS = 8, /* whose vectors make a cache line */
};

static uint64_t count_blocks(uint64_t rows, uint64_t columns, Sides block)
{
    return divide_up(rows, block.rows) * divide_up(columns, block.columns);
}

/* Turns the kernel's rows and columns into those of C. */
static Sides in_c(const Method *method, Sides sides)
{
    return method->transposed ? (Sides){sides.columns, sides.rows} : sides;
}

static Sides direct_block(const ProductTuning *tuning, const Method *method)
{
    const Sides block = tuning->shapes[SHAPE_DIRECT].block;
    return in_c(method, (Sides){block.rows, method->lanes_along_k ? 1 : block.columns});
}

/* What a tiled method pads C to. */
static Sides grain_of(const ProductTuning *tuning, const Method *method)
{
    const Sides pass = product_shape_pass(&tuning->shapes[method->shape]);
    return in_c(method, (Sides){method->trims_rows ? 1 : pass.rows, pass.columns});
}

Sides gpu_product_tile(const ProductTuning *tuning, const Method *method)
{
    return in_c(method, product_shape_tile(&tuning->shapes[method->shape]));
}

static uint32_t depth_at_once(const ProductTuning *tuning, const Method *method)
{
    return method->sharers * (method->lanes_along_k ? tuning->shapes[SHAPE_DIRECT].lanes : 1);
}

static uint32_t units_in_group(const ProductTuning *tuning, const Method *method)
{
    return product_shape_items(&tuning->shapes[SHAPE_DIRECT]) / method->sharers;
}

uint64_t gpu_product_groups(const ProductTuning *tuning, const Method *method, uint64_t rows,
                            uint64_t columns)
{
    if (method->shape != SHAPE_DIRECT)
        return count_blocks(rows, columns, gpu_product_tile(tuning, method));
    return divide_up(count_blocks(rows, columns, direct_block(tuning, method)),
                     units_in_group(tuning, method));
}

static double multiply_adds(const ProductTuning *tuning, const Region *region, uint64_t k)
{
    const Method *method = &region->method;
    if (method->shape != SHAPE_DIRECT) {
        const Sides grain = grain_of(tuning, method);
        return (double)round_up(region->rows, grain.rows) *
               (double)round_up(region->columns, grain.columns) * (double)k;
    }
    /* The kernel skips the rows that its block has too many, but not the lanes. */
    const Sides block = direct_block(tuning, method);
    const uint64_t rows = round_up(region->rows, method->transposed ? block.rows : 1);
    const uint64_t columns = round_up(region->columns, method->transposed ? 1 : block.columns);
    const uint64_t units = count_blocks(rows, columns, block);
    const uint64_t in_warp =
        min_u64(units_in_group(tuning, method),
                method->lanes_along_k ? divide_up(WARP, method->sharers) : WARP);
    return (double)rows * (double)columns * (double)round_up(k, depth_at_once(tuning, method)) *
           ((double)round_up(units, in_warp) / (double)units);
}

static Method in_one_chain(bool transposed)
{
    return (Method){.shape = SHAPE_DIRECT, .transposed = transposed, .sharers = 1, .depth_step = 1};
}

/* What is left of a side once a short edge has been split off. */
static uint64_t without_edge(uint64_t side, uint32_t pass)
{
    return side > pass && side % pass * DIRECT_SLOWDOWN <= pass ? side - side % pass : side;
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
        regions[count++] = (Region){0, columns, rows, n - columns, in_one_chain(true)};
    if (rows < m)
        regions[count++] = (Region){rows, 0, m - rows, n, in_one_chain(false)};
    return count;
}

GemmPlan gpu_product_plan(const ProductTuning *tuning, const Route *route, const GemmForm *form)
{
    const Method *method = &route->method;
    GemmPlan plan = {.native = form->precision == PRECISION_FP32, .depth_step = method->depth_step};
    Sides block = in_c(method, tuning->shapes[method->shape].block);
    if (method->shape == SHAPE_DIRECT) {
        block = direct_block(tuning, method);
        if (method->transposed)
            block.columns = (uint32_t)min_u64(block.columns, form->n);
        else
            block.rows = (uint32_t)min_u64(block.rows, form->m);
    }
    block_name(plan.block, (int)block.rows, (int)block.columns);
    Region regions[MOST_REGIONS];
    const int count = gpu_product_regions(tuning, route, form->m, form->n, regions);
    for (int i = 0; i < count; i++)
        plan.multiply_adds += multiply_adds(tuning, &regions[i], form->k);
    return plan;
}

/* Lanes go the way that the larger operand lies in memory. Where few sums would leave the device
 * idle, work-items share them. */
static Method choose_direct(const ProductTuning *tuning, const GemmForm *form)
{
    const ProductShape *shape = &tuning->shapes[SHAPE_DIRECT];
    const bool a_is_larger = form->m > form->n || (form->m == form->n && !form->transpose_a);
    const bool lies_along_k = a_is_larger ? !form->transpose_a : form->transpose_b;
    Method method = in_one_chain(a_is_larger);
    if (lies_along_k && form->k >= 4 * shape->lanes) {
        method.lanes_along_k = true;
        method.transposed = !a_is_larger;
    }
    const uint64_t units = count_blocks(form->m, form->n, direct_block(tuning, &method));
    const uint32_t items = product_shape_items(shape);
    const uint64_t most = method.lanes_along_k ? min_u64(items, WARP) : items / COALESCED_ITEMS;
    const uint64_t wanted = max_u64(tuning->compute_units * (uint64_t)ITEMS_TO_FILL_A_UNIT / units,
                                    method.lanes_along_k ? COALESCED_ITEMS : 1);
    while (2 * method.sharers <= min_u64(most, wanted) &&
           form->k >= FEWEST_STEPS * depth_at_once(tuning, &method))
        method.sharers *= 2;
    if (depth_at_once(tuning, &method) > 1)
        method.depth_step = STEPS_BETWEEN_POOLING * depth_at_once(tuning, &method);
    return method;
}

static Route tiled_route(const ProductTuning *tuning, const GemmForm *form, Method method)
{
    method.depth_step = 1;
    Route route = {.method = method, .splits_edges = !form->block};
    Region regions[MOST_REGIONS];
    route.splits_edges = gpu_product_regions(tuning, &route, form->m, form->n, regions) > 1;
    return route;
}

/* A processor pads only the side that its lanes run along, so they take the side that suits them,
 * unless scattering the results would cost more than that saves. */
static Route choose_trimmed(const ProductTuning *tuning, const GemmForm *form)
{
    Method method = {.shape = SHAPE_TUNED, .trims_rows = true};
    const Route upright = tiled_route(tuning, form, method);
    method.transposed = true;
    const Route turned = tiled_route(tuning, form, method);
    const uint64_t in_vectors = form->n - form->n % tuning->shapes[SHAPE_TUNED].lanes;
    const double cost = gpu_product_plan(tuning, &turned, form).multiply_adds +
                        SCATTER_COST * (double)form->m * (double)in_vectors;
    return 1.03 * cost < gpu_product_plan(tuning, &upright, form).multiply_adds ? turned : upright;
}

/* A GPU takes smaller tiles where the tuned ones are too few to go round, or a third is padding. */
static Route choose_tiled(const ProductTuning *tuning, const GemmForm *form)
{
    if (product_shape_items(&tuning->shapes[SHAPE_TUNED]) == 1)
        return choose_trimmed(tuning, form);
    const Route tuned = tiled_route(tuning, form, (Method){.shape = SHAPE_TUNED});
    const Route lesser = tiled_route(tuning, form, (Method){.shape = SHAPE_4X4});
    const bool too_few =
        gpu_product_groups(tuning, &tuned.method, form->m, form->n) < tuning->compute_units;
    const bool wasteful = gpu_product_plan(tuning, &tuned, form).multiply_adds >
                          1.3 * gpu_product_plan(tuning, &lesser, form).multiply_adds;
    return too_few || wasteful ? lesser : tuned;
}

Route gpu_product_route(const ProductTuning *tuning, const GemmForm *form, int block)
{
    if (form->block)
        return tiled_route(tuning, form, (Method){.shape = (ShapeName)block});
    const Route tiled = choose_tiled(tuning, form);
    const ProductShape *shape = &tuning->shapes[tiled.method.shape];
    const Sides pass = product_shape_pass(shape);
    const bool thin = form->m <= max_u64(THIN, pass.rows / DIRECT_SLOWDOWN) ||
                      form->n <= max_u64(THIN, pass.columns / DIRECT_SLOWDOWN);
    const bool small = (double)form->m * (double)form->n * (double)form->k <= SMALL_MULTIPLY_ADDS;
    const bool mostly_idle = product_shape_items(shape) > 1 &&
                             gpu_product_groups(tuning, &tiled.method, form->m, form->n) <
                                 tuning->compute_units / DIRECT_SLOWDOWN;
    return thin || small || mostly_idle ? (Route){.method = choose_direct(tuning, form)} : tiled;
}

Route gpu_product_reroute(const ProductTuning *tuning, const GemmForm *form, Route route, int block)
{
    if (route.method.shape == SHAPE_DIRECT || route.method.shape == (ShapeName)block)
        return route;
    return tiled_route(tuning, form, (Method){.shape = (ShapeName)block});
}
