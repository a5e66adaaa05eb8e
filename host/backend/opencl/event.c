#include "backend/opencl/device.h"
#include "core/lock.h"

#include <math.h>

/* A callback wakes the waiter. Drivers may call it late, or never for a failed command, so the
 * waiter also looks for itself, after naps that are a small share of the time it has waited. */
#define SHORTEST_NAP 50e-6
#define LONGEST_NAP 20e-3
#define NAP_SHARE 0.125
/* Waking from a nap takes longer than a GPU does for a small launch. */
#define SPIN_SECONDS 5e-3

/* One for the process, since a callback may arrive after its device is closed. */
static Notifier completions;

static void CL_CALLBACK on_completion(cl_event event, cl_int state, void *unused)
{
    (void)event, (void)state, (void)unused;
    notify(&completions);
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
    clSetEventCallback(event, CL_COMPLETE, on_completion, NULL);
    for (;;) {
        const unsigned seen = notifier_count(&completions);
        if (opencl_event_state(event) <= CL_COMPLETE)
            return true;
        const double waited = clock_seconds() - start;
        if (waited > seconds)
            return false;
        notifier_wait(&completions, seen, fmin(SHORTEST_NAP + NAP_SHARE * waited, LONGEST_NAP));
    }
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
