/* Splits a graph into steps. Whatever later work reads from memory ends a level; the work of one
 * level shares a pass wherever its shapes and layouts agree. */
#include "schedule/planner.h"

#include <stdlib.h>

static Status lower_pass(const Planner *planner, size_t index)
{
    const Group *group = &planner->groups.items[index];
    Schedule *schedule = planner->schedule;
    const TileLimits limits = planner_tile_limits(planner, group->shape);
    Layout layout = layout_make(group->shape, group->row_axes, &limits);
    planner_fit_tiles_to_chunks(planner, index, &layout);
    if (!LIST_PUSH(schedule->passes, (Pass){.layout = layout}) ||
        !LIST_PUSH(schedule->steps, (ScheduleStep){STEP_PASS, .index = index}))
        return FAIL_NO_MEMORY();
    PassDraft draft = {.graph = planner->graph,
                       .arrays = planner->arrays,
                       .target = planner->target,
                       .schedule = schedule,
                       .pass = &schedule->passes.items[index],
                       .level = group->level};
    pass_draft_start(&draft);
    for (size_t i = 0; i < planner->sinks.count; i++) {
        const Sink *sink = &planner->sinks.items[i];
        if (sink->level != group->level || sink->pass != index)
            continue;
        if (sink->kind == SINK_REDUCTION)
            pass_draft_reduce(&draft, sink->node);
        else if (sink->kind == SINK_SCATTER)
            pass_draft_scatter(&draft, sink->node, sink->to.array);
        else if (sink->kind == SINK_WRITE && sink->owner == sink->node)
            pass_draft_look_up(&draft, sink->node, &sink->to);
        else if (sink->kind == SINK_WRITE)
            pass_draft_store(&draft, sink->node, &sink->to,
                             sink->owner != NO_NODE &&
                                 graph_node(planner->graph, sink->owner)->kind == NODE_PIECE);
    }
    return pass_draft_finish(&draft);
}

static ArrayView array_view(const Planner *planner, NodeId id)
{
    const NodeId source = graph_viewed(planner->graph, id);
    return (ArrayView){planner->arrays[source].array, node_map(planner->graph, id)};
}

static BiasLayout bias_layout(const IndexMap *bias)
{
    return bias->steps[bias->shape.rank - 1] && bias->shape.dims[bias->shape.rank - 1] > 1
               ? BIAS_ALONG_ROWS
               : BIAS_ACROSS_ROW;
}

static Status lower_product(const Planner *planner, NodeId id)
{
    const Node *node = graph_node(planner->graph, id);
    const Precision precision = is_single_precision(node->dtype) ? PRECISION_FP32 : PRECISION_FP64;
    const ProductOptions options =
        node->options ? *node->options : (ProductOptions){.precision = precision, .alpha = 1};
    ProductStep product = {.alpha = options.alpha, .beta = options.beta};
    for (Part part = 0; part < PART_C && node->arguments[part] != NO_NODE; part++)
        product.parts[part] = array_view(planner, node->arguments[part]);
    product.parts[PART_C] = array_view(planner, id);

    const int down = node->shape.rank - 2;
    const uint64_t parts = dtype_is_complex(node->dtype) ? 2 : 1;
    const uint64_t depth = product.parts[PART_A].map.shape.dims[down + !node->transposes[PART_A]];
    product.form = (GemmForm){.m = node->shape.dims[down],
                              .n = parts * node->shape.dims[down + 1],
                              .k = parts * depth,
                              .transpose_a = node->transposes[PART_A],
                              .transpose_b = node->transposes[PART_B],
                              .precision = options.precision,
                              .output = precision,
                              .activation = options.activation,
                              .negative_slope = options.negative_slope,
                              .block = options.block,
                              .constant_b = options.constant_b};
    if (node->arguments[PART_BIAS] != NO_NODE)
        product.form.bias = bias_layout(&product.parts[PART_BIAS].map);
    Schedule *schedule = planner->schedule;
    const ScheduleStep step = {STEP_PRODUCT, .index = schedule->products.count};
    return LIST_PUSH(schedule->products, product) && LIST_PUSH(schedule->steps, step)
               ? STATUS_OK
               : FAIL_NO_MEMORY();
}

