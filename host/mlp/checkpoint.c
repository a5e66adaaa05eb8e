/* A checkpoint is a safetensors file; docs/mlp.md lists what it holds. */
#include "mlp/checkpoint.h"

#include "core/trace.h"
#include "io/csv.h"
#include "io/number_text.h"
#include "io/safetensors.h"
#include "mlp/inference.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static void append_word(Text *text, const char *word, const char *end)
{
    text_append_bytes(text, word, strcspn(word, "\t\n"));
    text_append(text, end);
}

/* A line of fields between tabs for each epoch. */
static void epochs_append_lines(const Epochs *epochs, Text *text)
{
    for (size_t i = 0; i < epochs->count; i++) {
        const EpochRecord *record = &epochs->items[i];
        for (int figure = 0; figure < FIGURE_COUNT; figure++)
            append_word(text, real_text(record->figures[figure]).text, "\t");
        append_word(text, record->block, "\t");
        append_word(text, record->device.id, "\t");
        append_word(text, record->device.kind, "\t");
        append_word(text, record->device.name, "\n");
    }
}

static bool take_word(const char **at, char end, char *word, size_t size)
{
    const size_t length = strcspn(*at, "\t\n");
    if ((*at)[length] != end)
        return false;
    snprintf(word, size, "%.*s", (int)length, *at);
    *at += length + 1;
    return true;
}

/* These figures become integers again. */
static bool has_sound_counts(const EpochRecord *record)
{
    const double skipped = record->figures[FIGURE_SKIPPED_STEPS];
    const double cores = record->figures[FIGURE_CORES];
    return skipped >= 0 && skipped <= 0x1p62 && cores >= 0 && cores <= INT32_MAX;
}

static bool take_record(const char **at, EpochRecord *record)
{
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        NumberText number;
        if (!take_word(at, '\t', number.text, sizeof number.text))
            return false;
        record->figures[figure] = parse_double(number.text, NULL);
    }
    return take_word(at, '\t', record->block, sizeof record->block) &&
           take_word(at, '\t', record->device.id, sizeof record->device.id) &&
           take_word(at, '\t', record->device.kind, sizeof record->device.kind) &&
           take_word(at, '\n', record->device.name, sizeof record->device.name);
}

static Status epochs_parse_lines(const char *text, Epochs *epochs)
{
    while (*text) {
        EpochRecord record = {.regression = {NAN, NAN}};
        if (!take_record(&text, &record) || !has_sound_counts(&record))
            return FAIL(STATUS_INVALID, "an epoch's record is malformed");
        record.device.emulated = record.figures[FIGURE_EMULATED] != 0;
        TRY(LIST_ADD(*epochs, record));
    }
    return STATUS_OK;
}

/* These have lines of their own, which an earlier release passes over. */
static Status add_regressions(const Epochs *epochs, Metadata *metadata)
{
    if (!epochs->count || isnan(epochs->items[epochs->count - 1].regression.rmse))
        return STATUS_OK;
    SCOPED_TEXT lines = {0};
    for (size_t i = 0; i < epochs->count; i++) {
        append_word(&lines, real_text(epochs->items[i].regression.r2).text, "\t");
        append_word(&lines, real_text(epochs->items[i].regression.rmse).text, "\n");
    }
    return metadata_add_text(metadata, "epoch_regressions", &lines);
}

static Status read_regressions(const Metadata *metadata, Epochs *epochs)
{
    const char *at = metadata_get(metadata, "epoch_regressions");
    for (size_t i = 0; at && i < epochs->count; i++) {
        NumberText r2, rmse;
        if (!take_word(&at, '\t', r2.text, sizeof r2.text) ||
            !take_word(&at, '\n', rmse.text, sizeof rmse.text))
            return STATUS_INVALID;
        epochs->items[i].regression =
            (offload_regression){parse_double(r2.text, NULL), parse_double(rmse.text, NULL)};
    }
    return STATUS_OK;
}

