/* x[...] of an array, a selection or a sequence: reading it, and assigning to it. */
#include "graph/lookups.h"
#include "language/call.h"

#include <string.h>

/* Eight axes picked, eight new ones and an ellipsis; one more is sure to be an error. */
#define MOST_INDICES (2 * MAX_RANK + 2)

/* A mask stands in `indices` as a whole slice of each of its axes. */
typedef struct {
    Index indices[MOST_INDICES + MAX_RANK];
    int count;
    const Term *mask; /* or NULL */
    NodeId mask_node; /* with at least one axis */
    int mask_place;   /* in `indices` */
    int mask_rank;
    const Term *arrays[MOST_INDICES]; /* the integer arrays among the indices */
    int array_count;
} Subscript;

static const Index whole_axis = {INDEX_SLICE, OPEN_END, OPEN_END, .step = OPEN_END};

static int64_t read_bound(Graph *graph, const Term *bound)
{
    return bound->expr->kind == EXPR_NONE ? OPEN_END : term_integer(graph, bound, true);
}

static void add_mask(Graph *graph, Subscript *subscript, const Term *term, NodeId mask)
{
    if (subscript->mask) {
        FAIL_ON(graph, term->expr, "an index may hold only one mask; combine them with &");
        return;
    }
    const int rank = graph_shape(graph, mask).rank;
    subscript->mask = term;
    subscript->mask_node = rank ? mask : graph_ravel(graph, mask);
    subscript->mask_place = subscript->count;
    subscript->mask_rank = rank ? rank : 1;
    for (int axis = 0; axis < subscript->mask_rank; axis++)
        subscript->indices[subscript->count++] =
            rank ? whole_axis : (Index){.kind = INDEX_NEW_AXIS};
}

static void add_index(const Resolver *resolver, Subscript *subscript, const Term *term)
{
    Graph *graph = resolver->graph;
    const ExprKind kind = term->expr->kind;
    Index index = {.kind = kind == EXPR_NONE ? INDEX_NEW_AXIS : INDEX_ELLIPSIS};
    if (kind == EXPR_SLICE) {
        int64_t bounds[3];
        const Term *bound = expr_first_child(resolver, term->expr);
        for (size_t i = 0; i < COUNT_OF(bounds); i++, bound = term_next_sibling(resolver, bound))
            bounds[i] = read_bound(graph, bound);
        index = (Index){INDEX_SLICE, bounds[0], bounds[1], .step = bounds[2]};
    } else if (kind != EXPR_NONE && kind != EXPR_ELLIPSIS) {
        const NodeId x = term->selection.mask ? term->node : term_indices(graph, term);
        if (graph_node(graph, x)->dtype == DTYPE_BOOL) {
            add_mask(graph, subscript, term, x);
            return;
        }
        if (node_is_scalar(graph_node(graph, x)) && graph_known_value(graph, x) != NO_NODE) {
            index = (Index){.kind = INDEX_NUMBER, .start = term_integer(graph, term, false)};
        } else {
            index = (Index){INDEX_ARRAY, .node = x};
            subscript->arrays[subscript->array_count++] = term;
        }
    }
    subscript->indices[subscript->count++] = index;
}

/* A tuple that stands alone in the brackets holds the indices. */
static void read_subscript(const Resolver *resolver, const Expr *expr, Subscript *subscript)
{
    const Term *first = term_next_sibling(resolver, expr_first_child(resolver, expr));
    const bool is_tuple = first && !expr->has_comma && first->node == NO_NODE && first->sequence &&
                          !first->sequence->is_list;
    *subscript = (Subscript){0};
    for (int i = 0; is_tuple && i < first->sequence->count && subscript->count < MOST_INDICES; i++)
        add_index(resolver, subscript, &first->sequence->items[i]);
    for (const Term *term = first; !is_tuple && term && subscript->count < MOST_INDICES;
         term = term_next_sibling(resolver, term))
        add_index(resolver, subscript, term);
    resolver->graph->span = subscript->array_count ? expr->span : expr->focus;
    if (subscript->mask && subscript->array_count)
        graph_fail(resolver->graph, "a mask cannot stand beside computed indices; index twice, as "
                                    "in x[:, columns][mask]");
    if (!first)
        graph_fail(resolver->graph, "expected an index between the brackets");
}

