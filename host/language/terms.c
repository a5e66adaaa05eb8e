/* Reads what an expression stands for as an array, a sequence or a size. */
#include "language/call.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const Term *expr_first_child(const Resolver *resolver, const Expr *expr)
{
    return expr->first_child == NO_EXPR ? NULL : &resolver->terms[expr->first_child];
}

const Term *term_next_sibling(const Resolver *resolver, const Term *term)
{
    return term->expr->next_sibling == NO_EXPR ? NULL : &resolver->terms[term->expr->next_sibling];
}

void terms_refresh_children(Resolver *resolver, const Expr *expr)
{
    for (ExprId id = expr->first_child; id != NO_EXPR && resolver->changes;
         id = resolver->terms[id].expr->next_sibling) {
        const Expr *child = resolver->terms[id].expr;
        place_refresh(resolver,
                      &resolver->terms[child->kind == EXPR_KEYWORD ? child->first_child : id]);
    }
}

Sequence *sequence_new(Resolver *resolver, const Expr *expr, uint64_t count)
{
    resolver->items += count;
    if (count > SEQUENCE_MAX_ITEMS || resolver->items > GRAPH_MAX_NODES)
        FAIL_ON(
            resolver->graph, expr,
            "this is over the limit of %d items in a list, or of %d in all; work on whole arrays",
            SEQUENCE_MAX_ITEMS, GRAPH_MAX_NODES);
    if (resolver->graph->status != STATUS_OK)
        return NULL;
    Sequence *sequence = malloc(sizeof *sequence + count * sizeof(Term));
    if (!sequence) {
        graph_fail_no_memory(resolver->graph);
        return NULL;
    }
    const bool is_list = expr->kind == EXPR_TUPLE && *expr->name;
    *sequence = (Sequence){.older = resolver->newest,
                           .stacked = NO_NODE,
                           .is_list = is_list,
                           .count = (int)count,
                           .written = range_of(0),
                           .seen = resolver->changes};
    for (uint64_t i = 0; i < count; i++)
        sequence->items[i] = (Term){expr, .node = NO_NODE};
    return resolver->newest = sequence;
}

Sequence *sequence_of_siblings(Resolver *resolver, const Expr *expr, const Term *first)
{
    uint64_t count = 0;
    for (const Term *item = first; item && item->expr->kind != EXPR_KEYWORD;
         item = term_next_sibling(resolver, item))
        count++;
    Sequence *sequence = sequence_new(resolver, expr, count);
    for (uint64_t i = 0; sequence && i < count; i++, first = term_next_sibling(resolver, first))
        sequence->items[i] = *first;
    return sequence;
}

Sequence *term_items(Resolver *resolver, const Term *term)
{
    if (term->sequence)
        return term->sequence;
    Graph *graph = resolver->graph;
    const bool has_rows = term->selection.mask && selection_axis(graph, term);
    const NodeId x = has_rows ? term->node : term_value(graph, term);
    const Shape shape = graph_shape(graph, x);
    if (!shape.rank)
        FAIL_ON(graph, term->expr, "expected several values here, not a single number");
    Sequence *rows = sequence_new(resolver, term->expr, shape.dims[0]);
    for (int i = 0; rows && i < rows->count; i++) {
        const Index row = {.kind = INDEX_NUMBER, .start = i};
        rows->items[i].node = graph_index(graph, x, &row, 1);
        rows->items[i].selection = term->selection;
        place_index(resolver, term, &rows->items[i], &row, 1);
    }
    return rows;
}

static NodeId refuse_value(Graph *graph, const Expr *expr)
{
    if (expr->kind == EXPR_CALL)
        return FAIL_ON(graph, expr, "%s gives no value; call it on a line of its own", expr->name);
    if (expr->kind == EXPR_NAME)
        return FAIL_ON(graph, expr, "`%s` is a function; call it, as in %s(x)", expr->name,
                       expr->name);
    return FAIL_ON(graph, expr, "expected a number or an array here");
}

