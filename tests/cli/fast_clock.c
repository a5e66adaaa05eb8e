/* Preloaded, it makes a short run look long: each reading of the monotonic clock adds a second. */
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc reserves its own */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    static atomic_long readings;
    const long result = syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && clock == CLOCK_MONOTONIC)
        time->tv_sec += ++readings;
    return (int)result;
}
