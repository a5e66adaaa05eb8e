/* Sine, cosine and tangent. An angle is reduced by multiples of pi/2: the way of Cody and Waite for
 * ordinary angles, and that of Payne and Hanek for huge ones. */
#include "maths/kernels.h"

/* x = quadrant * pi/2 + rest, where |rest| is at most about pi/4. The quadrant is an integer of
 * which only the low two bits count. */
typedef struct {
    Value quadrant, rest;
} Angle;

static Value is_even(Builder *b, Value quadrant)
{
    return is_exactly(b, keep_bits(b, quadrant, 1), 0);
}

typedef struct {
    /* pi/2 as a sum. The first three terms are so short that their products with any multiple below
     * `limit` are exact without fusing. All are positive, so that -0 reduces to -0. */
    double half_pi[4];
    double limit;
    /* The bits of 2/pi, from the one that weighs 2 when multiplied by the last place of a float in
     * [2^FIRST_EXPONENT, 2^(FIRST_EXPONENT + 1)). */
    uint64_t two_over_pi[19];
    int index_bits; /* of the word at which a window on them begins */
} PiDigits;

enum { FIRST_EXPONENT = 8, WINDOW_WORDS = 3 };

static const PiDigits *pi_digits(const Builder *b, Value x)
{
    static const PiDigits narrow = {
        {0x1.92p+0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234p-39},
        12800,
        {0x0000517c, 0xc1b72722, 0x0a94fe13, 0xabe8fa9a, 0x6ee06db1, 0x4acc9e21, 0xc820ff28},
        2,
    };
    static const PiDigits wide = {
        {0x1.921fb54p+0, 0x1.10b46118p-30, 0x1.313198ap-61, 0x1.701b839a25205p-92},
        13e6,
        {0x0000000000028be6, 0x0db9391054a7f09d, 0x5f47d4d377036d8a, 0x5664f10e4107f945,
         0x8eaf7aef1586dc91, 0xb8e909374b801924, 0xbba827464873f877, 0xac72c4a69cfba208,
         0xd7d4baed1213a671, 0xc09ad17df904e647, 0x58e60d4ce7d27211, 0x7e2ef7e4a0ec7fe2,
         0x5fff7816603fbcbc, 0x462d6829b47db4d9, 0xfb3c9f2c26dd3d18, 0xfd9a797fa8b5d49e,
         0xeb1faf97c5ecf41c, 0xe7de294a4ba9afed, 0x7ec47e357421580c},
        4,
    };
    return is_wide(b, x) ? &wide : &narrow;
}

static Value is_huge(Builder *b, Value x)
{
    return is_above(b, real_abs(b, x), pi_digits(b, x)->limit);
}

/* The bits of 2/pi that matter for x: earlier ones add whole turns, and later ones too little. */
static void select_window(Builder *b, Value x, Value window[WINDOW_WORDS])
{
    const FloatFormat *format = float_format(b, x);
    const PiDigits *digits = pi_digits(b, x);
    const Value field = shifted_right(b, as_integer(b, real_abs(b, x)), format->fraction_bits);
    const Value start = plus(b, field, -format->bias - FIRST_EXPONENT);

    Value words[COUNT_OF(digits->two_over_pi)];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = integer_like(b, x, digits->two_over_pi[i]);
    for (int stride = 1 << (digits->index_bits - 1); stride > 0; stride /= 2) {
        const Value stay = is_exactly(b, keep_bits(b, start, stride * format->width), 0);
        for (int i = 0; i < stride + WINDOW_WORDS; i++)
            words[i] = ir_select(b, stay, words[i], words[i + stride]);
    }

    const Value left = keep_bits(b, start, format->width - 1);
    const Value right = subtract_from(b, format->width - 1, left);
    for (int i = 0; i < WINDOW_WORDS; i++)
        window[i] = ir_or(b, ir_shift_left(b, words[i], left),
                          ir_shift_right(b, shifted_right(b, words[i + 1], 1), right));
}

/* The high word of the unsigned product, for an m with a few leading zeros. */
static Value multiply_high(Builder *b, Value m, Value word)
{
    const int half = float_format(b, m)->width / 2;
    const uint64_t low_half = ((uint64_t)1 << half) - 1;
    const Value m1 = shifted_right(b, m, half), m0 = keep_bits(b, m, low_half);
    const Value w1 = shifted_right(b, word, half), w0 = keep_bits(b, word, low_half);
    const Value lower =
        ir_add(b, ir_multiply(b, m0, w1), shifted_right(b, ir_multiply(b, m0, w0), half));
    const Value middle = ir_add(b, ir_multiply(b, m1, w0), keep_bits(b, lower, low_half));
    const Value carries = ir_add(b, shifted_right(b, lower, half), shifted_right(b, middle, half));
    return ir_add(b, ir_multiply(b, m1, w1), carries);
}

