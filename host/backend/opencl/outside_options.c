#include "backend/opencl/drivers.h"

#include "core/process.h"

#include <stddef.h>

static const char *const variables[OPTION_VARIABLES] = {
    "POCL_EXTRA_BUILD_FLAGS",       "OCLGRIND_BUILD_OPTIONS",    "CLOVER_EXTRA_BUILD_OPTIONS",
    "CLOVER_EXTRA_COMPILE_OPTIONS", "CLOVER_EXTRA_LINK_OPTIONS", "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND", "AMD_OCL_LINK_OPTIONS",      "AMD_OCL_LINK_OPTIONS_APPEND",
    "InjectApiBuildOptions",        "InjectInternalBuildOptions"};

OutsideOptions outside_options_hide(void)
{
    OutsideOptions options;
    for (size_t i = 0; i < OPTION_VARIABLES; i++) {
        if ((options.values[i] = environment_get(variables[i])))
            environment_set(variables[i], NULL);
    }
    return options;
}

void outside_options_restore(const OutsideOptions *options)
{
    for (size_t i = 0; i < OPTION_VARIABLES; i++) {
        if (options->values[i])
            environment_set(variables[i], options->values[i]);
    }
}
