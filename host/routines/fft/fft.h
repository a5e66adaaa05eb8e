/* The cpu's Fourier transforms of whole lines, as the functions of a Routine. */
#ifndef OFFLOAD_ROUTINES_FFT_FFT_H
#define OFFLOAD_ROUTINES_FFT_FFT_H

#include "graph/routine.h"

/* The complex points of a line that fit the scratch, which is then 1 MiB. */
#define FFT_LONGEST 8192

/* A real line of n points has the n / 2 + 1 frequencies that are not negative. */
typedef enum { FFT_FORWARD, FFT_INVERSE, FFT_FROM_REAL, FFT_TO_REAL, FFT_KINDS } FftKind;
typedef enum { FFT_UNSCALED, FFT_OVER_ROOT, FFT_OVER_LENGTH } FftScaling;

typedef struct {
    FftKind kind;
    FftScaling scaling;
} FftVariant;

static inline int64_t fft_variant_number(FftVariant variant)
{
    return variant.scaling * FFT_KINDS + variant.kind;
}

static inline FftVariant fft_variant_of(int64_t number)
{
    return (FftVariant){(FftKind)(number % FFT_KINDS), (FftScaling)(number / FFT_KINDS)};
}

static inline bool fft_is_inverse(FftVariant variant)
{
    return variant.kind == FFT_INVERSE || variant.kind == FFT_TO_REAL;
}

double fft_scale(FftVariant variant, uint64_t n);
/* A quick length of at least 2 n - 1, for Bluestein's algorithm. */
uint64_t fft_padded_length(uint64_t n);

/* Whether the routine takes n points. */
bool fft_fits(uint64_t n, FftKind kind);
Status fft_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes);
void fft_run(const void *plan, const Lines *lines, void *scratch);

#endif
