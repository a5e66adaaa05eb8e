/* Which values are one array, or views of it, as they would be in NumPy. Nodes cannot tell, since
 * equal ones are shared. A change goes to the array, and its views are read again when next used.
 */
#include "language/call.h"

#include <stdlib.h>
#include <string.h>

typedef enum {
    SHARES_NOTHING,
    SHARES_VIEW,
    SHARES_READ_ONLY,
    SHARES_RESHAPED, /* a view if steps describe it */
    SHARES_RAVELED,  /* a view if it is contiguous */
    SHARES_PERHAPS,  /* if it only rearranges its argument; NumPy does not promise either */
    SHARES_NUMBER,   /* nothing, but even without axes it is an array */
} Sharing;

/* What the results of NumPy's functions share with their first array. */
static const struct {
    Sharing sharing;
    const char *names;
} sharing_functions[] = {
    {SHARES_VIEW, " transpose permute_dims matrix_transpose swapaxes moveaxis rollaxis squeeze "
                  "expand_dims flip flipud fliplr rot90 atleast_1d atleast_2d atleast_3d split "
                  "array_split hsplit vsplit dsplit unstack asarray asanyarray bool int8 int16 "
                  "int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128 "},
    {SHARES_READ_ONLY, " broadcast_to diagonal sliding_window_view "},
    {SHARES_RESHAPED, " reshape "},
    {SHARES_RAVELED, " ravel ascontiguousarray "},
    {SHARES_PERHAPS, " einsum diag diff round around asfortranarray broadcast_arrays view "},
    {SHARES_NUMBER, " array zeros ones empty full zeros_like ones_like empty_like full_like "},
};

static Array *array_of(const Resolver *resolver, const Term *term)
{
    return &resolver->arrays.items[term->place.array - 1];
}

void place_new(Resolver *resolver, Term *term, bool is_in_c_order)
{
    const int number = (int)resolver->arrays.count + 1;
    const Array array = {.value = term->node,
                         .changed = resolver->changes,
                         .family = number,
                         .is_in_c_order = is_in_c_order};
    if (LIST_PUSH(resolver->arrays, array))
        term->place = (ArrayPlace){.array = number, .seen = resolver->changes};
    else
        graph_fail_no_memory(resolver->graph);
}

/* Views are tried on the numbers of an array's elements, whose node then holds the map. */
static NodeId element_numbers(const Resolver *resolver, const Term *term)
{
    Graph *graph = resolver->graph;
    const Shape shape = graph_shape(graph, array_of(resolver, term)->value);
    return term->place.view
               ? term->place.view
               : graph_with_shape(graph, graph_indices(graph, shape_size(&shape)), &shape);
}

static IndexMap map_of(const Graph *graph, NodeId numbers)
{
    const Node *node = graph_node(graph, numbers);
    return node->kind == NODE_VIEW ? node->map : index_map_dense(&node->shape);
}

static IndexMap place_map(const Resolver *resolver, const Term *term)
{
    const NodeId value = array_of(resolver, term)->value;
    return term->place.view ? map_of(resolver->graph, term->place.view)
                            : index_map_dense(&graph_node(resolver->graph, value)->shape);
}

static NodeId read_place(const Resolver *resolver, const Term *term)
{
    const IndexMap map = place_map(resolver, term);
    const NodeId x = graph_read(resolver->graph, array_of(resolver, term)->value, &map);
    return term->place.part
               ? APPLY(resolver->graph, term->place.part == PART_REAL ? "real" : "imag", x)
               : x;
}

static int count_long_axes(const Shape *shape)
{
    int count = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        count += shape->dims[axis] > 1;
    return count;
}

static bool steps_fall(const Shape *shape, const int64_t *steps)
{
    int64_t last = INT64_MAX;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] <= 1 || !steps[axis])
            continue;
        if (llabs(steps[axis]) > last)
            return false;
        last = llabs(steps[axis]);
    }
    return true;
}

