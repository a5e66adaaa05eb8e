/* The folders and JSON files of a store, and the values in those. */
#include "core/file.h"
#include "core/precision.h"
#include "io/zarr/zarr.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>

#define MOST_METADATA_BYTES (64 * MIB)
#define DIGITS "0123456789"

static size_t token_length(const char *at)
{
    if (*at != '"')
        return max_u64(1, strspn(at, DIGITS "+-.eENaInfity"));
    size_t length = 1;
    while (at[length] && at[length] != '"')
        length += at[length] == '\\' && at[length + 1] ? 2 : 1;
    return length + (at[length] != '\0');
}

/* Python writes NaN, Infinity and integers of any size, which Jansson takes only as strings. */
static void quote_odd_numbers(const char *at, Text *json)
{
    enum { SAFE_DIGITS = 18 };
    for (size_t length; *at; at += length) {
        length = token_length(at);
        const char *number = at + (*at == '-');
        const size_t digits = strspn(number, DIGITS);
        const bool is_odd = string_starts_with(number, "NaN") ||
                            string_starts_with(number, "Infinity") ||
                            (digits > SAFE_DIGITS && number + digits == at + length);
        text_append(json, is_odd ? "\"" : "");
        text_append_bytes(json, at, length);
        text_append(json, is_odd ? "\"" : "");
    }
}

/* Leaves `json` NULL if there is no such file. */
static Status load(const char *folder, const char *name, Text *path, json_t **json)
{
    text_clear(path);
    text_printf(path, "%s%s", folder, name);
    TRY(text_status(path));
    struct stat facts;
    if (lstat(path->data, &facts) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return STATUS_OK;
    if (stat(path->data, &facts) == 0 && !S_ISREG(facts.st_mode))
        return FAIL(STATUS_INVALID, "%s is not an ordinary file; copy or save the store again",
                    path->data);
    SCOPED_TEXT text = {0};
    SCOPED_TEXT quoted = {0};
    TRY(file_read_all(path->data, MOST_METADATA_BYTES, &text));
    quote_odd_numbers(text_string(&text), &quoted);
    TRY(text_status(&quoted));
    errno = 0; /* Jansson reports most failed allocations as bad syntax, or not at all */
    *json = json_loadb(text_string(&quoted), quoted.length, JSON_ALLOW_NUL, NULL);
    if (errno == ENOMEM)
        return FAIL_NO_MEMORY();
    if (!json_is_object(*json))
        return FAIL(
            STATUS_INVALID,
            "%s is truncated or corrupt: it is not valid JSON; copy or save the store again",
            path->data);
    return STATUS_OK;
}

Status zarr_node_open(const char *folder, ZarrNode *node)
{
    static const char *const names[] = {"zarr.json", ".zarray", ".zgroup"};
    size_t count = 0;
    while (!node->metadata && count < COUNT_OF(names))
        TRY(load(folder, names[count++], &node->path, &node->metadata));
    if (!node->metadata)
        return STATUS_OK;
    node->version = count == 1 ? 3 : 2;
    if (json_integer_value(json_object_get(node->metadata, "zarr_format")) != node->version)
        return FAIL(STATUS_INVALID,
                    "%s is corrupt, or from a version of Zarr that is not read: its zarr_format is "
                    "not %d; save the store again as Zarr 2 or 3",
                    node->path.data, node->version);
    const char *type = json_string_value(json_object_get(node->metadata, "node_type"));
    const bool is_group = node->version == 3 ? type && strcmp(type, "group") == 0 : count == 3;
    node->kind = is_group ? NODE_GROUP : NODE_ARRAY;
    return STATUS_OK;
}

void zarr_node_close(ZarrNode *node)
{
    json_decref(node->metadata);
    text_free(&node->path);
    *node = (ZarrNode){0};
}

/* In version 2, xarray takes the fill value for _FillValue. In version 3 it has that attribute,
 * with a float in base64. */
static bool marks_missing_data(const ZarrNode *node, const json_t *attributes)
{
    const json_t *mark = node->version == 2 && json_object_get(attributes, "_ARRAY_DIMENSIONS")
                             ? json_object_get(node->metadata, "fill_value")
                             : json_object_get(attributes, "_FillValue");
    if (json_is_number(mark) || json_is_number(json_object_get(attributes, "missing_value")))
        return true;
    static const char *const nans[] = {"NaN", "AAAAAAAA+H8=", NULL};
    return json_is_string(mark) && name_index(nans, json_string_value(mark)) < 0;
}

Status zarr_node_encoding(const char *folder, const ZarrNode *node, const char **encoding)
{
    SCOPED(zarr_node_close) ZarrNode file = {0};
    /* The elements do not depend on this file, so a damaged one is passed over. */
    if (node->version == 2 && load(folder, ".zattrs", &file.path, &file.metadata) != STATUS_OK &&
        error_last()->no_memory)
        return STATUS_FAILED;
    const json_t *attributes =
        node->version == 2 ? file.metadata : json_object_get(node->metadata, "attributes");
    const bool is_scaled =
        json_object_get(attributes, "scale_factor") || json_object_get(attributes, "add_offset");
    *encoding = is_scaled                              ? "scale_factor and add_offset"
                : marks_missing_data(node, attributes) ? "_FillValue and missing_value"
                                                       : NULL;
    return STATUS_OK;
}

static int in_natural_order(const void *a, const void *b)
{
    const int order = compare_naturally(*(const char *const *)a, *(const char *const *)b);
    return order ? order : ascending_string(a, b);
}

Status zarr_list_folder(const char *folder, bool (*wanted)(const char *name), Names *names)
{
    DIR *entries = opendir(folder);
    if (!entries && (errno == ENOTDIR || errno == ENOENT))
        return STATUS_OK;
    if (!entries)
        return FAIL_ERRNO(STATUS_INVALID, "cannot list %s", folder);
    Status status = STATUS_OK;
    for (const struct dirent *entry; status == STATUS_OK && (errno = 0, entry = readdir(entries));)
        status = wanted(entry->d_name) ? names_add(names, entry->d_name) : STATUS_OK;
    if (status == STATUS_OK && errno)
        status = FAIL_ERRNO(STATUS_FAILED, "cannot list %s", folder);
    closedir(entries);
    if (names->count)
        qsort((void *)names->items, names->count, sizeof *names->items, in_natural_order);
    return status;
}

bool zarr_parse_shape(const json_t *sizes, Shape *shape)
{
    if (!json_is_array(sizes) || json_array_size(sizes) > MAX_RANK)
        return false;
    *shape = (Shape){.rank = (int)json_array_size(sizes)};
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *size = json_array_get(sizes, (size_t)axis);
        const char *digits = json_string_value(size);
        if (digits && *digits && !digits[strspn(digits, DIGITS)])
            shape->dims[axis] = strtoull(digits, NULL, 10);
        else if (json_is_integer(size) && json_integer_value(size) >= 0)
            shape->dims[axis] = (uint64_t)json_integer_value(size);
        else
            return false;
    }
    return true;
}

