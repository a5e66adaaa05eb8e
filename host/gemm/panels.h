/* Cuts a product into panels that fit the budgets, so that as little as possible is moved.
 *
 * C is cut into tiles, which are dealt out to lanes: a lane has one of the device's queues, and a
 * buffer with one panel of each matrix. A step adds one piece of k to one tile. */
#ifndef OFFLOAD_GEMM_PANELS_H
#define OFFLOAD_GEMM_PANELS_H

#include "backend/backend.h"
#include "gemm/problem.h"

typedef struct {
    uint64_t memory, device_memory;
    bool interruptible; /* keep even the cpu's launches short */
} PanelLimits;

typedef struct {
    uint64_t size[AXIS_COUNT], count[AXIS_COUNT]; /* of steps; the last may be smaller */
    uint64_t launch_rows, launch_columns;         /* a step is launched in pieces of its tile */
    bool down_first; /* tiles are taken down a column, which keeps B, not along a row */
    bool same_bits;  /* as the uncut product's */
    int lanes;

    bool in_place[PART_COUNT]; /* kernels use the matrix itself, so it has no panel */
    uint64_t offset[PART_COUNT], pitch[PART_COUNT]; /* in a lane's buffer */
    uint64_t buffer_bytes;
    uint64_t staging_bytes; /* a lane's; it holds a row of any panel. 0 on the cpu */
} Panels;

/* No size is 0. Refuses a budget that is too small for any panels, with the minimum. */
Status panels_cut(const Problem *problem, const GemmPlan *plan, const Device *device,
                  PanelLimits limits, Panels *panels);

static inline uint64_t panels_tiles(const Panels *panels)
{
    return panels->count[AXIS_M] * panels->count[AXIS_N];
}

/* Steps are numbered through k first, then from tile to tile. */
Box panels_step(const Panels *panels, const GemmForm *form, uint64_t step);

#endif
