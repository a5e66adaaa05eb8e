#include "mlp/inference.h"

#include "core/trace.h"
#include "io/csv.h"
#include "io/npy.h"
#include "mlp/missing.h"
#include "mlp/regression.h"
#include "runtime/gather.h"
#include "runtime/kept.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ARRAYS_SHARE = 4, KEPT_ROWS_BETWEEN_POLLS = 1 << 15 };

Status inference_open(Inference *inference, const Placement *placement, const Model *model,
                      uint64_t usual_rows)
{
    const uint64_t inputs = model->network.widths[0], outputs = network_outputs(&model->network);
    const uint64_t row_bytes = (inputs + 2 * outputs) * sizeof(float);
    usual_rows = max_u64(min_u64(usual_rows, INFERENCE_MOST_ROWS), 1);
    const uint64_t rows =
        max_u64(min_u64(INFERENCE_MOST_ROWS, placement->memory / ARRAYS_SHARE / row_bytes), 1);
    *inference = (Inference){.model = model,
                             .precision = placement->precision,
                             .device = placement->device,
                             .rows = rows};
    inference->inputs =
        aligned_alloc(DEVICE_ALIGNMENT, round_up(rows * row_bytes, DEVICE_ALIGNMENT));
    if (!inference->inputs)
        return FAIL_NO_MEMORY();
    inference->outputs = inference->inputs + rows * inputs;
    inference->targets = inference->outputs + rows * outputs;
    Placement rest = *placement;
    rest.memory -= min_u64(rows * row_bytes, rest.memory / 2);
    return predictor_create(&rest, model, usual_rows, &inference->predictor);
}

void inference_close(Inference *inference)
{
    predictor_destroy(inference->predictor);
    free(inference->inputs);
    *inference = (Inference){0};
}

/* Fails on a row that overflowed, which would get a label by chance. `first` numbers the first. */
static Status check_outputs(const Inference *inference, const float *outputs, uint64_t first,
                            uint64_t count)
{
    const uint64_t width = network_outputs(&inference->model->network);
    if (all_finite(outputs, count * width))
        return STATUS_OK;
    for (; all_finite(outputs, width); outputs += width)
        first++;
    return FAIL(STATUS_FAILED, "the outputs for row %" PRIu64 " (from 0) are NaN or infinite; %s",
                first,
                inference->precision == PRECISION_FP16
                    ? "fp16 overflows at 65504, so scale the inputs, or use bf16 or fp32"
                    : "scale the inputs as they were scaled in training");
}

/* Turns the missing values of the rows that are to be dropped into zeros. */
static void set_missing_aside(Inference *inference, uint64_t count)
{
    const uint64_t width = inference->model->network.widths[0];
    inference->dropped_count = 0;
    for (uint64_t row = 0; model_missing(inference->model) == MISSING_DROP && row < count; row++) {
        float *values = inference->inputs + row * width;
        if (all_finite(values, width))
            continue;
        memset(values, 0, width * sizeof *values);
        inference->dropped[inference->dropped_count++] = (uint16_t)row;
    }
}

/* Makes the network's outputs the user's. */
static Status finish_outputs(const Inference *inference, float *outputs, uint64_t first,
                             uint64_t count)
{
    const uint64_t width = network_outputs(&inference->model->network);
    outputs_scale_back(inference->model, outputs, count);
    TRY(check_outputs(inference, outputs, first, count));
    for (size_t i = 0; i < inference->dropped_count; i++) {
        for (uint64_t output = 0; output < width; output++)
            outputs[inference->dropped[i] * width + output] = NAN;
    }
    return STATUS_OK;
}

static Status read_inputs(Inference *inference, const Rows *rows, const char *name, uint64_t first,
                          uint64_t count)
{
    const Model *model = inference->model;
    TRY(rows_read_scaled(rows, first, count, &model->scaling, inference->inputs,
                         rows->width * sizeof(float)));
    const Missing missing = model_missing(model);
    TRY(rows_check_finite(name, inference->inputs, first, count, rows->width, missing));
    if (missing == MISSING_MEAN && !all_finite(inference->inputs, count * rows->width)) {
        TRY(model_require_fills(model));
        missing_fill(model, inference->inputs, count, rows->width * sizeof(float));
    }
    set_missing_aside(inference, count);
    return inference->precision == PRECISION_FP16
               ? rows_check_fp16(name, model, inference->inputs, first, count)
               : STATUS_OK;
}

