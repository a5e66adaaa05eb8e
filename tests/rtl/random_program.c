#include "rtl/random_program.h"

enum { SLOTS = 4, PARAMETERS = 16, DEEPEST_BLOCK = 2, MOST_ACCUMULATORS = 3 };

/* What a register or a spill slot holds. */
typedef struct {
    bool defined, unread;
    bool kept; /* for the select at the end of a block */
    Type type;
    uint32_t written_at, read_at;
} Holder;

typedef struct {
    Case *test;
    /* The registers in a random order. The first `usable` hold values, and the last accumulate. */
    uint32_t names[ENGINE_REGISTERS], usable, accumulators, spilled_accumulators;
    Holder registers[ENGINE_REGISTERS], slots[SLOTS];
    uint32_t clock, latest, depth;
    uint32_t tables[TYPE_COUNT]; /* of PARAMETERS parameters each */
    Values values;
    bool may_store;
    uint32_t overwritable; /* an input, or ENGINE_NONE */
} Writer;

static void act(Writer *writer, const Style *style);

static Argument use(Writer *writer, uint32_t value)
{
    writer->registers[value].unread = false;
    writer->registers[value].read_at = writer->clock;
    return REGISTER(writer->names[value]);
}

/* Returns the register's name. */
static uint32_t define(Writer *writer, uint32_t value, Type type)
{
    writer->registers[value] =
        (Holder){.defined = true, .unread = true, .type = type, .written_at = ++writer->clock};
    writer->latest = value;
    return writer->names[value];
}

/* Mostly one whose value has been read, so that most results reach an output. */
static uint32_t any_target(Writer *writer)
{
    for (;;) {
        const uint32_t value = below(writer->test, writer->usable);
        const Holder *holder = &writer->registers[value];
        if (!holder->kept && (!holder->unread || one_in(writer->test, 6)))
            return value;
    }
}

static uint32_t any_defined(Writer *writer)
{
    uint32_t value = one_in(writer->test, 2) ? writer->latest : below(writer->test, writer->usable);
    while (!writer->registers[value].defined)
        value = below(writer->test, writer->usable);
    return value;
}

static Argument any_scalar(Writer *writer, Type type)
{
    return one_in(writer->test, 2)
               ? LITERAL(any_value(writer->test, writer->values, type))
               : PARAMETER(writer->tables[type] + below(writer->test, PARAMETERS));
}

static Argument any_source(Writer *writer, Type type)
{
    for (uint32_t tries = one_in(writer->test, 6) ? 0 : 6; tries > 0; tries--) {
        const uint32_t value = any_defined(writer);
        const Type held = writer->registers[value].type;
        if (writer->registers[value].read_at == writer->clock && !one_in(writer->test, 8))
            continue; /* x - x and its like would lose x */
        if (held == type || (tries < 3 && type_size(held) == type_size(type)))
            return use(writer, value);
    }
    return any_scalar(writer, type);
}

/* A register of the width of `type`, converted if need be. */
static uint32_t as_wide_as(Writer *writer, uint32_t value, Type type)
{
    const Type held = type_integer(writer->registers[value].type);
    if (held == type_integer(type))
        return value;
    const Argument source = use(writer, value);
    const uint32_t target = any_target(writer);
    convert(writer->test, held, type_integer(type), define(writer, target, type_integer(type)),
            source);
    return target;
}

/* A new 32-bit integer with only the bits of `mask`. */
static uint32_t any_index(Writer *writer, uint32_t mask)
{
    const Argument source = use(writer, as_wide_as(writer, any_defined(writer), TYPE_I32));
    const uint32_t target = any_target(writer);
    binary(writer->test, ALU_AND, TYPE_I32, define(writer, target, TYPE_I32), source,
           LITERAL(mask));
    return target;
}

static void do_compute(Writer *writer)
{
    Case *test = writer->test;
    const uint32_t value = any_defined(writer);
    Operation operation = {.type = writer->registers[value].type};
    if (one_in(test, 6))
        operation.type = type_is_float(operation.type) ? type_integer(operation.type)
                                                       : type_float(operation.type);
    /* Arithmetic is favoured, as it keeps more of its arguments' bits than comparisons do. */
    do
        operation.code = below(test, one_in(test, 3) ? ALU_MIN : ALU_OPERATIONS);
    while (!operation_exists(operation));
    Argument sources[3] = {ABSENT, ABSENT, ABSENT};
    const uint32_t count = operation_arguments(operation), place = below(test, count);
    for (uint32_t k = 0; k < count; k++)
        sources[k] = k == place ? use(writer, value) : any_source(writer, operation.type);
    compute(test, operation, define(writer, any_target(writer), operation_result(operation)),
            sources[0], sources[1], sources[2]);
}

