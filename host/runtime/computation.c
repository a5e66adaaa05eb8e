/* Everything about a computation that is known before its arrays are. */
#include "runtime/lookup.h"
#include "runtime/run.h"

#include "io/durable.h"

#include <stdlib.h>

#define BATCH_BYTES (8 * MIB)
/* With this many, little is lost while the queues wait for the last one. */
#define CHUNKS_FOR_A_QUEUE 4
/* Each slot holds the tables of a pass, so they may take one part in so many of a budget. */
#define TABLE_SHARES 8
/* As a room for tables. A room of 0 stands for a device that cannot gather. */
#define ONLY_SMALL_TABLES 1

static bool pass_reads(const Pass *pass, const Layout *layout, const Port *port)
{
    for (size_t i = 0; i < pass->ports.count; i++) {
        if (ports_read_the_same(&pass->ports.items[i], port) && layout_equal(&pass->layout, layout))
            return true;
    }
    return false;
}

/* An input stays from the first pass that reads it, if another pass or run will. */
static bool should_stay(const Computation *computation, const Pass *pass, const Port *port)
{
    const Schedule *schedule = &computation->schedule;
    if (!port_reads_input(schedule, port) || port->type.role == ROLE_TABLE ||
        heap_is_on_host(&computation->executor->heap))
        return false;
    bool read_again = computation->executor->options.resident;
    for (const Pass *other = schedule->passes.items;
         other < schedule->passes.items + schedule->passes.count; other++) {
        if (other == pass || !pass_reads(other, &pass->layout, port))
            continue;
        if (other < pass)
            return false;
        read_again = true;
    }
    return read_again;
}

static uint64_t port_table_bytes(const Port *port)
{
    return port->type.role == ROLE_TABLE ? footprint_of(port, NULL, NULL, true).bytes : 0;
}

static uint64_t merge_bytes_of(const StreamedPass *streamed)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < streamed->pass->merges.count; i++)
        bytes += merger_bytes(&streamed->mergers[i]);
    return round_up(bytes, DEVICE_ALIGNMENT);
}

static Status prepare_streamed(Computation *computation, StreamedPass *streamed, const Pass *pass)
{
    *streamed = (StreamedPass){.pass = pass,
                               .mergers = calloc(pass->merges.count + 1, sizeof(Merger)),
                               .stays = calloc(pass->ports.count + 1, sizeof(bool))};
    if (!streamed->mergers || !streamed->stays)
        return FAIL_NO_MEMORY();
    uint64_t table_bytes = 0;
    for (size_t i = 0; i < pass->ports.count; i++) {
        const Port *port = &pass->ports.items[i];
        streamed->stays[i] = should_stay(computation, pass, port);
        table_bytes += port_table_bytes(port);
        if (port->is_for_host && port_is_written(port))
            computation->lookup_bytes =
                max_u64(computation->lookup_bytes,
                        LOOKUP_BYTES_PER_CELL *
                            min_u64(shape_size(&pass->layout.shape), LOOKUP_MOST_CELLS));
    }
    computation->table_bytes = max_u64(computation->table_bytes, table_bytes);
    for (size_t i = 0; i < pass->stages.count; i++) {
        const Program *program =
            &computation->schedule.programs.items[pass->stages.items[i].program];
        streamed->operand_count += program->operand_count;
        streamed->parameter_count += stage_parameter_count(&pass->stages.items[i]);
        streamed->cost += program_cost(program);
    }
    for (size_t i = 0; i < pass->merges.count; i++) {
        Merger *merger = &streamed->mergers[i];
        merger_init(merger, pass, &pass->merges.items[i]);
        merger->spills = computation->least_cache_bytes && merger->window > merger->width;
    }
    computation->merge_bytes = computation->least_merge_bytes =
        max_u64(computation->merge_bytes, merge_bytes_of(streamed));
    computation->tile_bytes = max_u64(computation->tile_bytes,
                                      streamed_tile_bytes(streamed, &computation->executor->heap));
    return STATUS_OK;
}

