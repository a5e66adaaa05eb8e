/* NumPy's rules for the type and shape of a function's result, and the algebraic rewrites. */
#include "formula/graph.h"

#include <math.h>

typedef struct {
    Kind kind;
    bool weak, single_precision;
} Promotion;

static Promotion promotion_of(const Graph *graph, const Function *function, const NodeId *arguments)
{
    Promotion promotion = {function->lowest, true, true};
    for (int k = function->conditions; k < function->arity; k++) {
        const Node *argument = graph_node(graph, arguments[k]);
        if (kind_of(argument->dtype) > promotion.kind)
            promotion.kind = kind_of(argument->dtype);
        promotion.weak &= argument->weak;
        promotion.single_precision &= argument->weak || is_single_precision(argument->dtype);
    }
    promotion.single_precision &= !promotion.weak;
    return promotion;
}

static Shape broadcast_shape(Graph *graph, int count, const NodeId *arguments)
{
    Shape shape = {0};
    for (int k = 0; k < count; k++) {
        const Shape *next = &graph_node(graph, arguments[k])->shape;
        if (!shape_broadcast(&shape, next, &shape))
            graph_fail(graph,
                       "shapes %s and %s do not broadcast; to line up a row's value with its row, "
                       "use keepdims=True or v[:, None]",
                       shape_text(&shape).text, shape_text(next).text);
    }
    if (!shape_is_within_limit(&shape))
        graph_fail(graph, "shape %s has too many elements; the limit is 2^54",
                   shape_text(&shape).text);
    return shape;
}

/* x ** n for n >= 1, by squaring. */
static NodeId repeated_product(Graph *graph, NodeId x, int n)
{
    if (n == 1)
        return x;
    const NodeId square = APPLY(graph, "square", repeated_product(graph, x, n / 2));
    return n % 2 ? APPLY(graph, "multiply", square, x) : square;
}

/* The rewrites of a power with a literal exponent, or NO_NODE. docs/formulas.md lists them. Real
 * products stop at 4, past which they would be less accurate than the general power. */
static NodeId rewrite_power(Graph *graph, NodeId base, const Literal *exponent, DType dtype)
{
    const Kind kind = kind_of(dtype);
    const double n = exponent->re, highest = kind == KIND_REAL ? 4 : 16;
    const bool whole = n == floor(n) && n != 0 && n <= highest && n >= (kind < KIND_REAL ? 1 : -2);
    if (exponent->im != 0 || !(whole || n == 0.5))
        return NO_NODE;
    base = graph_promote(graph, base, dtype);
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
    if (dtype == DTYPE_INT64 && exponent.literal.re < 0 && !node_is_scalar(&first))
        return graph_fail(graph, "integers cannot be raised to a negative power; write it as a "
                                 "float, such as -1.0");
    return rewrite_power(graph, arguments[0], &exponent.literal, dtype);
}

/* Whether a power of single integers may be a fraction, or too large. Where it is of constant
 * inputs, as in 2 ** -round_number, the type is chosen before their values are known. */
static bool power_may_leave_integers(const Node *base, const Node *exponent)
{
    enum { HIGHEST_SAFE_EXPONENT = 4 };
    if (exponent->kind != NODE_LITERAL)
        return base->constant && exponent->constant;
    if (exponent->literal.re < 0)
        return node_is_scalar(base);
    return base->constant && base->kind != NODE_LITERAL &&
           exponent->literal.re > HIGHEST_SAFE_EXPONENT;
}

/* Python's integers have no limit, and become floats under a negative exponent. Where 64 bits would
 * not do, the arithmetic is done in float64. */
static bool needs_floats(Graph *graph, const Function *function, const NodeId *arguments)
{
    if (function->highest < KIND_REAL || function->conditions || function->gives == GIVES_BOOL)
        return false;
    if (function == function_find("power") &&
        power_may_leave_integers(graph_node(graph, arguments[0]), graph_node(graph, arguments[1])))
        return true;
    if (function == function_find("floor_divide") || function == function_find("reciprocal"))
        return false;
    NodeId floats[NODE_ARGUMENTS] = {0};
    for (int k = 0; k < function->arity; k++) {
        if (graph_node(graph, arguments[k])->kind != NODE_LITERAL)
            return false;
        floats[k] = graph_raise(graph, arguments[k], KIND_REAL);
    }
    const NodeId result = graph_apply(graph, function, floats);
    return fabs(graph_node(graph, result)->literal.re) >= 0x1p63;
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

NodeId graph_apply(Graph *graph, const Function *function, const NodeId *arguments)
{
    Promotion promotion = promotion_of(graph, function, arguments);
    const Shape shape = broadcast_shape(graph, function->arity, arguments);
    if (promotion.kind > function->highest)
        graph_fail(graph, "%s does not take %s values; %s", function->name,
                   dtype_name(dtype_of(promotion.kind, promotion.single_precision)),
                   function->advice);
    if (promotion.kind == KIND_BOOL && function->refuses_masks)
        graph_fail(graph, "%s does not take masks; %s", function->name, function->advice);
    if (graph->status != STATUS_OK)
        return 0;
    if (promotion.kind == KIND_INTEGER && needs_floats(graph, function, arguments))
        promotion.kind = KIND_REAL;
    const NodeId rewritten =
        rewrite(graph, function, arguments, dtype_of(promotion.kind, promotion.single_precision));
    return rewritten != NO_NODE ? rewritten
                                : add_function(graph, function, arguments, promotion, &shape);
}
