/* A MATLAB file of version 4 or 5, with a key or none. */
#include "fuzz.h"

Status fuzz_matlab(Bytes input)
{
    static const char *const keys[] = {NULL, "a", "s.n.a"};
    const ArrayFileSpec spec = {.key = TAKE_ONE_OF(&input, keys)};
    return read_array_file("x.mat", false, input, spec);
}
