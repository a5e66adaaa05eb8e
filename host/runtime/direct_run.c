/* A run of one small matrix that the host computes where it lies. Planning its chunks would take
 * longer than its kernels, so its launches are recorded once, and only their addresses change. The
 * results are the same bits. */
#include "core/trace.h"
#include "runtime/command_list.h"
#include "runtime/run.h"

#include <stdlib.h>
#include <string.h>

/* They lie outside the budget. */
#define MOST_PARTIAL_BYTES (64 * KIB)
/* A direct run cannot be stopped on the way. */
#define MOST_ROUTINE_ELEMENTS 0x1p18

/* How one of the schedule's arrays has to lie. */
typedef struct {
    size_t array;
    DType dtype;
    uintptr_t alignment_mask;
    int64_t strides[MAX_RANK];
} Expected;

/* Where a port lies: in one of the schedule's arrays, or else among the partial results. */
typedef struct {
    size_t array;
    uint64_t offset;
} PortPlace;

/* A reduction that the kernel cannot leave in its place. */
typedef struct {
    const Merger *merger;
    const void *partials[PARTIAL_KINDS];
} Finish;

/* A port that is watched, and the launch and operand that write it. */
typedef struct {
    const Port *port;
    size_t launch, operand;
} Watched;

typedef struct {
    size_t first_launch;
    char *partials;
    LIST(Finish) finishes;
    LIST(Watched) watched;
} DirectPass;

/* A scalar output that is just another of the schedule's arrays. */
typedef struct {
    size_t from, to, bytes;
} Copy;

struct DirectRun {
    CommandList commands;
    uint64_t *addresses; /* its binding table, with a slot for each of the schedule's arrays */
    LIST(Expected) expected;
    LIST(Copy) copies;
    bool only_copies; /* they are all the scalar outputs */
    size_t pass_count;
    DirectPass passes[];
};

/* The array of a port whose operand stays where it is. */
#define NOWHERE SIZE_MAX

static bool expect(DirectRun *direct, const Run *run, size_t array, size_t alignment)
{
    const Tensor *tensor = run_array(run, 0, array);
    Expected expected = {array, tensor->dtype, alignment - 1, {0}};
    memcpy(expected.strides, tensor->strides, sizeof expected.strides);
    return LIST_PUSH(direct->expected, expected);
}

/* Points the ports at their arrays, or else gives them an offset among the pass's partials. */
static bool place_ports(DirectRun *direct, const Run *run, const StreamedPass *streamed,
                        PortPlace *places, uint64_t *partial_bytes)
{
    const Pass *pass = streamed->pass;
    const Chunk chunk = {{0, 0, pass->layout.rows, pass->layout.columns}, 0, 0, 1, 1};
    for (size_t i = 0; i < pass->ports.count; i++) {
        const Port *port = &pass->ports.items[i];
        Operand *operand = &run->computation->port_operands[i];
        places[i] = (PortPlace){.array = NOWHERE};
        if (port->type.role == ROLE_REDUCTION) {
            const Footprint part = footprint_of(port, &pass->layout, &chunk, false);
            *operand = part.operand;
            operand->address = *partial_bytes;
            *partial_bytes += part.bytes;
            continue;
        }
        const BoundPort bound = streamed_bind_port(run, 0, streamed, port);
        if (bound.access != ACCESS_BORROWED || !view_is_plain(&bound.view) ||
            !expect(direct, run, port->array, port->type.part_size))
            return false;
        *operand = (Operand){.row_stride = (uint64_t)extent_stride(&bound.view.down)};
        places[i] = (PortPlace){port->array, (uint64_t)bound.view.offset};
    }
    return *partial_bytes <= MOST_PARTIAL_BYTES;
}

static bool shares_partials(const Pass *pass, const Merge *merge)
{
    for (const Merge *other = pass->merges.items; other < pass->merges.items + pass->merges.count;
         other++) {
        for (int own = 0; other != merge && own < PARTIAL_KINDS; own++) {
            for (int kind = 0; merge->ports[own] != NO_PORT && kind < PARTIAL_KINDS; kind++) {
                if (other->ports[kind] == merge->ports[own])
                    return true;
            }
        }
    }
    return false;
}

