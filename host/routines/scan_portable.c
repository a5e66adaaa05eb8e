/* Scans as ordinary nodes. A line is a head and whole blocks. One pass folds each block, a scan of
 * those totals gives what comes before each, and a second pass goes through the blocks from there.
 * Both take the blocks' elements as slices, so all blocks advance together. */
#include "routines/scan_forms.h"

#include "graph/error_bound.h"
#include "maths/toolkit.h"

#define BLOCK 16

/* Powers of two, which keep a product of floats in range however its factors are grouped. */

static Value lower_exponent(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    const Value size = real_abs(b, x), is_tiny = is_below(b, size, format->smallest_normal);
    const Value normal = ir_select(b, is_tiny, times(b, size, ldexp(1, format->width)), size);
    const Value field = shifted_right(b, as_integer(b, normal), format->fraction_bits);
    return ir_subtract(b, to_float(b, field),
                       choose(b, is_tiny, format->bias + format->width, format->bias));
}

static Value power_of_two(Builder *b, Value n)
{
    const FloatFormat *format = float_format(b, n);
    return as_float(b, shifted_left(b, plus(b, n, format->bias), format->fraction_bits));
}

/* The clamp changes nothing for an x near 1, or for its own exponent negated. */
static Value lower_scaled(Builder *b, Value x, Value exponent)
{
    const double limit = 2 * (float_format(b, x)->bias - 1);
    const Value n = to_integer(b, at_least(b, at_most(b, exponent, limit), -limit));
    const Value half = ir_shift_right_signed(b, n, ir_like(b, n, 1));
    return ir_multiply(b, ir_multiply(b, x, power_of_two(b, half)),
                       power_of_two(b, ir_subtract(b, n, half)));
}

static const Function exponent_of = {" exponent", 1, KIND_REAL, KIND_REAL, .real = lower_exponent};
static const Function scaled_by = {" scaled", 2, KIND_REAL, KIND_REAL, .real2 = lower_scaled};

/* value * 2^exponent. The exponent is a whole float, or NO_NODE. */
typedef struct {
    NodeId value, exponent;
} Scaled;

static NodeId scale(Graph *graph, NodeId x, NodeId exponent)
{
    if (!dtype_is_complex(graph_node(graph, x)->dtype))
        return graph_apply(graph, &scaled_by, (NodeId[NODE_ARGUMENTS]){x, exponent});
    const NodeId re = scale(graph, APPLY(graph, "real", x), exponent);
    return APPLY(graph, " make_complex", re, scale(graph, APPLY(graph, "imag", x), exponent));
}

/* The same number, with a value near 1 unless that is 0 or not finite. */
static Scaled normalized(Graph *graph, Scaled x)
{
    NodeId size = x.value;
    if (dtype_is_complex(graph_node(graph, size)->dtype)) {
        const NodeId re = APPLY(graph, "abs", APPLY(graph, "real", size));
        size = APPLY(graph, "maximum", re, APPLY(graph, "abs", APPLY(graph, "imag", size)));
    }
    const NodeId own = graph_apply(graph, &exponent_of, (NodeId[NODE_ARGUMENTS]){size});
    const NodeId value = scale(graph, x.value, APPLY(graph, "negative", own));
    return (Scaled){value, x.exponent == NO_NODE ? own : APPLY(graph, "add", x.exponent, own)};
}

/* The scan */

typedef struct {
    Graph *graph;
    const char *operation;
    int axis;
    /* A block's total may be out of range where no result is. Integers then wrap around, and the
     * second pass still meets the first true overflow. Floats get an exponent. */
    enum { TOTALS_PLAIN, TOTALS_WRAPPED, TOTALS_SCALED } totals;
} Scanner;

static Scaled to_total(const Scanner *scanner, Scaled x)
{
    if (scanner->totals == TOTALS_WRAPPED)
        x.value = graph_convert(scanner->graph, x.value, DTYPE_UINT64);
    return scanner->totals == TOTALS_SCALED ? normalized(scanner->graph, x) : x;
}

/* In the form of the elements of `like`. */
static Scaled from_total(const Scanner *scanner, Scaled total, Scaled like)
{
    Graph *graph = scanner->graph;
    if (scanner->totals == TOTALS_WRAPPED)
        total.value = graph_convert(graph, total.value, graph_node(graph, like.value)->dtype);
    if (scanner->totals != TOTALS_SCALED)
        return total;
    total = normalized(graph, total);
    if (like.exponent != NO_NODE)
        return total;
    return (Scaled){scale(graph, total.value, total.exponent), NO_NODE};
}

static const Scaled nothing = {NO_NODE, NO_NODE};

static Scaled join(const Scanner *scanner, Scaled before, Scaled x)
{
    if (before.value == NO_NODE)
        return x;
    x.value = APPLY(scanner->graph, scanner->operation, before.value, x.value);
    if (x.exponent != NO_NODE)
        x.exponent = APPLY(scanner->graph, "add", before.exponent, x.exponent);
    return x;
}

static Scaled part_of(Graph *graph, Scaled x, const IndexMap *place)
{
    x.value = graph_view(graph, x.value, place);
    if (x.exponent != NO_NODE)
        x.exponent = graph_view(graph, x.exponent, place);
    return x;
}

static NodeId add_piece(Graph *graph, NodeId last, NodeId x, const Shape *shape,
                        const IndexMap *place)
{
    if (x == NO_NODE)
        return NO_NODE;
    const Node *part = graph_node(graph, x);
    Node node = node_new(NODE_PIECE, part->dtype, part->weak, shape);
    node.range =
        last == NO_NODE ? part->range : range_hull(part->range, graph_node(graph, last)->range);
    node.arguments[0] = x;
    node.arguments[1] = last;
    node.map = *place;
    return graph_add(graph, node);
}

