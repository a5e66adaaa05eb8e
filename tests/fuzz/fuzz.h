/* The fuzz targets, and what they share. A target aborts when a reader breaks its contract. */
#ifndef OFFLOAD_TESTS_FUZZ_H
#define OFFLOAD_TESTS_FUZZ_H

#include "core/text.h"
#include "io/array_file.h"

typedef struct {
    const char *data;
    size_t size;
} Bytes;

/* Each gives the reader's verdict. seeds.py shows how their inputs are laid out. */
typedef Status FuzzTarget(Bytes input);
FuzzTarget fuzz_formula, fuzz_job, fuzz_npy, fuzz_csv, fuzz_idx, fuzz_safetensors, fuzz_xclbin,
    fuzz_journal, fuzz_onnx, fuzz_matlab, fuzz_tiff, fuzz_zarr, fuzz_hdf5_filter;

/* Runs a target, and requires that a refusal blames the input and says why. */
Status fuzz_run(FuzzTarget *target, Bytes input);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Takes one byte as a number below `count`. The digits stand for themselves. */
size_t take_choice(Bytes *input, size_t count);
#define TAKE_ONE_OF(input, array) ((array)[take_choice(input, COUNT_OF(array))])
/* Takes all before the separator, and drops that. */
Bytes take_until(Bytes *input, char separator);
/* A copy to be freed, with no room after its NUL, so that a sanitizer sees a read past it. */
char *bytes_to_string(Bytes bytes);
Bytes text_bytes(const Text *text);
void append_little_endian(Text *text, uint64_t value, int size);

/* The process's own temporary folder, with a final slash. It is removed at exit. */
const char *scratch_folder(void);
/* Replaces a file there. The path lasts until the next call. */
const char *scratch_write(const char *name, Bytes content);

/* Reads the array's last element, so that one which overhangs its storage is found. */
void check_array(const Tensor *array);
/* Opens and checks a file. Of an array in chunks, it unpacks the first and the last. */
Status read_array(const ArrayFileSpec *spec);
/* Writes the file, then opens and checks it. `spec.path` is filled in. */
Status read_array_file(const char *name, bool gzipped, Bytes content, ArrayFileSpec spec);

#endif
