/* Medians and quantiles as ordinary nodes. A short axis goes through a sorting network, of which
 * only the steps that the result needs are scheduled. On a longer one, each pass finds four more
 * bits of the wanted value, by counting the elements below each candidate. A single long line is
 * counted in bins instead, which finds up to eleven. */
#include "routines/scan_forms.h"

#include "graph/error_bound.h"
#include "maths/toolkit.h"
#include "reducers/reducers.h"

#define DIGIT_BITS 4
#define DIGITS (1 << DIGIT_BITS)
#define FEWEST_BIN_BITS 8
#define MOST_BIN_BITS 11

/* Two neighbours in sorted order, or their ranks. */
typedef struct {
    NodeId lower, upper;
} Pair;

/* Lines along an axis. A node with a value for each line keeps that axis in a network, so that a
 * single line gives arrays too, and lacks it otherwise. */
typedef struct {
    Graph *graph;
    NodeId x;
    int axis;
    uint64_t length;
    bool uses_network;
} Sample;

static NodeId reduce(const Sample *sample, NodeId x, const Reducer *reducer)
{
    return graph_reduce(sample->graph, x, (Reduction){reducer, .axes = 1U << sample->axis});
}

/* The network */

/* Unlike minimum and maximum, these spend nothing on NaN. Of two zeros, each takes one. */
static const Function smaller = {
    " smaller", 2, KIND_INTEGER, KIND_REAL, .real2 = ir_min, .integer = &integer_minimum};
static const Function larger = {
    " larger",    2, KIND_INTEGER, KIND_REAL, .real2 = ir_max, .integer = &integer_maximum,
    .swaps = true};

static void take_slices(const Sample *sample, NodeId x, NodeId *slices)
{
    for (uint64_t i = 0; i < sample->length; i++)
        slices[i] = graph_slice(sample->graph, x, sample->axis, i, 1);
}

static NodeId with_axis(const Sample *sample, NodeId x)
{
    if (node_is_scalar(graph_node(sample->graph, x)))
        return x;
    return graph_insert_axes(sample->graph, x, 1U << sample->axis);
}

static void sort_slices(Graph *graph, NodeId *slices, uint64_t count)
{
    Network network;
    network_make(&network, count);
    for (const Exchange *step = network.steps; step < network.steps + network.count; step++) {
        const NodeId both[NODE_ARGUMENTS] = {slices[step->first], slices[step->second]};
        slices[step->first] = graph_apply(graph, &smaller, both);
        slices[step->second] = graph_apply(graph, &larger, both);
    }
}

static NodeId pick_slice(const Sample *sample, const NodeId *slices, NodeId rank)
{
    Graph *graph = sample->graph;
    const Range ranks =
        range_clipped(graph_node(graph, rank)->range, (Range){0, sample->length - 1});
    NodeId picked = slices[ranks.low];
    for (Int128 i = ranks.low + 1; i <= ranks.high; i++) {
        const NodeId here = APPLY(graph, "equal", rank, graph_integer(graph, i));
        picked = APPLY(graph, "where", here, slices[i], picked);
    }
    return picked;
}

static Pair select_by_network(const Sample *sample, NodeId x, Pair ranks)
{
    NodeId slices[LONGEST_NETWORK] = {0};
    take_slices(sample, x, slices);
    sort_slices(sample->graph, slices, sample->length);
    const NodeId lower = pick_slice(sample, slices, ranks.lower);
    return (Pair){lower, pick_slice(sample, slices, ranks.upper)};
}

static NodeId fold_slices(Graph *graph, const char *operation, const NodeId *slices, uint64_t count)
{
    if (count == 1)
        return slices[0];
    const NodeId first = fold_slices(graph, operation, slices, count / 2);
    return APPLY(graph, operation, first,
                 fold_slices(graph, operation, slices + count / 2, count - count / 2));
}

/* Counting */

static Value lower_key(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    const Value bits = as_integer(b, x);
    const Value negative = ir_shift_right_signed(b, bits, integer_like(b, x, format->width - 1));
    return ir_xor(b, bits, ir_or(b, negative, integer_like(b, x, format->sign_mask)));
}

