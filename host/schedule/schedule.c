/* Splits a graph into passes. A reduction that feeds later work ends a level; the work of one level
 * shares a pass wherever its shapes and layouts agree. */
#include "schedule/planner.h"

#include <stdlib.h>

static void find_reads(Planner *planner, Sink *sink, NodeId id);

static void find_argument_reads(Planner *planner, Sink *sink, const Node *node)
{
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++)
        find_reads(planner, sink, node->arguments[k]);
}

static void find_reads(Planner *planner, Sink *sink, NodeId id)
{
    if (planner->visitor[id] == planner->walks)
        return;
    planner->visitor[id] = planner->walks;
    const NodeId source_id = graph_viewed(planner->graph, id);
    const Node *source = graph_node(planner->graph, source_id);
    Axes row_axes;
    if (reduces_within_tile(planner->graph, id, sink->shape, &planner->target->tiles, &row_axes) &&
        (sink->row_axes == ANY_ROW_AXES || sink->row_axes == row_axes)) {
        sink->row_axes = row_axes;
    } else if (source->kind == NODE_INPUT || source->kind == NODE_REDUCTION) {
        planner->needed[source_id] = true;
        planner->failed |= !LIST_PUSH(sink->reads, id);
        return;
    }
    find_argument_reads(planner, sink, source);
}

static void add_sink(Planner *planner, NodeId id, size_t stored_in)
{
    const Node *node = graph_node(planner->graph, id);
    Sink sink = {id, stored_in, &node->shape, ANY_ROW_AXES, .needs_natural_order = true};
    planner->walks++;
    if (stored_in != NO_ARRAY) {
        find_reads(planner, &sink, id);
    } else {
        const Reduction *reduction = &node->reduction;
        sink.shape = &graph_node(planner->graph, node->arguments[0])->shape;
        sink.needs_natural_order =
            reduction->statistic == STATISTIC_ARGMIN || reduction->statistic == STATISTIC_ARGMAX;
        if (reduction->axes != shape_all_axes(sink.shape))
            sink.row_axes = planner_reduction_row_axes(planner, sink.shape, reduction->axes);
        find_argument_reads(planner, &sink, node);
    }
    if (!LIST_PUSH(planner->sinks, sink)) {
        free(sink.reads.items);
        planner->failed = true;
    }
}

/* A single number is worked out on the host, and a reduction is merged straight into its output. */
static void add_output(Planner *planner, NodeId id, size_t array)
{
    const NodeId source_id = graph_viewed(planner->graph, id);
    const Node *source = graph_node(planner->graph, source_id);
    if (node_is_scalar(source)) {
        Sink on_host = {.shape = &source->shape};
        planner->walks++;
        find_reads(planner, &on_host, source_id);
        free(on_host.reads.items);
    } else if (source->kind == NODE_REDUCTION && planner->kept[source_id].array == NO_ARRAY) {
        planner->kept[source_id].array = array;
        planner->needed[source_id] = true;
    } else {
        add_sink(planner, id, array);
    }
}

/* Leaves the sinks so that each comes before those that it reads. */
static void add_reductions(Planner *planner)
{
    Schedule *schedule = planner->schedule;
    for (NodeId id = (NodeId)planner->graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph_node(planner->graph, id);
        if (!planner->needed[id] || node->kind != NODE_REDUCTION)
            continue;
        if (planner->kept[id].array == NO_ARRAY) {
            planner->kept[id].array =
                schedule->input_count + schedule->output_count + schedule->temporaries.count;
            planner->failed |=
                !LIST_PUSH(schedule->temporaries, (Temporary){node->dtype, node->shape});
        }
        add_sink(planner, id, NO_ARRAY);
    }
}

/* Returns the highest. */
static int assign_levels(Planner *planner)
{
    int highest = 0;
    for (size_t i = planner->sinks.count; i-- > 0;) {
        Sink *sink = &planner->sinks.items[i];
        for (size_t k = 0; k < sink->reads.count; k++) {
            const Kept *read = &planner->kept[graph_viewed(planner->graph, sink->reads.items[k])];
            if (read->array != NO_ARRAY && read->level >= sink->level)
                sink->level = read->level + 1;
        }
        if (sink->stored_in == NO_ARRAY)
            planner->kept[sink->node].level = sink->level;
        highest = sink->level > highest ? sink->level : highest;
    }
    return highest;
}