/* A fixed-point count of quarter turns, with two bits before the point. */
typedef struct {
    Value high, low;
} Quarters;

static Quarters quarters_of_magnitude(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    Value window[WINDOW_WORDS];
    select_window(b, x, window);
    const Value m = ir_or(b, keep_bits(b, as_integer(b, x), format->fraction_mask),
                          integer_like(b, x, format->fraction_mask + 1));
    const Value middle = ir_multiply(b, m, window[1]);
    const Value low = ir_add(b, middle, multiply_high(b, m, window[2]));
    /* The addend is small, so the sum carries just when it clears the top bit. */
    const Value carry = shifted_right(b, ir_and(b, middle, ir_not(b, low)), format->width - 1);
    const Value high = ir_add(b, ir_multiply(b, m, window[0]), multiply_high(b, m, window[1]));
    return (Quarters){ir_add(b, high, carry), low};
}

/* For at most half a quarter turn. The leading product is exact, so there is one real rounding. */
static Value radians_from_quarters(Builder *b, Quarters quarters)
{
    const int width = float_format(b, quarters.high)->width;
    const double unit = ldexp(1, 2 - width);
    const double pi_head = 0x1.92p+0, pi_tail = 0x1.fb54442d1846ap-12; /* of pi/2 */
    const Value head = high_half(b, to_float(b, quarters.high));
    const Value tail =
        times_add(b, to_float(b, shifted_right(b, quarters.low, 1)), ldexp(1, 1 - width),
                  to_float(b, ir_subtract(b, quarters.high, to_integer(b, head))));
    const Value small = times_add(b, head, pi_tail * unit, times(b, tail, M_PI_2 * unit));
    return times_add(b, head, pi_head * unit, small);
}

/* The reduction of a huge x as one word, so that every function of x can share one rare block: the
 * quadrant, the sign of the rest, and its magnitude. No float comes within 2^-63 of a multiple of
 * pi/2, so the three bits on top of that magnitude are always 001. */
static Value packed_reduction(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    const uint64_t half_quarter = format->sign_mask >> 2, magnitude_mask = half_quarter - 1;
    const Quarters forward = quarters_of_magnitude(b, x);
    /* Complementing every bit negates, but for the last place. */
    const Value negative = real_signbit(b, x);
    const Value high = ir_xor(b, forward.high, negative), low = ir_xor(b, forward.low, negative);
    const Value backward = real_signbit(b, shifted_left(b, high, 2));
    const Quarters distance = {keep_bits(b, ir_xor(b, high, backward), magnitude_mask),
                               ir_xor(b, low, backward)};
    /* The next quadrant is the nearest where the rest is negative. */
    const Value top =
        ir_add(b, keep_bits(b, high, ~magnitude_mask), keep_bits(b, backward, 2 * half_quarter));
    const Value packed =
        ir_or(b, top, keep_bits(b, radians_from_quarters(b, distance), magnitude_mask));
    return ir_select_rare(b, is_huge(b, x), packed, integer_like(b, x, 0));
}

/* The reduction of x + quarters * pi/2 for a huge x. */
static Angle reduce_huge(Builder *b, Value x, uint64_t quarters)
{
    const FloatFormat *format = float_format(b, x);
    const uint64_t sign = format->sign_mask >> 2;
    const Value packed = ir_add(b, packed_reduction(b, x), integer_like(b, x, quarters * 2 * sign));
    const Value magnitude = ir_or(b, keep_bits(b, packed, sign - 1), integer_like(b, x, sign));
    const Value rest = flip_sign(b, as_float(b, magnitude), shifted_left(b, packed, 2));
    /* An infinity times zero is NaN. */
    return (Angle){shifted_right(b, packed, format->width - 2), times_add(b, x, 0, rest)};
}

/* The rest is NaN unless x is finite. */
static Angle angle_reduce(Builder *b, Value x)
{
    const double offset = rounding_offset(b, x), *half_pi = pi_digits(b, x)->half_pi;
    const Value offset_n = times_add(b, x, M_2_PI, ir_like(b, x, offset));
    const Value n = plus(b, offset_n, -offset);
    /* The second step's rounding error is carried along, so that the rest is rounded once. */
    const Value first = times_add(b, n, -half_pi[0], x);
    const Value second = times_add(b, n, -half_pi[1], first);
    const Value excess = times_add(b, n, half_pi[1], ir_subtract(b, second, first));
    const Value third = ir_subtract(b, second, times_add(b, n, half_pi[2], excess));
    const Value rest = times_add(b, n, -half_pi[3], third);

    const Value huge = is_huge(b, x);
    const Angle long_way = reduce_huge(b, x, 0);
    return (Angle){ir_select_rare(b, huge, long_way.quadrant, as_integer(b, offset_n)),
                   ir_select_rare(b, huge, long_way.rest, rest)};
}