/* Unsigned integers, in the order of the values. */
static NodeId keys_of(Graph *graph, NodeId x)
{
    static const Function key_of = {" key", 1, .real = lower_key};
    const Node node = *graph_node(graph, x);
    if (holds_floats(graph, x)) {
        const DType dtype = node.dtype == DTYPE_FLOAT32 ? DTYPE_UINT32 : DTYPE_UINT64;
        Node keys = node_new(NODE_FUNCTION, dtype, false, &node.shape);
        keys.function = &key_of;
        keys.arguments[0] = x;
        return graph_add(graph, keys);
    }
    if (node.range.low >= 0)
        return graph_convert(graph, x, DTYPE_UINT64);
    if (node.range.high - node.range.low <= INT64_MAX)
        return keys_of(graph, APPLY(graph, "subtract", x, graph_integer(graph, node.range.low)));
    const NodeId bits = graph_convert(graph, x, DTYPE_UINT64);
    return APPLY(graph, "bitwise_xor", bits, graph_integer(graph, (Int128)1 << 63));
}

static Range digit_bounds(const Range *x)
{
    (void)x;
    return (Range){0, DIGITS - 1};
}

/* Of a key, the bits found so far and a shift: the key's next digit if it starts with those bits,
 * and otherwise the first or the last. */
static Value lower_digit(const IntegerCall *call)
{
    Builder *b = call->b;
    const Integer *x = call->x;
    const Range both = range_hull(x[0].range, x[1].range);
    const Type type = range_type(both);
    const Value beyond = ir_subtract(b, integer_bits(b, x[0], type), integer_bits(b, x[1], type));
    const Value digit = ir_shift_right(b, beyond, integer_bits(b, x[2], type));
    const Value fits = is_exactly(b, shifted_right(b, digit, DIGIT_BITS), 0);
    const Value capped = ir_select(b, fits, digit, ir_like(b, digit, DIGITS - 1));
    const Value is_before = integer_compare(b, OP_LESS, x[0], x[1]);
    return ir_convert(b, call->type, replace_where(b, is_before, 0, capped));
}

/* The greatest of `count` digits from `first` on that at most `rank` elements are below. */
static NodeId find_digit(const Sample *sample, NodeId digits, NodeId rank, int first, int count)
{
    Graph *graph = sample->graph;
    if (count == 1)
        return graph_integer(graph, first);
    const int middle = first + count / 2;
    const NodeId below =
        reduce(sample, APPLY(graph, "less", digits, graph_integer(graph, middle)), &reducer_sum);
    const NodeId upper = find_digit(sample, digits, rank, middle, count / 2);
    const NodeId lower = find_digit(sample, digits, rank, first, count / 2);
    return APPLY(graph, "where", APPLY(graph, "less_equal", below, rank), upper, lower);
}

/* So that the next pass reads it, and all passes have one program. */
static NodeId stored(Graph *graph, NodeId x)
{
    const Node *value = graph_node(graph, x);
    if (node_is_scalar(value))
        return x;
    Node node = node_new(NODE_PIECE, value->dtype, value->weak, &value->shape);
    node.arguments[0] = x;
    node.map = index_map_dense(&value->shape);
    return graph_add(graph, node);
}

static NodeId with_digit(Graph *graph, NodeId keys, NodeId found, NodeId digit, NodeId shift)
{
    const bool is_narrow = range_fits(graph_node(graph, keys)->range, DTYPE_UINT32);
    const NodeId bits =
        APPLY(graph, "left_shift", graph_convert(graph, digit, DTYPE_UINT64), shift);
    return graph_convert(graph, APPLY(graph, "bitwise_or", found, bits),
                         is_narrow ? DTYPE_UINT32 : DTYPE_UINT64);
}

