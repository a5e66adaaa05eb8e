#include "program/builder.h"

#include <stdlib.h>
#include <xxhash.h>

#define MAX_INSTRUCTIONS 100000

static Instruction instruction(Op op, Type type, Value a, Value b, Value c)
{
    return (Instruction){.op = (uint8_t)op, .type = (uint8_t)type, .arguments = {a, b, c}};
}

/* The slot that holds this instruction, or the empty one where it belongs. */
static Value *find_slot(const Builder *builder, const Instruction *wanted)
{
    const size_t mask = builder->table_size - 1;
    size_t slot = XXH3_64bits(wanted, sizeof *wanted) & mask;
    while (builder->table[slot] != NO_VALUE &&
           memcmp(&builder->instructions.items[builder->table[slot]], wanted, sizeof *wanted) != 0)
        slot = (slot + 1) & mask;
    return &builder->table[slot];
}

static bool grow_table(Builder *builder)
{
    const size_t size = max_u64(128, 2 * builder->table_size);
    Value *table = malloc(size * sizeof *table);
    if (!table)
        return false;
    memset(table, 0xff, size * sizeof *table);
    free(builder->table);
    builder->table = table;
    builder->table_size = size;
    for (size_t i = 0; i < builder->instructions.count; i++)
        *find_slot(builder, &builder->instructions.items[i]) = (Value)i;
    return true;
}

static Value give_up(Builder *builder, int failure)
{
    if (!builder->failure)
        builder->failure = failure;
    return 0;
}

static Value intern(Builder *builder, Instruction wanted)
{
    if (builder->failure)
        return 0;
    if (builder->instructions.count >= MAX_INSTRUCTIONS)
        return give_up(builder, BUILDER_TOO_LONG);
    if (2 * builder->instructions.count >= builder->table_size && !grow_table(builder))
        return give_up(builder, BUILDER_NO_MEMORY);
    Value *slot = find_slot(builder, &wanted);
    if (*slot == NO_VALUE) {
        if (!LIST_PUSH(builder->instructions, wanted))
            return give_up(builder, BUILDER_NO_MEMORY);
        *slot = (Value)builder->instructions.count - 1;
    }
    return *slot;
}

static Value with_immediate(Builder *builder, Instruction wanted, uint64_t immediate)
{
    wanted.immediate = immediate;
    return intern(builder, wanted);
}

static const Instruction *definition(const Builder *builder, Value value)
{
    static const Instruction after_failure = {.op = OP_PARAMETER};
    return builder->failure ? &after_failure : &builder->instructions.items[value];
}

/* Adds arithmetic, or its result where every argument is a constant. */
static Value compute(Builder *builder, Op op, Type type, Value a, Value b, Value c)
{
    const Instruction wanted = instruction(op, type, a, b, c);
    uint64_t bits[3] = {0};
    for (int k = 0; k < 3 && wanted.arguments[k] != NO_VALUE; k++) {
        const Instruction *argument = definition(builder, wanted.arguments[k]);
        if (argument->op != OP_CONSTANT)
            return intern(builder, wanted);
        bits[k] = argument->immediate;
    }
    return ir_bits(builder, type,
                   evaluate_op(op, type, ir_type(builder, a), bits[0], bits[1], bits[2]));
}

static void require(Builder *builder, bool well_typed)
{
    if (!well_typed)
        give_up(builder, BUILDER_MISTYPED);
}

Type ir_type(const Builder *builder, Value value)
{
    return definition(builder, value)->type;
}

Value ir_bits(Builder *builder, Type type, uint64_t bits)
{
    return with_immediate(builder, instruction(OP_CONSTANT, type, NO_VALUE, NO_VALUE, NO_VALUE),
                          type_size(type) == 8 ? bits : (uint32_t)bits);
}

Value ir_constant(Builder *builder, Type type, double value)
{
    return ir_bits(builder, type, bits_from_double(type, value));
}

static void use_parameters(Builder *builder, uint32_t first, uint32_t count)
{
    builder->parameter_count = (uint32_t)max_u64(builder->parameter_count, first + count);
}

Value ir_parameter(Builder *builder, Type type, uint32_t slot)
{
    use_parameters(builder, slot, 1);
    return with_immediate(builder, instruction(OP_PARAMETER, type, NO_VALUE, NO_VALUE, NO_VALUE),
                          slot);
}

Value ir_lookup(Builder *builder, Type type, uint32_t first, uint32_t count, Value index)
{
    require(builder, ir_type(builder, index) == TYPE_I32);
    use_parameters(builder, first, count);
    return with_immediate(builder, instruction(OP_LOOKUP, type, index, NO_VALUE, NO_VALUE), first);
}

Value ir_position(Builder *builder, Op op)
{
    return intern(builder, instruction(op, TYPE_I32, NO_VALUE, NO_VALUE, NO_VALUE));
}

uint32_t ir_operand(Builder *builder, OperandType operand)
{
    if (builder->operands.count >= PROGRAM_MAX_OPERANDS)
        return (uint32_t)give_up(builder, BUILDER_TOO_LONG);
    if (!LIST_PUSH(builder->operands, operand))
        return (uint32_t)give_up(builder, BUILDER_NO_MEMORY);
    return (uint32_t)builder->operands.count - 1;
}

