/* The cpu's Fourier transforms of whole lines, as the functions of a Routine. */
#ifndef OFFLOAD_ROUTINES_FFT_FFT_H
#define OFFLOAD_ROUTINES_FFT_FFT_H

#include "graph/routine.h"

/* A real line of n points has the n / 2 + 1 frequencies that are not negative. */
typedef enum { FFT_FORWARD, FFT_INVERSE, FFT_FROM_REAL, FFT_TO_REAL } FftKind;
typedef enum { FFT_UNSCALED, FFT_OVER_ROOT, FFT_OVER_LENGTH } FftScaling;

typedef struct {
    FftKind kind;
    FftScaling scaling;
    /* For the routine: each line is folded into a matrix, whose columns fill a vector's lanes. That
     * takes longer lines, and suits a few. Otherwise each lane has a line. */
    bool folds;
} FftVariant;

static inline int64_t fft_variant_number(FftVariant variant)
{
    return variant.kind | variant.scaling << 2 | variant.folds << 4;
}

static inline FftVariant fft_variant_of(int64_t number)
{
    return (FftVariant){(FftKind)(number & 3), (FftScaling)(number >> 2 & 3), number >> 4};
}

static inline bool fft_is_real(FftVariant variant)
{
    return variant.kind == FFT_FROM_REAL || variant.kind == FFT_TO_REAL;
}

static inline bool fft_is_inverse(FftVariant variant)
{
    return variant.kind == FFT_INVERSE || variant.kind == FFT_TO_REAL;
}

double fft_scale(FftVariant variant, uint64_t n);
/* A quick length of at least 2 n - 1, for Bluestein's algorithm. */
uint64_t fft_padded_length(uint64_t n);

/* The largest factor of n up to its root that the routine takes unfolded; 1 if there is none. */
uint64_t fft_short_side(uint64_t n);
/* Whether the routine takes n points, in about 1 MiB of scratch. */
bool fft_fits(uint64_t n, FftVariant variant, bool is_single);
Status fft_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes);
void fft_run(const void *plan, const Lines *lines, void *scratch);

#endif
