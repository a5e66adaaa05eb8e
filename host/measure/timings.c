#include "measure/timings.h"

#include <math.h>
#include <stdlib.h>

static double quantile(const Timings *sorted, double share)
{
    const double place = share * (double)(sorted->count - 1);
    const double below = sorted->items[(size_t)place], above = sorted->items[(size_t)ceil(place)];
    return below + (above - below) * (place - floor(place));
}

double timings_quantile(Timings *timings, double share)
{
    if (!timings->count)
        return NAN;
    qsort(timings->items, timings->count, sizeof *timings->items, ascending_double);
    return quantile(timings, share);
}

double timings_median(Timings *timings)
{
    return timings_quantile(timings, 0.5);
}

double timings_spread(Timings *timings)
{
    const double median = timings_median(timings);
    return timings->count < 2 ? NAN : (quantile(timings, 0.75) - quantile(timings, 0.25)) / median;
}
