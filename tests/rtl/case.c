#include "rtl/case.h"

#include <stdlib.h>

const Layout layouts[LAYOUT_COUNT] = {
    {TYPE_I32, 1, 1}, {TYPE_I32, 2, 1}, {TYPE_F32, 4, 1},
    {TYPE_F64, 8, 1}, {TYPE_F32, 4, 2}, {TYPE_F64, 8, 2},
};

void case_free(Case *test)
{
    for (size_t i = 0; i < test->launches.count; i++) {
        free(test->launches.items[i].code.items);
        free(test->launches.items[i].operands.items);
        free(test->launches.items[i].parameters.items);
        free(test->launches.items[i].sent.items);
    }
    free(test->launches.items);
    free(test->arena.items);
    free(test->operand_ends.items);
}

void add_launch(Case *test, Coverage extent)
{
    extent.tile_rows = extent.tile_rows ? extent.tile_rows : (uint32_t)extent.rows;
    extent.tile_columns = extent.tile_columns ? extent.tile_columns : (uint32_t)extent.columns;
    extent.row_limit = extent.row_limit ? extent.row_limit : extent.tile_rows;
    extent.column_limit = extent.column_limit ? extent.column_limit : extent.tile_columns;
    PUSH(test->launches, (CaseLaunch){.extent = extent});
}

CaseLaunch *latest_launch(const Case *test)
{
    return &test->launches.items[test->launches.count - 1];
}

Tensor *operand_at(const Case *test, uint32_t operand)
{
    return &latest_launch(test)->operands.items[operand];
}

uint32_t add_parameters(Case *test, uint32_t count, Values values, Type type)
{
    CaseLaunch *launch = latest_launch(test);
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t high = type_size(type) == 4 ? any_bits(test) << 32 : 0;
        PUSH(launch->parameters, high | any_value(test, values, type));
    }
    return (uint32_t)launch->parameters.count - count;
}

static uint64_t padded(uint64_t elements, const OperandType *type)
{
    return arena_padded(&(Arena){0}, elements, operand_element_size(type));
}

/* In each run of a tile of this size. */
static uint64_t run_elements(const OperandType *type, uint64_t rows, uint64_t columns)
{
    if (type->role == ROLE_BROADCAST || operand_has_scope(type, SCOPE_TILE))
        return 1;
    if (operand_has_scope(type, SCOPE_BINS))
        return type->bins;
    return operand_has_scope(type, SCOPE_ROW) ? rows : columns;
}

static void add_tile_runs(Runs *runs, const Coverage *extent, const Tensor *array, Run run)
{
    const OperandType *type = &array->type;
    const Operand *place = &array->place;
    const uint64_t rows = min_u64(extent->rows - run.down * extent->tile_rows,
                                  min_u64(extent->tile_rows, extent->row_limit));
    const uint64_t columns = min_u64(extent->columns - run.across * extent->tile_columns,
                                     min_u64(extent->tile_columns, extent->column_limit));
    const bool gathered = type->row_index != NO_OPERAND;
    const int32_t last = gathered                       ? GATHER_REACH
                         : type->role == ROLE_REDUCTION ? 0
                                                        : (int32_t)rows - 1;
    run.elements = run_elements(type, rows, columns);
    run.padded_bytes =
        type->role == ROLE_BROADCAST ? operand_element_size(type) : padded(run.elements, type);
    for (run.row = gathered ? -GATHER_REACH : 0; run.row <= last; run.row++) {
        run.address = place->address + run.down * place->down_stride +
                      run.across * place->across_stride + (uint64_t)run.row * place->row_stride;
        PUSH(*runs, run);
    }
}

Runs find_operand_runs(const Coverage *extent, const Tensor *array)
{
    Runs runs = {0};
    for (uint64_t down = 0; down * extent->tile_rows < extent->rows; down++) {
        for (uint64_t across = 0; across * extent->tile_columns < extent->columns; across++)
            add_tile_runs(&runs, extent, array, (Run){.down = down, .across = across});
    }
    return runs;
}

