/* fuzz_replay TARGET FILE...: runs a target with no fuzzer, and prints a verdict for each file. */
#include "fuzz.h"

#include "core/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FuzzTarget *find_target(const char *name)
{
    static const struct {
        const char *name;
        FuzzTarget *target;
    } targets[] = {{"formula", fuzz_formula},
                   {"job", fuzz_job},
                   {"npy", fuzz_npy},
                   {"csv", fuzz_csv},
                   {"idx", fuzz_idx},
                   {"safetensors", fuzz_safetensors},
                   {"xclbin", fuzz_xclbin},
                   {"journal", fuzz_journal},
                   {"onnx", fuzz_onnx},
                   {"matlab", fuzz_matlab},
                   {"tiff", fuzz_tiff},
                   {"zarr", fuzz_zarr},
                   {"hdf5_filter", fuzz_hdf5_filter}};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        if (strcmp(name, targets[i].name) == 0)
            return targets[i].target;
    }
    return NULL;
}

static void replay(FuzzTarget *target, const char *path)
{
    Text input = {0};
    REQUIRE(file_read_all(path, GIB, &input) == STATUS_OK);
    printf("%s: ", path);
    fflush(stdout);
    const char *message = error_last()->message;
    if (fuzz_run(target, text_bytes(&input)) == STATUS_OK)
        puts("accepted");
    else
        printf("refused: %.*s\n", (int)strcspn(message, "\n"), message);
    text_free(&input);
}

int main(int count, char **arguments)
{
    FuzzTarget *target = count > 1 ? find_target(arguments[1]) : NULL;
    if (!target) {
        fputs("usage: fuzz_replay TARGET FILE...\n", stderr);
        return 2;
    }
    for (int i = 2; i < count; i++)
        replay(target, arguments[i]);
    return 0;
}
