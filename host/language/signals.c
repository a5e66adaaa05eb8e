/* Functions of sampled signals: derivatives, integrals, convolutions and windows. */
#include "language/call.h"
#include "routines/scans.h"

#include <math.h>

static NodeId times(Graph *graph, double factor, NodeId x)
{
    return APPLY(graph, "multiply", graph_real(graph, factor), x);
}

/* The distances between neighbours, lined up with an axis of f, from their coordinates. */
static NodeId gaps_along(Graph *graph, NodeId coordinates, NodeId f, int axis)
{
    const Shape shape = graph_shape(graph, f), given = graph_shape(graph, coordinates);
    if (given.rank != 1 || given.dims[0] != shape.dims[axis])
        return graph_fail(graph, "coordinates of shape %s do not fit axis %d of shape %s",
                          shape_text(&given).text, axis, shape_text(&shape).text);
    const NodeId gaps = graph_diff(graph, coordinates, 1, 0, NO_NODE, NO_NODE);
    return graph_insert_axes(graph, gaps, shape_all_axes(&shape) & ~(1U << axis));
}

/* Gradients */

typedef struct {
    Graph *graph;
    NodeId f, gaps; /* those are a single number if the samples are evenly spaced */
    int axis;
} Samples;

static NodeId part_of(const Samples *s, NodeId x, uint64_t start, uint64_t count)
{
    return graph_shape(s->graph, x).rank ? graph_slice(s->graph, x, s->axis, start, count) : x;
}

/* Of the chords from `count` samples, from `start` on, to those that follow them. */
static NodeId slopes(const Samples *s, uint64_t start, uint64_t count)
{
    const NodeId before = part_of(s, s->f, start, count),
                 after = part_of(s, s->f, start + 1, count);
    const NodeId rise = APPLY(s->graph, "subtract", after, before);
    return APPLY(s->graph, "divide", rise, part_of(s, s->gaps, start, count));
}

/* The slopes of the parabolas through three samples, at the first, second or third of them. */
static NodeId parabola_slopes(const Samples *s, uint64_t start, uint64_t count, int place)
{
    Graph *graph = s->graph;
    const NodeId gaps[] = {part_of(s, s->gaps, start, count),
                           part_of(s, s->gaps, start + 1, count)};
    const NodeId span = APPLY(graph, "add", gaps[0], gaps[1]);
    if (place == 1 && gaps[0] == gaps[1]) {
        const NodeId before = part_of(s, s->f, start, count);
        const NodeId after = part_of(s, s->f, start + 2, count);
        return APPLY(graph, "divide", APPLY(graph, "subtract", after, before), span);
    }
    /* A weighted mean of the two chords. At an end, the further one has a negative weight. */
    const int further = place != 2;
    const NodeId share =
        times(graph, place == 1 ? 1 : -1, APPLY(graph, "divide", gaps[!further], span));
    const NodeId rest = APPLY(graph, "subtract", graph_real(graph, 1), share);
    const NodeId of_further = APPLY(graph, "multiply", slopes(s, start + further, count), share);
    return APPLY(graph, "add", APPLY(graph, "multiply", slopes(s, start + !further, count), rest),
                 of_further);
}

static NodeId gradient_along(const Samples *s, int64_t edge_order)
{
    Graph *graph = s->graph;
    const Node f = *graph_node(graph, s->f);
    const uint64_t length = f.shape.dims[s->axis];
    if (length <= (uint64_t)edge_order)
        return graph_fail(graph, "a gradient needs more than %d sample%s along each axis",
                          (int)edge_order, edge_order == 1 ? "" : "s");
    NodeId parts[3];
    parts[0] = edge_order == 1 ? slopes(s, 0, 1) : parabola_slopes(s, 0, 1, 0);
    parts[1] = parabola_slopes(s, 0, length - 2, 1);
    parts[2] = edge_order == 1 ? slopes(s, length - 2, 1) : parabola_slopes(s, length - 3, 1, 2);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = graph_cast(graph, parts[i], f.dtype, f.weak);
    return graph_concatenate(graph, parts, COUNT_OF(parts), s->axis);
}

