/* x[...], of an array or a sequence. */
#include "language/call.h"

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
        return (Index){INDEX_SLICE, bounds[0], bounds[1], bounds[2]};
    }
    const Node *node = graph_node(graph, term_value(graph, term));
    if (node->dtype == DTYPE_BOOL)
        FAIL_ON(graph, term->expr,
                "a mask as an index is not supported; use where(mask, x, 0), or "
                "where(mask, x, nan) with nanmean and the like");
    else if (!node_is_scalar(node))
        FAIL_ON(graph, term->expr,
                "an array or a list as an index is not supported; use a slice, or stack the "
                "parts, as in stack([x[0], x[2]])");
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
    for (int i = 0; picked.sequence && i < picked.sequence->count; i++)
        picked.sequence->items[i] = all->items[map.offset + i * map.steps[0]];
    return picked;
}

Term subscript_resolve(Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const Term *object = expr_first_child(resolver, expr);
    Index indices[MOST_INDICES];
    int count = 0;
    for (const Term *index = term_next_sibling(resolver, object); index && count < MOST_INDICES;
         index = term_next_sibling(resolver, index))
        indices[count++] = read_index(resolver, index);
    graph->span = expr->focus;
    if (!count)
        return (Term){expr, graph_fail(graph, "expected an index between the brackets"), NULL};
    const bool is_one_number = count == 1 && indices[0].kind == INDEX_NUMBER;
    if (object->sequence && object->sequence->is_histogram && (!is_one_number || indices[0].start))
        graph_fail(graph, "only the counts, [0], can be had; the edges are evenly spaced");
    if (object->sequence && (is_one_number || object->node == NO_NODE)) {
        if (count == 1 && (is_one_number || indices[0].kind == INDEX_SLICE))
            return pick_items(resolver, object, expr, indices[0]);
        graph_fail(graph, "a list takes one number or one slice; make it an array with array()");
    }
    return (Term){expr, graph_index(graph, term_value(graph, object), indices, count), NULL};
}
