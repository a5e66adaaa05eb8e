/* Makes one call fail, in a program whose own calls the linker has redirected (--wrap).
 *
 * A call is known by its stack. FAIL_STACK and FAIL_COUNT choose a stack, and which of its calls
 * fails, from 1. Without them nothing fails. FAIL_LOG names a file that gets these lines:
 *
 *     call NAME STACK ADDRESS...   for each call, if none is to fail
 *     failed NAME STACK ADDRESS... for the one that failed
 *     held NAME STACK ADDRESS...   at exit, for each thing that was not given back
 *     open PATH                    at exit, for each descriptor */
#ifndef OFFLOAD_TESTS_FAILING_H
#define OFFLOAD_TESTS_FAILING_H

#include <stdbool.h>

/* Declares the real function, and starts the definition of its stand-in. */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

/* Whether this call is the one to fail. If so, errno is ENOMEM. */
bool call_fails(const char *name);
/* Records what this thread's latest call made, unless it is NULL, and returns it. */
void *hold(void *thing);
void give_back(const void *thing);

#endif
