#include "program/bytecode_passes.h"

#include "program/builder.h"

#include <stdlib.h>

#define SEARCH_DEPTH 4
#define ANY_VALUE 31

static uint64_t bits_of_constant(uint32_t bits)
{
    return ANY_VALUE - (uint64_t)__builtin_clrsb((int32_t)bits);
}

/* Argument b, or 0 if it is not a constant. */
static uint32_t constant_argument(const Program *program, const Instruction *step)
{
    const Instruction *b = &program->instructions[step->arguments[1]];
    return b->op == OP_CONSTANT ? (uint32_t)b->immediate : 0;
}

/* An n for which the I32 value lies in [-2^n, 2^n), from the last few instructions that make it. */
static uint64_t magnitude_bits(const Program *program, Value value, int depth)
{
    const Instruction *step = &program->instructions[value];
    switch (depth ? step->op : OP_COUNT) {
    case OP_CONSTANT: return bits_of_constant((uint32_t)step->immediate);
    case OP_LOAD:
        return min_u64(8 * (uint64_t)program->operands[step->immediate].part_size, ANY_VALUE);
    case OP_AND: {
        const uint32_t mask = constant_argument(program, step);
        return (int32_t)mask > 0 ? bits_of_constant(mask) : ANY_VALUE;
    }
    case OP_SHIFT_RIGHT: return min_u64(32 - constant_argument(program, step) % 32, ANY_VALUE);
    case OP_SHIFT_RIGHT_SIGNED: return ANY_VALUE - constant_argument(program, step) % 32;
    case OP_ADD:
    case OP_SUBTRACT:
        return 1 + max_u64(magnitude_bits(program, step->arguments[0], depth - 1),
                           magnitude_bits(program, step->arguments[1], depth - 1));
    default: return ANY_VALUE;
    }
}

/* Each instruction is written out again, as itself or in a better form that reads past some of its
 * arguments. Ordering then drops what is no longer read, and forms the rare blocks anew. */

/* For a conversion: two constants, two sums and a bit cast. */
#define MOST_WRITTEN_FOR_ONE 5
/* Whole numbers of up to this many bits and a sign are the low bits of 1.5 * 2^23 plus themselves.
 */
#define SMALL_BITS 22

typedef struct {
    const Program *program;
    uint32_t *uses;
    Value *copies; /* where each of the program's values is among those written */
    Instruction *written;
    Value count;
    uint32_t raw_loads[PROGRAM_MAX_OPERANDS]; /* that serve anything but a uniform value */
} Fuser;

/* A value of the program, or a product of two, with a sign. */
typedef struct {
    Value first, second; /* `second` is NO_VALUE unless it is a product */
    bool negative;
} Term;

/* Whose negations move into a term's sign: none, the term's own, or its factors' too. */
typedef enum { REACH_NONE, REACH_TERM, REACH_FACTORS } Reach;

static const Instruction *definition(const Fuser *fuser, Value value)
{
    return &fuser->program->instructions[value];
}

static uint64_t sign_bit(Type type)
{
    return (uint64_t)1 << (8 * type_size(type) - 1);
}

static bool is_constant(const Fuser *fuser, Value value)
{
    return value != NO_VALUE && definition(fuser, value)->op == OP_CONSTANT;
}

static bool has_bits(const Fuser *fuser, Value value, uint64_t bits)
{
    return is_constant(fuser, value) && definition(fuser, value)->immediate == bits;
}

static Value append(Fuser *fuser, Instruction step)
{
    fuser->written[fuser->count] = step;
    return fuser->count++;
}

/* The arguments are values that have been written. */
static Value write_arithmetic(Fuser *fuser, int op, Type type, Value a, Value b, Value c)
{
    return append(fuser,
                  (Instruction){.op = (uint8_t)op, .type = (uint8_t)type, .arguments = {a, b, c}});
}

