#include "backend/opencl/drivers.h"

#include <pthread.h>
#include <stddef.h>

static pthread_mutex_t saving = PTHREAD_MUTEX_INITIALIZER;

void signal_handlers_save(SignalHandlers *saved)
{
    pthread_mutex_lock(&saving);
    *saved = (SignalHandlers){0};
    sigaltstack(NULL, &saved->stack);
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &saved->actions[number]);
}

void signal_handlers_restore(const SignalHandlers *saved)
{
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 &&
            now.sa_handler != saved->actions[number].sa_handler)
            sigaction(number, &saved->actions[number], NULL);
    }
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_sp != saved->stack.ss_sp)
        sigaltstack(&saved->stack, NULL);
    pthread_mutex_unlock(&saving);
}
