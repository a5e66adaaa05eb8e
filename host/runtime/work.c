#include "runtime/work.h"

#include "backend/stand_in.h"
#include "runtime/device_merge.h"

#include <math.h>
#include <stdlib.h>

/* In additions. */
enum { ROUTINE_COST = 4, SWEEP_HALVINGS = 4 };
#define BYTES_PER_LAUNCH (16.0 * MIB)

void work_add(Work *total, const Work *part, double times)
{
    total->passes = part->passes > total->passes ? part->passes : total->passes;
    total->held_bytes = fmax(total->held_bytes, part->held_bytes);
    total->stored_bytes += times * part->stored_bytes;
    total->read_bytes += times * part->read_bytes;
    total->unpacked_bytes += times * part->unpacked_bytes;
    total->generated_bytes += times * part->generated_bytes;
    total->result_bytes += times * part->result_bytes;
    total->saved_bytes += times * part->saved_bytes;
    total->kernel_bytes += times * part->kernel_bytes;
    total->float32_primitives += times * part->float32_primitives;
    total->float64_primitives += times * part->float64_primitives;
    total->multiply_adds += times * part->multiply_adds;
    total->float64_multiply_adds += times * part->float64_multiply_adds;
    total->cycles += times * part->cycles;
    total->waits += times * part->waits;
    total->launches += times * part->launches;
    total->spared_launches += times * part->spared_launches;
    total->needs_float64 |= part->needs_float64;
}

void work_end_batch(Work *work)
{
    work->waits = ceil(work->waits);
}

static void add_program(Work *work, const Program *program, double elements)
{
    for (uint64_t i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        *(type_size(step->type) == 8 ? &work->float64_primitives : &work->float32_primitives) +=
            instruction_cost(step) * elements;
        if (step->op == OP_RARE_BLOCK)
            i = step->immediate;
    }
    work->needs_float64 |= program_uses_type(program, TYPE_F64);
}

static bool was_read_before(const Schedule *schedule, const Pass *pass, const Port *port)
{
    for (const Pass *earlier = schedule->passes.items; earlier < pass; earlier++) {
        for (size_t i = 0; i < earlier->ports.count; i++) {
            if (ports_read_the_same(&earlier->ports.items[i], port) &&
                layout_equal(&earlier->layout, &pass->layout))
                return true;
        }
    }
    return false;
}

/* Returns the bytes that the port takes in the device's memory. */
static double add_port(Work *work, const Schedule *schedule, const Pass *pass, const Port *port,
                       bool merges, bool stores)
{
    const Layout *layout = &pass->layout;
    const double size = (double)operand_element_size(&port->type);
    if (port->type.role == ROLE_REDUCTION) {
        const double down = (double)layout_tiles_down(layout);
        const double across = (double)layout_tiles_across(layout);
        const double values[] = {[SCOPE_TILE] = down * across,
                                 [SCOPE_ROW] = (double)layout->rows * across,
                                 [SCOPE_COLUMN] = down * (double)layout->columns,
                                 [SCOPE_BINS] = down * across * port->type.bins};
        work->result_bytes += merges ? 0 : size * values[port->type.scope];
        return size * values[port->type.scope];
    }
    if (port->type.role == ROLE_RANDOM) {
        work->generated_bytes += size * (double)shape_size(&layout->shape);
        return 0;
    }
    const double bytes = size * (double)shape_size(&port->shape);
    if (stores && schedule_stores(schedule, port->array))
        return bytes;
    if (port_is_written(port)) {
        work->result_bytes += bytes;
    } else {
        work->read_bytes += bytes;
        work->stored_bytes += was_read_before(schedule, pass, port) ? 0 : bytes;
    }
    return bytes;
}

/* Panels read A again for each column of tiles, and B for each row of them, unless one stays. Rows
 * cross the bus with the padding that they have in a panel. */
