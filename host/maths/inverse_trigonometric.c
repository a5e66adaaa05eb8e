/* Arcsine, arccosine and arctangent. */
#include "maths/toolkit.h"

/* (asin(s) / s - 1) / s^2 in s^2, for |s| <= 1/2. The relative error in asin s is 2^-27.6 and
 * 2^-55.9. */
static const Polynomial arcsine_tail = {
    {0.16666752, 0.074953094, 0.04546915, 0.02418478, 0.042158294},
    {0.16666666666665408, 0.07500000000337165, 0.044642856828198345, 0.030381959142394145,
     0.022371757919081133, 0.017359706770513, 0.013885215290999196, 0.012169346875731768,
     0.006527376850279064, 0.019529942814853242, -0.016226950528410607, 0.031914164346001715},
};

/* (atan(t) / t - 1) / t^2 in t^2, for |t| <= 1. The relative error in atan t is 2^-27.5 and
 * 2^-55.9. */
static const Polynomial arctangent_tail = {
    {-0.333333, 0.1999853, -0.14264016, 0.109508775, -0.08399281, 0.057880495, -0.031095488,
     0.010867481, -0.0017824458},
    {-0.3333333333333307,    0.19999999999951754,   -0.14285714282583362,   0.11111111007050145,
     -0.09090907000219245,   0.0769227977575044,    -0.06666403320596517,   0.05880522294967457,
     -0.05253489451103014,   0.04722209376132469,   -0.04218849075780138,   0.03663453856396236,
     -0.029891189197045694,  0.021968132450590754,  -0.013883759406734442,  0.0071838841796923875,
     -0.0028780591272356527, 0.0008287737628990181, -0.0001515822267330849, 1.316449568349756e-05},
};

/* count * pi/2 + angle, for a count of 0, 1 or 2. */
static Value add_right_angles(Builder *b, Value count, Value angle)
{
    const double rounding_error = is_wide(b, angle) ? 6.123233995736766e-17 : -4.371139e-08;
    return times_add(b, count, M_PI_2, times_add(b, count, rounding_error, angle));
}

static Value is_steep(Builder *b, Value x)
{
    return is_above(b, real_abs(b, x), 0.5);
}

/* asin |x|, or where that is steep, acos |x| = 2 asin sqrt((1 - |x|) / 2). */
static Value smaller_arc(Builder *b, Value x)
{
    const Value magnitude = real_abs(b, x), steep = is_steep(b, x);
    const Value versed = times_add(b, magnitude, -0.5, ir_like(b, x, 0.5));
    const Value square = ir_select(b, steep, versed, squared(b, x));
    const Value chord = ir_select(b, steep, times(b, ir_sqrt(b, versed), 2), magnitude);
    const Value excess = ir_multiply(b, square, polynomial_at(b, &arcsine_tail, square));
    return ir_multiply_add(b, chord, excess, chord);
}

Value real_arcsin(Builder *b, Value x)
{
    const Value arc = smaller_arc(b, x);
    const Value complement = add_right_angles(b, ir_like(b, x, 1), real_negative(b, arc));
    return flip_sign(b, ir_select(b, is_steep(b, x), complement, arc), x);
}

Value real_arccos(Builder *b, Value x)
{
    const Value steep = is_steep(b, x), arc = flip_sign(b, smaller_arc(b, x), x);
    const Value count = ir_select(b, steep, choose(b, is_below(b, x, 0), 2, 0), ir_like(b, x, 1));
    return add_right_angles(b, count, ir_select(b, steep, arc, real_negative(b, arc)));
}

/* The arctangent of the smaller magnitude over the larger. Equal ones may be infinite. */
static Value octant_angle(Builder *b, Value smaller, Value larger)
{
    const Value angle = odd_series(b, &arctangent_tail, ir_divide(b, smaller, larger));
    return replace_where(b, ir_equal(b, smaller, larger), M_PI_4, angle);
}

Value real_arctan(Builder *b, Value x)
{
    const Value magnitude = real_abs(b, x);
    const Value angle = octant_angle(b, at_most(b, magnitude, 1), at_least(b, magnitude, 1));
    const Value complement = add_right_angles(b, ir_like(b, x, 1), real_negative(b, angle));
    return flip_sign(b, ir_select(b, is_above(b, magnitude, 1), complement, angle), x);
}

/* As in NumPy, the first argument is the ordinate. */
Value real_arctan2(Builder *b, Value x, Value y)
{
    const Value rise = real_abs(b, x), run = real_abs(b, y), steep = ir_less(b, run, rise);
    const Value larger = ir_select(b, steep, rise, run);
    const Value octant = octant_angle(b, ir_select(b, steep, run, rise),
                                      replace_where(b, is_exactly(b, larger, 0), 1, larger));
    const Value leftward = real_signbit(b, y);
    const Value count = replace_where(b, steep, 1, choose(b, leftward, 2, 0));
    const Value angle = flip_sign(b, octant, ir_xor(b, steep, leftward));
    return flip_sign(b, add_right_angles(b, count, angle), x);
}
