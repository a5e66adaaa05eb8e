#include "io/chunk_grid.h"

ChunkGrid chunk_grid_make(const Tensor *array, const Shape *chunk, bool fortran_order)
{
    ChunkGrid grid = {.rank = 1, .dims = {1}, .chunk_dims = {1}};
    for (int i = 0; i < chunk->rank; i++) {
        const int axis = fortran_order ? chunk->rank - 1 - i : i;
        const uint64_t length = max_u64(array->shape.dims[axis], 1), own = chunk->dims[axis];
        if (i && own != length) {
            grid.dims[grid.rank] = grid.chunk_dims[grid.rank] = 1;
            grid.rank++;
        }
        grid.dims[grid.rank - 1] *= length;
        grid.chunk_dims[grid.rank - 1] *= own;
    }
    grid.dims[grid.rank - 1] *= dtype_size(array->dtype);
    grid.chunk_dims[grid.rank - 1] *= dtype_size(array->dtype);
    uint64_t stride = grid.chunks = grid.chunk_bytes = 1;
    for (int axis = grid.rank - 1; axis >= 0; axis--) {
        grid.strides[axis] = stride;
        grid.chunk_strides[axis] = grid.chunk_bytes;
        grid.number_strides[axis] = grid.chunks;
        stride *= grid.dims[axis];
        grid.chunk_bytes *= grid.chunk_dims[axis];
        grid.chunks *= divide_up(grid.dims[axis], grid.chunk_dims[axis]);
    }
    return grid;
}

/* A piece in the grid's indices. Where `last` is beyond an axis of the grid, the piece wraps around
 * it, and this is no true picture. */
typedef struct {
    uint64_t first[MAX_RANK], last[MAX_RANK];
    uint64_t steps[MAX_RANK][MAX_RANK]; /* for each axis of the piece */
} Placed;

static void indices_of(const ChunkGrid *grid, uint64_t offset, uint64_t *indices)
{
    for (int axis = 0; axis < grid->rank; axis++) {
        indices[axis] = offset / grid->strides[axis];
        offset %= grid->strides[axis];
    }
}

static Placed place(const ChunkGrid *grid, const Piece *piece)
{
    Placed placed = {0};
    indices_of(grid, (uint64_t)piece->offset, placed.first);
    memcpy(placed.last, placed.first, sizeof placed.last);
    placed.last[grid->rank - 1] += piece->element_size - 1;
    for (int i = 0; i < piece->rank; i++) {
        indices_of(grid, (uint64_t)piece->axes[i].from, placed.steps[i]);
        for (int axis = 0; axis < grid->rank; axis++)
            placed.last[axis] += (piece->axes[i].length - 1) * placed.steps[i][axis];
    }
    return placed;
}

/* The innermost, or -1. */
static int wrapped_axis(const ChunkGrid *grid, const Placed *placed)
{
    int axis = grid->rank - 1;
    while (axis >= 0 && placed->last[axis] < grid->dims[axis])
        axis--;
    return axis;
}

/* The piece's axis that goes furthest along one of the grid. */
static int longest_along(const Piece *piece, const Placed *placed, int axis)
{
    int found = 0;
    for (int i = 1; i < piece->rank; i++) {
        if ((piece->axes[i].length - 1) * placed->steps[i][axis] >
            (piece->axes[found].length - 1) * placed->steps[found][axis])
            found = i;
    }
    return found;
}

/* Where the piece's axis first reaches this index of the grid's; or its middle, if it never does.
 */
static Piece cut_at(Piece *piece, const Placed *placed, int axis, uint64_t index)
{
    const int own = longest_along(piece, placed, axis);
    const uint64_t step = max_u64(placed->steps[own][axis], 1);
    const uint64_t length = divide_up(index - placed->first[axis], step);
    return length < piece->axes[own].length ? piece_cut(piece, own, length)
                                            : piece_halve(piece, own);
}

/* A run over several rows becomes the rest of a row, whole rows, and the start of one. Whole rows
 * need no cut, but an axis of their own; then this returns false. */
static bool split_wrapped(const ChunkGrid *grid, Piece *piece, const Placed *placed, int axis,
                          Piece *rest)
{
    const int own = longest_along(piece, placed, axis);
    const Axis run = piece->axes[own];
    const uint64_t step = max_u64(placed->steps[own][axis], 1), period = grid->dims[axis] / step;
    if (grid->dims[axis] % step || run.length <= period || piece->rank == MAX_RANK)
        *rest = run.length <= 2 * period ? cut_at(piece, placed, axis, grid->dims[axis])
                                         : piece_halve(piece, own);
    else if (placed->first[axis] >= step)
        *rest = cut_at(piece, placed, axis, grid->dims[axis]);
    else if (run.length % period)
        *rest = piece_cut(piece, own, run.length - run.length % period);
    else if (period == 1 || (uint64_t)run.from != step * grid->strides[axis])
        *rest = piece_halve(piece, own);
    else {
        piece->axes[own].length = period;
        piece_add_axis(piece, (Axis){run.length / period, run.from * (int64_t)period,
                                     run.to * (int64_t)period});
        return false;
    }
    return true;
}

