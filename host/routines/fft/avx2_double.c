/* The float64 kernel for AVX2 with FMA. */
#include "core/target.h"
#include "routines/fft/plan.h"

#include <math.h>

#if defined __x86_64__
#include <immintrin.h>

typedef double Real;
#define LANES 4
#define multiply_add _mm256_fmadd_pd

BEGIN_TARGET("avx2,fma")
#include "routines/fft/kernel.h"
END_TARGET

const FftKernel fft_avx2_double = {sizeof(Vector), transform_lines};
#endif
