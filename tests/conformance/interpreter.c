#include "conformance/interpreter.h"

#include "program/program.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Launch allows about 512 additions in a chain. */
#define LONGEST_CHAIN 640

typedef struct {
    uint64_t bits;                /* of an integer */
    long double value, magnitude; /* of a float; the second is the sum of absolute values */
    uint64_t count;
} Total;

typedef struct {
    Arena *arena;
    const Program *program;
    const Launch *launch;
    bool flushes;
    uint64_t *values;
    Total **totals; /* for each operand */
    uint64_t down, across, row, column;
} Position;

uint64_t reduction_length(const OperandType *operand, uint64_t rows, uint64_t columns)
{
    switch (operand->scope) {
    case SCOPE_TILE: return 1;
    case SCOPE_ROW: return rows;
    case SCOPE_COLUMN: return columns;
    default: return operand->bins;
    }
}

static uint64_t row_address(const Position *at, uint64_t k, uint64_t row)
{
    const Operand *operand = &at->launch->operands[k];
    return operand->address + at->down * operand->down_stride +
           at->across * operand->across_stride + row * operand->row_stride;
}

static uint64_t part_address(const Position *at, uint64_t k, uint64_t part)
{
    const OperandType *type = &at->program->operands[k];
    uint64_t row = at->row;
    if (type->row_index != NO_OPERAND)
        row = arena_get(at->arena, row_address(at, (uint64_t)type->row_index, row), 4);
    const uint64_t column = type->role == ROLE_BROADCAST ? 0 : at->column;
    return row_address(at, k, row) + column * operand_element_size(type) + part * type->part_size;
}

static uint64_t stream_word(const PhiloxStream *stream, uint64_t word)
{
    uint32_t block[4] = {(uint32_t)(word / 4), (uint32_t)(word / 4 >> 32), stream->counter[0],
                         stream->counter[1]};
    philox_block(block, stream->key);
    return block[word % 4];
}

static uint64_t load(const Position *at, const Instruction *step)
{
    const OperandType *type = &at->program->operands[step->immediate];
    const uint64_t address = part_address(at, step->immediate, step->part);
    if (type->role != ROLE_RANDOM)
        return arena_get(at->arena, address, type->part_size);
    const PhiloxStream *stream = &at->launch->operands[step->immediate].stream;
    const uint64_t high = type->part_size == 8 ? stream_word(stream, address / 4 + 1) : 0;
    return stream_word(stream, address / 4) | high << 32;
}

static uint64_t flushed(const Position *at, Type type, uint64_t bits)
{
    if (!at->flushes || !type_is_float(type))
        return bits;
    const double value = bits_to_double(type, bits);
    const bool tiny = fabs(value) < (type == TYPE_F32 ? FLT_MIN : DBL_MIN);
    return tiny ? bits_from_double(type, copysign(0, value)) : bits;
}

static double fused_result(const Position *at, const Instruction *step)
{
    double given[3];
    for (int k = 0; k < 3; k++)
        given[k] = bits_to_double(step->type, at->values[step->arguments[k]]);
    if (step->type == TYPE_F32)
        return fmaf((float)given[0], (float)given[1], (float)given[2]);
    return fma(given[0], given[1], given[2]);
}

/* Any NaN will do for another, and a multiply-add may round once. All else is the same bits. */
static void store(const Position *at, const Instruction *step)
{
    const OperandType *type = &at->program->operands[step->immediate];
    for (uint64_t part = 0; part < type->parts; part++) {
        const uint64_t address = part_address(at, step->immediate, part);
        const uint64_t bits = at->values[step->arguments[part]];
        const Instruction *origin = &at->program->instructions[step->arguments[part]];
        const double value = bits_to_double(type->type, bits);
        const bool may_fuse = origin->op == OP_MULTIPLY_ADD;
        arena_expect(at->arena, address, type->part_size, bits);
        if (may_fuse || isnan(value)) {
            const double alternative = may_fuse ? fused_result(at, origin) : value;
            arena_expect_about(at->arena,
                               (Approximation){address, type->type, value, alternative, 0});
        }
    }
}

static void fold_into(Total *total, const OperandType *type, uint64_t bits)
{
    static const Op ops[] = {OP_ADD, OP_MULTIPLY, OP_MIN, OP_MAX};
    total->count++;
    if (!type_is_float(type->type)) {
        total->bits = evaluate_op(ops[type->fold], type->type, type->type, total->bits, bits, 0);
        return;
    }
    const long double value = bits_to_double(type->type, bits);
    total->magnitude += fabsl(value);
    if (type->fold == FOLD_SUM)
        total->value += value;
    else if (type->fold == FOLD_PRODUCT)
        total->value *= value;
    else if (isnan(value) || (type->fold == FOLD_MIN ? value < total->value : value > total->value))
        total->value = value;
}

static void reduce(const Position *at, const Instruction *step)
{
    const OperandType *type = &at->program->operands[step->immediate];
    uint64_t index = 0;
    if (type->scope == SCOPE_ROW)
        index = at->row;
    else if (type->scope == SCOPE_COLUMN)
        index = at->column;
    else if (type->scope == SCOPE_BINS)
        index = at->values[step->arguments[1]];
    if (type->scope != SCOPE_BINS || index < type->bins)
        fold_into(&at->totals[step->immediate][index], type,
                  flushed(at, type->type, at->values[step->arguments[0]]));
}

