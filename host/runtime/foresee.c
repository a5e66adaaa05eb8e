/* What a computation's kernels would take on a device that has a model of its cycles. */
#include "runtime/run.h"

#include <math.h>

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
        const uint64_t chunks = streamed_fewest_chunks(&computation->streamed_passes[i], device);
        const double turns = ceil((double)matrices * (double)chunks / device->units_at_once);
        cycles += turns * pass_cycles(computation, pass, chunks) / (double)chunks;
    }
    for (size_t i = 0; i < computation->schedule.products.count; i++)
        cycles += streamed_product_cycles(&computation->streamed_products[i], matrices);
    return cycles;
}
