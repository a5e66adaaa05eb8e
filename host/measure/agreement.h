/* How far one device's results are from another's, and room to hold both. Arrays are dense, in
 * memory or in a file. */
#ifndef OFFLOAD_MEASURE_AGREEMENT_H
#define OFFLOAD_MEASURE_AGREEMENT_H

#include "core/status.h"
#include "graph/tolerance.h"
#include "io/tensor.h"

typedef struct {
    /* The largest between two elements. Two NaNs are alike, and so are equal infinities; either
     * beside anything else makes it infinite. */
    double distance;
    double magnitude; /* the reference's largest finite one */
} Difference;

Status difference_of(const Tensor *reference, const Tensor *other, Poll poll,
                     Difference *difference);
/* Of the values that two arrays of indices pick from `searched` along its adjacent `axes`. */
Status difference_at_indices(const Tensor *reference, const Tensor *other, const Tensor *searched,
                             Axes axes, Poll poll, Difference *difference);
/* The distance over the magnitude. Never NaN. */
double difference_error(Difference difference);

/* What rounding explains. An element's distance is divided by its bound over `tolerance`, or by
 * `least` if that is more. */
typedef struct {
    const Tensor *bounds; /* float64, for each element of the results, or of `searched` */
    double tolerance, least;
    const Tensor *searched; /* NULL unless the results are indices into it, along `axes` */
    Axes axes;
} Allowance;

/* The largest of those quotients. Never NaN. */
Status error_within(const Allowance *allowance, const Tensor *reference, const Tensor *other,
                    Poll poll, double *error);

/* Fills `results` with what differs from `reference` in every element, so that a device which
 * writes nothing cannot pass for one before it. */
Status array_spoil(const Tensor *results, const Tensor *reference, Poll poll);

/* The worst of some results. Zero it, but for the tolerance that the user asked for. */
typedef struct {
    const double *asked; /* or NULL */
    double error, tolerance;
    char result[64]; /* empty while all are equal */
} Agreement;

/* A `usual_tolerance` of 0 is for integers, and holds whatever was asked. */
void agreement_add(Agreement *agreement, const char *result, double error, double usual_tolerance);

static inline bool agreement_holds(const Agreement *agreement)
{
    return agreement->error <= agreement->tolerance;
}

/* Whole arrays: in memory while a budget lasts, and after that in temporary files. Set `room`, and
 * zero the rest. */
typedef struct {
    uint64_t room; /* the memory that is left */
    bool spilled;  /* some array is in a file */
    LIST(Tensor) arrays;
} ArrayStore;

/* A dense array of zeros, which lasts until array_store_clear. */
Status array_store_add(ArrayStore *store, DType dtype, const Shape *shape, Tensor *array);
/* Replaces an array in a file by a copy with the same strides, if there is room in memory. */
Status array_store_read_in(ArrayStore *store, Tensor *array, Poll poll);
void array_store_clear(ArrayStore *store);

#endif
