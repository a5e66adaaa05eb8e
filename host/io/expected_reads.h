/* What will be read of an array that is stored in chunks, so that a cache can tell when a chunk has
 * nothing left to give. */
#ifndef OFFLOAD_IO_EXPECTED_READS_H
#define OFFLOAD_IO_EXPECTED_READS_H

#include "io/chunk_grid.h"

typedef struct {
    Piece piece;
    uint64_t times;
} ExpectedPart;

/* If it is zeroed, nothing is known. */
typedef struct {
    bool is_random;
    uint64_t whole_reads; /* beside the parts */
    LIST(ExpectedPart) parts;
} ExpectedReads;

#define UNKNOWN_READS UINT64_MAX

Status expected_reads_add(ExpectedReads *reads, const ChunkGrid *grid, const Piece *piece,
                          uint64_t times);
/* The bytes that will be read from a chunk, or UNKNOWN_READS. */
uint64_t expected_reads_of(const ExpectedReads *reads, const ChunkGrid *grid, uint64_t chunk);
void expected_reads_clear(ExpectedReads *reads);

#endif