static Value write_copy(Fuser *fuser, Instruction step)
{
    for (int k = 0; k < 3 && step.arguments[k] != NO_VALUE; k++)
        step.arguments[k] = fuser->copies[step.arguments[k]];
    return append(fuser, step);
}

/* Argument 0, if it is the result of `op` and nothing else reads it. */
static const Instruction *sole_source(const Fuser *fuser, const Instruction *step, Op op)
{
    const Value value = step->arguments[0];
    return definition(fuser, value)->op == op && fuser->uses[value] == 1 ? definition(fuser, value)
                                                                         : NULL;
}

/* The random load whose top bits this instruction scales to [0, 1), if it serves nothing else. */
static const Instruction *uniform_source(const Fuser *fuser, const Instruction *step)
{
    const bool wide = step->type == TYPE_F64;
    if (step->op != OP_MULTIPLY || !type_is_float(step->type) ||
        !has_bits(fuser, step->arguments[1],
                  bits_from_double(step->type, wide ? 0x1p-53 : 0x1p-24)))
        return NULL;
    const Instruction *convert = sole_source(fuser, step, OP_CONVERT);
    const Instruction *shift = convert ? sole_source(fuser, convert, OP_SHIFT_RIGHT) : NULL;
    if (!shift || shift->type != type_integer(step->type) ||
        !has_bits(fuser, shift->arguments[1], wide ? 11 : 8))
        return NULL;
    const Instruction *load = sole_source(fuser, shift, OP_LOAD);
    return load && fuser->program->operands[load->immediate].role == ROLE_RANDOM ? load : NULL;
}

/* One step loads all the parts of an operand, so they are all uniform or all raw. */
static const Instruction *uniform_load(const Fuser *fuser, const Instruction *step)
{
    const Instruction *load = uniform_source(fuser, step);
    return load && !fuser->raw_loads[load->immediate] ? load : NULL;
}

static void count_uses(Fuser *fuser)
{
    const Value end = (Value)fuser->program->instruction_count;
    for (Value i = 0; i < end; i++) {
        const Instruction *step = definition(fuser, i);
        for (int k = 0; k < 3 && step->arguments[k] != NO_VALUE; k++)
            fuser->uses[step->arguments[k]]++;
        if (step->op == OP_LOAD)
            fuser->raw_loads[step->immediate]++;
    }
    for (Value i = 0; i < end; i++) {
        const Instruction *load = uniform_source(fuser, definition(fuser, i));
        if (load)
            fuser->raw_loads[load->immediate]--;
    }
}

/* The float x for which `value` is -0.0 - x, or x with its sign bit flipped; or else NO_VALUE.
 * Clears `sole` if anything on the way has another use. */
static Value negated_by(const Fuser *fuser, Value value, bool *sole)
{
    const Instruction *step = definition(fuser, value);
    const uint64_t sign = sign_bit(step->type);
    if (step->op == OP_SUBTRACT && has_bits(fuser, step->arguments[0], sign)) {
        *sole &= fuser->uses[value] == 1;
        return step->arguments[1];
    }
    if (step->op != OP_BITCAST)
        return NO_VALUE;
    const Instruction *flip = definition(fuser, step->arguments[0]);
    if (flip->op != OP_XOR || !has_bits(fuser, flip->arguments[1], sign) ||
        definition(fuser, flip->arguments[0])->op != OP_BITCAST)
        return NO_VALUE;
    *sole &= fuser->uses[value] == 1 && fuser->uses[step->arguments[0]] == 1 &&
             fuser->uses[flip->arguments[0]] == 1;
    return definition(fuser, flip->arguments[0])->arguments[0];
}

static Value strip_sign(const Fuser *fuser, Value value, bool *negative, bool *sole)
{
    const Value inner = negated_by(fuser, value, sole);
    *negative ^= inner != NO_VALUE;
    return inner == NO_VALUE ? value : inner;
}

