/* From an array's metadata, of either version, to a ZarrArray. */
#include "io/zarr/zarr.h"

#include <libdeflate.h>

typedef struct {
    const char *path;
    const json_t *metadata;
    ZarrArray *array;
    bool has_elements; /* the codecs so far pass on elements, and not bytes */
} Parser;

/* A codec, a grid or the like. */
typedef struct {
    const char *name; /* never NULL */
    const json_t *settings;
} Extension;

static const char *text_of(const json_t *object, const char *key, const char *otherwise)
{
    const json_t *value = json_object_get(object, key);
    return !value || json_is_null(value) ? otherwise
           : json_is_string(value)       ? json_string_value(value)
                                         : "";
}

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static Extension extension_of(const Parser *parser, const json_t *value)
{
    if (json_is_string(value))
        return (Extension){json_string_value(value), NULL};
    if (parser->array->version == 2)
        return (Extension){text_of(value, "id", ""), value};
    return (Extension){text_of(value, "name", ""), json_object_get(value, "configuration")};
}

static Status damaged(const Parser *parser, const char *field)
{
    return FAIL(STATUS_INVALID,
                "%s is corrupt: its %s is missing or wrong; copy or save the store again",
                parser->path, field);
}

static Status unsupported(const Parser *parser, const char *what, const char *name)
{
    return FAIL(STATUS_INVALID,
                "%s has %s \"%.40s\", which is not read; copy the array in Python with "
                "zarr.create_array(\"copy.zarr\", data=zarr.open(\"%.*s\"))",
                parser->path, what, name, (int)(strrchr(parser->path, '/') - parser->path),
                parser->path);
}

static Status parse_type(const Parser *parser, const json_t *value)
{
    StoredType *type = &parser->array->type;
    const char *name = json_is_array(value) ? "structured" : extension_of(parser, value).name;
    if (!*name)
        return damaged(parser, "data type");
    if (dtype_from_text(name, &type->dtype, &type->swapped))
        return STATUS_OK;
    const json_t *filter = json_array_get(json_object_get(parser->metadata, "filters"), 0);
    if (is(name, "|O"))
        return FAIL(STATUS_INVALID,
                    "%s holds Python objects (the codec \"%.40s\"), which are never read; save the "
                    "array with a dtype of numbers",
                    parser->path, extension_of(parser, filter).name);
    return FAIL(STATUS_INVALID,
                "%s has the data type \"%.40s\", which is not read; save the array as booleans, "
                "integers, or real or complex numbers",
                parser->path, name);
}

static Status parse_array_shape(const Parser *parser)
{
    const json_t *sizes = json_object_get(parser->metadata, "shape");
    if (json_array_size(sizes) > MAX_RANK)
        return FAIL(STATUS_INVALID, "%s has %zu dimensions, over the limit of %d; reshape it",
                    parser->path, json_array_size(sizes), MAX_RANK);
    return zarr_parse_shape(sizes, &parser->array->shape) ? STATUS_OK : damaged(parser, "shape");
}

static Status parse_chunk_shape(const Parser *parser, const json_t *sizes, Shape *chunk)
{
    const Shape *shape = &parser->array->shape;
    if (!zarr_parse_shape(sizes, chunk) || chunk->rank != shape->rank)
        return damaged(parser, "chunk shape");
    for (int axis = 0; axis < chunk->rank; axis++) {
        if (!chunk->dims[axis] && shape->dims[axis])
            return damaged(parser, "chunk shape");
        chunk->dims[axis] = max_u64(chunk->dims[axis], 1);
    }
    if (!shape_is_within_limit(chunk))
        return FAIL(STATUS_INVALID,
                    "%s claims chunks of shape %s, which is beyond the limit of 2^54 elements",
                    parser->path, shape_text(chunk).text);
    return STATUS_OK;
}

static Status parse_separator(const Parser *parser, const char *text)
{
    if (text && !is(text, ".") && !is(text, "/"))
        return damaged(parser, "separator");
    if (text)
        parser->array->separator = *text;
    return STATUS_OK;
}

static bool is_float(DType dtype)
{
    return dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64;
}

