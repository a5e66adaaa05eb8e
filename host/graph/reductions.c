/* Reductions as nodes: what all have in common, and the plain folds. */
#include "graph/error_bound.h"

Node reduction_node(const Graph *graph, NodeId x, Reduction reduction, DType dtype)
{
    const Node *source = graph_node(graph, x);
    Shape shape = {0};
    for (int axis = 0; axis < source->shape.rank; axis++) {
        if (!(reduction.axes >> axis & 1))
            shape.dims[shape.rank++] = source->shape.dims[axis];
    }
    Node node = node_new(NODE_REDUCTION, dtype, source->weak, &shape);
    node.arguments[0] = x;
    node.reduction = reduction;
    return node;
}

NodeId graph_reduce(Graph *graph, NodeId x, Reduction reduction)
{
    reduction.skips_nan &= holds_floats(graph, x);
    return reduction.reducer->add(graph, x, reduction);
}

NodeId graph_reduce_truths(Graph *graph, NodeId x, const Reducer *reducer, Axes axes)
{
    return graph_add(graph,
                     reduction_node(graph, x, (Reduction){reducer, .axes = axes}, DTYPE_BOOL));
}

NodeId graph_all(Graph *graph, NodeId mask)
{
    const Axes axes = shape_all_axes(&graph_node(graph, mask)->shape);
    return axes ? graph_reduce_truths(graph, mask, &reducer_min, axes) : mask;
}

NodeId bound_reduce(const Reducing *r, const Reducer *reducer, NodeId terms)
{
    Graph *graph = r->graph;
    if (r->node.reduction.skips_nan)
        terms = APPLY(graph, "where", APPLY(graph, "isnan", r->x), graph_real(graph, NAN), terms);
    Node node = node_new(NODE_REDUCTION, DTYPE_FLOAT64, false, &r->node.shape);
    node.arguments[0] = in_double(graph, terms);
    node.reduction = (Reduction){reducer, r->node.reduction.axes, r->node.reduction.skips_nan, 0};
    return graph_add(graph, node);
}

/* Sums, means and norms */

DType sum_dtype(DType terms)
{
    return kind_of(terms) >= KIND_REAL || terms == DTYPE_UINT64 ? terms : DTYPE_INT64;
}

/* NumPy's sum of unsigned values is a uint64, which a signed array would turn into floats. */
DType sum_numpy_dtype(const Node *terms)
{
    const DType dtype = sum_dtype(terms->dtype);
    return !terms->weak && dtype == DTYPE_INT64 && dtype_kind(terms->numpy_dtype) == 'u'
               ? DTYPE_UINT32
               : dtype;
}

void set_range_of_sum(Node *sum, const Node *terms, uint64_t count)
{
    const Range exact = range_of_sum(terms->range, count);
    sum->range = range_clipped(exact, dtype_range(sum->dtype));
    sum->numpy_dtype = sum_numpy_dtype(terms);
}

static NodeId add_sum(Graph *graph, NodeId x, Reduction reduction)
{
    const Node *terms = graph_node(graph, x);
    Node node = reduction_node(graph, x, reduction, sum_dtype(terms->dtype));
    if (!holds_floats(graph, x))
        set_range_of_sum(&node, terms, shape_extent(&terms->shape, reduction.axes));
    return graph_add(graph, node);
}

static NodeId add_mean(Graph *graph, NodeId x, Reduction reduction)
{
    const DType dtype = holds_floats(graph, x) ? graph_node(graph, x)->dtype : DTYPE_FLOAT64;
    return graph_add(graph, reduction_node(graph, x, reduction, dtype));
}

static NodeId add_norm(Graph *graph, NodeId x, Reduction reduction)
{
    return add_sum(graph, APPLY(graph, " abs_squared", graph_raise(graph, x, KIND_REAL)),
                   reduction);
}

static NodeId bound_of_sum(const Reducing *r)
{
    const NodeId terms = bound_sum(r->graph, r->bound, bound_share(r->graph, r->x, r->tolerance));
    const Reducer *reducer = r->node.reduction.reducer->takes_mean ? &reducer_mean : &reducer_sum;
    return terms == NO_NODE ? NO_NODE : bound_reduce(r, reducer, terms);
}

/* Integers add up exactly, and only their quotient is rounded. */
static NodeId bound_of_mean(const Reducing *r)
{
    const double ulps = r->tolerance ? 0 : 4;
    return bound_sum(r->graph, bound_of_sum(r),
                     bound_share(r->graph, r->id, ulps * epsilon_of(r->node.dtype)));
}

static NodeId bound_of_norm(const Reducing *r)
{
    Graph *graph = r->graph;
    const NodeId sum = bound_or_zero(graph, bound_of_sum(r));
    return APPLY(graph, "fmin", APPLY(graph, "divide", sum, finite_size(graph, r->id)),
                 APPLY(graph, "sqrt", sum));
}

const Reducer reducer_sum = {add_sum, bound_of_sum, .adds = ADDS_TERMS, .operation = "add"};
const Reducer reducer_mean = {add_mean, bound_of_mean, .adds = ADDS_TERMS, .takes_mean = true,
                              .needs_floats = true};
const Reducer reducer_norm = {add_norm, bound_of_norm, .adds = ADDS_SQUARES, .takes_root = true};

/* Minima and maxima */

NodeId graph_part_or_nan(Graph *graph, const char *part, NodeId z)
{
    const NodeId missing = APPLY(graph, "isnan", z), nan = graph_real(graph, NAN);
    return APPLY(graph, "where", missing, nan, APPLY(graph, part, z));
}

