/* An array in pieces, such as a roll, need not be stored. What is computed from it, and is written
 * to memory in any case, is cut into boxes, each of which reads just one of the pieces. So a
 * stencil of rolls is one pass over the interior, and thin ones over the edges. */
#include "schedule/simplify.h"

#include "graph/arrays.h"

#define MOST_BOXES 32
/* Narrower boxes would have every operand gathered. */
#define NARROWEST_BOX 32

static bool is_large(const Node *node)
{
    return shape_size(&node->shape) >= FEWEST_ELEMENTS_TO_SPLIT;
}

static bool only_moves_elements(const Graph *graph, NodeId id)
{
    bool moves = graph_node(graph, id)->kind == NODE_PIECE;
    for (; moves && id != NO_NODE; id = graph_node(graph, id)->arguments[1]) {
        const Node *value = graph_node(graph, graph_node(graph, id)->arguments[0]);
        moves = !node_is_elementwise(value) || !is_large(value);
    }
    return moves;
}

/* An integer's range tells how programs hold it, so a piece cannot stand for a wider array. */
static bool has_one_range(const Graph *graph, NodeId id)
{
    const Node *whole = graph_node(graph, id);
    bool agrees = true;
    for (; dtype_is_integer(whole->dtype) && id != NO_NODE;
         id = graph_node(graph, id)->arguments[1])
        agrees &= range_within(whole->range,
                               graph_node(graph, graph_node(graph, id)->arguments[0])->range);
    return agrees;
}

/* Whether all of its readers can take it in parts, without computing anything twice. */
static bool is_read_in_parts(const Simplifier *simplifier, NodeId id)
{
    const NodeFacts *facts = &simplifier->facts[id];
    const Node *node = graph_node(simplifier->from, id);
    return facts->readers && !facts->is_read_whole && !facts->is_stored_anyway && is_large(node) &&
           (!facts->viewers || facts->readers == 1 || only_moves_elements(simplifier->from, id));
}

/* One that is viewed in several ways is a step of a stencil. */
static bool is_written(const Simplifier *simplifier, NodeId id)
{
    const NodeFacts *facts = &simplifier->facts[id];
    const Node *node = graph_node(simplifier->from, id);
    return facts->readers && !is_read_in_parts(simplifier, id) &&
           (facts->is_stored_anyway || node->kind == NODE_PIECE ||
            (facts->viewers > 1 && node_is_elementwise(node)));
}

void regions_note_reads(Simplifier *simplifier, NodeId id)
{
    const Node *node = graph_node(simplifier->from, id);
    const bool takes_parts = node->kind == NODE_PIECE ||
                             ((node->kind == NODE_VIEW || node_is_elementwise(node)) &&
                              (is_read_in_parts(simplifier, id) || is_written(simplifier, id)));
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        const Node *argument = graph_node(simplifier->from, node->arguments[k]);
        const uint64_t read =
            shape_size(node->kind == NODE_PIECE ? &node->map.shape : &node->shape);
        simplifier->facts[node->arguments[k]].is_read_whole |=
            !(node->kind == NODE_PIECE && k) &&
            (!takes_parts || read > shape_size(&argument->shape));
    }
}

static bool opens(const Simplifier *simplifier, const Opener *opener, NodeId id)
{
    return id == opener->root ||
           (simplifier->facts[id].parted_size && is_read_in_parts(simplifier, id));
}

static uint32_t size_of_parts(const Simplifier *simplifier, NodeId id)
{
    return is_read_in_parts(simplifier, id) ? simplifier->facts[id].parted_size : 0;
}

/* Of its arguments' trees. */
static uint32_t size_below(const Simplifier *simplifier, NodeId id)
{
    const Graph *graph = simplifier->from;
    const Node *node = graph_node(graph, id);
    uint32_t size = 0;
    for (NodeId piece = id; node->kind == NODE_PIECE && piece != NO_NODE;
         piece = graph_node(graph, piece)->arguments[1])
        size = (uint32_t)max_u64(size,
                                 size_of_parts(simplifier, graph_node(graph, piece)->arguments[0]));
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        if (node->kind == NODE_VIEW || node_is_elementwise(node))
            size += size_of_parts(simplifier, node->arguments[k]);
    }
    return size;
}

