/* Arrays that the library holds for the caller. */
#include "api/handles.h"

#include "io/chunked.h"
#include "io/crc_check.h"
#include "io/file_parts.h"
#include "job/input.h"
#include "job/job.h"

#include <stdlib.h>
#include <string.h>

Status data_open_file(offload_data *data, const char *path, const char *settings, Poll poll,
                      ArrayFileSpec *spec)
{
    spec->column_names = &data->columns;
    spec->notice = &data->notice;
    SCOPED_SETTING *root = NULL;
    spec->is_stack = after_stack_prefix(path) != NULL;
    TRY(read_path_suffix("", spec->is_stack ? after_stack_prefix(path) : path, spec, &data->path));
    spec->path = data->path;
    if (settings) {
        TRY(setting_create_root(&root));
        TRY(parse_override(root, "input", settings));
    }
    Status status = root ? read_file_settings(setting_member(root, "input"), spec) : STATUS_OK;
    if (status == STATUS_OK)
        status = array_file_open(spec, poll, &data->file);
    data->array = data->file.array;
    if (status == STATUS_OK)
        status = file_parts_survey(&data->file, spec, poll);
    free((void *)spec->csv.columns.items);
    return status;
}

offload_status data_hand_over(Status status, offload_data *made, offload_data **data)
{
    if (status == STATUS_OK) {
        made->form = public_form(&(NamedValue){NULL, made->array.dtype, made->array.shape});
        *data = made;
    } else {
        offload_data_free(made);
    }
    return public_status(status);
}

offload_status offload_data_open(offload_device *device, const char *path, offload_data **data)
{
    DEFAULT_FLOAT_MODE;
    return offload_data_open_with(device, path, NULL, data);
}

offload_status offload_data_open_with(offload_device *device, const char *path,
                                      const char *settings, offload_data **data)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(data);
    REQUIRE(path);
    offload_data *made = calloc(1, sizeof *made);
    return data_hand_over(
        made ? data_open_file(made, path, settings, device_handle_poll(device), &(ArrayFileSpec){0})
             : FAIL_NO_MEMORY(),
        made, data);
}

static bool is_read_in_place(const offload_data *data)
{
    return data->file.is_open && S_ISREG(data->file.named.st_mode) &&
           data->array.kind != STORAGE_HOST && data->array.fd == data->file.source_fd;
}

static bool are_of_one_version(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

Status data_begin_reading(offload_data *data)
{
    if (!data || data->defers_checks || !is_read_in_place(data))
        return STATUS_OK;
    if (fstat(data->array.fd, &data->before) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", data->path);
    /* Its reader remembers where the chunks lay. */
    if (data->array.kind == STORAGE_CHUNKED &&
        !are_of_one_version(&data->before, &data->file.named))
        return FAIL(STATUS_FAILED, "%s has changed since it was opened; open it again", data->path);
    return change_watch_begin(&data->watch, data->array.fd, data->path, &data->before);
}

Status data_end_reading(offload_data *data, Poll poll)
{
    if (!data || data->defers_checks)
        return STATUS_OK;
    if (data->file.is_open)
        TRY(file_parts_verify(&data->file));
    if (!is_read_in_place(data))
        return STATUS_OK;
    struct stat now;
    const char *change = "changed";
    if (fstat(data->array.fd, &now) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", data->path);
    if (are_of_one_version(&now, &data->before))
        TRY(change_watch_check(&data->watch, data->array.fd, data->path, &change));
    if (change)
        return FAIL(STATUS_FAILED, "%s was %s while it was read; leave it alone during the call",
                    data->path, change);
    return crc_check_finish(data->array.crc_check, STATUS_INVALID, poll);
}

offload_status offload_data_begin_reading(offload_data *data)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(data);
    const Status status = data_begin_reading(data);
    data->defers_checks = status == STATUS_OK;
    return public_status(status);
}

offload_status offload_data_end_reading(offload_device *device, offload_data *data)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(data);
    if (!data->defers_checks)
        return public_status(FAIL(STATUS_INVALID, "call offload_data_begin_reading first"));
    data->defers_checks = false;
    return public_status(data_end_reading(data, device_handle_poll(device)));
}

static Status write_kept(const offload_data *data, Tensor from, const void *elements)
{
    from.data = (void *)elements;
    from.kept = NULL;
    TRY(data_check_kept(data, data->device, data->path));
    TRY(device_handle_enter(data->device));
    return device_handle_leave(data->device, kept_write(data->kept, &from));
}

static Status keep(offload_data *data, offload_device *device, const offload_array *form,
                   const void *elements)
{
    Tensor given;
    TRY(tensor_of_form(form, &given));
    data->device = device_handle_hold(device);
    TRY(kept_create(device->executor, given.dtype, &given.shape, &data->kept));
    data->array = *kept_array(data->kept);
    return elements ? write_kept(data, given, elements) : STATUS_OK;
}

offload_status offload_data_keep(offload_device *device, const offload_array *form,
                                 const void *elements, offload_data **data)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(data);
    REQUIRE(device);
    REQUIRE(form);
    offload_data *made = calloc(1, sizeof *made);
    return data_hand_over(made ? keep(made, device, form, elements) : FAIL_NO_MEMORY(), made, data);
}