static uint64_t operate(const Position *at, Op op, Type to, Type from, const uint64_t given[3])
{
    if (!at->flushes || !type_is_float(from) || (op > OP_NOT_EQUAL && op != OP_CONVERT))
        return evaluate_op(op, to, from, given[0], given[1], given[2]);
    uint64_t a = flushed(at, from, given[0]), b = flushed(at, from, given[1]);
    if (op == OP_MIN) /* which picks, and so leaves the bits alone */
        return evaluate_op(OP_LESS, to, from, a, b, 0) ? given[0] : given[1];
    if (op == OP_MAX)
        return evaluate_op(OP_LESS, to, from, b, a, 0) ? given[0] : given[1];
    if (op == OP_MULTIPLY_ADD) {
        a = flushed(at, from, evaluate_op(OP_MULTIPLY, to, from, a, b, 0));
        b = flushed(at, from, given[2]);
        op = OP_ADD;
    }
    return flushed(at, to, evaluate_op(op, to, from, a, b, 0));
}

static uint64_t compute(const Position *at, const Instruction *step)
{
    uint64_t given[3] = {0};
    for (int k = 0; k < 3 && step->arguments[k] != NO_VALUE; k++)
        given[k] = at->values[step->arguments[k]];
    switch (step->op) {
    case OP_CONSTANT: return step->immediate;
    case OP_PARAMETER:
    case OP_LOOKUP:
        return at->launch->parameters[step->immediate + given[0]] &
               (type_size(step->type) == 8 ? UINT64_MAX : UINT32_MAX);
    case OP_ROW: return at->row;
    case OP_COLUMN: return at->column;
    case OP_LOAD: return load(at, step);
    default:
        return operate(at, step->op, step->type, at->program->instructions[step->arguments[0]].type,
                       given);
    }
}

static void interpret_element(const Position *at)
{
    for (uint32_t i = 0; i < at->program->instruction_count; i++) {
        const Instruction *step = &at->program->instructions[i];
        if (step->op == OP_STORE)
            store(at, step);
        else if (step->op == OP_REDUCE)
            reduce(at, step);
        else if (step->op != OP_RARE_BLOCK)
            at->values[i] = compute(at, step);
    }
}

static long double tolerance_of(const Total *total, const OperandType *type)
{
    const long double rounding = (type->type == TYPE_F32 ? FLT_EPSILON : DBL_EPSILON) / 2;
    if (type->fold == FOLD_SUM)
        return rounding * (long double)min_u64(total->count, LONGEST_CHAIN) * total->magnitude;
    if (type->fold == FOLD_PRODUCT)
        return rounding * (long double)total->count * fabsl(total->value);
    return 0;
}

/* Of the `whole` results that the tile has room for, the first `visited` count. */
static void expect_totals(const Position *at, uint32_t k, uint64_t visited, uint64_t whole)
{
    const OperandType *type = &at->program->operands[k];
    uint64_t address = row_address(at, k, 0);
    arena_allow_anything(at->arena, address, arena_padded(at->arena, whole, type->part_size));
    for (uint64_t i = 0; i < visited; i++, address += type->part_size) {
        const Total *total = &at->totals[k][i];
        if (type_is_float(type->type)) {
            arena_expect_about(at->arena, (Approximation){address, type->type, total->value,
                                                          total->value, tolerance_of(total, type)});
        } else {
            arena_expect(at->arena, address, type->part_size, total->bits);
        }
    }
}

static Total *new_totals(const OperandType *type, uint64_t length)
{
    Total *totals = calloc(length + 1, sizeof *totals);
    require_memory(totals != NULL);
    const uint64_t identity = fold_identity(type->fold, type->type);
    for (uint64_t i = 0; i < length; i++)
        totals[i] = (Total){.bits = identity, .value = bits_to_double(type->type, identity)};
    return totals;
}

static void interpret_tile(Position *at)
{
    const Launch *launch = at->launch;
    const OperandType *types = at->program->operands;
    const uint64_t rows = min_u64(launch->tile_rows, launch->rows - at->down * launch->tile_rows);
    const uint64_t columns =
        min_u64(launch->tile_columns, launch->columns - at->across * launch->tile_columns);
    const uint64_t visited_rows = min_u64(rows, launch->row_limit);
    const uint64_t visited_columns = min_u64(columns, launch->column_limit);
    for (uint32_t k = 0; k < at->program->operand_count; k++)
        at->totals[k] = new_totals(&types[k], reduction_length(&types[k], rows, columns));
    for (at->row = 0; at->row < visited_rows; at->row++) {
        for (at->column = 0; at->column < visited_columns; at->column++)
            interpret_element(at);
    }
    for (uint32_t k = 0; k < at->program->operand_count; k++) {
        if (types[k].role == ROLE_REDUCTION) {
            expect_totals(at, k, reduction_length(&types[k], visited_rows, visited_columns),
                          reduction_length(&types[k], rows, columns));
        }
        free(at->totals[k]);
    }
}

void interpret_launch(Arena *arena, const Program *program, const Launch *launch, bool flushes)
{
    Total *totals[PROGRAM_MAX_OPERANDS];
    Position at = {
        .arena = arena, .program = program, .launch = launch, .flushes = flushes, .totals = totals};
    at.values = calloc(program->instruction_count, sizeof *at.values);
    require_memory(at.values != NULL);
    for (at.down = 0; at.down * launch->tile_rows < launch->rows; at.down++) {
        for (at.across = 0; at.across * launch->tile_columns < launch->columns; at.across++)
            interpret_tile(&at);
    }
    free(at.values);
}
