/* Histograms, and the edges of their bins. */
#include "graph/lookups.h"
#include "language/call.h"
#include "reducers/reducers.h"

#include <math.h>

enum { WITH_COUNTS, ONLY_EDGES };

typedef struct {
    NodeId x, mask; /* as from term_selected, but never a single number */
    uint64_t count;
    NodeId ends[2]; /* float64; NO_NODE if the edges were given */
    NodeId edges;
} Bins;

static NodeId selected_array(Graph *graph, const Term *term, NodeId *mask)
{
    const NodeId x = term_selected(graph, term, mask);
    return graph_shape(graph, x).rank ? x : graph_ravel(graph, x);
}

/* Of the data, which takes a pass. Without any, the range is from 0 to 1. */
static NodeId end_of_data(Graph *graph, const Bins *bins, int end)
{
    const Shape shape = graph_shape(graph, bins->x);
    const Reduction extreme = {end ? &reducer_max : &reducer_min, .axes = shape_all_axes(&shape)};
    if (!shape_size(&shape))
        return graph_real(graph, end);
    const NodeId x = graph_reduce_where(graph, bins->x, bins->mask, extreme);
    return bins->mask == NO_NODE
               ? x
               : APPLY(graph, "where", graph_count(graph, bins->mask, extreme.axes), x,
                       graph_real(graph, end));
}

static void read_range(const Call *call, Bins *bins)
{
    static const Function is_finite =
        CHECK_FUNCTION("has no bins, since its range came out backwards or not finite; give a "
                       "finite range=(low, high)");
    Graph *graph = call->graph;
    const Term *range = call_argument(call, "range");
    const bool is_pair = range && range->sequence && range->sequence->count == 2;
    for (int i = 0; i < 2; i++) {
        const NodeId end =
            is_pair ? term_value(graph, &range->sequence->items[i]) : end_of_data(graph, bins, i);
        const Node *node = graph_node(graph, end);
        if (range && (!is_pair || !node_is_scalar(node) || dtype_is_complex(node->dtype)))
            FAIL_ON(graph, range->expr, "`range` takes two real numbers, as in range=(0, 1)");
        bins->ends[i] = graph_convert(graph, end, DTYPE_FLOAT64);
    }
    const NodeId width = APPLY(graph, "subtract", bins->ends[1], bins->ends[0]);
    const Node *known = graph_node(graph, width);
    if (known->kind == NODE_LITERAL && !(known->literal.re >= 0 && isfinite(known->literal.re)))
        graph_fail(graph, "`range` must be finite, with its lower end first");
    if (known->kind != NODE_LITERAL)
        graph_require(graph, &is_finite,
                      APPLY(graph, "logical_and", APPLY(graph, "isfinite", width),
                            APPLY(graph, "greater_equal", width, graph_real(graph, 0))));
}

/* A device may have no float64 to round from. A weighted mean of the ends gives the same for round
 * numbers, and its weights are exact and at most 1. */
static NodeId single_edges(Graph *graph, const NodeId ends[2], NodeId places, uint64_t count)
{
    const NodeId scale = graph_real(graph, 1.0 / GRAPH_MAX_BINS);
    const NodeId whole = graph_real(graph, (double)count / GRAPH_MAX_BINS);
    const NodeId upper = APPLY(graph, "multiply", places, scale);
    const NodeId of_low = APPLY(graph, "multiply", APPLY(graph, "subtract", whole, upper), ends[0]);
    return APPLY(graph, "divide",
                 APPLY(graph, "add", of_low, APPLY(graph, "multiply", upper, ends[1])), whole);
}

static NodeId even_edges(Graph *graph, const Bins *bins)
{
    const DType dtype = graph_node(graph, bins->x)->dtype;
    const NodeId is_point = APPLY(graph, "equal", bins->ends[0], bins->ends[1]);
    const NodeId margin =
        APPLY(graph, "where", is_point, graph_real(graph, 0.5), graph_real(graph, 0));
    NodeId ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = graph_convert(graph, APPLY(graph, i ? "add" : "subtract", bins->ends[i], margin),
                                dtype);
    const NodeId places = graph_convert(graph, graph_indices(graph, bins->count + 1), dtype);
    const NodeId count = graph_integer(graph, bins->count);
    const NodeId step = APPLY(graph, "divide", APPLY(graph, "subtract", ends[1], ends[0]), count);
    const NodeId edges = dtype == DTYPE_FLOAT32
                             ? single_edges(graph, ends, places, bins->count)
                             : APPLY(graph, "add", APPLY(graph, "multiply", places, step), ends[0]);
    return APPLY(graph, "where", APPLY(graph, "equal", places, count), ends[1],
                 APPLY(graph, "where", places, edges, ends[0]));
}

