/* Assignment into a part of an array. The result is in pieces: the new values, and what remains of
 * the old. Pieces of earlier assignments are cut rather than copied, so many cost one array. */
#include "graph/arrays.h"

#include <stdlib.h>

/* Steps of up to so many divide an axis into that many boxes. */
#define MOST_PHASES 8
/* Rows and columns in turn would cut each other into a grid. Past so many remainders of one
 * assignment, the array is stored and cut as one piece. */
#define MOST_REMAINDERS 24
/* A read of up to this share of an array is made of its pieces. A larger one, such as a stencil's
 * next step, reads the stored array, which its neighbours need anyway. */
#define SMALL_SHARE 4

/* Evenly spaced indices along an axis, in rising order. */
typedef struct {
    int64_t start, step, count;
} Run;

typedef struct {
    Run runs[MAX_RANK];
} Box;

/* A box of an array, and the view of a node that it holds. The view has the array's axes. */
typedef struct {
    Box box;
    NodeId source;
    IndexMap view;
    NodeId node; /* the NODE_PIECE that it was, or NO_NODE */
} Piece;

typedef LIST(Piece) Pieces;

NodeId graph_with_numpy_dtype(Graph *graph, NodeId x, DType numpy_dtype)
{
    const Node own = *graph_node(graph, x);
    if (kind_of(own.dtype) != KIND_INTEGER || own.numpy_dtype == numpy_dtype)
        return x;
    Node node = node_new(NODE_CAST, own.dtype, own.weak, &own.shape);
    node.numpy_dtype = numpy_dtype;
    node.range = own.range;
    node.arguments[0] = x;
    return graph_add(graph, node);
}

NodeId graph_as_type_of(Graph *graph, NodeId x, NodeId like)
{
    const Node type = *graph_node(graph, like), own = *graph_node(graph, x);
    const bool weak = type.weak && own.weak;
    if (own.dtype == type.dtype && own.numpy_dtype == type.numpy_dtype && own.weak == weak &&
        !own.unbounded)
        return x;
    return graph_with_numpy_dtype(graph, graph_cast(graph, x, type.dtype, weak), type.numpy_dtype);
}

/* Boxes */

static IndexMap map_of_box(const Shape *shape, const Box *box)
{
    IndexMap map = index_map_dense(shape);
    for (int axis = 0; axis < shape->rank; axis++) {
        const Run run = box->runs[axis];
        map = index_map_slice(&map, axis, (uint64_t)run.start, run.step, (uint64_t)run.count);
    }
    return map;
}

/* The box that a place with elements covers, if each of its axes runs along one of the array's.
 * `view` then shows an array of the place's shape in the box's order. */
static bool box_of_place(const Shape *shape, const IndexMap *place, Box *box, IndexMap *view)
{
    const IndexMap array = index_map_dense(shape), own = index_map_dense(&place->shape);
    for (int axis = 0; axis < MAX_RANK; axis++)
        box->runs[axis] = (Run){0, 1, 1};
    *view = (IndexMap){.shape.rank = shape->rank};
    for (int64_t axis = shape->rank - 1, rest = place->offset; axis >= 0; axis--) {
        box->runs[axis].start = rest % (int64_t)shape->dims[axis];
        rest /= (int64_t)shape->dims[axis];
        view->shape.dims[axis] = 1;
    }
    for (int i = 0; i < place->shape.rank; i++) {
        const int64_t count = (int64_t)place->shape.dims[i], step = llabs(place->steps[i]);
        if (count == 1)
            continue;
        int axis = 0;
        while (axis < shape->rank && (!array.steps[axis] || array.steps[axis] > step))
            axis++;
        if (axis == shape->rank || step % array.steps[axis] || box->runs[axis].count > 1)
            return false;
        Run *run = &box->runs[axis];
        const bool falls = place->steps[i] < 0;
        run->step = step / array.steps[axis];
        run->count = count;
        run->start -= falls * (count - 1) * run->step;
        if (run->start < 0 || run->start + (count - 1) * run->step >= (int64_t)shape->dims[axis])
            return false;
        view->shape.dims[axis] = (uint64_t)count;
        view->steps[axis] = falls ? -own.steps[i] : own.steps[i];
        view->offset += falls * (count - 1) * own.steps[i];
    }
    return true;
}

