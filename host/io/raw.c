/* Raw binary: elements in C order with no description of their own, as ndarray.tofile writes. */
#include "io/formats.h"

#include <inttypes.h>
#include <string.h>

Status parse_file_dtype(const char *text, Tensor *array)
{
    if (dtype_from_text(text, &array->dtype, &array->swapped))
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "%s cannot be read as dtype \"%s\"; use bool, int8 to int64, uint8 to uint64, "
                "float16 to float64, complex64, complex128, or a code such as \"<f4\" or \">i2\"",
                array->path, text);
}

/* Leaves 1 in place of a -1, and that axis in `open_axis`, or else -1. */
static Status read_shape(const ArrayFileSpec *spec, Shape *shape, int *open_axis)
{
    *shape = (Shape){.rank = spec->has_shape ? spec->rank : 1, .dims = {1}};
    *open_axis = spec->has_shape ? -1 : 0;
    for (int axis = 0; spec->has_shape && axis < spec->rank; axis++) {
        const int64_t size = spec->dims[axis];
        if (size < -1 || (size == -1 && *open_axis >= 0))
            return FAIL(STATUS_INVALID,
                        "the shape of %s has a negative size; only one may be -1, for \"the rest\"",
                        spec->path);
        *open_axis = size == -1 ? axis : *open_axis;
        shape->dims[axis] = size == -1 ? 1 : (uint64_t)size;
    }
    if (!shape_is_within_limit(shape))
        return FAIL(STATUS_INVALID, "the shape of %s has more than 2^54 elements; correct it",
                    spec->path);
    return STATUS_OK;
}

static Status fit_shape(const ArrayFileSpec *spec, uint64_t file_size, int open_axis, Tensor *array)
{
    if (spec->offset > file_size)
        return FAIL(STATUS_INVALID,
                    "%s holds %" PRIu64 " bytes, and offset is %" PRIu64 "; correct the offset",
                    spec->path, file_size, spec->offset);
    const uint64_t present = file_size - spec->offset, unit = tensor_bytes(array);
    if (open_axis < 0 && present != unit)
        return FAIL(STATUS_INVALID,
                    "%s holds %" PRIu64 " bytes%s, but %s %s takes %" PRIu64
                    "; correct dtype, shape or offset (one size may be -1)",
                    spec->path, present, spec->offset ? " after its offset" : "",
                    dtype_name(array->dtype), shape_text(&array->shape).text, unit);
    if (open_axis >= 0 && (unit == 0 || present % unit != 0))
        return FAIL(STATUS_INVALID,
                    "%s holds %" PRIu64 " bytes%s, which is no multiple of the %" PRIu64
                    " that %s %s takes; correct dtype, shape or offset",
                    spec->path, present, spec->offset ? " after its offset" : "", unit,
                    dtype_name(array->dtype), shape_text(&array->shape).text);
    if (open_axis >= 0)
        array->shape.dims[open_axis] = present / unit;
    tensor_set_dense(array, false);
    return STATUS_OK;
}

Status raw_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    if (!spec->dtype)
        return FAIL(
            STATUS_INVALID,
            "%s is in no format that offload knows; if it is raw binary, describe it, as in "
            "dtype = \"float32\" and shape = [-1]; if it is a table in UTF-16, set "
            "encoding = \"UTF-16LE\"",
            spec->path);
    int open_axis;
    TRY(parse_file_dtype(spec->dtype, array));
    TRY(read_shape(spec, &array->shape, &open_axis));
    if (source->packing == PACKING_NONE) {
        array->offset = spec->offset;
        return fit_shape(spec, source->size, open_axis, array);
    }
    SCOPED_STREAM stream = {.source = *source};
    TRY(spool_drain(spool, &stream, UINT64_MAX));
    TRY(fit_shape(spec, spool_size(spool), open_axis, array));
    TRY(spool_hand_over(spool, array));
    if (array->kind == STORAGE_HOST)
        memmove(array->data, (char *)array->data + spec->offset, tensor_bytes(array));
    else
        array->offset = spec->offset;
    return STATUS_OK;
}
