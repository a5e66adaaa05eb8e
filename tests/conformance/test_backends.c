/* The contract of backend/backend.h, which every back end keeps.
 * conformance/each_device.h has its command line. */
#include "backend/registry.h"
#include "conformance/each_device.h"
#include "conformance/interpreter.h"
#include "conformance/samples.h"
#include "conformance/trial.h"
#include "program/builder.h"
#include "suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Device *device;
static Kernel kernels[KERNEL_COUNT];
static bool small;

/* Several tiles each way, with edges of one row and three columns. */
static const Coverage ragged = {.rows = 65, .columns = 131, .tile_rows = 64, .tile_columns = 64};

static void check(Trial *trial)
{
    trial_start(trial);
    CU_ASSERT(trial_passes(trial));
    trial_free(trial);
}

static Coverage within_limits(uint64_t rows, uint64_t columns)
{
    const TileLimits *limits = &device->tile_limits;
    const uint32_t widest = rows == 1 ? limits->flat_columns : limits->columns;
    return (Coverage){.rows = rows,
                      .columns = columns,
                      .tile_rows = (uint32_t)min_u64(rows, limits->rows),
                      .tile_columns = (uint32_t)min_u64(columns, widest)};
}

/* Sizes on both sides of every likely vector, work-group and block width. */
static void check_sizes(const Kernel *kernel)
{
    static const uint64_t few[][2] = {{1, 1}, {3, 17}, {2, 66}, {65, 4}, {9, 127}};
    static const uint64_t more[][2] = {
        {1, 3},    {1, 4},    {1, 5},    {1, 7},   {1, 8},    {1, 9},    {1, 15},
        {1, 16},   {1, 31},   {1, 32},   {1, 33},  {1, 63},   {1, 64},   {1, 65},
        {1, 255},  {1, 256},  {1, 257},  {1, 513}, {1, 1023}, {1, 1024}, {1, 1025},
        {1, 2047}, {1, 2048}, {1, 2049}, {2, 1},   {15, 2},   {16, 16},  {17, 15},
        {63, 5},   {64, 3},   {8, 128},  {7, 129}, {5, 511}};
    Trial trial = {.device = device};
    for (size_t i = 0; i < COUNT_OF(few); i++)
        trial_add(&trial, kernel, within_limits(few[i][0], few[i][1]));
    for (size_t i = 0; !small && i < COUNT_OF(more); i++)
        trial_add(&trial, kernel, within_limits(more[i][0], more[i][1]));
    if (!small)
        trial_add(&trial, kernel, ragged);
    check(&trial);
}

static void for_each_type(int first_kernel, void (*run)(const Kernel *kernel))
{
    for (Type type = TYPE_F32; type < TYPE_COUNT; type++) {
        if (type != TYPE_F64 || device->has_float64)
            run(&kernels[first_kernel + type]);
    }
}

static void describes_itself(void)
{
    const TileLimits *limits = &device->tile_limits;
    CU_ASSERT(device->info.available && *device->info.id && *device->info.name);
    CU_ASSERT(!device->info.emulated || *device->notice);
    CU_ASSERT(device->queue_count >= 1);
    CU_ASSERT(limits->rows && limits->columns && limits->flat_columns);
    CU_ASSERT((limits->rows | limits->columns | limits->flat_columns) % 64 == 0);
    CU_ASSERT(device->borrows_host_memory ||
              (device->max_buffer_bytes > 0 && device->max_buffer_bytes <= device->memory_bytes));
}

static void primitives_give_the_hosts_bits(void)
{
    for_each_type(KERNEL_PRIMITIVES, check_sizes);
}

static void every_role_reaches_its_memory(void)
{
    check_sizes(&kernels[KERNEL_ROLES]);
}

static void random_inputs_follow_the_stream_from_any_word(void)
{
    check_sizes(&kernels[KERNEL_RANDOM]);
}

static void long_programs_many_inputs_and_rare_blocks(void)
{
    check_sizes(&kernels[KERNEL_LONG]);
}

static void every_fold_in_every_scope(void)
{
    for_each_type(KERNEL_FOLDS, check_sizes);
}

