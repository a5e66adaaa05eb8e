/* Runs one function of host/maths on models of the devices' arithmetic, and measures errors. */
#ifndef OFFLOAD_TESTS_UNIT_MATHS_BENCH_H
#define OFFLOAD_TESTS_UNIT_MATHS_BENCH_H

#include "maths/maths.h"

/* On every model, conversions and shifts that are out of range give noise. */
typedef struct {
    const char *name;
    bool fuses;   /* multiply-adds round once */
    bool flushes; /* arithmetic reads and writes subnormals as zeros */
    bool sloppy;  /* quotients and roots are up to three places off */
} Arithmetic;

enum { ARITHMETIC_PLAIN, ARITHMETIC_FUSED, ARITHMETIC_FLUSHING, ARITHMETIC_SLOPPY, ARITHMETICS };
extern const Arithmetic arithmetics[ARITHMETICS];

/* Exactly one member is set. */
typedef struct {
    RealUnary *unary;
    RealBinary *binary;
    ComplexUnary *complex_unary;
    ComplexBinary *complex_binary;
} MathsFunction;

typedef struct {
    Program program;
    Type type;
    uint64_t *values;
    const Arithmetic *arithmetic; /* plain until changed */
    unsigned steps;               /* arithmetic that the last run did, bit casts aside */
} MathsBench;

/* The function's arguments have `type`. Fails the test if it cannot be built, or if it widens a
 * 32-bit type. */
MathsBench bench_open(MathsFunction function, Type type);
void bench_close(MathsBench *bench);
/* Complex numbers take two places. */
void bench_run_bits(MathsBench *bench, const uint64_t arguments[4], uint64_t results[2]);
void bench_run(MathsBench *bench, const double arguments[4], double results[2]);
double bench_real(MathsBench *bench, double x, double y);

double rounded_to(Type type, long double value);
bool is_subnormal_in(Type type, long double value);
/* The distance between floats of this type at `value`. */
long double last_place(Type type, long double value);
/* Equal, with the same sign, or both NaN. */
bool same_float(double x, double y);

/* Seeded. */
uint64_t sample_bits(void);
double sample_between(Type type, double low, double high);
/* A finite number from a mixture: any bits, ordinary sizes, near 1, near multiples of pi/2. */
double sample_anywhere(Type type);

/* Zeros, infinities, NaN, the format's limits and a few plain numbers, with both signs. */
enum { SPECIAL_VALUES = 25 };
double special_value(Type type, int index);

#endif
