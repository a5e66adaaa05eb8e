/* Holding a mutex for a block, and sleeping until another thread has news. */
#ifndef OFFLOAD_CORE_LOCK_H
#define OFFLOAD_CORE_LOCK_H

#include "core/base.h"

#include <pthread.h>
#include <stdatomic.h>

static inline void unlock_at_end(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds the mutex from here to the end of the block. */
#define LOCKED(mutex)                                                                              \
    SCOPED(unlock_at_end) pthread_mutex_t *const held_mutex = (mutex);                             \
    pthread_mutex_lock(held_mutex)

/* An event count. Read it, look for work, and then wait with that count: no notification in between
 * is missed. It is ready when zeroed, and works in memory that processes share. */
typedef struct {
    atomic_uint count, sleepers;
} Notifier;

static inline unsigned notifier_count(Notifier *notifier)
{
    return atomic_load(&notifier->count);
}

void notify(Notifier *notifier);
/* Returns once the count differs from `seen`, or after `seconds`, or now and then for no reason. */
void notifier_wait(Notifier *notifier, unsigned seen, double seconds);

#endif