static void check_special_values(const Kernel *kernel)
{
    static const Fill fills[] = {FILL_SELDOM_WILD, FILL_POSITIVE, FILL_NEGATIVE};
    if (small && !type_is_float(kernel->program.operands[0].type))
        return;
    for (size_t i = 0; i < (small ? 1 : COUNT_OF(fills)); i++) {
        Kernel variant = *kernel;
        variant.fills[0] = fills[i];
        Trial trial = {.device = device};
        for (uint64_t columns = 2; columns < (small ? 3 : 64); columns += 3)
            trial_add(&trial, &variant, within_limits(1 + columns % 5, columns));
        trial_add(&trial, &variant, small ? within_limits(19, 7) : ragged);
        check(&trial);
    }
}

static void folds_keep_nan_and_take_nothing_from_idle_lanes(void)
{
    for_each_type(KERNEL_FOLDS, check_special_values);
}

static void check_largest_tiles(const Kernel *kernel)
{
    const TileLimits *limits = &device->tile_limits;
    const Type type = kernel->program.operands[0].type;
    if (small && type != TYPE_I32)
        return;
    Trial trial = {.device = device};
    trial_add(&trial, kernel, within_limits(1, limits->flat_columns + 1));
    trial_add(&trial, kernel, within_limits(limits->rows + 1, 17));
    trial_add(&trial, kernel, within_limits(3, limits->columns - 1));
    if (!small && limits->tall_rows) {
        trial_add(&trial, kernel,
                  (Coverage){.rows = 2 * limits->tall_rows - 1,
                             .columns = limits->tall_columns + 1,
                             .tile_rows = limits->tall_rows,
                             .tile_columns = limits->tall_columns});
    }
    if (!small) {
        trial_add(&trial, kernel, within_limits(1, 2 * limits->flat_columns - 1));
        trial_add(&trial, kernel, within_limits(limits->rows + 1, limits->columns + 1));
    }
    check(&trial);
}

static void folds_over_the_largest_tiles(void)
{
    for_each_type(KERNEL_FOLDS, check_largest_tiles);
}

static void bins_take_what_is_in_range(void)
{
    const Coverage extents[] = {within_limits(1, 1), within_limits(5, 19), ragged,
                                within_limits(1, 2049), within_limits(64, 1)};
    Trial trial = {.device = device};
    for (size_t i = 0; i < (small ? 2 : COUNT_OF(extents)); i++)
        trial_add(&trial, &kernels[KERNEL_BINS], extents[i])->parameters[0] = UINT32_MAX;
    check(&trial);
}

static void sums_do_not_drift(void)
{
    const TileLimits *limits = &device->tile_limits;
    const Coverage extents[] = {within_limits(limits->rows, limits->columns),
                                within_limits(1, limits->flat_columns)};
    Kernel tenths = kernels[KERNEL_BINS];
    for (int k = BINS_FIRST_WEIGHT; k < MOST_OPERANDS; k++)
        tenths.fills[k] = FILL_TENTH;
    Trial trial = {.device = device};
    for (size_t i = 0; i < COUNT_OF(extents); i++)
        trial_add(&trial, &tenths, small ? within_limits(2, 5) : extents[i])->parameters[0] = 0;
    check(&trial);
}

static void limits_cut_every_tile_short(void)
{
    static const uint32_t limits[][2] = {{1, 1}, {3, 17}, {64, 1}, {1, 64}, {63, 63}};
    static const int chosen[] = {KERNEL_FIRST_STAGE, KERNEL_FOLDS + TYPE_F32, KERNEL_BINS};
    Trial trial = {.device = device};
    for (size_t k = 0; k < (small ? 1 : COUNT_OF(chosen)); k++) {
        for (size_t i = 0; i < (small ? 2 : COUNT_OF(limits)); i++) {
            Coverage extent = ragged;
            extent.row_limit = limits[i][0];
            extent.column_limit = limits[i][1];
            trial_add(&trial, &kernels[chosen[k]], extent);
        }
    }
    check(&trial);
}

