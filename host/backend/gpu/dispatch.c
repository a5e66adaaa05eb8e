/* Turns a list of launches into few NDRanges: one for all the launches of a program that are at the
 * same stage, since a launch costs a GPU more time than a small matrix does. Small products
 * share one too. */
#include "backend/gpu/device.h"

#include <stdlib.h>

#define SMALLEST_TABLE (64 * KIB)
#define MOST_ENTRIES 64

/* The queue runs in order, so kernels that read older words are done when these replace them. */
Status gpu_table_send(Device *device, int queue, const void *words, size_t count, uint64_t *first)
{
    Dispatcher *own = &((GpuDevice *)device)->dispatchers[queue];
    const size_t bytes = count * sizeof(uint64_t);
    for (size_t i = 0; i < own->entries.count; i++) {
        const TableEntry *entry = &own->entries.items[i];
        if (entry->count >= count && memcmp(own->sent.items + entry->first, words, bytes) == 0) {
            *first = entry->first;
            return STATUS_OK;
        }
    }
    if (!own->table || own->entries.count == MOST_ENTRIES ||
        own->sent.count * sizeof(uint64_t) + bytes > own->table->bytes) {
        own->sent.count = own->entries.count = 0;
        TRY(opencl_reserve(device, queue, round_up(2 * bytes, SMALLEST_TABLE), &own->table));
    }
    const TableEntry entry = {own->sent.count, count};
    if (!list_reserve(&own->sent.items, &own->sent.capacity, entry.first + count, sizeof(uint64_t)))
        return FAIL_NO_MEMORY();
    TRY(opencl_write_copy(device, queue, own->table, entry.first * sizeof(uint64_t), words, bytes));
    memcpy(own->sent.items + entry.first, words, bytes);
    own->sent.count += count;
    *first = entry.first;
    return LIST_PUSH(own->entries, entry) ? STATUS_OK : FAIL_NO_MEMORY();
}

/* A desktop resets a GPU whose kernel runs for seconds, so larger work goes out in pieces. */
#define MOST_ELEMENTS_AT_ONCE ((uint64_t)1 << 26)
#define MOST_GROUPS_AT_ONCE ((uint64_t)1 << 20)

_Static_assert(SHARED_ADDRESS >> SHARED_BIT == 1, "kernels test this bit");

/* The arguments of device/opencl/kernel.cl. */
enum {
    ARGUMENT_MEMORY,
    ARGUMENT_SHARED,
    ARGUMENT_TABLE,
    ARGUMENT_FIRST_RECORD,
    ARGUMENT_RECORD_COUNT,
    ARGUMENT_FIRST_TILE
};

static const GpuModule *module_of(const Launch *launch)
{
    return (const GpuModule *)launch->module;
}

static uint64_t tile_count(const Launch *launch)
{
    return divide_up(launch->rows, launch->tile_rows) *
           divide_up(launch->columns, launch->tile_columns);
}

static uint64_t record_words(const GpuKernel *kernel)
{
    return gpu_record_words(kernel->operand_count, kernel->parameter_count);
}

static int compare_staged(const void *first, const void *second)
{
    const StagedLaunch *a = first, *b = second;
    if (a->stage != b->stage)
        return compare_u64(a->stage, b->stage);
    if (a->kernel != b->kernel)
        return compare_u64((uintptr_t)a->kernel, (uintptr_t)b->kernel);
    return compare_u64((uintptr_t)a->launch, (uintptr_t)b->launch);
}

/* No launch moves across a FOLLOWS_ALL. */
static Status order_by_stage(Dispatcher *dispatcher, const Launch *launches, size_t count)
{
    size_t earliest = 0, stage = 0, unused = 0;
    dispatcher->order.count = 0;
    for (const Launch *launch = launches; launch < launches + count; launch++) {
        if (launch->follows == FOLLOWS_ALL)
            earliest = unused;
        stage = launch->follows == FOLLOWS_TILE ? stage + 1 : earliest;
        unused = max_u64(unused, stage + 1);
        const GpuKernel *kernel =
            launch->gemm ? NULL : &module_of(launch)->kernels[launch->program];
        const StagedLaunch staged = {launch, kernel, stage};
        if (!LIST_PUSH(dispatcher->order, staged))
            return FAIL_NO_MEMORY();
    }
    qsort(dispatcher->order.items, count, sizeof(StagedLaunch), compare_staged);
    return STATUS_OK;
}

static bool same_batch(const StagedLaunch *a, const StagedLaunch *b)
{
    return a->stage == b->stage && a->kernel == b->kernel;
}

static uint64_t join_halves(const uint32_t halves[2])
{
    return halves[0] | (uint64_t)halves[1] << 32;
}