static Value access_operand(Builder *builder, Op op, uint32_t operand, int part, Value a, Value b)
{
    if (builder->failure)
        return 0;
    Instruction wanted = instruction(op, builder->operands.items[operand].type, a, b, NO_VALUE);
    wanted.part = (uint16_t)part;
    require(builder,
            a == NO_VALUE || ir_type(builder, a) == (op == OP_LOAD ? TYPE_I32 : wanted.type));
    return with_immediate(builder, wanted, operand);
}

Value ir_load(Builder *builder, uint32_t operand, int part)
{
    return access_operand(builder, OP_LOAD, operand, part, NO_VALUE, NO_VALUE);
}

Value ir_gather(Builder *builder, uint32_t table, int part, Value place)
{
    return access_operand(builder, OP_LOAD, table, part, place, NO_VALUE);
}

void ir_store(Builder *builder, uint32_t operand, Value first, Value second)
{
    access_operand(builder, OP_STORE, operand, 0, first, second);
}

void ir_reduce(Builder *builder, uint32_t operand, Value value, Value bin)
{
    access_operand(builder, OP_REDUCE, operand, 0, value, bin);
}

Value ir_binary(Builder *builder, Op op, Value a, Value b)
{
    const Type type = ir_type(builder, a), integer = type_integer(type);
    if (op >= OP_AND) {
        const Value left = ir_bitcast(builder, integer, a), right = ir_bitcast(builder, integer, b);
        return ir_bitcast(builder, type, compute(builder, op, integer, left, right, NO_VALUE));
    }
    require(builder, ir_type(builder, b) == type && (op != OP_DIVIDE || type_is_float(type)));
    return compute(builder, op, op >= OP_LESS ? integer : type, a, b, NO_VALUE);
}

Value ir_sqrt(Builder *builder, Value a)
{
    require(builder, type_is_float(ir_type(builder, a)));
    return compute(builder, OP_SQRT, ir_type(builder, a), a, NO_VALUE, NO_VALUE);
}

Value ir_multiply_add(Builder *builder, Value a, Value b, Value c)
{
    const Type type = ir_type(builder, a);
    require(builder,
            type_is_float(type) && ir_type(builder, b) == type && ir_type(builder, c) == type);
    return compute(builder, OP_MULTIPLY_ADD, type, a, b, c);
}

Value ir_bitcast(Builder *builder, Type type, Value a)
{
    const Instruction *source = definition(builder, a);
    if (source->type == type)
        return a;
    require(builder, type_size(source->type) == type_size(type));
    if (source->op == OP_BITCAST)
        return source->arguments[0];
    return compute(builder, OP_BITCAST, type, a, NO_VALUE, NO_VALUE);
}

Value ir_convert(Builder *builder, Type type, Value a)
{
    if (ir_type(builder, a) == type)
        return a;
    return compute(builder, OP_CONVERT, type, a, NO_VALUE, NO_VALUE);
}

static Value select_with(Builder *builder, Op op, Value mask, Value if_set, Value if_clear)
{
    const Type type = ir_type(builder, if_set);
    require(builder, !type_is_float(ir_type(builder, mask)) && ir_type(builder, if_clear) == type);
    if (if_set == if_clear)
        return if_set;
    if (definition(builder, mask)->op == OP_CONSTANT)
        return definition(builder, mask)->immediate ? if_set : if_clear;
    mask = ir_convert(builder, type_integer(type), mask);
    return intern(builder, instruction(op, type, mask, if_set, if_clear));
}

Value ir_select(Builder *builder, Value mask, Value if_set, Value if_clear)
{
    return select_with(builder, OP_SELECT, mask, if_set, if_clear);
}

Value ir_select_rare(Builder *builder, Value mask, Value if_set, Value if_clear)
{
    return select_with(builder, OP_SELECT_RARE, mask, if_set, if_clear);
}

void builder_discard(Builder *builder)
{
    free(builder->instructions.items);
    free(builder->operands.items);
    free(builder->table);
    *builder = (Builder){0};
}

static Status builder_status(const Builder *builder)
{
    switch (builder->failure) {
    case BUILDER_OK: return STATUS_OK;
    case BUILDER_NO_MEMORY: return FAIL_NO_MEMORY();
    case BUILDER_TOO_LONG:
        return FAIL(STATUS_INVALID,
                    "one pass of the formula needs over %d operations or %d arrays, reductions and "
                    "constants; split it into two jobs, and save the arrays between them",
                    MAX_INSTRUCTIONS, PROGRAM_MAX_OPERANDS);
    default: return FAIL(STATUS_FAILED, "internal error: a kernel mixes types");
    }
}

Status builder_finish(Builder *builder, Program *program)
{
    *program = (Program){0};
    Status status = builder_status(builder);
    if (status == STATUS_OK)
        status =
            order_instructions(builder->instructions.items, builder->instructions.count, program);
    if (status == STATUS_OK) {
        program->operands = builder->operands.items;
        program->operand_count = (uint32_t)builder->operands.count;
        program->parameter_count = builder->parameter_count;
        builder->operands.items = NULL;
    }
    builder_discard(builder);
    return status;
}
