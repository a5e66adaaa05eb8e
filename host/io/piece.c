#include "io/piece.h"

#include "core/file.h"
#include "io/chunk_cache.h"
#include "io/crc_check.h"

#include <string.h>
#include <unistd.h>

/* Reading this much that is not wanted costs as much as one more read. */
#define READ_COST_BYTES (2 * KIB)

Status tensor_read(const Tensor *array, int64_t offset, void *to, uint64_t bytes)
{
    if (array->kind == STORAGE_FILE) {
        const uint64_t start = array->offset + (uint64_t)offset;
        TRY(file_read_at(array->fd, array->path, to, bytes, start));
        crc_check_note(array->crc_check, start, to, bytes);
    } else if (array->kind == STORAGE_CHUNKED) {
        return chunked_read(array, array->offset + (uint64_t)offset, to, bytes);
    } else if (array->kind == STORAGE_RANDOM) {
        philox_fill(&array->stream, (uint64_t)offset / 4, bytes / 4, to);
    } else {
        memcpy(to, (const char *)array->data + offset, bytes);
    }
    return STATUS_OK;
}

Status tensor_write(const Tensor *array, uint64_t offset, const void *from, uint64_t bytes)
{
    if (array->kind == STORAGE_FILE)
        return file_write_at(array->fd, array->path, from, bytes, array->offset + offset);
    memcpy((char *)array->data + offset, from, bytes);
    return STATUS_OK;
}

void swap_bytes(void *part, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, part, size);
    bits = __builtin_bswap64(bits) >> (64 - 8 * size);
    memcpy(part, &bits, size);
}

uint64_t piece_bytes(const Piece *piece)
{
    uint64_t bytes = piece->element_size;
    for (int i = 0; i < piece->rank; i++)
        bytes *= piece->axes[i].length;
    return bytes;
}

/* Copying elements */

static inline __attribute__((always_inline)) void swap_run_of(size_t size, char *at, uint64_t count,
                                                              int64_t stride)
{
    for (int64_t i = 0; i < (int64_t)count; i++)
        swap_bytes(at + i * stride, size);
}

static void swap_run(size_t size, char *at, uint64_t count, int64_t stride)
{
    if (size == 2)
        swap_run_of(2, at, count, stride);
    else if (size == 4)
        swap_run_of(4, at, count, stride);
    else if (size == 8)
        swap_run_of(8, at, count, stride);
}

void swap_parts(void *parts, uint64_t count, size_t size)
{
    swap_run(size, parts, count, (int64_t)size);
}

static void swap_plane(const Piece *piece, char *to, Axis outer, Axis inner)
{
    const size_t size = dtype_part_size(piece->array->dtype);
    for (int64_t i = 0; i < (int64_t)outer.length; i++) {
        for (size_t part = 0; part < piece->element_size && size > 1; part += size)
            swap_run(size, to + i * outer.to + part, inner.length, inner.to);
    }
}

static void copy_axes(const Piece *piece, size_t size, const Axis *axes, int rank, char *to,
                      const char *from)
{
    if (rank > 2) {
        for (int64_t i = 0; i < (int64_t)axes->length; i++)
            copy_axes(piece, size, axes + 1, rank - 1, to + i * axes->to, from + i * axes->from);
        return;
    }
    copy_plane(size, to, from, axes[0], axes[1]);
    if (piece->array->swapped)
        swap_plane(piece, to, axes[0], axes[1]);
}

/* Makes axes[which] the last of `count`. */
static void move_last(Axis *axes, int count, int which)
{
    const Axis moved = axes[which];
    memmove(axes + which, axes + which + 1, (size_t)(count - which - 1) * sizeof *axes);
    axes[count - 1] = moved;
}