static bool parse_delta(const json_t *settings, Filter *filter)
{
    StoredType *sums = &filter->sums, *differences = &filter->differences;
    const char *dtype = text_of(settings, "dtype", "");
    if (!dtype_from_text(dtype, &sums->dtype, &sums->swapped) ||
        !dtype_from_text(text_of(settings, "astype", dtype), &differences->dtype,
                         &differences->swapped))
        return false;
    return (dtype_is_integer(sums->dtype) && dtype_is_integer(differences->dtype)) ||
           (is_float(sums->dtype) &&
            (differences->dtype == sums->dtype || differences->dtype == DTYPE_FLOAT32));
}

/* The codecs that both versions have. Version 3 calls some of them numcodecs.NAME. */
static Status add_filter(const Parser *parser, Extension codec)
{
    static const Codec *const codecs[] = {&codec_zstd, &codec_blosc, &codec_gzip, &codec_zlib,
                                          &codec_lz4};
    ZarrArray *array = parser->array;
    const json_t *settings = codec.settings;
    const char *name = codec.name;
    name += string_starts_with(name, "numcodecs.") ? strlen("numcodecs.") : 0;
    /* These two only round what is written. */
    const char *dtype = text_of(settings, "dtype", "");
    if (is(name, "bitround") ||
        (is(name, "quantize") && is(text_of(settings, "astype", dtype), dtype)))
        return STATUS_OK;

    Filter filter = {.kind = FILTER_CODEC};
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        filter.codec = is(name, codecs[i]->name) ? codecs[i] : filter.codec;
    if (filter.codec) {
        TRY(codec_load(filter.codec, parser->path));
    } else if (is(name, "shuffle")) {
        const json_t *size = json_object_get(settings, "elementsize");
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return damaged(parser, "shuffle's elementsize");
        filter = (Filter){FILTER_SHUFFLE, .element_size = (size_t)json_integer_value(size)};
    } else if (is(name, "delta")) {
        filter.kind = FILTER_DELTA;
        if (!parse_delta(settings, &filter))
            return unsupported(parser, "a delta filter of the type", dtype);
    } else if (is(name, "crc32c") || is(name, "crc32")) {
        const bool is_plain = is(name, "crc32");
        filter.kind = FILTER_CHECKSUM;
        filter.checksum = is_plain ? libdeflate_crc32 : zarr_crc32c;
        filter.checksum_leads =
            is(text_of(settings, "location", is_plain ? "start" : "end"), "start");
    } else {
        return *name ? unsupported(parser, "the codec", codec.name) : damaged(parser, "codec");
    }
    if (array->version == 3 && parser->has_elements != (filter.kind == FILTER_DELTA))
        return damaged(parser, "order of codecs");
    if (array->filter_count == MOST_FILTERS)
        return unsupported(parser, "a ninth codec,", codec.name);
    array->filters[array->filter_count++] = filter;
    return STATUS_OK;
}

static Status parse_version_2(const Parser *parser)
{
    ZarrArray *array = parser->array;
    const json_t *metadata = parser->metadata;
    TRY(parse_type(parser, json_object_get(metadata, "dtype")));
    TRY(parse_chunk_shape(parser, json_object_get(metadata, "chunks"), &array->chunk));
    array->file = array->chunk;
    TRY(parse_separator(parser, text_of(metadata, "dimension_separator", NULL)));
    const char *order = text_of(metadata, "order", "");
    if (!is(order, "C") && !is(order, "F"))
        return damaged(parser, "order");
    for (int axis = 0; is(order, "F") && axis < array->shape.rank; axis++)
        array->axes[axis] = array->shape.rank - 1 - axis;

    const json_t *filters = json_object_get(metadata, "filters");
    const json_t *compressor = json_object_get(metadata, "compressor");
    if (filters && !json_is_null(filters) && !json_is_array(filters))
        return damaged(parser, "list of filters");
    for (size_t i = 0; i < json_array_size(filters); i++)
        TRY(add_filter(parser, extension_of(parser, json_array_get(filters, i))));
    return json_is_null(compressor) ? STATUS_OK
                                    : add_filter(parser, extension_of(parser, compressor));
}

