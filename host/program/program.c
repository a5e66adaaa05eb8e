#include "program/program.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

_Static_assert(sizeof(Instruction) == 24 && sizeof(OperandType) == 12,
               "programs are hashed as bytes, so their parts must have no padding");

void program_free(Program *program)
{
    free(program->instructions);
    free(program->operands);
    *program = (Program){0};
}

bool program_uses_type(const Program *program, Type type)
{
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        if (program->instructions[i].type == type)
            return true;
    }
    return false;
}

uint64_t program_hash(const Program *program, uint64_t seed)
{
    seed = XXH3_64bits_withSeed(program->instructions,
                                program->instruction_count * sizeof(Instruction),
                                seed + program->parameter_count);
    return XXH3_64bits_withSeed(program->operands, program->operand_count * sizeof(OperandType),
                                seed);
}

const char *op_name(Op op)
{
    static const char *const names[OP_COUNT] = {
        [OP_CONSTANT] = "constant",
        [OP_PARAMETER] = "parameter",
        [OP_LOOKUP] = "lookup",
        [OP_ROW] = "row",
        [OP_COLUMN] = "column",
        [OP_LOAD] = "load",
        [OP_ADD] = "add",
        [OP_SUBTRACT] = "subtract",
        [OP_MULTIPLY] = "multiply",
        [OP_DIVIDE] = "divide",
        [OP_SQRT] = "sqrt",
        [OP_MULTIPLY_ADD] = "multiply_add",
        [OP_MIN] = "min",
        [OP_MAX] = "max",
        [OP_LESS] = "less",
        [OP_LESS_EQUAL] = "less_equal",
        [OP_EQUAL] = "equal",
        [OP_NOT_EQUAL] = "not_equal",
        [OP_AND] = "and",
        [OP_OR] = "or",
        [OP_XOR] = "xor",
        [OP_SHIFT_LEFT] = "shift_left",
        [OP_SHIFT_RIGHT] = "shift_right",
        [OP_SHIFT_RIGHT_SIGNED] = "shift_right_signed",
        [OP_BITCAST] = "bitcast",
        [OP_CONVERT] = "convert",
        [OP_SELECT] = "select",
        [OP_SELECT_RARE] = "select",
        [OP_RARE_BLOCK] = "any",
        [OP_STORE] = "store",
        [OP_REDUCE] = "reduce",
    };
    return names[op];
}

const char *type_name(Type type)
{
    static const char *const names[TYPE_COUNT] = {"f32", "f64", "i32", "i64"};
    return names[type];
}

uint64_t fold_identity(Fold fold, Type type)
{
    if (fold == FOLD_SUM || fold == FOLD_PRODUCT)
        return bits_from_double(type, fold == FOLD_PRODUCT);
    if (type_is_float(type))
        return bits_from_double(type, fold == FOLD_MIN ? INFINITY : -INFINITY);
    const uint64_t sign = (uint64_t)1 << (8 * type_size(type) - 1);
    return fold == FOLD_MIN ? sign - 1 : sign;
}

void evaluate_program(const Program *program, const uint64_t *parameters, uint64_t *values,
                      uint64_t *outputs)
{
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        uint64_t given[3];
        for (int k = 0; k < 3; k++)
            given[k] = step->arguments[k] == NO_VALUE ? 0 : values[step->arguments[k]];
        switch (step->op) {
        case OP_CONSTANT: values[i] = step->immediate; break;
        case OP_PARAMETER:
        case OP_LOOKUP:
            values[i] = bits_wrap(step->type, parameters[step->immediate + given[0]]);
            break;
        case OP_STORE: outputs[step->immediate] = given[0]; break;
        case OP_RARE_BLOCK:
            if (!given[0]) {
                i = (uint32_t)step->immediate;
                values[i] = values[program->instructions[i].arguments[2]];
            }
            break;
        default:
            values[i] =
                evaluate_op(step->op, step->type, program->instructions[step->arguments[0]].type,
                            given[0], given[1], given[2]);
        }
    }
}

static void *copy_of(const void *items, size_t bytes)
{
    void *copy = malloc(bytes + 1);
    return copy && bytes ? memcpy(copy, items, bytes) : copy;
}

Status program_set_add(ProgramSet *set, const Program *program)
{
    const uint64_t hash = program_hash(program, 0);
    for (size_t i = 0; i < set->count; i++) {
        if (program_hash(&set->items[i], 0) == hash)
            return STATUS_OK;
    }
    Program copy = *program;
    copy.instructions = copy_of(copy.instructions, copy.instruction_count * sizeof(Instruction));
    copy.operands = copy_of(copy.operands, copy.operand_count * sizeof(OperandType));
    if (copy.instructions && copy.operands && LIST_PUSH(*set, copy))
        return STATUS_OK;
    program_free(&copy);
    return FAIL_NO_MEMORY();
}

void program_set_free(ProgramSet *set)
{
    for (size_t i = 0; i < set->count; i++)
        program_free(&set->items[i]);
    free(set->items);
    *set = (ProgramSet){0};
}

/* What making a random element's bits costs, in instructions. */
#define GENERATING_COST 40

uint64_t program_cost(const Program *program)
{
    uint64_t cost = 0;
    for (uint64_t i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        cost += step->op > OP_PARAMETER && step->op != OP_BITCAST;
        if (step->op == OP_LOAD && program->operands[step->immediate].role == ROLE_RANDOM)
            cost += GENERATING_COST;
        if (step->op == OP_RARE_BLOCK)
            i = step->immediate;
    }
    return cost;
}