static Status lower_routine(const Planner *planner, NodeId id)
{
    const Node *node = graph_node(planner->graph, id);
    const Node *x = graph_node(planner->graph, node->arguments[0]);
    const int axis = node->lines.axis;
    const RoutineStep routine = {
        node->lines.routine,
        {x->dtype, node->dtype, x->shape.dims[axis], node->shape.dims[axis], node->lines.variant},
        axis,
        array_view(planner, node->arguments[0]),
        array_view(planner, id),
        schedule_fault_code(node->origin, FAULT_OVERFLOW)};
    Schedule *schedule = planner->schedule;
    const ScheduleStep step = {STEP_ROUTINE, .index = schedule->routines.count};
    return LIST_PUSH(schedule->routines, routine) && LIST_PUSH(schedule->steps, step)
               ? STATUS_OK
               : FAIL_NO_MEMORY();
}

static Status lower_level(Planner *planner, int level)
{
    for (size_t i = 0; i < planner->sinks.count; i++) {
        const Sink *sink = &planner->sinks.items[i];
        if (sink->level == level && sink->kind == SINK_STEP)
            TRY(graph_node(planner->graph, sink->node)->kind == NODE_MATMUL
                    ? lower_product(planner, sink->node)
                    : lower_routine(planner, sink->node));
    }
    const size_t first = planner->groups.count;
    planner_group_sinks(planner, level);
    if (planner->failed)
        return FAIL_NO_MEMORY();
    for (size_t i = first; i < planner->groups.count; i++)
        TRY(lower_pass(planner, i));
    return STATUS_OK;
}

static Status lower_results(const Planner *planner, const OutputNode *outputs)
{
    const Graph *graph = planner->graph;
    Schedule *schedule = planner->schedule;
    ScalarDraft draft;
    bool ok = scalar_draft_start(&draft, graph, planner->arrays, &schedule->results);
    for (size_t i = 0; ok && i < schedule->output_count; i++) {
        const size_t array = schedule->input_count + i;
        if (output_is_number(graph, outputs[i].node))
            ok = LIST_PUSH(
                schedule->scalar_outputs,
                (ScalarOutput){array,
                               scalar_draft_output(&draft, graph_viewed(graph, outputs[i].node))});
        if (ok && outputs[i].is_fortran)
            ok = LIST_PUSH(schedule->fortran_outputs, array);
    }
    if (graph->checks != NO_NODE)
        draft_lower(&draft.draft, graph->checks);
    TRY(scalar_draft_finish(&draft));
    return ok ? STATUS_OK : FAIL_NO_MEMORY();
}

static void touch(Schedule *schedule, size_t array, size_t step)
{
    if (array < schedule_first_temporary(schedule) || array == NO_ARRAY)
        return;
    Temporary *temporary = &schedule->temporaries.items[array - schedule_first_temporary(schedule)];
    temporary->first_step = min_u64(temporary->first_step, step);
    temporary->last_step = step;
}

static void touch_sources(Schedule *schedule, const ScalarProgram *scalars, size_t step)
{
    for (size_t i = 0; i < scalars->sources.count; i++)
        touch(schedule, scalars->sources.items[i].array, step);
}

static void find_lifetimes(Schedule *schedule)
{
    for (size_t i = 0; i < schedule->steps.count; i++) {
        const ScheduleStep *step = &schedule->steps.items[i];
        if (step->kind == STEP_PRODUCT) {
            for (Part part = 0; part < PART_COUNT; part++)
                touch(schedule, schedule->products.items[step->index].parts[part].array, i);
            continue;
        }
        if (step->kind == STEP_ROUTINE) {
            touch(schedule, schedule->routines.items[step->index].from.array, i);
            touch(schedule, schedule->routines.items[step->index].to.array, i);
            continue;
        }
        const Pass *pass = &schedule->passes.items[step->index];
        for (size_t k = 0; k < pass->ports.count; k++)
            touch(schedule, pass->ports.items[k].array, i);
        for (size_t k = 0; k < pass->merges.count; k++)
            touch(schedule, pass->merges.items[k].array, i);
        touch_sources(schedule, &pass->scalars, i);
    }
    touch_sources(schedule, &schedule->results, schedule->steps.count);
}

/* A single number may be read again when a device's results are delivered. */
static bool takes_turns(const Temporary *temporary)
{
    return temporary->kind == TEMPORARY_STORED && temporary->shape.rank;
}

