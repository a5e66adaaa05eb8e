/* Builds the graph by going through a formula's expressions in order. */
#include "language/call.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    double value;
} constants[] = {{"pi", M_PI}, {"e", M_E}, {"inf", INFINITY}, {"nan", NAN}};

static NodeId refuse_name(const Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const char *name = expr->name;
    if (expr->of_numpy)
        return graph_fail(graph, "NumPy's `%s` is not supported; give the value as an input", name);
    if (strcmp(name, "math") == 0)
        return graph_fail(graph, "`math` is not defined; leave out `math.`, or write `np.`");
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < resolver->names.count; i++)
        suggestion_offer(&suggestion, resolver->names.items[i].expr->name);
    for (size_t i = 0; i < graph->input_count; i++)
        suggestion_offer(&suggestion, graph->inputs[i].name);
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        suggestion_offer(&suggestion, constants[i].name);
    if (suggestion.best)
        return graph_fail(graph, "`%s` is not defined; did you mean `%s`?", name, suggestion.best);
    return graph_fail(graph, "`%s` is not defined; give it as an input, or assign it first", name);
}

/* Of a name that the formula has not assigned. */
static NodeId resolve_outer_name(const Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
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
    return names_type || call_is_known(expr->name) ? NO_NODE : refuse_name(resolver, expr);
}

static Term resolve_name(const Resolver *resolver, const Expr *expr)
{
    const Term *named = expr->of_numpy ? NULL : names_find(resolver, expr->name);
    return named ? (Term){expr, named->node, named->sequence}
                 : (Term){expr, resolve_outer_name(resolver, expr), NULL};
}

static NodeId attribute_value(Graph *graph, NodeId x, const Expr *expr)
{
    const Shape shape = graph_shape(graph, x);
    if (strcmp(expr->name, "real") == 0 || strcmp(expr->name, "imag") == 0)
        return APPLY(graph, expr->name, x);
    if (strcmp(expr->name, "T") == 0)
        return graph_transpose(graph, x, NULL);
    if (strcmp(expr->name, "mT") == 0)
        return graph_swap_axes(graph, x, -2, -1);
    if (strcmp(expr->name, "size") == 0)
        return graph_integer(graph, shape_size(&shape));
    if (strcmp(expr->name, "ndim") == 0)
        return graph_integer(graph, shape.rank);
    if (strcmp(expr->name, "dtype") == 0)
        return NO_NODE;
    graph->span = expr->focus;
    if (call_is_known(expr->name))
        return graph_fail(graph, "`%s` is a method; call it, as in x.%s()", expr->name, expr->name);
    return graph_fail(graph,
                      "there is no attribute `%s`; there are .real, .imag, .T, .mT, .shape, .size, "
                      ".ndim and .dtype",
                      expr->name);
}

static Term resolve_attribute(Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const NodeId x = term_value(graph, expr_first_child(resolver, expr));
    if (strcmp(expr->name, "shape") != 0)
        return (Term){expr, attribute_value(graph, x, expr), NULL};
    const Shape shape = graph_shape(graph, x);
    Sequence *sizes = sequence_new(resolver, expr, (uint64_t)shape.rank);
    for (int axis = 0; sizes && axis < shape.rank; axis++)
        sizes->items[axis].node = graph_integer(graph, shape.dims[axis]);
    return (Term){expr, NO_NODE, sizes};
}

/* One of the items that `a, b = value` takes apart. NULL on failure. */
static const Term *unpack(Resolver *resolver, const Expr *expr, Term *value)
{
    const Sequence *all = value->sequence = term_items(resolver, value);
    if (all && all->count == expr->target_count)
        return &all->items[expr->target];
    if (all)
        FAIL_ON(resolver->graph, value->expr,
                "this has %d items, so it needs as many names, not %d", all->count,
                expr->target_count);
    return NULL;
}

