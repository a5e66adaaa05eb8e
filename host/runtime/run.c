/* One run of a computation: its temporaries, its steps, and the arithmetic on single numbers that
 * the host does before a pass and after the last. */
#include "runtime/run.h"

#include "core/file.h"
#include "core/trace.h"
#include "program/program.h"
#include "runtime/device_merge.h"

#include <unistd.h>

/* What the workspace has to spare is at most one part in so many of the budget. */
#define WORKSPACE_SHARES 32

Status run_read_source(const Run *run, size_t matrix, const ScalarSource *source, size_t part,
                       uint64_t *bits)
{
    const Tensor *array = run_array(run, matrix, source->array);
    const size_t size = source->type.part_size;
    *bits = 0;
    TRY(tensor_read(array, (int64_t)(part * size), bits, size));
    if (array->swapped)
        swap_bytes(bits, size);
    return STATUS_OK;
}

Status run_scalars(const Run *run, size_t matrix, const ScalarProgram *scalars)
{
    const Computation *computation = run->computation;
    for (size_t i = 0; i < scalars->sources.count; i++) {
        const ScalarSource *source = &scalars->sources.items[i];
        for (size_t part = 0; part < source->type.parts; part++)
            TRY(run_read_source(run, matrix, source, part,
                                &computation->scalar_inputs[2 * i + part]));
    }
    evaluate_program(&scalars->program, computation->scalar_inputs, computation->scalar_values,
                     computation->scalar_outputs);
    const uint64_t fault =
        scalars->can_fault ? computation->scalar_outputs[scalars->program.operand_count - 1] : 0;
    return fault ? schedule_report_fault(&computation->schedule, (int64_t)fault) : STATUS_OK;
}

Status run_write_scalars(const Run *run, size_t matrix)
{
    const Computation *computation = run->computation;
    TRY(run_scalars(run, matrix, &computation->schedule.results));
    for (size_t i = 0; i < computation->schedule.scalar_outputs.count; i++) {
        const ScalarOutput *output = &computation->schedule.scalar_outputs.items[i];
        const Tensor *array = run_array(run, matrix, output->array);
        const size_t size = dtype_part_size(array->dtype);
        const uint64_t *parts = &computation->scalar_outputs[output->first];
        TRY(tensor_write(array, 0, parts, size));
        if (dtype_is_complex(array->dtype))
            TRY(tensor_write(array, size, parts + 1, size));
    }
    return STATUS_OK;
}

/* A little more than is needed spares the next computation from allocating. */
static Status pin_workspace(const Run *run)
{
    Executor *executor = run->computation->executor;
    Heap *heap = &executor->heap;
    const uint64_t needed = run->computation->temporary_bytes + run->computation->merge_bytes;
    const uint64_t most = needed + min_u64(HUGE_PAGE, heap_share(heap, WORKSPACE_SHARES).host);
    if (executor->workspace.bytes >= needed && executor->workspace.bytes <= most)
        return heap_pin(heap, &executor->workspace, run->counters);
    heap_free(heap, &executor->workspace);
    const uint64_t rounded = round_up(needed, needed > HUGE_PAGE / 8 ? HUGE_PAGE : HUGE_PAGE / 8);
    return heap_pin_scratch(heap, &executor->workspace, needed, min_u64(rounded, most),
                            run->counters);
}

static Status place_temporaries(const Run *run)
{
    const Computation *computation = run->computation;
    Executor *executor = computation->executor;
    if (computation->temporary_bytes || computation->merge_bytes)
        TRY(pin_workspace(run));
    for (size_t i = 0; i < run->count * computation->schedule.temporaries.count; i++) {
        Tensor *array = &computation->temporaries[i];
        const bool spills = array->kind == STORAGE_FILE;
        if (spills && executor->spill_fd < 0)
            TRY(file_open_temporary(NULL, &executor->spill_fd));
        array->fd = executor->spill_fd;
        array->data =
            array->kind == STORAGE_HOST ? block_memory(&executor->workspace) + array->offset : NULL;
    }
    if (computation->spills_merges && executor->spill_fd < 0)
        TRY(file_open_temporary(NULL, &executor->spill_fd));
    return STATUS_OK;
}

Status run_prepare(Run *run)
{
    TRY(place_temporaries(run));
    TRY(run_open_cache(run));
    return run_cut_chunks(run);
}

/* Between runs only memory is known again, by its address. */
static bool keeps_residents(const Run *run)
{
    const Executor *executor = run->computation->executor;
    if (!executor->options.resident || executor->last_run != run->computation || run->count > 1 ||
        run->given) /* a kept array changes at the same address */
        return false;
    for (size_t i = 0; i < run->computation->schedule.input_count; i++) {
        if (run->batch->inputs[i].kind != STORAGE_HOST)
            return false;
    }
    return true;
}

