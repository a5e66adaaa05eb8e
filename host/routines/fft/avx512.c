/* The float32 kernel for AVX-512. */
#include "core/target.h"
#include "routines/fft/plan.h"

#include <math.h>

#if defined __x86_64__
#include <immintrin.h>

typedef float Real;
#define LANES 16
#define multiply_add _mm512_fmadd_ps

BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512vl,fma")
#include "routines/fft/kernel.h"
END_TARGET

const FftKernel fft_avx512 = {sizeof(Vector), transform_lines};
#endif
