#include "mlp/dataset.h"

#include "core/trace.h"
#include "io/crc_check.h"
#include "io/file_parts.h"
#include "mlp/labels.h"
#include "mlp/missing.h"
#include "mlp/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define FASHION_MNIST "/usr/share/datasets/fashion-mnist/"

typedef struct {
    Dataset *dataset;
    const MlpSettings *settings;
    const DataSettings *data;
    DataRole role;
    Model *model;
    Loading *loading;
    SampleTable inputs, targets;
    /* The network is new, so it takes the data's widths. Where the job gave others, the first
     * refusal waits here until both are known. */
    bool takes_widths;
    Error misfit;
} Opening;

/* The last error says how the data's width differs from the network's. */
static Status take_width(Opening *opening, size_t layer, uint64_t width, const Place *place)
{
    uint64_t *own = &opening->model->network.widths[layer];
    if (!opening->takes_widths || !width || width > NETWORK_MAX_WIDTH)
        return STATUS_INVALID;
    if (*own && opening->misfit.status == STATUS_OK) {
        status_at(STATUS_INVALID, place);
        opening->misfit = *error_last();
    }
    *own = width;
    return STATUS_OK;
}

static Status take_outputs(Opening *opening, uint64_t width)
{
    const DataSettings *data = opening->data;
    return take_width(opening, opening->model->network.layer_count, width,
                      data->has_label_columns ? &data->x.place : &data->y.place);
}

static Status settle_widths(Opening *opening, const Network *before)
{
    const Network *network = &opening->model->network;
    SCOPED_TEXT layers = {0};
    append_layers(&layers, network);
    if (opening->misfit.status != STATUS_OK) {
        fail_with(&opening->misfit);
        error_append("\nFor the data as it is, write layers = %s", text_string(&layers));
        if (opening->inputs.was_table)
            error_append(", or \"auto\" as the first and the last width");
        return STATUS_INVALID;
    }
    Text *notice = &opening->dataset->notice;
    if (network->widths[0] != before->widths[0] || !network_outputs(before)) {
        notice_begin(notice, opening->dataset->name);
        text_printf(notice, "the layers are %s", text_string(&layers));
    }
    TRY(text_status(&layers));
    return text_status(notice);
}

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

/* The first width may also count a table's columns, before their categories become inputs. */
static Status fit_inputs(Opening *opening, const Rows *rows)
{
    Model *model = opening->model;
    uint64_t *inputs = &model->network.widths[0];
    if (opening->takes_widths && encoding_has_columns(&model->encoding, *inputs))
        *inputs = rows->width;
    if (rows->width == *inputs)
        return STATUS_OK;
    const char *remedy = opening->takes_widths ? "" : "correct the first number in layers, or ";
    if (model->encoding.categories.count && !opening->inputs.was_table)
        remedy = "give a table, since the network has an input for each category of text, or ";
    error_set(STATUS_INVALID,
              "%s has %" PRIu64 " inputs in each row, being of shape %s, but the network "
              "takes %" PRIu64 "; %s%s",
              rows->array.path, rows->width, shape_text(&rows->array.shape).text, *inputs, remedy,
              opening->inputs.was_table ? "pick the inputs with columns"
                                        : "give a row for each sample");
    return take_width(opening, 0, rows->width, &opening->data->x.place);
}

/* Where the job has not counted the inputs, nothing else would show that the labels are some. */
static Status refuse_labels_as_inputs(const Opening *opening)
{
    const ArrayFileSpec *x = &opening->data->x.spec, *y = &opening->data->y.spec;
    const Model *model = opening->model;
    const bool is_counted = model->network.widths[0] && !model->encoding.categories.count;
    struct stat labels;
    if (!opening->takes_widths || !opening->inputs.was_table || is_counted ||
        x->csv.columns.count || !y->path || stat(y->path, &labels) != 0 ||
        file_identity(&labels) != file_identity(&opening->dataset->x_file->file.named))
        return STATUS_OK;
    return FAIL(
        STATUS_INVALID,
        "x is all the columns of %s, and so has the labels too; write { file = ...; label = "
        "\"NAME\"; }, or pick the inputs with columns",
        x->path);
}

static Status open_inputs(Opening *opening)
{
    Dataset *dataset = opening->dataset;
    const Tensor *array;
    TRY(open_array(opening, &opening->data->x, &opening->inputs, &dataset->x_file, &array));
    dataset->name = array->path;
    if (opening->data->categories.count && !opening->inputs.was_table)
        return FAIL(STATUS_INVALID, "%s is not a table, so it takes no categories; leave that out",
                    array->path);
    Rows rows = rows_of(array, false);
    if (opening->role == DATA_PREDICT && !opening->inputs.was_table)
        TRY(rows_to_predict(array, opening->model->network.widths[0], array->path, &rows,
                            &dataset->single));
    TRY(refuse_labels_as_inputs(opening));
    TRY(fit_inputs(opening, &rows));
    if (!rows.count && opening->role != DATA_PREDICT)
        return FAIL(STATUS_INVALID, "%s has no rows; give at least one sample", array->path);
    rows.origins = dataset->origins = opening->inputs.origins;
    opening->inputs.origins = NULL;
    dataset->x.rows = rows;
    if (opening->misfit.status != STATUS_OK)
        return STATUS_OK;
    if (rows.count)
        TRY(store_load(&dataset->x, &rows, opening->inputs.exact, dataset->missing,
                       opening->loading));
    return crc_check_finish(array->crc_check, STATUS_INVALID, opening->loading->poll);
}

