/* Directed cases of loads and stores. */
#include "rtl/families.h"

static void empty_list(Case *test, uint32_t variant)
{
    (void)test;
    (void)variant;
}

static void empty_program(Case *test, uint32_t variant)
{
    add_launch(test, variant ? TILED(130, 70, 64, 64) : SHAPE(1, 1));
    if (variant)
        add_input(test, ROLE_INPUT, layouts[0], VALUES_ANY_BITS, DENSE);
}

static void store_literal(Case *test, uint32_t variant)
{
    const Layout layout = TAKE_FROM(&variant, layouts);
    add_launch(test, variant ? SHAPE(3, 70) : SHAPE(1, 1));
    const Argument first = LITERAL(any_value(test, VALUES_ANY_BITS, layout.type));
    const Argument second = LITERAL(any_value(test, VALUES_ANY_BITS, layout.type));
    store(test, add_output(test, layout, DENSE), first, second);
}

static void store_parameter(Case *test, uint32_t variant)
{
    const Layout layout = TAKE_FROM(&variant, layouts);
    add_launch(test, SHAPE(2, 20));
    add_parameters(test, 20, VALUES_ANY_BITS, layout.type);
    store(test, add_output(test, layout, DENSE), PARAMETER(19), PARAMETER(below(test, 19)));
}

static Layout layout_at(const Case *test, uint32_t operand)
{
    const OperandType *type = &operand_at(test, operand)->type;
    return (Layout){type->type, type->part_size, type->parts};
}

static void copy_to_new(Case *test, uint32_t input, unsigned spacing)
{
    load(test, input, 3, 4);
    store(test, add_output(test, layout_at(test, input), spacing), REGISTER(3), REGISTER(4));
}

static void copy_over(Case *test, Coverage extent, Layout layout, unsigned from, unsigned to)
{
    add_launch(test, extent);
    copy_to_new(test, add_input(test, ROLE_INPUT, layout, VALUES_ANY_BITS, from), to);
}

static void copy(Case *test, uint32_t variant)
{
    const Coverage extents[] = {SHAPE(1, 1),   SHAPE(1, 16),  SHAPE(1, 65),  SHAPE(5, 7),
                                SHAPE(6, 32),  SHAPE(5, 33),  SHAPE(4, 128), SHAPE(5, 300),
                                SHAPE(130, 3), SHAPE(1, 2100)};
    const Layout layout = TAKE_FROM(&variant, layouts);
    copy_over(test, extents[variant], layout, DENSE, DENSE);
}

/* A narrow part has zeros above it once loaded, and loses its high bits when stored. */
static void change_width(Case *test, uint32_t variant)
{
    const Layout narrow = layouts[take(&variant, FIRST_WORD_LAYOUT)], word = layout_of(TYPE_I32);
    add_launch(test, SHAPE(3, 150));
    load(test, add_input(test, ROLE_INPUT, variant ? word : narrow, VALUES_ANY_BITS, DENSE), 0,
         ENGINE_NONE);
    store(test, add_output(test, variant ? narrow : word, DENSE), REGISTER(0), ABSENT);
}

/* Register 0 must survive, as an absent target is no register. */
static void one_part(Case *test, uint32_t variant)
{
    const Layout pair = layouts[LAYOUT_COUNT - 1 - take(&variant, 2)];
    const bool second = take(&variant, 2);
    const Role role = (Role)variant;
    add_launch(test, SHAPE(3, 40));
    load_new(test, pair.type, VALUES_ANY_BITS, 0);
    load_new(test, pair.type, VALUES_ANY_BITS, ENGINE_REGISTERS - 1);
    const uint32_t input = role == ROLE_RANDOM
                               ? add_stream(test, pair, 0, 1)
                               : add_input(test, role, pair, VALUES_ANY_BITS, DENSE);
    load(test, input, second ? ENGINE_NONE : 7, second ? 7 : ENGINE_NONE);
    store(test, add_output(test, pair, DENSE), REGISTER(7), REGISTER(0));
    store(test, add_output(test, pair, DENSE), LITERAL(5), REGISTER(ENGINE_REGISTERS - 1));
}

static void positions(Case *test, uint32_t variant)
{
    const Coverage extents[] = {SHAPE(3, 5), SHAPE(9, 300), SHAPE(256, 2), SHAPE(1, 4200),
                                TILED(66, 70, 64, 64)};
    add_launch(test, extents[variant]);
    position(test, STEP_ROW, 1);
    position(test, STEP_COLUMN, 2);
    store_new(test, TYPE_I32, REGISTER(1));
    store_new(test, TYPE_I32, REGISTER(2));
}

