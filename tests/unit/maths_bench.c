#include "maths_bench.h"

#include "program/program.h"
#include "suite.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

const Arithmetic arithmetics[ARITHMETICS] = {
    {.name = "plain"},
    {.name = "fused", .fuses = true},
    {.name = "flushing", .flushes = true},
    {.name = "sloppy", .fuses = true, .sloppy = true},
};

static void store_result(Builder *b, Value value)
{
    const Type type = ir_type(b, value);
    const OperandType output = {.role = ROLE_OUTPUT,
                                .type = (uint8_t)type,
                                .part_size = (uint8_t)type_size(type),
                                .parts = 1,
                                .row_index = NO_OPERAND};
    ir_store(b, ir_operand(b, output), value, NO_VALUE);
}

MathsBench bench_open(MathsFunction function, Type type)
{
    Builder b = {0};
    const Complex z = {ir_parameter(&b, type, 0), ir_parameter(&b, type, 1)};
    const Complex w = {ir_parameter(&b, type, 2), ir_parameter(&b, type, 3)};
    if (function.unary) {
        store_result(&b, function.unary(&b, z.re));
    } else if (function.binary) {
        store_result(&b, function.binary(&b, z.re, z.im));
    } else {
        const Complex result = function.complex_unary ? function.complex_unary(&b, z)
                                                      : function.complex_binary(&b, z, w);
        store_result(&b, result.re);
        store_result(&b, result.im);
    }
    MathsBench bench = {.type = type, .arithmetic = &arithmetics[ARITHMETIC_PLAIN]};
    CU_ASSERT_FATAL(builder_finish(&b, &bench.program) == STATUS_OK);
    CU_ASSERT(type_size(type) == 8 || !(program_uses_type(&bench.program, TYPE_F64) ||
                                        program_uses_type(&bench.program, TYPE_I64)));
    bench.values = calloc(bench.program.instruction_count, sizeof *bench.values);
    CU_ASSERT_PTR_NOT_NULL_FATAL(bench.values);
    return bench;
}

void bench_close(MathsBench *bench)
{
    program_free(&bench->program);
    free(bench->values);
}

static uint64_t flushed(Type type, uint64_t bits)
{
    const double value = bits_to_double(type, bits);
    return is_subnormal_in(type, value) ? bits_from_double(type, copysign(0, value)) : bits;
}

static uint64_t fused(Type type, const uint64_t given[3])
{
    const double x = bits_to_double(type, given[0]), y = bits_to_double(type, given[1]);
    const double z = bits_to_double(type, given[2]);
    return bits_from_double(type,
                            type == TYPE_F32 ? fmaf((float)x, (float)y, (float)z) : fma(x, y, z));
}

/* Two places either side of the rounded result are 2.5 from the true one. */
static uint64_t nudged(Type type, uint64_t bits)
{
    const uint64_t moved = bits + sample_bits() % 5 - 2;
    const double before = bits_to_double(type, bits), after = bits_to_double(type, moved);
    return isnormal(before) && isnormal(after) ? moved : bits;
}

static bool is_out_of_range(const Instruction *step, Type from, const uint64_t given[3])
{
    const size_t bits = 8 * type_size(step->type);
    if (step->op >= OP_SHIFT_LEFT && step->op <= OP_SHIFT_RIGHT_SIGNED)
        return given[1] >= bits;
    return step->op == OP_CONVERT && type_is_float(from) && !type_is_float(step->type) &&
           !(fabs(bits_to_double(from, given[0])) < ldexp(1, (int)bits - 1));
}

static uint64_t compute(const Arithmetic *arithmetic, const Instruction *step, Type from,
                        uint64_t given[3])
{
    if (is_out_of_range(step, from, given))
        return sample_bits() >> (64 - 8 * type_size(step->type));
    const bool flushes = arithmetic->flushes && type_is_float(from) && step->op <= OP_NOT_EQUAL;
    for (int k = 0; flushes && k < 3; k++)
        given[k] = flushed(from, given[k]);
    if (step->op == OP_MULTIPLY_ADD && flushes) {
        given[0] = flushed(from, evaluate_op(OP_MULTIPLY, from, from, given[0], given[1], 0));
        given[1] = bits_from_double(from, 1);
    }
    uint64_t result = step->op == OP_MULTIPLY_ADD && arithmetic->fuses
                          ? fused(from, given)
                          : evaluate_op(step->op, step->type, from, given[0], given[1], given[2]);
    if (arithmetic->sloppy && (step->op == OP_DIVIDE || step->op == OP_SQRT))
        result = nudged(from, result);
    return flushes && type_is_float(step->type) ? flushed(from, result) : result;
}