static bool place_merge(DirectRun *direct, DirectPass *made, const Run *run, const Pass *pass,
                        const Merger *merger, PortPlace *places)
{
    const Merge *merge = merger->merge;
    const Tensor *result = run_array(run, 0, merge->array);
    const bool in_place = merge->array >= schedule_first_temporary(&run->computation->schedule) &&
                          result->kind == STORAGE_HOST && merge->scope == SCOPE_TILE &&
                          merger->only_copies && !shares_partials(pass, merge);
    Finish finish = {merger, {NULL}};
    for (int kind = 0; kind < merger->fields; kind++) {
        if (merge->ports[kind] == NO_PORT)
            continue;
        PortPlace *place = &places[merge->ports[kind]];
        finish.partials[kind] =
            operand_host_memory(run->computation->port_operands[merge->ports[kind]].address);
        if (in_place) {
            place->array = merge->array;
            place->offset = (uint64_t)kind * dtype_part_size(result->dtype);
        }
    }
    return in_place ? expect(direct, run, merge->array, 1) : LIST_PUSH(made->finishes, finish);
}

static bool record_stage(DirectRun *direct, DirectPass *made, const Run *run, const Pass *pass,
                         size_t index, const PortPlace *places)
{
    const Stage *stage = &pass->stages.items[index];
    const Program *program = &run->computation->schedule.programs.items[stage->program];
    CommandList *commands = &direct->commands;
    const size_t launch = commands->launches.count;
    if (command_list_add(commands, &run->computation->launches[index], program->operand_count,
                         (uint32_t)stage_parameter_count(stage)) != STATUS_OK)
        return false;
    for (uint32_t k = 0; k < program->operand_count; k++) {
        const PortPlace *place = &places[stage->ports[k]];
        const Port *port = &pass->ports.items[stage->ports[k]];
        uint64_t *address = &command_list_operands(commands, launch)[k].address;
        if (place->array != NOWHERE) {
            *address = place->offset;
            if (command_list_bind_field(commands, address, place->array) != STATUS_OK)
                return false;
        }
        if (port->watch && program->operands[k].role == ROLE_REDUCTION &&
            !LIST_PUSH(made->watched, (Watched){port, launch, k}))
            return false;
    }
    return true;
}

static Status fill_parameters(const DirectRun *direct, const DirectPass *made, const Run *run,
                              const Pass *pass)
{
    TRY(run_scalars(run, 0, &pass->scalars));
    for (size_t i = 0; i < pass->stages.count; i++)
        TRY(stage_fill_parameters(
            &pass->stages.items[i], run->computation->scalar_outputs,
            command_list_parameters(&direct->commands, made->first_launch + i)));
    return STATUS_OK;
}

static bool make_pass(DirectRun *direct, const Run *run, size_t index, PortPlace *places)
{
    const StreamedPass *streamed = &run->computation->streamed_passes[index];
    const Pass *pass = streamed->pass;
    DirectPass *made = &direct->passes[index];
    uint64_t partial_bytes = 0;
    if (!place_ports(direct, run, streamed, places, &partial_bytes))
        return false;
    if (!(made->partials = aligned_alloc(DEVICE_ALIGNMENT, partial_bytes + DEVICE_ALIGNMENT)))
        return false;
    for (size_t i = 0; i < pass->ports.count; i++) {
        if (pass->ports.items[i].type.role == ROLE_REDUCTION)
            run->computation->port_operands[i].address += (uintptr_t)made->partials;
    }
    for (size_t i = 0; i < pass->merges.count; i++) {
        if (!place_merge(direct, made, run, pass, &streamed->mergers[i], places))
            return false;
    }
    const Computation *computation = run->computation;
    pass_make_launches(computation, pass,
                       &(Rectangle){0, 0, pass->layout.rows, pass->layout.columns},
                       computation->launches, computation->operands, computation->parameters);
    made->first_launch = direct->commands.launches.count;
    for (size_t i = 0; i < pass->stages.count; i++) {
        if (!record_stage(direct, made, run, pass, i, places))
            return false;
    }
    return pass->scalars.sources.count || fill_parameters(direct, made, run, pass) == STATUS_OK;
}

