/* The stages of a pass: their ports, their parameters, and where their values come from. */
#include "schedule/lower.h"

#include "schedule/rewrite.h"

#include <stdlib.h>
#include <string.h>

int32_t pass_draft_add_port(PassDraft *draft, Port port)
{
    const Layout *layout = &draft->pass->layout;
    port.shape = index_map_distinct_shape(&port.map);
    port.changes_down =
        operand_spread(&port.shape, &layout->shape, layout->row_axes) != SPREAD_NONE;
    draft->failed |= !LIST_PUSH(draft->pass->ports, port);
    return (int32_t)draft->pass->ports.count - 1;
}

int32_t pass_draft_array_port(PassDraft *draft, Port wanted)
{
    for (size_t i = 0; i < draft->pass->ports.count; i++) {
        const Port *port = &draft->pass->ports.items[i];
        if (port->array == wanted.array && !port->is_for_host &&
            index_map_equal(&port->map, &wanted.map) &&
            memcmp(&port->type, &wanted.type, sizeof wanted.type) == 0)
            return (int32_t)i;
    }
    return pass_draft_add_port(draft, wanted);
}

uint32_t stage_operand(StageDraft *stage, int32_t port, OperandType type)
{
    for (size_t i = 0; i < stage->ports.count; i++) {
        if (stage->ports.items[i] == port)
            return (uint32_t)i;
    }
    if (!LIST_PUSH(stage->ports, port))
        stage->draft.b.failure = BUILDER_NO_MEMORY;
    return ir_operand(&stage->draft.b, type);
}

static Value add_parameter(StageDraft *stage, Type type, Parameter parameter)
{
    if (!LIST_PUSH(stage->stage.parameters, parameter))
        stage->draft.b.failure = BUILDER_NO_MEMORY;
    return ir_parameter(&stage->draft.b, type, (uint32_t)stage->stage.parameters.count - 1);
}

Value stage_argument(StageDraft *stage, Type type, double value)
{
    return add_parameter(stage, type, (Parameter){.value = bits_from_double(type, value)});
}

int32_t stage_fold(StageDraft *stage, Fold fold, Scope scope, Value value, Value bin)
{
    PassDraft *draft = stage->pass;
    for (size_t i = 0; i < stage->folded.count && !draft->failed; i++) {
        const Folded *earlier = &stage->folded.items[i];
        const OperandType *type = &draft->pass->ports.items[earlier->port].type;
        if (earlier->value == value && earlier->bin == bin && type->fold == fold &&
            type->scope == scope)
            return earlier->port;
    }
    const Type type = ir_type(&stage->draft.b, value);
    const OperandType partial = {.role = ROLE_REDUCTION,
                                 .type = (uint8_t)type,
                                 .part_size = (uint8_t)type_size(type),
                                 .parts = 1,
                                 .fold = (uint8_t)fold,
                                 .scope = (uint8_t)scope,
                                 .bins = scope == SCOPE_BINS ? stage->bins : 0,
                                 .row_index = NO_OPERAND};
    const int32_t port = pass_draft_add_port(draft, (Port){.type = partial, .array = NO_ARRAY});
    ir_reduce(&stage->draft.b, stage_operand(stage, port, partial), value, bin);
    draft->failed |= !LIST_PUSH(stage->folded, (Folded){value, bin, port});
    return port;
}

void pass_draft_watch(PassDraft *draft, int32_t port, Watch watch)
{
    if (!draft->failed)
        draft->pass->ports.items[port].watch = watch;
}

Value stage_load_partial(StageDraft *stage, int32_t port)
{
    if (stage->pass->failed)
        return ir_constant(&stage->draft.b, TYPE_F32, 0);
    const OperandType *partial = &stage->pass->pass->ports.items[port].type;
    /* Only where tiles are tall: an FPGA's stored designs know their programs by hash. */
    const bool repeats = partial->scope == SCOPE_COLUMN && stage->pass->target->tiles.tall_rows;
    const OperandType type = {.role = partial->scope == SCOPE_COLUMN ? ROLE_INPUT : ROLE_BROADCAST,
                              .type = partial->type,
                              .part_size = partial->part_size,
                              .parts = 1,
                              .scope = repeats ? SCOPE_COLUMN : 0,
                              .row_index = NO_OPERAND};
    return ir_load(&stage->draft.b, stage_operand(stage, port, type), 0);
}

static Number load_array(StageDraft *stage, size_t array, const IndexMap *map, OperandType type)
{
    const uint32_t operand = stage_operand(
        stage,
        pass_draft_array_port(stage->pass, (Port){.type = type, .array = array, .map = *map}),
        type);
    Builder *b = &stage->draft.b;
    return (Number){ir_load(b, operand, 0), type.parts == 2 ? ir_load(b, operand, 1) : NO_VALUE};
}