static Status prepare_products(Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    const Executor *executor = computation->executor;
    Budgets *least = &computation->least_room;
    *least = (Budgets){computation->tile_bytes, computation->tile_bytes};
    computation->streamed_products = calloc(schedule->products.count + 1, sizeof(StreamedProduct));
    if (!computation->streamed_products)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < schedule->products.count; i++) {
        StreamedProduct *product = &computation->streamed_products[i];
        TRY(product_prepare(product, &schedule->products.items[i], executor->device,
                            heap_share(&executor->heap, 1), computation->batch_limit));
        *least = (Budgets){max_u64(least->host, product->least.host),
                           max_u64(least->device, product->least.device)};
    }
    return STATUS_OK;
}

/* Small matrices go out together, so that launches do not dominate. */
static uint64_t matrices_for_a_launch(const Schedule *schedule)
{
    uint64_t bytes = 1;
    for (size_t i = 0; i < schedule->temporaries.count; i++) {
        const Temporary *temporary = &schedule->temporaries.items[i];
        bytes +=
            temporary->kind == TEMPORARY_STORED ? min_u64(temporary->room_bytes, BATCH_BYTES) : 0;
    }
    for (size_t i = 0; i < schedule->passes.count; i++) {
        const Pass *pass = &schedule->passes.items[i];
        const uint64_t elements = min_u64(shape_size(&pass->layout.shape), BATCH_BYTES);
        uint64_t pass_bytes = 0;
        for (size_t k = 0; k < pass->ports.count; k++) {
            const OperandType *type = &pass->ports.items[k].type;
            pass_bytes +=
                type->role == ROLE_TABLE
                    ? port_table_bytes(&pass->ports.items[k])
                    : operand_element_size(type) *
                          (type->role == ROLE_REDUCTION ? 16 * (uint64_t)type->bins : elements);
        }
        bytes = max_u64(bytes, max_u64(pass_bytes, elements));
    }
    for (size_t i = 0; i < schedule->products.count; i++) {
        for (Part part = 0; part < PART_COUNT; part++) {
            const Shape *shape = &schedule->products.items[i].parts[part].map.shape;
            bytes = max_u64(bytes, PART_COUNT * sizeof(float) * shape_size(shape));
        }
    }
    for (size_t i = 0; i < schedule->routines.count; i++) {
        const RoutineStep *routine = &schedule->routines.items[i];
        bytes = max_u64(bytes, shape_size(&routine->to.map.shape) * dtype_size(routine->form.to));
    }
    return max_u64(BATCH_BYTES / bytes, 1);
}

/* Where queues compute apart, a matrix of few chunks cannot keep them all busy, so a run takes up
 * to one for each: as many as the budget holds without spilling their vectors. */
static uint64_t matrices_side_by_side(const Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    const Executor *executor = computation->executor;
    const uint64_t queues = (uint64_t)executor->device->queue_count;
    if (!executor->device->queues_compute_apart)
        return 1;
    const uint64_t memory = heap_share(&executor->heap, 1).host;
    uint64_t chunks = 1, bytes = max_u64(computation->tile_bytes + computation->merge_bytes, 1);
    for (size_t i = 0; i < schedule->passes.count; i++)
        chunks = max_u64(chunks,
                         streamed_fewest_chunks(&computation->streamed_passes[i], &executor->heap));
    for (size_t i = 0; i < schedule->temporaries.count; i++)
        bytes += 2 * min_u64(aligned_bytes(schedule->temporaries.items[i].room_bytes), memory);
    const uint64_t wanted = min_u64(divide_up(CHUNKS_FOR_A_QUEUE * queues, chunks), queues);
    return max_u64(min_u64(wanted, memory / bytes), 1);
}

uint64_t computation_least_memory(const Computation *computation)
{
    const size_t temporaries = computation->batch_limit * computation->schedule.temporaries.count;
    const uint64_t for_lookups = computation->lookup_bytes ? LOOKUP_LEAST_BYTES : 0;
    return computation->least_room.host + computation->least_merge_bytes +
           temporaries * DEVICE_ALIGNMENT + for_lookups + computation->least_cache_bytes;
}

