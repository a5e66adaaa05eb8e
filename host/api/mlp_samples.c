/* From the caller's pointers to a network's data. */
#include "api/mlp.h"

#include <inttypes.h>

Status mlp_wrap_array(const char *name, const void *data, offload_dtype type, int64_t rows,
                      uint64_t width, Tensor *array)
{
    const DType dtype = (DType)type;
    if ((unsigned)type >= DTYPE_COUNT || dtype == DTYPE_BOOL || dtype_is_complex(dtype))
        return FAIL(
            STATUS_INVALID,
            "the dtype of %s is not set, or is not a real type; give bools as OFFLOAD_UINT8", name);
    const Shape shape = {2, {(uint64_t)rows, width}};
    if (rows < 0 || !shape_is_within_limit(&shape))
        return FAIL(STATUS_INVALID,
                    "%s has %" PRId64 " rows; they must not be negative, nor give over 2^54 "
                    "elements",
                    name, rows);
    if ((rows && !data) || ((uintptr_t)data & (dtype_size(dtype) - 1)))
        return FAIL(STATUS_INVALID, "%s is %s", name,
                    data ? "not aligned to its elements" : "NULL");
    *array = tensor_in_memory(dtype, &shape, (void *)data);
    array->path = name;
    return STATUS_OK;
}

Status mlp_wrap_samples(const offload_mlp *mlp, const offload_typed_samples *samples, DataRole role,
                        SampleArrays *arrays, DataSettings *data)
{
    static const struct {
        const char *x, *labels, *targets;
    } names[] = {[DATA_TRAIN] = {"train.x", "train.labels", "train.targets"},
                 [DATA_TEST] = {"test.x", "test.labels", "test.targets"}};
    const Network *network = &mlp->task.model.network;
    const int64_t rows = samples->rows;
    TRY(mlp_wrap_array(names[role].x, samples->x, samples->x_dtype, rows, network->widths[0],
                       &arrays->x));
    if (rows && !samples->labels == !samples->targets)
        return FAIL(STATUS_INVALID, "%s and %s are both %s; give one of them", names[role].labels,
                    names[role].targets, samples->labels ? "given" : "NULL");
    *data = (DataSettings){.given = true, .x.array = &arrays->x, .y.array = &arrays->y};
    if (samples->labels)
        return mlp_wrap_array(names[role].labels, samples->labels, OFFLOAD_INT64, rows, 1,
                              &arrays->y);
    return mlp_wrap_array(names[role].targets, samples->targets, samples->targets_dtype, rows,
                          network_outputs(network), &arrays->y);
}