static void tiles(Case *test, uint32_t variant)
{
    const Coverage extents[] = {TILED(2, 130, 2, 64), TILED(130, 3, 64, 3), TILED(65, 65, 64, 64),
                                TILED(1, 4400, 256, 2112), TILED(3, 20, 256, 512)};
    const Coverage extent = TAKE_FROM(&variant, extents);
    copy_over(test, extent, layouts[variant ? 0 : below(test, LAYOUT_COUNT)], DENSE, DENSE);
}

static void strides(Case *test, uint32_t variant)
{
    const unsigned spacing = 1U << take(&variant, 8);
    const bool on_output = variant && spacing < ROWS_REPEAT;
    const Coverage extent =
        spacing & (DOWN_BACKWARDS | DOWN_REPEATS) ? TILED(131, 16, 64, 16) : TILED(5, 150, 5, 64);
    copy_over(test, extent, ONE_OF(test, layouts), on_output ? DENSE : spacing,
              on_output ? spacing : DENSE);
}

/* Each row is longer than the 4 KiB that a burst may not cross. */
static void long_rows(Case *test, uint32_t variant)
{
    const Coverage extents[LAYOUT_COUNT] = {SHAPE(1, 4300), SHAPE(1, 2200), SHAPE(1, 1100),
                                            SHAPE(3, 512),  SHAPE(3, 512),  SHAPE(5, 300)};
    copy_over(test, extents[variant], layouts[variant], WITH_GAPS, WITH_GAPS);
}

static void broadcast(Case *test, uint32_t variant)
{
    static const unsigned spacings[] = {ROWS_REPEAT, DENSE, WITH_GAPS, ROWS_BACKWARDS};
    const Layout layout = TAKE_FROM(&variant, layouts);
    const unsigned spacing = TAKE_FROM(&variant, spacings);
    const Coverage extents[] = {SHAPE(5, 40), SHAPE(133, 2), TILED(2, 270, 2, 128)};
    add_launch(test, extents[variant]);
    copy_to_new(test, add_input(test, ROLE_BROADCAST, layout, VALUES_ANY_BITS, spacing), DENSE);
}

static void gather(Case *test, uint32_t variant)
{
    const Layout layout = TAKE_FROM(&variant, layouts);
    const Coverage extents[] = {SHAPE(9, 40), SHAPE(1, 2060), TILED(70, 5, 64, 5),
                                TILED(3, 100, 3, 64), SHAPE(131, 16)};
    add_launch(test, extents[variant]);
    const uint32_t index = add_input(test, ROLE_BROADCAST, layout_of(TYPE_I32), VALUES_ROW_NUMBERS,
                                     variant ? any_spacing(test, ROLE_BROADCAST) : DENSE);
    const unsigned spacing = variant ? any_spacing(test, ROLE_INPUT) : DENSE;
    copy_to_new(test, add_gathered(test, layout, VALUES_ANY_BITS, spacing, index), DENSE);
}

/* The index is the low word of the first part. */
static void gather_by_wide_index(Case *test, uint32_t variant)
{
    add_launch(test, SHAPE(9, 40));
    const Layout layout = {TYPE_I64, 8, (uint8_t)(1 + variant)};
    const uint32_t index = add_input(test, ROLE_BROADCAST, layout, VALUES_ROW_NUMBERS, DENSE);
    copy_to_new(test, add_gathered(test, layout_of(TYPE_I32), VALUES_ANY_BITS, DENSE, index),
                DENSE);
}

/* Returns the operand. Its blocks of 16 bytes are counted in two words. */
static uint32_t begin_stream(Case *test, uint32_t variant)
{
    const uint64_t carry = (uint64_t)16 << 32;
    const Layout layout = layouts[FIRST_WORD_LAYOUT + take(&variant, 4)];
    const struct {
        Coverage extent;
        uint64_t address;
        uint32_t alignment;
    } kinds[] = {
        {SHAPE(1, 64), 0, 64},
        {SHAPE(4, 32), 4096, 64},
        {SHAPE(1, 70), 4 + 4 * below(test, 15), 1},
        {SHAPE(9, 35), 4 + 4 * below(test, 15), 1},
        {SHAPE(3, 100), carry - 4 * below(test, 150), 1},
        {TILED(1, 2300, 1, 2176), (any_bits(test) >> 39) * carry - 4 * below(test, 2000), 1},
    };
    add_launch(test, kinds[variant].extent);
    return add_stream(test, layout, kinds[variant].address, kinds[variant].alignment);
}

static void random_words(Case *test, uint32_t variant)
{
    copy_to_new(test, begin_stream(test, variant), DENSE);
}

static void random_floats(Case *test, uint32_t variant)
{
    const uint32_t stream = begin_stream(test, variant);
    load_uniform(test, stream, 1, 0);
    store(test, add_output(test, layout_at(test, stream), DENSE), REGISTER(1), REGISTER(0));
}

/* Streams that repeat, run backwards, start each row in another place of a block, or have rows
 * that would lie end to end but for a high bit of their stride. */