static int shortest_stride(const Axis *axes, int count, bool of_source)
{
    int found = count - 1;
    for (int i = count - 2; i >= 0; i--) {
        const Axis *a = &axes[i], *b = &axes[found];
        if (a->length > 1 && stride_magnitude(of_source ? a->from : a->to) <
                                 stride_magnitude(of_source ? b->from : b->to))
            found = i;
    }
    return found;
}

/* The innermost loop writes side by side, unless that loop would be very short, and the next one
 * reads so. `elements` are the tensor's. */
static void copy_piece(const Piece *piece, char *elements, bool writes)
{
    Axis axes[MAX_RANK + 2] = {{.length = 1}, {.length = 1}};
    size_t size = piece->element_size;
    int count = 2;
    for (int i = 0; i < piece->rank; i++) {
        const Axis axis = piece->axes[i];
        if (axis.from == (int64_t)size && axis.to == axis.from && !piece->array->swapped &&
            axis.length * size <= LARGEST_PLANE_ELEMENT)
            size *= axis.length; /* a short run moves as one element */
        else
            axes[count++] = writes ? (Axis){axis.length, axis.to, axis.from} : axis;
    }
    const int rank = count > 4 ? count - 2 : 2;
    move_last(axes, count, shortest_stride(axes, count, false));
    move_last(axes, count - 1, shortest_stride(axes, count - 1, true));
    if (axes[count - 1].length < 8 && axes[count - 2].length > axes[count - 1].length)
        move_last(axes, count, count - 2);
    copy_axes(piece, size, axes + count - rank, rank, writes ? elements : piece->rows,
              writes ? piece->rows : elements);
}

/* Reading and writing */

static void shorten(Piece *piece, int axis, uint64_t length)
{
    Axis *axes = piece->axes + axis;
    axes->length = length;
    if (length == 1)
        memmove(axes, axes + 1, (size_t)(--piece->rank - axis) * sizeof *axes);
}

Piece piece_cut(Piece *piece, int axis, uint64_t length)
{
    const Axis cut = piece->axes[axis];
    Piece rest = *piece;
    rest.offset += (int64_t)length * cut.from;
    rest.rows += (int64_t)length * cut.to;
    shorten(&rest, axis, cut.length - length);
    shorten(piece, axis, length);
    return rest;
}

void piece_add_axis(Piece *piece, Axis axis)
{
    if (axis.length == 1)
        return;
    if (axis.from < 0 && piece->array->kind != STORAGE_HOST) { /* which is read forwards */
        piece->offset += (int64_t)(axis.length - 1) * axis.from;
        piece->rows += (int64_t)(axis.length - 1) * axis.to;
        axis = (Axis){axis.length, -axis.from, -axis.to};
    }
    int place = piece->rank++;
    for (; place && stride_magnitude(piece->axes[place - 1].from) < stride_magnitude(axis.from);
         place--)
        piece->axes[place] = piece->axes[place - 1];
    piece->axes[place] = axis;
}

void piece_join_axes(Piece *piece)
{
    for (int i = piece->rank - 1; i > 0; i--) {
        const Axis inner = piece->axes[i];
        Axis *outer = &piece->axes[i - 1];
        if (outer->from != inner.from * (int64_t)inner.length ||
            outer->to != inner.to * (int64_t)inner.length)
            continue;
        *outer = (Axis){outer->length * inner.length, inner.from, inner.to};
        memmove(outer + 1, outer + 2, (size_t)(--piece->rank - i) * sizeof(Axis));
    }
}

static bool is_one_run(const Piece *piece)
{
    const int64_t size = (int64_t)piece->element_size;
    return !piece->array->swapped &&
           (piece->rank == 0 ||
            (piece->rank == 1 && piece->axes[0].from == size && piece->axes[0].to == size));
}

/* The bytes from the piece's first element to the end of its last, or 0 if its gaps are too wide to
 * be worth reading. */