static void add_product(Work *work, const StreamedProduct *product)
{
    const ProductStep *step = product->step;
    const Panels *panels = &product->panels;
    const bool whole_k = panels->count[AXIS_K] == 1;
    const double moves[PART_COUNT] = {
        [PART_A] = whole_k && !panels->down_first ? 1 : (double)panels->count[AXIS_N],
        [PART_B] = whole_k && panels->down_first ? 1 : (double)panels->count[AXIS_M],
        [PART_C] = 1};
    const Box whole = step_whole(step), visit = panels_visit(panels, step, 1, 0);
    Work one = work_of_product(&step->form);
    one.stored_bytes = one.read_bytes = one.result_bytes = one.waits = 0;
    for (Part part = 0; part < PART_COUNT; part++) {
        const Rectangle area = step_area(step, part, &whole);
        const double size = (double)precision_size(step_precision(step, part));
        const double bytes = moves[part] * (double)area.rows * (double)area.columns * size;
        const double pitch =
            (double)panels->pitch[part] / (double)step_area(step, part, &visit).columns;
        const double padded = round(bytes * fmax(pitch / size, 1));
        *(part == PART_C ? &one.result_bytes : &one.stored_bytes) += padded;
        one.read_bytes += part == PART_C ? 0 : bytes;
    }
    one.launches = (double)panels_tiles(panels, 1) * (double)panels->count[AXIS_K];
    work_add(work, &one, (double)product->count);
}

/* Counted as a few operations for each halving of a line. A sweep takes the same time for an
 * element at any length. */
static void add_routine(Work *work, const Schedule *schedule, const RoutineStep *step)
{
    const LineForm *form = &step->form;
    const double elements = routine_elements(step);
    const double read = (double)shape_size(&step->from.map.shape) * (double)dtype_size(form->from);
    const double written = (double)shape_size(&step->to.map.shape) * (double)dtype_size(form->to);
    work->read_bytes += schedule_stores(schedule, step->from.array) ? 0 : read;
    work->result_bytes += schedule_stores(schedule, step->to.array) ? 0 : written;
    work->kernel_bytes += read + written;
    *(dtype_part_size(form->to) == 8 ? &work->float64_primitives : &work->float32_primitives) +=
        ROUTINE_COST * elements *
        (step->routine->sweep ? SWEEP_HALVINGS : log2(2 * (double)form->length));
    work->launches++;
}

Work work_of_computation(const Computation *computation, uint64_t saved_bytes)
{
    const Schedule *schedule = &computation->schedule;
    Work work = {.passes = computation_passes(computation), .saved_bytes = (double)saved_bytes};
    const double share_of_batch = 1 / (double)computation_batch_limit(computation);
    const bool merges = device_merge_is_expected(computation);
    const bool stores = computation_stores_on_device(computation, computation->batch_limit);
    if (merges)
        work.result_bytes =
            (double)computation->shared.fetched_bytes + share_of_batch * SHARED_FLAG_BYTES;
    for (const Pass *pass = schedule->passes.items;
         pass < schedule->passes.items + schedule->passes.count; pass++) {
        if (pass_is_empty(pass))
            continue;
        const Layout *layout = &pass->layout;
        double bytes = 0;
        for (size_t i = 0; i < pass->ports.count; i++)
            bytes += add_port(&work, schedule, pass, &pass->ports.items[i], merges, stores);
        for (size_t i = 0; i < pass->stages.count; i++) {
            const Stage *stage = &pass->stages.items[i];
            const double visited = fmin(1, (double)stage->row_limit / layout->tile_rows) *
                                   fmin(1, (double)stage->column_limit / layout->tile_columns);
            add_program(&work, &schedule->programs.items[stage->program],
                        visited * (double)shape_size(&layout->shape));
        }
        work.kernel_bytes += bytes;
        const size_t next = (size_t)(pass - schedule->passes.items) + 1;
        if (!merges || next == schedule->passes.count ||
            computation->shared.passes[next].waits_for_host)
            work.waits += share_of_batch;
        const size_t kernels = pass->stages.count + (merges && pass->merges.count);
        work.launches += (double)kernels * fmax(1, ceil(bytes / BYTES_PER_LAUNCH));
    }
    work.held_bytes = work.stored_bytes;
    work.unpacked_bytes = chunked_inputs_unpacked_bytes(computation);
    for (size_t i = 0; i < schedule->products.count; i++) {
        add_product(&work, &computation->streamed_products[i]);
        work.waits += share_of_batch;
    }
    for (size_t i = 0; i < schedule->routines.count; i++)
        add_routine(&work, schedule, &schedule->routines.items[i]);
    return work;
}

