#include "rounds/outputs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct Output {
    PendingFile file;
    int temporary_fd; /* of a large result that is not saved, or of a part of a saved one; or -1 */
    bool is_left_out;
};

void append_saved_name(Text *text, const char *value, MatrixId id, SaveFormat format)
{
    text_printf(text, "%s_%" PRIu64 "_%" PRIu64 "%s", value, id.round, id.matrix,
                save_format_ending(format));
}

/* Takes "_NUMBER", without leading zeros, off the end of the first `*length` bytes. */
static bool take_last_number(const char *name, size_t *length, uint64_t *number)
{
    size_t first = *length;
    while (first > 0 && name[first - 1] >= '0' && name[first - 1] <= '9')
        first--;
    const size_t digits = *length - first;
    if (!digits || first < 2 || name[first - 1] != '_' || (digits > 1 && name[first] == '0'))
        return false;
    *number = strtoull(name + first, NULL, 10);
    *length = first - 1;
    return true;
}

bool parse_saved_name(const char *name, SaveFormat format, size_t *value_length, MatrixId *id)
{
    const char *ending = strrchr(name, '.');
    if (!ending || strcmp(ending, save_format_ending(format)) != 0)
        return false;
    *value_length = (size_t)(ending - name);
    return take_last_number(name, value_length, &id->matrix) &&
           take_last_number(name, value_length, &id->round);
}

Status matrix_record_map_saved(MatrixRecord *record, const OutputFolder *folder, SaveFormat format)
{
    for (size_t i = 0; i < record->values.count; i++) {
        RecordedValue *recorded = &record->values.items[i];
        if (!recorded->reported || recorded->value.shape.rank == 0)
            continue;
        SCOPED_TEXT path = {0};
        text_append(&path, output_folder_path(folder));
        append_saved_name(&path, recorded->value.name, record->id, format);
        TRY(text_status(&path));
        SCOPED_FD fd = open(path.data, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path.data);
        TRY(recorded_value_map(recorded, fd, path.data,
                               recorded->file_size - value_bytes(&recorded->value)));
    }
    return STATUS_OK;
}

/* Where a link stands under the name, the file that it leads to is the one replaced. */
static Status begin_result_file(const char *path, PendingFile *file)
{
    char *target = realpath(path, NULL);
    const Status status = pending_file_open(file, target ? target : path);
    free(target);
    return status;
}

/* What stands under the name may have changed during the run. */
static Status commit_result_file(const TypedFormula *typed, PendingFile *file)
{
    const RoundsSettings *settings = typed->inputs->settings;
    TRY(saving_check(file->path, settings->result_format,
                     result_file_key(settings, typed->formula)));
    return pending_file_commit(file, true);
}

static Status begin_saved_file(MatrixOutputs *matrix, size_t index, Tensor *array)
{
    const TypedFormula *typed = matrix->typed;
    const WantedValue *wanted = &typed->values.items[index];
    PendingFile *file = &matrix->outputs.items[index].file;
    const RoundsSettings *settings = typed->inputs->settings;
    const SaveFormat format = saved_format(settings, wanted->saved);
    const char *key = wanted->value->name;
    if (wanted->saved == SAVED_AS_RESULT_FILE) {
        key = result_file_key(settings, typed->formula);
        TRY(begin_result_file(settings->result_file, file));
    } else {
        text_clear(&matrix->name);
        append_saved_name(&matrix->name, key, matrix->record.id, format);
        TRY(text_status(&matrix->name));
        TRY(output_folder_begin_file(matrix->folder, text_string(&matrix->name), file));
    }
    TRY(saving_begin(file, format, key, wanted->value->dtype, &wanted->value->shape,
                     computation_output_is_fortran(typed->computation, index), array));
    matrix->record.values.items[index].file_size = array->offset + tensor_bytes(array);
    return STATUS_OK;
}