static Range written_integers(Graph *graph, const Term *term)
{
    if (term->node == NO_NODE)
        return term->sequence ? term->sequence->written : range_of(0);
    const Node *node = graph_node(graph, term->node);
    if (node->kind != NODE_LITERAL || !node->weak || dtype_is_complex(node->dtype))
        return range_of(0);
    const bool is_float = node->dtype == DTYPE_FLOAT64 && !node_is_large_integer(node);
    const Int128 whole = (Int128)fmax(fmin(node->literal.re, 0x1p65), -0x1p65); /* of NaN too */
    return range_hull(is_float ? range_of(whole) : node->range, range_of(0));
}

static NodeId value_within(Graph *graph, const Term *term, int nesting)
{
    Sequence *sequence = term->sequence;
    if (term->node != NO_NODE)
        return term->selection.mask ? selection_refuse(graph, term) : term->node;
    if (!sequence)
        return refuse_value(graph, term->expr);
    if (sequence->stacked != NO_NODE)
        return sequence->stacked;
    if (!sequence->count)
        return graph_full(graph, &(Shape){1, {0}}, graph_real(graph, 0), DTYPE_FLOAT64);
    graph_checked_shape(graph, &(Shape){nesting + 1, {0}});
    NodeId parts[SEQUENCE_MAX_ITEMS];
    for (int i = 0; i < sequence->count; i++)
        parts[i] =
            graph->status == STATUS_OK ? value_within(graph, &sequence->items[i], nesting + 1) : 0;
    for (int i = 1; i < sequence->count && term->expr->kind == EXPR_CALL; i++) {
        if (!shape_equal(&graph_node(graph, parts[i])->shape, &graph_node(graph, parts[0])->shape))
            return FAIL_ON(graph, term->expr,
                           "this gives %d values of different shapes; pick one, as in %s(...)[0], "
                           "or assign them to as many names",
                           sequence->count, term->expr->name);
    }
    for (int i = 0; i < sequence->count; i++)
        sequence->written =
            range_hull(sequence->written, written_integers(graph, &sequence->items[i]));
    return sequence->stacked = graph_stack(graph, parts, sequence->count, 0);
}

NodeId term_value(Graph *graph, const Term *term)
{
    return value_within(graph, term, 0);
}

NodeId term_value_for(Graph *graph, const Term *term, DType dtype)
{
    const NodeId x = term_value(graph, term);
    if (kind_of(dtype) == KIND_INTEGER && !range_fits(written_integers(graph, term), dtype))
        return graph_fail(graph, "a number is out of bounds for %s; give a wider type",
                          dtype_name(dtype));
    return x;
}

NodeId term_literal(Graph *graph, const Term *term, Kind highest)
{
    const NodeId x = term_value(graph, term);
    const NodeId known =
        node_is_scalar(graph_node(graph, x)) ? graph_known_value(graph, x) : NO_NODE;
    const Node *node = graph_node(graph, known == NO_NODE ? x : known);
    if (!node_is_scalar(node) || (kind_of(node->dtype) > highest && !node_is_large_integer(node)))
        return FAIL_ON(graph, term->expr, "this must be a single %s",
                       highest == KIND_REAL
                           ? "real number"
                           : "whole number; divide with //, or convert with int()");
    if (known != NO_NODE)
        return known;
    return FAIL_ON(graph, term->expr,
                   "this must be known before the formula runs; make it of written numbers, "
                   "shapes, and constants that never change within a job, or select with where()");
}

Integers term_integers(Graph *graph, const Term *term)
{
    const Sequence *several = term->sequence;
    Integers all = {0};
    all.count = several ? graph_checked_shape(graph, &(Shape){several->count, {0}}).rank : 1;
    for (int i = 0; i < all.count; i++)
        all.items[i] = term_integer(graph, several ? &several->items[i] : term, false);
    return all;
}

int64_t term_integer(Graph *graph, const Term *term, bool clamps)
{
    const Node *node = graph_node(graph, term_literal(graph, term, KIND_INTEGER));
    const Range exact =
        range_of(node->dtype == DTYPE_BOOL ? node->literal.integer : node->range.low);
    const Range limits = {-LARGEST_INDEX, LARGEST_INDEX};
    if (!clamps && !range_within(exact, limits))
        return FAIL_ON(graph, term->expr, "this is too large; an array has at most 2^54 elements");
    return (int64_t)range_clipped(exact, limits).low;
}
