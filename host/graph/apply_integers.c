/* The type and range of a function of integers. docs/formulas.md has the rules. */
#include "graph/graph.h"

/* What the arguments have in common. Masks and Python's integers have no say in the types, which
 * are bool if there is nothing else. */
typedef struct {
    DType dtype, numpy_dtype;
    bool weak, constant, unbounded, may_be_fraction;
    bool has_uint64, has_signed; /* arrays, by NumPy's types */
    bool has_large_constant;     /* that int64 may not hold */
    Range ranges[NODE_ARGUMENTS];
} Operands;

static Operands survey(const Graph *graph, const Function *function, const NodeId *arguments)
{
    Operands all = {.dtype = DTYPE_BOOL, .numpy_dtype = DTYPE_BOOL, .weak = true, .constant = true};
    for (int k = 0; k < function->arity; k++) {
        const Node *node = graph_node(graph, arguments[k]);
        all.ranges[k] = node->range;
        all.constant &= node->constant && node->weak;
        if (k < function->conditions)
            continue;
        all.weak &= node->weak;
        all.unbounded |= node->unbounded;
        all.may_be_fraction |= node->may_be_fraction;
        if (node_is_python_integer(node))
            all.has_large_constant |= !range_fits(node->range, DTYPE_INT64);
        else
            all.dtype = common_integer_dtype(all.dtype, node->dtype);
        if (!node->weak) {
            all.numpy_dtype = common_integer_dtype(all.numpy_dtype, node->numpy_dtype);
            all.has_uint64 |= node->numpy_dtype == DTYPE_UINT64;
            all.has_signed |= dtype_kind(node->numpy_dtype) == 'i';
        }
    }
    return all;
}

/* Whether the result fits the arrays' type if the constant inputs do. That they do is checked as
 * the formula runs. */
static bool usually_fits(const Graph *graph, const Function *function, const NodeId *arguments,
                         Operands all)
{
    const Range limits = dtype_range(all.dtype);
    for (int k = function->conditions; k < function->arity; k++) {
        if (node_is_python_integer(graph_node(graph, arguments[k])) &&
            ranges_overlap(all.ranges[k], limits))
            all.ranges[k] = range_clipped(all.ranges[k], limits);
    }
    return range_within(function->integer->bounds(all.ranges), limits);
}

/* False if the result is a float: where no integer type holds both arguments, or where Python's
 * integers are sure to leave 64 bits. */
static bool choose_dtype(const Graph *graph, const Function *function, const NodeId *arguments,
                         const Operands *all, DType *dtype)
{
    const Range exact = function->integer->bounds(all->ranges);
    *dtype = DTYPE_INT64;
    if (all->dtype == DTYPE_UINT64) {
        const bool is_negative = !function->integer->modular && exact.low < 0;
        *dtype = is_negative && range_fits(exact, DTYPE_INT64) &&
                         !usually_fits(graph, function, arguments, *all)
                     ? DTYPE_INT64
                     : DTYPE_UINT64;
        return !all->has_uint64 || !all->has_signed;
    }
    if (all->dtype != DTYPE_BOOL) {
        if (!function->integer->widens && usually_fits(graph, function, arguments, *all))
            *dtype = all->dtype;
        return !all->has_large_constant || range_fits(exact, *dtype);
    }
    if (range_fits(exact, DTYPE_INT64))
        return true;
    if (!all->has_large_constant && (!all->constant || ranges_overlap(exact, dtype_range(*dtype))))
        return true;
    *dtype = DTYPE_UINT64;
    return range_fits(exact, *dtype);
}

/* Whether the result is arithmetic on constants, which can be done again in floats. */
static bool may_be_unbounded(const Function *function, const Operands *all)
{
    return all->constant && function->highest >= KIND_REAL && function->integer &&
           function->integer->widens;
}

/* Python's integers have no limit, so their powers should not fail where a float would do. Squares
 * seldom overflow, and are better exact. */
static void mark_unbounded(const Function *function, const Operands *all, Node *node)
{
    const bool is_power = function == function_find("power");
    node->may_be_fraction = all->may_be_fraction || (is_power && all->ranges[1].low < 0);
    node->unbounded = all->unbounded || node->may_be_fraction ||
                      (is_power && all->ranges[1].high > 2 &&
                       !range_fits(function->integer->bounds(all->ranges), node->dtype));
}

static NodeId add_node(Graph *graph, const Function *function, const NodeId *arguments,
                       const Shape *shape)
{
    const Operands all = survey(graph, function, arguments);
    if (all.may_be_fraction && !may_be_unbounded(function, &all) &&
        !function_needs_every_digit(function))
        return NO_NODE;
    DType dtype = DTYPE_BOOL;
    if (function->gives != GIVES_BOOL && !choose_dtype(graph, function, arguments, &all, &dtype))
        return NO_NODE;
    Node node = node_new(NODE_FUNCTION, dtype, all.weak, shape);
    node.function = function;
    if (dtype != DTYPE_BOOL) {
        node.numpy_dtype = all.weak ? dtype : all.numpy_dtype;
        node.range =
            integer_result_range(function->integer, function->integer->bounds(all.ranges), dtype);
        if (may_be_unbounded(function, &all))
            mark_unbounded(function, &all, &node);
    }
    for (int k = 0; k < function->arity; k++)
        node.arguments[k] = k < function->conditions
                                ? graph_promote(graph, arguments[k], DTYPE_BOOL)
                                : graph_raise(graph, arguments[k], KIND_INTEGER);
    return graph_add(graph, node);
}

/* NumPy refuses a negative exponent, and Python gives a float. */
static NodeId add_power(Graph *graph, const NodeId *arguments, const Shape *shape)
{
    const Node base = *graph_node(graph, arguments[0]), exponent = *graph_node(graph, arguments[1]);
    const bool is_written = exponent.kind == NODE_LITERAL && exponent.weak;
    if (exponent.range.low < 0) {
        const bool may_be_whole = exponent.range.high > 0 && base.weak && exponent.weak;
        if (is_written ? node_is_scalar(&base)
                       : base.constant && exponent.constant && !may_be_whole)
            return NO_NODE;
        if (is_written)
            return graph_fail(graph, "integers cannot be raised to a negative power; write it as a "
                                     "float, such as -1.0");
    }
    if (is_written && !base.constant && range_within(exponent.range, (Range){2, LONGEST_PRODUCT}))
        return graph_repeated_product(graph, arguments[0], (int)exponent.range.low);
    return add_node(graph, function_find("power"), arguments, shape);
}

NodeId graph_apply_to_integers(Graph *graph, const Function *function, const NodeId *arguments,
                               const Shape *shape)
{
    if (function == function_find("power"))
        return add_power(graph, arguments, shape);
    if (function != function_find("invert"))
        return add_node(graph, function, arguments, shape);
    const Node *x = graph_node(graph, arguments[0]);
    const Range limits = dtype_range(node_is_python_integer(x) ? DTYPE_INT64 : x->dtype);
    const NodeId all_bits = graph_integer(graph, limits.low ? -1 : limits.high);
    return APPLY(graph, "bitwise_xor", arguments[0], all_bits);
}
