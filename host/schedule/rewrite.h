/* Rewrites a graph into the form that steps compute. There,
 *  - a view shows only a single number or what lies in memory, and every elementwise node has the
 *    shape of its pass;
 *  - NODE_STORED marks the values that are written to memory, and the array elements that
 *    arithmetic on single numbers reads;
 *  - reductions and stored values take their axes in the order in which their operands lie, so
 *    Fortran order and transposes cost nothing;
 *  - a look-up's table lies in memory, and has its own shape;
 *  - a product's arguments lie in memory, as its form takes them, and a complex B is expanded so
 *    that a real product gives the result. */
#ifndef OFFLOAD_SCHEDULE_REWRITE_H
#define OFFLOAD_SCHEDULE_REWRITE_H

#include "schedule/schedule.h"

/* An output's elements in the order of its memory. */
typedef struct {
    NodeId node;
    bool is_fortran;
} OutputNode;

/* Sets each look-up's way. Returns whether the budget has a say in which are fused. */
bool choose_lookup_ways(Graph *graph, const ScheduleTarget *target);

/* Sets the schedule's `own_graph`, with its checks, and an output for each value. */
Status rewrite_graph(Schedule *schedule, const size_t *values, const ScheduleTarget *target,
                     OutputNode *outputs);

/* Whether it is an array in memory, or a view of one. */
bool node_lies_in_memory(const Graph *graph, NodeId id);
/* For such a node: where its elements are in that array, and in the array's memory. The second
 * counts bytes, and is false if no steps describe them. */
IndexMap node_map(const Graph *graph, NodeId id);
bool node_memory_map(const Graph *graph, NodeId id, IndexMap *map);

#endif
