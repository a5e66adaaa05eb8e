/* Copies between a box of a tensor's elements and plain rows. This one mechanism serves slices,
 * Fortran order, foreign byte order, broadcasting in many dimensions, generated values and files.
 */
#ifndef OFFLOAD_IO_PIECE_H
#define OFFLOAD_IO_PIECE_H

#include "core/precision.h"
#include "core/status.h"
#include "io/tensor.h"

/* Strides are in bytes. */
typedef struct {
    uint64_t length;
    int64_t from, to;
} Axis;

static inline uint64_t stride_magnitude(int64_t stride)
{
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

#define LARGEST_PLANE_ELEMENT 128
/* Copies elements of up to that size between two layouts. */
void copy_plane(size_t size, char *to, const char *from, Axis outer, Axis inner);

/* A piece fits the second-level cache, so that transposing one costs little. */
#define COPY_PIECE_BYTES (128 * KIB)

/* A box of elements. Its axes are longer than 1, in order of falling stride in the tensor, which is
 * their `from`; `to` is the stride in the rows. */
typedef struct {
    const Tensor *array;
    size_t element_size;
    int64_t offset;
    char *rows;
    bool is_part, converts; /* as in View, like the next */
    Precision precision;
    int rank;
    Axis axes[MAX_RANK];
} Piece;

uint64_t piece_bytes(const Piece *piece);
/* Puts the axis in its place. Outside memory it is turned so that `from` is not negative. */
void piece_add_axis(Piece *piece, Axis axis);
/* Makes one axis of neighbours that continue one another on both sides. */
void piece_join_axes(Piece *piece);
/* Leaves the first `length` indices of an axis in `piece`, and returns the rest. */
Piece piece_cut(Piece *piece, int axis, uint64_t length);

static inline Piece piece_halve(Piece *piece, int axis)
{
    return piece_cut(piece, axis, piece->axes[axis].length / 2);
}

/* `bounce` has COPY_PIECE_BYTES, unless the tensor is in memory. Writing to a part of a file's
 * array may rewrite the bytes in its gaps, so nothing else may write to that array meanwhile. */
Status piece_read(const Piece *piece, char *bounce);
Status piece_write(const Piece *piece, char *bounce);

/* `bytes` of an array as it is stored, from `offset` bytes after its first element. */
Status tensor_read(const Tensor *array, int64_t offset, void *to, uint64_t bytes);
Status tensor_write(const Tensor *array, uint64_t offset, const void *from, uint64_t bytes);

void swap_bytes(void *part, size_t size);
/* The same for several that lie side by side. */
void swap_parts(void *parts, uint64_t count, size_t size);

#endif