Work work_of_product(const GemmForm *form)
{
    const double m = (double)form->m, n = (double)form->n, k = (double)form->k;
    const double operands = (m * k + k * n) * (double)precision_size(form->precision);
    const double result = m * n * (double)precision_size(precision_of_sums(form->precision));
    const bool is_double = form->precision == PRECISION_FP64;
    return (Work){.passes = 1,
                  .held_bytes = operands + result,
                  .stored_bytes = operands,
                  .read_bytes = operands,
                  .result_bytes = result,
                  .kernel_bytes = operands + result,
                  .multiply_adds = m * n * k,
                  .float64_multiply_adds = is_double ? m * n * k : 0,
                  .waits = 1,
                  .launches = 1,
                  .needs_float64 = is_double};
}

/* On a device, each row is filled out to whole vectors. */
static double padding_of(const Computation *computation)
{
    double useful = 0, issued = 0;
    const uint64_t lanes = heap_is_on_host(&computation->executor->heap) ? 1 : DEVICE_LANES;
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        const Layout *layout = &computation->schedule.passes.items[i].layout;
        const double weight = (double)computation->streamed_passes[i].cost * (double)layout->rows;
        useful += weight * (double)layout->columns;
        issued += weight * (double)round_up(layout->columns, lanes);
    }
    for (size_t i = 0; i < computation->schedule.products.count; i++) {
        const StreamedProduct *product = &computation->streamed_products[i];
        const double all = (double)product->count * product->plan.multiply_adds;
        useful += all * (1 - gemm_padding(&product->step->form, &product->plan));
        issued += all;
    }
    return issued > 0 ? 1 - useful / issued : 0;
}

static void describe_inputs(const Schedule *schedule, Tensor *inputs)
{
    for (size_t i = 0; i < schedule->input_count; i++) {
        const InputType *type = &schedule->inputs[i];
        inputs[i] = tensor_in_memory(type->dtype, &type->shape, NULL);
        if (type->chunk.shape.rank)
            inputs[i].kind = STORAGE_CHUNKED;
        else if (type->kind != INPUT_CONSTANT)
            inputs[i].kind = type->kind == INPUT_ARRAY ? STORAGE_FILE : STORAGE_RANDOM;
    }
}

static Needs needs_of(const Run *run)
{
    const Computation *computation = run->computation;
    const Device *device = computation->executor->device;
    uint64_t slot_bytes = 0;
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        const StreamedPass *streamed = &computation->streamed_passes[i];
        slot_bytes = max_u64(slot_bytes, streamed->items_per_slot *
                                             (streamed->input_bytes + streamed->output_bytes));
    }
    const uint64_t fetched_bytes =
        run->merges_on_device ? shared_own_address(&computation->shared, run->count, 0) : 0;
    Budgets ring = {(uint64_t)run->slots * slot_bytes, dry_buffer_bytes(device, BUFFER_DEVICE)};
    for (size_t i = 0; i < computation->schedule.products.count; i++) {
        const Panels *panels = &computation->streamed_products[i].panels;
        const Budgets each = panels_slot_bytes(panels);
        ring = (Budgets){max_u64(ring.host, (uint64_t)panels->slots * each.host),
                         max_u64(ring.device, (uint64_t)panels->slots * each.device)};
    }
    return (Needs){computation->temporary_bytes + computation->merge_bytes + fetched_bytes +
                       ring.host + run_foresee_cache(run),
                   ring.device, padding_of(computation)};
}

Status computation_needs(Computation *computation, Binding matrix, size_t matrices, Needs *needs)
{
    Tensor *files = calloc(computation->schedule.input_count + 1, sizeof *files);
    Binding *batch = calloc(matrices, sizeof *batch);
    Status status = files && batch ? STATUS_OK : FAIL_NO_MEMORY();
    Run run = {computation, batch, matrices, .counters = &(RunCounters){0}};
    if (status == STATUS_OK) {
        describe_inputs(&computation->schedule, files);
        for (size_t i = 0; i < matrices; i++)
            batch[i] = (Binding){matrix.inputs ? matrix.inputs : files, matrix.outputs};
        status = run_place_arrays(&run);
    }
    if (status == STATUS_OK)
        status = run_open_cache(&run);
    if (status == STATUS_OK)
        status = run_cut_chunks(&run);
    for (size_t i = 0; status == STATUS_OK && i < computation->schedule.products.count; i++)
        status = product_fit(&run, &computation->streamed_products[i]);
    if (status == STATUS_OK)
        *needs = needs_of(&run);
    run_release(&run);
    free(files);
    free(batch);
    return status;
}

