#include "conformance/each_device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int check_each_device(int count, char **arguments, bool *small,
                      bool (*conforms)(const char *device, Pool *pool))
{
    static const char *const defaults[] = {"cpu", "gpu:emu", "fpga:emu"};
    *small = count > 1 && strcmp(arguments[1], "--small") == 0;
    const int first = *small ? 2 : 1, named = count - first;
    Pool *pool;
    if (pool_create(2, &pool) != STATUS_OK)
        return EXIT_FAILURE;
    bool passed = true;
    for (int i = 0; i < (named ? named : (int)COUNT_OF(defaults)); i++) {
        const char *device = named ? arguments[first + i] : defaults[i];
        printf("== %s\n", device);
        passed &= conforms(device, pool);
    }
    pool_destroy(pool);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
