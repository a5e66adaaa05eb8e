#include "backend/cpu/internal.h"
#include "core/target.h"
#include "core/trace.h"

#include <stdlib.h>

/* In element-instructions: some tens of microseconds, against which claiming a task is nothing and
 * for less than which other threads are not worth calling. */
#define TASK_WORK ((uint64_t)1 << 19)
/* Threads that are still spinning come within a microsecond. */
#define AWAKE_TASK_WORK (TASK_WORK / 16)
/* Enough to even out the threads; fewer tasks are longer runs of memory. */
#define TASKS_PER_THREAD 48
#define RANDOM_BYTE_WORK 8
#define PAGE (4 * KIB)

/* Launches that follow one another tile by tile. A tile goes through them all while it is in cache.
 */
typedef struct Chain {
    const Launch *launches;
    size_t count;
    uint64_t tiles_across, tiles;
    uint64_t tiles_per_task, first_task;
} Chain;

static const CpuKernel *kernel_of(const Launch *launch)
{
    return &((const CpuModule *)launch->module)->kernels[launch->program];
}

static uint64_t operand_table_bytes(const CpuKernel *kernel)
{
    return round_up(kernel->operand_count * sizeof(TileOperand), CACHE_LINE);
}

/* Writes the operand's words for this tile at `*scratch`, and moves that past them. */
static TileOperand generate(const Operand *operand, uint64_t address, uint64_t element_size,
                            const Tile *tile, char **scratch)
{
    const uint64_t row_bytes = (uint64_t)tile->columns * element_size;
    const uint64_t rows = operand->row_stride ? (uint64_t)tile->rows : 1;
    const uint64_t rows_at_once = operand->row_stride == row_bytes ? rows : 1;
    const TileOperand words = {*scratch, operand->row_stride ? (int64_t)row_bytes : 0};
    for (uint64_t row = 0; row < rows; row += rows_at_once)
        philox_fill(&operand->stream, (address + row * operand->row_stride) / 4,
                    rows_at_once * row_bytes / 4, (uint32_t *)(words.data + row * row_bytes));
    *scratch += round_up(rows * row_bytes, CACHE_LINE);
    return words;
}

static uint64_t tile_address(const Operand *operand, uint64_t down, uint64_t across)
{
    return operand->address + down * operand->down_stride + across * operand->across_stride;
}

/* Columns accumulate in the thread's own scratch. In place they would border on another thread's,
 * and the processor's prefetcher would pull those lines back and forth for every row. */
static void run_tile(const Launch *launch, uint64_t down, uint64_t across, char *scratch)
{
    const CpuKernel *kernel = kernel_of(launch);
    const uint64_t rows = min_u64(launch->tile_rows, launch->rows - down * launch->tile_rows);
    const uint64_t columns =
        min_u64(launch->column_limit,
                min_u64(launch->tile_columns, launch->columns - across * launch->tile_columns));
    TileOperand *operands = (TileOperand *)scratch;
    const Tile tile = {(int64_t)min_u64(rows, launch->row_limit), (int64_t)columns, operands,
                       launch->parameters};
    scratch += operand_table_bytes(kernel);
    for (uint32_t k = 0; k < kernel->operand_count; k++) {
        const OperandType *type = &kernel->operands[k];
        const Operand *operand = &launch->operands[k];
        const uint64_t address = tile_address(operand, down, across);
        if (type->role == ROLE_RANDOM) {
            operands[k] = generate(operand, address, operand_element_size(type), &tile, &scratch);
        } else if (operand_has_scope(type, SCOPE_COLUMN)) {
            operands[k].data = scratch;
            scratch += round_up(columns * type->part_size, CACHE_LINE);
        } else {
            operands[k] = (TileOperand){operand_host_memory(address), (int64_t)operand->row_stride};
        }
    }
    kernel->run(&tile);
    for (uint32_t k = 0; k < kernel->operand_count && kernel->column_bytes; k++) {
        if (operand_has_scope(&kernel->operands[k], SCOPE_COLUMN))
            memcpy(operand_host_memory(tile_address(&launch->operands[k], down, across)),
                   operands[k].data, columns * kernel->operands[k].part_size);
    }
}

static Status run_task(void *context, uint64_t task, int thread)
{
    const CpuDevice *cpu = context;
    const Chain *chain = cpu->chains.items + cpu->chains.count - 1;
    while (chain->first_task > task)
        chain--;
    char *scratch = cpu->scratch + (uint64_t)thread * cpu->scratch_bytes;
    const uint64_t first = (task - chain->first_task) * chain->tiles_per_task;
    for (uint64_t tile = first; tile < min_u64(first + chain->tiles_per_task, chain->tiles);
         tile++) {
        for (size_t i = 0; i < chain->count; i++)
            run_tile(&chain->launches[i], tile / chain->tiles_across, tile % chain->tiles_across,
                     scratch);
    }
    return STATUS_OK;
}

static Status reserve_scratch(CpuDevice *cpu, uint64_t bytes)
{
    if (bytes <= cpu->scratch_bytes)
        return STATUS_OK;
    free(cpu->scratch);
    bytes = round_up(bytes, PAGE) + PAGE; /* the page between threads is for the prefetcher */
    cpu->scratch = aligned_alloc(CACHE_LINE, bytes * (uint64_t)pool_threads(cpu->pool));
    cpu->scratch_bytes = cpu->scratch ? bytes : 0;
    return cpu->scratch ? STATUS_OK : FAIL_NO_MEMORY();
}

