/* Directed cases of what runs when: spills, skips, long programs and lists of launches. */
#include "rtl/families.h"

/* No two of these commute, so a lost, repeated or late one shows. */
static void stir(Case *test, Type type, uint32_t target, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        binary(test, i % 2 ? ALU_XOR : ALU_ADD, type, target, REGISTER(target),
               LITERAL(any_value(test, VALUES_ANY_BITS, type)));
}

/* A slot is filled from at once, written twice, and written again just after a fill. */
static void spills(Case *test, uint32_t variant)
{
    const Coverage extents[] = {SHAPE(1, 1), SHAPE(3, 40), SHAPE(5, 512), SHAPE(1, 2049)};
    const Type type = take(&variant, 2) ? TYPE_I64 : TYPE_I32;
    const uint32_t slot = below(test, 40);
    add_launch(test, extents[variant]);
    load_new(test, type, VALUES_ANY_BITS, 0);
    transfer(test, STEP_SPILL, type, 0, slot + 1);
    transfer(test, STEP_FILL, type, 1, slot + 1);
    for (uint32_t i = 0; i < 2; i++) {
        stir(test, type, 0, 1);
        transfer(test, STEP_SPILL, type, 0, slot);
    }
    transfer(test, STEP_FILL, type, 2, slot);
    transfer(test, STEP_SPILL, type, 1, slot);
    transfer(test, STEP_FILL, type, 0, slot);
    for (uint32_t i = 0; i < 3; i++)
        store_new(test, type, REGISTER(i));
}

/* A mask of this type that is set in one row or column. */
static void mask_at(Case *test, Type type, uint32_t target, uint32_t step, uint32_t number)
{
    position(test, step, target);
    binary(test, ALU_EQUAL, TYPE_I32, target, REGISTER(target), LITERAL(number));
    if (type == TYPE_I64)
        convert(test, TYPE_I32, TYPE_I64, target, REGISTER(target));
}

/* No select hides whether the block ran. Masks that are set only in padding must skip it. */
static void skip(Case *test, uint32_t variant)
{
    const struct {
        Coverage extent;
        uint32_t step, number;
    } kinds[] = {
        {SHAPE(1, 1), STEP_COLUMN, 0},
        {SHAPE(1, 1), STEP_COLUMN, 1},
        {SHAPE(3, 37), STEP_COLUMN, 36},
        {SHAPE(3, 37), STEP_COLUMN, 37},
        {SHAPE(3, 37), STEP_COLUMN, 50},
        {SHAPE(3, 5), STEP_ROW, 3},
        {SHAPE(9, 260), STEP_ROW, 7},
        {SHAPE(1, 4100), STEP_COLUMN, 2047},
        {SHAPE(1, 100), STEP_COLUMN, below(test, 100)},
    };
    const Type type = take(&variant, 2) ? TYPE_I64 : TYPE_I32;
    add_launch(test, kinds[variant].extent);
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 0);
    mask_at(test, type, 1, kinds[variant].step, kinds[variant].number);
    const uint32_t block = begin_skip(test, type, REGISTER(1));
    stir(test, TYPE_I32, 0, 2);
    end_skip(test, block);
    store_new(test, TYPE_I32, REGISTER(0));
}

static void skip_on_scalar(Case *test, uint32_t variant)
{
    const uint64_t mask = take(&variant, 2) ? UINT32_MAX : 0;
    add_launch(test, SHAPE(2, 20));
    add_parameters(test, 1, VALUES_ANY_BITS, TYPE_I32);
    latest_launch(test)->parameters.items[0] = mask;
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 0);
    for (uint32_t length = 0; length < 3; length++) {
        const uint32_t block = begin_skip(test, TYPE_I32, variant ? PARAMETER(0) : LITERAL(mask));
        stir(test, TYPE_I32, 0, length);
        end_skip(test, block);
    }
    store_new(test, TYPE_I32, REGISTER(0));
}

/* Of three strips, one takes both blocks, one only the outer, and one neither. */
static void nested_blocks(Case *test, uint32_t variant)
{
    const Type type = take(&variant, 2) ? TYPE_I64 : TYPE_I32;
    const Operation select = {ALU_SELECT, type};
    add_launch(test, SHAPE(9, 260));
    load_new(test, type, VALUES_ANY_BITS, 0);
    mask_at(test, type, 1, STEP_ROW, 4 * variant);
    mask_at(test, type, 2, STEP_ROW, 4 * ((variant + 1) % 3));
    binary(test, ALU_OR, type, 2, REGISTER(1), REGISTER(2));
    const uint32_t outer = begin_skip(test, type, REGISTER(2));
    binary(test, ALU_ADD, type, 3, REGISTER(0), REGISTER(0));
    transfer(test, STEP_SPILL, type, 3, 0);
    const uint32_t inner = begin_skip(test, type, REGISTER(1));
    stir(test, type, 3, 2);
    transfer(test, STEP_SPILL, type, 3, 1);
    end_skip(test, inner);
    transfer(test, STEP_FILL, type, 3, 1);
    transfer(test, STEP_FILL, type, 4, 0);
    compute(test, select, 3, REGISTER(1), REGISTER(3), REGISTER(4));
    end_skip(test, outer);
    compute(test, select, 0, REGISTER(2), REGISTER(3), REGISTER(0));
    store_new(test, type, REGISTER(0));
}