/* x + multiple * direction * pi, where twice the multiple is an integer. */
static Value add_half_turns(Builder *b, Value x, Value multiple, int direction)
{
    const double *half_pi = pi_digits(b, x)->half_pi;
    for (int i = 0; i < 4; i++)
        x = times_add(b, multiple, 2 * direction * half_pi[i], x);
    return x;
}

static Value negate_if_odd(Builder *b, Value x, Value count)
{
    return ir_xor(b, x, shifted_left(b, count, float_format(b, x)->width - 1));
}

/* The angle in [-pi/2, pi/2] with the same sine. */
static Value fold_onto_half_turn(Builder *b, Angle angle)
{
    const double *half_pi = pi_digits(b, angle.rest)->half_pi;
    const Value complement =
        plus(b, subtract_from(b, half_pi[1] + half_pi[2], real_abs(b, angle.rest)), half_pi[0]);
    const Value even = is_even(b, angle.quadrant);
    return negate_if_odd(b, ir_select(b, even, angle.rest, complement),
                         shifted_right(b, angle.quadrant, 1));
}

/* This and the next give angles in about [-pi/2, pi/2] whose sines are sin x and cos x. */
static Value angle_with_same_sine(Builder *b, Value x)
{
    const double offset = rounding_offset(b, x);
    const Value offset_n = times_add(b, x, M_1_PI, ir_like(b, x, offset));
    const Value rest = add_half_turns(b, x, plus(b, offset_n, -offset), -1);
    return ir_select_rare(b, is_huge(b, x), fold_onto_half_turn(b, reduce_huge(b, x, 0)),
                          negate_if_odd(b, rest, offset_n));
}

/* cos x = (-1)^n sin((n + 1/2) pi - |x|). Just below 2^fraction_bits floats still hold halves. */
static Value angle_with_cosine_as_sine(Builder *b, Value x)
{
    const double whole = ldexp(1, float_format(b, x)->fraction_bits);
    const Value minus = ir_or(b, x, ir_like(b, x, -0.0));
    const Value offset_n =
        at_least(b, times_add(b, minus, -M_1_PI, ir_like(b, x, whole - 0.5)), whole);
    const Value rest = add_half_turns(b, minus, plus(b, offset_n, 0.5 - whole), 1);
    return ir_select_rare(b, is_below(b, minus, -pi_digits(b, x)->limit),
                          fold_onto_half_turn(b, reduce_huge(b, x, 1)),
                          negate_if_odd(b, rest, offset_n));
}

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

/* Negates x in quadrants 2 and 3. */
static Value flip_in_lower_half(Builder *b, Value x, Value quadrant)
{
    return flip_sign(b, x, shifted_left(b, quadrant, float_format(b, x)->width - 2));
}

static Complex angle_phasor(Builder *b, Angle angle)
{
    const Value sin = odd_series(b, &sine_tail, angle.rest);
    const Value cos = polynomial_at(b, &cosine, squared(b, angle.rest));
    const Value even = is_even(b, angle.quadrant);
    return (Complex){
        flip_in_lower_half(b, ir_select(b, even, cos, sin), plus(b, angle.quadrant, 1)),
        flip_in_lower_half(b, ir_select(b, even, sin, cos), angle.quadrant)};
}

Complex phasor_of(Builder *b, Value x)
{
    return angle_phasor(b, angle_reduce(b, x));
}

/* Whole turns reduce exactly. */
Complex phasor_of_turns(Builder *b, Value turns)
{
    const Value quarters = times(b, turns, 4);
    const double offset = rounding_offset(b, quarters);
    const Value nearest = plus(b, quarters, offset);
    const Value rest = ir_subtract(b, quarters, plus(b, nearest, -offset));
    return angle_phasor(b, (Angle){as_integer(b, nearest), times(b, rest, M_PI_2)});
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

/* Distributions, from random bits */

/* program/bytecode_fuse.c looks for this form. */
Value random_uniform(Builder *b, Value x)
{
    const FloatFormat *format = float_format(b, x);
    const int kept = format->fraction_bits + 1;
    return times(b, to_float(b, shifted_right(b, x, format->width - kept)), ldexp(1, -kept));
}

Complex random_normal_pair(Builder *b, Value modulus_bits, Value angle_bits)
{
    const Value complement = subtract_from(b, 1, random_uniform(b, modulus_bits));
    const Value modulus = ir_sqrt(b, times(b, log_of_normal(b, complement), -2));
    return complex_scaled(b, phasor_of_turns(b, random_uniform(b, angle_bits)), modulus);
}
