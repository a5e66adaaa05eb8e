/* How a comparison that was not told how often to repeat keeps to about a minute. */
#ifndef OFFLOAD_MEASURE_PACE_H
#define OFFLOAD_MEASURE_PACE_H

#include "core/base.h"

/* With fewer runs than this, a median says little. */
enum { PACE_FEW_RUNS = 5 };

typedef struct {
    double elapsed;    /* since the comparison began */
    size_t sizes_left; /* with the one in hand */
    size_t devices;
} Pace;

/* One device's history. Zero it, but for the first member. */
typedef struct {
    bool emulated;
    double spent;                   /* in its samples, timed or not */
    double last_seconds, last_work; /* of a sample at the last size that it ran */
} TimeUsed;

/* What the device may still spend. An emulator, whose times matter least, gets only a share. */
double pace_seconds_left(const Pace *pace, const TimeUsed *used);
/* For a sample; 0 while the device has run nothing long enough to scale from. */
double pace_predict(const TimeUsed *used, double work);
/* Whether a size is worth starting. A device's first always is. */
bool pace_admits(const Pace *pace, const TimeUsed *used, double work);
/* Likewise for making its inputs, which tells of a leap from samples too short to scale from. */
bool pace_admits_inputs(const Pace *pace, const TimeUsed *used, double bytes);
/* How many samples to time, if one takes `seconds`. At least 1. */
uint64_t pace_runs(const Pace *pace, const TimeUsed *used, double seconds);

#endif