static uint64_t input_bytes_in(const Schedule *schedule, const ArrayView *view, bool *reads_any)
{
    if (view->array >= schedule->input_count)
        return 0;
    const Shape distinct = index_map_distinct_shape(&view->map);
    *reads_any = true;
    return shape_size(&distinct) * dtype_size(schedule->inputs[view->array].dtype);
}

static uint64_t input_bytes_of(const Schedule *schedule, const ScheduleStep *step, bool *reads_any)
{
    const Pass *pass = step->kind == STEP_PASS ? &schedule->passes.items[step->index] : NULL;
    uint64_t bytes = 0;
    *reads_any = false;
    for (size_t i = 0; pass && i < pass->ports.count; i++) {
        const Port *port = &pass->ports.items[i];
        if (port_reads_input(schedule, port)) {
            bytes += shape_size(&port->shape) * dtype_size(schedule->inputs[port->array].dtype);
            *reads_any = true;
        }
    }
    for (Part part = 0; step->kind == STEP_PRODUCT && part < PART_C; part++) {
        const ProductStep *product = &schedule->products.items[step->index];
        if (step_has_part(product, part))
            bytes += input_bytes_in(schedule, &product->parts[part], reads_any);
    }
    if (step->kind == STEP_ROUTINE)
        bytes += input_bytes_in(schedule, &schedule->routines.items[step->index].from, reads_any);
    return bytes;
}

int computation_passes(const Computation *computation)
{
    int passes = 0;
    for (size_t i = 0; i < computation->schedule.steps.count; i++) {
        bool reads_input;
        input_bytes_of(&computation->schedule, &computation->schedule.steps.items[i], &reads_input);
        passes += reads_input;
    }
    return passes;
}

uint64_t computation_input_bytes(const Computation *computation)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < computation->schedule.steps.count; i++) {
        bool reads_input;
        bytes += input_bytes_of(&computation->schedule, &computation->schedule.steps.items[i],
                                &reads_input);
    }
    return bytes;
}

/* From the first of its chunks, as they are where the budgets are ample. */
static double pass_cycles(const Computation *computation, const Pass *pass, uint64_t chunks)
{
    const Layout *layout = &pass->layout;
    const uint64_t tiles = layout_tiles_down(layout) * layout_tiles_across(layout);
    const Chunking chunking = chunking_make(layout, divide_up(tiles, chunks));
    const Chunk chunk = chunk_at(layout, &chunking, 0);
    for (size_t i = 0; i < pass->ports.count; i++)
        computation->port_operands[i] =
            footprint_of(&pass->ports.items[i], layout, &chunk, true).operand;
    pass_make_launches(computation, pass, &chunk.area, computation->launches, computation->operands,
                       computation->parameters);
    return device_foresee_cycles(computation->executor->device, computation->launches,
                                 pass->stages.count) *
           ((double)layout->rows / (double)chunk.area.rows) *
           ((double)layout->columns / (double)chunk.area.columns);
}

double computation_cycles(Computation *computation, uint64_t matrices)
{
    const Device *device = computation->executor->device;
    if (!device->cycle_rate || computation_compile(computation) != STATUS_OK)
        return 0;
    double cycles = 0;
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        const Pass *pass = &computation->schedule.passes.items[i];
        if (pass_is_empty(pass))
            continue;
        const uint64_t chunks =
            streamed_fewest_chunks(&computation->streamed_passes[i], &computation->executor->heap);
        const double turns = ceil((double)matrices * (double)chunks / device->units_at_once);
        cycles += turns * pass_cycles(computation, pass, chunks) / (double)chunks;
    }
    for (size_t i = 0; i < computation->schedule.products.count; i++)
        cycles += product_cycles(&computation->streamed_products[i], matrices);
    return cycles;
}