static void put(Graph *graph, Scaled *array, Scaled x, const Shape *shape, const IndexMap *place)
{
    array->value = add_piece(graph, array->value, x.value, shape, place);
    array->exponent = add_piece(graph, array->exponent, x.exponent, shape, place);
}

/* `count` blocks of `length` elements, from `start` on. */
typedef struct {
    uint64_t start, length, count;
} BlockRun;

static IndexMap element_of_each(const Scanner *scanner, const Shape *shape, BlockRun blocks,
                                uint64_t i)
{
    const IndexMap all = index_map_dense(shape);
    return index_map_slice(&all, scanner->axis, blocks.start + i, (int64_t)blocks.length,
                           blocks.count);
}

/* Of `count` elements of each block, from `first` on. */
static Scaled fold_elements(const Scanner *scanner, Scaled x, BlockRun blocks, uint64_t first,
                            uint64_t count)
{
    if (count > 1) {
        const Scaled before = fold_elements(scanner, x, blocks, first, count / 2);
        return join(scanner, before,
                    fold_elements(scanner, x, blocks, first + count / 2, count - count / 2));
    }
    const Shape shape = graph_shape(scanner->graph, x.value);
    const IndexMap place = element_of_each(scanner, &shape, blocks, first);
    const Scaled term = part_of(scanner->graph, x, &place);
    return x.exponent == NO_NODE ? to_total(scanner, term) : term;
}

static Scaled fold_blocks(const Scanner *scanner, Scaled x, BlockRun blocks)
{
    return to_total(scanner, fold_elements(scanner, x, blocks, 0, blocks.length));
}

static void scan_blocks(const Scanner *scanner, Scaled x, BlockRun blocks, Scaled running,
                        Scaled *result)
{
    const Shape shape = graph_shape(scanner->graph, x.value);
    for (uint64_t i = 0; i < blocks.length; i++) {
        const IndexMap place = element_of_each(scanner, &shape, blocks, i);
        running = join(scanner, running, part_of(scanner->graph, x, &place));
        put(scanner->graph, result, running, &shape, &place);
    }
}

/* The head's total, and that of each block but the last. */
static Scaled totals_before(const Scanner *scanner, Scaled x, BlockRun head, BlockRun blocks)
{
    Graph *graph = scanner->graph;
    Scaled first = fold_blocks(scanner, x, head), totals = nothing;
    if (blocks.count == 1)
        return first;
    Shape shape = graph_shape(graph, x.value);
    shape.dims[scanner->axis] = blocks.count--;
    IndexMap place = element_of_each(scanner, &shape, (BlockRun){0, 1, 1}, 0);
    put(graph, &totals, first, &shape, &place);
    place = element_of_each(scanner, &shape, (BlockRun){1, 1, blocks.count}, 0);
    put(graph, &totals, fold_blocks(scanner, x, blocks), &shape, &place);
    return totals;
}

static Scaled scan(const Scanner *scanner, Scaled x)
{
    const uint64_t length = graph_shape(scanner->graph, x.value).dims[scanner->axis];
    if (length <= 1 || scanner->graph->status != STATUS_OK)
        return x;
    const uint64_t count = length < 2 * BLOCK ? 0 : (length - 1) / BLOCK;
    const BlockRun head = {0, length - count * BLOCK, 1}, blocks = {head.length, BLOCK, count};
    Scaled result = nothing;
    scan_blocks(scanner, x, head, nothing, &result);
    if (count) {
        const Scaled before = scan(scanner, totals_before(scanner, x, head, blocks));
        scan_blocks(scanner, x, blocks, from_total(scanner, before, x), &result);
    }
    return result;
}

NodeId portable_scan(Graph *graph, NodeId x, int axis, Fold fold)
{
    static const char *const operations[] = {[FOLD_SUM] = "add",
                                             [FOLD_PRODUCT] = "multiply",
                                             [FOLD_MIN] = "minimum",
                                             [FOLD_MAX] = "maximum"};
    const Node terms = *graph_node(graph, x);
    const uint64_t length = terms.shape.dims[axis];
    const bool picks = fold == FOLD_MIN || fold == FOLD_MAX;
    const DType dtype = picks ? terms.dtype : sum_dtype(terms.dtype);
    Scanner scanner = {graph, operations[fold], axis, TOTALS_PLAIN};
    if (fold == FOLD_PRODUCT && holds_floats(graph, x))
        scanner.totals = TOTALS_SCALED;
    else if (!picks && dtype == DTYPE_INT64 &&
             !(fold == FOLD_SUM ? range_fits(range_of_sum(terms.range, length), dtype)
                                : range_within(terms.range, (Range){-1, 1})))
        scanner.totals = TOTALS_WRAPPED;
    x = graph_cast(graph, x, dtype, terms.weak);
    const bool is_trivial = length == 1 || !shape_size(&terms.shape);
    const NodeId result = is_trivial ? x : scan(&scanner, (Scaled){x, NO_NODE}).value;
    if (graph->status != STATUS_OK || kind_of(dtype) != KIND_INTEGER)
        return result;
    const DType numpy_dtype = picks ? terms.numpy_dtype : sum_numpy_dtype(&terms);
    if (is_trivial)
        return graph_with_numpy_dtype(graph, result, numpy_dtype);
    Node typed = *graph_node(graph, result);
    typed.numpy_dtype = numpy_dtype;
    return graph_add(graph, typed);
}