/* A test inside a skipped block is skipped too, whatever it would find. */
static void test_in_skipped_block(Case *test, uint32_t variant)
{
    add_launch(test, SHAPE(2, 20));
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 0);
    const uint32_t outer = begin_skip(test, TYPE_I32, LITERAL(0));
    const uint32_t inner = begin_skip(test, TYPE_I32, LITERAL(variant ? UINT32_MAX : 0));
    stir(test, TYPE_I32, 0, 1);
    end_skip(test, inner);
    stir(test, TYPE_I32, 0, 1);
    end_skip(test, outer);
    store_new(test, TYPE_I32, REGISTER(0));
}

/* The operand's rows differ, so a load in a later strip would show, and so would one that a later
 * tile left out. */
static void per_tile(Case *test, uint32_t variant)
{
    const Coverage extents[] = {SHAPE(9, 260), TILED(130, 70, 128, 64), SHAPE(1, 2100)};
    const Coverage extent = TAKE_FROM(&variant, extents);
    const Layout layout = layouts[variant];
    add_launch(test, extent);
    load_per_tile(test, add_input(test, ROLE_INPUT, layout, VALUES_ANY_BITS, DENSE), 0, 1);
    store(test, add_output(test, layout, DENSE), REGISTER(0), REGISTER(1));
}

/* Later strips pass over such loads. A skip that lands on one must end all the same, even if the
 * load is the last instruction, and another is the first. */
static void skip_to_per_tile(Case *test, uint32_t variant)
{
    const Layout word = layout_of(TYPE_I32);
    add_launch(test, SHAPE(9, 260));
    load_per_tile(test, add_input(test, ROLE_INPUT, word, VALUES_ANY_BITS, DENSE), 0, ENGINE_NONE);
    stir(test, TYPE_I32, 0, 2);
    store_new(test, TYPE_I32, REGISTER(0));
    const uint32_t block = begin_skip(test, TYPE_I32, LITERAL(0));
    stir(test, TYPE_I32, 0, 1);
    end_skip(test, block);
    load_per_tile(test, add_input(test, ROLE_INPUT, word, VALUES_ANY_BITS, DENSE), 1, ENGINE_NONE);
    if (variant)
        binary(test, ALU_ADD, TYPE_I32, 0, REGISTER(0), REGISTER(1));
}

/* Loads and stores lie on every page. Registers take turns, so that few instructions wait. */
static void long_program(Case *test, uint32_t variant)
{
    const struct {
        Coverage extent;
        uint32_t length;
    } kinds[] = {
        {TILED(1, 65, 1, 64), RTL_PAGE_LENGTH},
        {TILED(1, 65, 1, 64), RTL_PAGE_LENGTH + 1},
        {TILED(1, 130, 1, 64), 2 * RTL_PAGE_LENGTH + 30},
        {SHAPE(129, 1), RTL_PAGE_LENGTH + 100},
    };
    enum { CHAINS = 16 };
    add_launch(test, kinds[variant].extent);
    const CaseLaunch *launch = latest_launch(test);
    for (uint32_t i = 0; i < CHAINS; i++)
        position(test, i % 2 ? STEP_ROW : STEP_COLUMN, i);
    for (uint32_t i = 0; launch->code.count < kinds[variant].length - CHAINS; i++) {
        if (i % 300 == 100) {
            load_new(test, TYPE_I32, VALUES_ANY_BITS, CHAINS);
            binary(test, ALU_XOR, TYPE_I32, 0, REGISTER(0), REGISTER(CHAINS));
            store_new(test, TYPE_I32, REGISTER(0));
        }
        binary(test, i / CHAINS % 2 ? ALU_XOR : ALU_ADD, TYPE_I32, i % CHAINS, REGISTER(i % CHAINS),
               LITERAL(any_value(test, VALUES_ANY_BITS, TYPE_I32)));
    }
    for (uint32_t i = 1; i < CHAINS; i++)
        binary(test, ALU_ADD, TYPE_I32, 0, REGISTER(0), REGISTER(i));
    store_new(test, TYPE_I32, REGISTER(0));
}

