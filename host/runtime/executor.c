/* The executor's budgets, and its compiled kernels. */
#include "core/machine.h"
#include "runtime/run.h"

#include <stdlib.h>

/* Chunks gain nothing from more; the rest is for reduced vectors. */
#define DEFAULT_MEMORY GIB
/* The memory of an emulated device, or of the cpu's interpreter, is the host's. */
#define DEFAULT_EMULATED_MEMORY (2 * GIB)

static void fill_in_budgets(ExecutorOptions *options, const Device *device)
{
    const uint64_t given = options->memory;
    const uint64_t of_host = machine_memory() / 4 / max_u64((uint64_t)options->host_sharers, 1);
    const uint64_t sharers = max_u64((uint64_t)options->device_sharers, 1);
    if (!options->memory)
        options->memory = min_u64(of_host, DEFAULT_MEMORY);
    if (!options->device_memory && (device->info.emulated || device->memory_is_hosts))
        options->device_memory = given ? given : min_u64(of_host, DEFAULT_EMULATED_MEMORY);
    else if (!options->device_memory) /* a desktop needs some too */
        options->device_memory = device->memory_bytes / 4 * 3 / sharers;
    options->device_memory = min_u64(options->device_memory, device->memory_bytes);
}

Status executor_create(Device *device, Pool *pool, const ExecutorOptions *options,
                       Executor **executor)
{
    Executor *created = *executor = calloc(1, sizeof **executor);
    if (!created)
        return FAIL_NO_MEMORY();
    *created = (Executor){.device = device, .pool = pool, .options = *options, .spill_fd = -1};
    fill_in_budgets(&created->options, device);
    heap_init(&created->heap, device,
              (Budgets){created->options.memory, created->options.device_memory});
    created->workspace.kind = BLOCK_PAGES;
    created->shared.kind = BLOCK_BUFFER;
    created->fetched.kind = BLOCK_STAGING;
    const Status status = ring_create(&created->ring, &created->heap);
    if (status != STATUS_OK) {
        free(created);
        *executor = NULL;
    }
    return status;
}

const ExecutorOptions *executor_budgets(const Executor *executor)
{
    return &executor->options;
}

Heap *executor_heap(Executor *executor)
{
    return &executor->heap;
}

void executor_set_resident(Executor *executor, bool resident)
{
    executor->options.resident = resident;
}

void executor_set_poll(Executor *executor, Status (*poll)(void *context, double done),
                       void *context)
{
    executor->options.poll = poll;
    executor->options.poll_context = context;
}

void executor_rest(Executor *executor)
{
    heap_free_scratch(&executor->heap);
    gather_free(&executor->gather);
}

void executor_destroy(Executor *executor)
{
    if (!executor)
        return;
    for (size_t i = 0; i < executor->modules.count; i++)
        executor->device->backend->release(executor->device, executor->modules.items[i].module);
    free(executor->modules.items);
    executor_rest(executor);
    for (int i = 0; i < PRECISION_COUNT; i++) {
        if (executor->rounders[i])
            executor->device->backend->release(executor->device, executor->rounders[i]);
    }
    free(executor->arrays.items);
    ring_destroy(&executor->ring);
    heap_destroy(&executor->heap);
    free(executor);
}

Status executor_compile(Executor *executor, const Program *programs, size_t count,
                        const Module **module)
{
    Device *device = executor->device;
    Compiled compiled = {0};
    for (size_t i = 0; i < count; i++)
        compiled.hash = program_hash(&programs[i], compiled.hash);
    for (size_t i = 0; i < executor->modules.count; i++) {
        if (executor->modules.items[i].hash == compiled.hash) {
            *module = executor->modules.items[i].module;
            return STATUS_OK;
        }
    }
    TRY(device->backend->prepare(device, programs, count, &compiled.module));
    if (!LIST_PUSH(executor->modules, compiled)) {
        device->backend->release(device, compiled.module);
        return FAIL_NO_MEMORY();
    }
    *module = compiled.module;
    return STATUS_OK;
}

Status computation_compile(Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    if (computation->module || !schedule->programs.count)
        return STATUS_OK;
    Device *device = computation->executor->device;
    if (computation->shared.places)
        TRY(device->backend->prepare_merging(device, computation->shared.evaluates));
    return executor_compile(computation->executor, schedule->programs.items,
                            schedule->programs.count, &computation->module);
}

Status executor_measure(void *measuring, const Graph *graph, size_t value, int64_t *number)
{
    const Measuring *on = measuring;
    const Tensor output = tensor_in_memory(DTYPE_INT64, &(Shape){0}, number);
    Computation *computation;
    TRY(computation_create(on->executor, graph, &value, 1, &computation));
    const Status status =
        computation_run(computation, &(Binding){on->inputs, &output}, 1, &(RunCounters){0});
    computation_destroy(computation);
    return status;
}