static uint64_t tile_elements(const Launch *launch)
{
    return min_u64(launch->tile_rows, launch->rows) *
           min_u64(launch->tile_columns, launch->columns);
}

static bool is_one_tile(const Launch *launch)
{
    return launch->rows <= launch->tile_rows && launch->columns <= launch->tile_columns;
}

static uint64_t scratch_bytes_of(const Launch *launch)
{
    const CpuKernel *kernel = kernel_of(launch);
    return operand_table_bytes(kernel) + tile_elements(launch) * kernel->random_bytes +
           launch->tile_columns * kernel->column_bytes +
           (kernel->operand_count + 1ULL) * CACHE_LINE;
}

/* Adds the chain that starts the list, and its work to `*work`. */
static Status add_chain(CpuDevice *cpu, const Launch *launches, size_t count, uint64_t task_work,
                        uint64_t *tasks, uint64_t *work)
{
    Chain chain = {launches, .tiles_across = divide_up(launches->columns, launches->tile_columns),
                   .first_task = *tasks};
    uint64_t tile_work = 1;
    do {
        const Launch *launch = &launches[chain.count++];
        const CpuKernel *kernel = kernel_of(launch);
        tile_work += tile_elements(launch) *
                     (kernel->instruction_count + kernel->random_bytes * RANDOM_BYTE_WORK);
        TRY(reserve_scratch(cpu, scratch_bytes_of(launch)));
    } while (chain.count < count && launches[chain.count].follows == FOLLOWS_TILE);
    chain.tiles = divide_up(launches->rows, launches->tile_rows) * chain.tiles_across;
    chain.tiles_per_task =
        max_u64(divide_up(task_work, tile_work),
                chain.tiles / (TASKS_PER_THREAD * (uint64_t)pool_threads(cpu->pool)));
    *tasks += divide_up(chain.tiles, chain.tiles_per_task);
    *work += chain.tiles * tile_work;
    return LIST_PUSH(cpu->chains, chain) ? STATUS_OK : FAIL_NO_MEMORY();
}

/* Runs the chains that start the list and need not wait for one another. */
static Status run_programs(CpuDevice *cpu, const Launch *launches, size_t count, size_t *done)
{
    if (count == 1 && is_one_tile(launches)) {
        *done = 1;
        TRY(reserve_scratch(cpu, scratch_bytes_of(launches)));
        run_tile(launches, 0, 0, cpu->scratch);
        return STATUS_OK;
    }
    const uint64_t task_work = pool_is_awake(cpu->pool) ? AWAKE_TASK_WORK : TASK_WORK;
    uint64_t tasks = 0, work = 0;
    cpu->chains.count = *done = 0;
    do {
        TRY(add_chain(cpu, launches + *done, count - *done, task_work, &tasks, &work));
        *done += cpu->chains.items[cpu->chains.count - 1].count;
    } while (*done < count && launches[*done].follows == FOLLOWS_NOTHING && !launches[*done].gemm);
    return pool_run_if(work > task_work, cpu->pool, tasks, run_task, cpu);
}

/* A product, and the programs that follow it tile by tile. */
typedef struct {
    const CpuDevice *cpu;
    const Launch *launches;
    size_t count;
} Fusion;

static void follow_product(void *context, const FinishedPart *part, int thread)
{
    const Fusion *fusion = context;
    const CpuDevice *cpu = fusion->cpu;
    TileOperand *operands = (TileOperand *)(cpu->scratch + (uint64_t)thread * cpu->scratch_bytes);
    for (const Launch *launch = fusion->launches + 1; launch < fusion->launches + fusion->count;
         launch++) {
        const CpuKernel *kernel = kernel_of(launch);
        for (uint32_t k = 0; k < kernel->operand_count; k++) {
            const Operand *operand = &launch->operands[k];
            const OperandType *type = &kernel->operands[k];
            const uint64_t size = type->role == ROLE_BROADCAST ? 0 : operand_element_size(type);
            Matrix place = {operand->address + part->row * operand->row_stride +
                                part->column * size,
                            operand->row_stride};
            if (size && operand->address == fusion->launches->gemm->c.address)
                place = part->values;
            operands[k] =
                (TileOperand){operand_host_memory(place.address), (int64_t)place.row_stride};
        }
        kernel->run(
            &(Tile){(int64_t)part->rows, (int64_t)part->columns, operands, launch->parameters});
    }
}

static Status run_product(CpuDevice *cpu, const Launch *launches, size_t count, size_t *done)
{
    for (*done = 1; *done < count && launches[*done].follows == FOLLOWS_TILE; ++*done)
        TRY(reserve_scratch(cpu, operand_table_bytes(kernel_of(&launches[*done]))));
    Fusion fusion = {cpu, launches, *done};
    const Follower follower = {follow_product, &fusion};
    return multiplier_run(&cpu->multiplier, launches, 0, *done > 1 ? &follower : NULL);
}

Status cpu_launch(Device *device, int queue, Buffer *buffer, const Launch *launches, size_t count)
{
    TRACE("compute");
    (void)buffer;
    CpuDevice *cpu = (CpuDevice *)device;
    const double start = clock_seconds();
    for (size_t next = 0, done; next < count; next += done)
        TRY((launches[next].gemm ? run_product : run_programs)(cpu, launches + next, count - next,
                                                               &done));
    cpu->times[queue].kernel_seconds += clock_seconds() - start;
    cpu->times[queue].launches += count;
    return STATUS_OK;
}
