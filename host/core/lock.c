#include "core/lock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* About a microsecond. The notifying thread often needs this very core. */
enum { SPINS = 2000 };

void notify(Notifier *notifier)
{
    atomic_fetch_add(&notifier->count, 1);
    if (atomic_load(&notifier->sleepers) > 0)
        syscall(SYS_futex, &notifier->count, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void notifier_wait(Notifier *notifier, unsigned seen, double seconds)
{
    for (int spin = 0; spin < SPINS; spin++)
        if (notifier_count(notifier) != seen)
            return;
    const time_t whole = (time_t)seconds;
    const struct timespec limit = {whole, (long)((seconds - (double)whole) * 1e9)};
    atomic_fetch_add(&notifier->sleepers, 1);
    syscall(SYS_futex, &notifier->count, FUTEX_WAIT, seen, &limit, NULL, 0);
    atomic_fetch_sub(&notifier->sleepers, 1);
}
