/* Finds what the steps must produce, what each reads, and how early it can run. */
#include "schedule/planner.h"

#include <stdlib.h>

/* Of rows that are used where they lie, rather than gathered. A device pads them. */
enum { SHORTEST_RUN = 16, SHORTEST_PADDED_RUN = 64 };

/* `map` counts in units of `size`. */
static Axes run_axes_of(const Planner *planner, const IndexMap *map, uint64_t size)
{
    Axes axes = 0;
    uint64_t run = 1;
    for (int axis = map->shape.rank - 1;
         axis >= 0 && (map->shape.dims[axis] == 1 || (uint64_t)map->steps[axis] == run * size);
         axis--) {
        axes |= 1U << axis;
        run *= map->shape.dims[axis];
    }
    const uint64_t shortest = planner->target->has_own_memory ? SHORTEST_PADDED_RUN : SHORTEST_RUN;
    return run >= shortest && run < shape_size(&map->shape) ? axes : 0;
}

static void add_access(Planner *planner, Sink *sink, Access access)
{
    const NodeId source = graph_viewed(planner->graph, access.node);
    const bool is_input = graph_node(planner->graph, source)->kind == NODE_INPUT;
    const int ready = is_input ? 0 : planner->arrays[source].level + 1;
    planner->failed |= !LIST_PUSH(sink->accesses, access);
    sink->level = ready > sink->level ? ready : sink->level;
}

static void add_read(Planner *planner, Sink *sink, NodeId id)
{
    const Graph *graph = planner->graph;
    const Node *node = graph_node(graph, id), *source = graph_node(graph, graph_viewed(graph, id));
    const IndexMap map = node_map(graph, id);
    Access access = {.node = id, .shape = index_map_distinct_shape(&map)};
    access.is_strided = !node_is_scalar(source) && node_memory_map(graph, id, &access.memory);
    if (access.is_strided && shape_equal(&access.shape, sink->shape)) {
        const bool is_input = source->kind == NODE_INPUT;
        access.bytes = dtype_size(node->dtype);
        access.run_axes =
            run_axes_of(planner, &access.memory,
                        dtype_size(is_input ? graph->inputs[source->input].dtype : node->dtype));
    }
    add_access(planner, sink, access);
}

/* A pass may compute a stored value itself rather than wait for it, and so share the pass that
 * stores it. That does not go for another stored value, or a chain of them would be one program. */
typedef enum { STORED_IS_READ, STORED_SETS_LEVEL, STORED_IS_COMPUTED } StoredUse;

static void find_reads(Planner *planner, Sink *sink, NodeId id, StoredUse use);

static void find_argument_reads(Planner *planner, Sink *sink, const Node *node, StoredUse use)
{
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        if (node->kind == NODE_LOOKUP && k) /* a table has no say in the layout */
            add_access(planner, sink, (Access){.node = node->arguments[k]});
        else if (node->kind != NODE_SCATTER || k < 2) /* another sink writes its array */
            find_reads(planner, sink, node->arguments[k], use);
    }
}

static void find_reads(Planner *planner, Sink *sink, NodeId id, StoredUse use)
{
    const Graph *graph = planner->graph;
    if (planner->states[id].visitor == planner->walks)
        return;
    planner->states[id].visitor = planner->walks;
    const Node *node = graph_node(graph, id), *source = graph_node(graph, graph_viewed(graph, id));
    const bool can_compute = node->kind == NODE_STORED && !node_is_scalar(node) &&
                             use != STORED_IS_READ && planner->arrays[id].level >= sink->level;
    Axes row_axes;
    if (can_compute && use == STORED_SETS_LEVEL) {
        sink->level = planner->arrays[id].level;
    } else if (sink->kind != SINK_STEP &&
               reduces_within_tile(graph, id, &planner->target->tiles, &row_axes) &&
               (sink->row_axes == ANY_ROW_AXES || sink->row_axes == row_axes)) {
        sink->row_axes = row_axes;
        find_argument_reads(planner, sink, source, use);
    } else if (can_compute || source->kind == NODE_CAST || source->kind == NODE_FUNCTION ||
               node_is_fused(source)) {
        find_argument_reads(planner, sink, source, use);
    } else if (source->kind != NODE_LITERAL) {
        add_read(planner, sink, id);
    }
}

static void walk(Planner *planner, Sink *sink, Axes row_axes, StoredUse use)
{
    planner->walks++;
    sink->accesses.count = 0;
    sink->row_axes = row_axes;
    if (sink->kind == SINK_WRITE && sink->owner != sink->node)
        find_reads(planner, sink, sink->node, use);
    else
        find_argument_reads(planner, sink, graph_node(planner->graph, sink->node), use);
}