/* Of arguments 0 and 1. */
static Term product_term(const Fuser *fuser, const Instruction *step, bool negative, Reach reach)
{
    Term term = {step->arguments[0], step->arguments[1], negative};
    bool sole = true;
    if (reach == REACH_FACTORS) {
        term.first = strip_sign(fuser, term.first, &term.negative, &sole);
        term.second = strip_sign(fuser, term.second, &term.negative, &sole);
    }
    return term;
}

/* Term 0 or 1 of an add, a subtract or a multiply-add: a product if only this sum needs it. */
static Term term_of(const Fuser *fuser, const Instruction *sum, int which, Reach reach)
{
    const bool chained = sum->op == OP_MULTIPLY_ADD;
    if (chained && which == 0)
        return product_term(fuser, sum, false, reach);
    Value value = sum->arguments[chained ? 2 : which];
    bool negative = sum->op == OP_SUBTRACT && which == 1, sole = true;
    if (reach != REACH_NONE)
        value = strip_sign(fuser, value, &negative, &sole);
    const Instruction *step = definition(fuser, value);
    if (step->op == OP_MULTIPLY && sole && fuser->uses[value] == 1 && !uniform_load(fuser, step))
        return product_term(fuser, step, negative, reach);
    return (Term){value, NO_VALUE, negative};
}

static bool is_product(Term term)
{
    return term.second != NO_VALUE;
}

/* A constant takes a sign at no cost. */
static bool needs_subtraction(const Fuser *fuser, Term term)
{
    return term.negative && !is_constant(fuser, term.first) && !is_constant(fuser, term.second);
}

/* Gives the term's factors as written values, with its sign in a constant if it has one. */
static void write_factors(Fuser *fuser, Term term, Value factors[2])
{
    const Value given[2] = {term.first, term.second};
    for (int k = 0; k < 2; k++) {
        factors[k] = given[k] == NO_VALUE ? NO_VALUE : fuser->copies[given[k]];
        if (term.negative && is_constant(fuser, given[k])) {
            Instruction constant = *definition(fuser, given[k]);
            constant.immediate ^= sign_bit(constant.type);
            factors[k] = append(fuser, constant);
            term.negative = false;
        }
    }
}

static Value write_term(Fuser *fuser, Type type, Term term)
{
    Value factors[2];
    write_factors(fuser, term, factors);
    return factors[1] == NO_VALUE
               ? factors[0]
               : write_arithmetic(fuser, OP_MULTIPLY, type, factors[0], factors[1], NO_VALUE);
}

/* At most one of the terms needs subtraction. */
static void split_sum(const Fuser *fuser, const Instruction *step, Term terms[2])
{
    for (int k = 0; k < 2; k++)
        terms[k] = term_of(fuser, step, k, REACH_FACTORS);
    /* c - a * b takes two instructions, and (-a) * b + c only one if -a is needed anyway. */
    for (int k = 0; k < 2; k++) {
        const Term kept = term_of(fuser, step, k, REACH_TERM);
        if (needs_subtraction(fuser, terms[k]) && !is_product(terms[!k]) && !kept.negative)
            terms[k] = kept;
    }
    /* -x - y is not -(x + y) where they cancel. */
    if (needs_subtraction(fuser, terms[0]) && needs_subtraction(fuser, terms[1]))
        terms[0] = term_of(fuser, step, 0, REACH_NONE);
}

/* The engine subtracts only the second term, and multiplies only in the first. */
static Value write_sum(Fuser *fuser, const Instruction *step)
{
    Term terms[2];
    split_sum(fuser, step, terms);
    const bool swaps =
        needs_subtraction(fuser, terms[0]) ||
        (!is_product(terms[0]) && is_product(terms[1]) && !needs_subtraction(fuser, terms[1]));
    const bool subtracts = needs_subtraction(fuser, terms[!swaps]);
    Value factors[2];
    write_factors(fuser, terms[swaps], factors);
    const Value last = write_term(fuser, step->type, terms[!swaps]);
    if (factors[1] == NO_VALUE)
        return write_arithmetic(fuser, subtracts ? OP_SUBTRACT : OP_ADD, step->type, factors[0],
                                last, NO_VALUE);
    return write_arithmetic(fuser, subtracts ? OP_MULTIPLY_SUBTRACT : OP_MULTIPLY_ADD, step->type,
                            factors[0], factors[1], last);
}

