#include "conformance/kernels.h"

#include "program/builder.h"

typedef struct {
    Builder *builder;
    Kernel *kernel;
    Type types[TYPE_COUNT]; /* that the device has */
    int type_count;
} Draft;

static OperandType plain(Role role, Type type, int parts)
{
    return (OperandType){.role = role,
                         .type = type,
                         .part_size = (uint8_t)type_size(type),
                         .parts = (uint8_t)parts,
                         .row_index = NO_OPERAND};
}

static OperandType narrow(Role role, int bytes)
{
    OperandType operand = plain(role, TYPE_I32, 1);
    operand.part_size = (uint8_t)bytes;
    return operand;
}

static uint32_t add_input(const Draft *draft, OperandType type, Fill fill)
{
    const uint32_t operand = ir_operand(draft->builder, type);
    draft->kernel->fills[operand] = fill;
    return operand;
}

static Value input(const Draft *draft, Role role, Type type, Fill fill)
{
    return ir_load(draft->builder, add_input(draft, plain(role, type, 1), fill), 0);
}

static void output(Builder *b, Value value)
{
    ir_store(b, ir_operand(b, plain(ROLE_OUTPUT, ir_type(b, value), 1)), value, NO_VALUE);
}

static void reduce(Builder *b, Value value, Fold fold, Scope scope)
{
    OperandType operand = plain(ROLE_REDUCTION, ir_type(b, value), 1);
    operand.fold = fold;
    operand.scope = scope;
    ir_reduce(b, ir_operand(b, operand), value, NO_VALUE);
}

static void float_primitives(Builder *b, Value x, Value y, Value z)
{
    output(b, ir_divide(b, x, y));
    output(b, ir_sqrt(b, x));
    output(b, ir_multiply_add(b, x, y, z));
    /* The product has no other use, so a compiler that may contract would. */
    output(b, ir_add(b, ir_multiply(b, y, z), x));
}

static void integer_primitives(Builder *b, Value x, Value y)
{
    const Value count = ir_and(b, y, ir_like(b, y, (double)(8 * type_size(ir_type(b, y)) - 1)));
    for (Op op = OP_AND; op <= OP_SHIFT_RIGHT_SIGNED; op++)
        output(b, ir_binary(b, op, x, op >= OP_SHIFT_LEFT ? count : y));
    output(b, ir_shift_right_signed(b, x, ir_like(b, x, 5)));
}

static void conversions(const Draft *draft, Value x)
{
    Builder *b = draft->builder;
    const Type from = ir_type(b, x);
    for (int i = 0; i < draft->type_count; i++) {
        const Type to = draft->types[i];
        Value value = x;
        if (type_is_float(from) && !type_is_float(to)) {
            const double bound = to == TYPE_I32 ? 2e9 : 9e18;
            value = ir_min(b, ir_max(b, x, ir_like(b, x, -bound)), ir_like(b, x, bound));
        }
        if (to != from)
            output(b, ir_convert(b, to, value));
        if (to != from && type_size(to) == type_size(from))
            output(b, ir_bitcast(b, to, x));
    }
}

static void primitives(const Draft *draft, Type type)
{
    static const Op common[] = {OP_ADD,  OP_SUBTRACT,   OP_MULTIPLY, OP_MIN,      OP_MAX,
                                OP_LESS, OP_LESS_EQUAL, OP_EQUAL,    OP_NOT_EQUAL};
    Builder *b = draft->builder;
    const Value x = input(draft, ROLE_INPUT, type, FILL_ANYTHING);
    const Value y = input(draft, ROLE_INPUT, type, FILL_ANYTHING);
    const Value z = input(draft, ROLE_INPUT, type, FILL_ANYTHING);
    for (size_t i = 0; i < COUNT_OF(common); i++)
        output(b, ir_binary(b, common[i], x, y));
    output(b, ir_select(b, ir_less(b, x, y), z, ir_like(b, z, -123456789.25)));
    output(b, ir_select(b, ir_less(b, y, z), ir_parameter(b, type, 1), x));
    if (type_is_float(type))
        float_primitives(b, x, y, z);
    else
        integer_primitives(b, x, y);
    conversions(draft, x);
}

static void folds(const Draft *draft, Type type)
{
    const Value x = input(draft, ROLE_INPUT, type, FILL_NEAR_ONE);
    for (Fold fold = FOLD_SUM; fold <= FOLD_MAX; fold++) {
        for (Scope scope = SCOPE_TILE; scope <= SCOPE_COLUMN; scope++)
            reduce(draft->builder, x, fold, scope);
    }
}