static NodeId find_key(const Sample *sample, NodeId keys, NodeId rank)
{
    static const IntegerOperator digit = {.bounds = digit_bounds, .lower = lower_digit};
    static const Function digit_of = {" digit", 3, KIND_INTEGER, KIND_INTEGER, .integer = &digit};
    Graph *graph = sample->graph;
    const Node type = *graph_node(graph, keys);
    NodeId found = graph_integer(graph, 0);
    for (int left = (int)divide_up((uint64_t)bit_length(type.range.high), DIGIT_BITS); left--;) {
        const NodeId shift = graph_integer(graph, left * DIGIT_BITS);
        Node node = node_new(NODE_FUNCTION, DTYPE_UINT8, false, &type.shape);
        node.function = &digit_of;
        node.range = digit_bounds(NULL);
        node.arguments[0] = keys;
        node.arguments[1] = with_axis(sample, found);
        node.arguments[2] = shift;
        const NodeId next = find_digit(sample, graph_add(graph, node), rank, 0, DIGITS);
        found = stored(graph, with_digit(graph, keys, found, next, shift));
    }
    return found;
}

/* For a single line. The bins are added up as a square, which is no larger than the line. */
static NodeId find_key_in_bins(Graph *graph, NodeId keys, NodeId rank, int bits)
{
    const uint64_t bins = (uint64_t)1 << bits;
    const NodeId zero = graph_integer(graph, 0), last = graph_integer(graph, bins - 1);
    const NodeId places = graph_indices(graph, bins);
    const NodeId is_before = APPLY(graph, "less", places, graph_insert_axes(graph, places, 2));
    const int key_bits = bit_length(graph_node(graph, keys)->range.high);
    NodeId found = zero;
    for (int left = (int)divide_up((uint64_t)key_bits, (uint64_t)bits); left--;) {
        const NodeId shift = graph_integer(graph, (Int128)left * bits);
        const NodeId rest =
            APPLY(graph, "right_shift", APPLY(graph, "bitwise_xor", keys, found), shift);
        const NodeId digits = APPLY(graph, "bitwise_and", rest, last);
        const NodeId counts =
            graph_bincount(graph, digits, NO_NODE, APPLY(graph, "less_equal", rest, last), bins);
        const NodeId below = graph_reduce(graph, APPLY(graph, "where", is_before, counts, zero),
                                          (Reduction){&reducer_sum, .axes = 2});
        const NodeId may_be = APPLY(graph, "less_equal", below, rank);
        const Reduction greatest = {&reducer_max, .axes = 1};
        const NodeId digit =
            graph_reduce(graph, APPLY(graph, "where", may_be, places, zero), greatest);
        const NodeId passed =
            graph_reduce(graph, APPLY(graph, "where", may_be, below, zero), greatest);
        rank = APPLY(graph, "subtract", rank, passed);
        found = with_digit(graph, keys, found, digit, shift);
    }
    return found;
}

static Pair select_by_counting(const Sample *sample, NodeId x, Pair ranks)
{
    Graph *graph = sample->graph;
    const Range range = graph_node(graph, x)->range;
    const bool is_float = holds_floats(graph, x);
    const NodeId least = is_float ? graph_real(graph, -INFINITY) : graph_integer(graph, range.low);
    const NodeId most = is_float ? graph_real(graph, INFINITY) : graph_integer(graph, range.high);
    const NodeId keys = keys_of(graph, x);
    const int bits = (int)min_u64((uint64_t)(bit_length(sample->length) - 1) / 2, MOST_BIN_BITS);
    const NodeId key = graph_shape(graph, x).rank == 1 && bits >= FEWEST_BIN_BITS
                           ? find_key_in_bins(graph, keys, ranks.lower, bits)
                           : find_key(sample, keys, ranks.lower);
    const NodeId up_to = APPLY(graph, "less_equal", keys, with_axis(sample, key));
    const NodeId lower = reduce(sample, APPLY(graph, "where", up_to, x, least), &reducer_max);
    if (ranks.lower == ranks.upper)
        return (Pair){lower, lower};
    const NodeId next = reduce(sample, APPLY(graph, "where", up_to, most, x), &reducer_min);
    const NodeId repeats = APPLY(graph, "less", ranks.upper, reduce(sample, up_to, &reducer_sum));
    return (Pair){lower, APPLY(graph, "where", repeats, lower, next)};
}

