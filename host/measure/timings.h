/* Repeated timings, and their median and spread. */
#ifndef OFFLOAD_MEASURE_TIMINGS_H
#define OFFLOAD_MEASURE_TIMINGS_H

#include "core/base.h"

typedef LIST(double) Timings;

/* These sort them, and interpolate as NumPy does. NaN of none. */
double timings_quantile(Timings *timings, double share);
double timings_median(Timings *timings);
/* The interquartile range over the median; NaN of fewer than two. */
double timings_spread(Timings *timings);

#endif