/* The indices of a run with these numbers, which count from 0. */
static Run part_of_run(Run run, Run numbers)
{
    return (Run){run.start + numbers.start * run.step,
                 numbers.count > 1 ? run.step * numbers.step : 1, numbers.count};
}

static Piece part_of_piece(Piece piece, int axis, Run numbers)
{
    piece.box.runs[axis] = part_of_run(piece.box.runs[axis], numbers);
    piece.view = index_map_slice(&piece.view, axis, (uint64_t)numbers.start, numbers.step,
                                 (uint64_t)numbers.count);
    piece.node = NO_NODE;
    return piece;
}

/* How many of a run's indices are below the limit. */
static int64_t count_below(Run run, int64_t limit)
{
    const int64_t count = limit <= run.start ? 0 : (limit - run.start - 1) / run.step + 1;
    return count < run.count ? count : run.count;
}

/* The numbers of the indices of `a` that `b` has too. False if they are too far apart. */
static bool common_numbers(Run a, Run b, Run *numbers)
{
    const int64_t first = count_below(a, b.start);
    const int64_t end = count_below(a, b.start + (b.count - 1) * b.step + 1);
    int64_t period = 1;
    while (period < end - first && period * a.step % b.step) {
        if (++period > MOST_PHASES)
            return false;
    }
    *numbers = (Run){0, 1, 0};
    for (int64_t i = first; i < first + period && i < end; i++) {
        if ((a.start + i * a.step - b.start) % b.step == 0)
            *numbers = (Run){i, period, (end - i - 1) / period + 1};
    }
    numbers->step = numbers->count > 1 ? numbers->step : 1;
    return true;
}

/* Pieces */

static void push(Graph *graph, Pieces *pieces, Piece piece)
{
    if (shape_size(&piece.view.shape) && !LIST_PUSH(*pieces, piece))
        graph_fail_no_memory(graph);
}

static Piece whole_piece(Graph *graph, NodeId x)
{
    Piece piece = {
        .source = x, .view = index_map_dense(&graph_node(graph, x)->shape), .node = NO_NODE};
    for (int axis = 0; axis < piece.view.shape.rank; axis++)
        piece.box.runs[axis] = (Run){0, 1, (int64_t)piece.view.shape.dims[axis]};
    return piece;
}

/* Those of x from the last on, or else all of it as one. */
static Pieces pieces_of(Graph *graph, NodeId x)
{
    Pieces pieces = {0};
    for (NodeId id = x; id != NO_NODE; id = graph_node(graph, id)->arguments[1]) {
        const Node *node = graph_node(graph, id);
        Piece piece = {.source = node->arguments[0], .node = id};
        if (node->kind != NODE_PIECE ||
            !box_of_place(&node->shape, &node->map, &piece.box, &piece.view)) {
            pieces.count = 0;
            push(graph, &pieces, whole_piece(graph, x));
            break;
        }
        push(graph, &pieces, piece);
    }
    return pieces;
}

/* Of a piece and a box. False if that cannot be told in a few runs. */
static bool find_overlap(const Piece *piece, const Box *box, Box *numbers, bool *overlaps)
{
    bool is_known = true;
    *overlaps = true;
    for (int axis = 0; axis < piece->view.shape.rank && *overlaps; axis++) {
        if (common_numbers(piece->box.runs[axis], box->runs[axis], &numbers->runs[axis]))
            *overlaps = numbers->runs[axis].count > 0;
        else
            is_known = false;
    }
    return is_known || !*overlaps;
}

/* Adds what a piece has outside these numbers. Cutting the first axes first keeps rows whole. */
static void add_remainders(Graph *graph, Pieces *pieces, Piece piece, const Box *numbers)
{
    for (int axis = 0; axis < piece.view.shape.rank; axis++) {
        const Run cut = numbers->runs[axis];
        const int64_t count = piece.box.runs[axis].count;
        /* Less than a step at either end goes with the phases between. */
        const int64_t last = cut.start + (cut.count - 1) * cut.step;
        const int64_t first = cut.start < cut.step ? 0 : cut.start;
        const int64_t end = count - last <= cut.step ? count : last + 1;
        push(graph, pieces, part_of_piece(piece, axis, (Run){0, 1, first}));
        for (int64_t i = first; i < first + cut.step && i < end; i++) {
            const Run phase = {i, cut.step, (end - i - 1) / cut.step + 1};
            if (i != cut.start)
                push(graph, pieces, part_of_piece(piece, axis, phase));
        }
        push(graph, pieces, part_of_piece(piece, axis, (Run){end, 1, count - end}));
        piece = part_of_piece(piece, axis, cut);
    }
}

