#include "measure/footprint.h"

#include "backend/stand_in.h"
#include "runtime/run.h"

#include <stdlib.h>

/* On a device, each row is filled out to whole vectors. */
static double padding_of(const Computation *computation)
{
    double useful = 0, issued = 0;
    const uint64_t lanes = computation->executor->heap.budgets.device ? DEVICE_LANES : 1;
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
        if (type->kind != INPUT_CONSTANT)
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
        const Budgets each = panels_slot_bytes(panels, device);
        ring = (Budgets){max_u64(ring.host, (uint64_t)panels->slots * each.host),
                         max_u64(ring.device, (uint64_t)panels->slots * each.device)};
    }
    return (Needs){computation->temporary_bytes + computation->merge_bytes + fetched_bytes +
                       ring.host,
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
