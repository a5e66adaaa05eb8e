/* Holds the unpacked chunks of some arrays, so that each is unpacked once however it is read.
 *
 * The cache knows what will be read, and counts what has been. A chunk that has nothing left to
 * give makes room for the next. If the others outgrow the cache, the oldest go to a temporary file,
 * and are read from there. A wrong expectation costs time, and never changes a value. */
#ifndef OFFLOAD_IO_CHUNK_CACHE_H
#define OFFLOAD_IO_CHUNK_CACHE_H

#include "io/chunked.h"

typedef struct ChunkCache ChunkCache;

/* What a cache takes to unpack one chunk: the chunk, and its reader's scratch. */
static inline uint64_t chunk_cache_least_bytes(uint64_t chunk_bytes)
{
    return 3 * chunk_bytes;
}

/* What it counts for each chunk that it holds. */
uint64_t chunk_cache_held_bytes(uint64_t chunk_bytes);

/* It stays within `capacity`, or the least for its largest chunk. Up to `threads` unpack at once.
 * The thread that creates it calls `poll` before each chunk that it unpacks. After a failure
 * nothing more is unpacked. */
Status chunk_cache_create(uint64_t capacity, int threads, Poll poll, ChunkCache **cache);
/* Takes NULL. */
void chunk_cache_destroy(ChunkCache *cache);

/* Has this copy of a tensor read through the cache from now on. If it `is_read_again`, the cache
 * keeps all of its chunks, provided that they take little of the room. Call it before any read. */
Status chunk_cache_adopt(ChunkCache *cache, Tensor *array, bool is_read_again);

/* Forgets what was expected and read. An array of which nothing is expected may be read in any way.
 * None of these three may be called during a read. */
void chunk_cache_restart(ChunkCache *cache);
/* Of an adopted array. After the second, none of its chunks is ever finished. */
Status chunk_cache_expect(const Piece *piece, uint64_t times);
void chunk_cache_expect_anything(const Tensor *array);

/* As piece_read. Several threads may call it at once. An array that no cache has adopted uses a
 * small one of its own, which expects it to be read whole. */
Status chunk_cache_read(const Piece *piece, char *bounce);

/* Makes that one. */
Status chunk_cache_create_own(Tensor *array, ChunkCache **cache);

#endif
