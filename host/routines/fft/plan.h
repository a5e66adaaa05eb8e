/* What the kernels are told of a transform.
 *
 * They work on a group of lines, one to each lane of a vector, so a line's result does not depend
 * on its neighbours or on how they lie. A point of a group is a vector of real parts and then one
 * of imaginary parts. A real line of even length is taken as half as many complex points.
 *
 * The stages are those of a forward transform, by decimation in frequency and in place. The tables
 * of places undo the order that this leaves, and reverse the frequencies for an inverse.
 *
 * A folded line takes the four-step form: a transform of its matrix's columns, twiddles, a
 * transposition, and a transform of the columns again. Each of the two has a plan of its own. */
#ifndef OFFLOAD_ROUTINES_FFT_PLAN_H
#define OFFLOAD_ROUTINES_FFT_PLAN_H

#include "routines/fft/fft.h"

/* Up to here, a butterfly is quicker than Bluestein's algorithm. */
#define FFT_LARGEST_PRIME 127
#define FFT_MOST_STAGES 13

/* Tables of numbers hold complex ones, in the transform's precision. */
typedef struct {
    size_t radix, span;   /* a block has radix * span points, and a butterfly's are `span` apart */
    const void *twiddles; /* radix - 1 for each butterfly of a block */
    const void *roots;    /* of unity, for an odd radix */
} FftStage;

typedef struct FftPlan FftPlan;

typedef struct {
    size_t vector_bytes;
    void (*run)(const FftPlan *plan, const Lines *lines, void *scratch);
} FftKernel;

struct FftPlan {
    const FftKernel *kernel;
    FftKind kind;
    size_t length, from_reals, to_reals; /* of a line */
    size_t points;                       /* of the complex transform */
    size_t padded;                       /* those that the stages take: more, if there is a chirp */
    size_t groups, group_points;         /* that the scratch has room for */
    double scale;
    int stage_count;
    FftStage stages[FFT_MOST_STAGES];
    const uint32_t *stage_places;  /* where the stages leave each frequency */
    const uint32_t *places;        /* where the complex transform does; and then `points` */
    const uint32_t *sources;       /* for each real number of the result, its vector */
    const void *turns;             /* for real lines of even length; else NULL */
    const void *chirp, *response;  /* for Bluestein's algorithm; else NULL */
    const FftPlan *first, *second; /* for a folded line; else NULL */
    size_t line_bytes;             /* of each of the two copies of it in the scratch */
    /* In the first of those, a twiddle is one for its lane times one for its group. */
    const void *lane_twiddles, *group_twiddles;
};

/* The first of each pair is for float32. */
extern const FftKernel fft_plain, fft_plain_double;
#if defined __x86_64__
extern const FftKernel fft_avx2, fft_avx2_double, fft_avx512, fft_avx512_double;
#endif

#endif
