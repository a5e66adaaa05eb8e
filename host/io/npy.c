/* A .npy header is a magic string, a version, a length, and a Python dict. */
#include "io/npy.h"

#include "io/formats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_LENGTH = sizeof magic - 1, LONGEST_WORD = 32 };

/* Where the dict starts. */
static size_t preamble_size(const char *header)
{
    return MAGIC_LENGTH + 2 + (header[MAGIC_LENGTH] == 1 ? 2 : 4);
}

bool npy_could_start(const char *start, size_t available)
{
    return memcmp(start, magic, min_u64(available, MAGIC_LENGTH)) == 0;
}

Status npy_header_size(const char *path, const char *start, size_t available, uint64_t *size)
{
    if (available == 0 || !npy_could_start(start, available))
        return FAIL(STATUS_INVALID, "%s is not a .npy file; save the array with numpy.save", path);
    if (available < NPY_PREAMBLE)
        return FAIL(STATUS_INVALID, "%s is truncated in its header; copy or save it again", path);
    const unsigned char *version = (const unsigned char *)start + MAGIC_LENGTH;
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return FAIL(STATUS_INVALID,
                    "%s has .npy format version %d.%d; save it as version 1.0, 2.0 or 3.0", path,
                    version[0], version[1]);
    const uint64_t length = little_endian(version + 2, preamble_size(start) - MAGIC_LENGTH - 2);
    if (length > NPY_MAX_HEADER)
        return FAIL(STATUS_INVALID,
                    "%s claims a header of %" PRIu64 " bytes, over the limit of 1 MiB; "
                    "save it again with numpy.save",
                    path, length);
    *size = preamble_size(start) + length;
    return STATUS_OK;
}

typedef struct {
    const char *path, *at, *end;
} Cursor;

static Status damaged(const Cursor *cursor, const char *how)
{
    return FAIL(STATUS_INVALID, "%s has a damaged .npy header (%s); save it again with numpy.save",
                cursor->path, how);
}

static void skip_blanks(Cursor *cursor)
{
    while (cursor->at < cursor->end && *cursor->at && strchr(" \t\r\n", *cursor->at))
        cursor->at++;
}

