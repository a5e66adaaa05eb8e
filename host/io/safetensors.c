/* Jansson and io/json.h share some names, so no file may include both. */
#include "io/safetensors.h"

#include "core/precision.h"
#include "io/decoder.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define LONGEST_HEADER 100000000 /* the format's own limit */
#define LENGTH_SIZE sizeof(uint64_t)
#define METADATA_KEY "__metadata__"

Status metadata_add(Metadata *metadata, const char *key, const char *value)
{
    SCOPED_TEXT utf8 = {0};
    Undecoded bytes = {value, strlen(value)};
    SCOPED(decoder_close) Decoder decoder = {0};
    /* A file's name can be any bytes. JSON must be UTF-8, and then has a character for each. */
    if (!is_utf8(value))
        TRY(decoder_open(value, "ISO-8859-1", &bytes, &decoder));
    TRY(decoder_run(&decoder, &bytes, true, &utf8));
    if (!metadata->entries)
        metadata->entries = json_object();
    return json_object_set_new(metadata->entries, key, json_string(utf8.data)) == 0
               ? STATUS_OK
               : FAIL_NO_MEMORY();
}

Status metadata_add_text(Metadata *metadata, const char *key, const Text *value)
{
    TRY(text_status(value));
    return metadata_add(metadata, key, text_string(value));
}

const char *metadata_get(const Metadata *metadata, const char *key)
{
    return json_string_value(json_object_get(metadata->entries, key));
}

uint64_t metadata_checksum(const Metadata *metadata, const char *left_out)
{
    uint64_t sum = 0;
    json_t *entries = metadata->entries;
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at)) {
        const char *key = json_object_iter_key(at), *value = metadata_get(metadata, key);
        if (value && strcmp(key, left_out) != 0)
            sum += XXH64(value, strlen(value), XXH64(key, strlen(key), 0));
    }
    return sum;
}

void metadata_free(Metadata *metadata)
{
    json_decref(metadata->entries);
}

static Status damaged(const Safetensors *file, const char *how)
{
    return FAIL(STATUS_INVALID, "%s is damaged (%s); copy or save it again", file->file.array.path,
                how);
}

static Status refuse_other_format(const char *path, const char *start)
{
    const char *what = "not a safetensors file; save the weights with safetensors.torch.save_file";
    if (string_starts_with(start, "version https://git-lfs"))
        what = "a Git LFS pointer; fetch the real file with git lfs pull";
    else if (strncmp(start, "PK\3\4", 4) == 0 || strncmp(start, "\x80\2", 2) == 0)
        what = "a ZIP archive or a pickle, as torch.save writes; load it in Python, and save it "
               "with safetensors.torch.save_file(model.state_dict(), path)";
    return FAIL(STATUS_INVALID, "%s is %s", path, what);
}

static Status parse_header(Safetensors *file, uint64_t *length)
{
    const Tensor *bytes = &file->file.array;
    const uint64_t size = (uint64_t)file->file.source.st_size;
    char start[32] = "";
    TRY(file_read_at(bytes->fd, bytes->path, start, min_u64(size, sizeof start - 1), 0));
    memcpy(length, start, LENGTH_SIZE);
    if (start[LENGTH_SIZE] != '{' || *length == 0 || *length > max_u64(LONGEST_HEADER, size))
        return refuse_other_format(bytes->path, start);
    if (*length > LONGEST_HEADER)
        return damaged(file, "its header is over the format's limit of 100 MB");
    if (*length > size - LENGTH_SIZE)
        return damaged(file, "it is truncated in its header");
    SCOPED_MEMORY char *text = NULL;
    TRY(ALLOCATE(text, *length));
    TRY(file_read_at(bytes->fd, bytes->path, text, *length, LENGTH_SIZE));
    errno = 0; /* Jansson reports most failed allocations as bad syntax, or not at all */
    if ((file->header = json_loadb(text, *length, JSON_REJECT_DUPLICATES, NULL)))
        return STATUS_OK;
    return errno == ENOMEM ? FAIL_NO_MEMORY() : damaged(file, "its header is not valid JSON");
}

static bool unpack_shape(const json_t *sizes, Shape *shape)
{
    *shape = (Shape){.rank = (int)json_array_size(sizes)};
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *size = json_array_get(sizes, (size_t)axis);
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return false;
        shape->dims[axis] = (uint64_t)json_integer_value(size);
    }
    return json_is_array(sizes) && shape_is_within_limit(shape);
}

static Status add_tensor(Safetensors *file, const char *name, json_t *entry, uint64_t data_offset)
{
    StoredTensor tensor = {.name = name};
    json_t *sizes;
    json_int_t begin, end;
    errno = 0;
    const int unpacked = json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &tensor.dtype, "shape",
                                     &sizes, "data_offsets", &begin, &end);
    if (unpacked != 0 && errno == ENOMEM)
        return FAIL_NO_MEMORY();
    if (unpacked == 0 && json_array_size(sizes) > MAX_RANK)
        return FAIL(STATUS_INVALID,
                    "%s has a tensor of more than %d dimensions; save it without that one",
                    file->file.array.path, MAX_RANK);
    if (unpacked != 0 || !unpack_shape(sizes, &tensor.shape) || begin < 0 || end < begin)
        return damaged(file, "a tensor has no valid dtype, shape or data_offsets");
    if ((uint64_t)end > (uint64_t)file->file.source.st_size - data_offset)
        return damaged(file, "it is truncated");
    tensor.offset = data_offset + (uint64_t)begin;
    tensor.bytes = (uint64_t)(end - begin);
    return LIST_ADD(file->tensors, tensor);
}

