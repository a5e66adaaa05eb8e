#include "cluster/bell.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* About a microsecond. The ringer often needs this very core. */
enum { SPINS = 2000 };

void bell_ring(Bell *bell)
{
    atomic_fetch_add(&bell->rings, 1);
    if (atomic_load(&bell->sleepers) > 0)
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bell_wait(Bell *bell, unsigned seen, double seconds)
{
    for (int spin = 0; spin < SPINS; spin++)
        if (bell_count(bell) != seen)
            return;
    const time_t whole = (time_t)seconds;
    const struct timespec limit = {whole, (long)((seconds - (double)whole) * 1e9)};
    atomic_fetch_add(&bell->sleepers, 1);
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT, seen, &limit, NULL, 0);
    atomic_fetch_sub(&bell->sleepers, 1);
}