void epochs_append_table(const Epochs *epochs, const MlpTask *task, Text *text)
{
    const Dataset *test = task->test.dataset;
    const struct {
        const char *name;
        bool shown;
    } headings[] = {
        [FIGURE_LOSS] = {"loss", true},
        [FIGURE_ACCURACY] = {"accuracy", loss_has_accuracy(task->model.loss, &task->model.network)},
        [FIGURE_TEST_LOSS] = {"test_loss", test != NULL},
        [FIGURE_TEST_ACCURACY] = {"test_accuracy", test && test->classes},
        [FIGURE_LOSS_SCALE] = {"loss_scale", mlp_scales_loss(task->settings)},
        [FIGURE_SKIPPED_STEPS] = {"skipped_steps", mlp_scales_loss(task->settings)},
        [FIGURE_SECONDS] = {"seconds", true},
        [FIGURE_MCPS] = {"mcps", true},
        [FIGURE_GFLOPS] = {"gflops", true},
        [FIGURE_PADDING] = {"padding", true},
    };
    text_append(text, "epoch");
    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        if (headings[i].shown)
            csv_append_cell(text, headings[i].name);
    }
    const bool is_regression = test && !test->classes && task->model.loss == LOSS_MSE;
    text_append(text, ",block,device,emulated");
    text_append(text, is_regression ? ",test_r2,test_rmse\n" : "\n");
    for (size_t epoch = 0; epoch < epochs->count; epoch++) {
        const EpochRecord *record = &epochs->items[epoch];
        text_append(text, integer_text((int64_t)epoch + 1).text);
        for (size_t i = 0; i < COUNT_OF(headings); i++) {
            const double figure = record->figures[i];
            if (headings[i].shown)
                text_printf(
                    text, ",%s",
                    (i == FIGURE_SKIPPED_STEPS ? integer_text((int64_t)figure) : real_text(figure))
                        .text);
        }
        csv_append_cell(text, record->block);
        csv_append_cell(text, record->device.id);
        text_append(text, record->figures[FIGURE_EMULATED] != 0 ? ",1" : ",0");
        if (is_regression)
            text_printf(text, ",%s,%s", real_text(record->regression.r2).text,
                        real_text(record->regression.rmse).text);
        text_append(text, "\n");
    }
}

#define FORMAT_KEY "offload_checkpoint"
#define FORMAT "1"
/* The weights give standardized targets, and nothing else differs. */
#define FORMAT_WITH_SCALED_TARGETS "2"
#define PRECISION_KEY "standardize_precision"
#define TEXT_SUM_KEY "metadata_checksum"
#define TENSOR_SUM_KEY "tensor_checksum"

static const char *const tensor_names[] = {"parameters", "moment1", "moment2"};
static const char *const device_keys[] = {"device_id", "device_kind", "device_name"};

/* The numbers of the state, each a uint64_t or a double. */
static const struct {
    const char *key;
    size_t offset;
    bool is_real;
} fields[] = {{"updates", offsetof(Checkpoint, state.updates), false},
              {"loss_scale", offsetof(Checkpoint, state.loss_scale), true},
              {"steps_at_scale", offsetof(Checkpoint, state.steps_at_scale), false},
              {"steps", offsetof(Checkpoint, progress.steps), false},
              {"skipped_steps", offsetof(Checkpoint, progress.skipped_steps), false},
              {"samples", offsetof(Checkpoint, progress.samples), false},
              {"correct", offsetof(Checkpoint, progress.correct), false},
              {"loss_sum", offsetof(Checkpoint, progress.loss_sum), true},
              {"seconds", offsetof(Checkpoint, progress.seconds), true}};

static float *array_of(const Checkpoint *checkpoint, int index)
{
    return index ? checkpoint->state.moments[index - 1] : checkpoint->state.parameters;
}

static NumberText hex_text(uint64_t value)
{
    NumberText text;
    snprintf(text.text, sizeof text.text, "%016" PRIx64, value);
    return text;
}

static NumberText tensor_sum(const Checkpoint *checkpoint)
{
    uint64_t sum = 0;
    for (int i = 0; i <= checkpoint->moment_count; i++)
        sum = XXH64(array_of(checkpoint, i), checkpoint->parameter_count * sizeof(float), sum);
    return hex_text(sum);
}

/* A checkpoint that names no device has one in each finished epoch. */
static KeptDevice read_device(const Metadata *metadata, const Epochs *epochs)
{
    const char *id = metadata_get(metadata, device_keys[0]);
    const char *kind = metadata_get(metadata, device_keys[1]);
    const char *name = metadata_get(metadata, device_keys[2]);
    if (id && kind && name)
        return kept_device(id, kind, name, false);
    return epochs->count ? epochs->items[epochs->count - 1].device : (KeptDevice){0};
}