static void do_lookup(Writer *writer)
{
    const Type type = below(writer->test, TYPE_COUNT);
    const Argument index = use(writer, any_index(writer, PARAMETERS - 1));
    look_up(writer->test, type, define(writer, any_target(writer), type), writer->tables[type],
            index);
}

static uint32_t do_position(Writer *writer, uint32_t step)
{
    const uint32_t target = any_target(writer);
    position(writer->test, step, define(writer, target, TYPE_I32));
    return target;
}

static void do_transfer(Writer *writer)
{
    const uint32_t number = below(writer->test, SLOTS);
    Holder *slot = &writer->slots[number];
    if (slot->defined && !one_in(writer->test, 3)) {
        transfer(writer->test, STEP_FILL, slot->type,
                 define(writer, any_target(writer), slot->type), number);
        return;
    }
    const uint32_t value = any_defined(writer);
    *slot = (Holder){
        .defined = true, .type = writer->registers[value].type, .written_at = ++writer->clock};
    transfer(writer->test, STEP_SPILL, slot->type, (uint32_t)use(writer, value).value, number);
}

/* Set in one row or column, which may be padding, or for about one value in a thousand. */
static uint32_t any_rare_mask(Writer *writer, Type type)
{
    Case *test = writer->test;
    const Coverage *extent = &latest_launch(test)->extent;
    const bool rows = one_in(test, 2), by_value = one_in(test, 3);
    const uint32_t mask =
        by_value ? any_index(writer, 1023) : do_position(writer, rows ? STEP_ROW : STEP_COLUMN);
    const Argument number = use(writer, mask);
    binary(test, ALU_EQUAL, TYPE_I32, define(writer, mask, TYPE_I32), number,
           LITERAL(below(test, 2 + (rows ? extent->rows : extent->columns))));
    const uint32_t widened = as_wide_as(writer, mask, type);
    /* As sources, they would turn most results into zeros. */
    writer->registers[mask] = writer->registers[widened] = (Holder){0};
    return widened;
}

static void forget_since(Holder *holders, size_t count, uint32_t clock)
{
    for (size_t i = 0; i < count; i++) {
        if (holders[i].written_at > clock)
            holders[i] = (Holder){0};
    }
}

/* What a block writes reaches the rest of the program only through its select. */
static void do_block(Writer *writer, const Style *style)
{
    Case *test = writer->test;
    if (writer->depth == DEEPEST_BLOCK || writer->usable < 2 * writer->depth + 3)
        return;
    const uint32_t usual = any_defined(writer);
    const Type type = writer->registers[usual].type;
    const bool kept_before = writer->registers[usual].kept;
    writer->registers[usual].kept = true;
    const uint32_t mask = any_rare_mask(writer, type), opened_at = writer->clock;
    writer->registers[mask].kept = true;
    const uint32_t block = begin_skip(test, type_integer(type), use(writer, mask));
    writer->latest = usual;
    writer->depth++;
    for (uint32_t i = 1 + below(test, 5); i > 0; i--)
        act(writer, style);
    const Argument rare = use(writer, as_wide_as(writer, writer->latest, type));
    writer->depth--;
    end_skip(test, block);
    forget_since(writer->registers, writer->usable, opened_at);
    forget_since(writer->slots, SLOTS, opened_at);
    writer->registers[mask].kept = false;
    writer->registers[usual].kept = kept_before;
    const Argument condition = use(writer, mask), otherwise = use(writer, usual);
    compute(test, (Operation){ALU_SELECT, type_integer(type)},
            define(writer, any_target(writer), type), condition, rare, otherwise);
}

static Layout any_layout(Case *test, Type type, bool may_be_narrow)
{
    Layout layout = layout_of(type);
    if (may_be_narrow && type == TYPE_I32 && one_in(test, 2))
        layout.part_size = 1 + below(test, 2);
    else if (one_in(test, 4))
        layout.parts = 2;
    return layout;
}

