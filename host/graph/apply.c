/* NumPy's rules for the type and shape of a function's result, and the algebraic rewrites. */
#include "graph/arrays.h"

#include <math.h>

#define LONGEST_PRODUCT 16

typedef struct {
    Kind kind;
    bool weak, single_precision;
} Promotion;

/* float32 holds the integers of up to 16 bits. */
static bool suits_single_precision(const Node *node)
{
    return kind_of(node->dtype) == KIND_INTEGER ? dtype_size(node->numpy_dtype) <= 2
                                                : is_single_precision(node->dtype);
}

/* Narrow integers are float32 beside float32, and in functions such as sqrt. They are float64
 * beside a constant that is a float, and where the function `widens` them, as a quotient does. */
static Promotion promotion_of(const Graph *graph, const NodeId *arguments, int count, Kind lowest,
                              bool widens)
{
    Promotion promotion = {lowest, true, true};
    bool has_single = false, has_weak_float = false;
    for (int k = 0; k < count; k++) {
        const Node *argument = graph_node(graph, arguments[k]);
        if (kind_of(argument->dtype) > promotion.kind)
            promotion.kind = kind_of(argument->dtype);
        promotion.weak &= argument->weak;
        promotion.single_precision &= argument->weak || suits_single_precision(argument);
        has_single |= is_single_precision(argument->dtype);
        has_weak_float |= argument->weak && kind_of(argument->dtype) >= KIND_REAL;
    }
    promotion.single_precision &= !promotion.weak && (has_single || (!has_weak_float && !widens));
    return promotion;
}

Node graph_common_type(const Graph *graph, const NodeId *ids, int count)
{
    const Promotion promotion = promotion_of(graph, ids, count, KIND_BOOL, false);
    Node type = node_new(NODE_CAST, dtype_of(promotion.kind, promotion.single_precision),
                         promotion.weak, &(Shape){0});
    if (promotion.kind != KIND_INTEGER)
        return type;
    bool is_signed = false;
    type.dtype = type.numpy_dtype = DTYPE_BOOL;
    for (int k = 0; k < count; k++) {
        const Node *node = graph_node(graph, ids[k]);
        type.dtype = common_integer_dtype(type.dtype, node->dtype);
        if (type.weak || !node->weak)
            type.numpy_dtype = common_integer_dtype(type.numpy_dtype, node->numpy_dtype);
        is_signed |= node->range.low < 0 || (!node->weak && dtype_kind(node->numpy_dtype) == 'i');
        if (node->may_be_fraction || (type.dtype == DTYPE_UINT64 && is_signed))
            return node_new(NODE_CAST, DTYPE_FLOAT64, type.weak, &(Shape){0});
    }
    return type;
}

/* x ** n for n from 1 to LONGEST_PRODUCT, by squaring. */
static NodeId repeated_product(Graph *graph, NodeId x, int n)
{
    if (n == 1)
        return x;
    const NodeId square = APPLY(graph, "square", repeated_product(graph, x, n / 2));
    return n % 2 ? APPLY(graph, "multiply", square, x) : square;
}

/* x ** 1.5, x ** -0.5 or x ** -1.5, which take -0 and -infinity as positive. */
static NodeId half_power(Graph *graph, NodeId x, double n)
{
    const NodeId is_lowest = APPLY(graph, "equal", x, graph_real(graph, -INFINITY));
    x = APPLY(graph, "where", is_lowest, graph_real(graph, INFINITY),
              APPLY(graph, "add", x, graph_real(graph, 0)));
    const NodeId root = APPLY(graph, "sqrt", x);
    if (n > 0)
        return APPLY(graph, "multiply", x, root);
    return n < -1 ? APPLY(graph, "divide", APPLY(graph, "reciprocal", x), root)
                  : APPLY(graph, "reciprocal", root);
}

/* The rewrites of a power with a literal exponent, or NO_NODE. docs/formulas.md lists them. Real
 * products stop at 4, past which they would be less accurate than the general power. */
