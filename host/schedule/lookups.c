/* The ways of look-ups, and their lowering and that of scatters. A look-up only copies, but fusing
 * one changes the programs and the tiles of those that use it, and so the order in which they add
 * floats. Where that could show, the budget chooses only between LOOKUP_APART and LOOKUP_ON_HOST,
 * which give the same passes. */
#include "schedule/lower.h"
#include "schedule/rewrite.h"

/* A table of up to so many bytes counts towards the least budget. */
#define SMALL_TABLE_BYTES (512 * KIB)
/* A table is not worth bringing to the kernels for fewer than one place in so many elements. */
#define SPARSEST_PLACES 64

static bool may_round_by_order(const Graph *graph)
{
    for (NodeId id = 0; id < (NodeId)graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        for (int k = 0; (node->kind == NODE_REDUCTION || node_is_a_step(node)) &&
                        k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE;
             k++) {
            if (holds_floats(graph, node->arguments[k]))
                return true;
        }
    }
    return false;
}

/* Takes so much of the room, unless an earlier look-up in the table has. */
static bool take_room(const Graph *graph, const Node *lookup, uint64_t needed, uint64_t *room)
{
    for (const Node *node = graph->nodes.items; node < lookup; node++) {
        if (node->kind == NODE_LOOKUP && node->arguments[1] == lookup->arguments[1] &&
            node->way != LOOKUP_ON_HOST)
            return true;
    }
    const bool fits = needed <= *room;
    *room -= fits ? needed : 0;
    return fits;
}

bool choose_lookup_ways(Graph *graph, const ScheduleTarget *target)
{
    const bool may_fuse_any = !may_round_by_order(graph);
    bool budget_has_say = false;
    uint64_t room = target->table_bytes ? target->table_bytes : MOST_TABLE_PARAMETERS;
    for (Node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count; node++) {
        if (node->kind != NODE_LOOKUP)
            continue;
        const uint64_t length = shape_size(&graph_node(graph, node->arguments[1])->shape);
        const uint64_t bytes = length * dtype_size(node->dtype);
        node->way = LOOKUP_ON_HOST;
        if (!target->table_bytes) {
            if (take_room(graph, node, bytes / dtype_part_size(node->dtype), &room))
                node->way = LOOKUP_FUSED;
        } else if (bytes <= SMALL_TABLE_BYTES) {
            node->way = LOOKUP_FUSED;
        } else if (shape_size(&node->shape) >= length / SPARSEST_PLACES) {
            budget_has_say |= may_fuse_any;
            if (take_room(graph, node, bytes, &room))
                node->way = may_fuse_any ? LOOKUP_FUSED : LOOKUP_APART;
        }
    }
    return budget_has_say;
}

/* Lowering */

/* Whether the last term of the places counts along long rows, as that of table[rows] does. */
static bool picks_runs(const Graph *graph, NodeId places)
{
    enum { SHORTEST_RUN = 16 };
    const Node *node = graph_node(graph, places);
    const NodeId term = node->function == function_find("add") ? node->arguments[1] : places;
    const IndexMap map = node_map(graph, term);
    return graph_node(graph, graph_viewed(graph, term))->kind == NODE_INDICES &&
           map.steps[map.shape.rank - 1] == 1 && map.shape.dims[map.shape.rank - 1] >= SHORTEST_RUN;
}

static Port table_port(const PassDraft *draft, const Node *lookup)
{
    const NodeId table = lookup->arguments[1];
    OperandType type = dtype_operand(lookup->dtype, ROLE_TABLE);
    type.scope = picks_runs(draft->graph, lookup->arguments[0]) ? SCOPE_ROW : SCOPE_TILE;
    return (Port){.type = type,
                  .array = draft->arrays[graph_viewed(draft->graph, table)].array,
                  .map = node_map(draft->graph, table)};
}

static Value lower_places(StageDraft *stage, const Node *node, Type type)
{
    const NodeId id = node->arguments[0];
    const Integer places = {draft_lower(&stage->draft, id).re,
                            graph_node(stage->draft.graph, id)->range};
    return integer_bits(&stage->draft.b, places, type);
}