/* Generated values are made on the device wherever they come in their own order, in plain rows. */
static Role role_of(const StageDraft *stage, const IndexMap *map, bool generated)
{
    const Layout *layout = &stage->pass->pass->layout;
    const Shape distinct = index_map_distinct_shape(map), *shape = &distinct;
    const IndexMap in_order = index_map_broadcast(shape, &map->shape);
    const Spread across = operand_spread(shape, &layout->shape, layout_column_axes(layout));
    if (across == SPREAD_NONE)
        return ROLE_BROADCAST;
    const bool plain = across == SPREAD_FULL && row_axes_are_natural(layout->row_axes) &&
                       operand_spread(shape, &layout->shape, layout->row_axes) != SPREAD_MIXED;
    return generated && plain && index_map_equal(map, &in_order) ? ROLE_RANDOM : ROLE_INPUT;
}

static Number load_input(StageDraft *stage, size_t index, const IndexMap *map)
{
    const InputType *input = &stage->draft.graph->inputs[index];
    const Role role = role_of(stage, map, input_is_generated(input));
    Value scale[3] = {0};
    double figures[3];
    input_scale(input, figures);
    for (int i = 0; i < 3 && input_is_generated(input); i++)
        scale[i] = stage_argument(stage, number_type(input->dtype), figures[i]);
    const Number parts = load_array(stage, index, map, input_operand(input, role));
    return input_decode(&stage->draft.b, input, parts, scale);
}

static Number pass_scalar(StageDraft *stage, NodeId id)
{
    const Node *node = graph_node(stage->draft.graph, id);
    const uint32_t first = scalar_draft_output(&stage->pass->scalars, id);
    if (kind_of(node->dtype) == KIND_INTEGER)
        return number_of(
            add_parameter(stage, range_type(node->range), (Parameter){true, .value = first}));
    const Type type = number_type(node->dtype);
    Number parts = number_of(add_parameter(stage, type, (Parameter){true, .value = first}));
    if (dtype_is_complex(node->dtype))
        parts.im = add_parameter(stage, type, (Parameter){true, .value = first + 1});
    return number_decode(&stage->draft.b, node_type(node), parts);
}

/* float32() of a float64 that the host has left in memory, on a device that has no float64 to hold
 * it first. */
static bool load_as_single(StageDraft *stage, const Node *cast, Number *number)
{
    const Graph *graph = stage->draft.graph;
    const NodeId id = graph_viewed(graph, cast->arguments[0]);
    const Node *source = graph_node(graph, id);
    const NodeArray *held = &stage->draft.arrays[id];
    const bool is_there = source->kind == NODE_INPUT
                              ? !input_is_generated(&graph->inputs[source->input])
                              : held->array != NO_ARRAY && held->level < stage->pass->level;
    if (stage->pass->target->has_float64 || !is_single_precision(cast->dtype) || !is_there ||
        node_is_scalar(source) || number_type(source->dtype) != TYPE_F64)
        return false;
    const IndexMap map = node_map(graph, cast->arguments[0]);
    OperandType bits = dtype_operand(source->dtype, role_of(stage, &map, false));
    bits.type = (uint8_t)type_integer(bits.type);
    const Number parts = load_array(stage, held->array, &map, bits);
    *number = number_of(single_from_double_bits(&stage->draft.b, parts.re));
    if (dtype_is_complex(cast->dtype))
        number->im = single_from_double_bits(&stage->draft.b, parts.im);
    return true;
}

/* What no earlier pass has left in an array is computed in this one. */
static Number load_result(StageDraft *stage, NodeId id, const IndexMap *map)
{
    const NodeArray *held = &stage->draft.arrays[id];
    const Node *node = graph_node(stage->draft.graph, id);
    if (held->array == NO_ARRAY || held->level >= stage->pass->level)
        return node->kind == NODE_STORED ? draft_lower(&stage->draft, node->arguments[0])
                                         : stage_reduce_within_tile(stage, id);
    const OperandType type = dtype_operand(node->dtype, role_of(stage, map, false));
    return number_decode(&stage->draft.b, node_type(node),
                         load_array(stage, held->array, map, type));
}

static Number watch_sum(StageDraft *stage, NodeId id)
{
    const Number sum = draft_lower(&stage->draft, id);
    const Value both = sum.im == NO_VALUE ? sum.re : ir_add(&stage->draft.b, sum.re, sum.im);
    stage_watched_fold(stage, FOLD_SUM, SCOPE_TILE, both, NO_VALUE);
    return sum;
}

