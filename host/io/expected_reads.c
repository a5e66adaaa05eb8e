#include "io/expected_reads.h"

#include <stdlib.h>

Status expected_reads_add(ExpectedReads *reads, const ChunkGrid *grid, const Piece *piece,
                          uint64_t times)
{
    Piece plain = {piece->array, piece->element_size,
                   .offset = piece->offset + (int64_t)piece->array->offset};
    for (int i = 0; i < piece->rank; i++) {
        const Axis axis = piece->axes[i];
        times *= axis.from ? 1 : axis.length;
        piece_add_axis(&plain, (Axis){axis.from ? axis.length : 1, axis.from, 0});
    }
    piece_join_axes(&plain);
    if (plain.rank > 1 || piece_bytes(&plain) != chunk_grid_array_bytes(grid))
        return LIST_ADD(reads->parts, (ExpectedPart){plain, times});
    reads->whole_reads += times;
    return STATUS_OK;
}

uint64_t expected_reads_of(const ExpectedReads *reads, const ChunkGrid *grid, uint64_t chunk)
{
    if (reads->is_random || (!reads->whole_reads && !reads->parts.count))
        return UNKNOWN_READS;
    uint64_t bytes = reads->whole_reads * chunk_grid_bytes_in(grid, chunk);
    for (size_t i = 0; i < reads->parts.count; i++) {
        const ExpectedPart *part = &reads->parts.items[i];
        bytes += part->times * chunk_grid_overlap(grid, part->piece, chunk);
    }
    return bytes;
}

void expected_reads_clear(ExpectedReads *reads)
{
    free(reads->parts.items);
    *reads = (ExpectedReads){0};
}