/* Ranks and interpolation */

/* last * q in fixed point, so that single precision needs no float64. */
static NodeId place_in_integers(const Sample *sample, NodeId last, double q, NodeId *fraction)
{
    Graph *graph = sample->graph;
    const int bits = 62 - bit_length(sample->length);
    const double high = floor(ldexp(q, bits)), low = floor(ldexp(ldexp(q, bits) - high, bits));
    const NodeId point = graph_integer(graph, bits);
    const NodeId fine = APPLY(graph, "multiply", last, graph_integer(graph, (int64_t)low));
    const NodeId coarse = APPLY(graph, "multiply", last, graph_integer(graph, (int64_t)high));
    const NodeId place = APPLY(graph, "add", coarse, APPLY(graph, "right_shift", fine, point));
    const NodeId rest =
        APPLY(graph, "bitwise_and", place, graph_integer(graph, ((Int128)1 << bits) - 1));
    *fraction = bound_scaled(graph, graph_convert(graph, rest, DTYPE_FLOAT32), ldexp(1, -bits));
    return APPLY(graph, "right_shift", place, point);
}

/* Among `count` values. `fraction` is how far the quantile is from the lower to the upper. */
static Pair ranks_of(const Sample *sample, Quantile quantile, NodeId count, NodeId *fraction)
{
    Graph *graph = sample->graph;
    const NodeId one = graph_integer(graph, 1);
    const NodeId last = APPLY(graph, "subtract", APPLY(graph, "maximum", count, one), one);
    NodeId lower;
    if (quantile.is_median) {
        lower = APPLY(graph, "right_shift", last, one);
        return (Pair){lower, APPLY(graph, "right_shift", count, one)};
    }
    if (quantile.skips_nan && graph_node(graph, sample->x)->dtype == DTYPE_FLOAT32) {
        lower = place_in_integers(sample, last, quantile.q, fraction);
    } else {
        const NodeId exact = graph_cast(graph, last, DTYPE_FLOAT64, !quantile.skips_nan);
        const NodeId place = bound_scaled(graph, exact, quantile.q);
        *fraction = APPLY(graph, "subtract", place, APPLY(graph, "floor", place));
        lower = graph_convert(graph, place, DTYPE_INT64);
        lower = APPLY(graph, "minimum", lower, last);
    }
    return (Pair){lower, APPLY(graph, "minimum", APPLY(graph, "add", lower, one), last)};
}

static NodeId mean_of(Graph *graph, NodeId a, NodeId b, bool may_overflow)
{
    if (a == b)
        return a;
    const NodeId mean = bound_scaled(graph, APPLY(graph, "add", a, b), 0.5);
    if (!may_overflow)
        return mean;
    const NodeId half = bound_scaled(graph, a, 0.5);
    const NodeId of_halves = APPLY(graph, "add", half, bound_scaled(graph, b, 0.5));
    return APPLY(graph, "where", APPLY(graph, "isinf", mean), of_halves, mean);
}

/* NumPy's arithmetic, where b - a is finite. */
static NodeId interpolate(Graph *graph, NodeId a, NodeId b, NodeId t, bool may_overflow)
{
    const NodeId gap = APPLY(graph, "subtract", b, a);
    const NodeId rest = APPLY(graph, "subtract", graph_real(graph, 1), t);
    const NodeId from_a = APPLY(graph, "add", a, APPLY(graph, "multiply", gap, t));
    const NodeId from_b = APPLY(graph, "subtract", b, APPLY(graph, "multiply", gap, rest));
    const NodeId is_near_a = APPLY(graph, "less", t, graph_real(graph, 0.5));
    const NodeId usual = APPLY(graph, "where", is_near_a, from_a, from_b);
    if (!may_overflow)
        return usual;
    const NodeId of_a = APPLY(graph, "multiply", a, rest);
    const NodeId weighted = APPLY(graph, "add", of_a, APPLY(graph, "multiply", b, t));
    const NodeId between = APPLY(graph, "where", APPLY(graph, "isfinite", gap), usual, weighted);
    const NodeId is_b = APPLY(graph, "equal", rest, graph_real(graph, 0));
    const NodeId past_a = APPLY(graph, "where", is_b, b, between);
    return APPLY(graph, "where", APPLY(graph, "equal", t, graph_real(graph, 0)), a, past_a);
}

