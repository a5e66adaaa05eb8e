/* Error bounds of reductions: what the terms' errors become, and what the order of work adds. */
#include "graph/error_bound.h"
#include "graph/tolerance.h"
#include "maths/factor.h"

/* Long runs of equal values round one way, which moves a variance more than a sum. */
#define SPREAD_TOLERANCES 8

typedef struct {
    Graph *graph;
    NodeId id;
    Node node;
    NodeId x, bound;  /* the terms, and their bound */
    double length;    /* how many go into each result */
    double tolerance; /* 0 for integers */
} Reducing;

/* Over the same axes, and without the terms that the node leaves out. */
static NodeId reduce(const Reducing *r, Statistic statistic, NodeId terms)
{
    Graph *graph = r->graph;
    if (r->node.reduction.skips_nan)
        terms = APPLY(graph, "where", APPLY(graph, "isnan", r->x), graph_real(graph, NAN), terms);
    Node node = node_new(NODE_REDUCTION, DTYPE_FLOAT64, false, &r->node.shape);
    node.arguments[0] = in_double(graph, terms);
    node.reduction = (Reduction){statistic, r->node.reduction.axes, r->node.reduction.skips_nan, 0};
    return graph_add(graph, node);
}

static NodeId share_of(Graph *graph, NodeId id, double share)
{
    return share ? bound_scaled(graph, finite_size(graph, id), share) : NO_NODE;
}

static NodeId of_sum(const Reducing *r, Statistic statistic)
{
    const NodeId terms = bound_sum(r->graph, r->bound, share_of(r->graph, r->x, r->tolerance));
    return terms == NO_NODE ? NO_NODE : reduce(r, statistic, terms);
}

/* Integers add up exactly, and only their quotient is rounded. */
static NodeId of_mean(const Reducing *r)
{
    const double ulps = r->tolerance ? 0 : 4;
    return bound_sum(r->graph, of_sum(r, STATISTIC_MEAN),
                     share_of(r->graph, r->id, ulps * epsilon_of(r->node.dtype)));
}

static NodeId of_root(const Reducing *r)
{
    Graph *graph = r->graph;
    const NodeId sum = bound_or_zero(graph, of_sum(r, STATISTIC_SUM));
    return APPLY(graph, "fmin", APPLY(graph, "divide", sum, finite_size(graph, r->id)),
                 APPLY(graph, "sqrt", sum));
}

/* Relative errors add up. Every rounding counts in full, since factors that are equal, or near 1,
 * all round the same way. Logarithms and angles have more bits than the type. */
static NodeId of_product(const Reducing *r)
{
    Graph *graph = r->graph;
    if (r->bound == NO_NODE && !r->tolerance)
        return NO_NODE;
    const DType dtype = r->node.dtype;
    const bool rounds_to_type =
        dtype == DTYPE_FLOAT64 ||
        (dtype == DTYPE_FLOAT32 && r->length <= factor_most_mantissas(TYPE_F32));
    const double each = !r->tolerance ? 0 : epsilon_of(dtype) * (rounds_to_type ? 0.5 : 0x1p-9);
    NodeId relative = graph_real(graph, r->tolerance + r->length * each);
    if (r->bound != NO_NODE) {
        const NodeId shares = APPLY(graph, "divide", r->bound, finite_size(graph, r->x));
        relative =
            bound_sum(graph, relative,
                      reduce(r, STATISTIC_SUM, APPLY(graph, "fmax", shares, graph_real(graph, 0))));
    }
    const NodeId least = graph_real(graph, is_single_precision(dtype) ? FLT_MIN : DBL_MIN);
    return APPLY(graph, "multiply", APPLY(graph, "maximum", finite_size(graph, r->id), least),
                 APPLY(graph, "expm1", relative));
}

/* A standard deviation moves by no more than the root mean square of its terms' errors. */
static NodeId of_spread(const Reducing *r, bool squared)
{
    Graph *graph = r->graph;
    const NodeId own = share_of(graph, r->id, SPREAD_TOLERANCES * r->tolerance);
    if (r->bound == NO_NODE)
        return own;
    const NodeId mean_square = reduce(r, STATISTIC_MEAN, APPLY(graph, "square", r->bound));
    const double correction = r->length / fmax(r->length - r->node.reduction.ddof, 1);
    const NodeId moved = APPLY(graph, "sqrt", bound_scaled(graph, mean_square, correction));
    if (!squared)
        return bound_sum(graph, own, moved);
    const NodeId twice = bound_scaled(graph, APPLY(graph, "sqrt", finite_size(graph, r->id)), 2);
    return bound_sum(graph, own, APPLY(graph, "multiply", moved, bound_sum(graph, twice, moved)));
}

/* An index may be anywhere if more than one term could be the extreme. */
static NodeId of_extreme(const Reducing *r, double sign, bool is_index)
{
    Graph *graph = r->graph;
    if (r->bound == NO_NODE)
        return NO_NODE;
    const NodeId x = bound_scaled(graph, in_double(graph, r->x), sign);
    const NodeId highest = APPLY(graph, "add", x, r->bound);
    const NodeId at_least = reduce(r, STATISTIC_MAX, APPLY(graph, "subtract", x, r->bound));
    if (!is_index)
        return APPLY(graph, "subtract", reduce(r, STATISTIC_MAX, highest), at_least);
    const NodeId lined_up = graph_insert_axes(graph, at_least, r->node.reduction.axes);
    const NodeId rivals =
        reduce(r, STATISTIC_SUM, APPLY(graph, "greater_equal", highest, lined_up));
    return bound_where(graph, APPLY(graph, "greater", rivals, graph_real(graph, 1)),
                       graph_real(graph, r->length));
}