/* The last error says that the labels have another count of classes than the network. */
static Status take_classes(Opening *opening, uint64_t count)
{
    const bool may_change = count > 1 && count <= MOST_TRAINED_CLASSES &&
                            opening->model->network.final != FINAL_SIGMOID;
    return may_change ? take_outputs(opening, count) : STATUS_INVALID;
}

static Status fit_named_classes(Opening *opening, const char *path)
{
    const SampleTable *table = &opening->targets;
    const Names *names = &table->classes.names;
    if (!table->may_name_classes)
        return FAIL(STATUS_INVALID,
                    "%s has text labels (%s), but the network was trained on numbered classes; "
                    "label all the data in the same way",
                    path, names_text(names).text);
    if (names->count == network_classes(&opening->model->network))
        return STATUS_OK;
    if (table->misfit.length)
        error_set(STATUS_INVALID, "%s", text_string(&table->misfit));
    else
        error_set(STATUS_INVALID,
                  "%s has %zu class%s (%s); give the last layer an output for each, and at least 2",
                  path, names->count, names->count == 1 ? "" : "es", names_text(names).text);
    return take_classes(opening, names->count);
}

static Status refuse_numbers(const Opening *opening, const Rows *rows, const double *labels,
                             const Integers *numbers)
{
    SCOPED_TEXT list = {0};
    append_numbers(&list, numbers);
    if (!network_outputs(&opening->model->network))
        return FAIL(STATUS_INVALID,
                    "%s has %zu different label%s (%s); for regression end layers with 1, or for "
                    "two or more classes set loss = \"cross_entropy\"",
                    rows->array.path, numbers->count, numbers->count == 1 ? "" : "s",
                    text_string(&list));
    if (opening->targets.misfit.length)
        error_set(STATUS_INVALID, "%s", text_string(&opening->targets.misfit));
    else
        labels_to_classes(rows, labels, opening->model, opening->dataset->classes);
    error_append(", or give that layer an output for each of the %zu labels (%s), or for "
                 "regression 1",
                 numbers->count, text_string(&list));
    return STATUS_INVALID;
}

/* Labels from 0 to the last output are those outputs, whether or not all occur. */
static Status number_classes(Opening *opening, const Rows *rows, const double *labels,
                             Integers *numbers)
{
    enum { SURELY_CLASSES = 20 }; /* more whole numbers may as well be targets */
    Model *model = opening->model;
    const uint64_t classes = network_classes(&model->network);
    TRY(labels_find_numbers(labels, rows->count, classes, numbers));
    if (!numbers->count)
        return STATUS_OK;
    if (numbers->count != classes) {
        const Status status = refuse_numbers(opening, rows, labels, numbers);
        if (!classes && numbers->count > SURELY_CLASSES && !opening->settings->loss_given.given)
            return status;
        TRY(take_classes(opening, numbers->count));
    }
    if (numbers->items[0] != 0 ||
        numbers->items[numbers->count - 1] != (int64_t)numbers->count - 1) {
        model->class_numbers = *numbers;
        *numbers = (Integers){0};
    }
    return STATUS_OK;
}

static void integers_free(Integers *integers)
{
    free(integers->items);
}

static Status read_classes(Opening *opening, const Rows *rows)
{
    Dataset *dataset = opening->dataset;
    Model *model = opening->model;
    SampleTable *table = &opening->targets;
    TRY(ALLOCATE(dataset->classes, rows->count));
    if (rows->width > 1)
        return labels_read_one_hot(rows, dataset->missing, opening->loading->poll,
                                   dataset->classes);
    SCOPED_MEMORY double *labels = NULL;
    SCOPED(integers_free) Integers numbers = {0};
    TRY(labels_read(rows, dataset->missing, opening->loading->poll, &labels));
    const bool has_new_names = table->classes.names.count && !model->classes.count;
    if (has_new_names)
        TRY(fit_named_classes(opening, rows->array.path));
    else if (table->may_number_classes)
        TRY(number_classes(opening, rows, labels, &numbers));
    TRY(labels_to_classes(rows, labels, model, dataset->classes));
    return has_new_names
               ? classes_sort(&table->classes, dataset->classes, rows->count, &model->classes)
               : STATUS_OK;
}

