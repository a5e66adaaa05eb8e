/* A stored chunk of HDF5, through one of the filters that are built in. */
#include "fuzz.h"

#include "io/hdf5/filters.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 600 };

Status fuzz_hdf5_filter(Bytes input)
{
    static const int ids[] = {FILTER_SHUFFLE,    FILTER_FLETCHER32, FILTER_LZF,  FILTER_LZ4,
                              FILTER_BITSHUFFLE, FILTER_DEFLATE,    FILTER_ZSTD, FILTER_BLOSC};
    Filter filter = {.id = TAKE_ONE_OF(&input, ids)};
    for (size_t i = 0; i < 5; i++)
        filter.values[i] = (unsigned)take_choice(&input, 256);
    if (!filter_is_built_in(&filter))
        return FAIL(STATUS_INVALID, "libhdf5 would undo this filter");
    void *chunk = malloc(CHUNK_BYTES);
    REQUIRE(chunk);
    size_t length = 0;
    const Status status =
        filter_undo(&filter, "it", input.data, input.size, chunk, CHUNK_BYTES, &length);
    REQUIRE(status != STATUS_OK || length <= CHUNK_BYTES);
    free(chunk);
    return status;
}
