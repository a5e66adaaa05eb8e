#include "backend/opencl/drivers.h"
#include "core/process.h"

#include <pthread.h>
#include <signal.h>

enum { STANDARD_SIGNALS = 32 };

static const char *const option_variables[] = {
    "POCL_EXTRA_BUILD_FLAGS",       "OCLGRIND_BUILD_OPTIONS",    "CLOVER_EXTRA_BUILD_OPTIONS",
    "CLOVER_EXTRA_COMPILE_OPTIONS", "CLOVER_EXTRA_LINK_OPTIONS", "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND", "AMD_OCL_LINK_OPTIONS",      "AMD_OCL_LINK_OPTIONS_APPEND",
    "InjectApiBuildOptions",        "InjectInternalBuildOptions"};

static struct {
    pthread_mutex_t lock;
    struct sigaction actions[STANDARD_SIGNALS];
    stack_t stack; /* the calling thread's alternate one, which LLVM replaces too */
    const char *options[COUNT_OF(option_variables)];
} saved = {.lock = PTHREAD_MUTEX_INITIALIZER};

void driver_guard_begin(void)
{
    pthread_mutex_lock(&saved.lock);
    sigaltstack(NULL, &saved.stack);
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &saved.actions[number]);
    for (size_t i = 0; i < COUNT_OF(option_variables); i++) {
        if ((saved.options[i] = environment_get(option_variables[i])))
            environment_set(option_variables[i], NULL);
    }
}

void driver_guard_end(void)
{
    for (size_t i = 0; i < COUNT_OF(option_variables); i++) {
        if (saved.options[i])
            environment_set(option_variables[i], saved.options[i]);
    }
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 &&
            now.sa_handler != saved.actions[number].sa_handler)
            sigaction(number, &saved.actions[number], NULL);
    }
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_sp != saved.stack.ss_sp)
        sigaltstack(&saved.stack, NULL);
    pthread_mutex_unlock(&saved.lock);
}