static Status parse_transpose(const Parser *parser, const json_t *settings)
{
    ZarrArray *array = parser->array;
    Shape order;
    if (!zarr_parse_shape(json_object_get(settings, "order"), &order) ||
        order.rank != array->shape.rank)
        return damaged(parser, "transpose's order");
    int axes[MAX_RANK] = {0};
    Axes seen = 0;
    for (int i = 0; i < order.rank; i++) {
        if (order.dims[i] >= (uint64_t)order.rank || seen >> order.dims[i] & 1)
            return damaged(parser, "transpose's order");
        seen |= 1U << order.dims[i];
        axes[i] = array->axes[order.dims[i]];
    }
    memcpy(array->axes, axes, sizeof axes);
    return STATUS_OK;
}

static Status parse_endian(const Parser *parser, const json_t *settings, size_t size, bool *swapped)
{
    const char *endian = text_of(settings, "endian", size == 1 ? "little" : "");
    *swapped = size > 1 && is(endian, "big");
    return is(endian, "little") || is(endian, "big") ? STATUS_OK : damaged(parser, "endian");
}

static Status parse_sharding(const Parser *parser, const json_t *settings)
{
    ZarrArray *array = parser->array;
    Sharding *sharding = &array->sharding;
    array->is_sharded = true;
    memcpy(sharding->axes, array->axes, sizeof array->axes);
    Shape inner;
    if (!zarr_parse_shape(json_object_get(settings, "chunk_shape"), &inner) ||
        inner.rank != array->shape.rank)
        return damaged(parser, "inner chunk shape");
    for (int i = 0; i < inner.rank; i++) {
        if (!inner.dims[i] || array->file.dims[array->axes[i]] % inner.dims[i])
            return damaged(parser, "inner chunk shape");
        array->chunk.dims[array->axes[i]] = inner.dims[i];
    }

    const char *location = text_of(settings, "index_location", "end");
    sharding->index_leads = is(location, "start");
    if (!sharding->index_leads && !is(location, "end"))
        return damaged(parser, "index_location");
    const json_t *codecs = json_object_get(settings, "index_codecs");
    const size_t count = json_array_size(codecs);
    if (!count)
        return damaged(parser, "index_codecs");
    for (size_t i = 0; i < count; i++) {
        const Extension codec = extension_of(parser, json_array_get(codecs, i));
        if (i > 1 || !is(codec.name, i ? "crc32c" : "bytes"))
            return unsupported(parser, "a shard index with the codec", codec.name);
        if (i == 0)
            TRY(parse_endian(parser, codec.settings, sizeof(uint64_t),
                             &sharding->index_is_swapped));
    }
    sharding->index_has_checksum = count == 2;
    return STATUS_OK;
}

/* Its differences are taken before the elements get their order and byte order. */
static Status check_delta(const Parser *parser)
{
    const ZarrArray *array = parser->array;
    bool is_plain = !array->type.swapped;
    for (int axis = 0; axis < array->shape.rank; axis++)
        is_plain &= array->axes[axis] == axis;
    return is_plain || !array->filter_count
               ? STATUS_OK
               : unsupported(parser, "transposed or big-endian chunks with the codec", "delta");
}

static Status parse_codecs(Parser *parser, const json_t *codecs)
{
    ZarrArray *array = parser->array;
    const size_t count = json_array_size(codecs);
    for (size_t i = 0; i < count; i++) {
        const Extension codec = extension_of(parser, json_array_get(codecs, i));
        if (parser->has_elements && is(codec.name, "transpose")) {
            TRY(parse_transpose(parser, codec.settings));
        } else if (parser->has_elements && is(codec.name, "bytes")) {
            TRY(parse_endian(parser, codec.settings, dtype_size(array->type.dtype),
                             &array->type.swapped));
            TRY(check_delta(parser));
            parser->has_elements = false;
        } else if (parser->has_elements && is(codec.name, "sharding_indexed")) {
            if (array->is_sharded)
                return unsupported(parser, "shards within shards, by the codec", codec.name);
            if (array->filter_count || i + 1 < count)
                return unsupported(parser, "whole shards that pass through the codec",
                                   array->filter_count
                                       ? "delta"
                                       : extension_of(parser, json_array_get(codecs, i + 1)).name);
            TRY(parse_sharding(parser, codec.settings));
            return parse_codecs(parser, json_object_get(codec.settings, "codecs"));
        } else {
            TRY(add_filter(parser, codec));
        }
    }
    return parser->has_elements ? damaged(parser, "list of codecs") : STATUS_OK;
}