static void bins(const Draft *draft)
{
    static const struct {
        uint16_t bins, spread; /* some bin numbers fall off either end */
    } sizes[TYPE_COUNT] = {{7, 15}, {300, 511}, {PROGRAM_MAX_BINS, 8191}, {1, 3}};
    Builder *b = draft->builder;
    const Value index = input(draft, ROLE_INPUT, TYPE_I32, FILL_ANYTHING);
    Value weights[TYPE_COUNT] = {0};
    for (int i = 0; i < draft->type_count; i++)
        weights[i] = input(draft, ROLE_INPUT, draft->types[i], FILL_SELDOM_WILD);
    for (int i = 0; i < draft->type_count; i++) {
        const Type type = draft->types[i];
        OperandType operand = plain(ROLE_REDUCTION, type, 1);
        operand.scope = SCOPE_BINS;
        operand.bins = sizes[type].bins;
        const Value spread = ir_and(b, index, ir_like(b, index, sizes[type].spread));
        const Value bin = ir_subtract(b, spread, ir_like(b, index, 2));
        ir_reduce(b, ir_operand(b, operand), weights[i],
                  ir_and(b, bin, ir_parameter(b, TYPE_I32, 0)));
    }
    reduce(b, weights[0], FOLD_SUM, SCOPE_TILE);
    reduce(b, weights[0], FOLD_SUM, SCOPE_ROW);
}

/* Copies an input to an output, exchanging the parts of a pair. Returns the input. */
static uint32_t copy(const Draft *draft, OperandType from)
{
    Builder *b = draft->builder;
    const uint32_t source = add_input(draft, from, FILL_ANYTHING);
    const Value last = ir_load(b, source, from.parts - 1);
    ir_store(b, ir_operand(b, plain(ROLE_OUTPUT, from.type, from.parts)), last,
             from.parts == 2 ? ir_load(b, source, 0) : NO_VALUE);
    return source;
}

static void roles(const Draft *draft)
{
    Builder *b = draft->builder;
    const Value word = input(draft, ROLE_INPUT, TYPE_I32, FILL_ANYTHING);
    const Value entry = ir_and(b, word, ir_like(b, word, LOOKUP_ENTRIES - 1));
    for (int i = 0; i < draft->type_count; i++) {
        const Type type = draft->types[i];
        copy(draft, plain(ROLE_INPUT, type, 2));
        copy(draft, plain(ROLE_BROADCAST, type, 1));
        copy(draft, plain(ROLE_BROADCAST, type, 2));
        output(b, ir_lookup(b, type, 3 + (uint32_t)i, LOOKUP_ENTRIES, entry));
    }
    for (int bytes = 1; bytes <= 2; bytes++) {
        copy(draft, narrow(ROLE_INPUT, bytes));
        copy(draft, narrow(ROLE_BROADCAST, bytes));
        ir_store(b, ir_operand(b, narrow(ROLE_OUTPUT, bytes)), word, NO_VALUE);
    }
    draft->kernel->same_in_every_row[copy(draft, plain(ROLE_INPUT, TYPE_F32, 1))] = true;
    draft->kernel->same_in_every_row[copy(draft, plain(ROLE_BROADCAST, TYPE_F32, 1))] = true;

    OperandType gathered[] = {plain(ROLE_INPUT, TYPE_F32, 2), narrow(ROLE_INPUT, 1)};
    const uint32_t index = add_input(draft, plain(ROLE_BROADCAST, TYPE_I32, 1), FILL_ROW_INDEX);
    for (size_t i = 0; i < COUNT_OF(gathered); i++) {
        gathered[i].row_index = (int32_t)index;
        copy(draft, gathered[i]);
    }
    output(b, ir_position(b, OP_ROW));
    output(b, ir_position(b, OP_COLUMN));
}

static void random_inputs(const Draft *draft)
{
    for (int parts = 1; parts <= 2; parts++) {
        copy(draft, plain(ROLE_RANDOM, TYPE_I32, parts));
        copy(draft, plain(ROLE_RANDOM, TYPE_I64, parts));
    }
}