/* Finds a place where the view passes from one piece of an array to another. */
static bool find_cut(const Simplifier *simplifier, const Opener *opener, NodeId id,
                     const IndexMap *map, ViewCut *cut)
{
    const Graph *graph = simplifier->from;
    const Node *node = graph_node(graph, id);
    IndexMap inner;
    if (!opens(simplifier, opener, id))
        return false;
    if (node->kind == NODE_VIEW)
        return index_map_compose(map, &node->map, &inner) &&
               find_cut(simplifier, opener, node->arguments[0], &inner, cut);
    if (node->kind == NODE_PIECE) {
        const PieceSearch search = graph_find_piece(graph, id, map);
        *cut = search.cut;
        return search.value == NO_NODE
                   ? cut->length != 0
                   : find_cut(simplifier, opener, search.value, &search.map, cut);
    }
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        const IndexMap spread =
            index_map_broadcast(&graph_node(graph, node->arguments[k])->shape, &node->shape);
        if (index_map_compose(map, &spread, &inner) &&
            find_cut(simplifier, opener, node->arguments[k], &inner, cut))
            return true;
    }
    return false;
}

/* Gives their number, or 0 if they are too many. */
static size_t find_boxes(const Simplifier *simplifier, const Opener *opener, IndexMap *boxes)
{
    size_t count = 1;
    boxes[0] = index_map_dense(&graph_node(simplifier->from, opener->root)->shape);
    for (size_t i = 0; i < count; i++) {
        for (ViewCut cut; find_cut(simplifier, opener, opener->root, &boxes[i], &cut);) {
            if (count == MOST_BOXES)
                return 0;
            const uint64_t rest = boxes[i].shape.dims[cut.axis] - cut.length;
            boxes[count++] = index_map_slice(&boxes[i], cut.axis, cut.length, 1, rest);
            boxes[i] = index_map_slice(&boxes[i], cut.axis, 0, 1, cut.length);
        }
    }
    return count;
}

static bool are_wide(const Shape *whole, const IndexMap *boxes, size_t count)
{
    const int last = whole->rank - 1;
    uint64_t in_narrow_boxes = 0;
    for (size_t i = 0; i < count; i++) {
        if (boxes[i].shape.dims[last] < min_u64(NARROWEST_BOX, whole->dims[last]))
            in_narrow_boxes += shape_size(&boxes[i].shape);
    }
    return in_narrow_boxes <= shape_size(whole) / 4;
}

NodeId regions_split(Simplifier *simplifier, NodeId id)
{
    const Node *node = graph_node(simplifier->from, id);
    NodeFacts *facts = &simplifier->facts[id];
    if (!facts->readers || !is_large(node))
        return facts->copy;
    const uint32_t below = size_below(simplifier, id);
    if ((node->kind == NODE_PIECE ? has_one_range(simplifier->from, id) : below) &&
        below < MOST_WRITTEN_OUT)
        facts->parted_size = below + 1;
    if (!below || !facts->parted_size || !is_written(simplifier, id))
        return facts->copy;

    const Opener opener = {opens, id};
    IndexMap boxes[MOST_BOXES];
    const size_t count = find_boxes(simplifier, &opener, boxes);
    if (!count || !are_wide(&node->shape, boxes, count) ||
        !simplifier_has_room(simplifier, id, 3 * count * facts->parted_size, count + 1))
        return facts->copy;
    Assembly assembly = assembly_of(simplifier->to, node, &node->shape);
    for (size_t i = 0; i < count; i++)
        assembly_add(&assembly, simplifier_part(simplifier, &opener, id, &boxes[i]), &boxes[i]);
    return assembly_finish(&assembly);
}
