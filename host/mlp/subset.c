#include "mlp/subset.h"

#include "mlp/standardize.h"

#include <string.h>

/* The samples in `numbers` or, if that is NULL, those from `first` on. */
typedef struct {
    const Subset *subset;
    const uint64_t *numbers;
    uint64_t first, count;
} Selection;

static uint64_t row_of(const Selection *selection, uint64_t i)
{
    return subset_row(selection->subset,
                      selection->numbers ? selection->numbers[i] : selection->first + i);
}

static Status read_runs(const Selection *selection, const Rows *rows, const Scaling *scaling,
                        void *to, uint64_t stride)
{
    enum { AHEAD = 2 };
    for (uint64_t i = 0, length; i < selection->count; i += length) {
        const uint64_t row = row_of(selection, i);
        for (length = 1;
             i + length < selection->count && row_of(selection, i + length) == row + length;)
            length++;
        if (i + length + AHEAD <= selection->count)
            rows_prefetch(rows, row_of(selection, i + length + AHEAD - 1));
        TRY(rows_read_scaled(rows, row, length, scaling, (float *)((char *)to + i * stride),
                             stride));
    }
    return STATUS_OK;
}

static Status read_selection(const Selection *selection, const SampleRows *to)
{
    const Dataset *dataset = selection->subset->dataset;
    const Model *model = selection->subset->model;
    TRY(read_runs(selection, &dataset->x.rows, &model->scaling, to->x, to->x_stride));
    if (!to->y)
        return STATUS_OK;
    if (!dataset->classes)
        return read_runs(selection, &dataset->y.rows, &(Scaling){.factor = 1}, to->y, to->y_stride);
    for (uint64_t i = 0; i < selection->count; i++) {
        const int32_t label = dataset->classes[row_of(selection, i)];
        void *target = (char *)to->y + i * to->y_stride;
        if (model->loss == LOSS_CROSS_ENTROPY) {
            *(int32_t *)target = label;
        } else {
            memset(target, 0, network_outputs(&model->network) * sizeof(float));
            ((float *)target)[label] = 1;
        }
    }
    return STATUS_OK;
}

static Status read_samples(const void *subset, const uint64_t *numbers, size_t count,
                           const SampleRows *to)
{
    return read_selection(&(Selection){subset, numbers, 0, count}, to);
}

Samples subset_samples(const Subset *subset)
{
    return (Samples){subset->count, read_samples, subset};
}

Status subset_read(const Subset *subset, uint64_t first, uint64_t count, float *inputs,
                   float *targets)
{
    const Network *network = &subset->model->network;
    SampleRows to = {.x_stride = network->widths[0] * sizeof(float),
                     .y_stride = network_outputs(network) * sizeof(float)};
    to.x = inputs;
    to.y = targets;
    return read_selection(&(Selection){subset, NULL, first, count}, &to);
}