static bool has_value(const Metadata *metadata, const char *key, const char *value)
{
    const char *found = metadata_get(metadata, key);
    return found && strcmp(found, value) == 0;
}

static Status add_fingerprint(const Fingerprint *fingerprint, Metadata *metadata)
{
    for (size_t i = 0; i < fingerprint->parts.count; i++) {
        const FingerprintPart *part = &fingerprint->parts.items[i];
        TRY(metadata_add(metadata, text_string(&part->setting), text_string(&part->text)));
    }
    return STATUS_OK;
}

/* The texts are compared as metadata, which makes UTF-8 of a file's name. A file's parts follow the
 * text that says whether there is one, so no earlier part is left over. */
static Status check_fingerprint(const Fingerprint *fingerprint, const Metadata *earlier)
{
    SCOPED(metadata_free) Metadata now = {0};
    TRY(add_fingerprint(fingerprint, &now));
    for (size_t i = 0; i < fingerprint->parts.count; i++) {
        const char *key = text_string(&fingerprint->parts.items[i].setting);
        if (!has_value(earlier, key, metadata_get(&now, key)))
            TRY(fingerprint_check(fingerprint, i, metadata_get(earlier, key)));
    }
    return STATUS_OK;
}

static Status describe(const Checkpoint *checkpoint, Metadata *metadata)
{
    TRY(metadata_add(metadata, FORMAT_KEY,
                     checkpoint->scales_targets ? FORMAT_WITH_SCALED_TARGETS : FORMAT));
    TRY(add_fingerprint(checkpoint->fingerprint, metadata));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const void *field = (const char *)checkpoint + fields[i].offset;
        const NumberText value = fields[i].is_real ? real_text(*(const double *)field)
                                                   : integer_text(*(const int64_t *)field);
        TRY(metadata_add(metadata, fields[i].key, value.text));
    }
    if (!checkpoint->rounds_first)
        TRY(metadata_add(metadata, PRECISION_KEY, "exact"));
    const KeptDevice *device = &checkpoint->device;
    const char *const values[] = {device->id, device->kind, device->name};
    /* No later run would choose an emulator. */
    for (size_t i = 0; device->id[0] && !device->emulated && i < COUNT_OF(device_keys); i++)
        TRY(metadata_add(metadata, device_keys[i], values[i]));
    SCOPED_TEXT lines = {0};
    epochs_append_lines(&checkpoint->epochs, &lines);
    TRY(metadata_add_text(metadata, "epochs", &lines));
    TRY(add_regressions(&checkpoint->epochs, metadata));
    TRY(metadata_add(metadata, TENSOR_SUM_KEY, tensor_sum(checkpoint).text));
    return metadata_add(metadata, TEXT_SUM_KEY,
                        hex_text(metadata_checksum(metadata, TEXT_SUM_KEY)).text);
}

static Status checkpoint_write(const Checkpoint *checkpoint, const PendingFile *file)
{
    FloatTensor tensors[COUNT_OF(tensor_names)];
    for (int i = 0; i < (int)COUNT_OF(tensors); i++) {
        tensors[i] = (FloatTensor){.shape = {1, {checkpoint->parameter_count}},
                                   .data = array_of(checkpoint, i)};
        snprintf(tensors[i].name, sizeof tensors[i].name, "%s", tensor_names[i]);
    }
    SCOPED(metadata_free) Metadata metadata = {0};
    TRY(describe(checkpoint, &metadata));
    return safetensors_write(file, &metadata, tensors, (size_t)checkpoint->moment_count + 1);
}

static Status damaged(const char *path)
{
    return FAIL(STATUS_INVALID,
                "cannot resume, because %s is damaged; put a good copy back, " OR_START_AGAIN,
                path);
}