static uint64_t dense_span(const Piece *piece)
{
    uint64_t span = piece->element_size;
    for (int i = piece->rank - 1; i >= 0; i--) {
        if ((uint64_t)piece->axes[i].from > span + READ_COST_BYTES)
            return 0;
        span += (piece->axes[i].length - 1) * (uint64_t)piece->axes[i].from;
    }
    return span;
}

/* Reads runs that lie far apart into the bounce buffer, side by side, and copies from there. */
static Status read_runs(Piece piece, uint64_t run_bytes, char *bounce)
{
    for (uint64_t i = 0; i < piece.axes[0].length; i++)
        TRY(tensor_read(piece.array, piece.offset + (int64_t)i * piece.axes[0].from,
                        bounce + i * run_bytes, run_bytes));
    piece.axes[0].from = (int64_t)run_bytes;
    copy_piece(&piece, bounce, false);
    return STATUS_OK;
}

static Status read_piece(Piece piece, char *bounce)
{
    if (is_one_run(&piece))
        return tensor_read(piece.array, piece.offset, piece.rows, piece_bytes(&piece));
    const uint64_t span = dense_span(&piece);
    if (span && span <= COPY_PIECE_BYTES) {
        TRY(tensor_read(piece.array, piece.offset, bounce, span));
        copy_piece(&piece, bounce, false);
        return STATUS_OK;
    }
    Piece run = piece;
    shorten(&run, 0, 1);
    const uint64_t run_bytes = dense_span(&run);
    if (!span && run_bytes && !is_one_run(&run) &&
        run_bytes * piece.axes[0].length <= COPY_PIECE_BYTES)
        return read_runs(piece, run_bytes, bounce);
    const Piece rest = piece_halve(&piece, 0);
    TRY(read_piece(piece, bounce));
    return read_piece(rest, bounce);
}

static void count_elements(const Axis *axes, int rank, char *to, int64_t first)
{
    const Axis axis = rank ? *axes : (Axis){.length = 1};
    const int64_t step = axis.from / (int64_t)sizeof first;
    for (int64_t i = 0; i < (int64_t)axis.length; i++, to += axis.to, first += step) {
        if (rank > 1)
            count_elements(axes + 1, rank - 1, to, first);
        else
            memcpy(to, &first, sizeof first);
    }
}

Status piece_read(const Piece *piece, char *bounce)
{
    if (piece->array->kind == STORAGE_INDICES) {
        count_elements(piece->axes, piece->rank, piece->rows,
                       piece->offset / (int64_t)sizeof(int64_t));
        return STATUS_OK;
    }
    if (tensor_is_cached(piece->array))
        return chunk_cache_read(piece, bounce);
    if (piece->array->kind != STORAGE_HOST)
        return read_piece(*piece, bounce);
    copy_piece(piece, (char *)piece->array->data + piece->offset, false);
    return STATUS_OK;
}

/* Gaps are read first, as far as the file has them yet. */
static Status write_piece(Piece piece, char *bounce)
{
    const Tensor *file = piece.array;
    if (is_one_run(&piece))
        return tensor_write(file, (uint64_t)piece.offset, piece.rows, piece_bytes(&piece));
    const uint64_t span = dense_span(&piece);
    const bool has_gaps = span != piece_bytes(&piece);
    if (!span || span > COPY_PIECE_BYTES || (has_gaps && !piece.is_part)) {
        const Piece rest = piece_halve(&piece, 0);
        TRY(write_piece(piece, bounce));
        return write_piece(rest, bounce);
    }
    if (has_gaps &&
        pread(file->fd, memset(bounce, 0, span), span, (off_t)file->offset + piece.offset) < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot read %s", file->path);
    copy_piece(&piece, bounce, true);
    return tensor_write(file, (uint64_t)piece.offset, bounce, span);
}

Status piece_write(const Piece *piece, char *bounce)
{
    if (piece->array->kind != STORAGE_HOST)
        return write_piece(*piece, bounce);
    copy_piece(piece, (char *)piece->array->data + piece->offset, true);
    return STATUS_OK;
}