static void random_strides(Case *test, uint32_t variant)
{
    const Layout layout = layouts[FIRST_WORD_LAYOUT + take(&variant, 4)];
    const uint64_t size = (uint64_t)layout.part_size * layout.parts;
    const uint64_t strides[] = {0, size, -size * 101, size * (any_bits(test) >> 20),
                                size * 64 + ((uint64_t)1 << (32 + below(test, 20)))};
    add_launch(test, TILED(5, 70, 5, 64));
    const uint32_t stream = add_stream(test, layout, any_bits(test) >> 4 | 1U << 20, 1);
    operand_at(test, stream)->place.row_stride = strides[variant];
    operand_at(test, stream)->place.across_stride = ONE_OF(test, strides);
    copy_to_new(test, stream, DENSE);
}

static void unused_load(Case *test, uint32_t variant)
{
    const Layout layout = layouts[LAYOUT_COUNT - 1 - take(&variant, 4)];
    const Role role = (Role)variant;
    add_launch(test, SHAPE(3, 40));
    load_new(test, TYPE_I64, VALUES_ANY_BITS, 0);
    load_new(test, TYPE_I64, VALUES_ANY_BITS, ENGINE_REGISTERS - 1);
    load(test,
         role == ROLE_RANDOM ? add_stream(test, layout, 0, 1)
                             : add_input(test, role, layout, VALUES_ANY_BITS, DENSE),
         ENGINE_NONE, ENGINE_NONE);
    store(test, add_output(test, layouts[LAYOUT_COUNT - 1], DENSE), REGISTER(0),
          REGISTER(ENGINE_REGISTERS - 1));
}

/* Only two scalars scale it. */
static void scaled_floats(Case *test, uint32_t variant)
{
    const uint32_t kind = take(&variant, 4), stream = begin_stream(test, variant);
    const Type type = type_float(layout_at(test, stream).type);
    add_parameters(test, 2, VALUES_NEAR_ONE, type);
    const Argument literal = LITERAL(any_value(test, VALUES_NEAR_ONE, type));
    const Argument scales[] = {literal, PARAMETER(1), REGISTER(2), literal};
    const Argument offsets[] = {PARAMETER(0), literal, literal, ABSENT};
    load_scaled(test, stream, 1, 0, scales[kind], offsets[kind]);
    store(test, add_output(test, layout_at(test, stream), DENSE), REGISTER(1), REGISTER(0));
}

static void in_place(Case *test, uint32_t variant)
{
    const Layout layout = TAKE_FROM(&variant, layouts);
    const Coverage extents[] = {SHAPE(2, 9), SHAPE(9, 260), TILED(1, 200, 1, 64)};
    add_launch(test, extents[variant]);
    const uint32_t input = add_input(test, ROLE_INPUT, layout, VALUES_ANY_BITS, DENSE);
    load(test, input, 0, 1);
    binary(test, ALU_ADD, type_integer(layout.type), 2, REGISTER(0), LITERAL(1));
    store(test, add_output_over(test, input), REGISTER(2), REGISTER(0));
}

/* The store needs nothing of the load, so only their order keeps it from overtaking. */
static void overwritten_input(Case *test, uint32_t variant)
{
    add_launch(test, variant % 2 ? SHAPE(1, 1) : SHAPE(6, 400));
    const uint32_t input = add_input(test, ROLE_INPUT, layout_of(TYPE_I32), VALUES_ANY_BITS, DENSE);
    load(test, input, 0, ENGINE_NONE);
    store(test, add_output_over(test, input), LITERAL(7), ABSENT);
    store_new(test, TYPE_I32, REGISTER(0));
}

const Family movement_families[] = {
    FAMILY(empty_list, 1),
    FAMILY(empty_program, 2),
    FAMILY(store_literal, LAYOUT_COUNT * 2),
    FAMILY(store_parameter, LAYOUT_COUNT),
    FAMILY(copy, LAYOUT_COUNT * 10),
    FAMILY(change_width, FIRST_WORD_LAYOUT * 2),
    FAMILY(positions, 5),
    FAMILY(tiles, 5 * 2),
    FAMILY(strides, 8 * 2),
    FAMILY(long_rows, LAYOUT_COUNT),
    FAMILY(broadcast, LAYOUT_COUNT * 4 * 3),
    FAMILY(gather, LAYOUT_COUNT * 5),
    FAMILY(gather_by_wide_index, 2),
    FAMILY(random_words, 4 * 6),
    FAMILY(random_floats, 4 * 6),
    FAMILY(scaled_floats, 4 * 4 * 3),
    FAMILY(random_strides, 4 * 5),
    FAMILY(one_part, 2 * 2 * 3),
    FAMILY(unused_load, 4 * 3),
    FAMILY(in_place, LAYOUT_COUNT * 3),
    FAMILY(overwritten_input, 6),
    {0},
};
