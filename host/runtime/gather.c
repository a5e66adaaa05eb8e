#include "runtime/gather.h"

#include "core/file.h"
#include "core/trace.h"
#include "io/crc_check.h"

#include <stdlib.h>
#include <string.h>

/* A piece fits the second-level cache, so that transposing one costs little. */
#define PIECE_BYTES (128 * KIB)
/* Reading this much that is not wanted costs as much as one more read. */
#define READ_COST_BYTES (2 * KIB)

/* A box of elements. Its axes are longer than 1, in order of falling stride in the array. */
struct Piece {
    const Tensor *array;
    size_t element_size;
    int64_t offset;
    char *to;
    int rank;
    Axis axes[MAX_RANK];
};

Status tensor_read(const Tensor *array, int64_t offset, void *to, uint64_t bytes)
{
    if (array->kind == STORAGE_FILE) {
        const uint64_t start = array->offset + (uint64_t)offset;
        TRY(file_read_at(array->fd, array->path, to, bytes, start));
        crc_check_note(array->crc_check, start, to, bytes);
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

static uint64_t piece_bytes(const Piece *piece)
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

static void swap_plane(const Piece *piece, char *to, Axis outer, Axis inner)
{
    const size_t size = dtype_part_size(piece->array->dtype);
    for (int64_t i = 0; i < (int64_t)outer.length; i++) {
        for (size_t part = 0; part < piece->element_size && size > 1; part += size) {
            char *at = to + i * outer.to + part;
            if (size == 2)
                swap_run_of(2, at, inner.length, inner.to);
            else if (size == 4)
                swap_run_of(4, at, inner.length, inner.to);
            else
                swap_run_of(8, at, inner.length, inner.to);
        }
    }
}

static void copy_axes(const Piece *piece, const Axis *axes, int rank, char *to, const char *from)
{
    if (rank > 2) {
        for (int64_t i = 0; i < (int64_t)axes->length; i++)
            copy_axes(piece, axes + 1, rank - 1, to + i * axes->to, from + i * axes->from);
        return;
    }
    copy_plane(piece->element_size, to, from, axes[0], axes[1]);
    if (piece->array->swapped)
        swap_plane(piece, to, axes[0], axes[1]);
}

static void swap_axes(Axis *a, Axis *b)
{
    const Axis kept = *a;
    *a = *b;
    *b = kept;
}

/* The innermost loop writes side by side, unless that loop would be very short. */
static void copy_piece(const Piece *piece, const char *from)
{
    Axis axes[MAX_RANK + 2] = {{.length = 1}, {.length = 1}};
    memcpy(axes + 2, piece->axes, (size_t)piece->rank * sizeof *axes);
    Axis *inner = &axes[piece->rank + 1];
    for (Axis *axis = axes + 2; axis < inner; axis++) {
        if (axis->to < inner->to)
            swap_axes(axis, inner);
    }
    if (inner->length < 8 && inner[-1].length > inner->length)
        swap_axes(inner - 1, inner);
    const int rank = piece->rank > 2 ? piece->rank : 2;
    copy_axes(piece, inner + 1 - rank, rank, piece->to, from);
}

/* Reading */

static void keep_first(Piece *piece, uint64_t length)
{
    piece->axes[0].length = length;
    if (length == 1)
        memmove(piece->axes, piece->axes + 1, (size_t)--piece->rank * sizeof(Axis));
}

/* Leaves the first `length` steps of the outermost axis in `piece`, and returns the rest. */
static Piece split(Piece *piece, uint64_t length)
{
    Piece rest = *piece;
    rest.offset += (int64_t)length * piece->axes[0].from;
    rest.to += (int64_t)length * piece->axes[0].to;
    keep_first(&rest, piece->axes[0].length - length);
    keep_first(piece, length);
    return rest;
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
    copy_piece(&piece, bounce);
    return STATUS_OK;
}

static Status read_piece(Piece piece, char *bounce)
{
    if (is_one_run(&piece))
        return tensor_read(piece.array, piece.offset, piece.to, piece_bytes(&piece));
    const uint64_t span = dense_span(&piece);
    if (span && span <= PIECE_BYTES) {
        TRY(tensor_read(piece.array, piece.offset, bounce, span));
        copy_piece(&piece, bounce);
        return STATUS_OK;
    }
    Piece run = piece;
    keep_first(&run, 1);
    const uint64_t run_bytes = dense_span(&run);
    if (!span && run_bytes && !is_one_run(&run) && run_bytes * piece.axes[0].length <= PIECE_BYTES)
        return read_runs(piece, run_bytes, bounce);
    const Piece rest = split(&piece, piece.axes[0].length / 2);
    TRY(read_piece(piece, bounce));
    return read_piece(rest, bounce);
}

static Status run_piece(void *context, uint64_t index, int thread)
{
    const Copies *copies = context;
    const Piece *piece = &copies->pieces.items[index];
    if (piece->array->kind != STORAGE_HOST)
        return read_piece(*piece, copies->bounce + (size_t)thread * PIECE_BYTES);
    copy_piece(piece, (const char *)piece->array->data + piece->offset);
    return STATUS_OK;
}

static Copies *noted_copies(Gather *gather)
{
    return &gather->copies[gather->started % COUNT_OF(gather->copies)];
}

static void forget_copies(Copies *copies)
{
    copies->pieces.count = 0;
    copies->bytes = 0;
}

static Status lend_bounce(Gather *gather, const Pool *pool)
{
    if (!gather->bounce)
        gather->bounce = malloc((size_t)pool_threads(pool) * PIECE_BYTES);
    noted_copies(gather)->bounce = gather->bounce;
    return gather->bounce ? STATUS_OK : FAIL_NO_MEMORY();
}

bool gather_is_large(const Gather *gather)
{
    return gather->copies[gather->started % COUNT_OF(gather->copies)].bytes > PIECE_BYTES;
}

Status gather_run(Gather *gather, Pool *pool)
{
    Copies *copies = noted_copies(gather);
    if (!copies->pieces.count)
        return STATUS_OK;
    TRACE("read");
    Status status = lend_bounce(gather, pool);
    if (status == STATUS_OK)
        status =
            pool_run_if(gather_is_large(gather), pool, copies->pieces.count, run_piece, copies);
    forget_copies(copies);
    return status;
}

Status gather_start(Gather *gather, Pool *pool)
{
    TRACE("read");
    TRY(lend_bounce(gather, pool));
    Copies *copies = noted_copies(gather);
    copies->job = (PoolJob){.task = run_piece, .context = copies, .count = copies->pieces.count};
    pool_start(pool, &copies->job);
    gather->started++;
    return STATUS_OK;
}

Status gather_finish(Gather *gather, Pool *pool)
{
    TRACE("read");
    Copies *copies = &gather->copies[gather->finished++ % COUNT_OF(gather->copies)];
    const Status status = pool_finish(pool, &copies->job);
    forget_copies(copies);
    return status;
}

/* Cutting rectangles into pieces */

static Status add_pieces(Copies *copies, Piece piece)
{
    if (piece_bytes(&piece) > PIECE_BYTES) {
        const Piece rest = split(&piece, piece.axes[0].length / 2);
        TRY(add_pieces(copies, piece));
        return add_pieces(copies, rest);
    }
    copies->bytes += piece_bytes(&piece);
    return LIST_PUSH(copies->pieces, piece) ? STATUS_OK : FAIL_NO_MEMORY();
}

static void add_axis(Piece *piece, Axis axis)
{
    if (axis.length == 1)
        return;
    int place = piece->rank++;
    for (; place && stride_magnitude(piece->axes[place - 1].from) < stride_magnitude(axis.from);
         place--)
        piece->axes[place] = piece->axes[place - 1];
    piece->axes[place] = axis;
}

static void join_axes(Piece *piece)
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

/* Adds to the piece the largest box of an extent that starts at index `first` and has at most
 * `count` elements, which go `step` bytes apart. Returns how many it has. */
static uint64_t add_box(Piece *piece, const Extent *extent, uint64_t first, uint64_t count,
                        uint64_t step)
{
    uint64_t size = 1;
    bool growing = true;
    for (int axis = extent->rank - 1; axis >= 0; axis--) {
        const uint64_t index = first % extent->dims[axis];
        first /= extent->dims[axis];
        piece->offset += (int64_t)index * extent->strides[axis];
        if (!growing)
            continue;
        const uint64_t length = min_u64(extent->dims[axis] - index, count / size);
        add_axis(piece, (Axis){length, extent->strides[axis], (int64_t)(size * step)});
        size *= length;
        growing = length == extent->dims[axis];
    }
    return size;
}

Status gather_add(Gather *gather, const View *view, const Rectangle *rectangle, void *to,
                  uint64_t pitch)
{
    for (uint64_t row = 0; row < rectangle->rows;) {
        Piece band = {view->array, view->element_size, .to = (char *)to + row * pitch};
        row += add_box(&band, &view->down, rectangle->row + row, rectangle->rows - row, pitch);
        for (uint64_t column = 0; column < rectangle->columns;) {
            Piece piece = band;
            piece.to += column * view->element_size;
            column += add_box(&piece, &view->across, rectangle->column + column,
                              rectangle->columns - column, view->element_size);
            join_axes(&piece);
            TRY(add_pieces(noted_copies(gather), piece));
        }
    }
    return STATUS_OK;
}

void gather_forget(Gather *gather)
{
    for (size_t i = 0; i < COUNT_OF(gather->copies); i++) {
        pool_cancel(&gather->copies[i].job);
        forget_copies(&gather->copies[i]);
    }
    gather->started = gather->finished = 0;
}

void gather_free(Gather *gather)
{
    for (size_t i = 0; i < COUNT_OF(gather->copies); i++)
        free(gather->copies[i].pieces.items);
    free(gather->bounce);
    *gather = (Gather){0};
}
