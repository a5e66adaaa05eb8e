#include "rounds/outputs.h"

#include "io/npy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_IN_MEMORY (256 * KIB)

struct Output {
    PendingFile file;
    int temporary_fd; /* of a large result that is not saved, or of a part of a saved one; or -1 */
    uint64_t saved_size;
    Mapping mapping;
};

uint64_t room_in_memory(const NamedValue *value)
{
    return round_up(value_bytes(value), sizeof(max_align_t));
}

OutputNeeds output_needs(const TypedFormula *typed)
{
    OutputNeeds needs = {0};
    for (size_t i = 0; i < typed->values.count; i++) {
        const NamedValue *value = typed->values.items[i].value;
        if (value_bytes(value) > LARGEST_IN_MEMORY)
            needs.files++;
        else
            needs.bytes += room_in_memory(value);
        needs.has_temporary_file |=
            value_bytes(value) > LARGEST_IN_MEMORY && typed->values.items[i].saved == SAVED_NOWHERE;
    }
    return needs;
}

void append_saved_name(Text *text, const char *value, MatrixId id)
{
    text_printf(text, "%s_%" PRIu64 "_%" PRIu64 ".npy", value, id.round, id.matrix);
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

bool parse_saved_name(const char *name, size_t *value_length, MatrixId *id)
{
    const char *ending = strrchr(name, '.');
    if (!ending || strcmp(ending, ".npy") != 0)
        return false;
    *value_length = (size_t)(ending - name);
    return take_last_number(name, value_length, &id->matrix) &&
           take_last_number(name, value_length, &id->round);
}

Status mapping_open(Mapping *mapping, const Tensor *array, const void **elements)
{
    const size_t size = array->offset + tensor_bytes(array);
    char *start = mmap(NULL, size, PROT_READ, MAP_SHARED, array->fd, 0);
    if (start == MAP_FAILED)
        return FAIL_ERRNO(STATUS_FAILED, "cannot map %s", array->path);
    *mapping = (Mapping){start, size};
    *elements = start + array->offset;
    return STATUS_OK;
}

void mapping_close(Mapping *mapping)
{
    if (mapping->start)
        munmap(mapping->start, mapping->size);
    *mapping = (Mapping){0};
}

/* Where a link stands under the name, the file that it leads to is the one replaced. */
static Status begin_result_file(const char *path, PendingFile *file)
{
    char *target = realpath(path, NULL);
    const Status status = pending_file_open(file, target ? target : path);
    free(target);
    return status;
}

static Status begin_saved_file(MatrixOutputs *matrix, const TypedFormula *typed, size_t index,
                               OutputFolder *folder, MatrixId id, Tensor *array)
{
    const WantedValue *wanted = &typed->values.items[index];
    PendingFile *file = &matrix->outputs.items[index].file;
    if (wanted->saved == SAVED_AS_RESULT_FILE) {
        TRY(begin_result_file(typed->inputs->settings->result_file, file));
    } else {
        text_clear(&matrix->name);
        append_saved_name(&matrix->name, wanted->value->name, id);
        TRY(text_status(&matrix->name));
        TRY(output_folder_begin_file(folder, text_string(&matrix->name), file));
    }
    TRY(npy_begin(file, wanted->value->dtype, &wanted->value->shape,
                  computation_output_is_fortran(typed->computation, index), array));
    matrix->outputs.items[index].saved_size = array->offset + tensor_bytes(array);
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

static Status open_outputs(MatrixOutputs *matrix, const TypedFormula *typed, OutputFolder *folder,
                           MatrixId id, const char *shared_files)
{
    if (!list_reserve((void *)&matrix->memory.items, &matrix->memory.capacity,
                      output_needs(typed).bytes + 1, 1))
        return FAIL_NO_MEMORY();
    char *memory = matrix->memory.items;
    for (size_t i = 0; i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        const NamedValue *value = wanted->value;
        TRY(LIST_ADD(matrix->outputs, (Output){.temporary_fd = -1}));
        Tensor array;
        if (value_bytes(value) <= LARGEST_IN_MEMORY) {
            array = tensor_in_memory(value->dtype, &value->shape, memory);
            memory += room_in_memory(value);
        } else if (shared_files) {
            TRY(join_file(&matrix->outputs.items[i], value, &shared_files, &array));
        } else if (wanted->saved == SAVED_AS_RESULT_FILE ||
                   (wanted->saved == SAVED_IN_FOLDER && folder)) {
            TRY(begin_saved_file(matrix, typed, i, folder, id, &array));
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
    return open_outputs(matrix, typed, folder, id, NULL);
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
    return open_outputs(matrix, typed, NULL, (MatrixId){0}, text_string(shared_files));
}

static Status report(MatrixOutputs *matrix, const NamedValue *value, size_t index)
{
    const Tensor *array = &matrix->arrays.items[index];
    ReportedValue reported = {value, array->data, array->kind == STORAGE_FILE};
    if (reported.mapped)
        TRY(mapping_open(&matrix->outputs.items[index].mapping, array, &reported.data));
    return LIST_ADD(matrix->reported, reported);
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

Status matrix_outputs_finish(MatrixOutputs *matrix, const TypedFormula *typed, OutputFolder *folder,
                             MatrixId id)
{
    for (size_t i = 0; i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        TRY(end_part(&matrix->outputs.items[i], &matrix->arrays.items[i]));
        if (wanted->reported)
            TRY(report(matrix, wanted->value, i));
        if (wanted->saved == SAVED_NOWHERE)
            continue;
        const Tensor *array = &matrix->arrays.items[i];
        if (array->kind == STORAGE_HOST) {
            Tensor saved;
            TRY(begin_saved_file(matrix, typed, i, folder, id, &saved));
            TRY(file_write_at(saved.fd, saved.path, array->data, tensor_bytes(array),
                              saved.offset));
        }
        PendingFile *file = &matrix->outputs.items[i].file;
        TRY(wanted->saved == SAVED_IN_FOLDER ? output_folder_commit_once(folder, file)
                                             : pending_file_commit(file, true));
    }
    return STATUS_OK;
}

MatrixReport matrix_outputs_report(const MatrixOutputs *matrix, MatrixId id,
                                   const MatchedFiles *files)
{
    return (MatrixReport){.id = id,
                          .values = matrix->reported.items,
                          .value_count = matrix->reported.count,
                          .files = files->items,
                          .file_count = files->count};
}

Status matrix_outputs_record(const MatrixOutputs *matrix, const TypedFormula *typed,
                             MatrixRecord *record)
{
    record->values.count = 0;
    for (size_t i = 0; i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        RecordedValue recorded = {.value = *wanted->value,
                                  .reported = wanted->reported,
                                  .file_size = matrix->outputs.items[i].saved_size};
        if (wanted->value->shape.rank == 0)
            memcpy(&recorded.number, matrix->arrays.items[i].data, value_bytes(wanted->value));
        TRY(LIST_ADD(record->values, recorded));
    }
    return STATUS_OK;
}

void matrix_outputs_close(MatrixOutputs *matrix)
{
    for (size_t i = 0; i < matrix->outputs.count; i++) {
        Output *output = &matrix->outputs.items[i];
        mapping_close(&output->mapping);
        if (output->temporary_fd >= 0)
            close(output->temporary_fd);
        pending_file_discard(&output->file);
    }
    matrix->arrays.count = matrix->outputs.count = matrix->reported.count = 0;
}

void matrix_outputs_free(MatrixOutputs *matrix)
{
    matrix_outputs_close(matrix);
    free(matrix->arrays.items);
    free(matrix->outputs.items);
    free(matrix->reported.items);
    free(matrix->memory.items);
    text_free(&matrix->name);
    *matrix = (MatrixOutputs){0};
}

static void keep_larger(Shape *largest, const Shape *shape)
{
    if (shape->rank > 0 && (largest->rank == 0 || shape_size(shape) > shape_size(largest)))
        *largest = *shape;
}

Shape largest_input_shape(const MatrixInputs *inputs)
{
    Shape largest = {0};
    for (size_t i = 0; i < inputs->count; i++)
        keep_larger(&largest, &inputs->arrays[i].shape);
    return largest;
}

void round_report_note(RoundReport *report, const Shape *shape, int passes)
{
    keep_larger(&report->shape, shape);
    if (passes > report->passes)
        report->passes = passes;
}

Status find_matched_files(const Inputs *inputs, MatrixId id, MatchedFiles *files)
{
    files->count = 0;
    for (size_t i = 0; i < inputs->list.count; i++) {
        const offload_matched_file file = {inputs->list.items[i].given.type.name,
                                           inputs_matched_file(inputs, i, id)};
        if (file.name && !LIST_PUSH(*files, file))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}