/* A pass that follows stored chunks may keep the state of a whole frame at each level of its trees.
 * Those that do not fit `room` stay in the temporary file. Returns what they take there. */
static uint64_t place_merge_levels(Computation *computation, uint64_t room)
{
    uint64_t most_in_file = 0;
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        const StreamedPass *streamed = &computation->streamed_passes[i];
        uint64_t in_file = 0, left = room;
        for (size_t k = 0; k < streamed->pass->merges.count; k++) {
            Merger *merger = &streamed->mergers[k];
            const uint64_t bytes = merger->spills ? merger_level_bytes(merger) : 0;
            merger->spills = bytes > left;
            merger->spill_offset = in_file;
            in_file += merger->spills ? bytes : 0;
            left -= merger->spills ? 0 : bytes;
        }
        computation->merge_bytes = max_u64(computation->merge_bytes, merge_bytes_of(streamed));
        most_in_file = max_u64(most_in_file, in_file);
    }
    computation->spills_merges = most_in_file != 0;
    return most_in_file;
}

/* Temporaries stay in memory while they take at most half of what the budget has to spare, beside
 * the heap's pinned blocks. Their offsets count from the start of the workspace, or of the
 * temporary file. */
static Status budget_memory(Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    const Heap *heap = &computation->executor->heap;
    const size_t count = computation->batch_limit * schedule->temporaries.count;
    computation->temporaries = calloc(count + 1, sizeof(Tensor));
    computation->rooms = calloc(schedule->temporaries.count + 1, sizeof(Block));
    if (!computation->temporaries || !computation->rooms)
        return FAIL_NO_MEMORY();
    const uint64_t minimum = computation_least_memory(computation);
    if (!computation->is_scaled) {
        if (heap_check_least(heap, (Budgets){minimum, 0}) != STATUS_OK) {
            chunked_inputs_explain_least(schedule);
            return STATUS_INVALID;
        }
        TRY(heap_check_least(heap, (Budgets){0, computation->least_room.device}));
    }

    uint64_t in_file = place_merge_levels(computation, heap_host_spare(heap, minimum));
    uint64_t spare =
        heap_host_spare(heap, minimum + computation->merge_bytes - computation->least_merge_bytes);
    const uint64_t for_sorting =
        min_u64(computation->lookup_bytes, spare / 2) / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT;
    spare -= for_sorting;
    computation->temporary_bytes = computation->lookup_bytes =
        max_u64(for_sorting, (computation->lookup_bytes ? LOOKUP_LEAST_BYTES : 0));
    for (size_t i = 0; i < count; i++) {
        const Temporary *temporary = &schedule->temporaries.items[i % schedule->temporaries.count];
        Tensor *array = &computation->temporaries[i];
        *array = tensor_in_memory(temporary->dtype, &temporary->shape, NULL);
        array->path = SPILL_FILE;
        const size_t room = i - i % schedule->temporaries.count + temporary->room;
        const uint64_t bytes = aligned_bytes(temporary->room_bytes);
        if (temporary->kind == TEMPORARY_INDICES) {
            array->kind = STORAGE_INDICES;
        } else if (room != i) {
            array->kind = computation->temporaries[room].kind;
            array->offset = computation->temporaries[room].offset;
        } else if (bytes - DEVICE_ALIGNMENT > spare) {
            array->kind = STORAGE_FILE;
            array->offset = in_file;
            in_file += bytes;
        } else {
            spare -= bytes - DEVICE_ALIGNMENT;
            array->offset = computation->temporary_bytes;
            computation->temporary_bytes += bytes;
        }
    }
    return in_file ? check_temporary_space(in_file) : STATUS_OK;
}

