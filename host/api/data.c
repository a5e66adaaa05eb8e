/* Arrays that the library holds for the caller. */
#include "api/handles.h"

#include <stdlib.h>
#include <string.h>

static Status open_file(offload_data *data, const char *path, Poll poll)
{
    ArrayFileSpec spec = {0};
    spec.path = data->path = strndup(path, array_path_split(path, &spec.key));
    if (!spec.path)
        return FAIL_NO_MEMORY();
    TRY(array_file_open(&spec, poll, &data->file));
    data->array = data->file.array;
    return STATUS_OK;
}

static offload_status hand_over(Status status, offload_data *made, offload_data **data)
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
    REQUIRE(data);
    *data = NULL;
    REQUIRE(path);
    offload_data *made = calloc(1, sizeof *made);
    return hand_over(made ? open_file(made, path, device_handle_poll(device)) : FAIL_NO_MEMORY(),
                     made, data);
}

void offload_data_free(offload_data *data)
{
    if (!data)
        return;
    array_file_close(&data->file);
    free(data->path);
    free(data);
}

const offload_array *offload_data_form(const offload_data *data)
{
    return data ? &data->form : NULL;
}
