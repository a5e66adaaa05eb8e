#include "measure/pace.h"

#include <math.h>

#define WHOLE_SECONDS 55.0
#define EMULATOR_SECONDS 10.0
/* Shorter samples are mostly fixed costs, which do not grow with the work. */
#define SCALABLE_SECONDS 0.02
/* Bytes a second, which making or reading inputs seldom exceeds. */
#define LOADING_RATE 4e9

double pace_seconds_left(const Pace *pace, const TimeUsed *used)
{
    const double left = WHOLE_SECONDS - pace->elapsed;
    return used->emulated ? fmin(left, EMULATOR_SECONDS - used->spent) : left;
}

double pace_predict(const TimeUsed *used, double work)
{
    return used->last_seconds >= SCALABLE_SECONDS && used->last_work > 0
               ? used->last_seconds * work / used->last_work
               : 0;
}

bool pace_admits(const Pace *pace, const TimeUsed *used, double work)
{
    /* Making the inputs and judging the results take about as long as two samples on a cpu. */
    const double samples = used->emulated ? 1 : 3;
    return !used->last_seconds ||
           samples * pace_predict(used, work) < pace_seconds_left(pace, used);
}

bool pace_admits_inputs(const Pace *pace, const TimeUsed *used, double bytes)
{
    return !used->last_seconds || bytes / LOADING_RATE < WHOLE_SECONDS - pace->elapsed;
}

uint64_t pace_runs(const Pace *pace, const TimeUsed *used, double seconds)
{
    const double left = pace_seconds_left(pace, used), sizes = (double)pace->sizes_left;
    if (used->emulated) {
        const double runs = fmin(0.1, left / sizes / 2) / seconds;
        return (uint64_t)fmax(fmin(runs, 100), fmax(fmin(left / sizes / 3 / seconds, 5), 1));
    }
    const double share = left / sizes / (double)pace->devices / 2;
    const double runs = fmin(1, share) / seconds;
    return (uint64_t)fmax(fmin(runs, 1000), fmax(fmin(share / seconds, 20), 1));
}