/* Adds a piece to those of an array of the type of `like`. `before` may be NO_NODE. */
static NodeId add_piece(Graph *graph, NodeId before, NodeId like, const Shape *shape,
                        const IndexMap *place, NodeId value)
{
    value = graph_as_type_of(graph, value, like);
    if (shape_size(&place->shape) == shape_size(shape))
        return graph_with_shape(graph, value, shape);
    return graph_piece(graph, before, shape, place, value, graph_node(graph, value)->numpy_dtype);
}

static NodeId add_box(Graph *graph, NodeId before, NodeId like, const Shape *shape,
                      const Piece *piece)
{
    if (piece->node != NO_NODE && graph_node(graph, piece->node)->arguments[1] == before)
        return piece->node;
    const IndexMap place = map_of_box(shape, &piece->box);
    const NodeId value = graph_view(graph, piece->source, &piece->view);
    return add_piece(graph, before, like, shape, &place, value);
}

/* Sorts a piece into those that a box leaves alone, or adds what remains of it. False if the box
 * would cut it into many. */
static bool cut_piece(Graph *graph, Piece piece, const Box *box, Pieces *spared, Pieces *remainders)
{
    Box numbers;
    bool overlaps;
    if (!find_overlap(&piece, box, &numbers, &overlaps))
        return false;
    if (overlaps)
        add_remainders(graph, remainders, piece, &numbers);
    else
        push(graph, spared, piece);
    return true;
}

/* The pieces that it leaves alone come first, so that the next array shares their nodes. NO_NODE if
 * the box would cut one into many. */
static NodeId update_box(Graph *graph, NodeId x, const Piece *added)
{
    const Shape shape = graph_shape(graph, x);
    Pieces old = pieces_of(graph, x), pieces = {0}, remainders = {0};
    bool is_simple = true;
    for (size_t i = old.count; is_simple && i-- > 0;)
        is_simple = cut_piece(graph, old.items[i], &added->box, &pieces, &remainders);
    if (is_simple && remainders.count > MOST_REMAINDERS) {
        pieces.count = remainders.count = 0;
        is_simple = cut_piece(graph, whole_piece(graph, x), &added->box, &pieces, &remainders);
    }
    push(graph, &pieces, *added);
    for (size_t i = 0; i < remainders.count; i++)
        push(graph, &pieces, remainders.items[i]);
    NodeId last = NO_NODE;
    for (size_t i = 0; is_simple && i < pieces.count; i++)
        last = add_box(graph, last, x, &shape, &pieces.items[i]);
    free(old.items);
    free(pieces.items);
    free(remainders.items);
    return last;
}

/* The same elements with falling, positive steps. `view` shows an array of the place's shape in
 * that order. */