static NodeId count_of(const Sample *sample, NodeId mask)
{
    if (!sample->uses_network)
        return reduce(sample, mask, &reducer_sum);
    NodeId slices[LONGEST_NETWORK] = {0};
    take_slices(sample, graph_convert(sample->graph, mask, DTYPE_INT64), slices);
    return fold_slices(sample->graph, "add", slices, sample->length);
}

static NodeId quantile_of(const Sample *sample, Quantile quantile)
{
    Graph *graph = sample->graph;
    const bool is_float = holds_floats(graph, sample->x);
    const NodeId all = graph_integer(graph, sample->length);
    NodeId x = sample->x, present = all, fraction = NO_NODE;
    if (is_float)
        present = count_of(sample, APPLY(graph, "equal", x, x));
    if (quantile.skips_nan)
        x = APPLY(graph, "fmin", x, graph_real(graph, INFINITY));
    const Pair ranks = ranks_of(sample, quantile, quantile.skips_nan ? present : all, &fraction);
    const Pair found =
        (sample->uses_network ? select_by_network : select_by_counting)(sample, x, ranks);
    const DType dtype = is_float ? graph_node(graph, x)->dtype : DTYPE_FLOAT64;
    const NodeId a = graph_promote(graph, found.lower, dtype);
    const NodeId b = graph_promote(graph, found.upper, dtype);
    NodeId result = quantile.is_median ? mean_of(graph, a, b, is_float)
                                       : interpolate(graph, a, b, fraction, is_float);
    if (is_float) {
        const NodeId fewest = quantile.skips_nan ? graph_integer(graph, 1) : all;
        const NodeId is_missing = APPLY(graph, "less", present, fewest);
        result = APPLY(graph, "where", is_missing, graph_real(graph, NAN), result);
    }
    return sample->uses_network ? result : graph_insert_axes(graph, result, 1U << sample->axis);
}

/* Counting leaves a single line's last steps to the host, which has float64. */
NodeId portable_quantile(Graph *graph, NodeId x, int axis, Quantile quantile)
{
    const Shape shape = graph_shape(graph, x);
    const uint64_t length = shape.dims[axis];
    const bool uses_network =
        length <= LONGEST_NETWORK && (holds_floats(graph, x) || shape_size(&shape) > length);
    return quantile_of(&(Sample){graph, x, axis, length, uses_network}, quantile);
}

/* A NaN is sorted as infinity, and put back at the end. */
NodeId portable_sort(Graph *graph, NodeId x, int axis)
{
    const Node type = *graph_node(graph, x);
    const Sample sample = {graph, x, axis, type.shape.dims[axis], true};
    const bool is_float = holds_floats(graph, x);
    const NodeId present = is_float ? count_of(&sample, APPLY(graph, "equal", x, x)) : NO_NODE;
    NodeId slices[LONGEST_NETWORK] = {0};
    take_slices(&sample, is_float ? APPLY(graph, "fmin", x, graph_real(graph, INFINITY)) : x,
                slices);
    sort_slices(graph, slices, sample.length);
    Assembly sorted = assembly_of(graph, &type, &type.shape);
    const IndexMap all = index_map_dense(&type.shape);
    for (uint64_t i = 0; i < sample.length; i++) {
        if (is_float) {
            const NodeId is_number = APPLY(graph, "less", graph_integer(graph, i), present);
            slices[i] = APPLY(graph, "where", is_number, slices[i], graph_real(graph, NAN));
        }
        const IndexMap place = index_map_slice(&all, axis, i, 1, 1);
        assembly_add(&sorted, slices[i], &place);
    }
    return assembly_finish(&sorted);
}
