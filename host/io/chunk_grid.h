/* Where the bytes of a dense array lie among its chunks. Chunks are numbered in the order in which
 * their first bytes lie. */
#ifndef OFFLOAD_IO_CHUNK_GRID_H
#define OFFLOAD_IO_CHUNK_GRID_H

#include "io/piece.h"

/* Its axes run from the outermost in memory, and the last counts bytes. An axis that every chunk
 * has whole is folded into the one before. */
typedef struct {
    int rank;
    uint64_t dims[MAX_RANK], chunk_dims[MAX_RANK];
    uint64_t strides[MAX_RANK], chunk_strides[MAX_RANK]; /* in bytes */
    uint64_t number_strides[MAX_RANK];
    uint64_t chunks, chunk_bytes;
} ChunkGrid;

ChunkGrid chunk_grid_make(const Tensor *array, const Shape *chunk, bool fortran_order);

static inline uint64_t chunk_grid_array_bytes(const ChunkGrid *grid)
{
    return grid->dims[0] * grid->strides[0];
}

/* Cuts a piece in two, at a border between chunks where it can. False if it lies in one chunk. */
bool chunk_grid_split(const ChunkGrid *grid, Piece *piece, Piece *rest);
/* Gives such a piece the offset and the strides that it has in its chunk, and returns that. */
uint64_t chunk_grid_enter(const ChunkGrid *grid, Piece *piece);

/* The array's bytes in a chunk, and a piece's. */
uint64_t chunk_grid_bytes_in(const ChunkGrid *grid, uint64_t chunk);
uint64_t chunk_grid_overlap(const ChunkGrid *grid, Piece piece, uint64_t chunk);

#endif
