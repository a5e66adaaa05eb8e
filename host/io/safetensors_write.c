#include "io/safetensors.h"

#include "io/decoder.h"
#include "io/json.h"

#include <stdlib.h>
#include <string.h>

Status metadata_add(Metadata *metadata, const char *key, const char *value)
{
    Text utf8 = {0};
    Undecoded bytes = {value, strlen(value)};
    Decoder decoder = {0};
    /* A file's name can be any bytes. JSON must be UTF-8, and then has a character for each. */
    if (!is_utf8(value))
        TRY(decoder_open(value, "ISO-8859-1", &bytes, &decoder));
    const Status status = decoder_run(&decoder, &bytes, true, &utf8);
    decoder_close(&decoder);
    const MetadataEntry entry = {strdup(key), utf8.data};
    if (entry.key && status == STATUS_OK && LIST_PUSH(*metadata, entry))
        return STATUS_OK;
    free(entry.key);
    free(entry.value);
    return FAIL_NO_MEMORY();
}

Status metadata_add_text(Metadata *metadata, const char *key, Text *value)
{
    SCOPED_TEXT taken = *value;
    *value = (Text){0};
    TRY(text_status(&taken));
    return metadata_add(metadata, key, text_string(&taken));
}

const char *metadata_get(const Metadata *metadata, const char *key)
{
    for (size_t i = 0; i < metadata->count; i++) {
        if (strcmp(metadata->items[i].key, key) == 0)
            return metadata->items[i].value;
    }
    return NULL;
}

void metadata_free(Metadata *metadata)
{
    for (size_t i = 0; i < metadata->count; i++) {
        free(metadata->items[i].key);
        free(metadata->items[i].value);
    }
    free(metadata->items);
    *metadata = (Metadata){0};
}

static uint64_t bytes_of(const FloatTensor *tensor)
{
    return shape_size(&tensor->shape) * sizeof *tensor->data;
}

static void write_entry(JsonWriter *json, const FloatTensor *tensor, uint64_t offset)
{
    json_open(json_key(json, tensor->name), '{');
    json_put_string(json_key(json, "dtype"), "F32");
    json_open(json_key(json, "shape"), '[');
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        json_put_integer(json, (int64_t)tensor->shape.dims[axis]);
    json_close(json, ']');
    json_open(json_key(json, "data_offsets"), '[');
    json_put_integer(json, (int64_t)offset);
    json_put_integer(json, (int64_t)(offset + bytes_of(tensor)));
    json_close(json, ']');
    json_close(json, '}');
}

/* With its length before it, and blanks after it that align the data. */
static Status make_header(const Metadata *metadata, const FloatTensor *tensors, size_t count,
                          Text *header)
{
    uint64_t length = 0, offset = 0;
    text_append_bytes(header, &length, sizeof length);
    JsonWriter json = json_into_text(header);
    json_open(&json, '{');
    json_open(json_key(&json, "__metadata__"), '{');
    for (size_t i = 0; i < metadata->count; i++)
        json_put_string(json_key(&json, metadata->items[i].key), metadata->items[i].value);
    json_close(&json, '}');
    for (size_t i = 0; i < count; offset += bytes_of(&tensors[i++]))
        write_entry(&json, &tensors[i], offset);
    json_close(&json, '}');
    json_finish(&json);
    TRY(text_status(header));
    header->data[header->length - 1] = ' '; /* in place of the line's end */
    text_append_bytes(header, "       ", round_up(header->length, sizeof length) - header->length);
    length = header->length - sizeof length;
    memcpy(header->data, &length, sizeof length);
    return text_status(header);
}

Status safetensors_write(const PendingFile *file, const Metadata *metadata,
                         const FloatTensor *tensors, size_t count)
{
    SCOPED_TEXT header = {0};
    TRY(make_header(metadata, tensors, count, &header));
    TRY(file_write_at(file->fd, file->path, header.data, header.length, 0));
    uint64_t offset = header.length;
    for (size_t i = 0; i < count; offset += bytes_of(&tensors[i++]))
        TRY(file_write_at(file->fd, file->path, tensors[i].data, bytes_of(&tensors[i]), offset));
    return STATUS_OK;
}
