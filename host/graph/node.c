/* What one cast or function computes, and what is said where it has no value. */
#include "graph/graph.h"

#include <string.h>

Number node_lower(const Graph *graph, const Node *node, Builder *b, const Number *arguments,
                  bool has_float64, Faults *faults)
{
    if (node->kind != NODE_FUNCTION) /* a view is a cast to its own type */
        return number_cast(b, arguments[0], node_type(graph_node(graph, node->arguments[0])),
                           node->dtype);
    const Function *function = node->function;
    const Kind kind = kind_of(graph_node(graph, node->arguments[function->arity - 1])->dtype);
    if (kind != KIND_INTEGER || !function->integer)
        return function_lower(function, b, kind, arguments);
    Integer integers[NODE_ARGUMENTS];
    for (int k = 0; k < function->arity; k++)
        integers[k] = (Integer){arguments[k].re, graph_node(graph, node->arguments[k])->range};
    const IntegerCall call = {b, integers, function->arity, node->dtype,
                              .has_float64 = has_float64};
    return number_of(integer_lower(function->integer, call, faults));
}

Status node_report_fault(const Graph *graph, const Node *node, Fault fault)
{
    const SourceText *source = graph->source;
    const int length = (int)min_u64(node->span.end - node->span.start, 200);
    const char *text = source->text + node->span.start;
    if (fault == FAULT_NEGATIVE)
        return FAIL_AT(source, node->span,
                       "%s of integers has a negative %s in `%.*s`; write a power of a float, as "
                       "in 2.0 ** n",
                       node->call, node->function->integer->count_name, length, text);
    const char *advice = node->dtype != DTYPE_INT64       ? "convert an operand with int64()"
                         : strcmp(node->call, "int") == 0 ? "write trunc(), which takes any float"
                         : node->function == function_find("left_shift")
                             ? "shift a uint64(), which wraps around"
                             : "convert an operand with float64()";
    return FAIL_AT(source, node->span, "%s overflows %s in `%.*s`; %s", node->call,
                   dtype_name(node->dtype), length, text, advice);
}