static Status predict(Inference *inference, uint64_t count, bool to_logits, float *outputs,
                      Poll poll)
{
    inference->device->waiting = poll;
    const Status status = (to_logits ? predictor_run_to_logits : predictor_run)(
        inference->predictor, inference->inputs, count, outputs);
    inference->device->waiting = (Poll){0};
    return status;
}

Status inference_run(Inference *inference, const Rows *rows, const char *name, Poll poll,
                     float *outputs)
{
    const uint64_t width = network_outputs(&inference->model->network);
    for (uint64_t first = 0; first < rows->count; first += inference->rows) {
        const uint64_t count = min_u64(inference->rows, rows->count - first);
        if (first)
            TRY(poll_caller(poll));
        TRY(read_inputs(inference, rows, name, first, count));
        TRY(predict(inference, count, false, outputs + first * width, poll));
        TRY(finish_outputs(inference, outputs + first * width, first, count));
    }
    return STATUS_OK;
}

/* `done` stays false if the device has no room for this, or something overflows or is missing. */
static Status run_on_device(Inference *inference, Tensor x, Tensor outputs, Poll poll, bool *done)
{
    Predictor *predictor = inference->predictor;
    RunCounters *counters = predictor_counters(predictor);
    const Rows rows = rows_of(&x, false);
    const Status status = predictor_pin(predictor, x.kept ? x.dtype : DTYPE_FLOAT32);
    if (status != STATUS_OK)
        return status == STATUS_INVALID ? STATUS_OK : status;
    if (x.kept)
        TRY(kept_pin_input(x.kept, rows.count, NULL, counters, &x));
    if (outputs.kept)
        TRY(kept_pin_output(outputs.kept, rows.count, counters, &outputs));
    const bool is_there = x.kind == STORAGE_DEVICE;
    if (!is_there && outputs.kind != STORAGE_DEVICE)
        return STATUS_OK;
    const uint64_t step = is_there ? KEPT_ROWS_BETWEEN_POLLS : inference->rows;
    for (uint64_t first = 0; first < rows.count; first += step) {
        Tensor from = tensor_rows(&x, first, step), to = tensor_rows(&outputs, first, step);
        if (first)
            TRY(poll_caller(poll));
        if (!is_there) {
            TRY(read_inputs(inference, &rows, rows.array.path, first, from.shape.dims[0]));
            if (inference->dropped_count)
                return STATUS_OK;
            from = tensor_in_memory(DTYPE_FLOAT32, &from.shape, inference->inputs);
        }
        TRY(predictor_run_on_device(predictor, &from, &to,
                                    first + step < rows.count ? NULL : done));
    }
    if (*done && outputs.kind != STORAGE_DEVICE)
        outputs_scale_back(inference->model, outputs.data, rows.count);
    return STATUS_OK;
}

Status inference_run_kept(Inference *inference, const Tensor *x, const Tensor *outputs, Poll poll)
{
    Device *device = inference->device;
    const bool needs_float64 = inference->model->scaling.means || x->dtype == DTYPE_FLOAT64;
    if (!device->borrows_host_memory && (device->has_float64 || !needs_float64)) {
        bool done = false;
        device->waiting = poll;
        const Status status = run_on_device(inference, *x, *outputs, poll, &done);
        device->waiting = (Poll){0};
        kept_unpin(x->kept);
        kept_unpin(outputs->kept);
        predictor_unpin(inference->predictor);
        if (status != STATUS_OK || done)
            return status;
    }
    /* The host's way also finds the row that is at fault. */
    if (outputs->kept)
        kept_forget(outputs->kept);
    if (x->kept)
        TRY(kept_fetch(x->kept, predictor_counters(inference->predictor)));
    const Rows rows = rows_of(x, false);
    return inference_run(inference, &rows, x->path, poll, outputs->data);
}

