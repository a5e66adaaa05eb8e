#include "backend/gpu/tuning.h"
#include "opencl/product.h"

#define MOST_DEPTH ((uint64_t)1 << 14)
#define MOST_DEPTH_ON_LLVMPIPE 512
/* A processor keeps the sums of a tile on its stack. */
#define LARGEST_TILE 65536
#define LARGEST_STAGES (256 * KIB)

enum {
    GROUP_LANES = 4,
    CROWDED_GROUP = 256,  /* whose work-items have the fewest registers to spare */
    FLOAT64_SLOWDOWN = 8, /* between the 2 of a GPU for computing and the 64 of one for games */
    FIRST_WITH_TENSOR_CORES = 80, /* that have the instructions of warp_ptx.cl */
    LEAST_ARGUMENT_BYTES = 1024,  /* that OpenCL promises */
};

uint64_t gpu_product_shape_local_bytes(const ProductShape *shape)
{
    const Sides tile = product_shape_tile(shape);
    const uint64_t size = shape->float64 ? sizeof(double) : sizeof(float);
    const uint64_t lines = (uint64_t)tile.rows + tile.columns;
    const uint64_t panel = size * shape->depth * (lines + 2 * (uint64_t)shape->lanes);
    switch (product_shape_kind(shape)) {
    case KERNEL_SERIAL: return panel;
    case KERNEL_TILED: return 2 * panel;
    case KERNEL_SLICED: return size * tile.rows * tile.columns;
    case KERNEL_TENSOR: return sizeof(uint16_t) * shape->stages * shape->depth * lines;
    default: return 0;
    }
}

static void halve_longer(Sides *sides)
{
    *(sides->rows >= sides->columns ? &sides->rows : &sides->columns) /= 2;
}

/* A tile stays a whole number of vectors high, and a panel two vectors deep. */
static bool shrink_panels(ProductShape *shape)
{
    const Sides tile = product_shape_tile(shape);
    const bool can_lower = shape->passes.rows > 1 && tile.rows / 2 % shape->lanes == 0;
    if (shape->depth > 2 * shape->lanes)
        shape->depth /= 2;
    else if (can_lower && (tile.rows >= tile.columns || shape->passes.columns == 1))
        shape->passes.rows /= 2;
    else if (shape->passes.columns > 1)
        shape->passes.columns /= 2;
    else if (product_shape_items(shape) > 1)
        halve_longer(&shape->items);
    else
        return false;
    return true;
}

void gpu_product_shape_fit(ProductShape *shape, uint64_t most_items, uint64_t local_bytes)
{
    while (product_shape_items(shape) > max_u64(most_items, 1))
        halve_longer(&shape->items);
    while (gpu_product_shape_local_bytes(shape) > local_bytes && shrink_panels(shape))
        continue;
}

static bool is_power_of_two(uint32_t value)
{
    return value && (value & (value - 1)) == 0;
}

static const char *group_fault(const ProductShape *shape)
{
    if (!is_power_of_two(product_shape_items(shape)))
        return "each of `items` must be a power of two";
    if (shape->lanes != GROUP_LANES || shape->passes.rows != 1 || shape->passes.columns != 1)
        return "a group of several work-items needs `lanes` = 4 and `passes` = [1, 1]";
    return NULL;
}

static const char *direct_fault(const ProductShape *shape)
{
    if (shape->depth != 0 || shape->passes.rows != 1 || shape->passes.columns != 1)
        return "the direct kernel has no panels; leave out `depth` and `passes`";
    if (shape->items.rows != 1 || !is_power_of_two(shape->items.columns))
        return "`items` must be [1, a power of two]";
    if (shape->items.columns > 1 &&
        (shape->lanes != GROUP_LANES || shape->block.rows != GROUP_LANES))
        return "a group of several work-items needs `lanes` = 4 and `block` = [4, 4]";
    return shape->block.columns == shape->lanes ? NULL : "the block's columns must equal `lanes`";
}

/* A warp is 8 work-items down and 4 across, and multiplies squares of 16. */
static const char *tensor_fault(const ProductShape *shape)
{
    const Sides block = shape->block;
    if (!is_power_of_two(block.rows * block.columns) || block.rows < 2 || block.columns < 4)
        return "`block` must be powers of two, from [2, 4]";
    if (shape->items.rows < 8 || shape->items.columns < 4)
        return "`items` must be powers of two, from [8, 4]";
    if (!is_power_of_two(shape->depth) || shape->depth < 16)
        return "`depth` must be a power of two, from 16";
    if (gpu_product_shape_local_bytes(shape) > LARGEST_STAGES)
        return "the panels may take 256 KiB at most; lower `depth` or `stages`";
    return group_fault(shape);
}