static void count_bytes(Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    for (size_t i = 0; i < schedule->temporaries.count; i++) {
        if (schedule->temporaries.items[i].kind == TEMPORARY_STORED)
            computation->stored_bytes += tensor_bytes(&computation->temporaries[i]);
    }
    for (const InputType *input = schedule->inputs;
         input < schedule->inputs + schedule->input_count; input++) {
        if (input->kind == INPUT_ARRAY)
            computation->argument_bytes += shape_size(&input->shape) * dtype_size(input->dtype);
    }
    for (size_t i = 0; i < schedule->output_count; i++) {
        const NamedValue *value = graph_value(schedule->graph, computation->values[i]);
        computation->argument_bytes += shape_size(&value->shape) * dtype_size(value->dtype);
    }
}

static Status allocate_scratch(Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    size_t launches = 1, operands = 1, ports = 1, parameters = 1;
    size_t scalars =
        schedule->results.program.instruction_count + 2 * schedule->results.sources.count + 1;
    for (size_t i = 0; i < schedule->passes.count; i++) {
        const Pass *pass = &schedule->passes.items[i];
        computation->streamed_passes[i].bound =
            calloc(computation->batch_limit * pass->ports.count + 1, sizeof(BoundPort));
        if (!computation->streamed_passes[i].bound)
            return FAIL_NO_MEMORY();
        launches = max_u64(launches, pass->stages.count);
        ports = max_u64(ports, pass->ports.count);
        operands = max_u64(operands, computation->streamed_passes[i].operand_count);
        parameters = max_u64(parameters, computation->streamed_passes[i].parameter_count);
        scalars = max_u64(scalars, pass->scalars.program.instruction_count +
                                       2 * pass->scalars.sources.count);
    }
    computation->launches = calloc(computation->batch_limit * launches, sizeof(Launch));
    computation->operands = calloc(computation->batch_limit * operands, sizeof(Operand));
    computation->port_operands = calloc(ports, sizeof(Operand));
    computation->parameters = calloc(computation->batch_limit * parameters, sizeof(uint64_t));
    computation->scalar_inputs = calloc(3 * scalars, sizeof(uint64_t));
    if (!computation->launches || !computation->operands || !computation->port_operands ||
        !computation->parameters || !computation->scalar_inputs)
        return FAIL_NO_MEMORY();
    computation->scalar_values = computation->scalar_inputs + scalars;
    computation->scalar_outputs = computation->scalar_values + scalars;
    return STATUS_OK;
}

/* Kernels count a table's parts in 31 bits. */
static uint64_t room_for_tables(const Heap *heap)
{
    const Budgets share = heap_share(heap, TABLE_SHARES);
    const uint64_t on_device = min_u64(share.device, heap->device->max_buffer_bytes / 2);
    const uint64_t room = heap_is_on_host(heap) ? share.host : min_u64(share.host, on_device);
    return heap->device->gathers ? min_u64(room + ONLY_SMALL_TABLES, INT32_MAX) : 0;
}

static Status prepare(Computation *computation, const Graph *graph, const size_t *values,
                      size_t value_count, const Schedule *like, uint64_t table_room)
{
    computation->is_scaled = like != NULL;
    computation->values = calloc(value_count + 1, sizeof *values);
    if (!computation->values)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < value_count; i++)
        computation->values[i] = values[i];
    const Device *device = computation->executor->device;
    const ScheduleTarget target = {device->info.id,
                                   device->tile_limits,
                                   device->has_float64,
                                   !heap_is_on_host(&computation->executor->heap),
                                   like,
                                   table_room};
    const Schedule *schedule = &computation->schedule;
    TRY(schedule_build(graph, values, value_count, &target, &computation->schedule));
    computation->least_cache_bytes = chunked_inputs_least_bytes(schedule);
    computation->streamed_passes = calloc(schedule->passes.count + 1, sizeof(StreamedPass));
    if (!computation->streamed_passes)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < schedule->passes.count; i++)
        TRY(prepare_streamed(computation, &computation->streamed_passes[i],
                             &schedule->passes.items[i]));
    computation->batch_limit =
        min_u64(matrices_for_a_launch(schedule) * matrices_side_by_side(computation),
                like ? 1 : LARGEST_BATCH);
    TRY(prepare_products(computation));
    TRY(routines_prepare(computation));
    TRY(budget_memory(computation));
    count_bytes(computation);
    TRY(shared_layout_make(computation));
    return allocate_scratch(computation);
}