static NodeId rewrite_power(Graph *graph, NodeId base, const Literal *exponent, DType dtype)
{
    const double n = exponent->re, highest = dtype_is_complex(dtype) ? LONGEST_PRODUCT : 4;
    const bool whole = n == floor(n) && n != 0 && n <= highest && n >= -2;
    const bool is_half = kind_of(dtype) == KIND_REAL && (fabs(n) == 1.5 || n == -0.5);
    if (exponent->im != 0 || !(whole || is_half || n == 0.5))
        return NO_NODE;
    base = graph_promote(graph, base, dtype);
    if (is_half)
        return half_power(graph, base, n);
    if (n == 0.5)
        return APPLY(graph, "sqrt", base);
    return repeated_product(graph, n < 0 ? APPLY(graph, "reciprocal", base) : base, (int)fabs(n));
}

static NodeId rewrite(Graph *graph, const Function *function, const NodeId *arguments, DType dtype)
{
    const Node first = *graph_node(graph, arguments[0]);
    if (function == function_find("square") && first.function == function_find("abs") &&
        kind_of(dtype) == KIND_REAL)
        return APPLY(graph, " abs_squared", first.arguments[0]);
    if (function != function_find("power"))
        return NO_NODE;
    const Node exponent = *graph_node(graph, arguments[1]);
    if (exponent.kind != NODE_LITERAL || !exponent.weak)
        return NO_NODE;
    return rewrite_power(graph, arguments[0], &exponent.literal, dtype);
}

static NodeId add_function(Graph *graph, const Function *function, const NodeId *arguments,
                           Promotion promotion, const Shape *shape)
{
    const DType operands = dtype_of(promotion.kind, promotion.single_precision);
    Kind kind = function->gives == GIVES_BOOL ? KIND_BOOL : promotion.kind;
    if (function->gives == GIVES_REAL && kind == KIND_COMPLEX)
        kind = KIND_REAL;
    Node node =
        node_new(NODE_FUNCTION, dtype_of(kind, promotion.single_precision), promotion.weak, shape);
    node.function = function;
    for (int k = 0; k < function->arity; k++)
        node.arguments[k] =
            graph_promote(graph, arguments[k], k < function->conditions ? DTYPE_BOOL : operands);
    return graph_add(graph, node);
}

/* Integers. docs/formulas.md has the rules for their types and ranges. */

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

static NodeId add_integer_node(Graph *graph, const Function *function, const NodeId *arguments,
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
        return repeated_product(graph, arguments[0], (int)exponent.range.low);
    return add_integer_node(graph, function_find("power"), arguments, shape);
}

/* Of integers or masks. Gives NO_NODE if NumPy or Python would leave the integers. */
static NodeId apply_to_integers(Graph *graph, const Function *function, const NodeId *arguments,
                                const Shape *shape)
{
    if (function == function_find("power"))
        return add_power(graph, arguments, shape);
    if (function != function_find("invert"))
        return add_integer_node(graph, function, arguments, shape);
    const Node *x = graph_node(graph, arguments[0]);
    const Range limits = dtype_range(node_is_python_integer(x) ? DTYPE_INT64 : x->dtype);
    const NodeId all_bits = graph_integer(graph, limits.low ? -1 : limits.high);
    return APPLY(graph, "bitwise_xor", arguments[0], all_bits);
}

