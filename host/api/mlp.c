/* Creates, describes and saves networks. */
#include "api/mlp.h"

#include "io/decoder.h"
#include "job/job.h"
#include "mlp/job.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

Placement mlp_placement(const offload_mlp *mlp, int copies)
{
    Placement placement = mlp_placement_on(&mlp->settings, mlp->device);
    const uint64_t held =
        network_parameter_count(&mlp->task.model.network) * sizeof(float) * (uint64_t)copies;
    placement.memory -= min_u64(held, placement.memory);
    return placement;
}

static void close_inferences(offload_mlp *mlp)
{
    for (MlpLayout layout = 0; layout < LAYOUT_COUNT; layout++)
        inference_close(&mlp->inferences[layout]);
}

void mlp_take_changes(offload_mlp *mlp)
{
    const Model *model = &mlp->task.model;
    const Network *network = &model->network;
    close_inferences(mlp);
    for (size_t i = 0; i <= network->layer_count; i++)
        mlp->widths[i] = (int64_t)network->widths[i];
    activations_spell(network, mlp->activations);
    mlp->info = (offload_mlp_info){
        .layer_count = network->layer_count,
        .widths = mlp->widths,
        .activation = mlp->activations,
        .loss = loss_names[model->loss],
        .class_count = model->classifier ? (int64_t)network_classes(network) : 0,
        .class_names = model->classes.count ? (const char *const *)model->classes.items : NULL,
        .epochs = (int64_t)mlp->checkpointer.checkpoint.epochs.count,
        .input_names = model->columns.count ? (const char *const *)model->columns.items : NULL,
        .class_numbers = model->classifier ? model->class_numbers.items : NULL,
        .input_categories = (const char *const *)model->encoding.categories.items,
        .table_columns = (int64_t)model->encoding.column_count,
        .gives_vector = model->gives_vector,
        .notice = model->notice};
}

Status mlp_require_scaling(const offload_mlp *mlp)
{
    if (!mlp->settings.standardize || mlp->task.model.scaling.means)
        return STATUS_OK;
    return status_at(FAIL(STATUS_INVALID,
                          "the network has no means to standardize by, since they come from its "
                          "training data; train it first, or leave the setting out"),
                     &mlp->settings.standardize_given.place);
}

static Status apply_setting(Setting *root, const offload_mlp_setting *setting)
{
    if (!setting->name || !setting->value)
        return FAIL(STATUS_INVALID, "a setting's name or value is NULL");
    SCOPED_TEXT path = {0};
    text_printf(&path, "mlp.%s", setting->name);
    TRY(text_status(&path));
    return parse_override(root, text_string(&path), setting->value);
}

static Status refuse_arguments(const Setting *group)
{
    static const char *const names[][2] = {
        {"train", "train"}, {"epochs", "train"}, {"test", "test"}, {"predict", "predict"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const Setting *setting = setting_member(group, names[i][0]);
        if (setting)
            return FAIL_AT_SETTING(setting,
                                   "only a job has this setting; pass it when you %s the network",
                                   names[i][1]);
    }
    return STATUS_OK;
}

/* `path` is the model's, or NULL. */
static Status read_settings(offload_mlp *mlp, const char *path, const offload_mlp_setting *settings,
                            size_t count)
{
    Job *job = &mlp->job;
    Setting *group, *weights;
    TRY(job_create("", 0, NULL, job));
    TRY(setting_add(job->root, "mlp", &group));
    for (size_t i = 0; i < count; i++)
        TRY(apply_setting(job->root, &settings[i]));
    if (path) {
        TRY(setting_add(group, "weights", &weights));
        TRY(setting_make_text(weights, path));
    }
    TRY(refuse_arguments(group));
    return read_mlp(job, group, false, &mlp->settings);
}

static Status open_model(offload_mlp *mlp)
{
    MlpSettings *settings = &mlp->settings;
    uint64_t memory = executor_budgets(mlp->device->executor)->memory;
    mlp->task.settings = settings;
    mlp->task.poll = device_handle_poll(mlp->device);
    TRY(device_check_block(mlp->device->device, settings->block, &settings->block_place));
    /* One that standardizes may need training for its means; any other may never be trained. */
    settings->train.given = settings->standardize;
    TRY(model_create(settings, &memory, &mlp->task.model));
    mlp_take_changes(mlp);
    return STATUS_OK;
}

Status mlp_create(offload_device *device, const char *path, const struct Chain *chain,
                  const offload_mlp_setting *settings, size_t count, offload_mlp **mlp)
{
    if (count && !settings)
        return FAIL(STATUS_INVALID, "there are %zu settings, but their array is NULL", count);
    offload_mlp *made;
    TRY(ALLOCATE(made, 1));
    made->device = device_handle_hold(device);
    made->regression = (offload_regression){NAN, NAN};
    Status status = read_settings(made, path, settings, count);
    made->settings.chain = chain;
    if (status == STATUS_OK)
        status = open_model(made);
    made->settings.chain = NULL;
    if (status == STATUS_OK)
        *mlp = made;
    else
        offload_mlp_free(made);
    return status;
}

offload_status offload_mlp_create(offload_device *device, const offload_mlp_setting *settings,
                                  size_t setting_count, offload_mlp **mlp)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(mlp);
    REQUIRE(device);
    return public_status(mlp_create(device, NULL, NULL, settings, setting_count, mlp));
}