/* A product or a quotient loses its arguments' negations if they cancel, or a constant takes them.
 */
static Value write_product(Fuser *fuser, const Instruction *step)
{
    const Term term = product_term(fuser, step, false, REACH_FACTORS);
    if (needs_subtraction(fuser, term))
        return write_copy(fuser, *step);
    Value factors[2];
    write_factors(fuser, term, factors);
    return write_arithmetic(fuser, step->op, step->type, factors[0], factors[1], NO_VALUE);
}

/* Pixels, samples and exponents become floats in two instructions of the engine's fast lanes. Its
 * converters take as long as eight. */
static bool converts_small_integer(const Fuser *fuser, const Instruction *step)
{
    return step->op == OP_CONVERT && step->type == TYPE_F32 &&
           definition(fuser, step->arguments[0])->type == TYPE_I32 &&
           magnitude_bits(fuser->program, step->arguments[0], SEARCH_DEPTH) <= SMALL_BITS;
}

static Value write_constant(Fuser *fuser, Type type, uint64_t bits)
{
    const Value constant = write_arithmetic(fuser, OP_CONSTANT, type, NO_VALUE, NO_VALUE, NO_VALUE);
    fuser->written[constant].immediate = bits;
    return constant;
}

static Value write_small_conversion(Fuser *fuser, Value integer)
{
    const uint64_t bias = bits_from_float(0x1.8p23F);
    const Value as_integer = write_constant(fuser, TYPE_I32, bias);
    const Value as_float = write_constant(fuser, TYPE_F32, bias);
    const Value bits = write_arithmetic(fuser, OP_ADD, TYPE_I32, integer, as_integer, NO_VALUE);
    const Value biased = write_arithmetic(fuser, OP_BITCAST, TYPE_F32, bits, NO_VALUE, NO_VALUE);
    return write_arithmetic(fuser, OP_SUBTRACT, TYPE_F32, biased, as_float, NO_VALUE);
}

static Value rewrite(Fuser *fuser, const Instruction *step)
{
    const Instruction *load = uniform_load(fuser, step);
    if (load) {
        Instruction uniform = *load;
        uniform.type = step->type;
        return append(fuser, uniform);
    }
    if (converts_small_integer(fuser, step))
        return write_small_conversion(fuser, fuser->copies[step->arguments[0]]);
    if (!type_is_float(step->type))
        return write_copy(fuser, *step);
    switch (step->op) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY_ADD: return write_sum(fuser, step);
    case OP_MULTIPLY:
    case OP_DIVIDE: return write_product(fuser, step);
    default: return write_copy(fuser, *step);
    }
}

Status bytecode_fuse(const Program *program, Program *fused)
{
    const size_t room = (size_t)program->instruction_count + 1;
    Fuser fuser = {.program = program,
                   .uses = calloc(room, sizeof(uint32_t)),
                   .copies = calloc(room, sizeof(Value)),
                   .written = calloc(MOST_WRITTEN_FOR_ONE * room, sizeof(Instruction))};
    Program scheduled = {0};
    Status status = fuser.uses && fuser.copies && fuser.written ? STATUS_OK : FAIL_NO_MEMORY();
    if (status == STATUS_OK) {
        count_uses(&fuser);
        for (uint32_t i = 0; i < program->instruction_count; i++)
            fuser.copies[i] = rewrite(&fuser, &program->instructions[i]);
        status = order_instructions(fuser.written, (size_t)fuser.count, &scheduled);
    }
    free(fuser.uses);
    free(fuser.copies);
    free(fuser.written);
    *fused = *program;
    fused->instructions = scheduled.instructions;
    fused->instruction_count = scheduled.instruction_count;
    return status;
}
