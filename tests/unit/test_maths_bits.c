/* The functions between floats and bits: 16-bit formats and random values. */
#include "maths_bench.h"
#include "program/program.h"
#include "suite.h"

#include <math.h>

typedef struct {
    RealUnary *widen, *narrow;
    int fraction_bits, bias;
} ShortFormat;

static const ShortFormat formats[] = {{real_from_float16, real_to_float16, 10, 15},
                                      {real_from_bfloat16, real_to_bfloat16, 7, 127}};

enum { SIGN = 0x8000 };

static unsigned infinity_code(const ShortFormat *format)
{
    return (2U * format->bias + 1) << format->fraction_bits;
}

/* The value of a code without its sign, reading infinity as the next power of two. */
static double magnitude_of(const ShortFormat *format, unsigned code)
{
    const unsigned unit = 1U << format->fraction_bits, field = code / unit;
    return ldexp(code % unit + (field ? unit : 0),
                 (field ? (int)field : 1) - format->bias - format->fraction_bits);
}

static uint64_t run_bits(MathsBench *bench, uint64_t first)
{
    uint64_t results[2];
    bench_run_bits(bench, (uint64_t[4]){first}, results);
    return results[0];
}

/* Flushing must make no difference, so the conversions are tested under it. */
static MathsBench open_flushing(RealUnary *function, Type type)
{
    MathsBench bench = bench_open((MathsFunction){.unary = function}, type);
    bench.arithmetic = &arithmetics[ARITHMETIC_FLUSHING];
    return bench;
}

static void every_code_widens_exactly(void)
{
    for (const ShortFormat *format = formats; format < formats + COUNT_OF(formats); format++) {
        MathsBench bench = open_flushing(format->widen, TYPE_I32);
        const unsigned infinity = infinity_code(format);
        int wrong = 0;
        for (unsigned code = 0; code < 2 * SIGN; code++) {
            const unsigned rest = code % SIGN;
            const double special = rest == infinity ? INFINITY : NAN;
            const double magnitude = rest < infinity ? magnitude_of(format, rest) : special;
            wrong += !same_float(bits_to_double(TYPE_F32, run_bits(&bench, code)),
                                 code & SIGN ? -magnitude : magnitude);
        }
        CU_ASSERT_EQUAL(wrong, 0);
        bench_close(&bench);
    }
}

static void narrowing_rounds_to_even(void)
{
    for (const ShortFormat *format = formats; format < formats + COUNT_OF(formats); format++) {
        MathsBench bench = open_flushing(format->narrow, TYPE_F32);
        const unsigned infinity = infinity_code(format);
        int wrong = 0;
        for (unsigned code = 0; code < infinity; code++) {
            const double value = magnitude_of(format, code);
            const uint64_t tie =
                bits_from_double(TYPE_F32, (value + magnitude_of(format, code + 1)) / 2);
            wrong += run_bits(&bench, bits_from_double(TYPE_F32, -value)) != (code | SIGN);
            wrong += run_bits(&bench, tie - 1) != code;
            wrong += run_bits(&bench, tie) != code + code % 2;
            wrong += run_bits(&bench, tie + 1) != code + 1;
        }
        CU_ASSERT_EQUAL(wrong, 0);
        CU_ASSERT_EQUAL(run_bits(&bench, 0x7f7fffff), infinity);
        CU_ASSERT_EQUAL(run_bits(&bench, 0xff800000), infinity | SIGN);
        CU_ASSERT(run_bits(&bench, 0x7f800001) % SIGN > infinity);
        CU_ASSERT(run_bits(&bench, 0xffffffff) % SIGN > infinity);
        bench_close(&bench);
    }
}

static long double uniform_of(Type type, uint64_t bits)
{
    return type == TYPE_I32 ? (long double)(bits >> 8) * 0x1p-24L
                            : (long double)(bits >> 11) * 0x1p-53L;
}

/* The two extremes first. */
static uint64_t sample_word(Type type, int index)
{
    const uint64_t extreme = index ? UINT64_MAX : 0;
    return (index < 2 ? extreme : sample_bits()) >> (64 - 8 * type_size(type));
}

static void uniform_values_are_the_top_bits(void)
{
    for (Type type = TYPE_I32; type <= TYPE_I64; type++) {
        MathsBench bench = bench_open((MathsFunction){.unary = random_uniform}, type);
        for (int i = 0; i < 1000; i++) {
            const uint64_t bits = sample_word(type, i);
            CU_ASSERT(bits_to_double(type_float(type), run_bits(&bench, bits)) ==
                      uniform_of(type, bits));
        }
        bench_close(&bench);
    }
}

static Complex normal_pair(Builder *b, Complex bits)
{
    return random_normal_pair(b, bits.re, bits.im);
}

static double normal_error(MathsBench *bench, uint64_t modulus_bits, uint64_t angle_bits)
{
    const Type type = type_float(bench->type);
    const long double modulus = sqrtl(-2 * logl(1 - uniform_of(bench->type, modulus_bits)));
    const long double angle = 2 * M_PIl * uniform_of(bench->type, angle_bits);
    uint64_t results[2];
    bench_run_bits(bench, (uint64_t[4]){modulus_bits, angle_bits}, results);
    const long double distance = hypotl(bits_to_double(type, results[0]) - modulus * cosl(angle),
                                        bits_to_double(type, results[1]) - modulus * sinl(angle));
    return isnan(distance) ? INFINITY : (double)(distance / last_place(type, modulus));
}

static void normal_pairs_follow_box_and_muller(void)
{
    for (Type type = TYPE_I32; type <= TYPE_I64; type++) {
        MathsBench bench = bench_open((MathsFunction){.complex_unary = normal_pair}, type);
        double worst = 0;
        for (int i = 0; i < 20000; i++) {
            bench.arithmetic = &arithmetics[i % 2 ? ARITHMETIC_FUSED : ARITHMETIC_PLAIN];
            const uint64_t modulus_bits = sample_word(type, i);
            worst = fmax(worst, normal_error(&bench, modulus_bits, sample_word(type, i)));
        }
        printf("\n%s: worst error %.2f last places of the modulus, in %u steps\n",
               type_name(type_float(type)), worst, bench.steps);
        CU_ASSERT(worst <= 4);
        bench_close(&bench);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(every_code_widens_exactly), TEST(narrowing_rounds_to_even),
                     TEST(uniform_values_are_the_top_bits),
                     TEST(normal_pairs_follow_box_and_muller));
}