static NodeId resolve_gradient(Call *call)
{
    Graph *graph = call->graph;
    const NodeId f = graph_raise(graph, call_value(call, "f"), KIND_REAL);
    const int rank = graph_shape(graph, f).rank;
    Integers axes = {rank, {0, 1, 2, 3, 4, 5, 6, 7}};
    call_integers(call, "axis", &axes);
    const Sequence *spacings = call->arguments[1].sequence;
    if (spacings && spacings->count != 1 && spacings->count != axes.count)
        return graph_fail(graph, "give one spacing, or one for each of the %d axes", axes.count);
    const int64_t edge_order = call_integer(call, "edge_order", 1);
    if (edge_order != 1 && edge_order != 2)
        return graph_fail(graph, "`edge_order` must be 1 or 2");
    Sequence *all = sequence_new(call->resolver, call->expr, (uint64_t)axes.count);
    Axes seen = 0;
    for (int i = 0; all && i < all->count; i++) {
        seen = graph_add_axis(graph, seen, axes.items[i], rank);
        Samples s = {graph, f, graph_real(graph, 1), graph_axis(graph, axes.items[i], rank)};
        if (spacings)
            s.gaps = graph_raise(graph, term_value(graph, &spacings->items[i % spacings->count]),
                                 KIND_INTEGER);
        if (graph_shape(graph, s.gaps).rank)
            s.gaps = gaps_along(graph, s.gaps, f, s.axis);
        all->items[i].node = gradient_along(&s, edge_order);
    }
    if (all && all->count == 1)
        return all->items[0].node;
    call->results = all;
    return NO_NODE;
}

static NodeId resolve_trapezoid(Call *call)
{
    Graph *graph = call->graph;
    const NodeId y = call_value(call, "y"), x = call_value(call, "x");
    const Shape shape = graph_shape(graph, y);
    const int64_t given_axis = call_integer(call, "axis", -1);
    const int axis = graph_axis(graph, given_axis, shape.rank);
    NodeId gaps = call_value_or(call, "dx", graph_real(graph, 1));
    if (x != NO_NODE)
        gaps = graph_shape(graph, x).rank < 2
                   ? gaps_along(graph, x, y, axis)
                   : graph_diff(graph, x, 1, given_axis, NO_NODE, NO_NODE);
    const uint64_t count = max_u64(shape.dims[axis], 1) - 1;
    const NodeId earlier = graph_slice(graph, y, axis, 0, count);
    const NodeId heights =
        APPLY(graph, "add", graph_slice(graph, y, axis, count > 0, count), earlier);
    const NodeId areas = times(graph, 0.5, APPLY(graph, "multiply", gaps, heights));
    return graph_sum_terms(graph, areas,
                           graph_add_axis(graph, 0, given_axis, graph_shape(graph, areas).rank));
}

/* Each step that is larger than `discont` is brought within half a period. */
static NodeId resolve_unwrap(Call *call)
{
    Graph *graph = call->graph;
    const NodeId p = call_value(call, "p");
    const NodeId period = call_value_or(call, "period", graph_real(graph, 2 * M_PI));
    if (!holds_floats(graph, p) && !holds_floats(graph, period))
        return graph_fail(graph, "unwrap takes floats; convert with float64()");
    const int axis = graph_axis(graph, call_integer(call, "axis", -1), graph_shape(graph, p).rank);
    const NodeId half = times(graph, 0.5, period), low = APPLY(graph, "negative", half);
    const uint64_t length = graph_shape(graph, p).dims[axis];
    const NodeId step = graph_diff(graph, p, 1, axis, NO_NODE, NO_NODE);
    NodeId wrapped = APPLY(graph, "remainder", APPLY(graph, "add", step, half), period);
    wrapped = APPLY(graph, "add", wrapped, low);
    const NodeId rises = APPLY(graph, "greater", step, graph_real(graph, 0));
    const NodeId is_tie = APPLY(graph, "logical_and", rises, APPLY(graph, "equal", wrapped, low));
    const NodeId jump =
        APPLY(graph, "subtract", APPLY(graph, "where", is_tie, half, wrapped), step);
    const NodeId limit = call_value_or(call, "discont", half);
    const NodeId stays = APPLY(graph, "less", APPLY(graph, "abs", step), limit);
    const NodeId jumps = APPLY(graph, "where", stays, graph_real(graph, 0), jump);
    if (graph->status != STATUS_OK || !length)
        return jumps;
    const NodeId later = graph_slice(graph, p, axis, 1, length - 1);
    NodeId parts[] = {graph_slice(graph, p, axis, 0, 1),
                      APPLY(graph, "add", later, graph_scan(graph, jumps, axis, FOLD_SUM))};
    return graph_concatenate(graph, parts, COUNT_OF(parts), axis);
}

