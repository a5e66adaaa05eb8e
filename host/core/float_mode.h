/* The thread's floating-point mode. Results assume the default: rounding to nearest, subnormals
 * kept, and no traps. A host program may have another, and so may any library that it has loaded.
 */
#ifndef OFFLOAD_CORE_FLOAT_MODE_H
#define OFFLOAD_CORE_FLOAT_MODE_H

#include <fenv.h>
#include <stdbool.h>

typedef struct {
    bool replaced;
    fenv_t environment; /* if it was */
} FloatMode;

FloatMode float_mode_enter(void);
void float_mode_leave(const FloatMode *before);

/* The default mode holds from here, also in threads that are started. At the end of the block the
 * mode from before returns, whatever has been called meanwhile. */
#define DEFAULT_FLOAT_MODE                                                                         \
    __attribute__((cleanup(float_mode_leave), unused)) const FloatMode float_mode =                \
        float_mode_enter()

#endif
