/* Copies as programs. A group is as many elements as are assembled at once, and fills whole beats.
 * A launch either moves aligned beats, or assembles a group's first 2^i lanes. */
#include "backend/engine/recipe_parts.h"

enum { LARGEST_ELEMENT = 16, MOST_COPY_LAUNCHES = 1024 };

static uint32_t group_length(uint32_t element_size)
{
    return (uint32_t)max_u64(ENGINE_LANES, ENGINE_BEAT_BYTES / element_size);
}

void copy_write(Builder *b, uint32_t size, uint32_t lanes)
{
    const OperandType element = {.type = size > 4 ? TYPE_I64 : TYPE_I32,
                                 .part_size = (uint8_t)min_u64(size, 8),
                                 .parts = size > 8 ? 2 : 1};
    const uint32_t to = recipe_declare(b, element, ROLE_OUTPUT, SCOPE_TILE);
    const uint32_t first = lanes ? recipe_declare_lanes(b, element, lanes)
                                 : recipe_declare(b, element, ROLE_INPUT, SCOPE_TILE);
    ir_store(b, to, recipe_assemble(b, first, lanes, 0),
             element.parts == 2 ? recipe_assemble(b, first, lanes, 1) : NO_VALUE);
}

/* Something is copied `count` times, this many bytes further on each time. */
typedef struct {
    uint64_t count, from, to;
} Repeat;

typedef struct {
    DeviceCopy copy;
    LaunchSink *sink;
    uint64_t from, to; /* of the row in hand */
} Copier;

static uint64_t offset_in(const Extent *extent, uint64_t index)
{
    uint64_t offset = 0;
    for (int axis = extent->rank - 1; axis >= 0; index /= extent->dims[axis--])
        offset += index % extent->dims[axis] * (uint64_t)extent->strides[axis];
    return offset;
}

/* Of the elements from `index` on, up to `most`, those that lie along the fastest axis. */
static Repeat run_at(const Extent *extent, uint64_t index, uint64_t most, uint64_t to_step)
{
    if (extent->rank == 0)
        return (Repeat){1, 0, to_step};
    const uint64_t length = extent->dims[extent->rank - 1];
    return (Repeat){min_u64(length - index % length, most),
                    (uint64_t)extent->strides[extent->rank - 1], to_step};
}

static uint64_t source_of(const Copier *copier, uint64_t column)
{
    return copier->from + offset_in(&copier->copy.across, copier->copy.column + column);
}

static Status copy_beats(Copier *copier, uint64_t column, uint64_t columns, Repeat down)
{
    const uint64_t size = copier->copy.element_size;
    const uint32_t width = down.count == 1 ? ENGINE_FLAT_COLUMNS : ENGINE_TILE_COLUMNS;
    const Operand operands[] = {
        operand_at(copier->to + column * size, down.to, ENGINE_TILE_ROWS * down.to, 4ULL * width),
        operand_at(source_of(copier, column), down.from, ENGINE_TILE_ROWS * down.from,
                   4ULL * width)};
    const Launch launch = {.rows = down.count,
                           .columns = divide_up(columns * size, 4),
                           .tile_rows = ENGINE_TILE_ROWS,
                           .tile_columns = width};
    return launch_sink_add(copier->sink, (Recipe){RECIPE_COPY, .size = 4}, launch, operands);
}

/* A row of a tile is one group, of `columns` elements. The longer repeat goes down the tiles. */
static Status copy_groups(Copier *copier, uint64_t column, uint64_t columns, Repeat one,
                          Repeat other)
{
    const uint32_t size = copier->copy.element_size;
    uint32_t lanes = 1;
    while (lanes < columns)
        lanes *= 2;
    const Repeat down = one.count >= other.count ? one : other;
    const Repeat across = one.count >= other.count ? other : one;
    Operand operands[1 + ENGINE_BEAT_BYTES];
    operands[0] =
        operand_at(copier->to + column * size, down.to, ENGINE_TILE_ROWS * down.to, across.to);
    for (uint64_t lane = 0; lane < lanes; lane++)
        operands[1 + lane] = lane < columns
                                 ? operand_at(source_of(copier, column + lane), down.from,
                                              ENGINE_TILE_ROWS * down.from, across.from)
                                 : operand_at(source_of(copier, column), 0, 0, 0);
    const Launch launch = {.rows = down.count,
                           .columns = across.count * columns,
                           .tile_rows = ENGINE_TILE_ROWS,
                           .tile_columns = (uint32_t)columns};
    const Recipe recipe = {RECIPE_COPY, .size = (uint8_t)size, .lanes = (uint8_t)lanes};
    return launch_sink_add(copier->sink, recipe, launch, operands);
}

static bool is_going(const Copier *copier)
{
    return copier->sink->count <= MOST_COPY_LAUNCHES;
}

