/* NumPy's .npz files: ZIP archives with a member KEY.npy for each array. */
#include "io/crc_check.h"
#include "io/formats.h"
#include "io/npy.h"
#include "io/zip.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_KEYS_LISTED = 30, LONGEST_KEY_LISTED = 48 };

static Status read_header(ByteStream *stream, Tensor *array, uint64_t *size)
{
    const char *name = stream->source.name;
    char start[32];
    size_t got, rest;
    TRY(byte_stream_read(stream, start, sizeof start, &got));
    TRY(npy_header_size(name, start, got, size));
    if (*size <= got)
        return npy_parse_header(name, start, *size, array); /* too short to be right */
    char *header = malloc(*size);
    if (!header)
        return FAIL_NO_MEMORY();
    memcpy(header, start, got);
    Status status = byte_stream_read(stream, header + got, *size - got, &rest);
    if (status == STATUS_OK && got + rest < *size)
        status = FAIL(STATUS_INVALID, "%s is truncated in its header; copy or save it again", name);
    if (status == STATUS_OK)
        status = npy_parse_header(name, header, *size, array);
    free(header);
    return status;
}

Status read_elements(ByteStream *stream, uint64_t header_size, Spool *spool, Tensor *array)
{
    const ByteSource *source = &stream->source;
    const bool in_place = source->packing == PACKING_NONE;
    if (!in_place && spool->counts_only)
        return STATUS_OK;
    if (!in_place)
        TRY(spool_drain(spool, stream, tensor_bytes(array)));
    const uint64_t present = in_place ? source->size - header_size : spool_size(spool);
    if (present < tensor_bytes(array))
        return FAIL(STATUS_INVALID,
                    "%s is truncated: %s %s takes %" PRIu64 " bytes, and it holds %" PRIu64
                    "; copy or save it again",
                    source->name, dtype_name(array->dtype), shape_text(&array->shape).text,
                    tensor_bytes(array), present);
    if (present > tensor_bytes(array) && !in_place) /* and so its checksum was not reached */
        return FAIL(STATUS_INVALID,
                    "%s is damaged: it holds more than the %" PRIu64
                    " bytes that its header gives; copy or save it again",
                    source->name, tensor_bytes(array));
    array->offset = source->offset + header_size;
    return in_place ? STATUS_OK : spool_hand_over(spool, array);
}

Status npy_stream_read(const ByteSource *source, Spool *spool, Tensor *array)
{
    ByteStream stream = byte_stream(source);
    uint64_t header_size;
    Status status = read_header(&stream, array, &header_size);
    if (status == STATUS_OK)
        status = read_elements(&stream, header_size, spool, array);
    byte_stream_close(&stream);
    return status;
}

static bool name_starts_with(const ZipMember *member, const char *start)
{
    return (size_t)member->name_length >= strlen(start) &&
           memcmp(member->name, start, strlen(start)) == 0;
}

/* The length of the member's key, or -1 if it is no array. macOS adds a shadow for each file. */
static int key_length(const ZipMember *member)
{
    const int length = member->name_length - (int)strlen(".npy");
    const bool is_array = length >= 0 && memcmp(member->name + length, ".npy", 4) == 0 &&
                          !name_starts_with(member, "__MACOSX/");
    return is_array ? length : -1;
}

/* As in NumPy, a key may keep its ".npy". */
static bool has_key(const ZipMember *member, const char *key)
{
    const int length = (int)strlen(key);
    return (length == key_length(member) || length == member->name_length) &&
           name_starts_with(member, key);
}

static Status refuse_key(const Zip *zip, const char *key)
{
    Text keys = {0};
    size_t count = 0;
    bool is_workbook = false;
    for (size_t i = 0; i < zip->members.count; i++) {
        const ZipMember *member = &zip->members.items[i];
        const int length = key_length(member);
        is_workbook |= name_starts_with(member, "xl/") || name_starts_with(member, "content.xml");
        if (length >= 0 && count++ < MOST_KEYS_LISTED)
            text_printf(&keys, "%s%.*s", count > 1 ? ", " : "",
                        (int)min_u64((uint64_t)length, LONGEST_KEY_LISTED), member->name);
    }
    if (count > MOST_KEYS_LISTED)
        text_printf(&keys, " and %zu more", count - MOST_KEYS_LISTED);
    const char *path = zip->file.name;
    if (count == 0 && is_workbook)
        error_set(STATUS_INVALID, "%s is a spreadsheet; save the sheet as CSV", path);
    else if (count == 0)
        error_set(STATUS_INVALID,
                  "%s is a ZIP archive with no .npy arrays; unpack it, or save it with numpy.savez",
                  path);
    else if (key)
        error_set(STATUS_INVALID, "%s has no array \"%s\"; its keys are %s", path, key,
                  text_string(&keys));
    else
        error_set(STATUS_INVALID,
                  "%s holds %zu arrays (%s); pick one with key = \"KEY\", or as FILE.npz:KEY on "
                  "the command line",
                  path, count, text_string(&keys));
    text_free(&keys);
    return STATUS_INVALID;
}

static Status read_member(const Zip *zip, const char *key, Spool *spool, Tensor *array)
{
    const ZipMember *found = NULL;
    for (size_t i = 0; i < zip->members.count; i++) {
        const ZipMember *member = &zip->members.items[i];
        if (key_length(member) < 0 || (key && !has_key(member, key)))
            continue;
        if (found && !key)
            return refuse_key(zip, NULL);
        found = member; /* the last of one name, as in Python */
    }
    if (!found)
        return refuse_key(zip, key);

    Text name = {0};
    text_printf(&name, "%s:%.*s", zip->file.name, key_length(found), found->name);
    ByteSource source;
    Status status = text_status(&name);
    if (status == STATUS_OK)
        status = zip_locate(zip, found, text_string(&name), &source);
    if (status == STATUS_OK)
        status = npy_stream_read(&source, spool, array);
    if (status == STATUS_OK && source.packing == PACKING_NONE && !spool->counts_only)
        status = crc_check_create(&source, &array->crc_check);
    text_free(&name);
    return status;
}

Status npz_read(const ByteSource *source, const char *key, Spool *spool, Tensor *array)
{
    Zip zip;
    Status status = zip_open(source, &zip);
    if (status == STATUS_OK)
        status = read_member(&zip, key, spool, array);
    zip_close(&zip);
    return status;
}
