#include "mlp/step_queue.h"

#include "core/trace.h"

#include <stdlib.h>

/* A device that does not batch launches keeps a record of each, in a room of a few MiB. */
#define LONG_LIST 2048

static uint32_t operand_count(const StepQueue *queue, const Launch *launch)
{
    return launch->gemm ? 0 : queue->library->programs.items[launch->program].operand_count;
}

static void move_to_slot(const StepMemory *memory, uint64_t *address, uint64_t slot)
{
    for (size_t i = 0; i < COUNT_OF(memory->slotted); i++) {
        const ArenaRows *tensor = &memory->slotted[i];
        const uint64_t bytes = tensor->rows * tensor->row_stride;
        if (*address - arena_matrix(&memory->arena, tensor).address < bytes) {
            *address += slot * bytes;
            return;
        }
    }
}

/* The copy's pointers are set later, since the lists may yet move. */
static bool copy_launch(StepQueue *queue, Launch launch, uint64_t slot)
{
    if (launch.gemm) {
        Gemm product = *launch.gemm;
        move_to_slot(queue->memory, &product.a.address, slot);
        move_to_slot(queue->memory, &product.b.address, slot);
        if (!LIST_PUSH(queue->products, product))
            return false;
    }
    for (uint32_t i = 0; i < operand_count(queue, &launch); i++) {
        Operand operand = launch.operands[i];
        move_to_slot(queue->memory, &operand.address, slot);
        if (!LIST_PUSH(queue->operands, operand))
            return false;
    }
    return LIST_PUSH(queue->launches, launch);
}

/* `left` counts this step and the like ones after it. */
static Status copy_step(StepQueue *queue, Step *step, uint64_t place, uint64_t left)
{
    const uint64_t slot = place % step->span;
    step_aim(step, queue->memory, place);
    for (size_t i = slot ? step->opening : 0; i < step->script.launches.count; i++) {
        Launch launch = step->script.launches.items[i];
        if (i < step->opening && left < step->span) {
            launch.rows = launch.rows / step->span * left;
            launch.row_limit = launch.tile_rows = (uint32_t)min_u64(launch.tile_rows, launch.rows);
        }
        if (!copy_launch(queue, launch, slot))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

static void clear_list(StepQueue *queue)
{
    queue->launches.count = queue->products.count = queue->operands.count = 0;
}

static const Launch *finish_list(StepQueue *queue)
{
    const Gemm *product = queue->products.items;
    const Operand *operands = queue->operands.items;
    for (size_t i = 0; i < queue->launches.count; i++) {
        Launch *launch = &queue->launches.items[i];
        if (launch->gemm)
            launch->gemm = product++;
        else
            launch->operands = operands;
        operands += operand_count(queue, launch);
    }
    return queue->launches.items;
}

/* Leaves the last list, which is usually the only one, to be launched. */
static Status list_steps(StepQueue *queue, Step *whole, uint64_t count, Step *rest)
{
    TRACE("steps");
    const Arena *arena = &queue->memory->arena;
    Device *device = arena->placement.device;
    for (uint64_t place = 0; place < count + (rest != NULL); place++) {
        if (!device->batches_launches && queue->launches.count >= LONG_LIST) {
            TRY(device->backend->launch(device, 0, arena->buffer, finish_list(queue),
                                        queue->launches.count));
            clear_list(queue);
        }
        TRY(place < count ? copy_step(queue, whole, place, count - place)
                          : copy_step(queue, rest, place, 1));
    }
    return STATUS_OK;
}

static Status run_singly(StepQueue *queue, Step *whole, uint64_t count, Step *rest)
{
    for (uint64_t place = 0; place < count + (rest != NULL); place++) {
        TRACE("step");
        Step *step = place < count ? whole : rest;
        step_aim(step, queue->memory, place);
        TRY(script_run(&step->script));
    }
    return STATUS_OK;
}

Status step_queue_run(StepQueue *queue, Step *whole, uint64_t count, Step *rest, float *reports)
{
    StepMemory *memory = queue->memory;
    clear_list(queue);
    TRY((memory->arena.buffer ? list_steps : run_singly)(queue, whole, count, rest));
    const uint64_t steps = count + (rest != NULL);
    const ArenaRows rows = arena_rows(&memory->reports, 0, steps * memory->report_rows);
    return arena_run_and_fetch(&memory->arena, finish_list(queue), queue->launches.count, &rows,
                               reports);
}

void step_queue_free(StepQueue *queue)
{
    free(queue->launches.items);
    free(queue->products.items);
    free(queue->operands.items);
}