/* Whether NumPy is sure to put an array that is computed from this in C order. */
static bool leads_to_c_order(const Resolver *resolver, const Term *term, bool opens_lists)
{
    if (term->expr->kind == EXPR_KEYWORD)
        term = expr_first_child(resolver, term->expr);
    if (term->expr->kind == EXPR_STRING)
        return strcmp(term->expr->name, "C") == 0;
    if (term->place.array) {
        const IndexMap map = place_map(resolver, term);
        return count_long_axes(&map.shape) < 2 ||
               (array_of(resolver, term)->is_in_c_order && steps_fall(&map.shape, map.steps));
    }
    for (int i = 0; term->sequence && i < term->sequence->count; i++) {
        const Term *item = &term->sequence->items[i];
        if (item->sequence ? !opens_lists : !leads_to_c_order(resolver, item, false))
            return false;
    }
    return true;
}

static bool is_method(const Resolver *resolver, const Expr *expr)
{
    return expr_first_child(resolver, expr)->expr->span.start < expr->focus.start;
}

static bool is_made_in_c_order(const Resolver *resolver, const Term *term)
{
    const Expr *expr = term->expr;
    const Term *first = expr_first_child(resolver, expr);
    if (count_long_axes(&graph_node(resolver->graph, term->node)->shape) < 2)
        return true;
    if (expr->kind != EXPR_CALL || strcmp(expr->name, "linspace") == 0)
        return false;
    const bool is_copy = strcmp(expr->name, "copy") == 0;
    for (const Term *child = first; child; child = term_next_sibling(resolver, child)) {
        const bool is_reordered = is_copy && child == first && is_method(resolver, expr);
        if (!is_reordered && !leads_to_c_order(resolver, child, true))
            return false;
    }
    return true;
}

void place_identify(Resolver *resolver, Term *term)
{
    if (resolver->graph->status != STATUS_OK || term->place.array)
        return;
    if (term->node != NO_NODE && !node_is_scalar(graph_node(resolver->graph, term->node)))
        place_new(resolver, term, is_made_in_c_order(resolver, term));
    for (int i = 0; term->expr->kind == EXPR_CALL && term->sequence && i < term->sequence->count;
         i++) {
        Term *item = &term->sequence->items[i];
        if (item->node == NO_NODE || item->place.array)
            continue;
        if (term->node != NO_NODE)
            place_index(resolver, term, item, &(Index){.kind = INDEX_NUMBER, .start = i}, 1);
        else if (!node_is_scalar(graph_node(resolver->graph, item->node)))
            place_new(resolver, item, false);
    }
}

static bool is_contiguous(const InputType *input)
{
    const IndexMap dense = index_map_dense(&input->shape);
    bool has_steps = false, agrees = true;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        has_steps |= input->steps[axis] != 0;
        agrees &= input->shape.dims[axis] <= 1 ||
                  input->steps[axis] == dense.steps[axis] * (int64_t)dtype_size(input->dtype);
    }
    return agrees || !has_steps;
}

Term place_of_input(Resolver *resolver, const Expr *name, size_t input)
{
    Graph *graph = resolver->graph;
    Term term = {name, .node = graph_input(graph, input)};
    if (!graph->inputs[input].shape.rank || graph->status != STATUS_OK)
        return term;
    term.place.array = resolver->input_arrays[input];
    if (term.place.array)
        return term;
    place_new(resolver, &term, is_contiguous(&graph->inputs[input]));
    resolver->input_arrays[input] = term.place.array;
    if (term.place.array)
        array_of(resolver, &term)->input = name;
    return term;
}

/* Views */

/* A new array, which a change of `source` leaves without a value, and the other way round. */
static void share_perhaps(Resolver *resolver, const Term *source, Term *term)
{
    place_new(resolver, term, false);
    if (term->place.array && shape_size(&graph_node(resolver->graph, term->node)->shape))
        array_of(resolver, term)->family = array_of(resolver, source)->family;
}

static void share(Resolver *resolver, const Term *source, Term *term, NodeId numbers)
{
    term->place = source->place;
    term->place.view = numbers;
    if (array_of(resolver, term)->is_changed)
        term->node = read_place(resolver, term);
}

static bool has_steps(const Graph *graph, NodeId numbers)
{
    return graph_node(graph, graph_viewed(graph, numbers))->kind == NODE_INDICES;
}

void place_view(Resolver *resolver, const Term *source, Term *term, const IndexMap *map)
{
    Graph *graph = resolver->graph;
    if (!source->place.array || graph->status != STATUS_OK)
        return;
    const NodeId numbers = graph_view(graph, element_numbers(resolver, source), map);
    if (has_steps(graph, numbers))
        share(resolver, source, term, numbers);
    else
        share_perhaps(resolver, source, term);
}

