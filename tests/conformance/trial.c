#include "conformance/trial.h"

#include "conformance/interpreter.h"
#include "conformance/samples.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The byte of a stream at which the low word of Philox's counter wraps around. */
#define COUNTER_CARRY ((uint64_t)16 << 32)

Device *trial_twin;

static Operand strided(const Launch *launch, uint64_t address, uint64_t row_stride,
                       uint64_t column_stride)
{
    const bool one_across = launch->columns <= launch->tile_columns;
    return (Operand){.address = address,
                     .row_stride = row_stride,
                     .down_stride = launch->tile_rows * row_stride,
                     .across_stride = one_across ? 0 : launch->tile_columns * column_stride};
}

static void fill_row(Trial *trial, const Step *step, uint32_t k, uint64_t address, uint64_t count)
{
    const OperandType *type = &step->kernel->program.operands[k];
    for (uint64_t i = 0; i < count * type->parts; i++) {
        arena_set(&trial->arena, address + i * type->part_size, type->part_size,
                  sample(&trial->random_state, step->kernel->fills[k], type->type, count));
    }
}

static Operand place_matrix(Trial *trial, const Step *step, uint32_t k)
{
    const OperandType *type = &step->kernel->program.operands[k];
    const Launch *launch = &step->launch;
    const bool gathered = type->row_index != NO_OPERAND;
    const bool repeated = step->kernel->same_in_every_row[k];
    const size_t size = operand_element_size(type);
    const uint64_t used = launch->columns * size;
    const uint64_t pitch = arena_padded(&trial->arena, launch->columns, size);
    const uint64_t rows = gathered ? GATHERED_ROWS : (repeated ? 1 : launch->rows);
    const uint64_t address = arena_reserve(&trial->arena, rows * pitch);
    for (uint64_t row = address; row < address + rows * pitch; row += pitch) {
        if (type->role == ROLE_INPUT)
            fill_row(trial, step, k, row, launch->columns);
        arena_allow_anything(&trial->arena, row + used, pitch - used);
    }
    Operand operand = strided(launch, address, repeated ? 0 : pitch, size);
    if (gathered)
        operand.down_stride = 0;
    return operand;
}

/* It starts one element in, since it need not be aligned any further. */
static Operand place_broadcast(Trial *trial, const Step *step, uint32_t k)
{
    const size_t size = operand_element_size(&step->kernel->program.operands[k]);
    const bool repeated = step->kernel->same_in_every_row[k];
    const uint64_t count = repeated ? 1 : step->launch.rows;
    const uint64_t address =
        arena_reserve(&trial->arena, arena_padded(&trial->arena, count + 1, size)) + size;
    fill_row(trial, step, k, address, count);
    return strided(&step->launch, address, repeated ? 0 : size, 0);
}

static Operand place_stream(Trial *trial, const Step *step, uint32_t k)
{
    const size_t size = operand_element_size(&step->kernel->program.operands[k]);
    const uint64_t before_carry = trial->steps.count + step->launch.columns / 8 * 4;
    Operand operand = strided(&step->launch, COUNTER_CARRY - before_carry * size,
                              step->launch.columns * size, size);
    operand.stream = philox_stream(random_bits(&trial->random_state), "x", 0x80000001U + k,
                                   PHILOX_SHARED_MATRIX - k);
    return operand;
}

static Operand place_reduction(Trial *trial, const Step *step, uint32_t k)
{
    const OperandType *type = &step->kernel->program.operands[k];
    const Launch *launch = &step->launch;
    const uint64_t length = reduction_length(type, launch->tile_rows, launch->tile_columns);
    const uint64_t run = arena_padded(&trial->arena, length, type->part_size);
    const uint64_t strip = run * divide_up(launch->columns, launch->tile_columns);
    const uint64_t bytes = strip * divide_up(launch->rows, launch->tile_rows);
    return (Operand){
        .address = arena_reserve(&trial->arena, bytes), .down_stride = strip, .across_stride = run};
}

static Operand place(Trial *trial, const Step *step, uint32_t k)
{
    switch (step->kernel->program.operands[k].role) {
    case ROLE_BROADCAST: return place_broadcast(trial, step, k);
    case ROLE_RANDOM: return place_stream(trial, step, k);
    case ROLE_REDUCTION: return place_reduction(trial, step, k);
    default: return place_matrix(trial, step, k);
    }
}

