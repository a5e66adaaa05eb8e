#include "mlp/dataset.h"

#include "core/trace.h"
#include "io/crc_check.h"
#include "io/number_text.h"
#include "mlp/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FASHION_MNIST "/usr/share/datasets/fashion-mnist/"

typedef struct {
    Dataset *dataset;
    const DataSettings *data;
    DataRole role;
    Model *model;
    Loading *loading;
    bool may_name_classes;
    SampleTable inputs, targets;
} Opening;

static Status open_array(const Opening *opening, const DataFile *file, SampleTable *table,
                         InputFile **opened, const Tensor **array)
{
    if ((*array = file->array))
        return STATUS_OK;
    ArrayFileSpec spec = file->spec;
    if (string_starts_with(spec.path, FASHION_MNIST) && access(FASHION_MNIST, F_OK) != 0)
        return FAIL(STATUS_INVALID,
                    "the file %s does not exist; install the Debian or Ubuntu package "
                    "dataset-fashion-mnist, which scripts/run does for you",
                    spec.path);
    spec.table = (TableReader){sample_table_read, table};
    TRY(input_file_create(&spec, FILE_OPENED, opening->loading->poll, opened));
    if (opening->data->has_label_columns && !table->was_table)
        return FAIL(STATUS_INVALID,
                    "%s is not a table with a label column; give inputs and targets apart, as in "
                    "{ x = \"x.npy\"; y = \"y.npy\"; } or { x = \"d.npz:x\"; y = \"d.npz:y\"; }",
                    spec.path);
    *array = &(*opened)->file.array;
    return rows_refuse_complex(*array, spec.path);
}

static Status open_inputs(Opening *opening)
{
    Dataset *dataset = opening->dataset;
    const Tensor *array;
    TRY(open_array(opening, &opening->data->x, &opening->inputs, &dataset->x_file, &array));
    dataset->name = array->path;
    const uint64_t inputs = opening->model->network.widths[0];
    Rows rows = rows_of(array, false);
    if (opening->role == DATA_PREDICT && !opening->inputs.was_table)
        TRY(rows_to_predict(array, inputs, array->path, &rows, &dataset->single));
    if (rows.width != inputs)
        return FAIL(STATUS_INVALID,
                    "%s has %" PRIu64 " inputs in each row, being of shape %s, but the network "
                    "takes %" PRIu64 "; %s",
                    array->path, rows.width, shape_text(&array->shape).text, inputs,
                    opening->inputs.was_table
                        ? "correct the first number in layers, or pick the inputs with columns"
                        : "correct the first number in layers, or give a row for each sample");
    if (!rows.count && opening->role != DATA_PREDICT)
        return FAIL(STATUS_INVALID, "%s has no rows; give at least one sample", array->path);
    rows.origins = dataset->origins = opening->inputs.origins;
    opening->inputs.origins = NULL;
    if (rows.count)
        TRY(store_load(&dataset->x, &rows, opening->inputs.exact, opening->loading));
    else
        dataset->x.rows = rows;
    return crc_check_finish(array->crc_check, STATUS_INVALID, opening->loading->poll);
}

static Status read_labels(const Opening *opening, const Rows *rows)
{
    enum { STEP = 4096 };
    double labels[STEP];
    for (uint64_t row = 0; row < rows->count; row++) {
        if (row % STEP == 0) {
            TRY(poll_caller(opening->loading->poll));
            TRY(rows_read_doubles(rows, row, min_u64(STEP, rows->count - row), labels));
        }
        const double label = labels[row % STEP];
        if (check_label(label, network_classes(&opening->model->network)) != STATUS_OK) {
            const bool whole = fabs(label) < 0x1p53 && label == floor(label);
            return FAIL(STATUS_INVALID, "%s, row %" PRIu64 " (from 0): the label %s %s",
                        rows->array.path, row,
                        (whole ? integer_text((int64_t)label) : real_text(label)).text,
                        error_last()->message);
        }
        opening->dataset->classes[row] = (int32_t)label;
    }
    return STATUS_OK;
}

static Status class_of_one_hot(const Rows *rows, uint64_t row, const float *values, int32_t *label)
{
    uint64_t ones = 0, zeros = 0;
    for (uint64_t i = 0; i < rows->width; i++) {
        ones += values[i] == 1;
        zeros += values[i] == 0;
        *label = values[i] == 1 ? (int32_t)i : *label;
    }
    if (ones != 1 || zeros != rows->width - 1)
        return FAIL(STATUS_INVALID,
                    "%s, row %" PRIu64 " (from 0): the targets are not one-hot; give each row a "
                    "single 1 among zeros, or for regression set loss = \"mse\"",
                    rows->array.path, row);
    return STATUS_OK;
}