/* The row's columns from `column`, which starts a group, to `end`. */
static Status copy_columns(Copier *copier, uint64_t column, uint64_t end, Repeat down)
{
    const DeviceCopy *copy = &copier->copy;
    const uint64_t size = copy->element_size, length = group_length(copy->element_size);
    while (column < end && is_going(copier)) {
        const Repeat run = run_at(&copy->across, copy->column + column, end - column, size);
        const uint64_t place = source_of(copier, column) | (down.count > 1 ? down.from : 0);
        const uint64_t groups = run.count / length;
        const uint64_t whole = column + run.count == end ? run.count : groups * length;
        if (whole && run.from == size && place % ENGINE_BEAT_BYTES == 0) {
            TRY(copy_beats(copier, column, whole, down));
            column += whole;
            continue;
        }
        const Repeat along = {max_u64(groups, 1), length * run.from, length * size};
        TRY(copy_groups(copier, column, min_u64(length, end - column), along, down));
        column += along.count * length;
    }
    return STATUS_OK;
}

/* In one row that is made of evenly spaced runs, the groups' pattern repeats. */
static Status copy_rows(Copier *copier, Repeat down)
{
    const DeviceCopy *copy = &copier->copy;
    uint64_t done = 0;
    if (down.count == 1 && copy->across.rank == 2) {
        uint64_t runs = 1;
        while (runs * copy->across.dims[1] % group_length(copy->element_size))
            runs *= 2;
        const uint64_t period = runs * copy->across.dims[1];
        const Repeat periods = {copy->columns / period, runs * (uint64_t)copy->across.strides[0],
                                period * copy->element_size};
        done = periods.count * period;
        TRY(copy_columns(copier, 0, min_u64(period, done), periods));
    }
    return copy_columns(copier, done, copy->columns, down);
}

/* Each of these bits is set in the address of some element. */
static uint64_t address_bits(const DeviceCopy *copy, int axes_across)
{
    uint64_t bits = copy->from;
    for (int axis = 0; axis < copy->down.rank; axis++)
        bits |= (uint64_t)copy->down.strides[axis];
    for (int axis = 0; axis < axes_across; axis++)
        bits |= (uint64_t)copy->across.strides[axis];
    return bits;
}

/* Makes one element of each two neighbours, if they are aligned as one, to halve the reads. A store
 * may fill the padding of those larger elements, so only whole groups of them are left. */
static bool pair_elements(DeviceCopy *copy)
{
    const int last = copy->across.rank - 1;
    const uint32_t size = copy->element_size, length = group_length(2 * size);
    if (last < 0 || size == LARGEST_ELEMENT || copy->across.strides[last] != size ||
        copy->columns / 2 < length || (copy->column | (last ? copy->across.dims[last] : 0)) % 2 ||
        address_bits(copy, last) % (2ULL * size))
        return false;
    copy->across.dims[last] = divide_up(copy->across.dims[last], 2);
    copy->across.strides[last] = copy->element_size = 2 * size;
    copy->column /= 2;
    copy->columns = copy->columns / 2 / length * length;
    return true;
}

/* Gives `visit` the evenly spaced rows together. */
static Status visit_rows(Copier *copier, Status (*visit)(Copier *copier, Repeat down))
{
    const DeviceCopy *copy = &copier->copy;
    for (uint64_t row = 0; row < copy->rows && is_going(copier);) {
        const Repeat down = run_at(&copy->down, copy->row + row, copy->rows - row, copy->pitch);
        copier->from = copy->from + offset_in(&copy->down, copy->row + row);
        copier->to = copy->to + row * copy->pitch;
        TRY(visit(copier, down));
        row += down.count;
    }
    return STATUS_OK;
}

static Status gather(LaunchSink *sink, const DeviceCopy *copy)
{
    Copier copier = {.sink = sink};
    DeviceCopy rest = *copy;
    if (rest.columns == 1 && rest.pitch == rest.element_size) {
        rest.from += offset_in(&rest.across, rest.column);
        rest = (DeviceCopy){.from = rest.from,
                            .across = rest.down,
                            .column = rest.row,
                            .rows = 1,
                            .columns = rest.rows,
                            .to = rest.to,
                            .element_size = rest.element_size};
    }
    while (rest.columns) {
        for (copier.copy = rest; pair_elements(&copier.copy);)
            continue;
        TRY(visit_rows(&copier, copy_rows));
        const uint64_t bytes = copier.copy.columns * copier.copy.element_size;
        rest.to += bytes;
        rest.column += bytes / rest.element_size;
        rest.columns -= bytes / rest.element_size;
    }
    return STATUS_OK;
}

/* Copies that scatter. A run is `count` neighbours in the array, from `at` on. They come from
 * `source`, and each repeat's `from` is its step in the array. */
