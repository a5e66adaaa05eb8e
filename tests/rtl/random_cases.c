/* Random programs of several styles, over random shapes. */
#include "rtl/random_program.h"
#include "rtl/spoiling.h"

/* One below, at or above `size`, within 1 and `most`. */
static uint32_t around(Case *test, uint32_t size, uint32_t most)
{
    return (uint32_t)min_u64(max_u64(size + below(test, 3), 2) - 1, most);
}

/* The beats that a row takes in a register. */
static uint32_t row_pitch(uint64_t columns)
{
    uint32_t pitch = 1;
    while (pitch * ENGINE_LANES < columns)
        pitch *= 2;
    return pitch;
}

static Coverage any_tile(Case *test)
{
    enum { STRIP = ENGINE_STRIP_BEATS * ENGINE_LANES };
    if (one_in(test, 8)) {
        const uint32_t edge =
            one_in(test, 3) ? below(test, 3 * STRIP) : STRIP / 2U << below(test, 4);
        return SHAPE(1, around(test, edge, ENGINE_FLAT_COLUMNS));
    }
    const uint32_t edges[] = {
        1, 1 + below(test, 15), 16, 32, 48, 64, 128, 256, 512, below(test, 100), below(test, 512)};
    const uint32_t columns = around(test, ONE_OF(test, edges), ENGINE_TILE_COLUMNS);
    const uint32_t strip = ENGINE_STRIP_BEATS / row_pitch(columns);
    const uint32_t heights[] = {1,         1 + below(test, 8), 1U << below(test, 9),  strip,
                                2 * strip, 3 * strip,          below(test, 3 * strip)};
    return SHAPE(around(test, ONE_OF(test, heights), ENGINE_TILE_ROWS), columns);
}

/* Cuts an axis into one or two whole tiles and a last one, which is mostly ragged. */
static void cut(Case *test, uint64_t *size, uint32_t *tile_size)
{
    const uint32_t tile = *tile_size = (uint32_t)round_up(*size, 64);
    const uint32_t rests[] = {1, 2, 17, tile, 1 + below(test, tile)};
    const uint32_t whole = 1 + below(test, 2);
    *size = whole * tile + ONE_OF(test, rests);
}

/* A shape near the sizes at which the engine changes course, whose rows take up to about `beats`
 * beats of a register in all. */
static Coverage any_extent(Case *test, uint32_t beats)
{
    for (;;) {
        Coverage extent = any_tile(test);
        const bool flat = extent.columns > ENGINE_TILE_COLUMNS;
        if (!flat && one_in(test, 4))
            cut(test, &extent.rows, &extent.tile_rows);
        else if (one_in(test, 4))
            extent.tile_rows = ENGINE_TILE_ROWS;
        if (one_in(test, 4))
            cut(test, &extent.columns, &extent.tile_columns);
        else if (one_in(test, 4))
            extent.tile_columns = extent.rows == 1 ? ENGINE_FLAT_COLUMNS : ENGINE_TILE_COLUMNS;
        if (extent.rows * divide_up(extent.columns, ENGINE_LANES) <= beats)
            return extent;
    }
}

static void write_launch(Case *test, const Style *style)
{
    write_program(test, style, any_extent(test, style->beats));
}

/* Short strips, over which instructions of different speeds meet in the pipelines. */
static void hazards(Case *test, uint32_t variant)
{
    const Style style = {
        .weights =
            {[DO_COMPUTE] = 24, [DO_LOOKUP] = 2, [DO_POSITION] = 1, [DO_LOAD] = 4, [DO_STORE] = 4},
        .longest = 24,
        .beats = 2U << variant % 4,
    };
    write_launch(test, &style);
}

static void traffic(Case *test, uint32_t variant)
{
    const Style style = {
        .weights = {[DO_COMPUTE] = 1, [DO_TRANSFER] = 2, [DO_LOAD] = 5, [DO_STORE] = 3},
        .longest = variant % 4 ? 30 : 5,
        .beats = variant % 4 ? 12 : 400,
    };
    write_launch(test, &style);
}

static void blocks(Case *test, uint32_t variant)
{
    const Style style = {
        .weights = {[DO_COMPUTE] = 8,
                    [DO_LOOKUP] = 1,
                    [DO_TRANSFER] = 4,
                    [DO_BLOCK] = 5,
                    [DO_LOAD] = 2,
                    [DO_STORE] = 2},
        .longest = variant % 4 ? 10 : 4,
        .beats = variant % 4 ? 16 : 200,
    };
    write_launch(test, &style);
}

static void folds(Case *test, uint32_t variant)
{
    const Style style = {
        .weights = {[DO_COMPUTE] = 4, [DO_LOAD] = 2, [DO_REDUCE] = 6, [DO_BINS] = 1},
        .longest = variant % 3 ? 8 : 3,
        .beats = variant % 3 ? 40 : 600,
    };
    Coverage extent = any_extent(test, style.beats);
    if (one_in(test, 4))
        extent.row_limit = 1 + below(test, extent.rows);
    if (one_in(test, 4))
        extent.column_limit = 1 + below(test, extent.columns);
    write_program(test, &style, extent);
}

static Style everything(uint32_t longest, uint32_t beats)
{
    return (Style){.weights = {[DO_COMPUTE] = 30,
                               [DO_LOOKUP] = 2,
                               [DO_POSITION] = 2,
                               [DO_TRANSFER] = 4,
                               [DO_BLOCK] = 2,
                               [DO_LOAD] = 10,
                               [DO_STORE] = 5,
                               [DO_REDUCE] = 4,
                               [DO_BINS] = 1},
                   .longest = longest,
                   .beats = beats};
}

static void mixed(Case *test, uint32_t variant)
{
    const Style styles[] = {everything(60, 8), everything(30, 40), everything(16, 300),
                            everything(6, 800)};
    write_launch(test, &TAKE_FROM(&variant, styles));
}

/* Launches of one extent read each other's results. */
static void lists(Case *test, uint32_t variant)
{
    const Style style = everything(8, variant % 4 ? 8 : 150);
    Coverage extent = any_extent(test, style.beats);
    for (uint32_t i = 2 + below(test, 4); i > 0; i--) {
        write_program(test, &style, extent);
        if (one_in(test, 5))
            extent = any_extent(test, style.beats);
    }
}

static bool interrupted(Bench *bench, Case *test, uint32_t variant)
{
    return survives_any_error(bench, test, variant / 4 % 2);
}

const Family random_families[] = {
    FAMILY(hazards, 400),
    FAMILY(traffic, 80),
    FAMILY(blocks, 60),
    FAMILY(folds, 90),
    FAMILY(mixed, 60),
    FAMILY(lists, 40),
    FAILING(interrupted, 16, mixed),
    {0},
};
