/* Arrays that the caller reads a box at a time. */
#include "api/handles.h"

#include "io/chunked.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    offload_box_reader *read;
    void *context;
    const char *name;
    Shape shape, chunk;
    size_t element_size;
} BoxReader;

/* Moves the rows of a dense box to their places in a whole chunk. The last moves first, so that
 * none is overwritten. */
static void spread(const BoxReader *reader, const Shape *box, char *elements)
{
    const int last = box->rank - 1;
    const size_t row_bytes = box->dims[last] * reader->element_size;
    for (uint64_t row = shape_size(box) / box->dims[last]; row-- > 0;) {
        uint64_t rest = row, place = 0, step = reader->element_size;
        for (int axis = last - 1; axis >= 0; axis--) {
            step *= reader->chunk.dims[axis + 1];
            place += rest % box->dims[axis] * step;
            rest /= box->dims[axis];
        }
        if (place == row * row_bytes)
            return; /* and so are those before it */
        memmove(elements + place, elements + row * row_bytes, row_bytes);
    }
}

static Status read_chunk(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch)
{
    (void)scratch;
    const BoxReader *reader = context;
    Shape box = reader->chunk;
    int64_t first[MAX_RANK] = {0}, count[MAX_RANK] = {0};
    for (int axis = 0; axis < box.rank; axis++) {
        box.dims[axis] = min_u64(box.dims[axis], reader->shape.dims[axis] - origin[axis]);
        first[axis] = (int64_t)origin[axis];
        count[axis] = (int64_t)box.dims[axis];
    }
    DEFAULT_FLOAT_MODE;
    if (!reader->read(reader->context, first, count, to)) {
        Shape corner = box;
        memcpy(corner.dims, origin, (size_t)box.rank * sizeof *origin);
        return FAIL(STATUS_FAILED, "the reader of %s failed on the box that starts at %s",
                    reader->name, shape_text(&corner).text);
    }
    if (box.rank)
        spread(reader, &box, to);
    return STATUS_OK;
}

static Status open_reader(offload_data *data, const offload_array *form, const int64_t *chunk,
                          BoxReader given)
{
    static const ChunkReader functions = {.read_chunk = read_chunk, .close = free};
    Tensor *array = &data->array;
    TRY(tensor_of_form(form, array));
    if (form->strides)
        return FAIL(STATUS_INVALID, "an array that is read in boxes has no strides");
    if (!(data->path = strdup(form->name ? form->name : "the array")))
        return FAIL_NO_MEMORY();
    given.name = array->path = data->path;
    given.shape = given.chunk = array->shape;
    given.element_size = dtype_size(array->dtype);
    for (int axis = 0; axis < form->rank; axis++) {
        if (chunk[axis] < 1)
            return FAIL(STATUS_INVALID,
                        "the chunks of %s have the size %lld on axis %d; it must "
                        "be 1 or more",
                        data->path, (long long)chunk[axis], axis);
        given.chunk.dims[axis] = min_u64((uint64_t)chunk[axis], max_u64(given.shape.dims[axis], 1));
    }
    BoxReader *reader = NULL;
    TRY(ALLOCATE(reader, 1));
    *reader = given;
    TRY(chunked_open(array, false, &given.chunk, &functions, reader));
    data->has_reader = true;
    return STATUS_OK;
}

offload_status offload_data_from_reader(const offload_array *form, const int64_t *chunk,
                                        offload_box_reader *read, void *context,
                                        offload_data **data)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(data);
    REQUIRE(form);
    REQUIRE(read);
    if (form->rank)
        REQUIRE(chunk);
    offload_data *made = calloc(1, sizeof *made);
    const BoxReader reader = {.read = read, .context = context};
    return data_hand_over(made ? open_reader(made, form, chunk, reader) : FAIL_NO_MEMORY(), made,
                          data);
}

int64_t offload_data_chunk_size(const offload_data *data, int axis)
{
    if (!data || axis < 0 || axis >= data->array.shape.rank)
        return 0;
    return (int64_t)tensor_chunk_size(&data->array, axis);
}
