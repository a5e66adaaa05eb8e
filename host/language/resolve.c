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
    if (strcmp(name, "special") == 0)
        return graph_fail(
            graph,
            "`special` is not defined; of scipy.special, only erf, erfc and expit are supported");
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

/* Of a name that is neither assigned nor an input. */
static NodeId resolve_outer_name(const Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (strcmp(constants[i].name, expr->name) == 0)
            return graph_real(graph, constants[i].value);
    }
    DType dtype;
    const bool names_type = dtype_from_name(expr->name, &dtype);
    return names_type || call_is_known(expr->name) ? NO_NODE : refuse_name(resolver, expr);
}

static Term resolve_name(Resolver *resolver, const Expr *expr)
{
    const Graph *graph = resolver->graph;
    Term *named = expr->of_numpy ? NULL : names_find(resolver, expr->name);
    if (named) {
        if (place_is_known(resolver, named))
            place_refresh(resolver, named);
        named->is_read = true;
        Term term = *named;
        term.expr = expr;
        return term;
    }
    for (size_t i = 0; i < graph->input_count && !expr->of_numpy; i++) {
        if (strcmp(graph->inputs[i].name, expr->name) == 0)
            return place_of_input(resolver, expr, i);
    }
    return (Term){expr, .node = resolve_outer_name(resolver, expr)};
}

static NodeId length_of(Graph *graph, const Term *term, int axis)
{
    return term->selection.mask && axis == selection_axis(graph, term)
               ? selection_count(graph, term->selection)
               : graph_integer(graph, graph_shape(graph, term_elements(graph, term)).dims[axis]);
}