static Status begin_temporary_file(Output *output, const NamedValue *value, Tensor *array)
{
    TRY(file_open_temporary(NULL, &output->temporary_fd));
    *array = (Tensor){.kind = STORAGE_FILE,
                      .dtype = value->dtype,
                      .shape = value->shape,
                      .fd = output->temporary_fd,
                      .path = "a large result's temporary file (TMPDIR sets its folder)"};
    if (ftruncate(array->fd, (off_t)tensor_bytes(array)) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", array->path);
    return STATUS_OK;
}

/* Parts meet inside pages. Linux's NFS client reads such a page in for a descriptor that may read,
 * and later sends all of it back, over what the neighbour wrote. So none of them may read. */
static Status open_for_part(Output *output, const char *path, Tensor *array)
{
    array->fd = output->temporary_fd = open(path, O_WRONLY | O_CLOEXEC);
    return array->fd < 0 ? FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path) : STATUS_OK;
}

/* `shared_files` has, for each file, the offset of its elements and then its path. */
static Status join_file(Output *output, const NamedValue *value, const char **shared_files,
                        Tensor *array)
{
    *array = (Tensor){.kind = STORAGE_FILE, .dtype = value->dtype, .shape = value->shape};
    memcpy(&array->offset, *shared_files, sizeof array->offset);
    array->path = *shared_files + sizeof array->offset;
    *shared_files = array->path + strlen(array->path) + 1;
    if (open_for_part(output, array->path, array) == STATUS_OK)
        return STATUS_OK;
    return FAIL(STATUS_FAILED, "%s; save on a file system that every rank shares",
                error_last()->message);
}

static bool is_due(const TypedFormula *typed, const WantedValue *wanted, MatrixId id)
{
    return wanted->reported || wanted->saved == SAVED_AS_RESULT_FILE ||
           (wanted->saved == SAVED_IN_FOLDER && rounds_save_is_due(typed->inputs->settings, id));
}

static Status open_outputs(MatrixOutputs *matrix, const TypedFormula *typed, OutputFolder *folder,
                           MatrixId id, const char *shared_files, bool only_due)
{
    matrix->typed = typed;
    matrix->folder = folder;
    matrix->record.id = id;
    if (!list_reserve((void *)&matrix->memory.items, &matrix->memory.capacity,
                      typed->memory_bytes + 1, 1))
        return FAIL_NO_MEMORY();
    char *memory = matrix->memory.items;
    for (size_t i = 0; i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        const NamedValue *value = wanted->value;
        const bool is_left_out = only_due && !is_due(typed, wanted, id);
        TRY(LIST_ADD(matrix->outputs, (Output){.temporary_fd = -1, .is_left_out = is_left_out}));
        TRY(LIST_ADD(matrix->record.values, (RecordedValue){*value, .reported = wanted->reported}));
        Tensor array;
        if (is_left_out) {
            array = tensor_in_memory(value->dtype, &value->shape, NULL);
        } else if (value_bytes(value) <= LARGEST_IN_MEMORY) {
            array = tensor_in_memory(value->dtype, &value->shape, memory);
            memory += room_in_memory(value);
        } else if (shared_files) {
            TRY(join_file(&matrix->outputs.items[i], value, &shared_files, &array));
        } else if (wanted->saved == SAVED_AS_RESULT_FILE ||
                   (wanted->saved == SAVED_IN_FOLDER && folder)) {
            TRY(begin_saved_file(matrix, i, &array));
        } else {
            TRY(begin_temporary_file(&matrix->outputs.items[i], value, &array));
        }
        tensor_set_dense(&array, computation_output_is_fortran(typed->computation, i));
        TRY(LIST_ADD(matrix->arrays, array));
    }
    return STATUS_OK;
}

Status matrix_outputs_open(MatrixOutputs *matrix, const TypedFormula *typed, OutputFolder *folder,
                           MatrixId id)
{
    return open_outputs(matrix, typed, folder, id, NULL, false);
}

Status matrix_outputs_open_due(MatrixOutputs *matrix, const TypedFormula *typed,
                               OutputFolder *folder, MatrixId id)
{
    return open_outputs(matrix, typed, folder, id, NULL, true);
}

bool matrix_outputs_has(const MatrixOutputs *matrix, size_t index)
{
    return !matrix->outputs.items[index].is_left_out;
}