static Status lower_group(const Planner *planner, size_t index)
{
    const Group *group = &planner->groups.items[index];
    Schedule *schedule = planner->schedule;
    const TileLimits limits = planner_tile_limits(planner, group->shape);
    const Layout layout = layout_make(group->shape, group->row_axes, &limits);
    if (!LIST_PUSH(schedule->passes, (Pass){.layout = layout}))
        return FAIL_NO_MEMORY();
    Pass *pass = &schedule->passes.items[index];
    PassDraft draft = {.graph = planner->graph,
                       .kept = planner->kept,
                       .target = planner->target,
                       .pass = pass,
                       .level = group->level};
    pass_draft_start(&draft);
    for (size_t i = planner->sinks.count; i-- > 0;) {
        const Sink *sink = &planner->sinks.items[i];
        if (sink->pass == index && sink->stored_in == NO_ARRAY)
            pass_draft_reduce(&draft, sink->node);
        else if (sink->pass == index)
            pass_draft_store(&draft, sink->node, sink->stored_in);
    }
    return pass_draft_finish(&draft, schedule);
}

static Status lower_results(const Planner *planner, const size_t *values)
{
    const Graph *graph = planner->graph;
    Schedule *schedule = planner->schedule;
    ScalarDraft draft;
    bool ok = scalar_draft_start(&draft, graph, planner->kept, &schedule->results);
    for (size_t i = 0; ok && i < schedule->output_count; i++) {
        const NodeId id = graph_viewed(graph, graph->variables.items[values[i]].node);
        if (node_is_scalar(graph_node(graph, id)))
            ok = LIST_PUSH(
                schedule->scalar_outputs,
                (ScalarOutput){schedule->input_count + i, scalar_draft_output(&draft, id)});
    }
    TRY(scalar_draft_finish(&draft));
    return ok ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status run_planner(Planner *planner, const size_t *values)
{
    const Graph *graph = planner->graph;
    if (!planner->kept || !planner->needed || !planner->visitor)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < graph->nodes.count; i++)
        planner->kept[i].array = NO_ARRAY;
    for (size_t i = 0; i < planner->schedule->output_count; i++)
        add_output(planner, graph->variables.items[values[i]].node, graph->input_count + i);
    add_reductions(planner);
    planner_group_sinks(planner, assign_levels(planner));
    if (planner->failed)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < planner->groups.count; i++)
        TRY(lower_group(planner, i));
    planner_choose_walks(planner);
    return lower_results(planner, values);
}

Status schedule_build(const Graph *graph, const size_t *values, size_t value_count,
                      const ScheduleTarget *target, Schedule *schedule)
{
    *schedule = (Schedule){.graph = graph,
                           .inputs = graph->inputs,
                           .input_count = graph->input_count,
                           .output_count = value_count};
    Planner planner = {.graph = graph,
                       .target = target,
                       .schedule = schedule,
                       .kept = calloc(graph->nodes.count, sizeof(Kept)),
                       .needed = calloc(graph->nodes.count, sizeof(bool)),
                       .visitor = calloc(graph->nodes.count, sizeof(size_t))};
    const Status status = run_planner(&planner, values);
    for (size_t i = 0; i < planner.sinks.count; i++)
        free(planner.sinks.items[i].reads.items);
    free(planner.sinks.items);
    free(planner.groups.items);
    free(planner.kept);
    free(planner.needed);
    free(planner.visitor);
    return status;
}

bool schedule_output_is_fortran(const Schedule *schedule, size_t array)
{
    for (size_t i = 0; i < schedule->fortran_outputs.count; i++) {
        if (schedule->fortran_outputs.items[i] == array)
            return true;
    }
    return false;
}

static void scalar_program_free(ScalarProgram *scalars)
{
    program_free(&scalars->program);
    free(scalars->sources.items);
}

void schedule_free(Schedule *schedule)
{
    for (size_t i = 0; i < schedule->passes.count; i++) {
        Pass *pass = &schedule->passes.items[i];
        for (size_t k = 0; k < pass->stages.count; k++) {
            free(pass->stages.items[k].ports);
            free(pass->stages.items[k].parameters.items);
        }
        scalar_program_free(&pass->scalars);
        free(pass->ports.items);
        free(pass->stages.items);
        free(pass->merges.items);
    }
    for (size_t i = 0; i < schedule->programs.count; i++)
        program_free(&schedule->programs.items[i]);
    scalar_program_free(&schedule->results);
    free(schedule->temporaries.items);
    free(schedule->programs.items);
    free(schedule->passes.items);
    free(schedule->scalar_outputs.items);
    free(schedule->fortran_outputs.items);
    *schedule = (Schedule){0};
}