const char *gpu_product_shape_fault(const ProductShape *shape, ShapeName name)
{
    if ((name >= SHAPE_TENSOR_SMALL) != (shape->stages != 0))
        return "only the tensor kernels have `stages`";
    if (name >= SHAPE_DIRECT)
        return name == SHAPE_DIRECT ? direct_fault(shape) : tensor_fault(shape);
    const Sides tile = product_shape_tile(shape);
    const uint32_t side = name == SHAPE_4X4 ? 4 : 8;
    if (name != SHAPE_TUNED && (shape->block.rows != side || shape->block.columns != side))
        return "this block must be the one that it is named for; change `tuned` instead";
    if (shape->block.columns % shape->lanes != 0)
        return "the block's columns must be a multiple of `lanes`";
    if (product_shape_items(shape) > 1 && group_fault(shape))
        return group_fault(shape);
    if (product_shape_items(shape) > 1 && shape->block.rows % shape->lanes != 0)
        return "in a group of several work-items, the block's rows must be a multiple of `lanes`";
    if (tile.rows % shape->lanes != 0)
        return "the tile's rows, block * items * passes, must be a multiple of `lanes`";
    if (shape->depth == 0 || shape->depth % (2 * shape->lanes) != 0)
        return "`depth` must be a multiple of twice `lanes`, and not 0";
    if ((uint64_t)tile.rows * tile.columns > LARGEST_TILE)
        return "the tile, block * items * passes, may have 65536 elements at most";
    return NULL;
}

void gpu_product_tuning_fit(const OpenclTarget *target, ProductTuning *tuning)
{
    tuning->compute_units = (uint32_t)max_u64(target->compute_units, 1);
    tuning->most_multiply_adds = (uint64_t)tuning->compute_units * tuning->multiply_adds_per_unit;
    /* llvmpipe ends a work-item's loops, in silence, after 65,535 turns in all. */
    tuning->most_depth = strstr(target->name, "llvmpipe") ? MOST_DEPTH_ON_LLVMPIPE : MOST_DEPTH;
    const uint64_t room =
        max_u64(target->argument_bytes, LEAST_ARGUMENT_BYTES) - 2 * sizeof(uint64_t);
    tuning->jobs = (uint32_t)min_u64(tuning->jobs, room / sizeof(ProductJob));
    if (tuning->tensor_cores == TENSOR_CORES_AUTO)
        tuning->tensor_cores = target->cuda_capability >= FIRST_WITH_TENSOR_CORES
                                   ? TENSOR_CORES_PTX
                                   : TENSOR_CORES_OFF;
    for (int i = 0; i <= SHAPE_DIRECT; i++)
        gpu_product_shape_fit(&tuning->shapes[i], target->max_group_size,
                              target->local_memory_bytes);
}

/* Halves a length that then stays a multiple of `step`. */
static bool halve(uint32_t *length, uint32_t step)
{
    const bool can = *length % (2 * step) == 0;
    *length /= can ? 2 : 1;
    return can;
}

ProductTuning gpu_product_tuning_for_float64(const OpenclTarget *target, ProductTuning tuning)
{
    tuning.tensor_cores = TENSOR_CORES_OFF;
    tuning.most_multiply_adds = divide_up(tuning.most_multiply_adds, FLOAT64_SLOWDOWN);
    for (ProductShape *shape = tuning.shapes; shape <= tuning.shapes + SHAPE_DIRECT; shape++) {
        shape->float64 = 1;
        shape->registers = 0;
        halve(&shape->lanes, GROUP_LANES);
        const bool is_narrower = halve(&shape->block.columns, shape->lanes);
        if (product_shape_items(shape) >= (is_narrower ? CROWDED_GROUP : 2))
            halve(&shape->block.rows, shape->lanes);
        if (product_shape_kind(shape) == KERNEL_TILED)
            halve(&shape->depth, 2 * shape->lanes);
        if (product_shape_kind(shape) == KERNEL_SLICED)
            halve(&shape->items.columns, 32);
        gpu_product_shape_fit(shape, target->max_group_size, target->local_memory_bytes);
        if (gpu_product_shape_local_bytes(shape) > target->local_memory_bytes) {
            shape->block = (Sides){shape->lanes, shape->lanes};
            shape->passes = (Sides){1, 1};
        }
    }
    return tuning;
}

void gpu_product_tuning_blocks(const ProductTuning *tuning, Blocks *blocks)
{
    for (int i = 0; i < SHAPE_DIRECT; i++)
        blocks_add(blocks, (int)tuning->shapes[i].block.rows, (int)tuning->shapes[i].block.columns);
}