static Status read_one_hot(const Opening *opening, const Rows *rows)
{
    const uint64_t width = rows->width, step = rows_per_piece(width);
    SCOPED_MEMORY float *piece = NULL;
    TRY(ALLOCATE(piece, step * width));
    for (uint64_t first = 0; first < rows->count; first += step) {
        const uint64_t count = min_u64(step, rows->count - first);
        TRY(poll_caller(opening->loading->poll));
        TRY(rows_read(rows, first, count, 1, piece, width * sizeof *piece));
        TRY(rows_check_finite(rows->array.path, piece, first, count, width));
        for (uint64_t i = 0; i < count; i++)
            TRY(class_of_one_hot(rows, first + i, piece + i * width,
                                 &opening->dataset->classes[first + i]));
    }
    return STATUS_OK;
}

/* Beyond them, the cross-entropy of sigmoids has no least value. */
static Status check_probabilities(const Rows *rows, const char *path, Poll poll)
{
    const uint64_t width = rows->width, step = rows_per_piece(width);
    SCOPED_MEMORY float *piece = NULL;
    TRY(ALLOCATE(piece, step * width));
    for (uint64_t first = 0; first < rows->count; first += step) {
        const uint64_t count = min_u64(step, rows->count - first);
        TRY(poll_caller(poll));
        TRY(rows_read(rows, first, count, 1, piece, width * sizeof *piece));
        for (uint64_t i = 0; i < count * width; i++) {
            if (piece[i] < 0 || piece[i] > 1)
                return FAIL(STATUS_INVALID,
                            "%s, row %" PRIu64 " (from 0): the target %.7g is no probability; give "
                            "each sigmoid a target from 0 to 1, or set loss = \"mse\"",
                            path, first + i / width, piece[i]);
        }
    }
    return STATUS_OK;
}

/* Gives the model the text labels that the table met, and numbers the rows in their order. */
static Status name_classes(Opening *opening, const char *path)
{
    SampleTable *table = &opening->targets;
    Dataset *dataset = opening->dataset;
    const size_t count = table->classes.names.count;
    const uint64_t outputs = network_outputs(&opening->model->network);
    if (!opening->may_name_classes)
        return FAIL(STATUS_INVALID,
                    "%s has text labels (%s), but the network was trained on numbered classes; "
                    "label all the data in the same way",
                    path, names_text(&table->classes.names).text);
    if (count != network_classes(&opening->model->network))
        return FAIL(STATUS_INVALID,
                    "%s has %zu class%s (%s), but the last layer has %" PRIu64
                    " outputs; give that layer one for each class",
                    path, count, count == 1 ? "" : "es", names_text(&table->classes.names).text,
                    outputs);
    return classes_sort(&table->classes, dataset->classes, dataset->x.rows.count,
                        &opening->model->classes);
}

static Status read_classes(Opening *opening, const Rows *rows)
{
    TRY(ALLOCATE(opening->dataset->classes, rows->count));
    TRY(rows->width == 1 ? read_labels(opening, rows) : read_one_hot(opening, rows));
    const bool new_names = opening->targets.classes.names.count && !opening->model->classes.count;
    return new_names ? name_classes(opening, rows->array.path) : STATUS_OK;
}

static Status open_targets(Opening *opening, const DataFile *file)
{
    Dataset *dataset = opening->dataset;
    const Model *model = opening->model;
    const Tensor *array;
    TRY(open_array(opening, file, &opening->targets, &dataset->y_file, &array));
    const Rows rows = rows_of(array, false);
    const uint64_t outputs = network_outputs(&model->network), count = dataset->x.rows.count;
    const bool may_lack_header = opening->targets.was_table && rows.count + 1 == count;
    if (rows.count != count)
        return FAIL(STATUS_INVALID, "%s has %" PRIu64 " rows, but %s has %" PRIu64 "; %s",
                    rows.array.path, rows.count, dataset->name, count,
                    may_lack_header ? "if its first line is a label too, set header = false"
                                    : "give one target for each sample");
    if (rows.width != 1 && rows.width != outputs)
        return FAIL(STATUS_INVALID,
                    "%s has %" PRIu64 " targets in each row, but the last layer has %" PRIu64
                    " outputs; correct the last number in layers, or give a class for each row",
                    rows.array.path, rows.width, outputs);
    if (targets_are_labels(model, rows.width) || loss_takes_classes(model->loss, &model->network))
        TRY(read_classes(opening, &rows));
    else
        TRY(store_load(&dataset->y, &rows, false, opening->loading));
    if (!dataset->classes && model->loss == LOSS_CROSS_ENTROPY)
        TRY(check_probabilities(&dataset->y.rows, rows.array.path, opening->loading->poll));
    return crc_check_finish(array->crc_check, STATUS_INVALID, opening->loading->poll);
}

