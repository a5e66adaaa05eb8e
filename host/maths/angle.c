/* Reduces an angle by multiples of pi/2: the way of Cody and Waite for ordinary angles, and that of
 * Payne and Hanek for huge ones. */
#include "maths/kernels.h"

typedef struct {
    /* pi/2 as a sum. The first three terms are so short that their products with any multiple below
     * `limit` are exact without fusing. All are positive, so that -0 reduces to -0. */
    double half_pi[4];
    double limit;
    /* The bits of 2/pi, from the one that weighs 2 when multiplied by the last place of a float in
     * [2^FIRST_EXPONENT, 2^(FIRST_EXPONENT + 1)). */
    uint64_t two_over_pi[19];
    int index_bits; /* of the word at which a window on them begins */
} Reducer;

enum { FIRST_EXPONENT = 8, WINDOW_WORDS = 3 };

static const Reducer *reducer_for(const Builder *b, Value x)
{
    static const Reducer narrow = {
        {0x1.92p+0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234p-39},
        12800,
        {0x0000517c, 0xc1b72722, 0x0a94fe13, 0xabe8fa9a, 0x6ee06db1, 0x4acc9e21, 0xc820ff28},
        2,
    };
    static const Reducer wide = {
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
    return is_above(b, real_abs(b, x), reducer_for(b, x)->limit);
}

/* The bits of 2/pi that matter for x: earlier ones add whole turns, and later ones too little. */
static void select_window(Builder *b, Value x, Value window[WINDOW_WORDS])
{
    const FloatFormat *format = float_format(b, x);
    const Reducer *reducer = reducer_for(b, x);
    const Value field = shifted_right(b, as_integer(b, real_abs(b, x)), format->fraction_bits);
    const Value start = plus(b, field, -format->bias - FIRST_EXPONENT);

    Value words[COUNT_OF(reducer->two_over_pi)];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = integer_like(b, x, reducer->two_over_pi[i]);
    for (int stride = 1 << (reducer->index_bits - 1); stride > 0; stride /= 2) {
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

Angle angle_reduce(Builder *b, Value x)
{
    const double offset = rounding_offset(b, x), *half_pi = reducer_for(b, x)->half_pi;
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
    const double *half_pi = reducer_for(b, x)->half_pi;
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
    const double *half_pi = reducer_for(b, angle.rest)->half_pi;
    const Value complement =
        plus(b, subtract_from(b, half_pi[1] + half_pi[2], real_abs(b, angle.rest)), half_pi[0]);
    const Value even = is_exactly(b, keep_bits(b, angle.quadrant, 1), 0);
    return negate_if_odd(b, ir_select(b, even, angle.rest, complement),
                         shifted_right(b, angle.quadrant, 1));
}

Value angle_with_same_sine(Builder *b, Value x)
{
    const double offset = rounding_offset(b, x);
    const Value offset_n = times_add(b, x, M_1_PI, ir_like(b, x, offset));
    const Value rest = add_half_turns(b, x, plus(b, offset_n, -offset), -1);
    return ir_select_rare(b, is_huge(b, x), fold_onto_half_turn(b, reduce_huge(b, x, 0)),
                          negate_if_odd(b, rest, offset_n));
}

/* cos x = (-1)^n sin((n + 1/2) pi - |x|). Just below 2^fraction_bits floats still hold halves. */
Value angle_with_cosine_as_sine(Builder *b, Value x)
{
    const double whole = ldexp(1, float_format(b, x)->fraction_bits);
    const Value minus = ir_or(b, x, ir_like(b, x, -0.0));
    const Value offset_n =
        at_least(b, times_add(b, minus, -M_1_PI, ir_like(b, x, whole - 0.5)), whole);
    const Value rest = add_half_turns(b, minus, plus(b, offset_n, 0.5 - whole), 1);
    return ir_select_rare(b, is_below(b, minus, -reducer_for(b, x)->limit),
                          fold_onto_half_turn(b, reduce_huge(b, x, 1)),
                          negate_if_odd(b, rest, offset_n));
}
