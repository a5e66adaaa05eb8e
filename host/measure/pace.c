#include "measure/pace.h"

#include <math.h>

#define WHOLE_SECONDS 55.0
#define EMULATOR_SECONDS 10.0
/* Shorter samples are mostly fixed costs, which do not grow with the work. */
#define SCALABLE_SECONDS 0.02
/* Bytes a second, which making or reading inputs seldom exceeds. */
#define LOADING_RATE 4e9

double pace_seconds_left(const Pace *pace, const Stint *stint)
{
    const double left = WHOLE_SECONDS - pace->elapsed;
    return stint->emulated ? fmin(left, EMULATOR_SECONDS - stint->spent) : left;
}

double pace_predict(const Stint *stint, double work)
{
    return stint->last_seconds >= SCALABLE_SECONDS && stint->last_work > 0
               ? stint->last_seconds * work / stint->last_work
               : 0;
}

bool pace_admits(const Pace *pace, const Stint *stint, double work)
{
    /* Making the inputs and judging the results take about as long as two samples on a cpu. */
    const double samples = stint->emulated ? 1 : 3;
    return !stint->last_seconds ||
           samples * pace_predict(stint, work) < pace_seconds_left(pace, stint);
}

bool pace_admits_inputs(const Pace *pace, const Stint *stint, double bytes)
{
    return !stint->last_seconds || bytes / LOADING_RATE < WHOLE_SECONDS - pace->elapsed;
}

uint64_t pace_runs(const Pace *pace, const Stint *stint, double seconds)
{
    const double left = pace_seconds_left(pace, stint), sizes = (double)pace->sizes_left;
    if (stint->emulated) {
        const double runs = fmin(0.1, left / sizes / 2) / seconds;
        return (uint64_t)fmax(fmin(runs, 100), fmax(fmin(left / sizes / 3 / seconds, 5), 1));
    }
    const double share = left / sizes / (double)pace->devices / 2;
    const double runs = fmin(1, share) / seconds;
    return (uint64_t)fmax(fmin(runs, 1000), fmax(fmin(share / seconds, 20), 1));
}