Status safetensors_open(const char *path, Safetensors *file)
{
    *file = (Safetensors){0};
    uint64_t length;
    TRY(array_file_open_bytes(path, &file->file));
    TRY(parse_header(file, &length));
    json_t *header = file->header;
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        const char *name = json_object_iter_key(at);
        json_t *entry = json_object_iter_value(at);
        if (strcmp(name, METADATA_KEY) == 0)
            file->metadata.entries = json_incref(entry);
        else
            TRY(add_tensor(file, name, entry, LENGTH_SIZE + length));
    }
    return STATUS_OK;
}

void safetensors_close(Safetensors *file)
{
    array_file_close(&file->file);
    json_decref(file->header);
    free(file->tensors.items);
    metadata_free(&file->metadata);
}

const StoredTensor *safetensors_find(const Safetensors *file, const char *name)
{
    for (size_t i = 0; i < file->tensors.count; i++) {
        if (strcmp(file->tensors.items[i].name, name) == 0)
            return &file->tensors.items[i];
    }
    return NULL;
}

/* 0 for a type that is not read. */
static size_t float_size(const char *dtype)
{
    if (strcmp(dtype, "F16") == 0 || strcmp(dtype, "BF16") == 0)
        return 2;
    return strcmp(dtype, "F32") == 0 ? 4 : strcmp(dtype, "F64") == 0 ? 8 : 0;
}

Status safetensors_check_floats(const Safetensors *file, const StoredTensor *tensor)
{
    if (!float_size(tensor->dtype))
        return FAIL(STATUS_INVALID,
                    "in %s, the tensor \"%.80s\" is %.16s; save it as F16, BF16, F32 or F64",
                    file->file.array.path, tensor->name, tensor->dtype);
    if (tensor->bytes != shape_size(&tensor->shape) * float_size(tensor->dtype))
        return damaged(file, "a tensor's shape does not fit its data_offsets");
    return STATUS_OK;
}

Status safetensors_read_floats(const Safetensors *file, const StoredTensor *tensor, float *to)
{
    enum { PIECE = 2048 };
    TRY(safetensors_check_floats(file, tensor));
    const Tensor *bytes = &file->file.array;
    const size_t size = float_size(tensor->dtype);
    if (size == sizeof *to)
        return file_read_at(bytes->fd, bytes->path, to, tensor->bytes, tensor->offset);
    union {
        double doubles[PIECE];
        uint16_t halves[PIECE];
    } piece;
    for (uint64_t done = 0, total = shape_size(&tensor->shape); done < total; done += PIECE) {
        const size_t count = min_u64(PIECE, total - done);
        TRY(file_read_at(bytes->fd, bytes->path, &piece, count * size,
                         tensor->offset + done * size));
        if (size == sizeof(uint16_t))
            precision_widen(*tensor->dtype == 'B' ? PRECISION_BF16 : PRECISION_FP16, to + done,
                            piece.halves, count);
        for (size_t i = 0; size == sizeof(double) && i < count; i++)
            to[done + i] = (float)piece.doubles[i];
    }
    return STATUS_OK;
}

/* Jansson overlooks some failures of its writer, which a Text remembers. */
static int append_json(const char *bytes, size_t length, void *text)
{
    text_append_bytes(text, bytes, length);
    return 0;
}

static uint64_t bytes_of(const FloatTensor *tensor)
{
    return shape_size(&tensor->shape) * sizeof *tensor->data;
}

Status safetensors_write(const PendingFile *file, const Metadata *metadata,
                         const FloatTensor *tensors, size_t count)
{
    SCOPED_TEXT header = {0};
    text_append(&header, "{\"" METADATA_KEY "\": ");
    if (json_dump_callback(metadata->entries, append_json, &header, JSON_PRESERVE_ORDER) != 0)
        return FAIL_NO_MEMORY();
    uint64_t offset = 0;
    for (size_t i = 0; i < count; offset += bytes_of(&tensors[i++])) {
        text_printf(&header, ", \"%s\": {\"dtype\": \"F32\", \"shape\": [", tensors[i].name);
        for (int axis = 0; axis < tensors[i].shape.rank; axis++)
            text_printf(&header, "%s%" PRIu64, axis ? ", " : "", tensors[i].shape.dims[axis]);
        text_printf(&header, "], \"data_offsets\": [%" PRIu64 ", %" PRIu64 "]}", offset,
                    offset + bytes_of(&tensors[i]));
    }
    /* One blank or more after it aligns the data. */
    const uint64_t length = round_up(header.length + strlen("} "), LENGTH_SIZE);
    text_printf(&header, "%-*s", (int)(length - header.length), "}");
    TRY(text_status(&header));
    TRY(file_write_at(file->fd, file->path, &length, LENGTH_SIZE, 0));
    TRY(file_write_at(file->fd, file->path, header.data, length, LENGTH_SIZE));
    offset = LENGTH_SIZE + length;
    for (size_t i = 0; i < count; offset += bytes_of(&tensors[i++]))
        TRY(file_write_at(file->fd, file->path, tensors[i].data, bytes_of(&tensors[i]), offset));
    return STATUS_OK;
}