Status matrix_outputs_share(MatrixOutputs *matrix, Text *shared_files)
{
    for (size_t i = 0; i < matrix->arrays.count; i++) {
        Tensor *array = &matrix->arrays.items[i];
        PendingFile *file = &matrix->outputs.items[i].file;
        if (array->kind != STORAGE_FILE)
            continue;
        TRY(pending_file_reveal(file));
        /* The header's page would be sent back whole too, if it stayed in the cache. */
        posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);
        TRY(open_for_part(&matrix->outputs.items[i], file->hidden_path, array));
        text_append_bytes(shared_files, &array->offset, sizeof array->offset);
        text_append_bytes(shared_files, file->hidden_path, strlen(file->hidden_path) + 1);
    }
    return text_status(shared_files);
}

Status matrix_outputs_join(MatrixOutputs *matrix, const TypedFormula *typed,
                           const Text *shared_files)
{
    return open_outputs(matrix, typed, NULL, (MatrixId){0}, text_string(shared_files), false);
}

/* The first part of a split matrix goes back to the descriptor that can read. */
static Status end_part(Output *output, Tensor *array)
{
    if (!output->file.path || output->temporary_fd < 0)
        return STATUS_OK;
    const int fd = output->temporary_fd;
    output->temporary_fd = -1;
    array->fd = output->file.fd;
    return close(fd) == 0 ? STATUS_OK : FAIL_ERRNO(STATUS_FAILED, "cannot write %s", array->path);
}

static Status finish_output(MatrixOutputs *matrix, size_t index)
{
    Output *output = &matrix->outputs.items[index];
    Tensor *array = &matrix->arrays.items[index];
    RecordedValue *recorded = &matrix->record.values.items[index];
    TRY(end_part(output, array));
    if (array->shape.rank == 0)
        memcpy(&recorded->number, array->data, dtype_size(array->dtype));
    else if (array->kind == STORAGE_HOST)
        recorded->elements = array->data;
    else if (recorded->reported)
        TRY(recorded_value_map(recorded, array->fd, array->path, array->offset));
    const SavedAs saved = matrix->typed->values.items[index].saved;
    if (saved == SAVED_NOWHERE)
        return STATUS_OK;
    if (array->kind == STORAGE_HOST) {
        Tensor file;
        TRY(begin_saved_file(matrix, index, &file));
        TRY(file_write_at(file.fd, file.path, array->data, tensor_bytes(array), file.offset));
    }
    return saved == SAVED_IN_FOLDER
               ? output_folder_commit(matrix->folder, &output->file, COMMIT_ONCE)
               : commit_result_file(matrix->typed, &output->file);
}

Status matrix_outputs_finish(MatrixOutputs *matrix, const MatrixInputs *inputs)
{
    const TypedFormula *typed = matrix->typed;
    TRY(matrix_inputs_verify(inputs));
    TRY(matrix_inputs_check_crcs(inputs, typed->inputs->settings->poll));
    MatrixRecord *record = &matrix->record;
    record->passes = computation_passes(typed->computation);
    record->input_bytes = typed->cost.input_bytes;
    record->shape = typed->shape;
    for (size_t i = 0; i < inputs->stamps.count; i++)
        TRY(LIST_ADD(record->stamps, inputs->stamps.items[i]));
    for (size_t i = 0; i < typed->values.count; i++)
        TRY(matrix_outputs_has(matrix, i) ? finish_output(matrix, i) : STATUS_OK);
    record->values.count = 0;
    for (size_t i = 0; i < typed->values.count; i++) {
        if (matrix_outputs_has(matrix, i))
            record->values.items[record->values.count++] = record->values.items[i];
    }
    return STATUS_OK;
}

void matrix_outputs_close(MatrixOutputs *matrix)
{
    matrix_record_clear(&matrix->record);
    for (size_t i = 0; i < matrix->outputs.count; i++) {
        close_if_open(&matrix->outputs.items[i].temporary_fd);
        pending_file_discard(&matrix->outputs.items[i].file);
    }
    matrix->arrays.count = matrix->outputs.count = 0;
}

void matrix_outputs_free(MatrixOutputs *matrix)
{
    matrix_outputs_close(matrix);
    free(matrix->arrays.items);
    free(matrix->outputs.items);
    matrix_record_free(&matrix->record);
    free(matrix->memory.items);
    text_free(&matrix->name);
}