void place_index(Resolver *resolver, const Term *source, Term *term, const Index *indices,
                 int count)
{
    if (!source->place.array)
        return;
    const Shape shape = graph_shape(resolver->graph, source->node);
    const IndexMap map = graph_index_map(resolver->graph, &shape, indices, count);
    place_view(resolver, source, term, &map);
    bool is_number = !map.shape.rank;
    for (int i = 0; i < count; i++)
        is_number &= indices[i].kind != INDEX_ELLIPSIS;
    if (is_number)
        term->place = (ArrayPlace){0};
}

void place_part(Resolver *resolver, const Term *source, Term *term, bool is_real)
{
    if (!source->place.array)
        return;
    const bool is_complex = dtype_is_complex(graph_node(resolver->graph, source->node)->dtype);
    if (is_complex || is_real)
        term->place = source->place;
    else
        place_new(resolver, term, false);
    if (is_complex)
        term->place.part = is_real ? PART_REAL : PART_IMAGINARY;
    term->place.is_read_only |= !is_complex && !is_real;
}

static Sharing sharing_of(const Call *call)
{
    const char *name = call->expr->name;
    if (!call_leaves_on(call, "copy"))
        return SHARES_PERHAPS;
    for (size_t i = 0; i < COUNT_OF(sharing_functions); i++) {
        if (words_include(sharing_functions[i].names, name))
            return sharing_functions[i].sharing;
    }
    return SHARES_NOTHING;
}

/* Whether NumPy's reshape or ravel is a view depends on how the array lies in memory. */
static Sharing sharing_of_reshape(const Call *call, const Term *source, NodeId numbers,
                                  Sharing sharing)
{
    const Graph *graph = call->graph;
    const Array *array = array_of(call->resolver, source);
    const Shape *shape = &graph_node(graph, source->node)->shape;
    if (!array->is_in_c_order)
        return sharing == SHARES_RESHAPED && count_long_axes(shape) < 2 &&
                       count_long_axes(&graph_node(graph, array->value)->shape) < 2
                   ? SHARES_VIEW
                   : SHARES_PERHAPS;
    IndexMap map = map_of(graph, numbers);
    map.offset = 0;
    const bool is_contiguous =
        shape_size(shape) <= 1 || (index_map_is_dense(&map) && !source->place.part);
    return has_steps(graph, numbers) && (sharing == SHARES_RESHAPED || is_contiguous)
               ? SHARES_VIEW
               : SHARES_NOTHING;
}

static bool only_rearranges(const Graph *graph, const Term *source, const Term *term)
{
    return source->place.array && term->node != NO_NODE &&
           graph_viewed(graph, term->node) == graph_viewed(graph, source->node);
}

static void share_with_any_argument(const Call *call, Term *term)
{
    Resolver *resolver = call->resolver;
    for (const Term *argument = expr_first_child(resolver, call->expr);
         argument && !term->place.array; argument = term_next_sibling(resolver, argument)) {
        if (only_rearranges(call->graph, argument, term))
            share_perhaps(resolver, argument, term);
    }
}

static void share_result(const Call *call, Term *term, NodeId numbers, Sharing sharing)
{
    const Term *source = expr_first_child(call->resolver, call->expr);
    source = source->expr->kind == EXPR_KEYWORD ? &call->arguments[0] : source;
    if (sharing == SHARES_RESHAPED || sharing == SHARES_RAVELED)
        sharing = sharing_of_reshape(call, source, numbers, sharing);
    if (sharing == SHARES_NOTHING)
        return;
    if (sharing == SHARES_PERHAPS || !has_steps(call->graph, numbers))
        share_perhaps(call->resolver, source, term);
    else
        share(call->resolver, source, term, numbers);
    term->place.is_read_only |= sharing == SHARES_READ_ONLY;
}