static Status read_state(const Safetensors *file, Checkpoint *checkpoint)
{
    const Metadata *metadata = &file->metadata;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *text = metadata_get(metadata, fields[i].key);
        void *field = (char *)checkpoint + fields[i].offset;
        if (!text)
            return STATUS_INVALID;
        if (fields[i].is_real)
            *(double *)field = parse_double(text, NULL);
        else
            *(uint64_t *)field = strtoull(text, NULL, 10);
    }
    for (int i = 0; i <= checkpoint->moment_count && i < (int)COUNT_OF(tensor_names); i++) {
        const StoredTensor *tensor = safetensors_find(file, tensor_names[i]);
        if (!tensor || shape_size(&tensor->shape) != checkpoint->parameter_count)
            return STATUS_INVALID;
        TRY(safetensors_read_floats(file, tensor, array_of(checkpoint, i)));
    }
    const char *lines = metadata_get(metadata, "epochs");
    if (!lines || !has_value(metadata, TENSOR_SUM_KEY, tensor_sum(checkpoint).text))
        return STATUS_INVALID;
    TRY(epochs_parse_lines(lines, &checkpoint->epochs));
    TRY(read_regressions(metadata, &checkpoint->epochs));
    checkpoint->scales_targets = has_value(metadata, FORMAT_KEY, FORMAT_WITH_SCALED_TARGETS);
    checkpoint->rounds_first = !metadata_get(metadata, PRECISION_KEY);
    checkpoint->device = read_device(metadata, &checkpoint->epochs);
    return STATUS_OK;
}

Status checkpoint_read(const char *path, Checkpoint *checkpoint)
{
    SCOPED(safetensors_close) Safetensors file;
    Status status = safetensors_open(path, &file);
    if (status != STATUS_OK)
        return status == STATUS_INVALID && file.file.is_open ? damaged(path) : status;
    const Metadata *metadata = &file.metadata;
    const char *format = metadata_get(metadata, FORMAT_KEY);
    if (format && strcmp(format, FORMAT) != 0 && strcmp(format, FORMAT_WITH_SCALED_TARGETS) != 0)
        return FAIL(
            STATUS_INVALID,
            "cannot resume, because %s has format %.16s; use a newer offload, " OR_START_AGAIN,
            path, format);
    if (!format || !has_value(metadata, TEXT_SUM_KEY,
                              hex_text(metadata_checksum(metadata, TEXT_SUM_KEY)).text))
        return damaged(path);
    TRY(check_fingerprint(checkpoint->fingerprint, metadata));
    status = read_state(&file, checkpoint);
    return status == STATUS_INVALID ? damaged(path) : status;
}

#define RESULTS_FILE "results.csv"

Status checkpointer_create(Checkpointer *checkpointer)
{
    const MlpTask *task = checkpointer->task;
    Checkpoint *checkpoint = &checkpointer->checkpoint;
    checkpoint->parameter_count = network_parameter_count(&task->model.network);
    checkpoint->state.parameters = task->model.parameters;
    checkpoint->scales_targets = model_scales_targets(&task->model);
    if (task->train.dataset)
        checkpoint->moment_count = optimizer_moments(&task->settings->training.optimizer);
    for (int i = 0; i < checkpoint->moment_count; i++)
        TRY(ALLOCATE(checkpoint->state.moments[i], checkpoint->parameter_count));
    return STATUS_OK;
}

void checkpointer_free(Checkpointer *checkpointer)
{
    Checkpoint *checkpoint = &checkpointer->checkpoint;
    for (size_t i = 0; i < COUNT_OF(checkpoint->state.moments); i++)
        free(checkpoint->state.moments[i]);
    free(checkpoint->epochs.items);
}

static bool is_written_by_training(const char *name)
{
    return strcmp(name, MODEL_FILE) == 0 || strcmp(name, CHECKPOINT_FILE) == 0 ||
           strcmp(name, RESULTS_FILE) == 0;
}

static bool job_writes(const void *context, const char *name)
{
    const MlpTask *task = context;
    const bool predictions = strcmp(name, PREDICTIONS_ARRAY) == 0 ||
                             (task->model.classifier && strcmp(name, PREDICTIONS_TABLE) == 0);
    return (task->train.dataset && is_written_by_training(name)) ||
           (task->predict.dataset && predictions) ||
           (task->settings->live && strcmp(name, PREDICTIONS_TABLE) == 0);
}

static bool could_have_written(const void *context, const char *name)
{
    (void)context;
    return strcmp(name, OUTPUT_RECORD) == 0 || is_written_by_training(name);
}

