/* The filters of HDF5 that are undone without libhdf5 or its plugins. Any thread may call these. */
#ifndef OFFLOAD_IO_HDF5_FILTERS_H
#define OFFLOAD_IO_HDF5_FILTERS_H

#include "io/codecs/codecs.h"

enum {
    FILTER_DEFLATE = 1,
    FILTER_SHUFFLE = 2,
    FILTER_FLETCHER32 = 3,
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_BITSHUFFLE = 32008,
    FILTER_ZSTD = 32015,
};

enum { MAX_FILTER_VALUES = 8 };

typedef struct {
    int id;
    unsigned values[MAX_FILTER_VALUES]; /* its first parameters, then zeros */
} Filter;

/* Whether it is one of the above, and the library that it needs can be loaded. */
bool filter_is_built_in(const Filter *filter);

/* Enough for a chunk of `bytes` at any stage of its filters, which may enlarge it. */
static inline uint64_t filter_room(uint64_t bytes)
{
    return bytes + bytes / 4 + 4 * KIB;
}

/* As codec_unpack, but `length` is not NULL. */
Status filter_undo(const Filter *filter, const char *name, const void *from, size_t size, void *to,
                   size_t room, size_t *length);

#endif
