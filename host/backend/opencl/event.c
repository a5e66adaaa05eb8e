#include "backend/opencl/device.h"

#include "core/base.h"

#include <math.h>
#include <pthread.h>
#include <time.h>

/* A callback wakes the waiter. Drivers may call it late, or never for a failed command, so the
 * waiter also looks for itself, after naps that are a small share of the time it has waited. */
#define SHORTEST_NAP 50e-6
#define LONGEST_NAP 20e-3
#define NAP_SHARE 0.125
/* Waking from a nap takes longer than a GPU does for a small launch. */
#define SPIN_SECONDS 5e-3

/* One for the process, since a callback may arrive after its device is closed. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t rung;
    uint64_t rings;
} bell = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void make_bell(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&bell.rung, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void CL_CALLBACK ring_bell(cl_event event, cl_int state, void *unused)
{
    (void)event, (void)state, (void)unused;
    pthread_mutex_lock(&bell.mutex);
    bell.rings++;
    pthread_mutex_unlock(&bell.mutex);
    pthread_cond_broadcast(&bell.rung);
}

/* Sleeps unless the bell has rung more than `heard` times. Returns how often it has. */
static uint64_t nap(uint64_t heard, double seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    const long nanoseconds = until.tv_nsec + (long)(seconds * 1e9);
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_mutex_lock(&bell.mutex);
    if (bell.rings == heard)
        pthread_cond_timedwait(&bell.rung, &bell.mutex, &until);
    heard = bell.rings;
    pthread_mutex_unlock(&bell.mutex);
    return heard;
}

cl_int opencl_event_state(cl_event event)
{
    cl_int state = CL_COMPLETE;
    const cl_int code =
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return code == CL_SUCCESS ? state : code;
}

bool opencl_event_await(cl_event event, double seconds, bool spins)
{
    const double start = clock_seconds();
    do {
        if (opencl_event_state(event) <= CL_COMPLETE)
            return true;
    } while (spins && clock_seconds() - start < fmin(SPIN_SECONDS, seconds));
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_bell);
    clSetEventCallback(event, CL_COMPLETE, ring_bell, NULL);
    for (uint64_t heard = 0; opencl_event_state(event) > CL_COMPLETE;) {
        const double waited = clock_seconds() - start;
        if (waited > seconds)
            return false;
        heard = nap(heard, fmin(SHORTEST_NAP + NAP_SHARE * waited, LONGEST_NAP));
    }
    return true;
}

static double seconds_since(cl_event earlier, cl_profiling_info moment, cl_event event)
{
    cl_ulong start = 0, end = 0;
    if (clGetEventProfilingInfo(earlier, moment, sizeof start, &start, NULL) ||
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL))
        return 0;
    return end > start ? 1e-9 * (double)(end - start) : 0;
}

double opencl_event_seconds(cl_event event)
{
    return seconds_since(event, CL_PROFILING_COMMAND_START, event);
}

double opencl_event_seconds_after(cl_event earlier, cl_event event)
{
    return seconds_since(earlier, CL_PROFILING_COMMAND_END, event);
}