/* Returns ENGINE_NONE if the one that it tries is not a result for these elements. */
static uint32_t try_earlier_result(Case *test)
{
    const CaseLaunch *now = latest_launch(test);
    if (test->launches.count < 2)
        return ENGINE_NONE;
    const CaseLaunch *before =
        now - 1 - (one_in(test, 3) ? below(test, test->launches.count - 1) : 0);
    if (!before->operands.count)
        return ENGINE_NONE;
    const Tensor *array =
        &before->operands
             .items[before->operands.count - 1 - below(test, min_u64(before->operands.count, 4))];
    const bool fits = is_written(array) && !operand_has_scope(&array->type, SCOPE_BINS) &&
                      memcmp(&before->extent, &now->extent, sizeof now->extent) == 0;
    return fits ? add_earlier_result(test, *array) : ENGINE_NONE;
}

static uint32_t any_input(Writer *writer)
{
    Case *test = writer->test;
    const uint32_t earlier = one_in(test, 4) ? ENGINE_NONE : try_earlier_result(test);
    if (earlier != ENGINE_NONE)
        return earlier;
    const uint32_t kind = below(test, 8);
    const Layout layout = any_layout(test, below(test, TYPE_COUNT), kind != 0);
    const unsigned spacing = any_spacing(test, ROLE_INPUT);
    if (kind == 0) {
        const uint64_t address = any_value(test, VALUES_EDGES, TYPE_I64) >> 2;
        return add_stream(test, layout, address, one_in(test, 2) ? 1 : DEVICE_ALIGNMENT);
    }
    if (kind == 1) {
        const uint32_t index = add_input(test, ROLE_BROADCAST, layout_of(TYPE_I32),
                                         VALUES_ROW_NUMBERS, any_spacing(test, ROLE_BROADCAST));
        return add_gathered(test, layout, writer->values, spacing, index);
    }
    const uint32_t input =
        add_input(test, kind < 4 ? ROLE_BROADCAST : ROLE_INPUT, layout, writer->values, spacing);
    if (kind >= 4 && spacing < ROWS_REPEAT)
        writer->overwritable = input;
    return input;
}

static void do_load(Writer *writer)
{
    Case *test = writer->test;
    const uint32_t input = any_input(writer);
    const OperandType *type = &operand_at(test, input)->type;
    const uint32_t wanted = type->parts == 1 ? 1 : one_in(test, 2) ? 3 : 1 + below(test, 2);
    const uint32_t first = any_target(writer);
    uint32_t second = first;
    while (wanted == 3 && second == first)
        second = any_target(writer);
    const uint32_t a = wanted & 1 ? define(writer, first, type->type) : ENGINE_NONE;
    const uint32_t b = wanted & 2 ? define(writer, second, type->type) : ENGINE_NONE;
    if (type->role != ROLE_RANDOM || !type_is_float(type->type)) {
        load(test, input, a, b);
        return;
    }
    const Argument scale = one_in(test, 3) ? ABSENT : any_scalar(writer, type->type);
    load_scaled(test, input, a, b, scale, any_scalar(writer, type->type));
}

/* Its register is one of the accumulators', since it must last from strip to strip. */
static void do_load_per_tile(Writer *writer)
{
    Case *test = writer->test;
    if (writer->accumulators == MOST_ACCUMULATORS)
        return;
    const uint32_t kept = writer->names[ENGINE_REGISTERS - ++writer->accumulators];
    const Layout layout = any_layout(test, below(test, TYPE_COUNT), true);
    const unsigned spacing = any_spacing(test, ROLE_INPUT) | (one_in(test, 2) ? ROWS_REPEAT : 0);
    load_per_tile(test, add_input(test, ROLE_INPUT, layout, writer->values, spacing), kept,
                  ENGINE_NONE);
    binary(test, ALU_OR, type_integer(layout.type), define(writer, any_target(writer), layout.type),
           REGISTER(kept), LITERAL(0));
}

static void do_reduce(Writer *writer, uint32_t value)
{
    Case *test = writer->test;
    const Type type = writer->registers[value].type;
    const Fold fold = one_in(test, 2) ? FOLD_SUM : below(test, FOLD_MAX + 1);
    const uint32_t operand = add_reduction(test, type, fold, below(test, SCOPE_BINS), 0);
    const Argument source = one_in(test, 12) ? any_scalar(writer, type) : use(writer, value);
    if (writer->accumulators < MOST_ACCUMULATORS && !one_in(test, 5)) {
        reduce(test, operand, writer->names[ENGINE_REGISTERS - ++writer->accumulators], source);
        return;
    }
    const uint32_t transit = writer->names[writer->usable];
    const uint32_t slot = SLOTS + writer->spilled_accumulators++;
    transfer(test, STEP_FILL, type, transit, slot);
    reduce(test, operand, transit, source);
    transfer(test, STEP_SPILL, type, transit, slot);
}

