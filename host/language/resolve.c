/* Builds the graph by going through a formula's expressions in order. */
#include "language/call.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Graph *graph;
    NodeId *nodes; /* of each expression */
    /* The counts of the last histogram. Its call has no node, since only [0] of it is a value. */
    NodeId counts;
} Resolver;

static const struct {
    const char *name;
    double value;
} constants[] = {{"pi", M_PI}, {"e", M_E}, {"inf", INFINITY}, {"nan", NAN}};

static Variable *find_variable(const Graph *graph, const char *name)
{
    for (size_t i = 0; i < graph->variables.count; i++) {
        if (strcmp(graph->variables.items[i].value.name, name) == 0)
            return &graph->variables.items[i];
    }
    return NULL;
}

static NodeId refuse_name(Graph *graph, const Expr *expr)
{
    const char *name = expr->name;
    if (expr->of_numpy)
        return graph_fail(graph, "NumPy's `%s` is not supported; give the value as an input", name);
    if (strcmp(name, "math") == 0)
        return graph_fail(graph, "`math` is not defined; leave out `math.`, or write `np.`");
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < graph->variables.count; i++)
        suggestion_offer(&suggestion, graph->variables.items[i].value.name);
    for (size_t i = 0; i < graph->input_count; i++)
        suggestion_offer(&suggestion, graph->inputs[i].name);
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        suggestion_offer(&suggestion, constants[i].name);
    if (suggestion.best)
        return graph_fail(graph, "`%s` is not defined; did you mean `%s`?", name, suggestion.best);
    return graph_fail(graph, "`%s` is not defined; give it as an input, or assign it first", name);
}

static NodeId resolve_name(Graph *graph, const Expr *expr)
{
    const Variable *variable = expr->of_numpy ? NULL : find_variable(graph, expr->name);
    if (variable)
        return variable->node;
    for (size_t i = 0; i < graph->input_count && !expr->of_numpy; i++) {
        if (strcmp(graph->inputs[i].name, expr->name) == 0)
            return graph_input(graph, i);
    }
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (strcmp(constants[i].name, expr->name) == 0)
            return graph_real(graph, constants[i].value);
    }
    DType dtype;
    const bool names_type = dtype_from_name(expr->name, &dtype);
    return names_type || call_is_known(expr->name) ? NO_NODE : refuse_name(graph, expr);
}

static NodeId resolve_attribute(const Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const NodeId x = require_value(graph, expr_first_child(graph, expr), resolver->nodes);
    const Shape shape = graph_node(graph, x)->shape;
    if (strcmp(expr->name, "real") == 0 || strcmp(expr->name, "imag") == 0)
        return APPLY(graph, expr->name, x);
    if (strcmp(expr->name, "size") == 0)
        return graph_integer(graph, (int64_t)shape_size(&shape));
    if (strcmp(expr->name, "ndim") == 0)
        return graph_integer(graph, shape.rank);
    if (strcmp(expr->name, "shape") == 0)
        return NO_NODE;
    graph->span = expr->focus;
    if (strcmp(expr->name, "T") == 0)
        return graph_fail(graph, ".T is not supported; reduce along the other axis, turn a vector "
                                 "with v[:, None], or save the input transposed");
    if (call_is_known(expr->name))
        return graph_fail(graph, "`%s` is a method; call it, as in x.%s()", expr->name, expr->name);
    return graph_fail(graph,
                      "there is no attribute `%s`; there are .real, .imag, .size, .ndim and "
                      ".shape[i]",
                      expr->name);
}

static NodeId resolve_new_axes(Graph *graph, NodeId x, const Expr *first_index)
{
    const int rank = graph_node(graph, x)->shape.rank;
    int slices = 0, ellipses = 0, new_axes = 0;
    for (const Expr *index = first_index; index; index = expr_next_sibling(graph, index)) {
        if (index->kind == EXPR_LITERAL)
            return graph_fail(graph,
                              "picking elements by number is not supported; select them with "
                              "where() and a mask that is given as an input");
        slices += index->kind == EXPR_FULL_SLICE;
        ellipses += index->kind == EXPR_ELLIPSIS;
        new_axes += index->kind == EXPR_NONE;
    }
    if (!first_index || slices > rank || ellipses > 1)
        return graph_fail(graph, "these indices do not fit an array of %d dimension%s", rank,
                          rank == 1 ? "" : "s");
    if (rank + new_axes > MAX_RANK)
        return graph_fail(graph, "an array may have at most %d dimensions", MAX_RANK);
    Axes inserted = 0;
    int axis = 0;
    for (const Expr *index = first_index; index; index = expr_next_sibling(graph, index)) {
        inserted |= (Axes)(index->kind == EXPR_NONE) << axis;
        axis += index->kind == EXPR_ELLIPSIS ? rank - slices : 1;
    }
    return graph_insert_axes(graph, x, inserted);
}

