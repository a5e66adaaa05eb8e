/* A TIFF file, with its directories, its descriptions and its pixels. */
#include "fuzz.h"

Status fuzz_tiff(Bytes input)
{
    return read_array_file("x.tif", false, input, (ArrayFileSpec){0});
}