/* Of .T or .mT, which reverse all axes or the last two. */
static Term transposed(Resolver *resolver, const Term *object, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const bool reverses_all = *expr->name == 'T';
    const NodeId x = (reverses_all ? term_elements : term_value)(graph, object);
    Term term = {expr, .node = reverses_all ? graph_transpose(graph, x, NULL)
                                            : graph_swap_axes(graph, x, -2, -1)};
    if (graph->status != STATUS_OK)
        return term;
    const IndexMap all = index_map_dense(&graph_node(graph, x)->shape);
    const int rank = all.shape.rank;
    int axes[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        axes[i] = reverses_all ? rank - 1 - i : i < rank - 2 ? i : 2 * rank - 3 - i;
    const IndexMap map = index_map_permute(&all, axes);
    place_view(resolver, object, &term, &map);
    if (object->selection.mask)
        term.selection = (Selection){object->selection.mask, selection_axis(graph, object)};
    return term;
}

static Term resolve_attribute(Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const Term *object = expr_first_child(resolver, expr);
    const NodeId x = term_elements(graph, object);
    const int rank = graph_shape(graph, x).rank;
    const char *name = expr->name;
    Term term = {expr, .node = NO_NODE};
    if (strcmp(name, "T") == 0 || strcmp(name, "mT") == 0)
        return transposed(resolver, object, expr);
    if (strcmp(name, "real") == 0 || strcmp(name, "imag") == 0) {
        term.node = APPLY(graph, name, x);
        term.selection = object->selection;
        place_part(resolver, object, &term, *name == 'r');
    } else if (strcmp(name, "shape") == 0) {
        term.sequence = sequence_new(resolver, expr, (uint64_t)rank);
        for (int axis = 0; term.sequence && axis < rank; axis++)
            term.sequence->items[axis].node = length_of(graph, object, axis);
    } else if (strcmp(name, "size") == 0) {
        term.node = graph_integer(graph, 1);
        for (int axis = 0; axis < rank; axis++)
            term.node = APPLY(graph, "multiply", term.node, length_of(graph, object, axis));
    } else if (strcmp(name, "ndim") == 0) {
        term.node = graph_integer(graph, rank);
    } else if (strcmp(name, "dtype") != 0) {
        graph->span = expr->focus;
        if (call_is_known(name))
            graph_fail(graph, "`%s` is a method; call it, as in x.%s()", name, name);
        graph_fail(graph,
                   "there is no attribute `%s`; there are .real, .imag, .T, .mT, .shape, .size, "
                   ".ndim and .dtype",
                   name);
    }
    return term;
}

static Term resolve_item(Resolver *resolver, const Expr *expr)
{
    Term *whole = &resolver->terms[expr->first_child];
    const Sequence *all = whole->sequence = term_items(resolver, whole);
    if (all && all->count != expr->item_count)
        FAIL_ON(resolver->graph, whole->expr,
                "this has %d items, so it needs as many names, not %d", all->count,
                expr->item_count);
    if (!all || resolver->graph->status != STATUS_OK)
        return (Term){expr, .node = 0};
    Term item = all->items[expr->item];
    if (item.node == NO_NODE && !item.sequence)
        term_value(resolver->graph, &item);
    item.expr = expr;
    return item;
}

static void assign(Resolver *resolver, const Expr *expr, bool is_last)
{
    Graph *graph = resolver->graph;
    const Term *value = expr_first_child(resolver, expr);
    Term assigned = *value;
    assigned.expr = expr;
    assigned.is_read = false;
    /* A list or a selection may wait for a later line, but a formula ends in an array. */
    const bool waits = value->selection.mask || value->sequence;
    if (!waits || is_last)
        assigned.node = term_value(graph, value);
    names_set(resolver, assigned);
}

static Term resolve(Resolver *resolver, const Expr *expr, bool is_last)
{
    resolver->graph->span = expr->span;
    resolver->graph->call = expr->kind == EXPR_CALL ? expr->name : NULL;
    terms_refresh_children(resolver, expr);
    Term term = {expr, .node = NO_NODE};
    switch (expr->kind) {
    case EXPR_NAME: return resolve_name(resolver, expr);
    case EXPR_CALL: return call_resolve(resolver, expr);
    case EXPR_ATTRIBUTE: return resolve_attribute(resolver, expr);
    case EXPR_SUBSCRIPT: return expr->is_target ? term : subscript_resolve(resolver, expr);
    case EXPR_ITEM: return resolve_item(resolver, expr);
    case EXPR_STORE: store_resolve(resolver, expr); break;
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
        place_identify(resolver, &resolver->terms[i]);
    }
    return resolver->graph->status;
}

NodeId resolver_result(Resolver *resolver, Term *named)
{
    if (!place_is_known(resolver, named))
        return NO_NODE;
    place_refresh(resolver, named);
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
    free(resolver->arrays.items);
    *resolver = (Resolver){0};
}

/* A name that can be no result is an error once it is asked for. */
static void add_result(Resolver *resolver, Term *named)
{
    Graph *graph = resolver->graph;
    const char *name = named->expr->name;
    const NodeId id = resolver_result(resolver, named);
    const char *reason = !place_is_known(resolver, named) ? IS_UNKNOWN
                         : named->selection.mask          ? IS_SELECTION
                                                          : NULL;
    if (reason && !named->is_read && !graph->source->places.count)
        FAIL_ON(graph, named->expr, "`%s` %s", name, reason);
    if (reason && !LIST_PUSH(graph->withheld, (Withheld){name, reason}))
        graph_fail_no_memory(graph);
    if (reason || id == NO_NODE)
        return;
    graph_add_value(graph, name, id);
    if (graph->status == STATUS_OK)
        graph->variables.items[graph->variables.count - 1].is_read = named->is_read;
}

static Status resolve_all(Graph *graph, const Formula *formula)
{
    Resolver resolver = {.graph = graph};
    TRY(ALLOCATE(resolver.terms, formula->exprs.count));
    resolver_advance(&resolver, formula);
    for (size_t i = 0; i < resolver.names.count && graph->status == STATUS_OK; i++)
        add_result(&resolver, &resolver.names.items[i]);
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
