/* The float32 kernel for NEON, or for any processor. */
#include "core/target.h"
#include "routines/fft/plan.h"

#include <math.h>

typedef float Real;
#define LANES 4
#if defined __aarch64__
#include <arm_neon.h>
#define multiply_add(a, b, c) vfmaq_f32(c, a, b)
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

#include "routines/fft/kernel.h"

const FftKernel fft_plain = {sizeof(Vector), transform_lines};