/* The products' launches come first, in their order. */
static bool record_product(DirectRun *direct, const Run *run, StreamedProduct *product)
{
    CommandList *commands = &direct->commands;
    Gemm gemm;
    const Launch launch = {.module = product->module, .gemm = &gemm};
    if (product_fit(run, product) != STATUS_OK || !product_is_one_launch(product, &gemm) ||
        command_list_add(commands, &launch, 0, 0) != STATUS_OK)
        return false;
    Gemm *recorded = command_list_gemm(commands, commands->launches.count - 1);
    Matrix *matrices[PART_COUNT] = {&recorded->a, &recorded->b, &recorded->bias, &recorded->c};
    for (Part part = 0; part < PART_COUNT; part++) {
        const size_t array = product->step->parts[part].array;
        if (!step_has_part(product->step, part))
            continue;
        const Tensor *tensor = run_array(run, 0, array);
        matrices[part]->address -= (uintptr_t)tensor->data;
        if (!expect(direct, run, array, dtype_part_size(tensor->dtype)) ||
            command_list_bind_field(commands, &matrices[part]->address, array) != STATUS_OK)
            return false;
    }
    return true;
}

/* The parameter that the program stores unchanged as this output, or -1. */
static int64_t parameter_stored_as(const Program *program, uint64_t output)
{
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        if (step->op != OP_STORE || step->immediate != output)
            continue;
        const Instruction *value = &program->instructions[step->arguments[0]];
        return value->op == OP_PARAMETER ? (int64_t)value->immediate : -1;
    }
    return -1;
}

static bool add_copy(DirectRun *direct, const Run *run, const ScalarOutput *output)
{
    const Schedule *schedule = &run->computation->schedule;
    const Tensor *to = run_array(run, 0, output->array);
    const int64_t real = parameter_stored_as(&schedule->results.program, output->first);
    if (real < 0 || real % 2 || to->kind != STORAGE_HOST)
        return false;
    if (dtype_is_complex(to->dtype) &&
        parameter_stored_as(&schedule->results.program, output->first + 1) != real + 1)
        return false;
    const size_t source = schedule->results.sources.items[real / 2].array;
    const Tensor *from = run_array(run, 0, source);
    return source >= schedule_first_temporary(schedule) && from->kind == STORAGE_HOST &&
           from->dtype == to->dtype && expect(direct, run, output->array, 1) &&
           LIST_PUSH(direct->copies, (Copy){source, output->array, dtype_size(to->dtype)});
}

static bool is_one_tile(const Pass *pass)
{
    return !pass_is_empty(pass) && layout_tiles_down(&pass->layout) == 1 &&
           layout_tiles_across(&pass->layout) == 1;
}

/* For runs whose arrays lie as this one's do. NULL if they cannot be direct. */
static DirectRun *record(const Run *run)
{
    const Schedule *schedule = &run->computation->schedule;
    size_t most_ports = 1;
    for (size_t i = 0; i < schedule->routines.count; i++) {
        if (routine_elements(&schedule->routines.items[i]) > MOST_ROUTINE_ELEMENTS)
            return NULL;
    }
    for (size_t i = 0; i < schedule->passes.count; i++) {
        if (!is_one_tile(&schedule->passes.items[i]))
            return NULL;
        most_ports = max_u64(most_ports, schedule->passes.items[i].ports.count);
    }
    DirectRun *direct = calloc(1, sizeof *direct + schedule->passes.count * sizeof(DirectPass));
    PortPlace *places = calloc(most_ports, sizeof *places);
    if (direct) {
        direct->commands.device = run->computation->executor->device;
        direct->addresses = calloc(schedule_array_count(schedule), sizeof(uint64_t));
    }
    bool works = direct && direct->addresses && places;
    for (size_t i = 0; works && i < schedule->products.count; i++)
        works = record_product(direct, run, &run->computation->streamed_products[i]);
    while (works && direct->pass_count < schedule->passes.count)
        works = make_pass(direct, run, direct->pass_count++, places);
    free(places);
    if (!works) {
        direct_run_destroy(direct);
        return NULL;
    }
    direct->only_copies = !schedule->results.can_fault;
    for (size_t i = 0; direct->only_copies && i < schedule->scalar_outputs.count; i++)
        direct->only_copies = add_copy(direct, run, &schedule->scalar_outputs.items[i]);
    return direct;
}

