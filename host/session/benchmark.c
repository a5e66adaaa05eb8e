#include "session/workload.h"

#include <inttypes.h>
#include <stdio.h>

Status benchmark_add_size(Benchmark *benchmark, Size size, const char *label)
{
    SCOPED_TEXT shape = {0};
    for (int axis = 0; axis < size.shape.rank; axis++)
        text_printf(&shape, "%s%" PRIu64, axis ? " x " : "", size.shape.dims[axis]);
    if (!label)
        label = shape.length ? shape.data : "one number";
    snprintf(size.label, sizeof size.label, "%s", label);
    return LIST_ADD(benchmark->sizes, size);
}

Status benchmark_add_result(Benchmark *benchmark, DType dtype, const Shape *shape)
{
    Tensor result, reference;
    TRY(array_store_add(&benchmark->store, dtype, shape, &result));
    TRY(array_store_add(&benchmark->store, dtype, shape, &reference));
    const bool added =
        LIST_PUSH(benchmark->results, result) && LIST_PUSH(benchmark->reference, reference);
    return added ? STATUS_OK : FAIL_NO_MEMORY();
}
