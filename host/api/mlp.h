/* What lies behind a network's handle. */
#ifndef OFFLOAD_API_MLP_H
#define OFFLOAD_API_MLP_H

#include "api/handles.h"
#include "job/job.h"
#include "mlp/training.h"

/* A network is laid out differently for one row than for many, and may be kept both ways. */
typedef enum { FOR_ONE_ROW, FOR_MANY_ROWS, LAYOUT_COUNT } MlpLayout;

struct offload_mlp {
    offload_device *device;
    Job job; /* which the settings borrow from */
    MlpSettings settings;
    MlpTask task;              /* it has data only during offload_mlp_train */
    Checkpointer checkpointer; /* zeroed until the first training */
    bool is_training;
    Inference inferences[LAYOUT_COUNT]; /* those that are open have the current weights */

    offload_counters counters;     /* of the last prediction */
    offload_regression regression; /* of the last test */
    offload_mlp_info info;
    char activations[ACTIVATIONS_TEXT_SIZE];
    int64_t widths[NETWORK_MAX_LAYERS + 1];
};

/* A new network, or the one at `path`, or else the `chain` that it names. */
Status mlp_create(offload_device *device, const char *path, const struct Chain *chain,
                  const offload_mlp_setting *settings, size_t count, offload_mlp **mlp);

/* The device's budgets, less so many copies of the parameters on the host. */
Placement mlp_placement(const offload_mlp *mlp, int copies);
/* Call it whenever the model has changed. */
void mlp_take_changes(offload_mlp *mlp);
/* Refuses a network that is to standardize its inputs, and has met no training data. */
Status mlp_require_scaling(const offload_mlp *mlp);

/* A dense array of the caller's, unless its address, its type or its rows are impossible. */
Status mlp_wrap_array(const char *name, const void *data, offload_dtype dtype, int64_t rows,
                      uint64_t width, Tensor *array);

typedef struct {
    Tensor x, y;
} SampleArrays;

static inline offload_typed_samples mlp_float_samples(const offload_samples *samples)
{
    return (offload_typed_samples){samples->rows,    samples->x,      samples->labels,
                                   samples->targets, OFFLOAD_FLOAT32, OFFLOAD_FLOAT32};
}

/* Whether the first axis counts so many rows, and the others hold `width` numbers together. */
static inline bool shape_has_rows(const Shape *shape, int64_t rows, uint64_t width)
{
    return shape->rank >= 2 && shape->dims[0] == (uint64_t)rows &&
           shape_extent(shape, shape_all_axes(shape) & ~1U) == width;
}

/* Makes `data` stand for the caller's samples. It borrows `arrays`. `x` may be NULL. */
Status mlp_wrap_samples(const offload_mlp *mlp, const offload_typed_samples *samples,
                        const offload_data *x, DataRole role, SampleArrays *arrays,
                        DataSettings *data);

#endif