static void add_sink(Planner *planner, Sink sink)
{
    const Graph *graph = planner->graph;
    const Node *node = graph_node(graph, sink.node);
    const bool reduces = sink.kind == SINK_REDUCTION;
    const bool stores = !reduces && sink.owner != NO_NODE;
    const bool scatters = sink.kind == SINK_SCATTER;
    sink.shape = &graph_node(graph, reduces || scatters ? node->arguments[0] : sink.node)->shape;
    sink.needs_natural_order = !reduces || node->reduction.reducer->gives_index;

    Axes row_axes = scatters ? 0 : ANY_ROW_AXES; /* in one row, chunks come in C order */
    if (reduces && node->reduction.axes != shape_all_axes(sink.shape)) {
        walk(planner, &sink, 0, STORED_IS_READ);
        row_axes = sink_reduction_row_axes(&sink, node->reduction.axes);
        sink.level = 0;
    }
    walk(planner, &sink, row_axes, stores ? STORED_IS_READ : STORED_SETS_LEVEL);
    for (int level = -1; !stores && level != sink.level;) {
        level = sink.level;
        walk(planner, &sink, row_axes, STORED_IS_COMPUTED);
    }
    const Access written = {NO_NODE, *sink.shape, run_axes_of(planner, &sink.to.map, 1),
                            true,    sink.to.map, 0};
    if (sink.owner != NO_NODE && sink.level > planner->arrays[sink.owner].level)
        planner->arrays[sink.owner].level = sink.level;
    if ((sink.kind == SINK_WRITE && !LIST_PUSH(sink.accesses, written)) ||
        !LIST_PUSH(planner->sinks, sink)) {
        free(sink.accesses.items);
        planner->failed = true;
    }
}

static void add_write(Planner *planner, NodeId value, NodeId owner, size_t array,
                      const IndexMap *map)
{
    const IndexMap dense = index_map_dense(&graph_node(planner->graph, value)->shape);
    add_sink(planner, (Sink){value, SINK_WRITE, owner, .to = {array, map ? *map : dense}});
}

static void add_scatter(Planner *planner, NodeId id)
{
    add_write(planner, graph_node(planner->graph, id)->arguments[2], id, NO_ARRAY, NULL);
    add_sink(planner, (Sink){id, SINK_SCATTER, id, .level = planner->arrays[id].level + 1});
}

static void add_sinks_of(Planner *planner, NodeId id)
{
    const Node *node = graph_node(planner->graph, id);
    if (node->kind == NODE_REDUCTION || node_is_a_step(node))
        add_sink(planner,
                 (Sink){id, node_is_a_step(node) ? SINK_STEP : SINK_REDUCTION, .owner = id});
    else if (node->kind == NODE_STORED)
        add_write(planner, node->arguments[0], id, NO_ARRAY, NULL);
    else if (node->kind == NODE_LOOKUP && node->way != LOOKUP_FUSED)
        add_write(planner, id, id, NO_ARRAY, NULL);
    else if (node->kind == NODE_SCATTER)
        add_scatter(planner, id);
    else if (node->kind == NODE_INDICES)
        planner->arrays[id].level = -1;
    for (NodeId piece = id; node->kind == NODE_PIECE && piece != NO_NODE;) {
        const Node *part = graph_node(planner->graph, piece);
        add_write(planner, part->arguments[0], id, NO_ARRAY, &part->map);
        piece = part->arguments[1];
    }
}

static void add_reader(const Planner *planner, NodeId id)
{
    planner->states[graph_viewed(planner->graph, id)].readers++;
}

static void count_readers(const Planner *planner, const OutputNode *outputs)
{
    const Graph *graph = planner->graph;
    for (size_t i = 0; i < planner->schedule->output_count; i++)
        add_reader(planner, outputs[i].node);
    if (graph->checks != NO_NODE)
        add_reader(planner, graph->checks);
    for (NodeId id = (NodeId)graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph_node(graph, id);
        for (NodeId piece = id;
             planner->states[id].readers && node->kind == NODE_PIECE && piece != NO_NODE;
             piece = graph_node(graph, piece)->arguments[1])
            add_reader(planner, graph_node(graph, piece)->arguments[0]);
        for (int k = 0; planner->states[id].readers && node->kind != NODE_PIECE &&
                        k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE;
             k++)
            add_reader(planner, node->arguments[k]);
    }
}

static void mark_reads(const Planner *planner, const Sink *sink)
{
    for (size_t k = 0; k < sink->accesses.count; k++) {
        if (sink->accesses.items[k].node != NO_NODE)
            planner->states[graph_viewed(planner->graph, sink->accesses.items[k].node)].is_read =
                true;
    }
}

/* For a single number that the host works out. */
static void mark_host_reads(Planner *planner, NodeId id)
{
    Sink on_host = {id, SINK_WRITE, NO_NODE, .shape = &graph_node(planner->graph, id)->shape};
    walk(planner, &on_host, 0, STORED_IS_READ);
    mark_reads(planner, &on_host);
    free(on_host.accesses.items);
}