/* The outer mask is set in about one lane in 32, and the inner one in half of those. */
static void rare_blocks(Builder *b, Value x, Value y, Value word)
{
    const Value outer = ir_equal(b, ir_and(b, word, ir_like(b, word, 31)), ir_like(b, word, 9));
    const Value cube = ir_multiply(b, ir_multiply(b, x, x), x);
    const Value inner = ir_select_rare(b, ir_less(b, x, y), ir_divide(b, cube, y), cube);
    output(b, ir_select_rare(b, outer, ir_subtract(b, inner, y), x));
    const Value wide = ir_convert(b, TYPE_I64, word);
    output(b, ir_select_rare(b, outer, ir_multiply(b, wide, wide), wide));
}

/* Every link of a chain is needed again after the chain has ended, so all are live at once. */
static void long_program(const Draft *draft)
{
    enum { INPUTS = 40, LINKS = 150 };
    Builder *b = draft->builder;
    Value inputs[INPUTS], links[LINKS];
    for (int i = 0; i < INPUTS; i++)
        inputs[i] = input(draft, ROLE_INPUT, TYPE_F32, FILL_NEAR_ONE);
    Value value = inputs[INPUTS - 1];
    for (int i = 0; i < LINKS; i++)
        value = links[i] = ir_binary(b, i % 3 ? OP_ADD : OP_MULTIPLY, value, inputs[i % INPUTS]);
    for (int i = LINKS - 2; i >= 0; i--)
        value = ir_subtract(b, links[i], value);
    output(b, value);
    rare_blocks(b, inputs[0], inputs[1], input(draft, ROLE_INPUT, TYPE_I32, FILL_ANYTHING));
}

/* Integers, so that what the second stage reads is exact. */
static void first_stage(const Draft *draft)
{
    const Value x = input(draft, ROLE_INPUT, TYPE_I32, FILL_NEAR_ONE);
    const Value scaled = ir_multiply(draft->builder, x, ir_parameter(draft->builder, TYPE_I32, 0));
    for (Scope scope = SCOPE_TILE; scope <= SCOPE_COLUMN; scope++)
        reduce(draft->builder, scaled, FOLD_SUM, scope);
}

static void second_stage(const Draft *draft)
{
    static const Role partials[] = {ROLE_BROADCAST, ROLE_BROADCAST, ROLE_INPUT};
    Builder *b = draft->builder;
    const Value x = input(draft, ROLE_INPUT, TYPE_I32, FILL_NEAR_ONE);
    Value mixed = x;
    for (size_t i = 0; i < COUNT_OF(partials); i++) {
        mixed = ir_add(b, ir_multiply(b, mixed, ir_like(b, x, 3)),
                       input(draft, partials[i], TYPE_I32, FILL_NEAR_ONE));
    }
    output(b, mixed);
    /* It must see the input as it was, even if the output is the same memory. */
    reduce(b, x, FOLD_SUM, SCOPE_ROW);
}

static Draft new_draft(Builder *builder, Kernel *kernel, const char *name, bool with_float64)
{
    Draft draft = {.builder = builder, .kernel = kernel};
    kernel->name = name;
    for (Type type = TYPE_F32; type < TYPE_COUNT; type++) {
        if (with_float64 || type != TYPE_F64)
            draft.types[draft.type_count++] = type;
    }
    return draft;
}

Status kernels_build(Kernel *kernels, bool with_float64)
{
    static const struct {
        const char *name;
        void (*write)(const Draft *draft);
    } others[] = {{"bins", bins},
                  {"roles", roles},
                  {"random", random_inputs},
                  {"long", long_program},
                  {"first stage", first_stage},
                  {"second stage", second_stage}};
    Builder builder = {0};
    for (Type type = TYPE_F32; type < TYPE_COUNT; type++) {
        if (type == TYPE_F64 && !with_float64)
            continue;
        Draft draft =
            new_draft(&builder, &kernels[KERNEL_PRIMITIVES + type], "primitives", with_float64);
        primitives(&draft, type);
        TRY(builder_finish(&builder, &draft.kernel->program));
        draft = new_draft(&builder, &kernels[KERNEL_FOLDS + type], "folds", with_float64);
        folds(&draft, type);
        TRY(builder_finish(&builder, &draft.kernel->program));
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        const Draft draft =
            new_draft(&builder, &kernels[KERNEL_BINS + i], others[i].name, with_float64);
        others[i].write(&draft);
        TRY(builder_finish(&builder, &draft.kernel->program));
    }
    return STATUS_OK;
}