static Term pick_items(Resolver *resolver, const Term *object, const Expr *expr, Index index)
{
    const Sequence *all = object->sequence;
    Term picked = {expr, .node = NO_NODE};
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
        picked = *item;
        picked.expr = expr;
        if (!item->sequence)
            picked.node = term_elements(resolver->graph, item);
        return picked;
    }
    picked.sequence = sequence_new(resolver, expr, map.shape.dims[0]);
    if (picked.sequence)
        picked.sequence->is_list = all->is_list;
    for (int i = 0; picked.sequence && i < picked.sequence->count; i++)
        picked.sequence->items[i] = all->items[map.offset + i * map.steps[0]];
    return picked;
}

/* The axis of the view at which an index starts, and in `source` that of the array. */
static int axis_of_index(const Subscript *subscript, int place, int rank, int *source)
{
    int spare = rank, axis = 0;
    for (int i = 0; i < subscript->count; i++)
        spare -=
            subscript->indices[i].kind == INDEX_NUMBER || subscript->indices[i].kind == INDEX_SLICE;
    *source = 0;
    for (int i = 0; i < place; i++) {
        const Index *index = &subscript->indices[i];
        axis += index->kind == INDEX_ELLIPSIS ? spare : index->kind != INDEX_NUMBER;
        *source += index->kind == INDEX_ELLIPSIS ? spare : index->kind != INDEX_NEW_AXIS;
    }
    return axis;
}

/* Where the selected axis is in the view, which must have all of it. */
static int follow_selected_axis(Graph *graph, const Term *object, const Subscript *subscript)
{
    const int rank = graph_shape(graph, object->node).rank,
              selected = selection_axis(graph, object);
    int place = subscript->count, source, axis;
    while (axis = axis_of_index(subscript, place, rank, &source), source > selected)
        place--;
    const Index index = place < subscript->count ? subscript->indices[place] : whole_axis;
    const bool is_whole = index.kind == INDEX_SLICE && index.stop == OPEN_END &&
                          (index.start == OPEN_END || !index.start) &&
                          (index.step == OPEN_END || index.step == 1);
    if (!is_whole && index.kind != INDEX_ELLIPSIS)
        selection_refuse(graph, object);
    return axis + selected - source;
}

/* All that the indices pick but for the mask. */
static Term view_of(Resolver *resolver, const Term *object, const Expr *expr,
                    const Subscript *subscript)
{
    Graph *graph = resolver->graph;
    const NodeId x = term_elements(graph, object);
    Term view = {expr, .node = graph_index(graph, x, subscript->indices, subscript->count)};
    if (object->selection.mask && graph->status == STATUS_OK) {
        const int axis = follow_selected_axis(graph, object, subscript);
        view.selection =
            (Selection){object->selection.mask, graph_shape(graph, view.node).rank - 1 - axis};
    }
    place_index(resolver, object, &view, subscript->indices, subscript->count);
    return view;
}

/* As in NumPy, the selected axis comes first if other indices part the mask from a number. */
static bool selects_first_axis(const Subscript *subscript)
{
    int groups = 0;
    bool was_picking = false;
    for (int i = 0; i < subscript->count; i++) {
        const bool picks =
            subscript->indices[i].kind == INDEX_NUMBER ||
            (i >= subscript->mask_place && i < subscript->mask_place + subscript->mask_rank);
        groups += picks && !was_picking;
        was_picking = picks;
    }
    return groups > 1;
}

