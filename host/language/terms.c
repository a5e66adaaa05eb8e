/* Reads what an expression stands for as an array, a sequence, a size or a type. */
#include "language/call.h"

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
    *sequence = (Sequence){resolver->newest, NO_NODE, false, (int)count};
    for (uint64_t i = 0; i < count; i++)
        sequence->items[i] = (Term){expr, NO_NODE, NULL};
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

Sequence *sequence_joined(Resolver *resolver, const Expr *expr, const Sequence *a,
                          const Sequence *b)
{
    Sequence *both = sequence_new(resolver, expr, (uint64_t)a->count + (uint64_t)b->count);
    for (int i = 0; both && i < both->count; i++)
        both->items[i] = i < a->count ? a->items[i] : b->items[i - a->count];
    return both;
}

Sequence *term_items(Resolver *resolver, const Term *term)
{
    if (term->sequence)
        return term->sequence;
    Graph *graph = resolver->graph;
    const NodeId x = term_value(graph, term);
    const Shape shape = graph_shape(graph, x);
    if (!shape.rank)
        FAIL_ON(graph, term->expr, "expected several values here, not a single number");
    Sequence *rows = sequence_new(resolver, term->expr, shape.dims[0]);
    for (int i = 0; rows && i < rows->count; i++)
        rows->items[i].node = graph_index(graph, x, &(Index){.kind = INDEX_NUMBER, .start = i}, 1);
    return rows;
}

static NodeId refuse_value(Graph *graph, const Expr *expr)
{
    if (expr->kind == EXPR_CALL)
        return FAIL_ON(graph, expr, "histogram gives counts and edges; write histogram(...)[0]");
    if (expr->kind == EXPR_NAME)
        return FAIL_ON(graph, expr, "`%s` is a function; call it, as in %s(x)", expr->name,
                       expr->name);
    return FAIL_ON(graph, expr, "expected a number or an array here");
}

static NodeId value_within(Graph *graph, const Term *term, int nesting)
{
    Sequence *sequence = term->sequence;
    if (term->node != NO_NODE)
        return term->node;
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
    return sequence->stacked = graph_stack(graph, parts, sequence->count, 0);
}

NodeId term_value(Graph *graph, const Term *term)
{
    return value_within(graph, term, 0);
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

Integers term_integers(Graph *graph, const Term *term)
{
    const Sequence *sequence = term->sequence;
    if (!sequence)
        return (Integers){1, {term_integer(graph, term, false)}};
    Integers integers = {graph_checked_shape(graph, &(Shape){sequence->count, {0}}).rank, {0}};
    for (int i = 0; i < integers.count; i++)
        integers.items[i] = term_integer(graph, &sequence->items[i], false);
    return integers;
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

DType term_dtype(const Resolver *resolver, const Term *term)
{
    Graph *graph = resolver->graph;
    const Expr *expr = term->expr;
    if (expr->kind == EXPR_ATTRIBUTE && strcmp(expr->name, "dtype") == 0)
        return graph_node(graph, term_value(graph, expr_first_child(resolver, expr)))->dtype;
    DType dtype;
    if ((expr->kind == EXPR_NAME || expr->kind == EXPR_STRING) &&
        dtype_from_spelling(expr->name, &dtype))
        return dtype;
    FAIL_ON(
        graph, expr,
        "the type must be float32, float64, complex64, complex128, bool, or one of int8 to uint64");
    return DTYPE_FLOAT64;
}
