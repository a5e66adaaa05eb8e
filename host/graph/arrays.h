/* NumPy's functions on whole arrays, as nodes. Arguments mean what they do in NumPy, and are
 * checked here. Like those of graph.h, these remember the first failure and then return node 0. */
#ifndef OFFLOAD_GRAPH_ARRAYS_H
#define OFFLOAD_GRAPH_ARRAYS_H

#include "graph/reducer.h"

/* No size, index or shift is further from 0, so two of them add up without overflow. */
#define LARGEST_INDEX ((int64_t)1 << 61)

/* A tuple of axes, sizes or shifts. */
typedef struct {
    int count;
    int64_t items[MAX_RANK];
} Integers;

static inline Shape graph_shape(const Graph *graph, NodeId id)
{
    return graph_node(graph, id)->shape;
}

/* views.c */

/* Counted from 0. */
int graph_axis(Graph *graph, int64_t axis, int rank);
/* Adds one to the set, which must not have it. */
Axes graph_add_axis(Graph *graph, Axes axes, int64_t axis, int rank);
/* These three give a rank of 0 on failure. */
Shape graph_checked_shape(Graph *graph, const Shape *shape);
Shape graph_shape_of_sizes(Graph *graph, const Integers *sizes);
Shape graph_common_shape(Graph *graph, const NodeId *ids, int count); /* by broadcasting */

#define OPEN_END INT64_MIN

typedef struct {
    enum { INDEX_NUMBER, INDEX_SLICE, INDEX_NEW_AXIS, INDEX_ELLIPSIS, INDEX_ARRAY } kind;
    int64_t start, stop, step; /* each may be OPEN_END; a number is in `start` */
    NodeId node;               /* of INDEX_ARRAY: integers of any shape, or one computed number */
} Index;

/* What indices pick from an array of this shape; on failure, its first element. An array counts
 * as 0. */
IndexMap graph_index_map(Graph *graph, const Shape *shape, const Index *indices, int count);
NodeId graph_index(Graph *graph, NodeId x, const Index *indices, int count);
/* x[index] */
NodeId graph_element(Graph *graph, NodeId x, int64_t index);
/* `count` elements from `start` on, which must exist. */
NodeId graph_slice(Graph *graph, NodeId x, int axis, uint64_t start, uint64_t count);

/* `axes` may be NULL in these three. */
NodeId graph_transpose(Graph *graph, NodeId x, const Integers *axes);
NodeId graph_squeeze(Graph *graph, NodeId x, const Integers *axes);
NodeId graph_flip(Graph *graph, NodeId x, const Integers *axes);
NodeId graph_swap_axes(Graph *graph, NodeId x, int64_t first, int64_t second);
NodeId graph_move_axes(Graph *graph, NodeId x, const Integers *from, const Integers *to);
NodeId graph_expand_dims(Graph *graph, NodeId x, const Integers *axes);
NodeId graph_reshape(Graph *graph, NodeId x, const Integers *sizes);
/* To a shape that is known to have as many elements. */
NodeId graph_with_shape(Graph *graph, NodeId x, const Shape *shape);
NodeId graph_ravel(Graph *graph, NodeId x);
NodeId graph_broadcast(Graph *graph, NodeId x, const Shape *shape);
/* Each run of `size` elements along the axis, which lie along a new last one. */
NodeId graph_windows(Graph *graph, NodeId x, int axis, int64_t size);
NodeId graph_diagonal(Graph *graph, NodeId x, int64_t offset, int64_t first, int64_t second);

/* pieces.c */

/* 0 to count - 1, as int64. Like the next, it has NumPy's type, and so is not weak. */
NodeId graph_indices(Graph *graph, uint64_t count);
NodeId graph_full(Graph *graph, const Shape *shape, NodeId value, DType dtype);
/* A NODE_PIECE with the value's type, after the piece `before`, which may be NO_NODE. */
NodeId graph_piece(Graph *graph, NodeId before, const Shape *shape, const IndexMap *place,
                   NodeId value, DType numpy_dtype);

/* Puts an array together from pieces, which must cover it without overlapping. */
typedef struct {
    Graph *graph;
    Node type;   /* a NODE_PIECE of the whole array's type and shape */
    NodeId last; /* or NO_NODE */
} Assembly;

Assembly assembly_of(Graph *graph, const Node *like, const Shape *shape);
/* Broadcasts x to fill the place. */
void assembly_add(Assembly *assembly, NodeId x, const IndexMap *place);
NodeId assembly_finish(Assembly *assembly);

/* The first `length` indices of an axis of a view. */
typedef struct {
    int axis;
    uint64_t length;
} ViewCut;

/* A view of a NODE_PIECE, as a view of the one piece that holds all of it. If none does, `value` is
 * NO_NODE, and `cut` tells where the view leaves its first piece, or has a length of 0. */
typedef struct {
    NodeId value;
    IndexMap map;
    ViewCut cut;
} PieceSearch;

PieceSearch graph_find_piece(const Graph *graph, NodeId id, const IndexMap *view);

/* `parts` has at least one, and graph_stack overwrites them. */
NodeId graph_concatenate(Graph *graph, NodeId *parts, int count, int64_t axis);
NodeId graph_stack(Graph *graph, NodeId *parts, int count, int64_t axis);

typedef enum { PAD_CONSTANT, PAD_EDGE, PAD_WRAP, PAD_REFLECT, PAD_SYMMETRIC } PadMode;

typedef struct {
    PadMode mode;
    int64_t widths[MAX_RANK][2]; /* before and after */
    NodeId fills[MAX_RANK][2];   /* single numbers, for PAD_CONSTANT */
} Padding;

NodeId graph_pad(Graph *graph, NodeId x, const Padding *padding);
/* `axes` may be NULL. */
NodeId graph_roll(Graph *graph, NodeId x, const Integers *shifts, const Integers *axes);
/* `before` and `after` may be NO_NODE. */
NodeId graph_diff(Graph *graph, NodeId x, int64_t n, int64_t axis, NodeId before, NodeId after);

/* update.c. A place shows no element twice. */

/* The same values, which meet other types as this one does if they are integers. */
NodeId graph_with_numpy_dtype(Graph *graph, NodeId x, DType numpy_dtype);
/* x with the dtype of `like`, which is weak only if both are. */
NodeId graph_as_type_of(Graph *graph, NodeId x, NodeId like);
/* A copy of x with `value`, which has the place's shape, in that place. */
NodeId graph_update(Graph *graph, NodeId x, const IndexMap *place, NodeId value);
/* A view. Of an array in pieces, a small one is made of those, so the array need not be stored. */
NodeId graph_read(Graph *graph, NodeId x, const IndexMap *place);

/* products.c */

#define EINSUM_MAX_OPERANDS 64

NodeId graph_matmul(Graph *graph, NodeId a, NodeId b);
NodeId graph_dot(Graph *graph, NodeId a, NodeId b);
NodeId graph_vdot(Graph *graph, NodeId a, NodeId b);
NodeId graph_inner(Graph *graph, NodeId a, NodeId b);
NodeId graph_outer(Graph *graph, NodeId a, NodeId b);
/* A sum that keeps the type, as those of products do: of masks it is a mask. `axes` may be 0. */
NodeId graph_sum_terms(Graph *graph, NodeId terms, Axes axes);

/* einsum.c */

NodeId graph_einsum(Graph *graph, const char *subscripts, const NodeId *operands, int count);

#endif
