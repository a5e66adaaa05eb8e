/* The state of scheduling, which schedule.c, sinks.c and arrange.c share. */
#ifndef OFFLOAD_SCHEDULE_PLANNER_H
#define OFFLOAD_SCHEDULE_PLANNER_H

#include "schedule/lower.h"
#include "schedule/rewrite.h"

#define ANY_ROW_AXES (~0U)

/* An array that a sink reads or writes, as the pass sees it. */
typedef struct {
    NodeId node;     /* in memory, or a single number; NO_NODE for what is written */
    Shape shape;     /* distinct */
    Axes run_axes;   /* the last axes, where they are long runs with gaps between them; or none */
    bool is_strided; /* steps describe where its elements lie: those of `memory` */
    IndexMap memory;
    size_t bytes; /* of an element, if the array is read and has the pass's whole shape */
} Access;

/* What a step produces: a reduction, the result of a product or a routine, or elements to write. */
typedef struct {
    NodeId node;
    enum { SINK_REDUCTION, SINK_STEP, SINK_WRITE, SINK_SCATTER } kind;
    NodeId owner; /* whose array it fills; NO_NODE if that is `to.array`, an output */
    ArrayView to; /* of a write */
    const Shape *shape;
    Axes row_axes;
    bool needs_natural_order;
    LIST(Access) accesses;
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
    uint32_t readers; /* the nodes and outputs that use it, or a view of it */
    bool is_read;     /* from its array, by a sink that is needed or by the host */
    size_t visitor;   /* the last walk that came by */
} NodeState;

typedef struct {
    const Graph *graph; /* the schedule's own */
    const ScheduleTarget *target;
    Schedule *schedule;
    NodeArray *arrays;
    NodeState *states; /* for each node, like `arrays` */
    size_t walks;
    LIST(Sink) sinks; /* each after those that it reads */
    LIST(Group) groups;
    bool failed; /* for want of memory */
} Planner;

/* Whether the host works an output out. */
static inline bool output_is_number(const Graph *graph, NodeId id)
{
    return node_is_scalar(graph_node(graph, graph_viewed(graph, id))) &&
           shape_size(&graph_node(graph, id)->shape) == 1;
}

/* Fills `sinks`, `arrays` and the schedule's temporaries. */
Status planner_find_sinks(Planner *planner, const OutputNode *outputs);
/* For a reduction over some, but not all, of the sink's axes, once its accesses are known. */
Axes sink_reduction_row_axes(const Sink *sink, Axes reduced);
/* Adds the groups of one level, and sets its sinks' `pass`. */
void planner_group_sinks(Planner *planner, int level);
TileLimits planner_tile_limits(const Planner *planner, const Shape *shape);
/* Once every pass is lowered. */
void planner_choose_walks(const Planner *planner);
/* For a pass that reads inputs which are stored in chunks; they leave any other as it is. */
void planner_fit_tiles_to_chunks(const Planner *planner, size_t pass, Layout *layout);
void planner_fit_walk_to_chunks(const Planner *planner, size_t index, Pass *pass);

#endif