offload_status offload_mlp_load(offload_device *device, const char *path,
                                const offload_mlp_setting *settings, size_t setting_count,
                                offload_mlp **mlp)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(mlp);
    REQUIRE(device);
    REQUIRE(path);
    return public_status(mlp_create(device, path, NULL, settings, setting_count, mlp));
}

void offload_mlp_free(offload_mlp *mlp)
{
    if (!mlp)
        return;
    if (!device_handle_is_torn(mlp->device))
        close_inferences(mlp);
    checkpointer_free(&mlp->checkpointer);
    mlp_task_close(&mlp->task);
    mlp_settings_free(&mlp->settings);
    job_free(&mlp->job);
    device_handle_release(mlp->device);
    free(mlp);
}

const offload_mlp_info *offload_mlp_describe(const offload_mlp *mlp)
{
    return mlp ? &mlp->info : NULL;
}

static Status copy_names(const char *const *given, size_t count, Names *names)
{
    for (size_t i = 0; i < count; i++) {
        if (!given[i] || !is_utf8(given[i]))
            return FAIL(STATUS_INVALID, "the name of input %zu is NULL or is not UTF-8", i);
        TRY(names_add(names, given[i]));
    }
    return STATUS_OK;
}

offload_status offload_mlp_name_inputs(offload_mlp *mlp, const char *const *names, size_t count)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(names);
    Model *model = &mlp->task.model;
    if (count != model->network.widths[0])
        return public_status(FAIL(STATUS_INVALID, "there are %zu names for %" PRIu64 " inputs",
                                  count, model->network.widths[0]));
    Names copies = {0};
    const Status status = copy_names(names, count, &copies);
    names_free(status == STATUS_OK ? &model->columns : &copies);
    if (status == STATUS_OK) {
        model->columns = copies;
        mlp->info.input_names = (const char *const *)copies.items;
    }
    return public_status(status);
}

static Status save(const offload_mlp *mlp, const char *path)
{
    SCOPED_FILE file = {0};
    TRY(mlp_require_scaling(mlp));
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode))
        return FAIL(STATUS_INVALID, "cannot save to %s, which is a pipe or a device; name a file",
                    path);
    TRY(pending_file_open(&file, path));
    TRY(model_write(&mlp->task.model, mlp->checkpointer.checkpoint.epochs.count, &file));
    return pending_file_commit(&file, true);
}

offload_status offload_mlp_save(const offload_mlp *mlp, const char *path)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(path);
    return public_status(save(mlp, path));
}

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

static Status wrap_file(const char *name, const offload_data *file, int64_t rows, uint64_t width,
                        Tensor *array)
{
    const Shape shape = {2, {(uint64_t)rows, width}};
    if (file->kept)
        return FAIL(STATUS_INVALID, "%s is a kept array; read it, and pass its elements", name);
    if (!shape_has_rows(&file->array.shape, rows, width))
        return FAIL(STATUS_INVALID, "%s has the shape %s; it must be %s", name,
                    shape_text(&file->array.shape).text, shape_text(&shape).text);
    *array = file->array;
    return STATUS_OK;
}

Status mlp_wrap_samples(const offload_mlp *mlp, const offload_typed_samples *samples,
                        const offload_data *x, DataRole role, SampleArrays *arrays,
                        DataSettings *data)
{
    static const struct {
        const char *x, *labels, *targets;
    } names[] = {[DATA_TRAIN] = {"train.x", "train.labels", "train.targets"},
                 [DATA_TEST] = {"test.x", "test.labels", "test.targets"}};
    const Network *network = &mlp->task.model.network;
    const int64_t rows = samples->rows;
    TRY(x ? wrap_file(names[role].x, x, rows, network->widths[0], &arrays->x)
          : mlp_wrap_array(names[role].x, samples->x, samples->x_dtype, rows, network->widths[0],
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