static IndexMap sorted_place(IndexMap place, IndexMap *view)
{
    *view = index_map_dense(&place.shape);
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < place.shape.rank; axis++) {
        const uint64_t count = place.shape.dims[axis];
        const bool falls = place.steps[axis] < 0;
        place = index_map_slice(&place, axis, falls * (count - 1), falls ? -1 : 1, count);
        *view = index_map_slice(view, axis, falls * (count - 1), falls ? -1 : 1, count);
        int at = axis;
        for (; at > 0 && place.steps[order[at - 1]] < place.steps[axis]; at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    *view = index_map_permute(view, order);
    return index_map_permute(&place, order);
}

static NodeId add_gaps(Graph *graph, NodeId before, NodeId x, const IndexMap *gaps)
{
    const Shape shape = graph_shape(graph, x);
    return shape_size(&gaps->shape)
               ? add_piece(graph, before, x, &shape, gaps, graph_view(graph, x, gaps))
               : before;
}

/* For any place, such as a diagonal. Counted in C order, what remains lies before it, after it, and
 * between two of its blocks along each axis. */
static NodeId update_anywhere(Graph *graph, NodeId x, const IndexMap *given, NodeId value)
{
    const Shape shape = graph_shape(graph, x);
    IndexMap view;
    const IndexMap place = sorted_place(*given, &view);
    NodeId last = add_piece(graph, NO_NODE, x, &shape, &place, graph_view(graph, value, &view));
    int64_t extent = 1;
    for (int axis = place.shape.rank - 1; axis >= 0; axis--) {
        if (place.shape.dims[axis] == 1)
            continue;
        if (place.steps[axis] < extent || (axis + 1 == MAX_RANK && place.steps[axis] > 1))
            return graph_fail(graph, "assigning to this view is not supported; assign to its rows");
        if (place.steps[axis] > extent) {
            IndexMap gaps = index_map_slice(&place, axis, 0, 1, place.shape.dims[axis] - 1);
            gaps.offset += extent;
            gaps.shape.rank = axis + 2;
            gaps.shape.dims[axis + 1] = (uint64_t)(place.steps[axis] - extent);
            gaps.steps[axis + 1] = 1;
            last = add_gaps(graph, last, x, &gaps);
        }
        extent += place.steps[axis] * (int64_t)(place.shape.dims[axis] - 1);
    }
    const int64_t end = place.offset + extent;
    last = add_gaps(graph, last, x, &(IndexMap){{1, {(uint64_t)place.offset}}, 0, {1}});
    return add_gaps(graph, last, x,
                    &(IndexMap){{1, {shape_size(&shape) - (uint64_t)end}}, end, {1}});
}

NodeId graph_update(Graph *graph, NodeId x, const IndexMap *place, NodeId value)
{
    if (!shape_size(&place->shape) || graph->status != STATUS_OK)
        return x;
    value = graph_as_type_of(graph, value, x);
    x = graph_as_type_of(graph, x, value);
    const Shape shape = graph_shape(graph, x);
    Piece added = {.source = value, .node = NO_NODE};
    NodeId result = NO_NODE;
    if (shape_size(&place->shape) < shape_size(&shape) &&
        box_of_place(&shape, place, &added.box, &added.view))
        result = update_box(graph, x, &added);
    return result != NO_NODE ? result : update_anywhere(graph, x, place, value);
}

/* The pieces within a box, as an array of its shape. NO_NODE if one would be cut into many. */
static NodeId read_box(Graph *graph, NodeId x, const Box *box, const Shape *shape)
{
    Pieces pieces = pieces_of(graph, x);
    NodeId last = NO_NODE;
    bool is_simple = true;
    for (size_t i = pieces.count; is_simple && i-- > 0;) {
        Piece piece = pieces.items[i];
        Box numbers;
        bool overlaps;
        is_simple = find_overlap(&piece, box, &numbers, &overlaps);
        if (!is_simple || !overlaps)
            continue;
        for (int axis = 0; axis < shape->rank; axis++) {
            piece = part_of_piece(piece, axis, numbers.runs[axis]);
            const Run all = box->runs[axis], own = piece.box.runs[axis];
            piece.box.runs[axis] =
                (Run){(own.start - all.start) / all.step, own.step / all.step, own.count};
        }
        last = add_box(graph, last, x, shape, &piece);
    }
    free(pieces.items);
    return is_simple ? last : NO_NODE;
}

/* Undoes a view that only reorders the elements of an array of this shape. */
static IndexMap inverse_of(const IndexMap *view, const Shape *shape)
{
    const IndexMap own = index_map_dense(&view->shape);
    IndexMap inverse = index_map_dense(shape);
    for (int i = 0; i < shape->rank; i++) {
        int axis = 0;
        while (inverse.steps[i] && llabs(view->steps[axis]) != inverse.steps[i])
            axis++;
        const bool falls = inverse.steps[i] && view->steps[axis] < 0;
        inverse.steps[i] = falls ? -own.steps[axis] : own.steps[axis];
        inverse.offset += falls * own.steps[axis] * (int64_t)(shape->dims[i] - 1);
    }
    return inverse;
}

NodeId graph_read(Graph *graph, NodeId x, const IndexMap *place)
{
    const Node array = *graph_node(graph, x);
    const uint64_t size = shape_size(&place->shape);
    Box box;
    IndexMap view;
    if (array.kind != NODE_PIECE || !size ||
        (size > 1 && size > shape_size(&array.shape) / SMALL_SHARE) ||
        !box_of_place(&array.shape, place, &box, &view))
        return graph_view(graph, x, place);
    const NodeId part = read_box(graph, x, &box, &view.shape);
    const IndexMap inverse = inverse_of(&view, &place->shape);
    return part == NO_NODE ? graph_view(graph, x, place) : graph_view(graph, part, &inverse);
}
