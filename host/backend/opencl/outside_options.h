/* Drivers add options from the environment to every build. Those can relax the arithmetic, and the
 * cache would not know of them, so the variables are hidden while a driver starts or compiles. */
#ifndef OFFLOAD_BACKEND_OPENCL_OUTSIDE_OPTIONS_H
#define OFFLOAD_BACKEND_OPENCL_OUTSIDE_OPTIONS_H

enum { OPTION_VARIABLES = 11 };

typedef struct {
    const char *values[OPTION_VARIABLES];
} OutsideOptions;

/* One thread at a time, as between signal_handlers_save and signal_handlers_restore. */
OutsideOptions outside_options_hide(void);
void outside_options_restore(const OutsideOptions *options);

#endif