Step *trial_add(Trial *trial, const Kernel *kernel, Coverage extent)
{
    Step *step = calloc(1, sizeof *step);
    require_memory(step && LIST_PUSH(trial->steps, step));
    const uint32_t tile_rows = extent.tile_rows ? extent.tile_rows : (uint32_t)extent.rows;
    const uint32_t tile_columns =
        extent.tile_columns ? extent.tile_columns : (uint32_t)extent.columns;
    step->kernel = kernel;
    step->launch =
        (Launch){.module = kernel->module,
                 .program = kernel->number,
                 .rows = extent.rows,
                 .columns = extent.columns,
                 .tile_rows = tile_rows,
                 .tile_columns = tile_columns,
                 .row_limit = extent.row_limit ? extent.row_limit : tile_rows,
                 .column_limit = extent.column_limit ? extent.column_limit : tile_columns,
                 .operands = step->operands,
                 .parameters = step->parameters};
    trial->arena.borrowed = trial->device->borrows_host_memory;
    for (uint32_t k = 0; k < kernel->program.operand_count; k++)
        step->operands[k] = place(trial, step, k);
    for (int i = 0; i < MOST_PARAMETERS; i++)
        step->parameters[i] = random_bits(&trial->random_state);
    return step;
}

static uint64_t moved_address(const Trial *trial, uint64_t address, uint64_t origin)
{
    const bool is_shared = trial->shared_from && address >= trial->shared_from;
    return is_shared ? (address - trial->shared_from) | SHARED_ADDRESS : address + origin;
}

/* Moves the operands of a copied step, and points its launch at them. */
static void move_step(const Trial *trial, Step *step, uint64_t origin)
{
    if (!step->kernel) {
        Gemm *gemm = &step->gemm;
        Matrix *const matrices[] = {&gemm->a, &gemm->b, &gemm->c, &gemm->bias, &gemm->saved};
        for (size_t k = 0; k < COUNT_OF(matrices); k++)
            matrices[k]->address += matrices[k]->address ? origin : 0;
        step->launch.gemm = gemm;
        return;
    }
    const Program *program = &step->kernel->program;
    for (uint32_t k = 0; k < program->operand_count; k++) {
        if (program->operands[k].role != ROLE_RANDOM)
            step->operands[k].address = moved_address(trial, step->operands[k].address, origin);
    }
    step->launch.operands = step->operands;
    step->launch.parameters = step->parameters;
    if (step->launch.parameter_address) {
        step->launch.parameters = NULL;
        step->launch.parameter_address -= trial->shared_from;
    }
}

/* The device gets a copy of the list, which is wiped as soon as the call returns. */
static Status launch_steps(Trial *trial, uint64_t origin)
{
    const size_t count = trial->steps.count;
    Step *copies = calloc(count, sizeof *copies);
    Launch *launches = calloc(count, sizeof *launches);
    if (!copies || !launches)
        exit_without_memory();
    for (size_t i = 0; i < count; i++) {
        copies[i] = *trial->steps.items[i];
        move_step(trial, &copies[i], origin);
        launches[i] = copies[i].launch;
    }
    const Status status =
        trial->device->backend->launch(trial->device, trial->queue, trial->buffer, launches, count);
    explicit_bzero(copies, count * sizeof *copies);
    explicit_bzero(launches, count * sizeof *launches);
    free(copies);
    free(launches);
    return status;
}

static void protect_fences(const Trial *trial, int protection)
{
    for (size_t i = 0; i < trial->arena.fences.count; i++) {
        require_memory(mprotect(trial->actual + trial->arena.fences.items[i],
                                (size_t)sysconf(_SC_PAGESIZE), protection) == 0);
    }
}