/* Large tables are left to the host where the budget cannot hold them beside a tile. */
static Status create(Executor *executor, const Graph *graph, const size_t *values,
                     size_t value_count, const Schedule *like, Computation **computation)
{
    for (uint64_t room = room_for_tables(&executor->heap);; room = ONLY_SMALL_TABLES) {
        *computation = calloc(1, sizeof **computation);
        if (!*computation)
            return FAIL_NO_MEMORY();
        (*computation)->executor = executor;
        const Status status = prepare(*computation, graph, values, value_count, like, room);
        if (status == STATUS_OK)
            return status;
        const bool has_tables = (*computation)->table_bytes && room > ONLY_SMALL_TABLES;
        computation_destroy(*computation);
        *computation = NULL;
        if (status != STATUS_INVALID || !has_tables)
            return status;
    }
}

Status computation_create(Executor *executor, const Graph *graph, const size_t *values,
                          size_t value_count, Computation **computation)
{
    return create(executor, graph, values, value_count, NULL, computation);
}

Status computation_create_like(const Computation *first, const Graph *graph, Computation **scaled)
{
    return create(first->executor, graph, first->values, first->schedule.output_count,
                  &first->schedule, scaled);
}

void computation_destroy(Computation *computation)
{
    if (!computation)
        return;
    if (computation->executor->last_run == computation)
        computation->executor->last_run = NULL;
    for (size_t i = 0; computation->streamed_passes && i < computation->schedule.passes.count;
         i++) {
        free(computation->streamed_passes[i].mergers);
        free(computation->streamed_passes[i].stays);
        free(computation->streamed_passes[i].bound);
        free(computation->streamed_passes[i].in_rows.ports.items);
        free(computation->streamed_passes[i].in_rows.stages.items);
    }
    for (size_t i = 0; computation->streamed_products && i < computation->schedule.products.count;
         i++)
        product_free(&computation->streamed_products[i]);
    free(computation->streamed_products);
    routines_free(computation);
    direct_run_destroy(computation->direct);
    computation_destroy(computation->scaled);
    graph_free(computation->scaled_graph);
    free(computation->values);
    free(computation->streamed_passes);
    free(computation->temporaries);
    free(computation->rooms);
    free(computation->launches);
    free(computation->operands);
    free(computation->port_operands);
    free(computation->parameters);
    free(computation->scalar_inputs);
    free(computation->merge_tasks.items);
    free(computation->scalar_tasks.items);
    shared_layout_free(&computation->shared);
    schedule_free(&computation->schedule);
    free(computation);
}

const GemmPlan *computation_first_product(const Computation *computation)
{
    return &computation->streamed_products->plan;
}

/* Only constants with bits in their lowest byte change, which leaves the round ones alone. */
void computation_make_unique(Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    uint64_t noise = (uint64_t)(clock_seconds() * 1e6);
    for (size_t i = 0; i < schedule->programs.count; i++) {
        const Program *program = &schedule->programs.items[i];
        for (uint32_t k = 0; k < program->instruction_count; k++) {
            Instruction *step = &program->instructions[k];
            if (step->op == OP_CONSTANT && step->type == TYPE_F32 && (uint8_t)step->immediate) {
                step->immediate ^= noise & 0xF;
                noise >>= 4;
            }
        }
    }
}

void computation_describe(const Computation *computation, Text *lines)
{
    schedule_describe(&computation->schedule, computation->values, lines);
}

size_t computation_batch_limit(const Computation *computation)
{
    return computation->batch_limit;
}

bool computation_output_is_fortran(const Computation *computation, size_t output)
{
    return schedule_output_is_fortran(&computation->schedule,
                                      computation->schedule.input_count + output);
}

bool computation_may_overwrite(const Computation *computation, size_t output, size_t input)
{
    const Schedule *schedule = &computation->schedule;
    return computation->executor->device->borrows_host_memory &&
           schedule_may_overwrite(schedule, schedule->input_count + output, input);
}