/* The launch's tile in the second row and column of tiles, once more by itself. */
static const Step *add_tile_alone(Trial *trial, const Step *whole)
{
    Step *alone = trial_add(trial, whole->kernel, within_limits(37, 64));
    memcpy(alone->parameters, whole->parameters, sizeof alone->parameters);
    for (uint32_t k = 0; k < whole->kernel->program.operand_count; k++) {
        const Operand *operand = &whole->operands[k];
        if (whole->kernel->program.operands[k].role != ROLE_INPUT)
            continue;
        alone->operands[k] = *operand;
        alone->operands[k].address += operand->down_stride + operand->across_stride;
    }
    return alone;
}

static void check_tile_alone(Kernel kernel)
{
    for (int k = 0; k < MOST_OPERANDS; k++)
        kernel.fills[k] = FILL_NEAR_ONE;
    Trial trial = {.device = device};
    Step *whole =
        trial_add(&trial, &kernel,
                  (Coverage){.rows = 64 + 37, .columns = 131, .tile_rows = 64, .tile_columns = 64});
    whole->parameters[0] = 3;
    const Step *alone = add_tile_alone(&trial, whole);
    trial_start(&trial);
    CU_ASSERT_FATAL(trial_passes(&trial));
    for (uint32_t k = 0; k < kernel.program.operand_count; k++) {
        const OperandType *type = &kernel.program.operands[k];
        const Operand *among = &whole->operands[k];
        if (type->role != ROLE_REDUCTION)
            continue;
        CU_ASSERT(memcmp(trial.actual + alone->operands[k].address,
                         trial.actual + among->address + among->down_stride + among->across_stride,
                         reduction_length(type, 37, 64) * type->part_size) == 0);
    }
    trial_free(&trial);
}

static void a_tile_gives_the_same_bits_in_any_launch(void)
{
    check_tile_alone(kernels[KERNEL_FOLDS + TYPE_F32]);
    if (!small)
        check_tile_alone(kernels[KERNEL_BINS]);
}

/* Returns the second stage, which overwrites the input if `in_place`. */
static Step *add_stages(Trial *trial, Coverage extent, bool in_place)
{
    const Step *first = trial_add(trial, &kernels[KERNEL_FIRST_STAGE], extent);
    Step *second = trial_add(trial, &kernels[KERNEL_SECOND_STAGE], extent);
    second->launch.follows = FOLLOWS_TILE;
    memcpy(second->operands, first->operands, STAGE_OUTPUT * sizeof(Operand));
    second->operands[STAGE_ROWS].row_stride = sizeof(int32_t);
    if (in_place)
        second->operands[STAGE_OUTPUT] = first->operands[STAGE_INPUT];
    return second;
}

static void stages_read_their_own_tiles_partials(void)
{
    Trial trial = {.device = device};
    for (uint64_t matrix = 0; matrix < (small ? 4 : 42); matrix++)
        add_stages(&trial, within_limits(1 + matrix % 5, 1 + 3 * matrix), matrix % 2);
    add_stages(&trial, ragged, true);
    check(&trial);
}

static void a_launch_can_follow_all_before_it(void)
{
    const Coverage extent = small ? within_limits(3, 20) : ragged;
    Trial trial = {.device = device};
    const Step *writer = add_stages(&trial, extent, false);
    for (int pass = 0; pass < 3; pass++) {
        trial_add(&trial, &kernels[KERNEL_FIRST_STAGE], within_limits(1, 5));
        /* Every tile reads the bottom row of the pass before. */
        const Operand *written = &writer->operands[STAGE_OUTPUT];
        const Operand bottom = {.address =
                                    written->address + (extent.rows - 1) * written->row_stride,
                                .across_stride = written->across_stride};
        Step *second = add_stages(&trial, extent, false);
        Step *first = trial.steps.items[trial.steps.count - 2];
        first->launch.follows = FOLLOWS_ALL;
        first->operands[STAGE_INPUT] = second->operands[STAGE_INPUT] = bottom;
        writer = second;
    }
    check(&trial);
}