ComplexExtreme graph_complex_extreme(Graph *graph, NodeId z, Reduction reduction)
{
    reduction.reducer = reduction.reducer->fold == FOLD_MIN ? &reducer_min : &reducer_max;
    const NodeId re = graph_part_or_nan(graph, "real", z), im = graph_part_or_nan(graph, "imag", z);
    const NodeId best_re = graph_reduce(graph, re, reduction);
    const NodeId has_re =
        APPLY(graph, "equal", re, graph_insert_axes(graph, best_re, reduction.axes));
    const NodeId candidates = APPLY(graph, "where", has_re, im, graph_real(graph, NAN));
    reduction.skips_nan = true;
    return (ComplexExtreme){best_re, graph_reduce(graph, candidates, reduction), candidates};
}

static NodeId add_extreme(Graph *graph, NodeId x, Reduction reduction)
{
    const Node *source = graph_node(graph, x);
    if (dtype_is_complex(source->dtype)) {
        const ComplexExtreme best = graph_complex_extreme(graph, x, reduction);
        return APPLY(graph, " make_complex", best.re, best.im);
    }
    Node node = reduction_node(graph, x, reduction, source->dtype);
    if (kind_of(node.dtype) == KIND_INTEGER) {
        node.range = source->range;
        node.numpy_dtype = source->numpy_dtype;
    }
    return graph_add(graph, node);
}

NodeId bound_least_extreme(const Reducing *r, NodeId *highest)
{
    Graph *graph = r->graph;
    const double sign = r->node.reduction.reducer->fold == FOLD_MIN ? -1 : 1;
    const NodeId x = bound_scaled(graph, in_double(graph, r->x), sign);
    *highest = APPLY(graph, "add", x, r->bound);
    return bound_reduce(r, &reducer_max, APPLY(graph, "subtract", x, r->bound));
}

static NodeId bound_of_extreme(const Reducing *r)
{
    if (r->bound == NO_NODE)
        return NO_NODE;
    NodeId highest;
    const NodeId at_least = bound_least_extreme(r, &highest);
    return APPLY(r->graph, "subtract", bound_reduce(r, &reducer_max, highest), at_least);
}

const Reducer reducer_min = {add_extreme, bound_of_extreme, NULL, FOLD_MIN, .operation = "minimum"};
const Reducer reducer_max = {add_extreme, bound_of_extreme, NULL, FOLD_MAX, .operation = "maximum"};

/* The graph with scaled sums */

/* The argument that holds a reduction's terms, or -1 if it adds no floats. */
static int terms_argument(const Graph *graph, const Node *node)
{
    if (node->kind != NODE_REDUCTION)
        return -1;
    const int k = node->reduction.reducer->terms;
    const bool adds = node->reduction.reducer->adds && node->arguments[k] != NO_NODE;
    return adds && holds_floats(graph, node->arguments[k]) ? k : -1;
}

static NodeId times(Graph *graph, NodeId x, double factor)
{
    return APPLY(graph, "multiply", x, graph_real(graph, factor));
}

/* Values under `negligible` have no say in a sum that overflows, and would become subnormal, which
 * is slow. */
static NodeId scaled_down(Graph *graph, NodeId x, double scale, double negligible)
{
    const NodeId small =
        APPLY(graph, "less", APPLY(graph, "abs", x), graph_real(graph, negligible));
    return times(graph, APPLY(graph, "where", small, graph_real(graph, 0), x), 1 / scale);
}

static NodeId add_scaled(Graph *graph, Node node, int k)
{
    const Reducer *reducer = node.reduction.reducer;
    const Node terms = *graph_node(graph, node.arguments[k]);
    const bool single = is_single_precision(terms.dtype);
    double scale = single ? 0x1p32 : 0x1p64;
    if (reducer->adds == ADDS_TERMS) {
        node.arguments[k] = times(graph, node.arguments[k], 1 / scale);
        return times(graph, graph_add(graph, node), scale);
    }
    scale = single ? 0x1p80 : 0x1p560;
    const double negligible = single ? 0x1p20 : 0x1p60;
    if (reducer->adds == ADDS_SQUARES)
        node.arguments[k] =
            APPLY(graph, " abs_squared", scaled_down(graph, terms.arguments[0], scale, negligible));
    else
        node.arguments[k] = scaled_down(graph, node.arguments[k], scale, negligible);
    const NodeId result = times(graph, graph_add(graph, node), scale);
    return reducer->takes_root ? result : times(graph, result, scale);
}

/* The scaled result is NaN only if the terms are to blame. */
static NodeId add_guarded(Graph *graph, Node node, int k)
{
    const NodeId plain = graph_add(graph, node), scaled = add_scaled(graph, node, k);
    const NodeId stands =
        APPLY(graph, "logical_or", APPLY(graph, "isfinite", plain), APPLY(graph, "isnan", scaled));
    return APPLY(graph, "where", stands, plain, scaled);
}

Status graph_with_scaled_sums(const Graph *from, Graph **scaled)
{
    SCOPED_MEMORY NodeId *copies = NULL;
    TRY(graph_create(from->source, from->inputs, from->input_count, scaled));
    TRY(ALLOCATE(copies, from->nodes.count));
    Graph *graph = *scaled;
    for (size_t id = 0; id < from->nodes.count && graph->status == STATUS_OK; id++) {
        Node node = from->nodes.items[id];
        const int terms = terms_argument(from, &node);
        for (int k = 0; k < NODE_ARGUMENTS && node.arguments[k] != NO_NODE; k++)
            node.arguments[k] = copies[node.arguments[k]];
        graph->span = node.span;
        copies[id] = terms < 0 ? graph_add(graph, node) : add_guarded(graph, node, terms);
    }
    for (size_t i = 0; i < from->variables.count && graph->status == STATUS_OK; i++)
        graph_add_value(graph, graph_value(from, i)->name, copies[from->variables.items[i].node]);
    return graph->status;
}