static void assign(Resolver *resolver, const Expr *expr, bool is_last)
{
    Graph *graph = resolver->graph;
    Term *whole = &resolver->terms[expr->first_child];
    const Term *value = expr->target_count ? unpack(resolver, expr, whole) : whole;
    if (!value)
        return;
    Term assigned = {expr, value->node, value->sequence};
    /* A list may wait for a later line, but a formula ends in an array. */
    if (!value->sequence || value->sequence->is_histogram || is_last)
        assigned.node = term_value(graph, value);
    names_set(resolver, assigned);
}

static Term resolve(Resolver *resolver, const Expr *expr, bool is_last)
{
    resolver->graph->span = expr->span;
    resolver->graph->call = expr->kind == EXPR_CALL ? expr->name : NULL;
    Term term = {expr, NO_NODE, NULL};
    switch (expr->kind) {
    case EXPR_NAME: return resolve_name(resolver, expr);
    case EXPR_CALL: return call_resolve(resolver, expr);
    case EXPR_ATTRIBUTE: return resolve_attribute(resolver, expr);
    case EXPR_SUBSCRIPT: return subscript_resolve(resolver, expr);
    case EXPR_LITERAL: term.node = graph_literal(resolver->graph, expr->literal); break;
    case EXPR_TUPLE:
        term.sequence = sequence_of_siblings(resolver, expr, expr_first_child(resolver, expr));
        break;
    case EXPR_ASSIGNMENT: assign(resolver, expr, is_last); break;
    default: break;
    }
    return term;
}

Status formula_check_inputs(const InputType *inputs, size_t count)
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

Status resolver_advance(Resolver *resolver, const Formula *formula)
{
    const size_t count = formula->exprs.count;
    /* Any statement of a draft may be followed by another. */
    const size_t last = formula->source.places.count ? SIZE_MAX : count - 1;
    for (; resolver->resolved < count && resolver->graph->status == STATUS_OK;
         resolver->resolved++) {
        const size_t i = resolver->resolved;
        resolver->terms[i] = resolve(resolver, &formula->exprs.items[i], i == last);
    }
    return resolver->graph->status;
}

NodeId resolver_result(const Resolver *resolver, const Term *named)
{
    const NodeId id = named->node;
    /* Later lines use an unbounded integer, but a result's type must hold any value of it. */
    const bool unbounded = id != NO_NODE && graph_node(resolver->graph, id)->unbounded;
    return unbounded ? graph_raise(resolver->graph, id, KIND_REAL) : id;
}

void resolver_clear(Resolver *resolver)
{
    for (Sequence *sequence = resolver->newest, *older; sequence; sequence = older) {
        older = sequence->older;
        free(sequence);
    }
    free(resolver->terms);
    free(resolver->names.items);
    free(resolver->slots);
    *resolver = (Resolver){0};
}

static Status resolve_all(Graph *graph, const Formula *formula)
{
    Resolver resolver = {.graph = graph};
    TRY(ALLOCATE(resolver.terms, formula->exprs.count));
    resolver_advance(&resolver, formula);
    for (size_t i = 0; i < resolver.names.count && graph->status == STATUS_OK; i++) {
        const NodeId id = resolver_result(&resolver, &resolver.names.items[i]);
        if (id != NO_NODE)
            graph_add_value(graph, resolver.names.items[i].expr->name, id);
    }
    resolver_clear(&resolver);
    return graph->status;
}

Status graph_build(const Formula *formula, const InputType *inputs, size_t input_count,
                   Graph **graph)
{
    return graph_build_for(formula, inputs, input_count, NULL, graph);
}

Status graph_build_for(const Formula *formula, const InputType *inputs, size_t input_count,
                       Lengths *lengths, Graph **graph)
{
    *graph = NULL;
    TRY(formula_check_inputs(inputs, input_count));
    Status status = graph_create(&formula->source, inputs, input_count, graph);
    if (lengths)
        lengths->met = lengths->is_guessed = 0;
    if (status == STATUS_OK) {
        (*graph)->lengths = lengths;
        status = resolve_all(*graph, formula);
        (*graph)->lengths = NULL;
    }
    if (status != STATUS_OK) {
        graph_free(*graph);
        *graph = NULL;
    }
    return status;
}
