/* The walk over nodes that all programs share, and the host's scalar programs. */
#include "schedule/lower.h"

#include <stdlib.h>
#include <string.h>

/* For each node, `size` bytes that read as -1. */
static void *node_table(const Graph *graph, size_t size)
{
    void *table = malloc(graph->nodes.count * size);
    return table ? memset(table, 0xff, graph->nodes.count * size) : NULL;
}

/* Earlier nodes have higher codes, since later faults may only follow from theirs. */
int32_t schedule_fault_code(NodeId id, Fault fault)
{
    return (GRAPH_MAX_NODES - id) * FAULT_KINDS + (int32_t)fault;
}

Status schedule_report_fault(const Schedule *schedule, int64_t code)
{
    const int64_t id = GRAPH_MAX_NODES - code / FAULT_KINDS;
    if (id < 0 || id >= (int64_t)schedule->graph->nodes.count)
        return FAIL(STATUS_FAILED, "the device returned damaged results; run offload selftest");
    return node_report_fault(schedule->graph, graph_node(schedule->graph, (NodeId)id),
                             (Fault)(code % FAULT_KINDS));
}

bool draft_start(Draft *draft, const Graph *graph, const NodeArray *arrays)
{
    *draft =
        (Draft){.graph = graph, .arrays = arrays, .numbers = node_table(graph, sizeof(Number))};
    draft->b.failure = draft->numbers ? BUILDER_OK : BUILDER_NO_MEMORY;
    return draft->numbers != NULL;
}

static Number compute(Draft *draft, NodeId id)
{
    const Node *node = graph_node(draft->graph, id);
    Number arguments[NODE_ARGUMENTS] = {{0}};
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++)
        arguments[k] = draft_lower(draft, node->arguments[k]);
    Faults faults = NO_FAULTS;
    const Number number =
        node_lower(draft->graph, node, &draft->b, arguments, !draft->lacks_float64, &faults);
    for (Fault fault = FAULT_KINDS; fault-- > 0;) {
        if (faults.masks[fault] != NO_VALUE &&
            !LIST_PUSH(draft->faults,
                       (FaultMask){faults.masks[fault], schedule_fault_code(node->origin, fault)}))
            draft->b.failure = BUILDER_NO_MEMORY;
    }
    return number;
}

Number draft_lower(Draft *draft, NodeId id)
{
    if (draft->b.failure)
        return (Number){0, 0};
    if (draft->numbers[id].re == NO_VALUE) {
        Number number;
        if (!draft->fetch(draft, id, &number))
            number = compute(draft, id);
        draft->numbers[id] = number;
    }
    return draft->numbers[id];
}

Value draft_fault_code(Draft *draft)
{
    if (!draft->faults.count)
        return NO_VALUE;
    Builder *b = &draft->b;
    const Type type = ir_type(b, draft->faults.items->mask);
    Value code = ir_bits(b, type, 0);
    for (size_t i = draft->faults.count; i-- > 0;) {
        const FaultMask *fault = &draft->faults.items[i];
        code = ir_select(b, fault->mask, ir_constant(b, type, fault->code), code);
    }
    return code;
}

Status draft_finish(Draft *draft, Program *program)
{
    free(draft->faults.items);
    free(draft->numbers);
    if (program)
        return builder_finish(&draft->b, program);
    builder_discard(&draft->b);
    return STATUS_OK;
}

static Number read_source(ScalarDraft *scalars, size_t array, OperandType type)
{
    Builder *b = &scalars->draft.b;
    const uint32_t slot = 2 * (uint32_t)scalars->scalars->sources.count;
    if (!LIST_PUSH(scalars->scalars->sources, (ScalarSource){array, type}))
        b->failure = BUILDER_NO_MEMORY;
    return (Number){ir_parameter(b, type.type, slot),
                    type.parts == 2 ? ir_parameter(b, type.type, slot + 1) : NO_VALUE};
}

static Number read_input(ScalarDraft *scalars, size_t index)
{
    Builder *b = &scalars->draft.b;
    const InputType *input = &scalars->draft.graph->inputs[index];
    double figures[3];
    Value scale[3];
    input_scale(input, figures);
    for (int i = 0; i < 3; i++)
        scale[i] = ir_constant(b, type_float(number_type(input->dtype)), figures[i]);
    return input_decode(b, input, read_source(scalars, index, input_operand(input, ROLE_INPUT)),
                        scale);
}

static bool fetch_scalar(Draft *draft, NodeId id, Number *number)
{
    ScalarDraft *scalars = (ScalarDraft *)draft;
    const Node *node = graph_node(draft->graph, id);
    switch (node->kind) {
    case NODE_LITERAL: *number = number_from_literal(&draft->b, &node->literal); return true;
    case NODE_INPUT: *number = read_input(scalars, node->input); return true;
    case NODE_REDUCTION:
    case NODE_STORED:
        *number =
            read_source(scalars, draft->arrays[id].array, dtype_operand(node->dtype, ROLE_INPUT));
        *number = number_decode(&draft->b, node_type(node), *number);
        return true;
    default: return false;
    }
}

bool scalar_draft_start(ScalarDraft *draft, const Graph *graph, const NodeArray *arrays,
                        ScalarProgram *scalars)
{
    draft_start(&draft->draft, graph, arrays);
    draft->draft.fetch = fetch_scalar;
    draft->scalars = scalars;
    draft->outputs = node_table(graph, sizeof *draft->outputs);
    if (!draft->outputs)
        draft->draft.b.failure = BUILDER_NO_MEMORY;
    return !draft->draft.b.failure;
}

uint32_t scalar_draft_output(ScalarDraft *draft, NodeId id)
{
    Builder *b = &draft->draft.b;
    if (b->failure)
        return 0;
    if (draft->outputs[id] < 0) {
        const Node *node = graph_node(draft->draft.graph, id);
        const DType dtype = node->dtype;
        const Number parts = number_encode(b, node_type(node), draft_lower(&draft->draft, id));
        OperandType part = dtype_operand(dtype, ROLE_OUTPUT);
        part.parts = 1;
        draft->outputs[id] = (int32_t)ir_operand(b, part);
        ir_store(b, (uint32_t)draft->outputs[id], parts.re, NO_VALUE);
        if (dtype_is_complex(dtype))
            ir_store(b, ir_operand(b, part), parts.im, NO_VALUE);
    }
    return (uint32_t)draft->outputs[id];
}

Status scalar_draft_finish(ScalarDraft *draft)
{
    Builder *b = &draft->draft.b;
    const Value fault = draft_fault_code(&draft->draft);
    draft->scalars->can_fault = fault != NO_VALUE;
    if (fault != NO_VALUE)
        ir_store(b, ir_operand(b, dtype_operand(DTYPE_INT64, ROLE_OUTPUT)),
                 ir_convert(b, TYPE_I64, fault), NO_VALUE);
    free(draft->outputs);
    return draft_finish(&draft->draft, &draft->scalars->program);
}