/* A launch that has limits has no outputs, so it folds the value instead. */
static void do_store(Writer *writer, uint32_t value, bool whole)
{
    if (!writer->may_store) {
        do_reduce(writer, value);
        return;
    }
    Case *test = writer->test;
    const Layout layout = any_layout(test, writer->registers[value].type, !whole);
    const uint32_t output = add_output(test, layout, any_spacing(test, ROLE_OUTPUT));
    const Argument chosen = use(writer, value);
    const Argument other = layout.parts == 2 ? any_source(writer, layout.type) : chosen;
    const bool first = one_in(test, 2);
    store(test, output, first ? chosen : other, first ? other : chosen);
}

static void do_bins(Writer *writer)
{
    Case *test = writer->test;
    const uint32_t reach = 1U << below(test, one_in(test, 8) ? 13 : 8);
    const uint32_t bins = one_in(test, 3) ? reach : 1 + below(test, reach);
    const Argument bin = use(writer, any_index(writer, reach - 1));
    const Type type = writer->registers[any_defined(writer)].type;
    const uint32_t operand = add_reduction(test, type, FOLD_SUM, SCOPE_BINS, bins);
    reduce_into_bins(test, operand, any_source(writer, type), bin);
}

static void act(Writer *writer, const Style *style)
{
    const Action end = writer->depth ? DO_BLOCK + 1 : ACTIONS;
    uint32_t total = 0;
    for (Action action = 0; action < end; action++)
        total += style->weights[action];
    Action action = 0;
    for (uint32_t left = below(writer->test, total); left >= style->weights[action]; action++)
        left -= style->weights[action];
    switch (action) {
    case DO_COMPUTE: do_compute(writer); break;
    case DO_LOOKUP: do_lookup(writer); break;
    case DO_POSITION: do_position(writer, STEP_ROW + below(writer->test, 2)); break;
    case DO_TRANSFER: do_transfer(writer); break;
    case DO_BLOCK: do_block(writer, style); break;
    case DO_LOAD: do_load(writer); break;
    case DO_STORE: do_store(writer, any_defined(writer), false); break;
    case DO_REDUCE: do_reduce(writer, any_defined(writer)); break;
    case DO_BINS: do_bins(writer); break;
    default: do_load_per_tile(writer);
    }
}

static Writer begin_program(Case *test, bool may_store)
{
    static const uint32_t usable[] = {2, 3, 4,  5,
                                      6, 8, 12, ENGINE_REGISTERS - MOST_ACCUMULATORS - 1};
    static const Values values[] = {VALUES_NEAR_ONE, VALUES_NEAR_ONE, VALUES_SELDOM_WILD,
                                    VALUES_EDGES};
    Writer writer = {.test = test, .may_store = may_store, .overwritable = ENGINE_NONE};
    writer.usable = ONE_OF(test, usable);
    writer.values = ONE_OF(test, values);
    for (uint32_t i = 0; i < ENGINE_REGISTERS; i++) {
        const uint32_t other = below(test, i + 1);
        writer.names[i] = writer.names[other];
        writer.names[other] = i;
    }
    for (Type type = 0; type < TYPE_COUNT; type++)
        writer.tables[type] = add_parameters(test, PARAMETERS, writer.values, type);
    return writer;
}

static void finish_program(Writer *writer, const Style *style)
{
    Case *test = writer->test;
    for (uint32_t i = 1 + below(test, style->longest); i > 0; i--)
        act(writer, style);
    /* All loads are done, so an input may now be overwritten. */
    if (writer->may_store && writer->overwritable != ENGINE_NONE && one_in(test, 2)) {
        const uint32_t output = add_output_over(test, writer->overwritable);
        const Type type = operand_at(test, output)->type.type;
        const Argument first = any_source(writer, type);
        store(test, output, first, any_source(writer, type));
    }
    for (uint32_t value = 0; value < writer->usable; value++) {
        if (writer->registers[value].unread)
            do_store(writer, value, true);
    }
}

void write_program(Case *test, const Style *style, Coverage extent)
{
    add_launch(test, extent);
    Writer writer = begin_program(test, !extent.row_limit && !extent.column_limit);
    for (uint32_t i = 1 + below(test, 3); i > 0; i--)
        do_load(&writer);
    finish_program(&writer, style);
}

void write_epilogue(Case *test, const Style *style)
{
    Writer writer = begin_program(test, true);
    load_sums(test, define(&writer, any_target(&writer), TYPE_F32));
    finish_program(&writer, style);
}
