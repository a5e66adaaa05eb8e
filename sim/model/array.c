/* device/rtl/product: asks for panels, fills them, sweeps the array, and drains its sums. */
#include "hls/strips.h"
#include "model/timed_unit.h"

/* States of a cycle each, in step_walker.sv and panel_reader.sv. */
enum {
    TO_PANEL = 3 + LONG_MULTIPLY_LATENCY, /* CHOOSE, PLACE, MULTIPLY, FORM_RUNS, SEND */
    TO_STEP = 3,                          /* the handshake, CLIP_STEP, OFFER */
    TO_TILE = 2,                          /* CLIP_TILE, BEGIN_STEPS */
};

static const Beat *table_of(const Tensor *array)
{
    return product_table(array->excerpt->commands, array->excerpt->record);
}

/* A tile's steps go down the rows of C, if it continues, and then along k. */
static void begin_step(Tensor *array)
{
    const Excerpt *excerpt = array->excerpt;
    const Beat *shape = &table_of(array)[PRODUCT_SHAPE];
    const uint64_t across = excerpt->played[TILES_ACROSS];
    const Tile tile =
        tile_at(excerpt->record, excerpt_place(excerpt, TILES_DOWN, array->tiles / across),
                excerpt_place(excerpt, TILES_ACROSS, array->tiles % across));
    const uint32_t most = shape->lane[SHAPE_STEP_DEPTH];
    const uint64_t resuming =
        shape->lane[SHAPE_FLAGS] & PRODUCT_CONTINUES ? divide_up(tile.rows, most) : 0;
    const bool resumes = array->steps < resuming;
    const uint64_t k =
        most * (resumes ? array->steps : excerpt_place(excerpt, STEPS, array->steps - resuming));
    const uint32_t depth =
        (uint32_t)min_u64(most, (resumes ? tile.rows : beat_field64(shape, SHAPE_K)) - k);
    const uint64_t top = tile.down * excerpt->record->lane[LAUNCH_TILE_ROWS];
    array->step = (Step){.top = top,
                         .left = tile.across * excerpt->record->lane[LAUNCH_TILE_COLUMNS],
                         .k = resumes ? top + k : k,
                         .rows = tile.rows,
                         .columns = tile.columns,
                         .depth = depth,
                         .ring_end = array->step.ring_end + round_up(depth, GEMM_TILE_STEP),
                         .resumes = resumes,
                         .ends_tile = ++array->steps == resuming + excerpt->played[STEPS]};
    array->matrix = resumes ? PRODUCT_C : PRODUCT_A;
    array->asks_at += TO_STEP + TO_PANEL;
}

void array_start(TimedUnit *unit, Cycle table_arrival)
{
    Tensor *array = &unit->array;
    array->is_working = array->is_asking = true;
    array->asks_at = table_arrival + TO_TILE;
    begin_step(array);
}

static void ask_for_panel(TimedUnit *unit)
{
    Tensor *array = &unit->array;
    const Step *step = &array->step;
    const Beat *table = table_of(array), *matrix = &table[array->matrix];
    const uint32_t *shape = table[PRODUCT_SHAPE].lane;
    const bool of_a = array->matrix == PRODUCT_A;
    const bool along_k = of_a ? !(shape[SHAPE_FLAGS] & PRODUCT_TRANSPOSES_A)
                              : !step->resumes && shape[SHAPE_FLAGS] & PRODUCT_TRANSPOSES_B;
    const uint64_t first = of_a ? step->top : step->left;
    const uint32_t side = of_a ? step->rows : step->columns;
    const uint32_t pace = step->resumes || shape[SHAPE_FORMAT] == FORMAT_FP32 ? 1 : 2;
    const Rows rows = {.count = along_k ? side : step->depth,
                       .steps = beats_for_lanes(along_k ? step->depth : side),
                       .pace = pace};
    const uint64_t stride = beat_field64(matrix, MATRIX_ROW_STRIDE);
    const uint64_t address = beat_field64(matrix, MATRIX_ADDRESS) +
                             (along_k ? first : step->k) * stride +
                             (along_k ? step->k : first) * sizeof(float) / pace;
    splitter_add(&unit->readers[FACTOR_READER].splitter, runs_over(address, stride, &rows),
                 unit->now);
    RING_PUSH(array->panels, (Panel){rows, unit->now + FIFO_LATENCY + 1, !of_a, *step});
}