/* A mask that is selected itself selects from what has the same selection. */
static NodeId combine_masks(Graph *graph, const Term *view, const Subscript *subscript, int axis)
{
    const Term *given = subscript->mask;
    if (!view->selection.mask && !given->selection.mask)
        return subscript->mask_node;
    const int later_axes = graph_shape(graph, view->node).rank - axis - subscript->mask_rank;
    if (view->selection.mask != given->selection.mask ||
        view->selection.later_axes != given->selection.later_axes + later_axes)
        return FAIL_ON(graph, given->expr,
                       "the mask and the array are not selected alike; combine the masks with &, "
                       "as in x[a & b] or x[rows[:, None] & columns]");
    NodeId first;
    const NodeId second = term_selected(graph, given, &first);
    return APPLY(graph, "bitwise_and", first, second);
}

/* The mask's axes of the view become one. `axis` is the first of them. */
static Term select_from(Graph *graph, const Term *object, const Term *view,
                        const Subscript *subscript, int *axis)
{
    int source;
    *axis = axis_of_index(subscript, subscript->mask_place,
                          graph_shape(graph, term_elements(graph, object)).rank, &source);
    const Shape all = graph_shape(graph, view->node),
                own = graph_shape(graph, subscript->mask_node);
    Term term = {view->expr, .node = 0};
    const NodeId mask = combine_masks(graph, view, subscript, *axis);
    if (graph->status != STATUS_OK)
        return term;
    if (memcmp(&all.dims[*axis], own.dims, (size_t)own.rank * sizeof *own.dims) != 0)
        FAIL_ON(graph, subscript->mask->expr,
                "the mask has shape %s, which is not that of the axes from %d on of shape %s",
                shape_text(&own).text, source,
                shape_text(&graph_node(graph, term_elements(graph, object))->shape).text);
    Shape shape = {all.rank - own.rank + 1, {0}};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == *axis ? shape_size(&own) : all.dims[i < *axis ? i : i + own.rank - 1];
    const int place = selects_first_axis(subscript) ? 0 : *axis;
    term.node = graph_move_axes(graph, graph_with_shape(graph, view->node, &shape),
                                &(Integers){1, {*axis}}, &(Integers){1, {place}});
    term.selection = (Selection){mask, shape.rank - 1 - place};
    return term;
}

/* By integer arrays. Their axes lead the result's if they come first, so it can have their
 * selection. */
static Term look_up(Graph *graph, const Term *object, const Expr *expr, Subscript *subscript)
{
    Term term = {expr, .node = 0};
    for (int i = 0; i < subscript->array_count; i++)
        selection_include(graph, &term.selection, subscript->arrays[i]);
    NodeId arrays[MOST_INDICES];
    int count = 0;
    for (int i = 0; term.selection.mask && i < subscript->count; i++) {
        Index *index = &subscript->indices[i];
        if (index->kind != INDEX_ARRAY)
            continue;
        index->node = selection_operand(graph, term.selection, subscript->arrays[count]);
        arrays[count++] = index->node;
    }
    const Index *first = &subscript->indices[0];
    if (term.selection.mask && first->kind != INDEX_ARRAY && first->kind != INDEX_NUMBER)
        graph_fail(graph, "a selection can index only the first axes; transpose the array");
    term.node = graph_index(graph, term_value(graph, object), subscript->indices, subscript->count);
    if (term.selection.mask)
        term.selection.later_axes +=
            graph_shape(graph, term.node).rank - graph_common_shape(graph, arrays, count).rank;
    return term;
}