static Status generate(const Opening *opening, uint64_t seed)
{
    Dataset *dataset = opening->dataset;
    const Network *network = &opening->model->network;
    const uint64_t count = opening->data->random_rows, outputs = network_outputs(network);
    const PhiloxStream x = philox_stream(seed, "x", opening->role, 0);
    const PhiloxStream y = philox_stream(seed, "y", opening->role, 0);
    dataset->name = "the random data";
    TRY(store_generate(&dataset->x, &x, count, network->widths[0], opening->loading));
    if (opening->model->loss == LOSS_MSE)
        return store_generate(&dataset->y, &y, count, outputs, opening->loading);
    TRY(ALLOCATE(dataset->classes, count));
    uint32_t *words = (uint32_t *)dataset->classes;
    philox_fill(&y, 0, count, words);
    for (uint64_t row = 0; row < count; row++)
        words[row] = (uint32_t)(words[row] * network_classes(network) >> 32);
    return STATUS_OK;
}

static Status open_files(Opening *opening)
{
    const DataSettings *data = opening->data;
    const DataFile *targets = data->has_label_columns ? &data->x : &data->y;
    TRY(status_at(open_inputs(opening), &data->x.place));
    return opening->role == DATA_PREDICT
               ? STATUS_OK
               : status_at(open_targets(opening, targets), &targets->place);
}

Status dataset_open(Dataset *dataset, const MlpSettings *settings, DataRole role, Model *model,
                    Loading *loading)
{
    TRACE("open inputs");
    const SampleTable table = {data_settings(settings, role), &settings->train, model,
                               .names_model = role == DATA_TRAIN};
    Opening opening = {
        dataset,
        table.data,
        role,
        model,
        loading,
        .may_name_classes = role == DATA_TRAIN || (!settings->train.given && !model->described),
        table,
        table};
    opening.inputs.exact = settings->standardize || model->scaling.means;
    opening.targets.reads_targets = true;
    const Status status = opening.data->random_rows ? generate(&opening, settings->training.seed)
                                                    : open_files(&opening);
    sample_table_free(&opening.inputs);
    sample_table_free(&opening.targets);
    return status_at(status, &opening.data->place);
}

void dataset_close(Dataset *dataset)
{
    store_free(&dataset->x);
    store_free(&dataset->y);
    free(dataset->origins);
    free(dataset->classes);
    input_file_release(&dataset->x_file);
    input_file_release(&dataset->y_file);
    *dataset = (Dataset){0};
}

Status dataset_check_fp16(const Dataset *dataset, const Model *model, Poll poll)
{
    const Rows *rows = &dataset->x.rows;
    const bool small_bytes = dtype_size(rows->array.dtype) == 1 && !model->scaling.means &&
                             UINT8_MAX * fabsf(model->scaling.factor) < FP16_OVERFLOW;
    if (!rows->count || small_bytes)
        return STATUS_OK;
    const uint64_t step = rows_per_piece(rows->width);
    SCOPED_MEMORY float *piece = NULL;
    TRY(ALLOCATE(piece, step * rows->width));
    for (uint64_t first = 0; first < rows->count; first += step) {
        const uint64_t count = min_u64(step, rows->count - first);
        TRY(poll_caller(poll));
        TRY(rows_read_scaled(rows, first, count, &model->scaling, piece,
                             rows->width * sizeof *piece));
        TRY(rows_check_fp16(dataset->name, model, piece, first, count));
    }
    return STATUS_OK;
}

Status dataset_verify(const Dataset *dataset)
{
    InputFile *const files[] = {dataset->x_file, dataset->y_file};
    const Tensor *const arrays[] = {&dataset->x.rows.array, &dataset->y.rows.array};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i] && arrays[i]->kind == STORAGE_FILE &&
            arrays[i]->fd == files[i]->file.source_fd)
            TRY(input_file_verify(files[i]));
    }
    return STATUS_OK;
}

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