void bench_run_bits(MathsBench *bench, const uint64_t arguments[4], uint64_t results[2])
{
    const Instruction *steps = bench->program.instructions;
    uint64_t *values = bench->values;
    bench->steps = 0;
    for (uint32_t i = 0; i < bench->program.instruction_count; i++) {
        const Instruction *step = &steps[i];
        uint64_t given[3];
        for (int k = 0; k < 3; k++)
            given[k] = step->arguments[k] == NO_VALUE ? 0 : values[step->arguments[k]];
        switch (step->op) {
        case OP_CONSTANT: values[i] = step->immediate; break;
        case OP_PARAMETER: values[i] = arguments[step->immediate]; break;
        case OP_STORE: results[step->immediate] = given[0]; break;
        case OP_RARE_BLOCK:
            if (!given[0]) {
                i = (uint32_t)step->immediate;
                values[i] = values[steps[i].arguments[2]];
            }
            break;
        default:
            values[i] = compute(bench->arithmetic, step, steps[step->arguments[0]].type, given);
            bench->steps += step->op != OP_BITCAST;
        }
    }
}

void bench_run(MathsBench *bench, const double arguments[4], double results[2])
{
    uint64_t given[4], bits[2] = {0};
    for (int k = 0; k < 4; k++)
        given[k] = bits_from_double(bench->type, arguments[k]);
    bench_run_bits(bench, given, bits);
    for (uint32_t k = 0; k < bench->program.operand_count; k++)
        results[k] = bits_to_double(bench->program.operands[k].type, bits[k]);
}

double bench_real(MathsBench *bench, double x, double y)
{
    double results[2] = {0};
    bench_run(bench, (double[4]){x, y}, results);
    return results[0];
}

static double smallest_normal(Type type)
{
    return type == TYPE_F32 ? FLT_MIN : DBL_MIN;
}

static double epsilon(Type type)
{
    return type == TYPE_F32 ? FLT_EPSILON : DBL_EPSILON;
}

double rounded_to(Type type, long double value)
{
    return type == TYPE_F32 ? (float)value : (double)value;
}

bool is_subnormal_in(Type type, long double value)
{
    return value != 0 && fabsl(value) < smallest_normal(type);
}

long double last_place(Type type, long double value)
{
    return ldexpl(epsilon(type), ilogbl(fmaxl(fabsl(value), smallest_normal(type))));
}

bool same_float(double x, double y)
{
    return isnan(x) ? isnan(y) : x == y && !signbit(x) == !signbit(y);
}

uint64_t sample_bits(void)
{
    static unsigned short state[3] = {1, 2, 3};
    const uint64_t high = (uint32_t)jrand48(state);
    return high << 32 | (uint32_t)jrand48(state);
}

static double sample_unit(void)
{
    return (double)(sample_bits() >> 11) * 0x1p-53;
}

double sample_between(Type type, double low, double high)
{
    return rounded_to(type, low + (long double)(high - low) * sample_unit());
}

static long double sample_magnitude(Type type)
{
    const double digits = -log2(epsilon(type)), range = -log2(smallest_normal(type)) + digits;
    switch (sample_bits() % 8) {
    case 0:
    case 1: return bits_to_double(type, sample_bits());
    case 2: return exp2(sample_between(TYPE_F64, -30, 30));
    case 3: return 1 + sample_between(type, -1, 1) * exp2(-digits * sample_unit());
    case 4: return floor(exp2(25 * sample_unit())) * M_PI_2l;
    case 5: return range * sample_unit();
    case 6: return 8 * sample_unit();
    default: return sample_unit();
    }
}

double sample_anywhere(Type type)
{
    double magnitude;
    do
        magnitude = rounded_to(type, sample_magnitude(type));
    while (!isfinite(magnitude));
    return sample_bits() % 2 ? magnitude : -magnitude;
}

double special_value(Type type, int index)
{
    const double tiny = smallest_normal(type), largest = type == TYPE_F32 ? FLT_MAX : DBL_MAX;
    const double magnitudes[] = {0,    tiny * epsilon(type),  tiny,    0.5,      1,  2, 2.5, 3,
                                 1000, 1 / epsilon(type) + 1, largest, INFINITY, NAN};
    return index % 2 ? -magnitudes[index / 2] : magnitudes[index / 2];
}