static uint64_t first_largest(const float *outputs, uint64_t count)
{
    uint64_t best = 0;
    for (uint64_t i = 1; i < count; i++)
        best = outputs[i] > outputs[best] ? i : best;
    return best;
}

uint64_t best_class(const Network *network, const float *outputs)
{
    return network_is_binary(network) ? outputs[0] > 0.5F
                                      : first_largest(outputs, network_outputs(network));
}

const char *class_label(const Model *model, const float *outputs, NumberText *room)
{
    const uint64_t label = best_class(&model->network, outputs);
    if (isnan(outputs[0]))
        return "";
    if (model->classes.count)
        return model->classes.items[label];
    *room = integer_text(model->class_numbers.count ? model->class_numbers.items[label]
                                                    : (int64_t)label);
    return room->text;
}

/* The logarithm of the softmax's denominator. */
static double log_sum_exp(const float *outputs, uint64_t count)
{
    const double largest = outputs[first_largest(outputs, count)];
    double sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += exp(outputs[i] - largest);
    return largest + log(sum);
}

static double binary_cross_entropy(const float *logits, const float *targets, uint64_t count)
{
    double sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        const double z = logits[i];
        sum += z * ((z > 0) - (double)targets[i]) + log1p(exp(-fabs(z)));
    }
    return sum / (double)count;
}

static double mean_square_error(const float *outputs, const float *targets, uint64_t count)
{
    double sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += ((double)outputs[i] - targets[i]) * ((double)outputs[i] - targets[i]);
    return sum / (double)count;
}

/* For a test it reads what the loss needs, and under cross_entropy stops at the logits. */
static Status run_piece(Inference *inference, const Subset *data, uint64_t first, uint64_t count,
                        bool is_test, Poll poll)
{
    const Model *model = inference->model;
    const bool with_targets = is_test && !loss_takes_classes(model->loss, &model->network);
    TRY(poll_caller(poll));
    const Status status = subset_read(data, first, count, inference->inputs,
                                      with_targets ? inference->targets : NULL);
    if (status != STATUS_OK)
        TRY(dataset_verify(data->dataset)); /* a changed file explains a failure best */
    TRY(status);
    set_missing_aside(inference, data->dataset->x.rows.has_missing ? count : 0);
    return predict(inference, count, is_test && model->loss == LOSS_CROSS_ENTROPY,
                   inference->outputs, poll);
}

/* Both take a row as a test gives it. */
static double loss_of(const Model *model, const float *outputs, const float *targets,
                      uint64_t label)
{
    const uint64_t width = network_outputs(&model->network);
    if (loss_takes_classes(model->loss, &model->network))
        return log_sum_exp(outputs, width) - outputs[label];
    return (model->loss == LOSS_MSE ? mean_square_error : binary_cross_entropy)(outputs, targets,
                                                                                width);
}

static bool is_right(const Model *model, const float *outputs, uint64_t label)
{
    if (!network_is_binary(&model->network))
        return best_class(&model->network, outputs) == label && !isnan(outputs[label]);
    const float threshold = model->loss == LOSS_MSE ? 0.5F : 0;
    return label ? outputs[0] > threshold : outputs[0] <= threshold;
}

Status inference_score(Inference *inference, const Subset *data, bool must_be_finite, Poll poll,
                       Score *score)
{
    TRACE("test");
    const uint64_t width = network_outputs(&inference->model->network);
    const int32_t *classes = data->dataset->classes;
    const double start = clock_seconds();
    double loss = 0;
    uint64_t correct = 0;
    SCOPED(residuals_free) Residuals residuals = {0};
    if (!classes && inference->model->loss == LOSS_MSE)
        TRY(residuals_create(inference->model, &residuals));
    for (uint64_t first = 0; first < data->count; first += inference->rows) {
        const uint64_t count = min_u64(inference->rows, data->count - first);
        TRY(run_piece(inference, data, first, count, true, poll));
        if (classes) /* whose one-hot rows are never scaled */
            outputs_scale_back(inference->model, inference->outputs, count);
        if (must_be_finite)
            TRY(check_outputs(inference, inference->outputs, first, count));
        for (uint64_t i = 0; i < count; i++) {
            const float *outputs = inference->outputs + i * width;
            const uint64_t label = classes ? (uint64_t)classes[subset_row(data, first + i)] : 0;
            loss += loss_of(inference->model, outputs, inference->targets + i * width, label);
            correct += is_right(inference->model, outputs, label);
            if (residuals.outputs)
                residuals_add(&residuals, inference->model, outputs,
                              inference->targets + i * width);
        }
    }
    score->regression = residuals_score(&residuals, inference->model);
    score->test = (offload_test){(int64_t)data->count, loss / (double)data->count,
                                 classes ? (double)correct / (double)data->count : NAN,
                                 clock_seconds() - start};
    return dataset_verify(data->dataset);
}