static bool fetch_element(Draft *draft, NodeId id, Number *number)
{
    StageDraft *stage = (StageDraft *)draft;
    const Node *node = graph_node(draft->graph, id);
    const NodeId source_id = graph_viewed(draft->graph, id);
    const Node *source = graph_node(draft->graph, source_id);
    NodeId *first_float64 = &stage->pass->first_float64;
    if (!node_is_scalar(node) && number_type(node->dtype) == TYPE_F64 &&
        (*first_float64 == NO_NODE || node->origin < *first_float64))
        *first_float64 = node->origin;

    const bool adds_zero_part =
        source->kind == NODE_CAST && dtype_is_complex(source->dtype) &&
        !dtype_is_complex(graph_node(draft->graph, source->arguments[0])->dtype);
    if (adds_zero_part)
        return false;
    const IndexMap map = node_map(draft->graph, id);
    if (node_is_scalar(source))
        *number = pass_scalar(stage, source_id);
    else if (source->kind == NODE_INPUT)
        *number = load_input(stage, source->input, &map);
    else if (node_lies_in_memory(draft->graph, id))
        *number = load_result(stage, source_id, &map);
    else if (node->function && node->function == function_find(" watched"))
        *number = watch_sum(stage, node->arguments[0]);
    else if (node->kind == NODE_LOOKUP)
        *number = number_decode(&draft->b, node_type(node), stage_gather(stage, node));
    else
        return node->kind == NODE_CAST && load_as_single(stage, node, number);
    return true;
}

void pass_draft_start(PassDraft *draft)
{
    draft->first_float64 = NO_NODE;
    draft->spare = (StageDraft){.pass = draft, .draft.b.failure = BUILDER_NO_MEMORY};
    draft->failed =
        !scalar_draft_start(&draft->scalars, draft->graph, draft->arrays, &draft->pass->scalars);
}

StageDraft *pass_draft_stage(PassDraft *draft, int order)
{
    size_t place = 0;
    while (place < draft->stages.count && draft->stages.items[place]->order < order)
        place++;
    if (place < draft->stages.count && draft->stages.items[place]->order == order)
        return draft->stages.items[place];
    StageDraft *stage = calloc(1, sizeof *stage);
    if (!stage || !LIST_PUSH(draft->stages, stage)) {
        free(stage);
        draft->failed = true;
        return &draft->spare;
    }
    for (size_t i = draft->stages.count - 1; i > place; i--)
        draft->stages.items[i] = draft->stages.items[i - 1];
    draft->stages.items[place] = stage;
    draft_start(&stage->draft, draft->graph, draft->arrays);
    stage->draft.fetch = fetch_element;
    stage->draft.lacks_float64 = !draft->target->has_float64;
    stage->pass = draft;
    stage->order = order;
    stage->stage.row_limit = draft->pass->layout.tile_rows;
    stage->stage.column_limit = draft->pass->layout.tile_columns;
    return stage;
}

void pass_draft_store(PassDraft *draft, NodeId id, const ArrayView *to, bool is_piece)
{
    const Node *node = graph_node(draft->graph, id);
    StageDraft *stage = pass_draft_stage(draft, ORDER_MAIN);
    const NodeId source = graph_viewed(draft->graph, id);
    OperandType type = dtype_operand(node->dtype, ROLE_OUTPUT);
    Number parts;
    /* The host merges in float64, and a device that has none can still put the results in order. */
    if (type.type == TYPE_F64 && !draft->target->has_float64 &&
        node_lies_in_memory(draft->graph, id) &&
        graph_node(draft->graph, source)->kind == NODE_REDUCTION &&
        draft->arrays[source].array != NO_ARRAY && draft->arrays[source].level < draft->level) {
        const IndexMap map = node_map(draft->graph, id);
        OperandType bits = dtype_operand(node->dtype, role_of(stage, &map, false));
        type.type = bits.type = TYPE_I64;
        parts = load_array(stage, draft->arrays[source].array, &map, bits);
    } else if (node->dtype == DTYPE_FLOAT64 && !draft->target->has_float64 &&
               graph_node(draft->graph, source)->kind == NODE_LITERAL) {
        type.type = TYPE_I64; /* such as the zeros that it adds to */
        parts = number_of(add_parameter(
            stage, TYPE_I64,
            (Parameter){true, .value = scalar_draft_output(&draft->scalars, source)}));
    } else {
        parts = number_encode(&stage->draft.b, node_type(node), draft_lower(&stage->draft, id));
    }
    const int32_t port = pass_draft_add_port(
        draft, (Port){.type = type, .array = to->array, .map = to->map, .is_piece = is_piece});
    ir_store(&stage->draft.b, stage_operand(stage, port, type), parts.re, parts.im);
}

StageDraft *pass_draft_new_stage(PassDraft *draft)
{
    const int last = draft->stages.count ? draft->stages.items[draft->stages.count - 1]->order : 0;
    return pass_draft_stage(draft, last < ORDER_APART ? ORDER_APART : last + 1);
}