static void fill_record(uint64_t *record, const StagedLaunch *staged, uint64_t first_tile)
{
    const Launch *launch = staged->launch;
    record[RECORD_FIRST_TILE] = first_tile;
    record[RECORD_TILES_ACROSS] = divide_up(launch->columns, launch->tile_columns);
    record[RECORD_ROWS] = launch->rows;
    record[RECORD_COLUMNS] = launch->columns;
    record[RECORD_TILE_ROWS] = launch->tile_rows;
    record[RECORD_TILE_COLUMNS] = launch->tile_columns;
    record[RECORD_ROW_LIMIT] = launch->row_limit;
    record[RECORD_COLUMN_LIMIT] = launch->column_limit;
    record[RECORD_PARAMETERS] = launch->parameters ? 0 : launch->parameter_address | SHARED_ADDRESS;
    uint64_t *place = record + RECORD_OPERANDS;
    for (uint32_t k = 0; k < staged->kernel->operand_count; k++, place += OPERAND_WORDS) {
        const Operand *operand = &launch->operands[k];
        place[OPERAND_ADDRESS] = operand->address;
        place[OPERAND_ROW_STRIDE] = operand->row_stride;
        place[OPERAND_DOWN_STRIDE] = operand->down_stride;
        place[OPERAND_ACROSS_STRIDE] = operand->across_stride;
        place[OPERAND_KEY] = join_halves(operand->stream.key);
        place[OPERAND_COUNTER] = join_halves(operand->stream.counter);
    }
    for (uint32_t i = 0; i < staged->kernel->parameter_count; i++)
        place[i] = launch->parameters ? launch->parameters[i] : 0;
}

static Status fill_table(Dispatcher *dispatcher)
{
    uint64_t first_tile = 0;
    dispatcher->words.count = 0;
    for (size_t i = 0; i < dispatcher->order.count; i++) {
        const StagedLaunch *staged = &dispatcher->order.items[i];
        if (!staged->kernel)
            continue;
        if (i > 0 && !same_batch(staged - 1, staged))
            first_tile = 0;
        const size_t end = dispatcher->words.count + record_words(staged->kernel);
        if (!list_reserve(&dispatcher->words.items, &dispatcher->words.capacity, end,
                          sizeof(uint64_t)))
            return FAIL_NO_MEMORY();
        fill_record(dispatcher->words.items + dispatcher->words.count, staged, first_tile);
        dispatcher->words.count = end;
        first_tile += tile_count(staged->launch);
    }
    return STATUS_OK;
}

/* The kernel has all its arguments but the last. */
static Status run_tiles(Device *device, int queue, const StagedLaunch *batch, size_t count)
{
    uint64_t tiles = 0, tile_elements = 1;
    for (size_t i = 0; i < count; i++) {
        const Launch *launch = batch[i].launch;
        tiles += tile_count(launch);
        tile_elements = max_u64(tile_elements, (uint64_t)launch->tile_rows * launch->tile_columns);
    }
    const uint64_t at_once =
        min_u64(divide_up(MOST_ELEMENTS_AT_ONCE, tile_elements), MOST_GROUPS_AT_ONCE);
    cl_kernel kernel = batch->kernel->handle;
    for (cl_ulong first = 0; first < tiles; first += at_once) {
        TRY(opencl_set_argument(kernel, ARGUMENT_FIRST_TILE, sizeof first, &first));
        TRY(opencl_run(device, queue, kernel, min_u64(tiles - first, at_once),
                       module_of(batch->launch)->group_size));
    }
    return STATUS_OK;
}

static Status dispatch(Device *device, int queue, Buffer *buffer, const Launch *launches,
                       size_t count)
{
    Dispatcher *dispatcher = &((GpuDevice *)device)->dispatchers[queue];
    TRY(order_by_stage(dispatcher, launches, count));
    TRY(fill_table(dispatcher));
    uint64_t first_record = 0;
    if (dispatcher->words.count)
        TRY(gpu_table_send(device, queue, dispatcher->words.items, dispatcher->words.count,
                           &first_record));
    cl_uint size;
    for (size_t done = 0; done < count; done += size) {
        const StagedLaunch *batch = &dispatcher->order.items[done];
        if (batch->stage == dispatcher->order.items[count - 1].stage)
            opencl_wind_up_burst(device, queue);
        size = 1;
        while (done + size < count && same_batch(batch, batch + size))
            size++;
        if (!batch->kernel) {
            TRY(gpu_run_products(device, queue, buffer, batch, size));
            continue;
        }
        cl_kernel kernel = batch->kernel->handle;
        TRY(opencl_set_buffer(kernel, ARGUMENT_MEMORY, buffer));
        TRY(opencl_set_buffer(kernel, ARGUMENT_SHARED, device->shared ? device->shared : buffer));
        TRY(opencl_set_buffer(kernel, ARGUMENT_TABLE, dispatcher->table));
        TRY(opencl_set_argument(kernel, ARGUMENT_FIRST_RECORD, sizeof first_record, &first_record));
        TRY(opencl_set_argument(kernel, ARGUMENT_RECORD_COUNT, sizeof size, &size));
        TRY(run_tiles(device, queue, batch, size));
        first_record += size * record_words(batch->kernel);
    }
    return STATUS_OK;
}

Status gpu_launch(Device *device, int queue, Buffer *buffer, const Launch *launches, size_t count)
{
    if (count == 0)
        return STATUS_OK;
    opencl_begin_burst(device, queue);
    return opencl_end_burst(device, queue, dispatch(device, queue, buffer, launches, count));
}