/* Convolutions */

/* Up to this length, a kernel's terms are written out, which needs no reduction. */
#define SHORT_KERNEL 32

/* sum(a[shift : shift + len(v)] * v) for `count` shifts from `first` on. Terms past the ends of a
 * are left out, rather than taken as zeros, since v may not be finite. */
static NodeId sliding_products(Graph *graph, NodeId a, NodeId v, int64_t first, int64_t count)
{
    const int64_t length = (int64_t)graph_shape(graph, a).dims[0];
    const int64_t size = (int64_t)graph_shape(graph, v).dims[0];
    const int64_t before = first < 0 ? -first : 0;
    const int64_t after = (int64_t)max_i128(first + count + size - 1 - length, 0);
    const NodeId inside = graph_slice(graph, a, 0, (uint64_t)(first + before),
                                      (uint64_t)(count + size - 1 - before - after));
    if (!before && !after && size <= SHORT_KERNEL) {
        NodeId total = 0;
        for (int64_t k = 0; k < size; k++) {
            const NodeId weight = graph_element(graph, v, k);
            const NodeId term =
                APPLY(graph, "multiply",
                      graph_slice(graph, inside, 0, (uint64_t)k, (uint64_t)count), weight);
            total = k ? APPLY(graph, "add", total, term) : term;
        }
        return total;
    }
    const NodeId no = graph_literal(graph, (Literal){.dtype = DTYPE_BOOL});
    const Padding padding = {PAD_CONSTANT, {{before, after}}, {{no, no}}};
    const NodeId windows = graph_windows(graph, graph_pad(graph, inside, &padding), 0, size);
    NodeId terms = APPLY(graph, "multiply", windows, v);
    if (before || after) {
        const Shape shape = graph_shape(graph, inside);
        const NodeId all = graph_full(graph, &shape, graph_integer(graph, 1), DTYPE_BOOL);
        const NodeId exists = graph_windows(graph, graph_pad(graph, all, &padding), 0, size);
        terms = APPLY(graph, "where", exists, terms, no);
    }
    return graph_sum_terms(graph, terms, 2);
}

enum { CONVOLVE, CORRELATE };

static NodeId resolve_convolve(Call *call)
{
    static const char *const modes[][4] = {{"full", "same", "valid"}, {"valid", "same", "full"}};
    Graph *graph = call->graph;
    const int variant = call->builtin->variant;
    const char mode = *modes[variant][call_choice(call, "mode", modes[variant])];
    NodeId x[2];
    int64_t lengths[2];
    for (int k = 0; k < 2; k++) {
        x[k] = term_value(graph, &call->arguments[k]);
        const Shape shape = graph_shape(graph, x[k]);
        lengths[k] = (int64_t)shape_size(&shape);
        if (shape.rank > 1 || !lengths[k])
            return graph_fail(graph, "%s takes vectors with some elements, not shape %s",
                              call->expr->name, shape_text(&shape).text);
        x[k] = graph_ravel(graph, x[k]);
    }
    /* The shorter slides along the longer. */
    const bool swaps = lengths[0] < lengths[1];
    if (variant == CONVOLVE)
        x[!swaps] = graph_flip(graph, x[!swaps], NULL);
    else if (dtype_is_complex(graph_node(graph, x[1])->dtype))
        x[1] = APPLY(graph, "conj", x[1]);
    if (graph->status != STATUS_OK)
        return 0;
    const int64_t size = lengths[!swaps], valid = lengths[swaps] - size + 1;
    const int64_t before = mode == 'f' ? size - 1 : mode == 's' ? size / 2 : 0;
    const int64_t after = mode == 's' ? size - 1 - before : before;
    const int64_t firsts[] = {-before, 0, valid, valid + after};
    NodeId parts[3];
    int count = 0;
    for (int i = 0; i < 3; i++) {
        if (firsts[i] < firsts[i + 1])
            parts[count++] =
                sliding_products(graph, x[swaps], x[!swaps], firsts[i], firsts[i + 1] - firsts[i]);
    }
    const NodeId result = graph_concatenate(graph, parts, count, 0);
    return variant == CORRELATE && swaps ? graph_flip(graph, result, NULL) : result;
}

