/* The metadata of a Zarr array of either version, then a NUL, and its first chunk or shard. */
#include "fuzz.h"

#include <sys/stat.h>

Status fuzz_zarr(Bytes input)
{
    static const struct {
        const char *folder, *metadata, *chunk;
    } stores[] = {{"2.zarr", "2.zarr/.zarray", "2.zarr/0.0"},
                  {"3.zarr", "3.zarr/zarr.json", "3.zarr/c.0.0"}};
    const size_t chosen = take_choice(&input, COUNT_OF(stores));
    SCOPED_TEXT folder = {0};
    text_printf(&folder, "%s%s", scratch_folder(), stores[chosen].folder);
    mkdir(text_string(&folder), 0700);
    scratch_write(stores[chosen].metadata, take_until(&input, '\0'));
    scratch_write(stores[chosen].chunk, input);
    return read_array(&(ArrayFileSpec){.path = text_string(&folder)});
}