static Status fit_targets(Opening *opening, const Rows *rows)
{
    const uint64_t outputs = network_outputs(&opening->model->network);
    if (rows->width == outputs || (rows->width == 1 && targets_are_labels(opening->model, 1)))
        return STATUS_OK;
    error_set(STATUS_INVALID,
              "%s has %" PRIu64 " targets in each row, but the last layer has %" PRIu64
              " outputs; correct the last number in layers, or give a class for each row",
              rows->array.path, rows->width, outputs);
    return take_outputs(opening, rows->width);
}

static Status open_targets(Opening *opening, const DataFile *file)
{
    Dataset *dataset = opening->dataset;
    const Model *model = opening->model;
    const Tensor *array;
    TRY(open_array(opening, file, &opening->targets, &dataset->y_file, &array));
    const Rows rows = rows_of(array, false);
    const uint64_t count = dataset->x.rows.count;
    const bool may_lack_header = opening->targets.was_table && rows.count + 1 == count;
    if (rows.count != count)
        return FAIL(STATUS_INVALID, "%s has %" PRIu64 " rows, but %s has %" PRIu64 "; %s",
                    rows.array.path, rows.count, dataset->name, count,
                    may_lack_header ? "if its first line is a label too, set header = false"
                                    : "give one target for each sample");
    TRY(fit_targets(opening, &rows));
    if (rows.width > 1 && opening->misfit.status != STATUS_OK)
        return STATUS_OK;
    if (targets_are_labels(model, rows.width) || loss_takes_classes(model->loss, &model->network))
        TRY(read_classes(opening, &rows));
    else
        TRY(store_load(&dataset->y, &rows, false, dataset->missing, opening->loading));
    if (!dataset->classes && model->loss == LOSS_CROSS_ENTROPY)
        TRY(labels_check_probabilities(&dataset->y.rows, rows.array.path, opening->loading->poll));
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
    Network *network = &opening->model->network;
    const Network before = *network;
    Status status = status_at(open_inputs(opening), &data->x.place);
    if (status == STATUS_OK && opening->role != DATA_PREDICT)
        status = status_at(open_targets(opening, targets), &targets->place);
    if (status == STATUS_OK)
        status = settle_widths(opening, &before);
    if (status == STATUS_OK)
        return missing_find(opening->dataset, opening->role, opening->model,
                            opening->loading->poll);
    if (opening->takes_widths)
        *network = before;
    return status;
}

Status dataset_open(Dataset *dataset, const MlpSettings *settings, DataRole role, Model *model,
                    Loading *loading)
{
    TRACE("open inputs");
    const DataSettings *data = data_settings(settings, role);
    const bool trains = role == DATA_TRAIN, is_settled = model->described || model->is_trained;
    /* Weights from elsewhere that are only tested take the classes of a job's test data. */
    const bool gives_classes =
        trains || (!settings->train.given && !model->described && !data->x.array);
    const bool takes_widths = trains && !settings->weights.spec.path && !is_settled;
    dataset->missing = missing_setting(settings, data);
    if (!dataset->missing && model->fills)
        dataset->missing = MISSING_MEAN;
    const SampleTable table = {data,
                               &settings->train,
                               model,
                               .names_model = trains,
                               .missing = dataset->missing,
                               .notice = &dataset->notice,
                               .may_name_classes = gives_classes && !model->class_numbers.count,
                               .may_number_classes = gives_classes && !is_settled &&
                                                     !model->classes.count &&
                                                     !model->class_numbers.count,
                               .may_add_classes = takes_widths};
    Opening opening = {
        dataset, settings, data, role, model, loading, table, table, .takes_widths = takes_widths};
    opening.inputs.exact = settings->standardize || model->scaling.means;
    opening.targets.reads_targets = true;
    const Status status =
        data->random_rows ? generate(&opening, settings->training.seed) : open_files(&opening);
    sample_table_free(&opening.inputs);
    sample_table_free(&opening.targets);
    return status_at(status, &data->place);
}

void dataset_close(Dataset *dataset)
{
    store_free(&dataset->x);
    store_free(&dataset->y);
    free(dataset->origins);
    free(dataset->classes);
    free(dataset->complete);
    text_free(&dataset->notice);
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
    SCOPED(row_piece_free)
    RowPiece piece = {.rows = rows, .poll = poll, .scaling = &model->scaling};
    while (row_piece_next(&piece)) {
        if (rows->has_missing)
            missing_fill(model, piece.values, piece.count, rows->width * sizeof *piece.values);
        TRY(rows_check_fp16(dataset->name, model, piece.values, piece.first, piece.count));
    }
    return piece.status;
}

Status dataset_verify(const Dataset *dataset)
{
    InputFile *const files[] = {dataset->x_file, dataset->y_file};
    const Tensor *const arrays[] = {&dataset->x.rows.array, &dataset->y.rows.array};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!files[i])
            continue;
        if (arrays[i]->kind == STORAGE_CHUNKED ||
            (arrays[i]->kind == STORAGE_FILE && arrays[i]->fd == files[i]->file.source_fd))
            TRY(input_file_verify(files[i]));
    }
    return STATUS_OK;
}
