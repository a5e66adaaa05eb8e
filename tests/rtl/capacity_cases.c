/* Directed cases that fill the RTL's queues and reach the high bits of its counters. */
#include "rtl/families.h"

static void many_operands_of(Case *test, Coverage extent, uint32_t loads, uint32_t stores)
{
    add_launch(test, extent);
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 0);
    for (uint32_t i = 1; i < loads; i++) {
        const uint32_t target = 1 + (i - 1) % (ENGINE_REGISTERS - 1);
        load_new(test, TYPE_I32, VALUES_ANY_BITS, target);
        binary(test, ALU_SUBTRACT, TYPE_I32, 0, REGISTER(target), REGISTER(0));
    }
    for (uint32_t i = 0; i < stores; i++)
        store_new(test, TYPE_I32, REGISTER(i % ENGINE_REGISTERS));
}

/* More loads and stores in a strip than the RTL's queues hold, and the largest table. */
static void many_operands(Case *test, uint32_t variant)
{
    const struct {
        Coverage extent;
        uint32_t loads, stores;
    } kinds[] = {{SHAPE(1, 5), 17, 1},
                 {SHAPE(3, 20), 40, 40},
                 {SHAPE(5, 512), 18, 1},
                 {SHAPE(129, 1), 18, 2},
                 {SHAPE(1, 3), ENGINE_MAX_OPERANDS - 24, 24}};
    many_operands_of(test, kinds[variant].extent, kinds[variant].loads, kinds[variant].stores);
}

/* Whole strips, or a beat in each of many rows. */
static Coverage backlog_shape(uint32_t *variant)
{
    const Coverage extents[] = {SHAPE(4, 512), SHAPE(128, 1), SHAPE(3, 300), SHAPE(1, 1)};
    return TAKE_FROM(variant, extents);
}

/* Keeps the lanes busy for thousands of cycles, and leaves an integer in register 0. */
static void divide_for_long(Case *test, uint32_t count)
{
    load_new(test, TYPE_F64, VALUES_NEAR_ONE, 0);
    for (uint32_t i = 0; i < count; i++)
        binary(test, ALU_DIVIDE, TYPE_F64, 0, LITERAL(any_value(test, VALUES_NEAR_ONE, TYPE_F64)),
               REGISTER(0));
    convert(test, TYPE_I64, TYPE_I32, 0, REGISTER(0));
}

static void mix_in(Case *test, Layout layout, uint32_t target)
{
    if (layout.part_size == 8)
        convert(test, TYPE_I64, TYPE_I32, target, REGISTER(target));
    binary(test, ALU_SUBTRACT, TYPE_I32, 0, REGISTER(target), REGISTER(0));
}

/* Loads of each kind pile up behind slow arithmetic. */
static void waiting_loads(Case *test, uint32_t variant)
{
    add_launch(test, backlog_shape(&variant));
    divide_for_long(test, 12);
    const uint32_t index =
        add_input(test, ROLE_BROADCAST, layout_of(TYPE_I32), VALUES_ROW_NUMBERS, DENSE);
    const uint32_t count =
        latest_launch(test)->extent.columns * latest_launch(test)->extent.rows == 1 ? 80 : 20;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t kind = variant < 4 ? variant : below(test, 4);
        const uint32_t first = kind == ROLE_RANDOM ? FIRST_WORD_LAYOUT : 0;
        const Layout layout = layouts[first + below(test, LAYOUT_COUNT - first)];
        load(test,
             kind < ROLE_RANDOM    ? add_input(test, kind, layout, VALUES_ANY_BITS, DENSE)
             : kind == ROLE_RANDOM ? add_stream(test, layout, below(test, 1000), 1)
                                   : add_gathered(test, layout, VALUES_ANY_BITS, DENSE, index),
             1, 2);
        for (uint32_t part = 0; part < layout.parts; part++)
            mix_in(test, layout, 1 + part);
    }
    store_new(test, TYPE_I32, REGISTER(0));
}

/* The queue fills to its last line, or would by one too many, behind a load whose passes are slow
 * to read it: a scaled float64, or a pair. The next load to come in is waiting to overwrite that.
 */
static void write_full_queue(Case *test, uint32_t variant)
{
    const bool scaled = take(&variant, 2);
    const Layout layout = scaled ? layout_of(TYPE_F64) : (Layout){TYPE_F32, 4, 2};
    add_launch(test, SHAPE(1, variant ? 9 * 64 : 8 * 64));
    divide_for_long(test, 30);
    if (scaled)
        load_scaled(test, add_stream(test, layout, 0, 1), 1, ENGINE_NONE,
                    LITERAL(any_value(test, VALUES_NEAR_ONE, TYPE_F64)), LITERAL(0));
    else
        load(test, add_input(test, ROLE_INPUT, layout, VALUES_ANY_BITS, DENSE), 1, 2);
    for (uint32_t i = 0; i < 70; i++)
        load_new(test, TYPE_I32, VALUES_ANY_BITS, 3);
    store(test, add_output(test, layout, DENSE), REGISTER(1), REGISTER(2));
}