static Status run_step(Run *run, size_t index)
{
    const Schedule *schedule = &run->computation->schedule;
    const ScheduleStep *step = &schedule->steps.items[index];
    if (step->kind == STEP_PRODUCT) {
        TRY(run_expect_views(run, schedule->products.items[step->index].parts, PART_B + 1));
        return run_product(run, &run->computation->streamed_products[step->index]);
    }
    if (step->kind == STEP_ROUTINE) {
        TRY(run_expect_views(run, &schedule->routines.items[step->index].from, 1));
        return run_routine(run, &run->computation->streamed_routines[step->index]);
    }
    TRACE_FOR("pass", "pass", step->index + 1);
    const StreamedPass *streamed = &run->computation->streamed_passes[step->index];
    run_place_mergers(run, streamed);
    const Status status = run_pass(run, streamed);
    if (run->device_failed && index + 1 == schedule->steps.count && !run->merges_on_device) {
        const Error error = *error_last();
        run->computation->salvaged = run_salvage(run, streamed);
        *error_last() = error;
    }
    return status;
}

static Status run_passes(Run *run)
{
    TRY(place_temporaries(run));
    TRY(run_open_cache(run));
    const Computation *computation = run->computation;
    if (computation->executor->kept_count || computation->stored_bytes)
        TRY(run_place_arrays(run));
    if (direct_run_bind(run))
        return direct_run(run);
    if (!keeps_residents(run))
        ring_forget_residents(&computation->executor->ring);
    const size_t count = computation->schedule.passes.count;
    for (size_t i = 0; i < count; i++) {
        const Layout *layout = &computation->schedule.passes.items[i].layout;
        run->elements += (double)run->count * (double)layout->rows * (double)layout->columns;
    }
    for (size_t i = 0; i < computation->schedule.products.count; i++)
        run->elements += (double)run->count * product_elements(&computation->streamed_products[i]);
    for (size_t i = 0; i < computation->schedule.routines.count; i++)
        run->elements +=
            (double)run->count * routine_elements(&computation->schedule.routines.items[i]);
    TRY(run_cut_chunks(run));
    if (run->merges_on_device)
        TRY(device_merge_start(run));
    for (size_t i = 0; i < computation->schedule.steps.count; i++)
        TRY(run_step(run, i));
    for (size_t matrix = 0; matrix < run->count; matrix++)
        TRY(run_write_scalars(run, matrix));
    return STATUS_OK;
}

static Status give_up(void *context)
{
    (void)context;
    return STATUS_STOPPED;
}

void run_abandon(const Run *run)
{
    Executor *executor = run->computation->executor;
    const Error error = *error_last();
    gather_forget(&executor->gather);
    for (int queue = 0; queue < executor->device->queue_count; queue++) {
        ring_wait(&executor->ring, queue, (Poll){give_up, NULL}, run->counters);
        scatter_finish(&executor->ring.slots[queue].scatter);
    }
    *error_last() = error;
}

void run_release(Run *run)
{
    Executor *executor = run->computation->executor;
    ring_release(&executor->ring);
    heap_unpin(&executor->workspace);
    heap_unpin(&executor->shared);
    heap_unpin(&executor->fetched);
    if (executor->spill_fd >= 0) /* it would hold disk space, and be shared after a fork */
        close(executor->spill_fd);
    executor->spill_fd = -1;
    if (run->given)
        run_unplace_arrays(run);
    run_close_cache(run);
}

FLATTEN Status computation_run_once(Computation *computation, const Binding *batch, size_t count,
                                    RunCounters *counters)
{
    computation->salvaged = 0;
    if (count > computation->batch_limit)
        return FAIL(STATUS_FAILED, "internal error: too many matrices in one run");
    TRY(computation_compile(computation));
    Executor *executor = computation->executor;
    Run run = {.computation = computation, .batch = batch, .count = count, .counters = counters};
    computation->overflowed = 0;
    const Status status = count ? run_passes(&run) : STATUS_OK;
    executor->last_run = status == STATUS_OK && count == 1 && !run.given ? computation : NULL;
    if (status != STATUS_OK)
        run_abandon(&run);
    run_release(&run);
    return status;
}

size_t computation_salvaged(const Computation *computation)
{
    const uint64_t unfinished = computation->overflowed;
    return min_u64(computation->salvaged,
                   unfinished ? (uint64_t)__builtin_ctzll(unfinished) : SIZE_MAX);
}

Status computation_run(Computation *computation, const Binding *batch, size_t count,
                       RunCounters *counters)
{
    TRY(computation_run_once(computation, batch, count, counters));
    if (!computation->overflowed)
        return STATUS_OK;
    return rerun_overflowed(computation, batch, NULL, counters);
}
