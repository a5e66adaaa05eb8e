/* How far one device's results are from another's. Arrays are dense, in memory or in a file. */
#ifndef OFFLOAD_MEASURE_AGREEMENT_H
#define OFFLOAD_MEASURE_AGREEMENT_H

#include "core/poll.h"
#include "io/array.h"

#define SINGLE_TOLERANCE 1e-5
#define DOUBLE_TOLERANCE 1e-12

typedef struct {
    /* The largest between two elements. Two NaNs are alike, and so are equal infinities; either
     * beside anything else makes it infinite. */
    double distance;
    double magnitude; /* the reference's largest finite one */
} Difference;

Status difference_of(const Array *reference, const Array *other, Poll poll, Difference *difference);
/* Of the values that two arrays of indices pick from `searched` along its adjacent `axes`. */
Status difference_at_indices(const Array *reference, const Array *other, const Array *searched,
                             Axes axes, Poll poll, Difference *difference);
/* The distance over the magnitude. Never NaN. */
double difference_error(Difference difference);

/* The worst of some results. Zero it, but for the tolerance that the user asked for. */
typedef struct {
    const double *asked; /* or NULL */
    double error, tolerance;
    char result[64]; /* empty while all are equal */
} Agreement;

void agreement_add(Agreement *agreement, const char *result, double error, double usual_tolerance);

static inline bool agreement_holds(const Agreement *agreement)
{
    return agreement->error <= agreement->tolerance;
}

#endif
