/* How long work gives its caller a chance to show progress, or to stop it. */
#ifndef OFFLOAD_CORE_POLL_H
#define OFFLOAD_CORE_POLL_H

#include "core/status.h"

/* Called between the steps of the work. Any status but STATUS_OK ends the work, and is passed on.
 * Zeroed, it does nothing. */
typedef struct {
    Status (*call)(void *context);
    void *context;
} Poll;

static inline Status poll_caller(Poll poll)
{
    return poll.call ? poll.call(poll.context) : STATUS_OK;
}

#endif
