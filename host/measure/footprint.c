#include "measure/footprint.h"

#include "backend/stand_in.h"
#include "runtime/run.h"

#include <stdlib.h>

/* On a device, each row is filled out to whole vectors. */
static double padding_of(const Computation *computation)
{
    double useful = 0, issued = 0;
    const uint64_t lanes = computation->executor->device->borrows_host_memory ? 1 : DEVICE_LANES;
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        const Layout *layout = &computation->schedule.passes.items[i].layout;
        const double weight = (double)computation->streamed_passes[i].cost * (double)layout->rows;
        useful += weight * (double)layout->columns;
        issued += weight * (double)round_up(layout->columns, lanes);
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
    uint64_t slot_bytes = 0;
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        const StreamedPass *streamed = &computation->streamed_passes[i];
        slot_bytes = max_u64(slot_bytes, streamed->items_per_slot *
                                             (streamed->input_bytes + streamed->output_bytes));
    }
    const uint64_t fetched_bytes =
        run->merges_on_device ? shared_own_address(&computation->shared, run->count, 0) : 0;
    return (Needs){computation->temporary_bytes + computation->merge_bytes + fetched_bytes +
                       (uint64_t)run->slots * slot_bytes,
                   dry_buffer_bytes(computation->executor->device, BUFFER_DEVICE),
                   padding_of(computation)};
}

Status computation_needs(Computation *computation, const Tensor *outputs, size_t matrices,
                         Needs *needs)
{
    Tensor *inputs = calloc(computation->schedule.input_count + 1, sizeof *inputs);
    Binding *batch = calloc(matrices, sizeof *batch);
    Status status = inputs && batch ? STATUS_OK : FAIL_NO_MEMORY();
    Run run = {computation, batch, matrices, .counters = &(RunCounters){0}};
    if (status == STATUS_OK) {
        describe_inputs(&computation->schedule, inputs);
        for (size_t i = 0; i < matrices; i++)
            batch[i] = (Binding){inputs, outputs};
        status = run_cut_chunks(&run);
    }
    if (status == STATUS_OK)
        *needs = needs_of(&run);
    run_release(&run);
    free(inputs);
    free(batch);
    return status;
}
