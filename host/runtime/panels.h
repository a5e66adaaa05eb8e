/* Cuts a step's products into panels that fit the budgets, so that as little as possible is moved.
 * No cut changes a bit of the result.
 *
 * C is cut into tiles, which are dealt out to the ring's slots, and a slot holds one panel of each
 * matrix. A visit adds one piece of k to one tile; small products are visited whole, in groups. */
#ifndef OFFLOAD_RUNTIME_PANELS_H
#define OFFLOAD_RUNTIME_PANELS_H

#include "runtime/heap.h"
#include "runtime/view.h"
#include "schedule/schedule.h"

#define LARGEST_GROUP 1024

/* Some of the multiply-adds of `products` products, from number `first` on. */
typedef struct {
    uint64_t start[AXIS_COUNT], size[AXIS_COUNT];
    uint64_t first, products;
} Box;

/* A set of matrices: bit i stands for Part i. */
typedef uint32_t Parts;

/* What the cuts depend on, besides the step and the device. It has no padding. */
typedef struct {
    Budgets room;
    uint64_t products;
    Parts in_place; /* kernels use the matrix itself, so it has no panel */
    Parts in_files;
    Parts common;           /* all the products have the same one */
    uint16_t in_main;       /* as in RingSize */
    uint16_t interruptible; /* keep even the cpu's launches short */
} PanelDemand;

typedef struct {
    uint64_t size[AXIS_COUNT], count[AXIS_COUNT]; /* of visits; the last may be smaller */
    uint64_t group;                               /* products in a visit; 1 if they are cut */
    uint64_t launch_rows, launch_columns;         /* a visit is launched in pieces of its tile */
    bool down_first; /* tiles are taken down a column, which keeps B, not along a row */
    int slots;

    /* In a slot's buffer. The rows of a group's matrices follow one another. */
    uint64_t offset[PART_COUNT], pitch[PART_COUNT];
    uint64_t buffer_bytes;
    uint64_t staging_bytes; /* a slot's; it holds a row of any panel. 0 on the cpu */
} Panels;

static inline bool parts_have(Parts parts, Part part)
{
    return parts >> part & 1;
}

static inline bool step_has_part(const ProductStep *step, Part part)
{
    return part != PART_BIAS || step->form.bias != BIAS_NONE;
}

/* Of an element, as kernels take it. */
static inline Precision step_precision(const ProductStep *step, Part part)
{
    return part <= PART_B ? step->form.precision : step->form.output;
}

static inline bool bias_repeats_down(const ProductStep *step)
{
    const IndexMap *map = &step->parts[PART_BIAS].map;
    return step->form.m == 1 || !map->steps[map->shape.rank - 2];
}

static inline Box step_whole(const ProductStep *step)
{
    return (Box){.size = {step->form.m, step->form.n, step->form.k}, .products = 1};
}

static inline double box_multiply_adds(const Box *box)
{
    return (double)box->size[AXIS_M] * (double)box->size[AXIS_N] * (double)box->size[AXIS_K];
}

static inline bool box_ends_sum(const Box *box, const ProductStep *step)
{
    return box->start[AXIS_K] + box->size[AXIS_K] == step->form.k;
}

/* The rectangle that a box touches of each product's matrix. */
Rectangle step_area(const ProductStep *step, Part part, const Box *box);

/* The room that the smallest panels take, if no matrix is in place. */
Budgets panels_least_room(const ProductStep *step, const GemmPlan *plan, const Device *device);
/* With less room than that, it takes that. */
Panels panels_choose(const ProductStep *step, const GemmPlan *plan, const Device *device,
                     const PanelDemand *demand);

static inline Budgets panels_slot_bytes(const Panels *panels)
{
    return panels->staging_bytes ? (Budgets){panels->staging_bytes, panels->buffer_bytes}
                                 : (Budgets){panels->buffer_bytes, 0};
}

/* Over all the products. */
static inline uint64_t panels_tiles(const Panels *panels, uint64_t products)
{
    return panels->count[AXIS_M] * panels->count[AXIS_N] * divide_up(products, panels->group);
}

/* Visits are numbered through k first, then from tile to tile, and then from group to group. */
Box panels_visit(const Panels *panels, const ProductStep *step, uint64_t products, uint64_t visit);
/* The launches of each of a visit's products. */
uint64_t panels_pieces(const Panels *panels, const Box *visit);
Box panels_piece(const Panels *panels, const Box *visit, uint64_t piece);

#endif