static void queues_work_at_the_same_time(void)
{
    Trial trials[8] = {0};
    const int count = (int)min_u64((uint64_t)device->queue_count, COUNT_OF(trials));
    for (int queue = 0; queue < count; queue++) {
        trials[queue] = (Trial){.device = device, .queue = queue, .random_state = (uint64_t)queue};
        add_stages(&trials[queue], small ? within_limits(2, 9) : ragged, false);
        trial_start(&trials[queue]);
    }
    for (int queue = count - 1; queue >= 0; queue--) {
        CU_ASSERT(trial_passes(&trials[queue]));
        CU_ASSERT(trials[queue].times.kernel_seconds > 0);
        trial_free(&trials[queue]);
    }
}

static void addresses_have_64_bits(void)
{
    const bool fits = !device->borrows_host_memory && device->max_buffer_bytes > 5 * GIB;
    Trial trial = {.device = device, .origin = fits ? 4 * GIB - KIB : MIB};
    add_stages(&trial, within_limits(9, 70), false);
    check(&trial);
}

/* Two launches, each of which has every other operand in the shared buffer. The second has its
 * parameters there too. */
static void check_shared_operands(const Kernel *kernel, bool alone)
{
    const Coverage extent = small ? within_limits(3, 20) : ragged;
    Trial trial = {.device = device};
    Step *first = trial_add(&trial, kernel, extent);
    trial.shared_from = trial.arena.size;
    Step *second = trial_add(&trial, kernel, extent);
    for (uint32_t k = 0; k < kernel->program.operand_count; k += 2) {
        const Operand swapped = first->operands[k];
        first->operands[k] = second->operands[k];
        second->operands[k] = swapped;
    }
    const uint64_t address = arena_reserve(&trial.arena, sizeof second->parameters);
    for (size_t i = 0; i < MOST_PARAMETERS; i++)
        arena_set(&trial.arena, address + 8 * i, 8, second->parameters[i]);
    second->launch.parameter_address = address;
    second->launch.follows = alone ? FOLLOWS_ALL : FOLLOWS_NOTHING;
    check(&trial);
}

static void operands_and_parameters_may_lie_in_the_shared_buffer(void)
{
    static const int chosen[] = {KERNEL_ROLES, KERNEL_PRIMITIVES + TYPE_F32, KERNEL_SECOND_STAGE};
    for (size_t i = 0; strcmp(device->info.kind, "gpu") == 0 && i < 2 * COUNT_OF(chosen); i++)
        check_shared_operands(&kernels[chosen[i / 2]], i % 2);
}

static void float64_is_refused_exactly_where_it_is_missing(void)
{
    Builder builder = {0};
    const OperandType result = {
        .role = ROLE_OUTPUT, .type = TYPE_F64, .part_size = 8, .parts = 1, .row_index = NO_OPERAND};
    ir_store(&builder, ir_operand(&builder, result), ir_parameter(&builder, TYPE_F64, 0), NO_VALUE);
    Kernel kernel = {.name = "second module"};
    CU_ASSERT_FATAL(builder_finish(&builder, &kernel.program) == STATUS_OK);
    Module *module = NULL;
    const Status status = device->backend->prepare(device, &kernel.program, 1, &module);
    CU_ASSERT_EQUAL(status, device->has_float64 ? STATUS_OK : STATUS_INVALID);
    if (status == STATUS_OK) {
        kernel.module = module;
        Trial trial = {.device = device};
        trial_add(&trial, &kernels[KERNEL_PRIMITIVES], within_limits(1, 9));
        trial_add(&trial, &kernel, within_limits(2, 9));
        check(&trial);
        device->backend->release(device, module);
    }
    program_free(&kernel.program);
}

/* The module gets programs of its own, freed at once, since it may keep no pointer to them. */
static Status prepare_kernels(Module **module)
{
    static Kernel twins[KERNEL_COUNT];
    TRY(kernels_build(kernels, device->has_float64));
    TRY(kernels_build(twins, device->has_float64));
    Program programs[KERNEL_COUNT];
    uint32_t count = 0;
    for (int i = 0; i < KERNEL_COUNT; i++) {
        kernels[i].number = count;
        if (twins[i].program.instructions)
            programs[count++] = twins[i].program;
    }
    const Status status = device->backend->prepare(device, programs, count, module);
    for (int i = 0; i < KERNEL_COUNT; i++) {
        program_free(&twins[i].program);
        kernels[i].module = *module;
    }
    return status;
}

