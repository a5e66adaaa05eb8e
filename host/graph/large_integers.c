/* Arithmetic on integers that are written in the formula, which may pass 64 bits on the way, as in
 * 2 ** 64 - 1. */
#include "graph/graph.h"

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

NodeId graph_fold_integers(Graph *graph, const Function *function, const NodeId *arguments)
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