/* Windows and grids */

enum { HANNING, HAMMING, BLACKMAN, BARTLETT };

static NodeId resolve_window(Call *call)
{
    static const double weights[][3] = {{0.5, 0.5}, {0.54, 0.46}, {0.42, 0.5, 0.08}};
    Graph *graph = call->graph;
    const int variant = call->builtin->variant;
    const uint64_t length = (uint64_t)max_i128(call_integer(call, "M", 0), 0);
    const DType dtype = call_float_dtype(call);
    if (length < 2)
        return graph_full(graph, &(Shape){1, {length}}, graph_real(graph, 1), dtype);
    const NodeId last = graph_real(graph, (double)(length - 1));
    const NodeId i = graph_cast(graph, graph_indices(graph, length), dtype, false);
    const NodeId from_middle = APPLY(graph, "subtract", times(graph, 2, i), last);
    if (variant == BARTLETT)
        return APPLY(graph, "subtract", graph_real(graph, 1),
                     APPLY(graph, "divide", APPLY(graph, "abs", from_middle), last));
    NodeId window = graph_real(graph, weights[variant][0]);
    for (int k = 1; k < 3 && weights[variant][k]; k++) {
        const NodeId angle = APPLY(graph, "divide", times(graph, k * M_PI, from_middle), last);
        const NodeId wave = times(graph, weights[variant][k], APPLY(graph, "cos", angle));
        window = APPLY(graph, "add", window, wave);
    }
    return window;
}

static NodeId resolve_logspace(Call *call)
{
    Graph *graph = call->graph;
    const NodeId base = call_value_or(call, "base", graph_real(graph, 10));
    if (graph_shape(graph, base).rank)
        call_refuse(call, "base", "write base ** linspace(...) for an array of bases");
    Call exponents = call_as(call, "linspace");
    call_set(&exponents, "dtype", NO_NODE);
    const NodeId x = APPLY(graph, "power", base, call_run(call, &exponents));
    return graph_cast(graph, x, call_dtype(call, graph_node(graph, x)->dtype), false);
}

const Builtin signal_builtins[] = {
    {"gradient", resolve_gradient, 1, .parameters = {"f", "*varargs", "axis", "edge_order"}},
    {"trapezoid", resolve_trapezoid, 1, .parameters = {"y", "x", "dx", "axis"}},
    {"trapz", resolve_trapezoid, 1, .parameters = {"y", "x", "dx", "axis"}},
    {"unwrap", resolve_unwrap, 1, .parameters = {"p", "discont", "axis", "period"}},
    {"convolve", resolve_convolve, 2, {"a", "v", "mode"}, .variant = CONVOLVE},
    {"correlate", resolve_convolve, 2, {"a", "v", "mode"}, .variant = CORRELATE},
    {"hanning", resolve_window, 1, {"M", "dtype"}, .variant = HANNING},
    {"hamming", resolve_window, 1, {"M", "dtype"}, .variant = HAMMING},
    {"blackman", resolve_window, 1, {"M", "dtype"}, .variant = BLACKMAN},
    {"bartlett", resolve_window, 1, {"M", "dtype"}, .variant = BARTLETT},
    {"logspace", resolve_logspace, 2,
     .parameters = {"start", "stop", "num", "endpoint", "base", "dtype", "axis"}},
    {0},
};