typedef struct {
    uint64_t at, source, count;
} ScatteredRun;

/* For a run within one group. The group's other lanes are assembled from the array itself. */
static Status scatter_into_group(const Copier *copier, ScatteredRun run, Repeat down)
{
    const uint32_t size = copier->copy.element_size, lanes = group_length(size);
    const uint64_t first = (run.at - copier->copy.origin) / size % lanes;
    const uint64_t group = run.at - first * size;
    Operand operands[1 + ENGINE_BEAT_BYTES];
    operands[0] = operand_at(group, down.from, ENGINE_TILE_ROWS * down.from, 0);
    for (uint64_t lane = 0; lane < lanes; lane++)
        operands[1 + lane] =
            lane >= first && lane - first < run.count
                ? operand_at(run.source + (lane - first) * size, down.to,
                             ENGINE_TILE_ROWS * down.to, 0)
                : operand_at(group + lane * size, down.from, ENGINE_TILE_ROWS * down.from, 0);
    const Launch launch = {
        .rows = down.count, .columns = lanes, .tile_rows = ENGINE_TILE_ROWS, .tile_columns = lanes};
    const Recipe recipe = {RECIPE_COPY, .size = (uint8_t)size, .lanes = (uint8_t)lanes};
    return launch_sink_add(copier->sink, recipe, launch, operands);
}

/* The repeats of a run lie alike in their groups. Whole groups are rows that can be gathered. */
static Status scatter_alike(const Copier *copier, ScatteredRun run, Repeat down)
{
    const uint64_t size = copier->copy.element_size, lanes = group_length((uint32_t)size);
    while (run.count) {
        const uint64_t first = (run.at - copier->copy.origin) / size % lanes;
        const uint64_t whole = first ? 0 : run.count / lanes * lanes;
        const uint64_t count = whole ? whole : min_u64(lanes - first, run.count);
        const DeviceCopy groups = {run.source,
                                   {1, {down.count}, {(int64_t)down.to}},
                                   {1, {count}, {(int64_t)size}},
                                   .rows = down.count,
                                   .columns = count,
                                   .to = run.at,
                                   .pitch = down.from,
                                   .element_size = (uint32_t)size};
        TRY(whole ? gather(copier->sink, &groups)
                  : scatter_into_group(copier, (ScatteredRun){run.at, run.source, count}, down));
        run = (ScatteredRun){run.at + count * size, run.source + count * size, run.count - count};
    }
    return STATUS_OK;
}

/* Every `period`-th repeat lies alike, and no two of those share a group. */
static Status scatter_run(const Copier *copier, ScatteredRun run, Repeat down)
{
    const uint64_t size = copier->copy.element_size;
    uint64_t period = 1;
    while (period * down.from % (size * group_length((uint32_t)size)))
        period *= 2;
    for (uint64_t i = 0; i < min_u64(period, down.count) && is_going(copier); i++) {
        const Repeat alike = {divide_up(down.count - i, period), period * down.from,
                              period * down.to};
        TRY(scatter_alike(
            copier, (ScatteredRun){run.at + i * down.from, run.source + i * down.to, run.count},
            alike));
    }
    return STATUS_OK;
}

/* A single row finds its repeats across: elements that lie apart, or runs of neighbours. */
static Status scatter_row(Copier *copier, Repeat down)
{
    const DeviceCopy *copy = &copier->copy;
    const uint64_t size = copy->element_size;
    for (uint64_t column = 0; column < copy->columns && is_going(copier);) {
        const uint64_t index = copy->column + column, left = copy->columns - column;
        const Repeat along = run_at(&copy->across, index, left, size);
        const ScatteredRun run = {source_of(copier, column), copier->to + column * size,
                                  along.from == size ? along.count : 1};
        Extent outer = copy->across;
        Repeat across = along.from == size ? (Repeat){1, 0, 0} : along;
        if (along.from == size && outer.rank > 1 && run.count == outer.dims[--outer.rank])
            across = run_at(&outer, index / run.count, left / run.count, run.count * size);
        TRY(scatter_run(copier, run, down.count > 1 ? down : across));
        column += run.count * (down.count > 1 ? 1 : across.count);
    }
    return STATUS_OK;
}

Status copy_lower(LaunchSink *sink, const DeviceCopy *copy)
{
    Copier copier = {*copy, .sink = sink};
    return copy->scatters ? visit_rows(&copier, scatter_row) : gather(sink, copy);
}

bool copy_can_be_lowered(const DeviceCopy *copy)
{
    LaunchSink counter = {0};
    return address_bits(copy, copy->across.rank) % copy->element_size == 0 &&
           copy_lower(&counter, copy) == STATUS_OK && counter.count <= MOST_COPY_LAUNCHES;
}
