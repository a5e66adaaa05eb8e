/* The state of planning, which plan.c and arrange.c share. */
#ifndef OFFLOAD_SCHEDULE_PLANNER_H
#define OFFLOAD_SCHEDULE_PLANNER_H

#include "schedule/lower.h"

#define ANY_ROW_AXES (~0U)

/* What a pass produces: a reduction, or an array to store. */
typedef struct {
    NodeId node;
    size_t stored_in; /* NO_ARRAY for a reduction */
    const Shape *shape;
    Axes row_axes;
    bool needs_natural_order;
    LIST(NodeId) reads; /* the inputs, views and reductions that it gets from outside the pass */
    int level;
    size_t pass;
} Sink;

/* A pass, before it is lowered. */
typedef struct {
    const Shape *shape;
    Axes row_axes;
    int level;
} Group;

typedef struct {
    const Graph *graph;
    const ScheduleTarget *target;
    Schedule *schedule;
    Kept *kept;
    bool *needed;
    size_t *visitor; /* for each node: 1 + the last walk that came by */
    size_t walks;
    LIST(Sink) sinks;
    LIST(Group) groups;
    bool failed; /* for want of memory */
} Planner;

/* For a reduction over some, but not all, of the shape's axes. */
Axes planner_reduction_row_axes(const Planner *planner, const Shape *shape, Axes reduced);
/* Fills `groups`, in the order that they must run, and sets each sink's `pass` and the schedule's
 * `fortran_outputs`. */
void planner_group_sinks(Planner *planner, int highest_level);
TileLimits planner_tile_limits(const Planner *planner, const Shape *shape);
/* Once every pass is lowered. */
void planner_choose_walks(const Planner *planner);

#endif
