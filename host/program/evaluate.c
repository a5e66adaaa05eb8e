#include "program/evaluate.h"

#include <math.h>
#include <string.h>

static uint64_t convert(Type type, Type from, uint64_t bits)
{
    if (type_is_float(from) || type == TYPE_F64)
        return bits_from_double(type, bits_to_double(from, bits));
    const int64_t value = bits_to_signed(from, bits);
    return type == TYPE_F32 ? bits_from_float((float)value) : bits_wrap(type, (uint64_t)value);
}

static uint64_t mask(Type type, bool set)
{
    return bits_wrap(type, set ? UINT64_MAX : 0);
}

/* Float32 goes through double, which is wide enough that rounding twice changes nothing. */
static uint64_t evaluate_float(Op op, Type type, uint64_t a, uint64_t b)
{
    const double x = bits_to_double(type, a), y = bits_to_double(type, b);
    switch (op) {
    case OP_ADD: return bits_from_double(type, x + y);
    case OP_SUBTRACT: return bits_from_double(type, x - y);
    case OP_MULTIPLY: return bits_from_double(type, x * y);
    case OP_DIVIDE: return bits_from_double(type, x / y);
    case OP_SQRT: return bits_from_double(type, sqrt(x));
    case OP_MIN: return x < y ? a : b;
    case OP_MAX: return x > y ? a : b;
    case OP_LESS: return mask(type, x < y);
    case OP_LESS_EQUAL: return mask(type, x <= y);
    case OP_EQUAL: return mask(type, x == y);
    default: return mask(type, x != y);
    }
}

static uint64_t evaluate_integer(Op op, Type type, uint64_t a, uint64_t b)
{
    const int64_t x = bits_to_signed(type, a), y = bits_to_signed(type, b);
    const unsigned shift = (unsigned)(b & (8 * type_size(type) - 1));
    switch (op) {
    case OP_ADD: return bits_wrap(type, a + b);
    case OP_SUBTRACT: return bits_wrap(type, a - b);
    case OP_MULTIPLY: return bits_wrap(type, a * b);
    case OP_MIN: return x < y ? a : b;
    case OP_MAX: return x > y ? a : b;
    case OP_LESS: return mask(type, x < y);
    case OP_LESS_EQUAL: return mask(type, x <= y);
    case OP_EQUAL: return mask(type, x == y);
    case OP_NOT_EQUAL: return mask(type, x != y);
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_SHIFT_LEFT: return bits_wrap(type, a << shift);
    case OP_SHIFT_RIGHT: return a >> shift;
    default: return bits_wrap(type, (uint64_t)(x >> shift));
    }
}

uint64_t evaluate_op(Op op, Type type, Type from, uint64_t a, uint64_t b, uint64_t c)
{
    switch (op) {
    case OP_BITCAST: return a;
    case OP_CONVERT: return convert(type, from, a);
    case OP_SELECT:
    case OP_SELECT_RARE: return a ? b : c;
    case OP_MULTIPLY_ADD:
        return evaluate_float(OP_ADD, type, evaluate_float(OP_MULTIPLY, type, a, b), c);
    default:
        return type_is_float(from) ? evaluate_float(op, from, a, b)
                                   : evaluate_integer(op, from, a, b);
    }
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