Status data_check_kept(const offload_data *data, const offload_device *device, const char *name)
{
    if (!data->kept)
        return FAIL(STATUS_INVALID,
                    "%s is a file, which only formulas and products read; use offload_data_keep",
                    name);
    if (data->device != device)
        return FAIL(STATUS_INVALID,
                    "%s is kept on another device; read it, and keep it on this one", name);
    return STATUS_OK;
}

Status data_as_matrix(const offload_data *data, const offload_device *device, const char *name,
                      const Shape *shape, Tensor *matrix)
{
    TRY(data_check_kept(data, device, name));
    const Shape held = shape_without_ones(&data->array.shape), wanted = shape_without_ones(shape);
    if (!shape_equal(&held, &wanted))
        return FAIL(STATUS_INVALID, "%s has the shape %s; it must be %s", name,
                    shape_text(&data->array.shape).text, shape_text(shape).text);
    *matrix = tensor_in_memory(data->array.dtype, shape, data->array.data);
    matrix->path = name;
    matrix->kept = data->kept;
    return STATUS_OK;
}

offload_status offload_data_write(offload_data *data, const void *elements)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(data);
    REQUIRE(elements);
    return public_status(write_kept(data, data->array, elements));
}

static Status read_kept(const offload_data *data, void *elements)
{
    TRY(data_check_kept(data, data->device, data->path));
    TRY(device_handle_enter(data->device));
    const Status status = kept_fetch(data->kept, &(RunCounters){0});
    if (status == STATUS_OK)
        memcpy(elements, data->array.data, tensor_bytes(&data->array));
    return device_handle_leave(data->device, status);
}

offload_status offload_data_read(offload_data *data, void *elements)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(data);
    REQUIRE(elements);
    return public_status(read_kept(data, elements));
}

void offload_data_free(offload_data *data)
{
    if (!data)
        return;
    if (!device_handle_is_torn(data->device))
        kept_free(data->kept);
    device_handle_release(data->device);
    if (data->has_reader)
        chunked_close(data->array.chunked);
    array_file_close(&data->file);
    names_free(&data->columns);
    text_free(&data->notice);
    free(data->path);
    free(data);
}

const offload_array *offload_data_form(const offload_data *data)
{
    return data ? &data->form : NULL;
}

const int64_t *offload_data_strides(const offload_data *data)
{
    if (!data)
        return NULL;
    const Tensor *array = &data->array, dense = tensor_in_memory(array->dtype, &array->shape, NULL);
    const size_t bytes = (size_t)array->shape.rank * sizeof *array->strides;
    return memcmp(array->strides, dense.strides, bytes) != 0 ? array->strides : NULL;
}

const char *offload_data_notice(const offload_data *data)
{
    return data && data->notice.length ? data->notice.data : NULL;
}

const char *offload_data_column(const offload_data *data, size_t index)
{
    return data && index < data->columns.count ? data->columns.items[index] : NULL;
}
