/* The activations of a matrix product's epilogue and their slopes, once for every back end. Each is
 * within 1e-6 of the larger of its value and 1, and NaN stays NaN. The coefficients are minimax
 * fits to the relative error. host/backend/engine/epilogue.c writes the same operations as a
 * program. */
#ifndef OFFLOAD_DEVICE_COMMON_ACTIVATION_H
#define OFFLOAD_DEVICE_COMMON_ACTIVATION_H

#include "common/scalar.h"

/* The order is that of offload_activation. */
typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_TANH,
    ACTIVATION_SIGMOID,
    ACTIVATION_GELU, /* x times the normal distribution function, not its tanh approximation */
    ACTIVATION_LEAKY_RELU, /* x above 0, and otherwise x times `negative_slope` */
    ACTIVATION_COUNT
} Activation;

/* Adding this rounds to a whole number, which is then the sum's low bits. */
#define ACTIVATION_ROUNDER 0x1.8p23F
#define ACTIVATION_LOG2_E 1.44269504F
/* The sum of these two is -ln 2. */
#define ACTIVATION_LN2_HIGH (-0.693359375F)
#define ACTIVATION_LN2_LOW 2.12194440e-4F
/* Results below 1e-30 are 0, so that what is made of them is not subnormal. */
#define ACTIVATION_EXP_LEAST (-69.0F)
/* Past 7.9 the fit's rounding could exceed 1. */
#define ACTIVATION_TANH_MOST_SQUARE 62.5F
#define ACTIVATION_TAIL_SCALE 0.3F
#define ACTIVATION_BELL_HEIGHT 0.398942280F

/* Polynomials, from the highest power down. */
#define ACTIVATION_EXP_FIT                                                                         \
    1.381459995e-3F, 8.368715644e-3F, 4.166838899e-2F, 1.666652113e-1F, 4.999999404e-1F, 1.0F, 1.0F
#define ACTIVATION_TANH_NUMERATOR                                                                  \
    1.396209282e-8F, 2.104377018e-5F, 3.521939274e-3F, 1.340321600e-1F, 1.0F
#define ACTIVATION_TANH_DENOMINATOR                                                                \
    8.023899341e-7F, 3.328757884e-4F, 2.597722784e-2F, 4.673654139e-1F, 1.0F
#define ACTIVATION_TAIL_FIT                                                                        \
    3.603629395e-2F, -1.587135792e-1F, 2.089645416e-1F, -5.609583110e-2F, 1.298433840e-1F,         \
        9.952307492e-2F, 1.208168939e-1F, 1.196251661e-1F

SCALAR float activation_degree_4(float x, float a, float b, float c, float d, float e)
{
    const float p = scalar_multiply_add(x, scalar_multiply_add(x, a, b), c);
    return scalar_multiply_add(x, scalar_multiply_add(x, p, d), e);
}

SCALAR float activation_degree_6(float x, float a, float b, float c, float d, float e, float f,
                                 float g)
{
    return activation_degree_4(x, scalar_multiply_add(x, scalar_multiply_add(x, a, b), c), d, e, f,
                               g);
}

SCALAR float activation_degree_7(float x, float a, float b, float c, float d, float e, float f,
                                 float g, float h)
{
    return activation_degree_6(x, scalar_multiply_add(x, a, b), c, d, e, f, g, h);
}

/* For x <= 0. */
SCALAR float activation_exp(float x)
{
    const float shifted = scalar_multiply_add(x, ACTIVATION_LOG2_E, ACTIVATION_ROUNDER);
    const float n = shifted - ACTIVATION_ROUNDER;
    const float r =
        scalar_multiply_add(n, ACTIVATION_LN2_LOW, scalar_multiply_add(n, ACTIVATION_LN2_HIGH, x));
    const float p = activation_degree_6(r, ACTIVATION_EXP_FIT);
    const float value = p * scalar_from_bits((scalar_bits(shifted) + 127) << 23);
    return x < ACTIVATION_EXP_LEAST ? 0.0F : value;
}

SCALAR float activation_tanh(float x)
{
    const float s = x * x;
    const float ratio = x * activation_degree_4(s, ACTIVATION_TANH_NUMERATOR) /
                        activation_degree_4(s, ACTIVATION_TANH_DENOMINATOR);
    const float one = scalar_from_bits((scalar_bits(x) & 0x80000000U) | 0x3f800000U);
    return s > ACTIVATION_TANH_MOST_SQUARE ? one : ratio;
}

SCALAR float activation_sigmoid(float x)
{
    const float e = activation_exp(-scalar_abs(x));
    return (x < 0.0F ? e : 1.0F) / (1.0F + e);
}

/* The normal distribution function, given bell = exp(-x * x / 2). */
SCALAR float activation_normal_share(float x, float bell)
{
    const float t = 1.0F / scalar_multiply_add(scalar_abs(x), ACTIVATION_TAIL_SCALE, 1.0F);
    const float tail = bell * (t * activation_degree_7(t, ACTIVATION_TAIL_FIT));
    return x < 0.0F ? tail : 1.0F - tail;
}

SCALAR float activation_gelu(float x)
{
    return x * activation_normal_share(x, activation_exp(-0.5F * x * x));
}

SCALAR float activation_gelu_slope(float x)
{
    const float bell = activation_exp(-0.5F * x * x);
    return scalar_multiply_add(x * ACTIVATION_BELL_HEIGHT, bell, activation_normal_share(x, bell));
}

SCALAR float activation_leaky_slope(float negative_slope, float x)
{
    return x > 0.0F ? 1.0F : negative_slope;
}

SCALAR float activation_value(Activation activation, float negative_slope, float z)
{
    switch (activation) {
    case ACTIVATION_RELU: return z < 0.0F ? 0.0F : z;
    case ACTIVATION_TANH: return activation_tanh(z);
    case ACTIVATION_SIGMOID: return activation_sigmoid(z);
    case ACTIVATION_GELU: return activation_gelu(z);
    case ACTIVATION_LEAKY_RELU: return z * activation_leaky_slope(negative_slope, z);
    default: return z;
    }
}

/* Whether activation_slope needs the activation's argument. The others take its value. */
SCALAR int activation_slope_needs_argument(Activation activation, float negative_slope)
{
    return activation == ACTIVATION_GELU ||
           (activation == ACTIVATION_LEAKY_RELU && negative_slope < 0.0F);
}

SCALAR float activation_slope(Activation activation, float negative_slope, float saved)
{
    switch (activation) {
    case ACTIVATION_RELU: return saved > 0.0F ? 1.0F : 0.0F;
    case ACTIVATION_TANH: return scalar_multiply_add(-saved, saved, 1.0F);
    case ACTIVATION_SIGMOID: return saved * (1.0F - saved);
    case ACTIVATION_GELU: return activation_gelu_slope(saved);
    case ACTIVATION_LEAKY_RELU: return activation_leaky_slope(negative_slope, saved);
    default: return 1.0F;
    }
}

#endif