static bool is_histogram(const Expr *expr)
{
    return expr->kind == EXPR_CALL && strcmp(expr->name, "histogram") == 0;
}

static NodeId resolve_subscript(const Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const Expr *object = expr_first_child(graph, expr), *index = expr_next_sibling(graph, object);
    const bool numbered = index && index->kind == EXPR_LITERAL &&
                          index->literal.dtype == DTYPE_INT64 && !expr_next_sibling(graph, index);
    graph->span = expr->focus;
    if (is_histogram(object)) {
        if (numbered && index->literal.integer == 0)
            return resolver->counts;
        return graph_fail(graph, "only the counts, [0], can be had; the edges are evenly spaced");
    }
    if (object->kind == EXPR_ATTRIBUTE && strcmp(object->name, "shape") == 0) {
        const NodeId x = require_value(graph, expr_first_child(graph, object), resolver->nodes);
        const Shape shape = graph_node(graph, x)->shape;
        const int64_t axis = numbered ? index->literal.integer : INT64_MAX;
        if (axis < -shape.rank || axis >= shape.rank)
            return graph_fail(graph, "the shape is %s; give one of its places",
                              shape_text(&shape).text);
        return graph_integer(graph, (int64_t)shape.dims[axis < 0 ? axis + shape.rank : axis]);
    }
    return resolve_new_axes(graph, require_value(graph, object, resolver->nodes), index);
}

static NodeId resolve_call(Resolver *resolver, const Expr *expr)
{
    const NodeId node = call_resolve(resolver->graph, expr, resolver->nodes);
    if (!is_histogram(expr))
        return node;
    resolver->counts = node;
    return NO_NODE;
}

static NodeId assign(const Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const NodeId id = require_value(graph, expr_first_child(graph, expr), resolver->nodes);
    const Node *node = graph_node(graph, id);
    const Variable assigned = {{expr->name, node->dtype, node->shape}, id};
    Variable *variable = find_variable(graph, expr->name);
    if (variable)
        *variable = assigned;
    else if (!LIST_PUSH(graph->variables, assigned))
        graph_fail_no_memory(graph);
    return NO_NODE;
}

static NodeId resolve(Resolver *resolver, const Expr *expr)
{
    resolver->graph->span = expr->span;
    resolver->graph->call = expr->kind == EXPR_CALL ? expr->name : NULL;
    switch (expr->kind) {
    case EXPR_LITERAL: return graph_literal(resolver->graph, expr->literal);
    case EXPR_NAME: return resolve_name(resolver->graph, expr);
    case EXPR_CALL: return resolve_call(resolver, expr);
    case EXPR_ATTRIBUTE: return resolve_attribute(resolver, expr);
    case EXPR_SUBSCRIPT: return resolve_subscript(resolver, expr);
    case EXPR_ASSIGNMENT: return assign(resolver, expr);
    default: return NO_NODE;
    }
}

static Status check_inputs(const InputType *inputs, size_t count)
{
    if (count > FORMULA_MAX_INPUTS)
        return FAIL(STATUS_INVALID, "there are %zu inputs, over the limit of %d", count,
                    FORMULA_MAX_INPUTS);
    for (size_t i = 0; i < count; i++) {
        if (!shape_is_within_limit(&inputs[i].shape))
            return FAIL(STATUS_INVALID,
                        "input `%s` of shape %s has too many elements; the limit is 2^54",
                        inputs[i].name, shape_text(&inputs[i].shape).text);
    }
    return STATUS_OK;
}

/* Later lines use the integer, but a result's type must hold any value that it may have. */
static void widen_unbounded_values(Graph *graph)
{
    for (size_t i = 0; i < graph->variables.count; i++) {
        Variable *variable = &graph->variables.items[i];
        if (graph_node(graph, variable->node)->unbounded) {
            variable->node = graph_raise(graph, variable->node, KIND_REAL);
            variable->value.dtype = DTYPE_FLOAT64;
        }
    }
}

static Status resolve_all(Graph *graph)
{
    const Formula *formula = graph_formula(graph);
    Resolver resolver = {.graph = graph, .nodes = calloc(formula->exprs.count, sizeof(NodeId))};
    if (!resolver.nodes)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < formula->exprs.count && graph->status == STATUS_OK; i++)
        resolver.nodes[i] = resolve(&resolver, &formula->exprs.items[i]);
    free(resolver.nodes);
    widen_unbounded_values(graph);
    return graph->status;
}

Status graph_build(const Formula *formula, const InputType *inputs, size_t input_count,
                   Graph **graph)
{
    *graph = NULL;
    TRY(check_inputs(inputs, input_count));
    Graph *built;
    Status status = graph_create(&formula->source, inputs, input_count, &built);
    if (status == STATUS_OK)
        status = resolve_all(built);
    if (status == STATUS_OK)
        *graph = built;
    else
        graph_free(built);
    return status;
}