static int64_t offset_in(const Extent *extent, uint64_t index)
{
    int64_t offset = 0;
    for (int axis = extent->rank - 1; axis >= 0; index /= extent->dims[axis--])
        offset += (int64_t)(index % extent->dims[axis]) * extent->strides[axis];
    return offset;
}

/* Runs the copy in a buffer, and reads the result from a second one if the device can fill it. */
static unsigned char *run_copy(const Arena *arena, const DeviceCopy *copy)
{
    const Backend *backend = device->backend;
    unsigned char *actual = malloc(arena->size);
    require_memory(actual != NULL);
    Buffer *buffers[2];
    for (int i = 0; i < 2; i++)
        CU_ASSERT_FATAL(backend->allocate(device, 0, BUFFER_DEVICE, arena->size, &buffers[i]) ==
                        STATUS_OK);
    CU_ASSERT(backend->write(device, 0, buffers[0], 0, arena->initial, arena->size) == STATUS_OK);
    CU_ASSERT(backend->copy(device, 0, buffers[0], copy) == STATUS_OK);
    if (backend->copy_buffer)
        CU_ASSERT(backend->copy_buffer(device, 0, buffers[1], buffers[0], arena->size) ==
                  STATUS_OK);
    CU_ASSERT(backend->read(device, 0, buffers[backend->copy_buffer != NULL], 0, actual,
                            arena->size) == STATUS_OK);
    CU_ASSERT(backend->wait(device, 0, &(DeviceTimes){0}) == STATUS_OK);
    for (int i = 0; i < 2; i++)
        backend->free(device, buffers[i]);
    return actual;
}

/* Finds memory for the copy, whose `from` is the source's distance from alignment. A `pitch` of 0
 * asks for padded rows. Returns whether the device can do it. */
static bool check_copy(DeviceCopy copy, uint64_t *state)
{
    const size_t size = copy.element_size;
    int64_t least = 0, most = 0;
    for (int side = 0; side < 2; side++) {
        const Extent *extent = side ? &copy.across : &copy.down;
        for (int axis = 0; axis < extent->rank; axis++)
            *(extent->strides[axis] < 0 ? &least : &most) +=
                (int64_t)(extent->dims[axis] - 1) * extent->strides[axis];
    }
    Arena arena = {0};
    const uint64_t bytes = copy.from + (uint64_t)(most - least) + size;
    const uint64_t start = arena_reserve(&arena, bytes);
    for (uint64_t at = 0; at < bytes; at++)
        arena_set(&arena, start + at, 1, random_bits(state) | (at & 64 ? 0xf0 : 0));
    copy.from += start - (uint64_t)least;
    const bool packed = copy.pitch != 0;
    const uint64_t length = packed ? copy.rows : copy.columns, lines = packed ? 1 : copy.rows;
    const uint64_t padded = arena_padded(&arena, length, size);
    const uint64_t line_stride = padded + *state % 2 * DEVICE_ALIGNMENT;
    copy.pitch = packed ? size : line_stride;
    copy.to = arena_reserve(&arena, lines * line_stride);
    for (uint64_t line = 0; line < lines; line++)
        arena_allow_anything(&arena, copy.to + line * line_stride + length * size,
                             padded - length * size);
    for (uint64_t r = 0; r < copy.rows; r++) {
        for (uint64_t c = 0; c < copy.columns; c++)
            memcpy(arena.expected + copy.to + r * copy.pitch + c * size,
                   arena.initial + copy.from + offset_in(&copy.down, copy.row + r) +
                       offset_in(&copy.across, copy.column + c),
                   size);
    }
    const bool can = device_can_copy(device, &copy);
    if (can) {
        unsigned char *actual = run_copy(&arena, &copy);
        uint64_t wrong;
        const bool matches = arena_matches(&arena, actual, &wrong);
        if (!matches)
            printf("\n    %d x %d of %zu bytes: %s\n", (int)copy.rows, (int)copy.columns, size,
                   error_last()->message);
        CU_ASSERT(matches);
        free(actual);
    }
    arena_free(&arena);
    return can;
}