/* The first tile runs the block, and the second skips to just before, on or after a page's start.
 */
static void skip_across_pages(Case *test, uint32_t variant)
{
    static const uint32_t landings[] = {RTL_PAGE_LENGTH - 1, RTL_PAGE_LENGTH, RTL_PAGE_LENGTH + 1,
                                        2 * RTL_PAGE_LENGTH + 5, 4 * RTL_PAGE_LENGTH};
    add_launch(test, TILED(1, 65, 1, 64));
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 0);
    mask_at(test, TYPE_I32, 1, STEP_COLUMN, 9);
    const uint32_t block = begin_skip(test, TYPE_I32, REGISTER(1));
    for (uint32_t i = block + 2; i < landings[variant]; i++)
        position(test, STEP_ROW, 2 + i % 16);
    stir(test, TYPE_I32, 0, 1);
    end_skip(test, block);
    stir(test, TYPE_I32, 0, 1);
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 1);
    binary(test, ALU_XOR, TYPE_I32, 0, REGISTER(0), REGISTER(1));
    store_new(test, TYPE_I32, REGISTER(0));
}

/* Each launch adds its own parameter to what the last one wrote, at times in place. */
static void chain(Case *test, uint32_t variant)
{
    const Coverage extents[] = {SHAPE(1, 1), SHAPE(3, 40), TILED(2, 130, 2, 64)};
    const Coverage extent = TAKE_FROM(&variant, extents);
    Tensor written = {0};
    for (uint32_t i = 0; i < 5; i++) {
        add_launch(test, extent);
        const Layout layout = layout_of(TYPE_I32);
        const uint32_t input = i ? add_earlier_result(test, written)
                                 : add_input(test, ROLE_INPUT, layout, VALUES_ANY_BITS, DENSE);
        const uint32_t output =
            variant ? add_output_over(test, input) : add_output(test, layout, DENSE);
        load(test, input, 0, ENGINE_NONE);
        binary(test, ALU_ADD, TYPE_I32, 0, REGISTER(0),
               PARAMETER(add_parameters(test, 1, VALUES_ANY_BITS, TYPE_I32)));
        store(test, output, REGISTER(0), ABSENT);
        written = *operand_at(test, output);
    }
}

/* The second launch reads the first one's minima, and gathers by those of the rows. */
static void reduce_then_read(Case *test, uint32_t variant)
{
    const Coverage extent = variant ? TILED(66, 5, 64, 5) : SHAPE(7, 3);
    Tensor minima[SCOPE_BINS];
    add_launch(test, extent);
    load_new(test, TYPE_I32, VALUES_ROW_NUMBERS, 0);
    for (Scope scope = 0; scope < SCOPE_BINS; scope++) {
        const uint32_t operand = add_reduction(test, TYPE_I32, FOLD_MIN, scope, 0);
        reduce(test, operand, 1 + scope, REGISTER(0));
        minima[scope] = *operand_at(test, operand);
    }
    add_launch(test, extent);
    const uint32_t index = add_earlier_result(test, minima[SCOPE_ROW]);
    load(test, add_gathered(test, layout_of(TYPE_I32), VALUES_ANY_BITS, DENSE, index), 0,
         ENGINE_NONE);
    for (Scope scope = 0; scope < SCOPE_BINS; scope++) {
        load(test, add_earlier_result(test, minima[scope]), 1, ENGINE_NONE);
        binary(test, ALU_SUBTRACT, TYPE_I32, 0, REGISTER(1), REGISTER(0));
    }
    store_new(test, TYPE_I32, REGISTER(0));
}

/* Over 256 launches, some of them empty, whose records cross 4 KiB. */
static void long_list(Case *test, uint32_t variant)
{
    (void)variant;
    for (uint32_t i = 0; i < 260; i++) {
        add_launch(test, SHAPE(1, 1 + i % 20));
        if (i % 4 == 3)
            store_new(test, TYPE_I32, LITERAL(i));
    }
}

const Family sequence_families[] = {
    FAMILY(spills, 2 * 4),
    FAMILY(skip, 2 * 9),
    FAMILY(skip_on_scalar, 2 * 2),
    FAMILY(nested_blocks, 2 * 3),
    FAMILY(test_in_skipped_block, 2),
    FAMILY(per_tile, 3 * LAYOUT_COUNT),
    FAMILY(skip_to_per_tile, 2),
    FAMILY(chain, 3 * 2),
    FAMILY(reduce_then_read, 2),
    FAMILY(long_list, 1),
    FAMILY(long_program, 4),
    FAMILY(skip_across_pages, 5),
    {0},
};