static bool take(Cursor *cursor, const char *token)
{
    skip_blanks(cursor);
    const size_t length = strlen(token);
    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, token, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static bool take_string(Cursor *cursor, char word[LONGEST_WORD])
{
    take(cursor, "u"); /* Python 2 */
    if (!take(cursor, "'") && !take(cursor, "\""))
        return false;
    const char *close = memchr(cursor->at, cursor->at[-1], (size_t)(cursor->end - cursor->at));
    if (!close || close - cursor->at >= LONGEST_WORD)
        return false;
    size_t length = 0;
    for (; cursor->at < close; cursor->at++) {
        if (*cursor->at < ' ' || *cursor->at > '~')
            return false;
        word[length++] = *cursor->at;
    }
    word[length] = '\0';
    cursor->at++;
    return true;
}

/* Saturates, which the limits on sizes then refuse. */
static bool take_count(Cursor *cursor, uint64_t *count)
{
    skip_blanks(cursor);
    const char *first = cursor->at;
    for (*count = 0; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';)
        *count = min_u64(*count * 10 + (uint64_t)(*cursor->at++ - '0'), MAX_ELEMENTS + 1);
    return cursor->at > first;
}

static const char *why_unsupported(char kind)
{
    switch (kind) {
    case 'O': return "an object array; convert it to numbers with astype(float)";
    case 'V':
        return "untyped (void) data, which is how bfloat16 is saved; convert it with "
               "astype(float32) before saving";
    case 'S':
    case 'a':
    case 'U': return "an array of text; convert it to numbers with astype(float)";
    case 'M':
    case 'm': return "an array of dates or times; convert it to numbers with astype(int64)";
    default: return "of a type that offload does not read; convert it to float64 or complex128";
    }
}

static Status parse_descr(Cursor *cursor, Tensor *array)
{
    if (take(cursor, "["))
        return FAIL(STATUS_INVALID,
                    "%s is a structured array; save each field that you need in its own file",
                    cursor->path);
    char descr[LONGEST_WORD] = "";
    if (!take_string(cursor, descr) || !descr[0])
        return damaged(cursor, "descr is not a type");
    if (!dtype_from_text(descr, &array->dtype, &array->swapped))
        return FAIL(STATUS_INVALID, "%s (dtype %s) is %s", cursor->path, descr,
                    why_unsupported(descr[strspn(descr, "<>|=")]));
    return STATUS_OK;
}

static Status parse_shape(Cursor *cursor, Shape *shape)
{
    *shape = (Shape){0};
    if (!take(cursor, "("))
        return damaged(cursor, "shape is not a tuple");
    for (bool more = true; !take(cursor, ")"); more = take(cursor, ",")) {
        uint64_t size;
        if (!more || !take_count(cursor, &size))
            return damaged(cursor, "shape is not a tuple of sizes");
        if (shape->rank == MAX_RANK)
            return FAIL(STATUS_INVALID, "%s has more than %d dimensions; reshape it to fewer",
                        cursor->path, MAX_RANK);
        shape->dims[shape->rank++] = size;
        take(cursor, "L"); /* Python 2 */
    }
    return shape_is_within_limit(shape)
               ? STATUS_OK
               : damaged(cursor, "the shape is too large: over 2^54 elements");
}

Status npy_parse_header(const char *path, const char *header, size_t size, Tensor *array)
{
    Cursor cursor = {path, header + preamble_size(header), header + size};
    bool has_descr = false, has_order = false, has_shape = false, fortran_order = false;
    if (!take(&cursor, "{"))
        return damaged(&cursor, "it is not a dict");
    for (bool more = true; !take(&cursor, "}"); more = take(&cursor, ",")) {
        char key[LONGEST_WORD];
        if (!more || !take_string(&cursor, key) || !take(&cursor, ":"))
            return damaged(&cursor, "it is not a dict");
        if (strcmp(key, "descr") == 0) {
            TRY(parse_descr(&cursor, array));
            has_descr = true;
        } else if (strcmp(key, "shape") == 0) {
            TRY(parse_shape(&cursor, &array->shape));
            has_shape = true;
        } else if (strcmp(key, "fortran_order") == 0) {
            fortran_order = take(&cursor, "True");
            if (!fortran_order && !take(&cursor, "False"))
                return damaged(&cursor, "fortran_order is neither True nor False");
            has_order = true;
        } else {
            return damaged(&cursor, "it has an unknown key");
        }
    }
    if (!has_descr || !has_order || !has_shape)
        return damaged(&cursor, "it lacks descr, fortran_order or shape");
    /* Anything else here means that the length is wrong, and with it the elements' offset. */
    skip_blanks(&cursor);
    if (cursor.at != cursor.end)
        return damaged(&cursor, "its length is wrong");
    tensor_set_dense(array, fortran_order);
    return STATUS_OK;
}

Status npy_begin(const PendingFile *file, DType dtype, const Shape *shape, bool fortran_order,
                 Tensor *array)
{
    enum { PREAMBLE = 10, ALIGNMENT = 64 };
    char header[128 + sizeof(ShapeText) + ALIGNMENT] = "\x93NUMPY\1";
    const size_t used =
        PREAMBLE + (size_t)snprintf(header + PREAMBLE, sizeof header - PREAMBLE,
                                    "{'descr': '%c%c%zu', 'fortran_order': %s, 'shape': %s, }",
                                    dtype_size(dtype) == 1 ? '|' : '<', dtype_kind(dtype),
                                    dtype_size(dtype), fortran_order ? "True" : "False",
                                    shape_text(shape).text);
    const size_t size = round_up(used + 1, ALIGNMENT);
    memset(header + used, ' ', size - used);
    header[size - 1] = '\n';
    header[PREAMBLE - 2] = (char)((size - PREAMBLE) & 0xFF);
    header[PREAMBLE - 1] = (char)((size - PREAMBLE) >> 8);

    *array = (Tensor){.kind = STORAGE_FILE,
                      .dtype = dtype,
                      .shape = *shape,
                      .fd = file->fd,
                      .offset = size,
                      .path = file->path};
    tensor_set_dense(array, fortran_order);
    TRY(file_write_at(file->fd, file->path, header, size, 0));
    if (ftruncate(file->fd, (off_t)(size + tensor_bytes(array))) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", file->path);
    return STATUS_OK;
}

Status npy_read(const ByteSource *source, Spool *spool, Tensor *array)
{
    SCOPED_STREAM stream = {.source = *source};
    SCOPED_TEXT header = {0};
    char start[32];
    size_t got, rest = 0;
    uint64_t size;
    TRY(byte_stream_read(&stream, start, sizeof start, &got));
    TRY(npy_header_size(source->name, start, got, &size));
    if (!list_reserve(&header.data, &header.capacity, max_u64(size, got), 1))
        return FAIL_NO_MEMORY();
    memcpy(header.data, start, got);
    if (size > got) /* as any header that is right is */
        TRY(byte_stream_read(&stream, header.data + got, size - got, &rest));
    if (got + rest < size)
        return FAIL(STATUS_INVALID, "%s is truncated in its header; copy or save it again",
                    source->name);
    TRY(npy_parse_header(source->name, header.data, size, array));
    return read_elements(&stream, size, spool, array);
}
