#include "runtime/piece.h"

#include "io/chunk_cache.h"

/* Threads that share a stored chunk's copying read the next ones while they wait for it. */
#define CHUNK_PIECE_BYTES (1 * MIB)
#define MOST_CHUNK_PIECES 1024

/* In memory, the axis whose halves lie furthest apart on both sides, so that a piece of a transpose
 * keeps whole cache lines in both. Elsewhere, the one that leaves the longest runs. */
static int axis_to_halve(const Piece *piece)
{
    int found = 0;
    uint64_t furthest = 0;
    for (int i = 0; i < piece->rank && piece->array->kind == STORAGE_HOST; i++) {
        const Axis *axis = &piece->axes[i];
        const uint64_t to = stride_magnitude(axis->to);
        const uint64_t apart =
            axis->length * (axis->from ? min_u64(stride_magnitude(axis->from), to) : to);
        found = apart > furthest ? i : found;
        furthest = max_u64(apart, furthest);
    }
    return found;
}

static Status add_halves(PieceList *pieces, Piece piece, uint64_t most_bytes)
{
    if (piece_bytes(&piece) > most_bytes) {
        const Piece rest = piece_halve(&piece, axis_to_halve(&piece));
        TRY(add_halves(pieces, piece, most_bytes));
        return add_halves(pieces, rest, most_bytes);
    }
    if (pieces->bounce)
        return piece_read(&piece, pieces->bounce);
    pieces->bytes += piece_bytes(&piece);
    return LIST_PUSH(*pieces, piece) ? STATUS_OK : FAIL_NO_MEMORY();
}

/* Cuts at the borders of stored chunks, into about `most` pieces or fewer, so that each thread
 * unpacks chunks of its own. */
static Status add_by_chunks(PieceList *pieces, Piece piece, uint64_t most)
{
    const ChunkGrid *grid = &piece.array->chunked->grid;
    Piece rest;
    if (most > 1 && chunk_grid_split(grid, &piece, &rest)) {
        TRY(add_by_chunks(pieces, piece, most / 2));
        return add_by_chunks(pieces, rest, most / 2);
    }
    pieces->bytes += grid->chunk_bytes;
    return add_halves(pieces, piece, most > 1 ? CHUNK_PIECE_BYTES : UINT64_MAX);
}

static Status add_piece(PieceList *pieces, Piece piece, uint64_t most_bytes)
{
    if (piece.converts)
        return add_halves(pieces, piece, CONVERTED_PIECE_BYTES);
    if (!tensor_is_cached(piece.array))
        return add_halves(pieces, piece, most_bytes);
    return pieces->bounce ? piece_read(&piece, pieces->bounce)
                          : add_by_chunks(pieces, piece,
                                          min_u64(tensor_bytes(piece.array) / COPY_PIECE_BYTES,
                                                  MOST_CHUNK_PIECES));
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
        piece_add_axis(piece, (Axis){length, extent->strides[axis], (int64_t)(size * step)});
        size *= length;
        growing = length == extent->dims[axis];
    }
    return size;
}

Status pieces_add(PieceList *pieces, const View *view, const Rectangle *rectangle, void *rows,
                  uint64_t pitch, uint64_t most_bytes)
{
    const size_t parts = dtype_is_complex(view->array->dtype) ? 2 : 1;
    const size_t size = view->converts ? parts * precision_size(view->precision)
                                       : max_u64(view->element_size, view->cell_size);
    for (uint64_t row = 0; row < rectangle->rows;) {
        Piece band = {view->array,
                      view->element_size,
                      view->offset,
                      (char *)rows + row * pitch,
                      .is_part = view->is_part,
                      .converts = view->converts,
                      .precision = view->precision};
        row += add_box(&band, &view->down, rectangle->row + row, rectangle->rows - row, pitch);
        for (uint64_t column = 0; column < rectangle->columns;) {
            Piece piece = band;
            piece.rows += column * size;
            column += add_box(&piece, &view->across, rectangle->column + column,
                              rectangle->columns - column, size);
            piece_join_axes(&piece);
            TRY(add_piece(pieces, piece, most_bytes));
        }
    }
    return STATUS_OK;
}

Status view_read(const View *view, const Rectangle *rectangle, void *rows, uint64_t pitch)
{
    _Alignas(max_align_t) char bounce[COPY_PIECE_BYTES];
    return pieces_add(&(PieceList){.bounce = bounce}, view, rectangle, rows, pitch, sizeof bounce);
}

Status view_expect(const View *view, const Rectangle *area, uint64_t times)
{
    Piece piece = {view->array, view->element_size, .offset = view->offset};
    add_box(&piece, &view->down, 0, area->rows, 0);
    add_box(&piece, &view->across, 0, area->columns, 0);
    return chunk_cache_expect(&piece, times);
}
