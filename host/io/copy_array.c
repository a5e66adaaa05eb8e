#include "io/copy_array.h"

#include "io/chunked.h"
#include "io/piece.h"

#include <stdlib.h>

#define BLOCK_BYTES (1 * MIB)

typedef struct {
    const Tensor *from, *to;
    Shape chunk; /* of `from`, or all of it */
    bool is_one_order;
    char *block, *bounce;
} Copy;

typedef struct {
    uint64_t origin[MAX_RANK];
    Shape shape;
} Box;

static Piece piece_of(const Tensor *array, const Box *box, const Tensor *block)
{
    Piece piece = {array, dtype_size(array->dtype), .rows = block->data};
    for (int axis = 0; axis < box->shape.rank; axis++) {
        piece.offset += (int64_t)box->origin[axis] * array->strides[axis];
        piece_add_axis(&piece,
                       (Axis){box->shape.dims[axis], array->strides[axis], block->strides[axis]});
    }
    piece_join_axes(&piece);
    return piece;
}

static Status copy_block(const Copy *copy, const Box *box)
{
    Tensor block = tensor_in_memory(copy->to->dtype, &box->shape, copy->block);
    tensor_set_dense(&block, tensor_is_fortran(copy->to));
    const Piece read = piece_of(copy->from, box, &block), written = piece_of(copy->to, box, &block);
    TRY(piece_read(&read, copy->bounce));
    return piece_write(&written, copy->bounce);
}

/* Cuts between chunks first, and then so as to leave long runs on both sides. Returns the axis. */
static int choose_cut(const Copy *copy, const Shape *shape, uint64_t *length)
{
    int found = -1;
    for (int i = 0; i < shape->rank; i++) {
        const int axis = tensor_is_fortran(copy->to) ? shape->rank - 1 - i : i;
        const uint64_t chunks = divide_up(shape->dims[axis], copy->chunk.dims[axis]);
        *length = chunks / 2 * copy->chunk.dims[axis];
        if (*length)
            return axis;
        const uint64_t longest = found < 0 ? 1 : shape->dims[found];
        if (shape->dims[axis] > longest && (found < 0 || !copy->is_one_order))
            found = axis;
    }
    *length = shape->dims[found] / 2;
    return found;
}

/* NOLINTNEXTLINE(misc-no-recursion): each call has half of the box */
static Status copy_box(const Copy *copy, Box box)
{
    if (shape_size(&box.shape) * dtype_size(copy->to->dtype) <= BLOCK_BYTES)
        return copy_block(copy, &box);
    uint64_t length;
    const int axis = choose_cut(copy, &box.shape, &length);
    Box rest = box;
    rest.origin[axis] += length;
    rest.shape.dims[axis] -= length;
    box.shape.dims[axis] = length;
    TRY(copy_box(copy, box));
    return copy_box(copy, rest);
}

Status copy_array_to_file(const Tensor *from, const Tensor *to)
{
    if (!shape_size(&from->shape))
        return STATUS_OK;
    SCOPED_MEMORY char *buffers = malloc(COPY_PIECE_BYTES + min_u64(BLOCK_BYTES, tensor_bytes(to)));
    if (!buffers)
        return FAIL_NO_MEMORY();
    const Copy copy = {from,
                       to,
                       tensor_is_cached(from) ? from->chunked->chunk : from->shape,
                       tensor_is_fortran(from) == tensor_is_fortran(to),
                       buffers + COPY_PIECE_BYTES,
                       buffers};
    return copy_box(&copy, (Box){.shape = from->shape});
}