/* Each temporary takes the first room that is free from its first step on. */
static Status share_rooms(Schedule *schedule)
{
    Temporary *temporaries = schedule->temporaries.items;
    size_t *busy_until = calloc(schedule->temporaries.count + 1, sizeof *busy_until);
    if (!busy_until)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < schedule->temporaries.count; i++) {
        Temporary *temporary = &temporaries[i];
        size_t room = takes_turns(temporary) ? 0 : i;
        while (room < i && !(temporaries[room].room == room && takes_turns(&temporaries[room]) &&
                             busy_until[room] < temporary->first_step))
            room++;
        temporary->room = room;
        busy_until[room] = temporary->last_step;
        const uint64_t bytes = temporary->kind == TEMPORARY_INDICES
                                   ? 0
                                   : shape_size(&temporary->shape) * dtype_size(temporary->dtype);
        temporaries[room].room_bytes = max_u64(temporaries[room].room_bytes, bytes);
    }
    free(busy_until);
    return STATUS_OK;
}

static Status make_steps(Planner *planner, const size_t *values, OutputNode *outputs)
{
    Schedule *schedule = planner->schedule;
    TRY(rewrite_graph(schedule, values, planner->target, outputs));
    planner->graph = schedule->own_graph;
    TRY(planner_find_sinks(planner, outputs));
    int highest = 0;
    for (size_t i = 0; i < planner->sinks.count; i++)
        highest = planner->sinks.items[i].level > highest ? planner->sinks.items[i].level : highest;
    for (int level = 0; level <= highest; level++)
        TRY(lower_level(planner, level));
    planner_choose_walks(planner);
    for (size_t i = 0; i < schedule->passes.count; i++)
        planner_fit_walk_to_chunks(planner, i, &schedule->passes.items[i]);
    TRY(lower_results(planner, outputs));
    find_lifetimes(schedule);
    return share_rooms(schedule);
}

Status schedule_build(const Graph *graph, const size_t *values, size_t value_count,
                      const ScheduleTarget *target, Schedule *schedule)
{
    *schedule = (Schedule){.graph = graph,
                           .inputs = graph->inputs,
                           .input_count = graph->input_count,
                           .output_count = value_count};
    Planner planner = {.target = target, .schedule = schedule};
    OutputNode *outputs = calloc(value_count + 1, sizeof *outputs);
    const Status status = outputs ? make_steps(&planner, values, outputs) : FAIL_NO_MEMORY();
    for (size_t i = 0; i < planner.sinks.count; i++)
        free(planner.sinks.items[i].accesses.items);
    free(planner.sinks.items);
    free(planner.groups.items);
    free(planner.arrays);
    free(planner.states);
    free(outputs);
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
    graph_free(schedule->own_graph);
    free(schedule->steps.items);
    free(schedule->products.items);
    free(schedule->routines.items);
    for (size_t i = 0; i < schedule->program_steps.count; i++)
        free(schedule->program_steps.items[i].operands);
    free(schedule->program_steps.items);
    free(schedule->temporaries.items);
    free(schedule->programs.items);
    free(schedule->passes.items);
    free(schedule->scalar_outputs.items);
    free(schedule->fortran_outputs.items);
    *schedule = (Schedule){0};
}

static bool reads_as_scalar(const ScalarProgram *scalars, size_t array)
{
    for (size_t i = 0; i < scalars->sources.count; i++) {
        if (scalars->sources.items[i].array == array)
            return true;
    }
    return false;
}

/* A program stores after all its loads. A pass without reductions is never run twice. */
bool schedule_may_overwrite(const Schedule *schedule, size_t output, size_t input)
{
    if (schedule->steps.count != 1 || schedule->passes.count != 1)
        return false;
    const Pass *pass = &schedule->passes.items[0];
    if (pass->stages.count != 1 || reads_as_scalar(&pass->scalars, input) ||
        reads_as_scalar(&schedule->results, input) || schedule_output_is_fortran(schedule, output))
        return false;
    const Port *written = NULL, *end = pass->ports.items + pass->ports.count;
    for (const Port *port = pass->ports.items; port < end; port++) {
        if (port->type.role == ROLE_REDUCTION || port->is_piece || port->is_for_host)
            return false;
        written = port->array == output ? port : written;
    }
    for (const Port *port = pass->ports.items; written && port < end; port++) {
        if (port->array == input &&
            (port->type.role != ROLE_INPUT || !index_map_equal(&port->map, &written->map)))
            return false;
    }
    return written;
}