static bool full_queue(Bench *bench, Case *test, uint32_t variant)
{
    (void)variant;
    bench->memory.read_rate = 1;
    bench->memory.stall_share = 0;
    bench->memory.outstanding = 64;
    return case_passes(bench, test);
}

static void gather_by_last_operands(Case *test, uint32_t variant)
{
    const Layout word = layout_of(TYPE_I32);
    (void)variant;
    add_launch(test, SHAPE(5, 3));
    while (latest_launch(test)->operands.count < ENGINE_MAX_OPERANDS - 3)
        add_stream(test, word, 0, 1);
    const uint32_t index = add_input(test, ROLE_BROADCAST, word, VALUES_ROW_NUMBERS, DENSE);
    load(test, add_gathered(test, word, VALUES_ANY_BITS, DENSE, index), 0, ENGINE_NONE);
    store_new(test, TYPE_I32, REGISTER(0));
}

static void many_stores(Case *test, uint32_t variant)
{
    add_launch(test, backlog_shape(&variant));
    const Coverage extent = latest_launch(test)->extent;
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 0);
    load_new(test, TYPE_I64, VALUES_ANY_BITS, 1);
    for (uint32_t i = extent.rows * extent.columns == 1 ? 100 : 6; i > 0; i--) {
        const Layout layout = ONE_OF(test, layouts);
        const uint32_t value = layout.part_size == 8;
        binary(test, ALU_ADD, type_integer(layout.type), value, REGISTER(value), LITERAL(i));
        store(test, add_output(test, layout, WITH_GAPS), REGISTER(value), LITERAL(i));
    }
}

/* Requests pile up before the memory answers the first. */
static bool slow_reads(Bench *bench, Case *test, uint32_t variant)
{
    bench->memory.read_latency = 1500;
    bench->memory.outstanding = variant ? 256 : 8;
    return case_passes(bench, test);
}

static void many_small_loads(Case *test, uint32_t variant)
{
    (void)variant;
    many_operands_of(test, SHAPE(1, 5), 90, 1);
}

/* Writes wait for the memory to take them, or to confirm them. */
static bool slow_writes(Bench *bench, Case *test, uint32_t variant)
{
    bench->memory.outstanding = 256;
    if (variant / 4)
        bench->memory.write_latency = 700;
    else
        bench->memory.write_rate = 0.1;
    return case_passes(bench, test);
}

/* Limits keep these quick. A stream needs no memory, and shows which tile is which. */
static void large_extents(Case *test, uint32_t variant)
{
    static const Coverage extents[] = {
        {((uint64_t)1 << 32) + 1, 3, 1U << 31, 3, 2, 3},
        {2, ((uint64_t)1 << 33) + 1, 2, UINT32_MAX - 63, 2, 20},
        {260 * 64, 1, 64, 1, 1, 1},
        {1, 260 * 64, 1, 64, 1, 1},
    };
    add_launch(test, extents[variant]);
    load(test, add_stream(test, layout_of(TYPE_I32), 0, 1), 0, ENGINE_NONE);
    reduce(test, add_reduction(test, TYPE_I32, FOLD_SUM, SCOPE_TILE, 0), 1, REGISTER(0));
}

static void longest_row(Case *test, uint32_t variant)
{
    add_launch(test, SHAPE(1, ENGINE_FLAT_COLUMNS - variant));
    load(test, add_input(test, ROLE_INPUT, layouts[0], VALUES_ANY_BITS, DENSE), 0, ENGINE_NONE);
    position(test, STEP_COLUMN, 1);
    binary(test, ALU_ADD, TYPE_I32, 0, REGISTER(0), REGISTER(1));
    reduce(test, add_reduction(test, TYPE_I32, FOLD_SUM, variant ? SCOPE_COLUMN : SCOPE_ROW, 0), 2,
           REGISTER(0));
}

static void largest_tile(Case *test, uint32_t variant)
{
    add_launch(test, SHAPE(ENGINE_TILE_ROWS, ENGINE_TILE_COLUMNS));
    load_uniform(test, add_stream(test, layout_of(TYPE_F32), 0, 1), 0, ENGINE_NONE);
    reduce(test, add_reduction(test, TYPE_F32, FOLD_SUM, variant, 0), 1, REGISTER(0));
}

const Family capacity_families[] = {
    FAMILY(many_operands, 5),
    FAMILY(waiting_loads, 4 * 5),
    {"full_queue", 2 * 2, write_full_queue, full_queue},
    FAMILY(gather_by_last_operands, 1),
    {"slow_reads", 2, many_small_loads, slow_reads},
    {"slow_writes", 4 * 2, many_stores, slow_writes},
    FAMILY(large_extents, 4),
    FAMILY(longest_row, 2),
    FAMILY(largest_tile, SCOPE_BINS),
    {0},
};