/* Whether the step that makes a node can put it straight into an output. Later steps read it
 * from there, but only in C order, and not if it would cross a bus again. */
static bool fills_output(const Planner *planner, const OutputNode *output)
{
    const Graph *graph = planner->graph;
    const NodeId id = graph_viewed(graph, output->node);
    const Node *source = graph_node(graph, id);
    const IndexMap map = node_map(graph, output->node);
    const bool is_whole = index_map_is_whole(&map, &source->shape);
    const bool is_alone = planner->states[id].readers == 1;
    if (!is_whole || planner->arrays[id].array != NO_ARRAY)
        return false;
    if (source->kind == NODE_REDUCTION)
        return is_alone || !output->is_fortran;
    return !output->is_fortran && (is_alone || !planner->target->has_own_memory) &&
           (node_is_a_step(source) || source->kind == NODE_PIECE || source->kind == NODE_STORED ||
            source->kind == NODE_SCATTER ||
            (source->kind == NODE_LOOKUP && source->way != LOOKUP_FUSED));
}

static void add_outputs(Planner *planner, const OutputNode *outputs)
{
    const Graph *graph = planner->graph;
    for (size_t i = 0; i < planner->schedule->output_count; i++) {
        const NodeId id = outputs[i].node, source = graph_viewed(graph, id);
        const size_t array = graph->input_count + i;
        const IndexMap dense = index_map_dense(&graph_node(graph, id)->shape);
        Shape shape = dense.shape;
        if (output_is_number(graph, id)) {
            mark_host_reads(planner, source);
        } else if (fills_output(planner, &outputs[i])) {
            planner->arrays[source].array = array;
            planner->states[source].is_read = true;
        } else if (outputs[i].is_fortran) {
            for (int axis = 0; axis < shape.rank; axis++)
                shape.dims[axis] = dense.shape.dims[shape.rank - 1 - axis];
            const IndexMap in_c_order = index_map_dense(&shape);
            const IndexMap map = index_map_reverse_axes(&in_c_order);
            add_write(planner, id, NO_NODE, array, &map);
        } else {
            add_write(planner, id, NO_NODE, array, NULL);
        }
    }
}

/* Drops the sinks whose arrays nothing reads, since every pass that uses them computes them. */
static void keep_needed_sinks(Planner *planner)
{
    Sink *sinks = planner->sinks.items;
    for (size_t i = planner->sinks.count; i-- > 0;) {
        if (sinks[i].owner == NO_NODE || planner->states[sinks[i].owner].is_read)
            mark_reads(planner, &sinks[i]);
    }
    size_t count = 0;
    for (size_t i = 0; i < planner->sinks.count; i++) {
        if (sinks[i].owner == NO_NODE || planner->states[sinks[i].owner].is_read)
            sinks[count++] = sinks[i];
        else
            free(sinks[i].accesses.items);
    }
    planner->sinks.count = count;
}

static void give_arrays(Planner *planner)
{
    Schedule *schedule = planner->schedule;
    for (size_t id = 0; id < planner->graph->nodes.count; id++) {
        const Node *node = &planner->graph->nodes.items[id];
        size_t *array = &planner->arrays[id].array;
        if (node->kind == NODE_INPUT)
            *array = node->input;
        if (!planner->states[id].is_read || *array != NO_ARRAY)
            continue;
        *array = schedule_array_count(schedule);
        const TemporaryKind kind = node->kind == NODE_REDUCTION ? TEMPORARY_REDUCED
                                   : node->kind == NODE_INDICES ? TEMPORARY_INDICES
                                                                : TEMPORARY_STORED;
        planner->failed |=
            !LIST_PUSH(schedule->temporaries, (Temporary){kind, node->dtype, node->shape,
                                                          node->origin, .first_step = SIZE_MAX});
    }
    for (size_t i = 0; i < planner->sinks.count; i++) {
        Sink *sink = &planner->sinks.items[i];
        if (sink->owner != NO_NODE)
            sink->to.array = planner->arrays[sink->owner].array;
    }
}

Status planner_find_sinks(Planner *planner, const OutputNode *outputs)
{
    const size_t count = planner->graph->nodes.count;
    planner->arrays = calloc(count, sizeof *planner->arrays);
    planner->states = calloc(count, sizeof *planner->states);
    if (!planner->arrays || !planner->states)
        return FAIL_NO_MEMORY();
    count_readers(planner, outputs);
    for (size_t id = 0; id < count; id++) {
        planner->arrays[id].array = NO_ARRAY;
        if (planner->states[id].readers)
            add_sinks_of(planner, (NodeId)id);
    }
    add_outputs(planner, outputs);
    if (planner->graph->checks != NO_NODE)
        mark_host_reads(planner, planner->graph->checks);
    keep_needed_sinks(planner);
    give_arrays(planner);
    return planner->failed ? FAIL_NO_MEMORY() : STATUS_OK;
}