Stretch find_stretch(const Coverage *extent, const Tensor *array)
{
    const Runs runs = find_operand_runs(extent, array);
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    for (const Run *run = runs.items; run < runs.items + runs.count; run++) {
        const int64_t start = (int64_t)run->address, end = start + (int64_t)run->padded_bytes;
        lowest = start < lowest ? start : lowest;
        highest = end > highest ? end : highest;
    }
    free(runs.items);
    return (Stretch){(uint64_t)lowest, (uint64_t)(highest - lowest)};
}

static uint64_t directed(uint64_t stride, bool backwards, bool repeats)
{
    return repeats ? 0 : backwards ? -stride : stride;
}

static Operand choose_strides(Case *test, const Coverage *extent, const OperandType *type,
                              unsigned spacing)
{
    const uint64_t rows = min_u64(extent->rows, extent->tile_rows);
    const uint64_t columns = min_u64(extent->columns, extent->tile_columns);
    const uint64_t tiles_across = divide_up(extent->columns, columns);
    const uint64_t size = operand_element_size(type);
    const uint64_t gap = spacing & WITH_GAPS ? 1 + below(test, 5) : 0;
    const uint64_t tile_width = padded(run_elements(type, rows, columns), type);
    uint64_t row, across, down;
    if (type->role == ROLE_REDUCTION) {
        row = gap * DEVICE_ALIGNMENT; /* which must not matter */
        across = tile_width + gap * DEVICE_ALIGNMENT;
        down = across * tiles_across;
    } else if (type->role == ROLE_BROADCAST || spacing & TILE_BY_TILE) {
        const uint64_t steps[] = {(1 + gap) * size, DEVICE_ALIGNMENT, gap * 23 * size};
        row = type->role != ROLE_BROADCAST ? tile_width + gap * DEVICE_ALIGNMENT
              : gap                        ? ONE_OF(test, steps)
                                           : size;
        across = row * rows;
        down = across * tiles_across;
    } else {
        const bool in_order = !(spacing & ACROSS_BACKWARDS) && tile_width == columns * size;
        across = tile_width;
        row = (in_order ? padded(extent->columns, type) : across * tiles_across) +
              gap * DEVICE_ALIGNMENT;
        down = row * rows;
    }
    return (Operand){
        .row_stride = directed(row, spacing & ROWS_BACKWARDS, spacing & ROWS_REPEAT),
        .down_stride = directed(down, spacing & DOWN_BACKWARDS, spacing & DOWN_REPEATS),
        .across_stride = directed(across, spacing & ACROSS_BACKWARDS, spacing & ACROSS_REPEATS),
    };
}

/* Adds random bytes, with a gap before them, and returns their address. */
static uint64_t reserve(Case *test, uint64_t bytes)
{
    const uint64_t start = test->arena.count + (uint64_t)below(test, 8) * DEVICE_ALIGNMENT;
    const uint64_t end = start + round_up(bytes, DEVICE_ALIGNMENT);
    require_memory(list_reserve(&test->arena.items, &test->arena.capacity, end, 1));
    for (; test->arena.count < end; test->arena.count += sizeof(uint64_t))
        memcpy(test->arena.items + test->arena.count, &(uint64_t){any_bits(test)},
               sizeof(uint64_t));
    PUSH(test->operand_ends, end);
    return start;
}

static uint32_t push_operand(Case *test, Tensor array)
{
    CaseLaunch *launch = latest_launch(test);
    PUSH(launch->operands, array);
    return (uint32_t)launch->operands.count - 1;
}

static Tensor place(Case *test, const Coverage *extent, OperandType type, unsigned spacing)
{
    Tensor array = {type, choose_strides(test, extent, &type, spacing)};
    const Stretch stretch = find_stretch(extent, &array);
    const uint64_t before = type.role == ROLE_BROADCAST
                                ? operand_element_size(&type) * below(test, DEVICE_ALIGNMENT)
                                : 0;
    array.place.address = reserve(test, before + stretch.bytes) + before - stretch.start;
    return array;
}

static uint32_t place_operand(Case *test, OperandType type, Values values, unsigned spacing)
{
    const Coverage *extent = &latest_launch(test)->extent;
    const Tensor array = place(test, extent, type, spacing);
    const Runs runs = find_operand_runs(extent, &array);
    for (size_t i = 0; values != VALUES_ANY_BITS && i < runs.count; i++) {
        unsigned char *to = test->arena.items + runs.items[i].address;
        for (uint64_t k = 0; k < runs.items[i].elements * type.parts; k++, to += type.part_size)
            memcpy(to, &(uint64_t){any_value(test, values, type.type)}, type.part_size);
    }
    free(runs.items);
    return push_operand(test, array);
}