/* Gives the first of the parameters that hold the table. */
static uint32_t table_parameters(StageDraft *stage, Port table)
{
    table.is_for_host = true;
    const uint32_t count = (uint32_t)stage->stage.parameters.count;
    for (uint32_t slot = 0; slot < count && !stage->pass->failed; slot++) {
        const Parameter *parameter = &stage->stage.parameters.items[slot];
        const Port *port =
            parameter->starts_table ? &stage->pass->pass->ports.items[parameter->value] : NULL;
        if (port && port->array == table.array && index_map_equal(&port->map, &table.map))
            return slot;
    }
    const Parameter first = {.value = (uint64_t)pass_draft_add_port(stage->pass, table),
                             .starts_table = true};
    for (uint64_t i = 0; i < shape_size(&table.map.shape) * table.type.parts; i++)
        stage->pass->failed |= !LIST_PUSH(stage->stage.parameters, i ? (Parameter){0} : first);
    return count;
}

/* The parts as they lie in memory. Places are held within the table, since lanes of padding and
 * elements with a fault compute them too. */
Number stage_gather(StageDraft *stage, const Node *lookup)
{
    Builder *b = &stage->draft.b;
    const Port table = table_port(stage->pass, lookup);
    const uint32_t length = (uint32_t)shape_size(&table.map.shape);
    const Value last = stage_argument(stage, TYPE_I32, length - 1);
    const Value given = lower_places(stage, lookup, TYPE_I32);
    const Value place = ir_min(b, ir_max(b, given, ir_like(b, given, 0)), last);
    if (!stage->pass->target->table_bytes) {
        const uint32_t first = table_parameters(stage, table);
        return (Number){ir_lookup(b, table.type.type, first, length, place),
                        table.type.parts == 2
                            ? ir_lookup(b, table.type.type, first + length, length, place)
                            : NO_VALUE};
    }
    const uint32_t operand =
        stage_operand(stage, pass_draft_array_port(stage->pass, table), table.type);
    return (Number){ir_gather(b, operand, 0, place),
                    table.type.parts == 2 ? ir_gather(b, operand, 1, place) : NO_VALUE};
}

/* A cell that holds a place for the host is large enough for the element too. */
void pass_draft_look_up(PassDraft *draft, NodeId id, const ArrayView *to)
{
    const Node *node = graph_node(draft->graph, id);
    StageDraft *stage = pass_draft_new_stage(draft);
    Port table = table_port(draft, node);
    Port result = {dtype_operand(node->dtype, ROLE_OUTPUT), to->array, .map = to->map};
    table.is_for_host = result.is_for_host = node->way == LOOKUP_ON_HOST;
    Number parts;
    if (result.is_for_host) {
        const size_t size = dtype_size(node->dtype);
        const bool is_wide = size > 4 || shape_size(&table.map.shape) > INT32_MAX;
        result.type = dtype_operand(is_wide ? DTYPE_INT64 : DTYPE_INT32, ROLE_OUTPUT);
        result.type.parts = size > 8 ? 2 : 1;
        parts = number_of(lower_places(stage, node, result.type.type));
        parts.im = size > 8 ? parts.re : NO_VALUE;
    } else {
        parts = stage_gather(stage, node);
    }
    ir_store(&stage->draft.b, stage_operand(stage, pass_draft_add_port(draft, result), result.type),
             parts.re, parts.im);
    if (table.is_for_host)
        pass_draft_add_port(draft, table);
}

void pass_draft_scatter(PassDraft *draft, NodeId id, size_t array)
{
    const Node *node = graph_node(draft->graph, id),
               *values = graph_node(draft->graph, node->arguments[1]);
    StageDraft *stage = pass_draft_stage(draft, ORDER_MAIN);
    const Number parts[] = {number_of(lower_places(stage, node, TYPE_I64)),
                            number_encode(&stage->draft.b, node_type(values),
                                          draft_lower(&stage->draft, node->arguments[1]))};
    for (int i = 0; i < 2; i++) {
        const Port port = {dtype_operand(i ? values->dtype : DTYPE_INT64, ROLE_OUTPUT),
                           array,
                           index_map_dense(&values->shape),
                           .is_piece = true,
                           .is_for_host = true,
                           .scatter = id};
        ir_store(&stage->draft.b, stage_operand(stage, pass_draft_add_port(draft, port), port.type),
                 parts[i].re, parts[i].im);
    }
}
