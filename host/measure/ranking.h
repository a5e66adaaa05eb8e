/* The arithmetic of a comparison, which touches no device: its figures, what follows from them, and
 * its pace. Emulated devices are never ranked. */
#ifndef OFFLOAD_MEASURE_RANKING_H
#define OFFLOAD_MEASURE_RANKING_H

#include "core/shape.h"
#include "core/text.h"
#include "offload.h"

/* Of repeated runs. */
typedef LIST(double) Timings;

/* These sort them, and interpolate as NumPy does. NaN of none. */
double timings_quantile(Timings *timings, double share);
double timings_median(Timings *timings);
/* The interquartile range over the median; NaN of fewer than two. */
double timings_spread(Timings *timings);

enum { MAX_COMPARED = 32 };
/* Medians closer than this change places from one comparison to the next. */
#define CLEAR_LEAD 1.05

typedef struct {
    char label[256];
    uint64_t round; /* 0 unless it is one */
    Shape shape;
    double work;
    const char *unit; /* "bytes" or "flop" */
} Size;

/* One device's medians at one size, in seconds. Zeroed if it did not run. */
typedef struct {
    bool ran;
    double p50, transfer, kernel;
    uint64_t bytes; /* over the bus, both ways */
} Figures;

typedef struct {
    Size size;
    Figures figures[MAX_COMPARED];
} SizeResult;

typedef struct {
    const char *id;
    bool emulated, simulated;
    bool is_host; /* no bus lies between it and the data */
} RankedDevice;

typedef struct {
    size_t count;
    RankedDevice devices[MAX_COMPARED];
    LIST(SizeResult) sizes;
    bool resident, disagree;
} Ranking;

/* From 1 for the fastest hardware; 0 if the device is emulated, or did not run. */
int ranking_place(const Ranking *ranking, const SizeResult *timed, size_t device);

/* The size with the least work from which `device` is clearly faster than `other` in all.
 * NULL if there is none, or if it is so in every size. */
const SizeResult *ranking_crossover(const Ranking *ranking, size_t device, size_t other);

/* The bottleneck is that of the fastest hardware across a bus, or else of the cpu. The sentence
 * lies in `text`. */
offload_verdict verdict_of(const Ranking *ranking, Text *text);

/* A comparison that was not told how often to repeat keeps to about a minute. */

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