/* The format has a reader refuse any field that it does not know, unless that says otherwise. */
static Status check_fields(const Parser *parser)
{
    static const char *const known[] = {
        "zarr_format",        "node_type",  "shape",      "data_type",
        "chunk_grid",         "fill_value", "attributes", "dimension_names",
        "chunk_key_encoding", "codecs",     NULL};
    json_t *metadata = (json_t *)parser->metadata;
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *value = json_object_iter_value(at);
        if (is(key, "storage_transformers") && !json_array_size(value))
            continue;
        if (name_index(known, key) < 0 && !json_is_false(json_object_get(value, "must_understand")))
            return unsupported(parser, "the field", key);
    }
    return STATUS_OK;
}

static Status parse_version_3(Parser *parser)
{
    ZarrArray *array = parser->array;
    const json_t *metadata = parser->metadata;
    TRY(parse_type(parser, json_object_get(metadata, "data_type")));
    TRY(check_fields(parser));
    const Extension grid = extension_of(parser, json_object_get(metadata, "chunk_grid"));
    if (!is(grid.name, "regular"))
        return *grid.name ? unsupported(parser, "the chunk grid", grid.name)
                          : damaged(parser, "chunk_grid");
    TRY(parse_chunk_shape(parser, json_object_get(grid.settings, "chunk_shape"), &array->file));
    array->chunk = array->file;

    const Extension keys = extension_of(parser, json_object_get(metadata, "chunk_key_encoding"));
    array->keys_have_prefix = is(keys.name, "default");
    if (!array->keys_have_prefix && !is(keys.name, "v2"))
        return *keys.name ? unsupported(parser, "the chunk key encoding", keys.name)
                          : damaged(parser, "chunk_key_encoding");
    TRY(parse_separator(parser,
                        text_of(keys.settings, "separator", array->keys_have_prefix ? "/" : ".")));
    return parse_codecs(parser, json_object_get(metadata, "codecs"));
}

/* Chunks in C or Fortran order are passed on as they lie. Any other is put in C order. */
static void settle_order(ZarrArray *array)
{
    const int rank = array->shape.rank;
    bool is_c = true, is_fortran = true;
    for (int i = 0; i < rank; i++) {
        is_c &= array->axes[i] == i;
        is_fortran &= array->axes[i] == rank - 1 - i;
    }
    array->fortran_order = is_fortran && !is_c;
    if (is_c || is_fortran)
        return;
    memmove(array->filters + 1, array->filters, array->filter_count++ * sizeof(Filter));
    array->filters[0] = (Filter){.kind = FILTER_TRANSPOSE};
}

/* No compressor makes data much larger, so a file beyond these bounds is refused unread. */
static void settle_sizes(ZarrArray *array)
{
    uint64_t bytes = shape_size(&array->chunk) * dtype_size(array->type.dtype);
    for (Filter *filter = array->filters; filter < array->filters + array->filter_count; filter++) {
        bytes = filter->most_bytes = min_u64(bytes, 2 * MAX_CHUNK_BYTES);
        if (filter->kind == FILTER_DELTA)
            bytes = bytes / dtype_size(filter->sums.dtype) * dtype_size(filter->differences.dtype);
        else if (filter->kind == FILTER_CODEC)
            bytes += bytes / 4 + 64 * KIB;
        else if (filter->kind == FILTER_CHECKSUM)
            bytes += sizeof(uint32_t);
    }
    array->most_stored_bytes = bytes;
}

Status zarr_describe(const ZarrNode *node, ZarrArray *array)
{
    *array = (ZarrArray){.version = node->version};
    for (int axis = 0; axis < MAX_RANK; axis++)
        array->axes[axis] = axis;
    Parser parser = {node->path.data, node->metadata, array, .has_elements = true};
    TRY(parse_array_shape(&parser));
    TRY(node->version == 2 ? parse_version_2(&parser) : parse_version_3(&parser));
    if (!zarr_parse_fill(json_object_get(node->metadata, "fill_value"), array))
        return damaged(&parser, "fill_value");
    settle_order(array);
    settle_sizes(array);
    return STATUS_OK;
}