static Status check_epochs(const Checkpointer *checkpointer)
{
    const Checkpoint *checkpoint = &checkpointer->checkpoint;
    const uint64_t begun = checkpoint->epochs.count + (checkpoint->progress.steps > 0);
    if (begun <= checkpointer->task->settings->epochs)
        return STATUS_OK;
    error_set(STATUS_INVALID,
              "cannot resume, because mlp.epochs has shrunk: the run has reached epoch %" PRIu64
              "; change it back, " OR_START_AGAIN,
              begun);
    return status_at(STATUS_INVALID, &(Place){.setting = "mlp.epochs"});
}

static Status read_earlier_run(Checkpointer *checkpointer)
{
    const FolderPath path = output_folder_file(checkpointer->folder, CHECKPOINT_FILE);
    checkpointer->resumed = access(path.text, F_OK) == 0;
    if (checkpointer->resumed) {
        TRY(checkpoint_read(path.text, &checkpointer->checkpoint));
        checkpointer->kept_epochs = checkpointer->checkpoint.epochs.count;
        if (checkpointer->checkpoint.rounds_first)
            TRY(mlp_task_round_inputs_first(checkpointer->task));
        if (!checkpointer->checkpoint.scales_targets)
            mlp_task_leave_targets_unscaled(checkpointer->task);
        return check_epochs(checkpointer);
    }
    if (access(output_folder_file(checkpointer->folder, OUTPUT_JOURNAL).text, F_OK) == 0)
        return FAIL(STATUS_INVALID,
                    "cannot resume, because the run in %s is not an mlp job's; choose another "
                    "output folder, " OR_START_AGAIN,
                    output_folder_path(checkpointer->folder));
    return STATUS_OK;
}

static Status check_room(const Checkpointer *checkpointer)
{
    const MlpTask *task = checkpointer->task;
    const Checkpoint *checkpoint = &checkpointer->checkpoint;
    uint64_t floats = task->predict.count * network_outputs(&task->model.network);
    /* The model, and a checkpoint beside the one that it replaces. */
    if (task->train.dataset && !checkpointer->resumed)
        floats += checkpoint->parameter_count * (3 + 2 * (uint64_t)checkpoint->moment_count);
    return check_disk_space(output_folder_path(checkpointer->folder), floats * sizeof(float));
}

Status checkpointer_begin_in_folder(Checkpointer *checkpointer, OutputFolder *folder, bool resume)
{
    checkpointer->folder = folder;
    if (resume)
        TRY(read_earlier_run(checkpointer));
    TRY(check_room(checkpointer));
    const OutputIntent intent = {.inputs = &checkpointer->task->files,
                                 .writes = job_writes,
                                 .could_have_written = could_have_written,
                                 .machine_restarted = true, /* a checkpoint vouches for its files */
                                 .context = checkpointer->task};
    TRY(output_folder_start(folder, &intent, checkpointer->resumed));
    /* Reading it has checked the sums inside it. */
    return checkpointer->resumed && output_folder_lacks_checksum(folder, CHECKPOINT_FILE)
               ? output_folder_vouch_for(folder, CHECKPOINT_FILE)
               : STATUS_OK;
}

Status checkpointer_write(Checkpointer *checkpointer)
{
    TRACE(checkpointer->folder ? "save" : NULL);
    OutputFolder *folder = checkpointer->folder;
    const Checkpoint *checkpoint = &checkpointer->checkpoint;
    if (!folder)
        return STATUS_OK;
    if (checkpointer->abandoned)
        return FAIL(STATUS_STOPPED, "the run was abandoned by its caller");
    /* Only the checkpoint waits for the disk, since the others can be made again from it. */
    SCOPED_FILE file = {0};
    TRY(output_folder_begin_file(folder, CHECKPOINT_FILE, &file));
    TRY(checkpoint_write(checkpoint, &file));
    TRY(output_folder_commit(folder, &file, COMMIT_DURABLY));
    if (!checkpoint->progress.steps) {
        TRY(output_folder_begin_file(folder, MODEL_FILE, &file));
        TRY(model_write(&checkpointer->task->model, checkpoint->epochs.count, &file));
        TRY(output_folder_commit(folder, &file, COMMIT_PLAINLY));
        checkpointer->kept_epochs = checkpoint->epochs.count;
    }
    SCOPED_TEXT table = {0};
    epochs_append_table(&checkpoint->epochs, checkpointer->task, &table);
    return output_folder_write_file(folder, RESULTS_FILE, &table);
}
