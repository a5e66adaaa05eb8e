/* For tests that see the library as a C program does. */
#ifndef OFFLOAD_TESTS_UNIT_PUBLIC_H
#define OFFLOAD_TESTS_UNIT_PUBLIC_H

#include "offload.h"

/* Whether a call gave `expected`, and left a message with these words. */
bool failed_with(offload_status status, offload_status expected, const char *words);
bool refused(offload_status status, const char *words);

/* These end the test if they fail. `option` may be NULL. */
offload_device *open_device(const char *name, const char *option, const char *value);
offload_formula *compile_for(offload_device *device, const char *text, const offload_array *x);

/* Works in a new folder until leave_scratch_folder, which removes it. */
bool enter_scratch_folder(void);
void leave_scratch_folder(void);

#endif