static OperandType operand_type(Role role, Layout layout)
{
    return (OperandType){.role = (uint8_t)role,
                         .type = (uint8_t)layout.type,
                         .part_size = layout.part_size,
                         .parts = layout.parts,
                         .row_index = NO_OPERAND};
}

Tensor place_array(Case *test, const Coverage *extent, Role role, Layout layout, unsigned spacing)
{
    return place(test, extent, operand_type(role, layout), spacing);
}

uint32_t add_input(Case *test, Role role, Layout layout, Values values, unsigned spacing)
{
    return place_operand(test, operand_type(role, layout), values, spacing);
}

uint32_t add_gathered(Case *test, Layout layout, Values values, unsigned spacing, uint32_t index)
{
    OperandType type = operand_type(ROLE_INPUT, layout);
    type.row_index = (int32_t)index;
    return place_operand(test, type, values, spacing);
}

uint32_t add_stream(Case *test, Layout layout, uint64_t address, uint32_t alignment)
{
    const Coverage *extent = &latest_launch(test)->extent;
    Tensor array = {.type = operand_type(ROLE_RANDOM, layout)};
    const uint64_t size = operand_element_size(&array.type), unit = max_u64(alignment, size);
    array.place.address = round_up(address, unit);
    array.place.row_stride = round_up(extent->columns * size, unit);
    array.place.down_stride = extent->tile_rows * array.place.row_stride;
    array.place.across_stride = extent->tile_columns * size;
    for (int k = 0; k < 2; k++) {
        array.place.stream.key[k] = (uint32_t)any_bits(test);
        array.place.stream.counter[k] = (uint32_t)any_value(test, VALUES_EDGES, TYPE_I32);
    }
    return push_operand(test, array);
}

uint32_t add_output(Case *test, Layout layout, unsigned spacing)
{
    return place_operand(test, operand_type(ROLE_OUTPUT, layout), VALUES_ANY_BITS, spacing);
}

uint32_t add_reduction(Case *test, Type type, Fold fold, Scope scope, uint32_t bins)
{
    OperandType reduction = operand_type(ROLE_REDUCTION, layout_of(type));
    reduction.fold = (uint8_t)fold;
    reduction.scope = (uint8_t)scope;
    reduction.bins = (uint16_t)bins;
    return place_operand(test, reduction, VALUES_ANY_BITS, any_spacing(test, ROLE_REDUCTION));
}

uint32_t add_output_over(Case *test, uint32_t input)
{
    Tensor array = *operand_at(test, input);
    array.type.role = ROLE_OUTPUT;
    return push_operand(test, array);
}

uint32_t add_earlier_result(Case *test, Tensor written)
{
    const bool reduced = written.type.role == ROLE_REDUCTION;
    if (reduced)
        written.place.row_stride = written.type.scope == SCOPE_ROW ? written.type.part_size : 0;
    written.type.role = reduced && written.type.scope != SCOPE_COLUMN ? ROLE_BROADCAST : ROLE_INPUT;
    return push_operand(test, written);
}

void rotate_arena(Case *test)
{
    if (!test->operand_ends.count)
        return;
    const uint64_t size = test->arena.count;
    const uint64_t cut = test->operand_ends.items[below(test, test->operand_ends.count)];
    unsigned char *turned = malloc(size);
    require_memory(turned != NULL);
    memcpy(turned, test->arena.items + cut, size - cut);
    memcpy(turned + size - cut, test->arena.items, cut);
    memcpy(test->arena.items, turned, size);
    free(turned);
    test->operand_ends.count = 0;
    for (size_t i = 0; i < test->launches.count; i++) {
        CaseLaunch *launch = &test->launches.items[i];
        for (size_t k = 0; k < launch->operands.count; k++) {
            Tensor *array = &launch->operands.items[k];
            if (array->type.role != ROLE_RANDOM)
                array->place.address = (array->place.address + size - cut) % size;
        }
        for (size_t k = PRODUCT_A; k < PRODUCT_BEATS; k++)
            launch->matrices[k].address = (launch->matrices[k].address + size - cut) % size;
    }
}
