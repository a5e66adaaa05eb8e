#include "core/fork.h"

#include <pthread.h>

/* It changes only while a child has one thread. */
static unsigned forks;

static void count_fork(void)
{
    forks++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

unsigned fork_count(void)
{
    return forks;
}