static Status refuse_float64(const PassDraft *draft)
{
    const SourceText *source = draft->graph->source;
    if (draft->first_float64 == NO_NODE) {
        const Status status = FAIL(STATUS_INVALID,
                                   "%s has no float64, which this formula takes; "
                                   "put float32() around its arrays, or use --device cpu",
                                   draft->target->name);
        if (source->places.count)
            error_locate(source->places.items[0].file, source->places.items[0].line, NULL);
        error_locate(source->origin.file, source->origin.lines ? source->origin.lines[0] : 0,
                     source->origin.setting);
        return status;
    }
    const Graph *graph = draft->schedule->graph;
    const Node *node = graph_node(graph, graph_viewed(graph, draft->first_float64));
    const Excerpt excerpt = source_excerpt(source, node->span);
    const int length = excerpt.length;
    const char *text = excerpt.text;
    if (excerpt.is_whole_line)
        return FAIL_AT(source, node->span,
                       "%s has no float64, which this line computes in; make its arrays float32 "
                       "or complex64, or use the cpu",
                       draft->target->name);
    if (node->kind == NODE_INPUT && input_is_generated(&draft->graph->inputs[node->input]))
        return FAIL_AT(
            source, node->span,
            "%s has no float64, so it cannot generate `%.*s`, which float32() would only "
            "convert afterwards; give the input a single-precision dtype, or use --device cpu",
            draft->target->name, length, text);
    const char *conversion = dtype_is_complex(node->dtype) ? "complex64" : "float32";
    if (node->kind == NODE_INPUT)
        return FAIL_AT(source, node->span,
                       "%s has no float64, and `%.*s` is computed as %s; write %s(%.*s)%s, or use "
                       "--device cpu",
                       draft->target->name, length, text, dtype_name(node->dtype), conversion,
                       length, text,
                       dtype_is_complex(node->dtype) ? ", the complex float32()" : "");
    return FAIL_AT(source, node->span,
                   "%s has no float64, and `%.*s` is computed in it; put float32() around what it "
                   "is made of, or use --device cpu",
                   draft->target->name, length, text);
}

static void free_stage_lists(StageDraft *stage)
{
    free(stage->ports.items);
    free(stage->folded.items);
    free(stage->stage.parameters.items);
}

/* Takes the program, and gives its number. The passes of a long chain repeat a few. */
static Status add_program(Schedule *schedule, Program *program, size_t *number)
{
    const uint64_t hash = program_hash(program, 0);
    for (*number = 0; *number < schedule->programs.count; ++*number) {
        const Program *other = &schedule->programs.items[*number];
        if (other->instruction_count == program->instruction_count &&
            program_hash(other, 0) == hash)
            break;
    }
    const bool is_new = *number == schedule->programs.count;
    if (is_new && LIST_PUSH(schedule->programs, *program))
        return STATUS_OK;
    program_free(program);
    return is_new ? FAIL_NO_MEMORY() : STATUS_OK;
}

/* Hands the program to the schedule, and the stage to the pass. */
static Status finish_stage(PassDraft *draft, StageDraft *stage)
{
    Program made;
    TRY(draft_finish(&stage->draft, &made));
    TRY(add_program(draft->schedule, &made, &stage->stage.program));
    const Program *program = &draft->schedule->programs.items[stage->stage.program];
    stage->stage.ports = stage->ports.items;
    if (!LIST_PUSH(draft->pass->stages, stage->stage))
        return FAIL_NO_MEMORY();
    stage->ports.items = NULL;
    stage->stage.parameters.items = NULL;
    if (program->parameter_count > PROGRAM_MAX_PARAMETERS)
        return FAIL(STATUS_INVALID, "one pass of the formula has too many different constants");
    const bool refused = !draft->target->has_float64 && program_uses_type(program, TYPE_F64);
    return refused ? refuse_float64(draft) : STATUS_OK;
}

Status pass_draft_finish(PassDraft *draft)
{
    for (size_t i = 0; i < draft->stages.count; i++) {
        StageDraft *stage = draft->stages.items[i];
        const Value fault = draft_fault_code(&stage->draft);
        if (fault != NO_VALUE)
            pass_draft_watch(draft, stage_fold(stage, FOLD_MAX, SCOPE_TILE, fault, NO_VALUE),
                             WATCH_FAULTS);
    }
    Status status = scalar_draft_finish(&draft->scalars);
    if (draft->failed)
        status = FAIL_NO_MEMORY();
    for (size_t i = 0; i < draft->stages.count; i++) {
        StageDraft *stage = draft->stages.items[i];
        if (status == STATUS_OK)
            status = finish_stage(draft, stage);
        else
            draft_finish(&stage->draft, NULL);
        free_stage_lists(stage);
        free(stage);
    }
    free_stage_lists(&draft->spare);
    builder_discard(&draft->spare.draft.b);
    free(draft->stages.items);
    return status;
}
