/* NumPy's rules for the type and shape of a function's result, and the algebraic rewrites. */
#include "graph/arrays.h"

#include <math.h>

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
 * beside a constant that is a float, and in a quotient. */
static Promotion promotion_of(const Graph *graph, const NodeId *arguments, int count, Kind lowest,
                              bool divides)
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
    promotion.single_precision &= !promotion.weak && (has_single || (!has_weak_float && !divides));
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

NodeId graph_repeated_product(Graph *graph, NodeId x, int n)
{
    if (n == 1)
        return x;
    const NodeId square = APPLY(graph, "square", graph_repeated_product(graph, x, n / 2));
    return n % 2 ? APPLY(graph, "multiply", square, x) : square;
}

/* The rewrites of a power with a literal exponent, or NO_NODE. docs/formulas.md lists them. Real
 * products stop at 4, past which they would be less accurate than the general power. */
static NodeId rewrite_power(Graph *graph, NodeId base, const Literal *exponent, DType dtype)
{
    const double n = exponent->re, highest = dtype_is_complex(dtype) ? LONGEST_PRODUCT : 4;
    const bool whole = n == floor(n) && n != 0 && n <= highest && n >= -2;
    if (exponent->im != 0 || !(whole || n == 0.5))
        return NO_NODE;
    base = graph_promote(graph, base, dtype);
    if (n == 0.5)
        return APPLY(graph, "sqrt", base);
    return graph_repeated_product(graph, n < 0 ? APPLY(graph, "reciprocal", base) : base,
                                  (int)fabs(n));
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
    NodeId exact = graph_fold_integers(graph, function, arguments);
    if (exact != NO_NODE || (exact = meet_large_integer(graph, function, arguments)) != NO_NODE)
        return exact;
    Promotion promotion = promotion_of(graph, arguments + function->conditions,
                                       function->arity - function->conditions, function->lowest,
                                       function == function_find("divide"));
    const Shape shape = graph_common_shape(graph, arguments, function->arity);
    if (promotion.kind == KIND_INTEGER && graph->status == STATUS_OK) {
        const NodeId result = graph_apply_to_integers(graph, function, arguments, &shape);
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
