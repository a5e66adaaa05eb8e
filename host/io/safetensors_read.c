/* Jansson and io/json.h share some names, so no file may include both. */
#include "io/safetensors.h"

#include "core/precision.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_HEADER 100000000 /* the format's own limit */
#define LENGTH_SIZE sizeof(uint64_t)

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
    char *text = malloc(*length);
    if (!text)
        return FAIL_NO_MEMORY();
    Status status = file_read_at(bytes->fd, bytes->path, text, *length, LENGTH_SIZE);
    errno = 0; /* Jansson reports most failed allocations as bad syntax, or not at all */
    if (status == STATUS_OK &&
        !(file->header = json_loadb(text, *length, JSON_REJECT_DUPLICATES, NULL)))
        status = errno == ENOMEM ? FAIL_NO_MEMORY() : damaged(file, "its header is not valid JSON");
    free(text);
    return status;
}

static bool unpack_shape(const json_t *sizes, Shape *shape)
{
    if (!json_is_array(sizes) || json_array_size(sizes) > MAX_RANK)
        return false;
    *shape = (Shape){.rank = (int)json_array_size(sizes)};
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *size = json_array_get(sizes, (size_t)axis);
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return false;
        shape->dims[axis] = (uint64_t)json_integer_value(size);
    }
    return shape_is_within_limit(shape);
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
    return LIST_PUSH(file->tensors, tensor) ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status add_metadata(Safetensors *file, json_t *entries)
{
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at)) {
        const char *value = json_string_value(json_object_iter_value(at));
        if (value)
            TRY(metadata_add(&file->metadata, json_object_iter_key(at), value));
    }
    return STATUS_OK;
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
        TRY(strcmp(name, "__metadata__") == 0
                ? add_metadata(file, entry)
                : add_tensor(file, name, entry, LENGTH_SIZE + length));
    }
    return STATUS_OK;
}

void safetensors_close(Safetensors *file)
{
    array_file_close(&file->file);
    json_decref(file->header);
    free(file->tensors.items);
    metadata_free(&file->metadata);
    *file = (Safetensors){0};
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
