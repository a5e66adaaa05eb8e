#include "backend/cpu/cpu.h"
#include "backend/cpu/internal.h"
#include "backend/engine/commands.h"
#include "core/trace.h"

#include <inttypes.h>
#include <stdlib.h>

#define PAGE_BYTES 4096
/* Small tiles go to a thread together, until they make about this many elements. */
#define TASK_ELEMENTS 32768

/* What one thread needs; made when it first gets work. */
typedef struct {
    NativeEngine *engine;
    LIST(Beat) scratch;
    uint64_t begun; /* the serial number of the launch that the engine holds */
} Worker;

typedef struct {
    CpuDevice cpu;
    Commands commands;
    uint64_t serial; /* of the launch in progress */
    Worker workers[];
} Fallback;

typedef struct {
    Buffer base;
    void *memory;
} HostBuffer;

typedef struct {
    Fallback *fallback;
    Beat *arena;
    uint64_t tiles, tiles_across, tiles_per_task;
} Work;

static char *memory_of(const Buffer *buffer)
{
    return ((const HostBuffer *)buffer)->memory;
}

static Status fallback_allocate(Device *device, int queue, BufferKind kind, uint64_t bytes,
                                Buffer **buffer)
{
    (void)queue;
    HostBuffer *made = calloc(1, sizeof *made);
    if (!made || bytes > device->max_buffer_bytes ||
        posix_memalign(&made->memory, PAGE_BYTES, max_u64(bytes, 1)) != 0) {
        free(made);
        return FAIL(STATUS_FAILED, "out of memory for a buffer of %" PRIu64 " bytes", bytes);
    }
    made->base = (Buffer){.bytes = bytes, .host = kind == BUFFER_STAGING ? made->memory : NULL};
    *buffer = &made->base;
    return STATUS_OK;
}

static void fallback_free(Device *device, Buffer *buffer)
{
    (void)device;
    if (buffer)
        free(memory_of(buffer));
    free(buffer);
}

static Status copy(Device *device, Buffer *buffer, uint64_t offset, void *to, const void *from,
                   uint64_t bytes)
{
    if (offset > buffer->bytes || bytes > buffer->bytes - offset)
        return FAIL(STATUS_FAILED, "internal error: a copy runs past the end of its buffer");
    const double start = clock_seconds();
    if (bytes)
        memcpy(to, from, bytes);
    ((CpuDevice *)device)->times[0].transfer_seconds += clock_seconds() - start;
    return STATUS_OK;
}

static Status fallback_write(Device *device, int queue, Buffer *buffer, uint64_t offset,
                             const void *from, uint64_t bytes)
{
    (void)queue;
    return copy(device, buffer, offset, memory_of(buffer) + offset, from, bytes);
}

static Status fallback_read(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                            uint64_t bytes)
{
    (void)queue;
    return copy(device, buffer, offset, to, memory_of(buffer) + offset, bytes);
}

static Status run_tiles(void *context, uint64_t task, int thread)
{
    const Work *work = context;
    Fallback *fallback = work->fallback;
    Worker *worker = &fallback->workers[thread];
    const Beat *commands = fallback->commands.beats.items;
    if (worker->begun != fallback->serial) {
        if (!list_reserve(&worker->scratch.items, &worker->scratch.capacity,
                          fallback->commands.scratch_bytes / sizeof(Beat), sizeof(Beat)))
            return FAIL_NO_MEMORY();
        TRY(native_engine_begin(&worker->engine, commands, 0));
        worker->begun = fallback->serial;
    }
    const uint64_t first = task * work->tiles_per_task;
    for (uint64_t tile = first; tile < min_u64(first + work->tiles_per_task, work->tiles); tile++)
        native_engine_run(worker->engine, work->arena, commands, worker->scratch.items,
                          tile / work->tiles_across, tile % work->tiles_across);
    return STATUS_OK;
}

static Status run_program(Fallback *fallback, Buffer *buffer, const Launch *launch)
{
    TRY(commands_encode(&fallback->commands, launch, 1, 0));
    const uint64_t across = divide_up(launch->columns, launch->tile_columns);
    Work work = {
        .fallback = fallback,
        .arena = ((HostBuffer *)buffer)->memory,
        .tiles = divide_up(launch->rows, launch->tile_rows) * across,
        .tiles_across = across,
        .tiles_per_task =
            divide_up(TASK_ELEMENTS, (uint64_t)launch->tile_rows * launch->tile_columns),
    };
    fallback->serial++;
    return pool_run(fallback->cpu.pool, divide_up(work.tiles, work.tiles_per_task), run_tiles,
                    &work);
}

/* Runs the launches before it returns. */
static Status fallback_launch(Device *device, int queue, Buffer *buffer, const Launch *launches,
                              size_t count)
{
    TRACE("compute");
    Fallback *fallback = (Fallback *)device;
    const double start = clock_seconds();
    for (const Launch *launch = launches; launch < launches + count; launch++)
        TRY(launch->gemm ? multiplier_run(&fallback->cpu.multiplier, launch,
                                          (uintptr_t)memory_of(buffer), NULL)
                         : run_program(fallback, buffer, launch));
    fallback->cpu.times[queue].kernel_seconds += clock_seconds() - start;
    fallback->cpu.times[queue].launches += count;
    return STATUS_OK;
}

static void fallback_release(Device *device, Module *module)
{
    if (module && module->is_product)
        multiplier_release(module);
    else
        engine_release(device, module);
}

static void fallback_close(Device *device)
{
    Fallback *fallback = (Fallback *)device;
    for (int thread = 0; thread < pool_threads(fallback->cpu.pool); thread++) {
        free(fallback->workers[thread].engine);
        free(fallback->workers[thread].scratch.items);
    }
    commands_free(&fallback->commands);
    cpu_close(device);
}

/* It is listed and opened through the cpu back end. */
static const Backend fallback_backend = {
    .close = fallback_close,
    .allocate = fallback_allocate,
    .free = fallback_free,
    .write = fallback_write,
    .read = fallback_read,
    .prepare = engine_prepare,
    .prepare_gemm = cpu_prepare_gemm,
    .release = fallback_release,
    .launch = fallback_launch,
    .wait = cpu_wait,
};

Status fallback_open(const DeviceOptions *options, Device **device)
{
    const size_t threads = (size_t)pool_threads(options->pool);
    Fallback *fallback = calloc(1, sizeof *fallback + threads * sizeof(Worker));
    if (!fallback)
        return FAIL_NO_MEMORY();
    const uint64_t memory = machine_memory();
    fallback->cpu.base = (Device){
        .backend = &fallback_backend,
        .has_float64 = true,
        .memory_is_hosts = true,
        .queue_count = 1,
        .tile_limits = ENGINE_TILE_LIMITS,
        .memory_bytes = memory,
        .max_buffer_bytes = memory,
    };
    fallback->cpu.pool = options->pool;
    fallback->cpu.multiplier = multiplier_create(options->pool);
    *device = &fallback->cpu.base;
    return STATUS_OK;
}
