#include "program/emit.h"

#include <inttypes.h>

static void emit_arithmetic(const Emitter *emitter, const Instruction *step, int copy)
{
    const bool selects = step->op == OP_SELECT || step->op == OP_SELECT_RARE;
    const Type from = emitter->program->instructions[step->arguments[selects]].type;
    text_append(emitter->source, op_name(step->op));
    if (step->op == OP_BITCAST || step->op == OP_CONVERT)
        text_printf(emitter->source, "_%s", type_name(step->type));
    text_printf(emitter->source, "_%s(", type_name(from));
    for (int k = 0; k < 3 && step->arguments[k] != NO_VALUE; k++)
        text_printf(emitter->source, "%s" VALUE_NAME, k ? ", " : "", step->arguments[k], copy);
    text_append(emitter->source, ")");
}

static void emit_value(const Emitter *emitter, Value value, int copy)
{
    const Instruction *step = &emitter->program->instructions[value];
    if (step->op != OP_SELECT_RARE)
        text_printf(emitter->source, "const v%s ", type_name(step->type));
    text_printf(emitter->source, VALUE_NAME " = ", value, copy);
    if (step->op == OP_CONSTANT && copy > 0)
        text_printf(emitter->source, VALUE_NAME, value, 0);
    else if (step->op == OP_CONSTANT)
        text_printf(emitter->source, "constant_%s(0x%" PRIx64 "%s)", type_name(step->type),
                    step->immediate, type_size(step->type) == 8 ? "UL" : "U");
    else if (step->op <= OP_LOAD)
        emitter->emit_access(emitter, step, copy);
    else
        emit_arithmetic(emitter, step, copy);
    text_append(emitter->source, ";\n");
}

/* The block's select starts out as its usual value, and is assigned again inside. */
static void open_rare_block(const Emitter *emitter, const Instruction *step)
{
    const Value result = (Value)step->immediate;
    const Instruction *select = &emitter->program->instructions[result];
    for (int copy = 0; copy < emitter->copies; copy++) {
        text_printf(emitter->source, "v%s " VALUE_NAME " = " VALUE_NAME ";\n",
                    type_name(select->type), result, copy, select->arguments[2], copy);
    }
    text_printf(emitter->source, "if (any_%s(", type_name(step->type));
    for (int copy = 0; copy < emitter->copies; copy++)
        text_printf(emitter->source, "%s" VALUE_NAME, copy ? " | " : "", step->arguments[0], copy);
    text_append(emitter->source, ")) {\n");
}

void emit_instructions(const Emitter *emitter)
{
    for (uint32_t i = 0; i < emitter->program->instruction_count; i++) {
        const Instruction *step = &emitter->program->instructions[i];
        if (step->op == OP_RARE_BLOCK) {
            open_rare_block(emitter, step);
            continue;
        }
        for (int copy = 0; copy < emitter->copies; copy++) {
            if (step->op == OP_STORE || step->op == OP_REDUCE)
                emitter->emit_access(emitter, step, copy);
            else
                emit_value(emitter, (Value)i, copy);
        }
        if (step->op == OP_SELECT_RARE)
            text_append(emitter->source, "}\n");
    }
}
