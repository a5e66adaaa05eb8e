/* A file whose name says nothing, as those of IDX files do; or one declared to be raw binary. */
#include "fuzz.h"

#include <stdlib.h>

enum { READ_PLAIN, READ_GZIPPED, READ_RAW, READERS };

/* Its settings come first: whether it is gzipped, the offset, the shape, and the dtype's line. */
static Status read_raw(Bytes input)
{
    static const int64_t sizes[] = {-1, 0, 1, 2, 3, -2, INT32_MAX, INT64_MAX};
    const bool gzipped = take_choice(&input, 2);
    ArrayFileSpec spec = {.offset = take_choice(&input, 10)};
    spec.rank = (int)take_choice(&input, MAX_RANK + 1);
    spec.has_shape = spec.rank > 0;
    for (int axis = 0; axis < spec.rank; axis++)
        spec.dims[axis] = TAKE_ONE_OF(&input, sizes);
    char *dtype = bytes_to_string(take_until(&input, '\n'));
    spec.dtype = dtype;
    const Status status = read_array_file(gzipped ? "x.bin.gz" : "x.bin", gzipped, input, spec);
    free(dtype);
    return status;
}

Status fuzz_idx(Bytes input)
{
    const size_t reader = take_choice(&input, READERS);
    if (reader == READ_RAW)
        return read_raw(input);
    return read_array_file("images-ubyte", reader == READ_GZIPPED, input, (ArrayFileSpec){0});
}