static bool parse_integer(const json_t *value, DType dtype, void *element)
{
    const char *text = json_string_value(value);
    const double real = json_real_value(value);
    Int128 number = json_is_boolean(value) ? json_is_true(value) : json_integer_value(value);
    if (text) {
        const char *digits = text + (*text == '-');
        errno = 0;
        number = (*text == '-' ? -1 : 1) * (Int128)strtoull(digits, NULL, 10);
        if (errno || !*digits || digits[strspn(digits, DIGITS)])
            return false;
    } else if (json_is_real(value)) {
        if (real != floor(real) || fabs(real) > 0x1p64)
            return false;
        number = (Int128)real;
    } else if (!json_is_integer(value) && !json_is_boolean(value)) {
        return false;
    }
    memcpy(element, &number, dtype_size(dtype));
    return dtype == DTYPE_BOOL ? number == 0 || number == 1
                               : element_integer(dtype, element) == number;
}

/* A string is "NaN", "Infinity", "-Infinity", or the bits in hexadecimal. */
static bool parse_real(const json_t *value, size_t size, void *part)
{
    const char *text = json_string_value(value);
    char *end = NULL;
    if (text && string_starts_with(text, "0x")) {
        const uint64_t bits = strtoull(text, &end, 16);
        memcpy(part, &bits, size);
        return !*end && strlen(text) == strlen("0x") + 2 * size;
    }
    const double wide = text ? parse_double(text, &end) : json_number_value(value);
    const float narrow = (float)wide;
    uint16_t half;
    precision_narrow(PRECISION_FP16, &half, &narrow, 1);
    memcpy(part, size == 8 ? (const void *)&wide : size == 4 ? (const void *)&narrow : &half, size);
    return text ? *text && !*end : json_is_number(value);
}

bool zarr_parse_fill(const json_t *value, ZarrArray *array)
{
    const DType dtype = array->type.dtype;
    const size_t size = dtype_part_size(dtype);
    _Alignas(double) unsigned char element[sizeof array->fill] = {0};
    bool is_valid;
    if (json_is_null(value))
        is_valid = true; /* zarr-python gives zeros */
    else if (dtype == DTYPE_BOOL || dtype_is_integer(dtype))
        is_valid = parse_integer(value, dtype, element);
    else if (dtype_is_complex(dtype) && json_array_size(value) == 2)
        is_valid = parse_real(json_array_get(value, 0), size, element) &&
                   parse_real(json_array_get(value, 1), size, element + size);
    else
        is_valid = parse_real(value, size, element);
    for (size_t i = 0; i < dtype_size(dtype); i++)
        array->fill[i] = element[array->type.swapped ? i ^ (size - 1) : i];
    return is_valid;
}
