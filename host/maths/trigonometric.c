/* Sine, cosine and tangent of reduced angles. */
#include "maths/kernels.h"

/* (sin(r) / r - 1) / r^2 in r^2, for |r| <= pi/4. The relative error in sin r is 2^-27.9 and
 * 2^-57.9. */
static const Polynomial sine_tail = {
    {-0.16666655, 0.008332187, -0.00019517895},
    {-0.1666666666666663, 0.00833333333332184, -0.00019841269829358525, 2.7557313538518723e-06,
     -2.505073439128493e-08, 1.589543349093317e-10},
};

/* The same for |r| <= pi/2 as half_turn_sine uses it, with an error of 2^-27.2. */
static const Polynomial half_turn_sine_tail = {
    .narrow = {-0.166666567, 0.00833302271, -0.000198070236, 2.60053548e-06},
};

/* cos r in r^2, for |r| <= pi/4. The relative error is 2^-33.0 and 2^-63.9. */
static const Polynomial cosine = {
    {1, -0.5, 0.041666646, -0.001388731, 2.4432327e-05},
    {1, -0.5, 0.041666666666666595, -0.0013888888888873296, 2.4801587288953883e-05,
     -2.7557314198830453e-07, 2.087570245894077e-09, -1.1358577413232684e-11},
};

/* (tan(r) / r - 1) / r^2 in r^2, for |r| <= pi/4. The relative error in tan r is 2^-29.5 and
 * 2^-56.1. */
static const Polynomial tangent_tail = {
    {0.3333335, 0.13332672, 0.054059464, 0.021282574, 0.010838441, 8.267434e-05, 0.0043810606},
    {0.3333333333333276, 0.1333333333341721, 0.05396825392540595, 0.02186948963963692,
     0.008863218728772578, 0.003592293035669029, 0.001454733782961375, 0.0005951670579291314,
     0.00022207655699402654, 0.00013715335473486853, -2.7275356799159976e-05, 9.027331652138745e-05,
     -4.5321710609461975e-05, 2.097076889068395e-05},
};

static Value is_even(Builder *b, Value quadrant)
{
    return is_exactly(b, keep_bits(b, quadrant, 1), 0);
}

/* Negates x in quadrants 2 and 3. */
static Value flip_in_lower_half(Builder *b, Value x, Value quadrant)
{
    return flip_sign(b, x, shifted_left(b, quadrant, float_format(b, x)->width - 2));
}

Complex angle_phasor(Builder *b, Angle angle)
{
    const Value sin = odd_series(b, &sine_tail, angle.rest);
    const Value cos = polynomial_at(b, &cosine, squared(b, angle.rest));
    const Value even = is_even(b, angle.quadrant);
    return (Complex){
        flip_in_lower_half(b, ir_select(b, even, cos, sin), plus(b, angle.quadrant, 1)),
        flip_in_lower_half(b, ir_select(b, even, sin, cos), angle.quadrant)};
}

/* One polynomial over a half turn is the shorter way, but rounding could take its result past 1.
 * The coefficients and the nudge in the square were searched for so that, fused or not, it peaks at
 * exactly 1, which it reaches at pi/2. Only in F32 can every angle near there be tried. */
static Value half_turn_sine(Builder *b, Value r)
{
    const Value square = ir_multiply_add(b, r, r, ir_like(b, r, 0x1p-25));
    /* Adding zero makes the cube of -0 positive, and so the last product negative. */
    const Value cube = ir_multiply_add(b, r, square, ir_like(b, r, 0));
    return ir_multiply_add(b, cube, polynomial_at(b, &half_turn_sine_tail, square), r);
}

Value real_sin(Builder *b, Value x)
{
    return is_wide(b, x) ? phasor_of(b, x).im : half_turn_sine(b, angle_with_same_sine(b, x));
}

Value real_cos(Builder *b, Value x)
{
    return is_wide(b, x) ? phasor_of(b, x).re : half_turn_sine(b, angle_with_cosine_as_sine(b, x));
}

Value real_tan(Builder *b, Value x)
{
    const Angle angle = angle_reduce(b, x);
    const Value tan = odd_series(b, &tangent_tail, angle.rest);
    return ir_select(b, is_even(b, angle.quadrant), tan, ir_divide(b, ir_like(b, x, -1), tan));
}