static Bins read_bins(const Call *call)
{
    static const Function is_in_order =
        CHECK_FUNCTION("is given edges that are not in order; sort them");
    Graph *graph = call->graph;
    Bins bins = {.ends = {NO_NODE, NO_NODE}};
    bins.x = selected_array(graph, &call->arguments[0], &bins.mask);
    if (dtype_is_complex(graph_node(graph, bins.x)->dtype))
        graph_fail(graph, "histogram takes real values; use abs(z), z.real or z.imag");
    const Term *given = call_argument(call, "bins");
    if (given && given->expr->kind == EXPR_STRING)
        call_refuse(call, "bins", "give a count of equal bins, or their edges");
    const bool has_edges = given && graph_shape(graph, term_value(graph, given)).rank;
    bins.edges = has_edges ? term_value(graph, given) : NO_NODE;
    if (has_edges && (graph_shape(graph, bins.edges).rank > 1 ||
                      dtype_is_complex(graph_node(graph, bins.edges)->dtype)))
        FAIL_ON(graph, given->expr, "the edges must be a real vector");
    const int64_t count = has_edges ? (int64_t)graph_shape(graph, bins.edges).dims[0] - 1
                                    : call_integer(call, "bins", 10);
    if (count < 1 || count > GRAPH_MAX_BINS)
        graph_fail(graph, "there must be from 1 to %d bins", GRAPH_MAX_BINS);
    if (graph->status != STATUS_OK)
        return (Bins){0};
    bins.count = (uint64_t)count;
    if (has_edges) {
        graph_require(graph, &is_in_order, graph_is_sorted(graph, bins.edges));
    } else {
        bins.x = graph_raise(graph, bins.x, KIND_REAL);
        read_range(call, &bins);
        bins.edges = even_edges(graph, &bins);
    }
    return bins;
}

/* By their numbers. The last bin holds its upper edge too. */
static NodeId count_uneven(Graph *graph, const Bins *bins, NodeId weights)
{
    const NodeId x = bins->x, inner = graph_slice(graph, bins->edges, 0, 1, bins->count - 1);
    const NodeId number = graph_search_sorted(graph, inner, x, true);
    const NodeId from_first = APPLY(graph, "less_equal", graph_element(graph, bins->edges, 0), x);
    const NodeId to_last = APPLY(graph, "less_equal", x, graph_element(graph, bins->edges, -1));
    const NodeId inside =
        graph_masked(graph, APPLY(graph, "logical_and", from_first, to_last), bins->mask, 0);
    if (weights == NO_NODE) { /* a spare bin for the rest is faster than skipping them */
        const NodeId bin = graph_masked(graph, number, inside, (double)bins->count);
        const NodeId all = graph_bincount(graph, bin, NO_NODE, NO_NODE, (int64_t)bins->count + 1);
        return graph_slice(graph, all, 0, 0, bins->count);
    }
    /* Unlike bincount, a histogram keeps the type of any weights. */
    const NodeId ends[] = {
        graph_convert(graph, graph_real(graph, -0.5), DTYPE_FLOAT64),
        graph_convert(graph, graph_real(graph, (double)bins->count - 0.5), DTYPE_FLOAT64)};
    const NodeId middles =
        graph_masked(graph, graph_convert(graph, number, DTYPE_FLOAT32), inside, NAN);
    return graph_histogram(graph, middles, bins->count, ends, weights);
}

static NodeId resolve_histogram(Call *call)
{
    Graph *graph = call->graph;
    const Bins bins = read_bins(call);
    if (graph->status != STATUS_OK || call->builtin->variant == ONLY_EDGES)
        return bins.edges;
    NodeId weights = NO_NODE, mask = bins.mask;
    if (call_argument(call, "weights"))
        weights = selected_array(graph, call_argument(call, "weights"), &mask);
    if (mask != bins.mask)
        return graph_fail(graph, "select the values and their weights with the same mask");
    NodeId counts = bins.ends[0] == NO_NODE
                        ? count_uneven(graph, &bins, weights)
                        : graph_histogram(graph, graph_masked(graph, bins.x, mask, NAN), bins.count,
                                          bins.ends, weights);
    if (call_integer(call, "density", 0)) {
        const NodeId widths = graph_diff(graph, bins.edges, 1, 0, NO_NODE, NO_NODE);
        const NodeId total = graph_reduce(graph, counts, (Reduction){&reducer_sum, .axes = 1});
        counts = APPLY(graph, "divide", APPLY(graph, "divide", counts, widths), total);
    }
    return call_give_pair(call, counts, bins.edges);
}

const Builtin histogram_builtins[] = {
    {"histogram",
     resolve_histogram,
     1,
     {"a", "bins", "range", "density", "weights"},
     .variant = WITH_COUNTS},
    {"histogram_bin_edges",
     resolve_histogram,
     1,
     {"a", "bins", "range", "weights"},
     .variant = ONLY_EDGES},
    {0},
};
