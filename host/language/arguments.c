/* Matches a call's arguments with its parameters, as Python does. */
#include "language/call.h"

#include <string.h>

static const Expr *expr_at(const Graph *graph, ExprId id)
{
    return id == NO_EXPR ? NULL : &graph_formula(graph)->exprs.items[id];
}

const Expr *expr_first_child(const Graph *graph, const Expr *expr)
{
    return expr_at(graph, expr->first_child);
}

const Expr *expr_next_sibling(const Graph *graph, const Expr *expr)
{
    return expr_at(graph, expr->next_sibling);
}

#define FAIL_ON(graph, expr, ...) ((graph)->span = (expr)->span, graph_fail(graph, __VA_ARGS__))

NodeId require_value(Graph *graph, const Expr *expr, const NodeId *nodes)
{
    const NodeId node = nodes[expr - graph_formula(graph)->exprs.items];
    if (node != NO_NODE)
        return node;
    if (expr->kind == EXPR_CALL)
        return FAIL_ON(graph, expr, "histogram gives counts and edges; write histogram(...)[0]");
    if (expr->kind == EXPR_NAME)
        return FAIL_ON(graph, expr, "`%s` is a function; call it, as in %s(x)", expr->name,
                       expr->name);
    if (expr->kind == EXPR_TUPLE)
        return FAIL_ON(graph, expr, "a list is not a value here; give the array as an input");
    if (expr->kind == EXPR_ATTRIBUTE)
        return FAIL_ON(graph, expr, "a shape is not a value here; write .shape[0], or .size");
    return FAIL_ON(graph, expr, "expected a number or an array here");
}

static void fail_with_signature(const Call *call, const Expr *place, const char *problem)
{
    Text list = {0};
    for (int i = 0; call->parameters[i]; i++)
        text_printf(&list, "%s%s", i ? ", " : "", call->parameters[i]);
    FAIL_ON(call->graph, place, "%s; the form is %s(%s)", problem, call->expr->name,
            text_string(&list));
    text_free(&list);
}

void call_match(Call *call, const char *const *parameters, int required)
{
    const Graph *graph = call->graph;
    call->parameters = parameters;
    unsigned given = 0;
    int position = 0;
    for (const Expr *argument = expr_first_child(graph, call->expr); argument;
         argument = expr_next_sibling(graph, argument)) {
        const bool named = argument->kind == EXPR_KEYWORD;
        const int index = named ? name_index(parameters, argument->name) : position;
        const char *problem = named && index < 0 ? "there is no such argument"
                              : index < 0        ? "an argument without a name follows a named one"
                              : !parameters[index] ? "there are too many arguments"
                              : given >> index & 1 ? "this argument is given twice"
                                                   : NULL;
        if (problem) {
            fail_with_signature(call, argument, problem);
            return;
        }
        const Expr *value = named ? expr_first_child(graph, argument) : argument;
        call->arguments[index] = value->kind == EXPR_NONE ? NULL : value;
        given |= 1U << index;
        position = named ? -1 : position + 1;
    }
    for (int i = 0; i < required; i++) {
        if (!call->arguments[i])
            fail_with_signature(call, call->expr, "an argument is missing");
    }
}

const Expr *call_argument(const Call *call, const char *parameter)
{
    const int index = name_index(call->parameters, parameter);
    return index < 0 ? NULL : call->arguments[index];
}

NodeId call_value(const Call *call, const char *parameter)
{
    const Expr *argument = call_argument(call, parameter);
    return argument ? require_value(call->graph, argument, call->nodes) : 0;
}

double call_literal(const Call *call, const Expr *argument, bool whole)
{
    if (!argument)
        return 0;
    const Node *node = graph_node(call->graph, require_value(call->graph, argument, call->nodes));
    if (node->kind == NODE_LITERAL && kind_of(node->dtype) <= (whole ? KIND_INTEGER : KIND_REAL))
        return node->literal.re;
    return FAIL_ON(call->graph, argument, "this must be a %s number written in the formula",
                   whole ? "whole" : "real");
}

bool dtype_from_spelling(const char *name, DType *dtype)
{
    static const struct {
        const char *name;
        DType dtype;
    } python[] = {{"float", DTYPE_FLOAT64},
                  {"double", DTYPE_FLOAT64},
                  {"complex", DTYPE_COMPLEX128},
                  {"int", DTYPE_INT64}};
    for (size_t i = 0; i < COUNT_OF(python); i++) {
        if (strcmp(name, python[i].name) == 0)
            name = dtype_name(python[i].dtype);
    }
    return dtype_from_name(name, dtype) && *dtype != DTYPE_FLOAT16;
}

DType call_dtype(const Call *call, const Expr *argument)
{
    DType dtype;
    if (argument && (argument->kind == EXPR_NAME || argument->kind == EXPR_STRING) &&
        dtype_from_spelling(argument->name, &dtype))
        return dtype;
    FAIL_ON(
        call->graph, argument ? argument : call->expr,
        "the type must be float32, float64, complex64, complex128, bool, or one of int8 to uint64");
    return DTYPE_FLOAT64;
}

void call_refuse(const Call *call, const char *parameter, const char *advice)
{
    const Expr *argument = call_argument(call, parameter);
    if (argument)
        FAIL_ON(call->graph, argument, "`%s` is not supported here; %s", parameter, advice);
}