bool chunk_grid_split(const ChunkGrid *grid, Piece *piece, Piece *rest)
{
    const Placed placed = place(grid, piece);
    const int wrapped = wrapped_axis(grid, &placed);
    if (wrapped >= 0)
        return split_wrapped(grid, piece, &placed, wrapped, rest) ||
               chunk_grid_split(grid, piece, rest);
    for (int axis = 0; axis < grid->rank; axis++) {
        const uint64_t size = grid->chunk_dims[axis];
        const uint64_t first = placed.first[axis] / size, last = placed.last[axis] / size;
        if (first != last) {
            *rest = cut_at(piece, &placed, axis, (first + last + 1) / 2 * size);
            return true;
        }
    }
    return false;
}

uint64_t chunk_grid_enter(const ChunkGrid *grid, Piece *piece)
{
    const Placed placed = place(grid, piece);
    const Piece whole = *piece;
    uint64_t chunk = 0;
    piece->offset = piece->rank = 0;
    for (int axis = 0; axis < grid->rank; axis++) {
        const uint64_t index = placed.first[axis], size = grid->chunk_dims[axis];
        chunk += index / size * grid->number_strides[axis];
        piece->offset += (int64_t)(index % size * grid->chunk_strides[axis]);
    }
    for (int i = 0; i < whole.rank; i++) {
        uint64_t stride = 0;
        for (int axis = 0; axis < grid->rank; axis++)
            stride += placed.steps[i][axis] * grid->chunk_strides[axis];
        piece_add_axis(piece, (Axis){whole.axes[i].length, (int64_t)stride, whole.axes[i].to});
    }
    piece_join_axes(piece);
    return chunk;
}

/* The indices of a chunk's first byte and its last. */
typedef struct {
    uint64_t first[MAX_RANK], last[MAX_RANK];
} Corners;

static Corners corners_of(const ChunkGrid *grid, uint64_t chunk)
{
    Corners corners = {0};
    for (int axis = 0; axis < grid->rank; axis++) {
        corners.first[axis] = chunk / grid->number_strides[axis] * grid->chunk_dims[axis];
        corners.last[axis] =
            min_u64(corners.first[axis] + grid->chunk_dims[axis], grid->dims[axis]) - 1;
        chunk %= grid->number_strides[axis];
    }
    return corners;
}

uint64_t chunk_grid_bytes_in(const ChunkGrid *grid, uint64_t chunk)
{
    const Corners corners = corners_of(grid, chunk);
    uint64_t bytes = 1;
    for (int axis = 0; axis < grid->rank; axis++)
        bytes *= corners.last[axis] - corners.first[axis] + 1;
    return bytes;
}

/* All of a piece lies between its two ends, as far as the first axis on which they differ. */
static bool ends_miss(const ChunkGrid *grid, const Piece *piece, const Corners *chunk)
{
    uint64_t end = (uint64_t)piece->offset + piece->element_size - 1;
    for (int i = 0; i < piece->rank; i++)
        end += (piece->axes[i].length - 1) * (uint64_t)piece->axes[i].from;
    Corners ends;
    indices_of(grid, (uint64_t)piece->offset, ends.first);
    indices_of(grid, end, ends.last);
    for (int axis = 0; axis < grid->rank; axis++) {
        if (ends.last[axis] < chunk->first[axis] || ends.first[axis] > chunk->last[axis])
            return true;
        if (ends.first[axis] != ends.last[axis])
            break;
    }
    return false;
}

static uint64_t overlap(const ChunkGrid *grid, Piece piece, const Corners *chunk)
{
    if (ends_miss(grid, &piece, chunk))
        return 0;
    const Placed placed = place(grid, &piece);
    /* The axes inside the one that it wraps around are true. */
    for (int axis = grid->rank - 1; axis >= 0 && placed.last[axis] < grid->dims[axis]; axis--) {
        if (placed.last[axis] < chunk->first[axis] || placed.first[axis] > chunk->last[axis])
            return 0;
    }
    const uint64_t bytes = piece_bytes(&piece);
    const bool wraps = wrapped_axis(grid, &placed) >= 0;
    Piece rest;
    if (chunk_grid_split(grid, &piece, &rest))
        return overlap(grid, piece, chunk) + overlap(grid, rest, chunk);
    return wraps ? overlap(grid, piece, chunk) : bytes; /* it has gained an axis, or is inside */
}

uint64_t chunk_grid_overlap(const ChunkGrid *grid, Piece piece, uint64_t chunk)
{
    const Corners corners = corners_of(grid, chunk);
    return overlap(grid, piece, &corners);
}