static Status start_in_host_memory(Trial *trial)
{
    trial->actual =
        mmap(NULL, trial->arena.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require_memory(trial->actual != MAP_FAILED);
    memcpy(trial->actual, trial->arena.initial, trial->arena.size);
    protect_fences(trial, PROT_NONE);
    return launch_steps(trial, (uintptr_t)trial->actual);
}

static Status launch_with_shared_buffer(Trial *trial)
{
    Device *device = trial->device;
    const Backend *backend = device->backend;
    const uint64_t from = trial->shared_from, size = trial->arena.size - from;
    TRY(backend->allocate(device, trial->queue, BUFFER_DEVICE, size, &trial->shared));
    TRY(backend->write(device, trial->queue, trial->shared, 0, trial->arena.initial + from, size));
    device->shared = trial->shared;
    const Status status = launch_steps(trial, trial->origin);
    device->shared = NULL;
    TRY(status);
    return backend->read(device, trial->queue, trial->shared, 0, trial->actual + from, size);
}

/* Goes up from ordinary memory and comes back into a staging buffer, so that both are tried. */
static Status start_in_device_memory(Trial *trial)
{
    Device *device = trial->device;
    const Backend *backend = device->backend;
    const uint64_t size = trial->shared_from ? trial->shared_from : trial->arena.size;
    const uint64_t origin = trial->origin;
    TRY(backend->allocate(device, trial->queue, BUFFER_DEVICE, origin + size, &trial->buffer));
    TRY(backend->allocate(device, trial->queue, BUFFER_STAGING, trial->arena.size,
                          &trial->staging));
    trial->actual = trial->staging->host;
    if ((uintptr_t)trial->actual % 4096 != 0)
        return FAIL(STATUS_FAILED, "a staging buffer is not page-aligned");
    TRY(backend->write(device, trial->queue, trial->buffer, origin, trial->arena.initial, size));
    TRY(trial->shared_from ? launch_with_shared_buffer(trial) : launch_steps(trial, origin));
    return backend->read(device, trial->queue, trial->buffer, origin, trial->actual, size);
}

void trial_start(Trial *trial)
{
    trial->status =
        trial->arena.borrowed ? start_in_host_memory(trial) : start_in_device_memory(trial);
}

/* Names the operand that starts nearest before a wrong address. */
static void print_place(const Trial *trial, uint64_t wrong)
{
    const Step *nearest = trial->steps.items[0];
    uint64_t distance = UINT64_MAX;
    uint32_t operand = 0;
    for (size_t i = 0; i < trial->steps.count; i++) {
        const Step *step = trial->steps.items[i];
        for (uint32_t k = 0; step->kernel && k < step->kernel->program.operand_count; k++) {
            if (wrong - step->operands[k].address < distance) {
                distance = wrong - step->operands[k].address;
                nearest = step;
                operand = k;
            }
        }
    }
    if (distance == UINT64_MAX)
        return;
    const Launch *launch = &nearest->launch;
    printf("    in %s, %" PRIu64 " x %" PRIu64 " in tiles of %u x %u limited to %u x %u: "
           "byte %" PRIu64 " of operand %u (%s)\n",
           nearest->kernel->name, launch->rows, launch->columns, launch->tile_rows,
           launch->tile_columns, launch->row_limit, launch->column_limit, distance, operand,
           type_name(nearest->kernel->program.operands[operand].type));
}

/* A card does, and its emulation if the notice says so. The Verilog does not. */
static bool flushes(const Device *device)
{
    return strcmp(device->info.kind, "fpga") == 0 && !device->info.simulated &&
           (strcmp(device->info.id, "fpga:emu") != 0 || strstr(device->notice, "flushing"));
}

static void free_buffers(const Trial *trial)
{
    if (trial->buffer)
        trial->device->backend->free(trial->device, trial->buffer);
    if (trial->shared)
        trial->device->backend->free(trial->device, trial->shared);
    if (trial->staging)
        trial->device->backend->free(trial->device, trial->staging);
}

/* The interpreter leaves room for rounding, and the twin none. */
static bool has_twins_bits(Trial *trial)
{
    Trial twin = {.device = trial_twin, .arena = trial->arena, .steps = trial->steps};
    trial_start(&twin);
    bool same = trial_twin->backend->wait(trial_twin, 0, &twin.times) == STATUS_OK &&
                twin.status == STATUS_OK && arena_matches(&twin.arena, twin.actual, &trial->wrong);
    for (size_t i = 0; same && i < trial->arena.approximations.count; i++) {
        const Approximation *about = &trial->arena.approximations.items[i];
        trial->wrong = about->address;
        same = memcmp(trial->actual + about->address, twin.actual + about->address,
                      type_size(about->type)) == 0;
        if (!same)
            error_set(STATUS_FAILED, "a result near %Lg lacks the bits of %s", about->value,
                      trial_twin->info.id);
    }
    free_buffers(&twin);
    return same;
}

bool trial_passes(Trial *trial)
{
    for (size_t i = 0; i < trial->steps.count; i++) {
        const Step *step = trial->steps.items[i];
        if (step->kernel)
            interpret_launch(&trial->arena, &step->kernel->program, &step->launch,
                             flushes(trial->device));
    }
    const Status waited = trial->device->backend->wait(trial->device, trial->queue, &trial->times);
    protect_fences(trial, PROT_READ);
    const bool ran = trial->status == STATUS_OK && waited == STATUS_OK;
    if (ran && arena_matches(&trial->arena, trial->actual, &trial->wrong) &&
        (!trial_twin || has_twins_bits(trial)))
        return true;
    printf("\n    %s: %s\n", trial->device->info.id, error_last()->message);
    if (ran)
        print_place(trial, trial->wrong);
    return false;
}

void trial_free(Trial *trial)
{
    if (trial->arena.borrowed && trial->actual)
        munmap(trial->actual, trial->arena.size);
    free_buffers(trial);
    for (size_t i = 0; i < trial->steps.count; i++)
        free(trial->steps.items[i]);
    free(trial->steps.items);
    arena_free(&trial->arena);
}
