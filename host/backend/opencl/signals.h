/* PoCL and the LLVM inside it install handlers for over 15 signals, one of which hides integer
 * division by zero in the whole process. Calls that may do so go between these two. */
#ifndef OFFLOAD_BACKEND_OPENCL_SIGNALS_H
#define OFFLOAD_BACKEND_OPENCL_SIGNALS_H

#include <signal.h>

enum { STANDARD_SIGNALS = 32 };

typedef struct {
    struct sigaction actions[STANDARD_SIGNALS];
    stack_t stack; /* the calling thread's alternate one, which LLVM replaces too */
} SignalHandlers;

/* One thread at a time is between them, or it could save what another's driver had installed. */
void signal_handlers_save(SignalHandlers *saved);
void signal_handlers_restore(const SignalHandlers *saved);

#endif
