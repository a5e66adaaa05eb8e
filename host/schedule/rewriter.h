/* What rewrite.c makes the new graph with: views pushed down to memory, and the order of axes
 * there. */
#ifndef OFFLOAD_SCHEDULE_REWRITER_H
#define OFFLOAD_SCHEDULE_REWRITER_H

#include "schedule/rewrite.h"

#include <string.h>

/* A view of an elementwise node that has been rewritten. */
typedef struct {
    IndexMap map;
    NodeId result;
    size_t next; /* of the same node, or SIZE_MAX */
} Shown;

typedef struct {
    NodeId whole; /* of a single number, or of what lies in memory; otherwise NO_NODE */
    size_t first_shown;
} Rewritten;

typedef struct {
    const Graph *from;
    Graph *to;
    Rewritten *rewritten;
    LIST(Shown) shown;
    LIST(uint32_t) visitors; /* for each new node: the last walk that came by */
    uint32_t walks;
} Rewriter;

/* Axes, from the one with the longest step in memory. */
typedef struct {
    int axes[MAX_RANK];
} Order;

static const Order natural_order = {{0, 1, 2, 3, 4, 5, 6, 7}};

/* As node_memory_map, for a view of the array `id`. */
bool source_memory_map(const Graph *graph, NodeId id, const IndexMap *view, IndexMap *map);

NodeId rewriter_add(const Rewriter *rewriter, Node node, NodeId origin);
/* A node of another kind that holds the same values as the new node `id`. */
Node node_holding(const Rewriter *rewriter, NodeKind kind, NodeId id, const Shape *shape);
NodeId rewriter_store(const Rewriter *rewriter, NodeId id, NodeId origin);
/* A view of a new node that is a single number or lies in memory. It is copied first if no steps
 * describe the view where it lies. */
NodeId rewriter_view(const Rewriter *rewriter, NodeId id, const IndexMap *map, NodeId origin);

/* The new node for a view of an old one. The map's rank is not 0. */
NodeId rewriter_show(Rewriter *rewriter, NodeId id, const IndexMap *map);
NodeId rewriter_show_all(Rewriter *rewriter, NodeId id, const Order *order);
/* As the node's arguments broadcast to `shape`. False if no steps describe one of the views. */
bool rewriter_show_arguments(Rewriter *rewriter, Node *node, const Shape *shape,
                             const IndexMap *map);
NodeId rewriter_show_lookup(Rewriter *rewriter, NodeId id, const IndexMap *map);

/* Axes of length 1 keep their places. */
Order order_of_memory(const IndexMap *memory);
/* That of most of the whole arrays that a new node reads. */
Order order_of_operands(Rewriter *rewriter, NodeId id);
/* A new node that has its axes in that order, viewed with them in their own. */
NodeId restore_order(const Rewriter *rewriter, NodeId id, const Order *order, NodeId origin);

static inline const Shape *new_shape(const Rewriter *rewriter, NodeId id)
{
    return &graph_node(rewriter->to, id)->shape;
}

static inline bool orders_equal(const Order *a, const Order *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

#endif
