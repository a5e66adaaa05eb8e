/* Copies between a view of a tensor and plain rows, cut into pieces that threads can share. This
 * one mechanism serves slices, Fortran order, foreign byte order, broadcasting in many dimensions,
 * generated values and files. */
#ifndef OFFLOAD_RUNTIME_PIECE_H
#define OFFLOAD_RUNTIME_PIECE_H

#include "core/base.h"
#include "runtime/view.h"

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
/* One that is converted passes through the stack. */
#define CONVERTED_PIECE_BYTES (32 * KIB)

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

typedef struct {
    Piece *items; /* as in a LIST */
    size_t count, capacity;
    uint64_t bytes;
    char *bounce; /* or NULL. With one, each piece is read at once, and none is listed. */
} PieceList;

/* For rows that start `pitch` bytes apart. */
Status pieces_add(PieceList *pieces, const View *view, const Rectangle *rectangle, void *rows,
                  uint64_t pitch, uint64_t most_bytes);

/* `bounce` has COPY_PIECE_BYTES, unless the tensor is in memory. Writing to a part of a file's
 * array may rewrite the bytes in its gaps, so nothing else may write to that array meanwhile. */
Status piece_read(const Piece *piece, char *bounce);
Status piece_convert(const Piece *piece, char *bounce); /* reads one that `converts` */
Status piece_write(const Piece *piece, char *bounce);

/* Copies a rectangle now, on this thread and without allocating. The view does not convert. */
Status view_read(const View *view, const Rectangle *rectangle, void *rows, uint64_t pitch);

/* `bytes` of an array as it is stored, from `offset` bytes after its first element. */
Status tensor_read(const Tensor *array, int64_t offset, void *to, uint64_t bytes);
Status tensor_write(const Tensor *array, uint64_t offset, const void *from, uint64_t bytes);

void swap_bytes(void *part, size_t size);

#endif
