/* Reads what an expression stands for as an array, a sequence or a size. */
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
    const bool is_list = expr->kind == EXPR_TUPLE && *expr->name;
    *sequence = (Sequence){resolver->newest, NO_NODE, false, is_list, (int)count, range_of(0)};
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

static Range written_integers(Graph *graph, const Term *term)
{
    if (term->node == NO_NODE)
        return term->sequence ? term->sequence->written : range_of(0);
    const Node *node = graph_node(graph, term->node);
    return node_is_large_integer(node) ||
                   (node->kind == NODE_LITERAL && node_is_python_integer(node))
               ? range_hull(node->range, range_of(0))
               : range_of(0);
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

/* x[...], of an array or a sequence */

/* Eight axes picked, eight new ones and an ellipsis; one more is sure to be an error. */
#define MOST_INDICES (2 * MAX_RANK + 2)

static int64_t read_bound(Graph *graph, const Term *bound)
{
    return bound->expr->kind == EXPR_NONE ? OPEN_END : term_integer(graph, bound, true);
}

static Index read_index(const Resolver *resolver, const Term *term)
{
    Graph *graph = resolver->graph;
    const ExprKind kind = term->expr->kind;
    if (kind == EXPR_NONE || kind == EXPR_ELLIPSIS)
        return (Index){.kind = kind == EXPR_NONE ? INDEX_NEW_AXIS : INDEX_ELLIPSIS};
    if (kind == EXPR_SLICE) {
        int64_t bounds[3];
        const Term *bound = expr_first_child(resolver, term->expr);
        for (size_t i = 0; i < COUNT_OF(bounds); i++, bound = term_next_sibling(resolver, bound))
            bounds[i] = read_bound(graph, bound);
        return (Index){INDEX_SLICE, bounds[0], bounds[1], bounds[2], NO_NODE};
    }
    const NodeId x = term_indices(graph, term);
    if (graph_node(graph, x)->dtype == DTYPE_BOOL)
        FAIL_ON(graph, term->expr,
                "a mask as an index is not supported; use where(mask, x, 0), or "
                "where(mask, x, nan) with nanmean and the like");
    else if (!node_is_scalar(graph_node(graph, x)) || graph_known_value(graph, x) == NO_NODE)
        return (Index){INDEX_ARRAY, .node = x};
    return (Index){.kind = INDEX_NUMBER, .start = term_integer(graph, term, false)};
}

static Term pick_items(Resolver *resolver, const Term *object, const Expr *expr, Index index)
{
    const Sequence *all = object->sequence;
    Term picked = {expr, NO_NODE, NULL};
    if (index.kind == INDEX_NUMBER && (index.start < -all->count || index.start >= all->count)) {
        const Term *owner = expr_first_child(resolver, object->expr);
        if (object->expr->kind == EXPR_ATTRIBUTE && owner->node != NO_NODE)
            graph_fail(resolver->graph, "the shape is %s; give one of its places",
                       shape_text(&graph_node(resolver->graph, owner->node)->shape).text);
        graph_fail(resolver->graph, "there are %d items; give one of their places", all->count);
    }
    const IndexMap map =
        graph_index_map(resolver->graph, &(Shape){1, {(uint64_t)all->count}}, &index, 1);
    if (resolver->graph->status != STATUS_OK)
        return picked;
    if (index.kind == INDEX_NUMBER) {
        const Term *item = &all->items[map.offset];
        picked = (Term){expr, item->node, item->sequence};
        if (!item->sequence)
            picked.node = term_value(resolver->graph, item);
        return picked;
    }
    picked.sequence = sequence_new(resolver, expr, map.shape.dims[0]);
    if (picked.sequence)
        picked.sequence->is_list = all->is_list;
    for (int i = 0; picked.sequence && i < picked.sequence->count; i++)
        picked.sequence->items[i] = all->items[map.offset + i * map.steps[0]];
    return picked;
}

/* A tuple that stands alone in the brackets holds the indices; NULL for anything else. */
static const Sequence *lone_tuple(const Graph *graph, const Term *index)
{
    if (!index || index->node != NO_NODE || !index->sequence || index->sequence->is_list)
        return NULL;
    const char *after = graph->source->text + index->expr->span.end;
    return after[strspn(after, " \t\n")] == ']' ? index->sequence : NULL;
}

Term subscript_resolve(Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const Term *object = expr_first_child(resolver, expr);
    Index indices[MOST_INDICES];
    int count = 0;
    const Sequence *tuple = lone_tuple(graph, term_next_sibling(resolver, object));
    for (; tuple && count < tuple->count && count < MOST_INDICES; count++)
        indices[count] = read_index(resolver, &tuple->items[count]);
    for (const Term *index = term_next_sibling(resolver, object);
         !tuple && index && count < MOST_INDICES; index = term_next_sibling(resolver, index))
        indices[count++] = read_index(resolver, index);
    graph->span = expr->focus;
    for (int i = 0; i < count; i++)
        graph->span = indices[i].kind == INDEX_ARRAY ? expr->span : graph->span;
    if (!count)
        return (Term){expr, graph_fail(graph, "expected an index between the brackets"), NULL};
    const bool is_one_number = count == 1 && indices[0].kind == INDEX_NUMBER;
    if (object->sequence && object->sequence->is_histogram && (!is_one_number || indices[0].start))
        graph_fail(graph, "only the counts, [0], can be had; the edges are evenly spaced");
    if (object->sequence && (is_one_number || object->node == NO_NODE)) {
        if (count == 1 && (is_one_number || indices[0].kind == INDEX_SLICE))
            return pick_items(resolver, object, expr, indices[0]);
        if (count > 1 || indices[0].kind != INDEX_ARRAY || graph_shape(graph, indices[0].node).rank)
            graph_fail(graph,
                       "a list takes one number or one slice; make it an array with array()");
    }
    return (Term){expr, graph_index(graph, term_value(graph, object), indices, count), NULL};
}