Term subscript_resolve(Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    const Term *object = expr_first_child(resolver, expr);
    Subscript subscript;
    read_subscript(resolver, expr, &subscript);
    const Index *first = &subscript.indices[0];
    const bool is_plain = subscript.count == 1 && !subscript.mask;
    const bool is_one_number = is_plain && first->kind == INDEX_NUMBER;
    if (object->sequence && (is_one_number || object->node == NO_NODE)) {
        if (is_one_number || (is_plain && first->kind == INDEX_SLICE))
            return pick_items(resolver, object, expr, *first);
        if (!is_plain || first->kind != INDEX_ARRAY || graph_shape(graph, first->node).rank)
            graph_fail(graph,
                       "a list takes one number or one slice; make it an array with array()");
    }
    if (subscript.array_count)
        return look_up(graph, object, expr, &subscript);
    const Term view = view_of(resolver, object, expr, &subscript);
    int axis;
    return subscript.mask ? select_from(graph, object, &view, &subscript, &axis) : view;
}

static void scatter(Resolver *resolver, const Term *object, const Expr *expr, Subscript *subscript,
                    const Term *value, bool adds)
{
    Graph *graph = resolver->graph;
    const Term picked = look_up(graph, object, expr, subscript);
    const NodeId x = term_value(graph, object);
    const Shape shape = graph_shape(graph, x);
    NodeId places = graph_index_places(graph, &shape, subscript->indices, subscript->count);
    places = graph_masked(graph, places, selection_flat_mask(graph, picked.selection), -1);
    const NodeId values = assigned_value(graph, &picked, value);
    graph->span = expr->span;
    place_write(resolver, object, graph_scatter(graph, x, places, values, adds));
}

void subscript_add_at(const Call *call, const Term *object, const Term *indices, const Term *value)
{
    const bool is_tuple =
        indices->node == NO_NODE && indices->sequence && !indices->sequence->is_list;
    Subscript subscript = {0};
    for (int i = 0; i < (is_tuple ? indices->sequence->count : 1) && subscript.count < MOST_INDICES;
         i++)
        add_index(call->resolver, &subscript, is_tuple ? &indices->sequence->items[i] : indices);
    if (subscript.mask || !subscript.array_count)
        FAIL_ON(call->graph, indices->expr,
                "give arrays of integers; with other indices, write x[...] += y");
    else
        scatter(call->resolver, object, call->expr, &subscript, value, true);
}

void subscript_assign(Resolver *resolver, const Expr *expr, const Term *value)
{
    Graph *graph = resolver->graph;
    const Term *object = expr_first_child(resolver, expr);
    Subscript subscript;
    read_subscript(resolver, expr, &subscript);
    if (object->node == NO_NODE && object->sequence)
        FAIL_ON(graph, object->expr, "a list cannot be changed; make it an array with array()");
    if (subscript.array_count) {
        scatter(resolver, object, expr, &subscript, value, false);
        return;
    }
    bool has_ellipsis = false;
    for (int i = 0; i < subscript.count; i++)
        has_ellipsis |= subscript.indices[i].kind == INDEX_ELLIPSIS;
    if (!has_ellipsis && !subscript.mask &&
        subscript.count < MOST_INDICES) /* a view, not a number */
        subscript.indices[subscript.count++] = (Index){.kind = INDEX_ELLIPSIS};
    Term view = view_of(resolver, object, expr, &subscript);
    view.expr = object->expr;
    if (!subscript.mask) {
        place_write(resolver, &view, assigned_value(graph, &view, value));
        return;
    }
    int axis;
    const Term selected = select_from(graph, object, &view, &subscript, &axis);
    const Shape shape = graph_shape(graph, view.node);
    NodeId x = assigned_value(graph, &selected, value);
    if (graph->status != STATUS_OK)
        return;
    x = graph_move_axes(graph, x, &(Integers){1, {selection_axis(graph, &selected)}},
                        &(Integers){1, {axis}});
    const Axes later = shape_all_axes(&shape) >> (axis + subscript.mask_rank)
                                                     << subscript.mask_rank;
    const NodeId mask = graph_insert_axes(graph, subscript.mask_node, later);
    place_write_where(resolver, &view, graph_with_shape(graph, x, &shape), mask);
}
