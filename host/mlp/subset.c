/* Reads a dataset's rows as a model takes them. */
#include "mlp/missing.h"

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
    if (dataset->x.rows.has_missing && dataset->missing == MISSING_MEAN)
        missing_fill(model, to->x, selection->count, to->x_stride);
    if (!to->y)
        return STATUS_OK;
    if (!dataset->classes)
        return read_runs(selection, &dataset->y.rows,
                         model_scales_targets(model) ? &model->targets : &(Scaling){.factor = 1},
                         to->y, to->y_stride);
    for (uint64_t i = 0; i < selection->count; i++) {
        const int32_t label = dataset->classes[row_of(selection, i)];
        void *target = (char *)to->y + i * to->y_stride;
        if (loss_takes_classes(model->loss, &model->network)) {
            *(int32_t *)target = label;
        } else if (network_is_binary(&model->network)) {
            *(float *)target = (float)label;
        } else {
            memset(target, 0, network_outputs(&model->network) * sizeof(float));
            ((float *)target)[label] = 1;
        }
    }
    return STATUS_OK;
}

Status subset_gather(const Subset *subset, const uint64_t *numbers, size_t count,
                     const SampleRows *to)
{
    return read_selection(&(Selection){subset, numbers, 0, count}, to);
}

Status subset_read(const Subset *subset, uint64_t first, uint64_t count, float *inputs,
                   float *targets)
{
    const Network *network = &subset->model->network;
    const uint64_t words =
        loss_takes_classes(subset->model->loss, network) ? 1 : network_outputs(network);
    SampleRows to = {.x_stride = network->widths[0] * sizeof(float),
                     .y_stride = words * sizeof(float)};
    to.x = inputs;
    to.y = targets;
    return read_selection(&(Selection){subset, NULL, first, count}, &to);
}

/* Fisher and Yates's shuffle, inside out. With 64 random bits a draw, the bias is beyond measuring.
 */
void samples_shuffle(uint64_t seed, const char *purpose, uint32_t epoch, uint64_t *order,
                     uint64_t count)
{
    enum { DRAWS_AT_ONCE = 512 };
    const PhiloxStream stream = philox_stream(seed, purpose, epoch, 0);
    uint32_t words[2 * DRAWS_AT_ONCE];
    for (uint64_t i = 0; i < count; i++) {
        if (i % DRAWS_AT_ONCE == 0)
            philox_fill(&stream, 2 * i, COUNT_OF(words), words);
        const uint32_t *draw = words + 2 * (i % DRAWS_AT_ONCE);
        const unsigned __int128 bits = draw[0] | (uint64_t)draw[1] << 32;
        const uint64_t other = (uint64_t)(bits * (i + 1) >> 64);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}
