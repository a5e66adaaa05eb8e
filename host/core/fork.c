#include "core/fork.h"

#include <pthread.h>

/* It changes only while a child has one thread. */
static unsigned forks;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

void fork_hold_off(void)
{
    pthread_mutex_lock(&gate);
}

void fork_allow(void)
{
    pthread_mutex_unlock(&gate);
}

static void start_child(void)
{
    forks++;
    fork_allow();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(fork_hold_off, fork_allow, start_child);
}

unsigned fork_count(void)
{
    return forks;
}
