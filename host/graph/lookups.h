/* Elements that are picked by computed indices. */
#ifndef OFFLOAD_GRAPH_LOOKUPS_H
#define OFFLOAD_GRAPH_LOOKUPS_H

#include "graph/arrays.h"

/* The table's elements at `places`, which count them in C order, and are known to be in range. */
NodeId graph_look_up(Graph *graph, NodeId table, NodeId places);

/* The places in an array of this shape that NumPy's advanced indexing picks. Computing them fails
 * the run if an index is out of bounds. */
NodeId graph_index_places(Graph *graph, const Shape *shape, const Index *indices, int count);

/* A copy of x with the values put at their places, in C order of these, so that the last counts; or
 * with all of them added. A place of -1 is skipped. The values broadcast to the places, and have
 * the dtype of x; but those that are added to a float64 may be float32 or int64. */
NodeId graph_scatter(Graph *graph, NodeId x, NodeId places, NodeId values, bool adds);

typedef enum { TAKE_RAISE, TAKE_WRAP, TAKE_CLIP } TakeMode;

NodeId graph_take(Graph *graph, NodeId x, NodeId indices, int64_t axis, TakeMode mode);
NodeId graph_take_along_axis(Graph *graph, NodeId x, NodeId indices, int64_t axis);

/* searching.c. `outside` has interp's left and right, each of which may be NO_NODE. */
NodeId graph_search_sorted(Graph *graph, NodeId sorted, NodeId x, bool on_right);
/* A single mask, of a vector with at least two elements. */
NodeId graph_is_sorted(Graph *graph, NodeId x);
NodeId graph_digitize(Graph *graph, NodeId x, NodeId bins, bool right);
NodeId graph_interpolate(Graph *graph, NodeId x, NodeId xs, NodeId ys, const NodeId outside[2],
                         DType dtype);

/* Makes every run of the graph fail, at the current span, unless the single mask is set. `check` is
 * a CHECK_FUNCTION. */
void graph_require(Graph *graph, const Function *check, NodeId mask);
#define CHECK_FUNCTION(message)                                                                    \
    {                                                                                              \
        " check", 2, .highest = KIND_INTEGER, .conditions = 1, .advice = (message),                \
                     .integer = &integer_checked                                                   \
    }
extern const IntegerOperator integer_checked;

/* As node_report_fault, for FAULT_BOUNDS. */
Status node_report_bounds(const Graph *graph, const Node *node);

#endif