void direct_run_destroy(DirectRun *direct)
{
    if (!direct)
        return;
    for (size_t i = 0; i < direct->pass_count; i++) {
        DirectPass *pass = &direct->passes[i];
        free(pass->partials);
        free(pass->finishes.items);
        free(pass->watched.items);
    }
    command_list_free(&direct->commands);
    free(direct->addresses);
    free(direct->expected.items);
    free(direct->copies.items);
    free(direct);
}

bool direct_run_bind(const Run *run)
{
    Computation *computation = run->computation;
    if (run->count > 1 || !heap_is_on_host(&computation->executor->heap))
        return false;
    if (!computation->tried_direct)
        computation->direct = record(run);
    computation->tried_direct = true;
    const DirectRun *direct = computation->direct;
    if (!direct)
        return false;
    for (size_t i = 0; i < direct->expected.count; i++) {
        const Expected *expected = &direct->expected.items[i];
        const Tensor *array = run_array(run, 0, expected->array);
        if (array->kind != STORAGE_HOST || array->swapped || array->dtype != expected->dtype ||
            (uintptr_t)array->data & expected->alignment_mask)
            return false;
        for (int axis = 0; axis < array->shape.rank; axis++) {
            if (array->strides[axis] != expected->strides[axis])
                return false;
        }
        direct->addresses[expected->array] = (uintptr_t)array->data;
    }
    command_list_bind(&direct->commands, direct->addresses);
    return true;
}

static Status run_launches(const DirectRun *direct, const Run *run, size_t first, size_t count)
{
    Device *device = direct->commands.device;
    const Status status =
        device->backend->launch(device, 0, NULL, direct->commands.launches.items + first, count);
    TRY(device->backend->wait(device, 0, &run->counters->times));
    return status;
}

static Status run_direct_pass(const DirectRun *direct, const Run *run, size_t index)
{
    TRACE_FOR("pass", "pass", index + 1);
    const StreamedPass *streamed = &run->computation->streamed_passes[index];
    const DirectPass *made = &direct->passes[index];
    const Pass *pass = streamed->pass;
    const CommandList *commands = &direct->commands;
    if (pass->scalars.sources.count)
        TRY(fill_parameters(direct, made, run, pass));
    TRY(run_launches(direct, run, made->first_launch, pass->stages.count));
    for (size_t i = 0; i < made->watched.count; i++) {
        const Watched *watched = &made->watched.items[i];
        const Operand *at = &command_list_operands(commands, watched->launch)[watched->operand];
        TRY(watch_tile(run, 0, watched->port, operand_host_memory(at->address), pass->layout.rows,
                       pass->layout.columns));
    }
    if (made->finishes.count)
        run_place_mergers(run, streamed);
    for (size_t i = 0; i < made->finishes.count; i++) {
        const Finish *finish = &made->finishes.items[i];
        TRY(merger_add(finish->merger, 0, 0, finish->partials,
                       run_array(run, 0, finish->merger->merge->array)));
    }
    return STATUS_OK;
}

FLATTEN Status direct_run(Run *run)
{
    const DirectRun *direct = run->computation->direct;
    const Schedule *schedule = &run->computation->schedule;
    for (size_t i = 0; i < schedule->steps.count; i++) {
        const ScheduleStep *step = &schedule->steps.items[i];
        TRY(step->kind == STEP_PASS ? run_direct_pass(direct, run, step->index)
            : step->kind == STEP_ROUTINE
                ? run_routine(run, &run->computation->streamed_routines[step->index])
                : run_launches(direct, run, step->index, 1));
    }
    const ExecutorOptions *options = &run->computation->executor->options;
    if (options->poll)
        TRY(options->poll(options->poll_context, 1));
    if (!direct->only_copies)
        return run_write_scalars(run, 0);
    for (size_t i = 0; i < direct->copies.count; i++) {
        const Copy *copy = &direct->copies.items[i];
        memcpy(run_array(run, 0, copy->to)->data, run_array(run, 0, copy->from)->data, copy->bytes);
    }
    return STATUS_OK;
}