static void dense_matrices_are_copied_to_padded_rows_and_back(void)
{
    static const uint64_t shapes[][2] = {{19, 37}, {70, 3},   {3, 84},   {5, 32},  {9, 50},
                                         {300, 1}, {270, 20}, {3, 4300}, {40, 529}};
    uint64_t state = 1;
    for (size_t i = 0; i < (small ? 4 : COUNT_OF(shapes)); i++) {
        for (uint32_t size = small ? 4 : 1; size <= (small ? 8 : 16); size *= 2) {
            const uint64_t rows = shapes[i][0], columns = shapes[i][1];
            const int64_t pitch = (int64_t)arena_padded(&(Arena){0}, columns, size);
            const DeviceCopy pad = {.down = {1, {rows}, {(int64_t)columns * size}},
                                    .across = {1, {columns}, {size}},
                                    .rows = rows,
                                    .columns = columns,
                                    .element_size = size};
            const DeviceCopy flatten = {.across = {2, {rows, columns}, {pitch, size}},
                                        .column = i % 2 * 64,
                                        .rows = 1,
                                        .columns = rows * columns - i % 2 * 64,
                                        .element_size = size};
            CU_ASSERT(check_copy(pad, &state));
            CU_ASSERT(check_copy(flatten, &state));
        }
    }
}

/* Up to three axes of any strides, and some of their elements. */
static Extent any_extent(uint64_t *state, int64_t unit, uint64_t *first, uint64_t *count)
{
    Extent extent = {.rank = (int)(random_bits(state) % 4)};
    uint64_t total = 1;
    for (int axis = 0; axis < extent.rank; axis++) {
        static const uint64_t longest[] = {0, 70, 18, 5};
        total *= extent.dims[axis] = 2 + random_bits(state) % (longest[extent.rank] >> small);
        extent.strides[axis] = unit * ((int64_t)(random_bits(state) % 41) - 16);
    }
    *first = random_bits(state) % 2 ? 0 : random_bits(state) % total;
    *count = total - *first - random_bits(state) % (total - *first) / 4;
    return extent;
}

static void any_strides_are_copied_bit_for_bit(void)
{
    uint64_t state = 2;
    for (int i = 0; i < (small ? 15 : 200); i++) {
        DeviceCopy copy = {.element_size = 1U << i % 5};
        const bool aligned_to_parts = copy.element_size >= 8 && i % 7 == 0;
        const int64_t unit = copy.element_size >> aligned_to_parts;
        copy.from = random_bits(&state) % 4 * (uint64_t)unit;
        copy.down = any_extent(&state, unit, &copy.row, &copy.rows);
        copy.across = any_extent(&state, unit, &copy.column, &copy.columns);
        if (copy.across.rank && i % 3 == 0)
            copy.across.strides[copy.across.rank - 1] = copy.element_size;
        if (i % 6 == 1) {
            copy.columns = 1;
            copy.pitch = copy.element_size;
        }
        const bool can = check_copy(copy, &state);
        CU_ASSERT(can || (strcmp(device->info.kind, "fpga") == 0 && aligned_to_parts));
    }
}

/* A slice of an axis, forwards or backwards, with a step of 1 or 2. Returns its first offset. */
static int64_t add_slice(Extent *extent, uint64_t length, int64_t stride, uint64_t *state)
{
    static const int64_t steps[] = {1, 1, 1, 1, 2, -1};
    const int64_t step = steps[random_bits(state) % COUNT_OF(steps)];
    const uint64_t first = random_bits(state) % length / 3;
    const uint64_t span = length - first - random_bits(state) % (length - first);
    extent->dims[extent->rank] = divide_up(span, (uint64_t)llabs(step));
    extent->strides[extent->rank++] = step * stride;
    return (int64_t)(step > 0 ? first : first + span - 1) * stride;
}

static void choose_part(const Extent *extent, uint64_t *first, uint64_t *count, uint64_t *state)
{
    uint64_t total = 1;
    for (int axis = 0; axis < extent->rank; axis++)
        total *= extent->dims[axis];
    *first = random_bits(state) % 2 ? 0 : random_bits(state) % total;
    *count = total - *first - random_bits(state) % (total - *first) / 4;
}

