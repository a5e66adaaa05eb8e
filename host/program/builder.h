/* Writes a program. Equal instructions are shared, constants are folded, and what no store or
 * reduction needs is dropped. A failure is remembered until builder_finish, so calls can nest.
 *
 * C leaves the order of a call's arguments open. builder_finish orders instructions by their
 * dependencies alone, so the program does not depend on the compiler that built the library. */
#ifndef OFFLOAD_PROGRAM_BUILDER_H
#define OFFLOAD_PROGRAM_BUILDER_H

#include "program/program.h"

/* Empty when zeroed. */
typedef struct {
    LIST(Instruction) instructions;
    LIST(OperandType) operands;
    Value *table; /* open addressing over `instructions` */
    size_t table_size;
    uint32_t parameter_count;
    enum { BUILDER_OK, BUILDER_NO_MEMORY, BUILDER_TOO_LONG, BUILDER_MISTYPED } failure;
} Builder;

/* Frees the builder whether or not it succeeds. */
Status builder_finish(Builder *builder, Program *program);
void builder_discard(Builder *builder);

Type ir_type(const Builder *builder, Value value);

/* A constant of any type, rounded from `value`. */
Value ir_constant(Builder *builder, Type type, double value);
Value ir_bits(Builder *builder, Type type, uint64_t bits);
Value ir_parameter(Builder *builder, Type type, uint32_t slot);
/* One of the `count` parameters from `first` on. */
Value ir_lookup(Builder *builder, Type type, uint32_t first, uint32_t count, Value index);
/* OP_ROW or OP_COLUMN. */
Value ir_position(Builder *builder, Op op);

/* Returns the new operand's index. */
uint32_t ir_operand(Builder *builder, OperandType operand);
Value ir_load(Builder *builder, uint32_t operand, int part);
Value ir_gather(Builder *builder, uint32_t table, int part, Value place);
/* `second` and `bin` are NO_VALUE where they do not apply. */
void ir_store(Builder *builder, uint32_t operand, Value first, Value second);
void ir_reduce(Builder *builder, uint32_t operand, Value value, Value bin);

/* Any op from OP_ADD to OP_SHIFT_RIGHT_SIGNED that takes two arguments. The bit operations also
 * take floats, in either place, and give the type of `a`. */
Value ir_binary(Builder *builder, Op op, Value a, Value b);
Value ir_sqrt(Builder *builder, Value a);
Value ir_multiply_add(Builder *builder, Value a, Value b, Value c);
/* Both return `a` if it has the type already. */
Value ir_bitcast(Builder *builder, Type type, Value a);
Value ir_convert(Builder *builder, Type type, Value a);
/* The mask may have either width. */
Value ir_select(Builder *builder, Value mask, Value if_set, Value if_clear);
/* The same, for a mask that is seldom set: whatever only `if_set` needs is usually skipped. */
Value ir_select_rare(Builder *builder, Value mask, Value if_set, Value if_clear);

#define IR_BINARY(name, op)                                                                        \
    static inline Value name(Builder *builder, Value a, Value b)                                   \
    {                                                                                              \
        return ir_binary(builder, op, a, b);                                                       \
    }
IR_BINARY(ir_add, OP_ADD)
IR_BINARY(ir_subtract, OP_SUBTRACT)
IR_BINARY(ir_multiply, OP_MULTIPLY)
IR_BINARY(ir_divide, OP_DIVIDE)
IR_BINARY(ir_min, OP_MIN)
IR_BINARY(ir_max, OP_MAX)
IR_BINARY(ir_less, OP_LESS)
IR_BINARY(ir_less_equal, OP_LESS_EQUAL)
IR_BINARY(ir_equal, OP_EQUAL)
IR_BINARY(ir_not_equal, OP_NOT_EQUAL)
IR_BINARY(ir_and, OP_AND)
IR_BINARY(ir_or, OP_OR)
IR_BINARY(ir_xor, OP_XOR)
IR_BINARY(ir_shift_left, OP_SHIFT_LEFT)
IR_BINARY(ir_shift_right, OP_SHIFT_RIGHT)
IR_BINARY(ir_shift_right_signed, OP_SHIFT_RIGHT_SIGNED)
#undef IR_BINARY

/* A constant with the type of `like`. */
static inline Value ir_like(Builder *builder, Value like, double value)
{
    return ir_constant(builder, ir_type(builder, like), value);
}

static inline Value ir_not(Builder *builder, Value mask)
{
    return ir_xor(builder, mask, ir_like(builder, mask, -1));
}

/* Sets the program's instructions: those that its stores and reductions need, each just before its
 * first use so that few values are live at once, with rare work gathered into blocks. */
Status order_instructions(const Instruction *instructions, size_t count, Program *program);

#endif
