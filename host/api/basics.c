/* The version, errors, and the public forms of the library's own types. */
#include "api/handles.h"

_Static_assert((int)OFFLOAD_FAILED == (int)STATUS_FAILED &&
                   (int)OFFLOAD_INVALID == (int)STATUS_INVALID &&
                   (int)OFFLOAD_STOPPED == (int)STATUS_STOPPED,
               "statuses are converted by a cast");
_Static_assert((int)OFFLOAD_COMPLEX128 == (int)DTYPE_COMPLEX128 &&
                   (int)OFFLOAD_FLOAT16 == (int)DTYPE_FLOAT16,
               "dtypes are converted by a cast");
_Static_assert(OFFLOAD_MAX_RANK == MAX_RANK, "shapes are copied whole");

const char *offload_version(void)
{
    return OFFLOAD_VERSION;
}

const offload_error *offload_last_error(void)
{
    static _Thread_local offload_error error;
    error = public_error(error_last());
    return &error;
}

offload_status offload_event_write_json(const offload_event *event, offload_writer *writer,
                                        void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(event);
    REQUIRE(writer);
    return public_status(event_write_json(event, writer, context));
}

const char *offload_dtype_name(offload_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT ? dtype_name((DType)dtype) : NULL;
}

size_t offload_dtype_size(offload_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT ? dtype_size((DType)dtype) : 0;
}

Status tensor_of_form(const offload_array *form, Tensor *array)
{
    if (!offload_dtype_name(form->dtype))
        return FAIL(STATUS_INVALID, "%d is not an offload_dtype", (int)form->dtype);
    if (form->rank < 0 || form->rank > MAX_RANK)
        return FAIL(STATUS_INVALID, "the rank is %d; it must be from 0 to %d", form->rank,
                    MAX_RANK);
    Shape shape = {.rank = form->rank};
    for (int axis = 0; axis < form->rank; axis++) {
        if (form->shape[axis] < 0)
            return FAIL(STATUS_INVALID, "the size of axis %d is negative", axis);
        shape.dims[axis] = (uint64_t)form->shape[axis];
    }
    if (!shape_is_within_limit(&shape))
        return FAIL(STATUS_INVALID, "an array can have at most 2^54 elements");
    *array = tensor_in_memory((DType)form->dtype, &shape, NULL);
    if (form->strides)
        memcpy(array->strides, form->strides, (size_t)shape.rank * sizeof(int64_t));
    return STATUS_OK;
}
