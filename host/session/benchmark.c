#include "session/benchmark.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

Status benchmark_create(const BenchmarkKind *kind, size_t bytes, const Referee *referee,
                        Benchmark **benchmark)
{
    if (!(*benchmark = calloc(1, bytes)))
        return FAIL_NO_MEMORY();
    **benchmark = (Benchmark){.kind = kind, .referee = *referee};
    return STATUS_OK;
}

void benchmark_free(Benchmark *benchmark)
{
    if (!benchmark)
        return;
    benchmark->kind->free(benchmark);
    free(benchmark->sizes.items);
    free(benchmark);
}

Status benchmark_add_size(Benchmark *benchmark, Size size, const char *label)
{
    Text shape = {0};
    for (int axis = 0; axis < size.shape.rank; axis++)
        text_printf(&shape, "%s%" PRIu64, axis ? " x " : "", size.shape.dims[axis]);
    if (!label)
        label = shape.length ? shape.data : "one number";
    snprintf(size.label, sizeof size.label, "%s", label);
    text_free(&shape);
    return LIST_PUSH(benchmark->sizes, size) ? STATUS_OK : FAIL_NO_MEMORY();
}

Status station_check_block(const Station *station, const char *block, const Place *place)
{
    int index;
    return block ? status_at(blocks_find(&station->device->info.blocks, block, &index), place)
                 : STATUS_OK;
}