static bool raise_to(Int128 base, Int128 exponent, Int128 *power)
{
    for (*power = 1; exponent > 0; exponent /= 2) {
        if ((exponent % 2 && __builtin_mul_overflow(*power, base, power)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return false;
    }
    return exponent == 0;
}

/* False for other operators, and where Python has no integer of 128 bits for a result. */
static bool compute(const IntegerOperator *operation, Int128 x, Int128 y, Int128 *result)
{
    if (operation == &integer_add)
        return !__builtin_add_overflow(x, y, result);
    if (operation == &integer_subtract)
        return !__builtin_sub_overflow(x, y, result);
    if (operation == &integer_negative)
        return !__builtin_sub_overflow(0, x, result);
    if (operation == &integer_multiply)
        return !__builtin_mul_overflow(x, y, result);
    if (operation == &integer_power)
        return raise_to(x, y, result);
    if (operation == &integer_shift_left)
        return raise_to(2, y, result) && !__builtin_mul_overflow(x, *result, result);
    if (operation == &integer_shift_right)
        return raise_to(2, y, &y) && compute(&integer_floor_divide, x, y, result);
    if ((operation != &integer_floor_divide && operation != &integer_remainder) || y <= 0)
        return false;
    const bool rounds_down = x % y < 0;
    *result = operation == &integer_remainder ? x % y + rounds_down * y : x / y - rounds_down;
    return true;
}

/* The exact result of Python's integers that are written in the formula; or NO_NODE. It may pass
 * 64 bits on the way, as in 2 ** 64 - 1. */
static NodeId fold_integers(Graph *graph, const Function *function, const NodeId *arguments)
{
    Int128 x[NODE_ARGUMENTS] = {0}, value;
    for (int k = 0; k < function->arity; k++) {
        const Node *node = graph_node(graph, arguments[k]);
        if (node->kind != NODE_LITERAL ||
            !(node_is_python_integer(node) || node_is_large_integer(node)))
            return NO_NODE;
        x[k] = node->range.low;
    }
    return compute(function->integer, x[0], x[1], &value) ? graph_integer(graph, value) : NO_NODE;
}

/* Where an integer meets one past 64 bits, both would be rounded. NO_NODE if that does no harm. */
static NodeId meet_large_integer(Graph *graph, const Function *function, const NodeId *arguments)
{
    for (int k = 0; k < 2 && function->arity == 2; k++) {
        const Node *large = graph_node(graph, arguments[k]);
        const Node *other = graph_node(graph, arguments[1 - k]);
        if (!node_is_large_integer(large) || kind_of(other->dtype) != KIND_INTEGER ||
            other->unbounded)
            continue;
        if (function_needs_every_digit(function) && !other->constant)
            return graph_fail(graph, "%s does not take an integer that 64 bits cannot hold",
                              function->name);
        if (function->gives == GIVES_BOOL) {
            NodeId compared[NODE_ARGUMENTS] = {arguments[0], arguments[1]};
            compared[k] = graph_real(graph, large->literal.re * INFINITY);
            return graph_apply(graph, function, compared);
        }
    }
    return NO_NODE;
}

NodeId graph_apply(Graph *graph, const Function *function, const NodeId *arguments)
{
    NodeId exact = fold_integers(graph, function, arguments);
    if (exact != NO_NODE || (exact = meet_large_integer(graph, function, arguments)) != NO_NODE)
        return exact;
    Promotion promotion = promotion_of(graph, arguments + function->conditions,
                                       function->arity - function->conditions, function->lowest,
                                       function->widens_integers);
    const Shape shape = graph_common_shape(graph, arguments, function->arity);
    if (promotion.kind == KIND_INTEGER && graph->status == STATUS_OK) {
        const NodeId result = apply_to_integers(graph, function, arguments, &shape);
        if (result != NO_NODE)
            return result;
        if (function->highest == KIND_INTEGER)
            graph_fail(
                graph,
                "no integer type holds the result of %s here; convert with int64() or uint64()",
                function->name);
        promotion = (Promotion){KIND_REAL, promotion.weak, false};
    }
    if (promotion.kind > function->highest)
        graph_fail(graph, "%s does not take %s values; %s", function->name,
                   dtype_name(dtype_of(promotion.kind, promotion.single_precision)),
                   function->advice);
    if (promotion.kind == KIND_BOOL && function->refuses_masks)
        graph_fail(graph, "%s does not take masks; %s", function->name, function->advice);
    if (graph->status != STATUS_OK)
        return 0;
    const NodeId rewritten =
        rewrite(graph, function, arguments, dtype_of(promotion.kind, promotion.single_precision));
    return rewritten != NO_NODE ? rewritten
                                : add_function(graph, function, arguments, promotion, &shape);
}