static NodeId binned(const Reducing *r, NodeId x, NodeId weights)
{
    Node node = node_new(NODE_REDUCTION, DTYPE_FLOAT64, false, &r->node.shape);
    node.reduction = r->node.reduction;
    node.arguments[0] = x;
    node.arguments[1] = r->node.arguments[1];
    node.arguments[2] = r->node.arguments[2];
    node.arguments[3] = in_double(r->graph, weights);
    return graph_add(r->graph, node);
}

/* A value that may be on either side of an edge counts against both bins; one that may be further
 * off than that, against all. */
static NodeId near_edges(const Reducing *r, NodeId bound, NodeId weights)
{
    Graph *graph = r->graph;
    const NodeId low = r->node.arguments[1], high = r->node.arguments[2];
    const NodeId width =
        bound_scaled(graph, APPLY(graph, "subtract", high, low), 1 / (double)r->node.shape.dims[0]);
    const NodeId reach = bound_sum(graph, finite_size(graph, low), finite_size(graph, high));
    bound = bound_sum(graph, bound,
                      bound_scaled(graph, reach, epsilon_of(graph_node(graph, r->x)->dtype)));
    NodeId ends[2], bins[2];
    for (int side = 0; side < 2; side++) {
        ends[side] = APPLY(graph, side ? "add" : "subtract", in_double(graph, r->x), bound);
        bins[side] =
            APPLY(graph, "floor",
                  APPLY(graph, "divide", APPLY(graph, "subtract", ends[side], low), width));
    }
    const NodeId edges = APPLY(graph, "subtract", bins[1], bins[0]);
    const NodeId near =
        bound_where(graph, APPLY(graph, "equal", edges, graph_real(graph, 1)), weights);
    const NodeId far =
        bound_where(graph, APPLY(graph, "greater", edges, graph_real(graph, 1)), weights);
    Reducing whole = *r;
    whole.node.shape = (Shape){0};
    return bound_sum(graph, reduce(&whole, STATISTIC_SUM, far),
                     bound_sum(graph, binned(r, ends[0], near), binned(r, ends[1], near)));
}

static NodeId of_histogram(const Analysis *analysis, const Reducing *r)
{
    Graph *graph = r->graph;
    const NodeId *arguments = r->node.arguments, weights = arguments[3];
    NodeId sizes = graph_real(graph, 1), total = NO_NODE;
    if (weights != NO_NODE) {
        const NodeId terms =
            bound_sum(graph, analysis->bounds[weights], share_of(graph, weights, r->tolerance));
        total = terms == NO_NODE ? NO_NODE : binned(r, r->x, terms);
        sizes = finite_size(graph, weights);
    }
    const NodeId moved =
        bound_sum(graph, r->bound,
                  bound_sum(graph, analysis->bounds[arguments[1]], analysis->bounds[arguments[2]]));
    return moved == NO_NODE ? total : bound_sum(graph, total, near_edges(r, moved, sizes));
}

NodeId bound_of_reduction(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    const Node node = *graph_node(graph, id);
    const NodeId x = node.arguments[0];
    const NodeId summed = node.reduction.statistic == STATISTIC_HISTOGRAM ? node.arguments[3] : x;
    Reducing r = {graph,
                  id,
                  node,
                  x,
                  analysis->bounds[x],
                  .length =
                      (double)shape_extent(&graph_node(graph, x)->shape, node.reduction.axes)};
    if (summed != NO_NODE && holds_floats(graph, summed))
        r.tolerance = is_single_precision(graph_node(graph, summed)->dtype) ? SINGLE_TOLERANCE
                                                                            : DOUBLE_TOLERANCE;
    switch (node.reduction.statistic) {
    case STATISTIC_SUM: return of_sum(&r, STATISTIC_SUM);
    case STATISTIC_MEAN: return of_mean(&r);
    case STATISTIC_ROOT_OF_SUM: return of_root(&r);
    case STATISTIC_PRODUCT: return of_product(&r);
    case STATISTIC_MIN: return of_extreme(&r, -1, false);
    case STATISTIC_MAX: return of_extreme(&r, 1, false);
    case STATISTIC_ARGMIN: return of_extreme(&r, -1, true);
    case STATISTIC_ARGMAX: return of_extreme(&r, 1, true);
    case STATISTIC_VARIANCE: return of_spread(&r, true);
    case STATISTIC_DEVIATION: return of_spread(&r, false);
    case STATISTIC_HISTOGRAM: return of_histogram(analysis, &r);
    }
    return NO_NODE;
}

/* Each term counts as in a sum. Terms are added one after another, so a deep product may drift. */
NodeId bound_of_matmul(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    const Node node = *graph_node(graph, id);
    const NodeId a = node.arguments[0], b = node.arguments[1];
    const double depth = (double)graph_shape(graph, a).dims[node.shape.rank - 1];
    const double tolerance =
        fmax(is_single_precision(node.dtype) ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE,
             sqrt(depth) * epsilon_of(node.dtype));
    const NodeId of_a = bound_sum(graph, analysis->bounds[a], share_of(graph, a, tolerance));
    const NodeId most_b = bound_sum(graph, analysis->bounds[b], finite_size(graph, b));
    NodeId bound = graph_matmul(graph, of_a, most_b);
    if (analysis->bounds[b] != NO_NODE)
        bound = bound_sum(graph, bound,
                          graph_matmul(graph, finite_size(graph, a), analysis->bounds[b]));
    return APPLY(graph, "where", APPLY(graph, "isnan", bound), graph_real(graph, INFINITY), bound);
}