static void ask_for_panels(TimedUnit *unit)
{
    Tensor *array = &unit->array;
    if (!array->is_asking || !is_due(unit, array->asks_at) ||
        !room_reaches(unit, &array->ring, array->step.ring_end, RING_DEPTH))
        return;
    ask_for_panel(unit);
    wake(unit);
    array->asks_at = unit->now;
    if (array->matrix == PRODUCT_A) {
        array->matrix = PRODUCT_B;
        array->asks_at += TO_PANEL;
        return;
    }
    if (array->step.ends_tile) {
        const uint64_t *played = array->excerpt->played;
        array->steps = 0;
        array->is_asking = ++array->tiles < played[TILES_ACROSS] * played[TILES_DOWN];
        array->asks_at += TO_TILE;
    }
    if (array->is_asking)
        begin_step(array);
}

static void fill(TimedUnit *unit)
{
    Tensor *array = &unit->array;
    Panel *panel = &RING_HEAD(array->panels);
    if (!RING_USED(array->panels) || !is_due(unit, latest(panel->ready, array->fills_at)) ||
        !take_due_beat(unit, &unit->readers[FACTOR_READER].buffer))
        return;
    array->fills_at = unit->now + rows_take_beat(&panel->rows);
    wake(unit);
    if (panel->rows.count)
        return;
    if (panel->ends_step) {
        panel->step.filled_at = array->fills_at + FILLER_STAGES + FIFO_LATENCY;
        RING_PUSH(array->filled, panel->step);
    }
    array->panels.out++;
    array->fills_at++;
}

/* All of a step's times follow from what is known when it has been filled, but for a tile's last,
 * which needs those of the drain too. */
static void sweep(TimedUnit *unit)
{
    Tensor *array = &unit->array;
    const Step *step = &RING_HEAD(array->filled);
    if (!RING_USED(array->filled) || !is_due(unit, array->ring.freed_at - 1) ||
        (step->ends_tile && array->sums_left))
        return;
    const uint32_t *shape = table_of(array)[PRODUCT_SHAPE].lane;
    const uint32_t row_beats = beats_for_lanes(step->columns);
    const Cycle blocks = step->resumes
                             ? row_beats
                             : (Cycle)(divide_up(step->rows, shape[SHAPE_BLOCK_ROWS]) *
                                       divide_up(step->columns, shape[SHAPE_BLOCK_COLUMNS]));
    const Cycle period = latest(blocks, SUM_LATENCY);
    Cycle last_sweep = latest(step->filled_at, array->sweeps_at) + (step->depth - 1) * period;
    if (step->ends_tile) {
        last_sweep = latest(last_sweep, array->drained_at + 1);
        array->drained_at = last_sweep + blocks + ARRAY_LATENCY;
        array->sums_left = step->rows * row_beats;
    }
    array->sweeps_at = last_sweep + latest(blocks + 1, SUM_LATENCY);
    room_free(&array->ring, step->ring_end, last_sweep + blocks + 1);
    array->filled.out++;
    wake(unit);
}

static void drain(TimedUnit *unit)
{
    enum { TO_QUEUE = 1 + DRAIN_LATENCY, ROOM = BUFFER_BEATS - BEATS_IN_FLIGHT + TO_QUEUE + 2 };
    Tensor *array = &unit->array;
    for (; array->sums_left && RING_USED(array->sums) < ROOM; array->sums_left--) {
        array->drained_at = latest(array->drained_at + 1, unit->now + 2);
        RING_PUSH(array->sums, array->drained_at + TO_QUEUE + FIFO_LATENCY);
        wake(unit);
    }
}

void array_step(TimedUnit *unit)
{
    ask_for_panels(unit);
    fill(unit);
    sweep(unit);
    drain(unit);
}