void place_of_call(const Call *call, Term *term)
{
    Resolver *resolver = call->resolver;
    Graph *graph = call->graph;
    const Term *source = &call->arguments[0];
    const char *name = call->expr->name;
    const Sharing sharing = sharing_of(call);
    const int count = term->node == NO_NODE && term->sequence ? term->sequence->count : 1;
    Term *results = term->node == NO_NODE && term->sequence ? term->sequence->items : term;
    if (graph->status != STATUS_OK)
        return;
    if (sharing == SHARES_NUMBER && term->node != NO_NODE && !graph_shape(graph, term->node).rank)
        place_new(resolver, term, true);
    for (int i = 0; sharing == SHARES_PERHAPS && i < count; i++)
        share_with_any_argument(call, &results[i]);
    const bool gives_number = strcmp(name, "flip") == 0 && !graph_shape(graph, term->node).rank;
    if (!source->place.array || !count || results->node == NO_NODE || gives_number)
        return;
    const DType dtype = graph_node(graph, source->node)->dtype;
    const bool is_same_conjugate = function_find(name) == function_find("conj") &&
                                   !dtype_is_complex(dtype) && is_method(resolver, call->expr);
    if (is_same_conjugate || strcmp(name, "real") == 0 || strcmp(name, "imag") == 0)
        place_part(resolver, source, term, *name != 'i');
    if (sharing < SHARES_VIEW || sharing > SHARES_RAVELED ||
        graph_node(graph, results->node)->dtype != dtype ||
        (dtype_is_integer(dtype) && graph_node(graph, results->node)->numpy_dtype !=
                                        graph_node(graph, source->node)->numpy_dtype))
        return;
    if (call->builtin->is_elementwise) { /* a conversion to its own type */
        share_result(call, term, element_numbers(resolver, source), sharing);
        return;
    }
    Call trial = *call;
    trial.arguments[0] = (Term){source->expr, .node = element_numbers(resolver, source)};
    const NodeId numbers = call->builtin->resolve(&trial);
    for (int i = 0; i < count && graph->status == STATUS_OK; i++)
        share_result(call, &results[i], results == term ? numbers : trial.results->items[i].node,
                     sharing);
}

/* Changes */

bool place_is_known(const Resolver *resolver, const Term *term)
{
    if (!term->place.array)
        return true;
    const Array *array = array_of(resolver, term);
    return resolver->arrays.items[array->family - 1].family_changed <= array->changed;
}

static void refresh_within(Resolver *resolver, Term *term, int nesting)
{
    Sequence *sequence = term->sequence;
    if (!place_is_known(resolver, term))
        FAIL_ON(resolver->graph, term->expr, "this " IS_UNKNOWN);
    if (nesting > FORMULA_MAX_NESTING)
        graph_fail(resolver->graph, "lists nest over %d deep", FORMULA_MAX_NESTING);
    if (resolver->graph->status != STATUS_OK)
        return;
    const Array *array = term->place.array ? array_of(resolver, term) : NULL;
    if (array && array->is_changed && array->changed > term->place.seen) {
        term->node = read_place(resolver, term);
        term->sequence = NULL;
        term->place.seen = resolver->changes;
        term->is_read = false;
    } else if (term->node == NO_NODE && sequence && sequence->seen != resolver->changes) {
        sequence->seen = resolver->changes;
        sequence->stacked = NO_NODE;
        for (int i = 0; i < sequence->count; i++)
            refresh_within(resolver, &sequence->items[i], nesting + 1);
    }
}

void place_refresh(Resolver *resolver, Term *term)
{
    refresh_within(resolver, term, 0);
}

bool place_can_change(Graph *graph, const Term *target)
{
    if (!target->place.array)
        FAIL_ON(graph, target->expr,
                "this is not an array, so it cannot be changed; assign to a name instead");
    else if (target->place.is_read_only)
        FAIL_ON(
            graph, target->expr,
            "this view is read-only, as in NumPy; copy it, or use fill_diagonal for a diagonal");
    return graph->status == STATUS_OK;
}

void place_write(Resolver *resolver, const Term *target, NodeId value)
{
    Graph *graph = resolver->graph;
    if (!place_can_change(graph, target))
        return;
    Array *array = array_of(resolver, target);
    const IndexMap map = place_map(resolver, target);
    if (target->place.part) {
        const bool is_real = target->place.part == PART_REAL;
        const NodeId other =
            APPLY(graph, is_real ? "imag" : "real", graph_read(graph, array->value, &map));
        value = APPLY(graph, " make_complex", is_real ? value : other, is_real ? other : value);
    }
    array->value = graph_update(graph, array->value, &map, value);
    array->is_changed = true;
    array->changed = ++resolver->changes;
    resolver->arrays.items[array->family - 1].family_changed = resolver->changes;
    if (array->input && !names_find(resolver, array->input->name))
        names_set(resolver,
                  (Term){array->input, .node = array->value, .place.array = target->place.array});
}
