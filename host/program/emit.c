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

static bool block_reads(const Program *program, Value opening, Value value)
{
    for (uint64_t i = (uint64_t)opening; i <= program->instructions[opening].immediate; i++) {
        const Value *arguments = program->instructions[i].arguments;
        if (arguments[0] == value || arguments[1] == value || arguments[2] == value)
            return true;
    }
    return false;
}

/* In the loop, each value from before the block is hidden by one that has a single lane's. */
static void open_lane_loop(const Emitter *emitter, Value opening)
{
    const Instruction *steps = emitter->program->instructions;
    SCOPED_TEXT inside = {0};
    for (Value value = 0; value < opening; value++) {
        if (steps[value].op == OP_CONSTANT || !block_reads(emitter->program, opening, value))
            continue;
        const char *type = type_name(steps[value].type);
        text_printf(emitter->source, "v%s lanes%d = " VALUE_NAME ";\n", type, value, value, 0);
        text_printf(&inside, "const v%s " VALUE_NAME " = pop_lane_%s(&lanes%d);\n", type, value, 0,
                    type, value);
    }
    text_printf(emitter->source, "FOR_EACH_LANE {\n%s", text_string(&inside));
    emitter->source->failed |= inside.failed;
}

/* Inner blocks are not skipped, so that compilers see straight code for one lane. */
static void emit_in_lane_loop(const Emitter *emitter, Value value)
{
    const Instruction *step = &emitter->program->instructions[value];
    if (step->op == OP_SELECT_RARE)
        text_printf(emitter->source, "const v%s ", type_name(step->type));
    if (step->op != OP_RARE_BLOCK)
        emit_value(emitter, value, 0);
}

static void close_lane_loop(const Emitter *emitter, Value result)
{
    const Instruction *select = &emitter->program->instructions[result];
    text_printf(emitter->source, "push_lane_%s(&" VALUE_NAME ", ", type_name(select->type), result,
                0);
    emit_arithmetic(emitter, select, 0);
    text_append(emitter->source, ");\n}\n}\n");
}

void emit_instructions(const Emitter *emitter)
{
    Value loop_end = NO_VALUE;
    for (Value i = 0; i < (Value)emitter->program->instruction_count; i++) {
        const Instruction *step = &emitter->program->instructions[i];
        if (i < loop_end) {
            emit_in_lane_loop(emitter, i);
            continue;
        }
        if (i == loop_end) {
            close_lane_loop(emitter, i);
            continue;
        }
        if (step->op == OP_RARE_BLOCK) {
            open_rare_block(emitter, step);
            if (emitter->rare_lanes_take_turns) {
                open_lane_loop(emitter, i);
                loop_end = (Value)step->immediate;
            }
            continue;
        }
        for (int copy = 0; copy < emitter->copies; copy++) {
            if (step->op == OP_STORE || step->op == OP_REDUCE)
                emitter->emit_access(emitter, step, copy);
            else
                emit_value(emitter, i, copy);
        }
        if (step->op == OP_SELECT_RARE)
            text_append(emitter->source, "}\n");
    }
}