void append_label_heading(const Model *model, Text *lines)
{
    text_append(lines, model->loss == LOSS_MSE ? "row,label\n" : "row,label,probability\n");
}

/* To six digits, without printf, which a live stream has no time for. */
static void append_probability(double probability, Text *lines)
{
    double scale = 1e6;
    while (probability > 0 && probability * scale < 1e5)
        scale *= 10;
    text_append(lines, ",");
    text_append(lines, real_text(rint(probability * scale) / scale).text);
}

static double probability_of(const Network *network, const float *outputs, uint64_t label)
{
    if (network_is_binary(network))
        return label ? outputs[0] : 1.0 - outputs[0];
    if (network->final == FINAL_SOFTMAX || network->final == FINAL_SIGMOID)
        return outputs[label];
    return exp(outputs[label] - log_sum_exp(outputs, network_outputs(network)));
}

void append_label_row(const Model *model, uint64_t row, const float *outputs, Text *lines)
{
    const uint64_t label = best_class(&model->network, outputs);
    NumberText room;
    text_append(lines, integer_text((int64_t)row).text);
    csv_append_cell(lines, class_label(model, outputs, &room));
    if (model->loss == LOSS_CROSS_ENTROPY && isnan(outputs[0]))
        text_append(lines, ",");
    else if (model->loss == LOSS_CROSS_ENTROPY)
        append_probability(probability_of(&model->network, outputs, label), lines);
    text_append(lines, "\n");
}

/* Empties `lines`. */
static Status write_lines(const PendingFile *table, Text *lines, uint64_t *size)
{
    TRY(text_status(lines));
    TRY(file_write_at(table->fd, table->path, lines->data, lines->length, *size));
    *size += lines->length;
    text_clear(lines);
    return STATUS_OK;
}

Status inference_write(Inference *inference, const Subset *data, OutputFolder *folder, Poll poll)
{
    const Model *model = inference->model;
    const uint64_t width = network_outputs(&model->network), row_bytes = width * sizeof(float);
    Shape shape = data->dataset->single ? (Shape){1, {width}} : (Shape){2, {data->count, width}};
    shape.rank -= model->gives_vector;
    SCOPED_FILE array_file = {0};
    SCOPED_FILE table = {0};
    SCOPED_TEXT lines = {0};
    Tensor array;
    uint64_t table_size = 0;
    TRY(output_folder_begin_file(folder, PREDICTIONS_ARRAY, &array_file));
    TRY(npy_begin(&array_file, DTYPE_FLOAT32, &shape, false, &array));
    if (model->classifier) {
        TRY(output_folder_begin_file(folder, PREDICTIONS_TABLE, &table));
        append_label_heading(model, &lines);
        TRY(write_lines(&table, &lines, &table_size));
    }
    for (uint64_t first = 0; first < data->count; first += inference->rows) {
        const uint64_t count = min_u64(inference->rows, data->count - first);
        TRY(run_piece(inference, data, first, count, false, poll));
        TRY(finish_outputs(inference, inference->outputs, first, count));
        TRY(tensor_write(&array, first * row_bytes, inference->outputs, count * row_bytes));
        for (uint64_t i = 0; model->classifier && i < count; i++)
            append_label_row(model, first + i, inference->outputs + i * width, &lines);
        TRY(write_lines(&table, &lines, &table_size));
    }
    TRY(dataset_verify(data->dataset));
    TRY(output_folder_commit(folder, &array_file, COMMIT_PLAINLY));
    return model->classifier ? output_folder_commit(folder, &table, COMMIT_PLAINLY) : STATUS_OK;
}