static void rows_are_scattered_to_any_box_and_change_nothing_else(void)
{
    uint64_t state = 3;
    for (int i = 0; i < (small ? 10 : 200); i++) {
        Arena arena = {0};
        const uint32_t size = 1U << i % 5;
        const uint64_t dims[] = {3, 1 + random_bits(&state) % 9,
                                 1 + random_bits(&state) % (small ? 40 : 200)};
        const uint64_t line = arena_padded(&arena, dims[2], size);
        const uint64_t strides[] = {dims[1] * line, line, size};
        DeviceCopy copy = {.element_size = size, .scatters = true};
        copy.from = copy.origin = arena_reserve(&arena, dims[0] * strides[0]);
        for (int axis = 0; axis < 3; axis++)
            copy.from += (uint64_t)add_slice(axis < i % 4 ? &copy.down : &copy.across, dims[axis],
                                             (int64_t)strides[axis], &state);
        choose_part(&copy.down, &copy.row, &copy.rows, &state);
        choose_part(&copy.across, &copy.column, &copy.columns, &state);
        copy.pitch = arena_padded(&arena, copy.columns, size);
        copy.to = arena_reserve(&arena, copy.rows * copy.pitch);
        for (uint64_t at = copy.origin; at < copy.to + copy.rows * copy.pitch; at++)
            arena_set(&arena, at, 1, random_bits(&state));
        for (uint64_t r = 0; r < copy.rows; r++) {
            for (uint64_t c = 0; c < copy.columns; c++)
                memcpy(arena.expected + copy.from + offset_in(&copy.down, copy.row + r) +
                           offset_in(&copy.across, copy.column + c),
                       arena.initial + copy.to + r * copy.pitch + c * size, size);
        }
        CU_ASSERT_FATAL(device_can_copy(device, &copy));
        unsigned char *actual = run_copy(&arena, &copy);
        CU_ASSERT(arena_matches(&arena, actual, &(uint64_t){0}));
        free(actual);
        arena_free(&arena);
    }
}

static int run_suite(void)
{
    return RUN_TESTS(
        TEST(describes_itself), TEST(primitives_give_the_hosts_bits),
        TEST(every_role_reaches_its_memory), TEST(random_inputs_follow_the_stream_from_any_word),
        TEST(long_programs_many_inputs_and_rare_blocks), TEST(every_fold_in_every_scope),
        TEST(folds_keep_nan_and_take_nothing_from_idle_lanes), TEST(folds_over_the_largest_tiles),
        TEST(bins_take_what_is_in_range), TEST(sums_do_not_drift),
        TEST(limits_cut_every_tile_short), TEST(a_tile_gives_the_same_bits_in_any_launch),
        TEST(stages_read_their_own_tiles_partials), TEST(a_launch_can_follow_all_before_it),
        TEST(queues_work_at_the_same_time), TEST(addresses_have_64_bits),
        TEST(operands_and_parameters_may_lie_in_the_shared_buffer),
        TEST_IF(device->backend->copy, dense_matrices_are_copied_to_padded_rows_and_back),
        TEST_IF(device->backend->copy, any_strides_are_copied_bit_for_bit),
        TEST_IF(device->backend->copy, rows_are_scattered_to_any_box_and_change_nothing_else),
        TEST(float64_is_refused_exactly_where_it_is_missing));
}

static bool device_conforms(const char *name, Pool *pool)
{
    device = NULL;
    Module *module = NULL;
    const DeviceOptions options = {.pool = pool};
    const bool ready =
        device_open(name, &options, &device) == STATUS_OK &&
        (!device->info.simulated || device_open("fpga:emu", &options, &trial_twin) == STATUS_OK) &&
        prepare_kernels(&module) == STATUS_OK;
    if (!ready)
        printf("%s\n", error_last()->message);
    const bool passed = ready && run_suite() == 0;
    for (int i = 0; i < KERNEL_COUNT; i++)
        program_free(&kernels[i].program);
    if (ready)
        device->backend->release(device, module);
    if (device)
        device_close(device);
    device_close(trial_twin);
    trial_twin = NULL;
    return passed;
}

int main(int count, char **arguments)
{
    return check_each_device(count, arguments, &small, device_conforms);
}
