#include "public.h"

#include "suite.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/offload-api-XXXXXX";

bool failed_with(offload_status status, offload_status expected, const char *words)
{
    const offload_error *error = offload_last_error();
    return status == expected && error->status == status && strstr(error->message, words);
}

bool refused(offload_status status, const char *words)
{
    return failed_with(status, OFFLOAD_INVALID, words);
}

offload_device *open_device(const char *name, const char *option, const char *value)
{
    offload_options *options;
    offload_device *device;
    CU_ASSERT_EQUAL_FATAL(offload_options_create(&options), OFFLOAD_OK);
    CU_ASSERT_FATAL(!option || offload_options_set(options, option, value) == OFFLOAD_OK);
    CU_ASSERT_EQUAL_FATAL(offload_device_open(name, options, &device), OFFLOAD_OK);
    offload_options_free(options);
    return device;
}

offload_formula *compile_for(offload_device *device, const char *text, const offload_array *x)
{
    offload_formula *formula;
    CU_ASSERT_EQUAL_FATAL(offload_formula_compile(device, text, x, 1, NULL, 0, &formula),
                          OFFLOAD_OK);
    return formula;
}

bool enter_scratch_folder(void)
{
    return mkdtemp(folder) && chdir(folder) == 0 && setenv("OFFLOAD_CACHE_DIR", folder, 0) == 0;
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *walk)
{
    (void)facts, (void)type, (void)walk;
    return remove(path);
}

void leave_scratch_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
