/* Scans on the cpu. Every line is folded in order, so its bits do not depend on how it lies. Lines
 * that lie side by side advance together, in loops that the compiler turns into vector code. */
#include "routines/scan_forms.h"

#include <math.h>
#include <stdlib.h>

/* A sum of floats is a base and the sum of up to so many terms since, both in float64. */
#define TERMS_PER_BASE 256
#define FEWEST_TOGETHER 8

typedef struct {
    float re, im;
} Complex64;

typedef struct {
    double re, im;
} Complex128;

/* False if an integer overflowed. The scratch has 16 bytes for each line. */
typedef bool Kernel(const Lines *lines, LinePart part, void *scratch);

typedef struct {
    Kernel *kernel;
    size_t part_size; /* of a complex sum, whose parts are lines of their own; otherwise 0 */
} Plan;

static bool advance_together(const Lines *lines, size_t from_size, size_t to_size)
{
    return lines->count >= FEWEST_TOGETHER && lines->from_gap == from_size &&
           lines->to_gap == to_size;
}

/* STEP(value, x) folds x into the value, and is true if that overflows. The last argument may be an
 * operator for a line's first element. */
#define DEFINE_SCAN(name, From, To, STEP, ...)                                                     \
    static bool name##_across(To *restrict values, const From *restrict from, To *restrict to,     \
                              size_t count)                                                        \
    {                                                                                              \
        for (size_t k = 0; k < count; k++) {                                                       \
            To value = values[k];                                                                  \
            if (STEP(value, from[k]))                                                              \
                return false;                                                                      \
            to[k] = values[k] = value;                                                             \
        }                                                                                          \
        return true;                                                                               \
    }                                                                                              \
                                                                                                   \
    static bool name(const Lines *given, LinePart part, void *scratch)                             \
    {                                                                                              \
        const Lines lines = *given;                                                                \
        const size_t start = part.first == 0;                                                      \
        const bool together = advance_together(&lines, sizeof(From), sizeof(To));                  \
        const size_t end_alone = together ? start : part.length;                                   \
        To *values = scratch;                                                                      \
        for (size_t k = 0; k < lines.count && end_alone; k++) {                                    \
            const char *from = lines.from + k * lines.from_gap;                                    \
            char *to = lines.to + k * lines.to_gap;                                                \
            To value = start ? (To)__VA_ARGS__(*(const From *)from) : values[k];                   \
            if (start)                                                                             \
                *(To *)to = value;                                                                 \
            for (size_t i = start; i < end_alone; i++) {                                           \
                if (STEP(value, *(const From *)(from + i * lines.from_step)))                      \
                    return false;                                                                  \
                *(To *)(to + i * lines.to_step) = value;                                           \
            }                                                                                      \
            values[k] = value;                                                                     \
        }                                                                                          \
        for (size_t i = end_alone; i < part.length; i++) {                                         \
            if (!name##_across(values, (const From *)(lines.from + i * lines.from_step),           \
                               (To *)(lines.to + i * lines.to_step), lines.count))                 \
                return false;                                                                      \
        }                                                                                          \
        return true;                                                                               \
    }

#define ADD_CHECKED(value, x) __builtin_add_overflow(value, (int64_t)(x), &(value))
#define MULTIPLY_CHECKED(value, x) __builtin_mul_overflow(value, (int64_t)(x), &(value))
#define ADD(value, x) ((value) += (x), false)
#define MULTIPLY(value, x) ((value) *= (x), false)
#define MULTIPLY_COMPLEX(value, x)                                                                 \
    ((value) = (__typeof__(value)){(value).re * (x).re - (value).im * (x).im,                      \
                                   (value).re * (x).im + (value).im * (x).re},                     \
     false)
#define SMALLER(value, x) ((value) = (value) < (x) ? (value) : (x), false)
#define LARGER(value, x) ((value) = (value) > (x) ? (value) : (x), false)
#define MINIMUM(value, x) ((value) = isnan(value) | ((value) < (x)) ? (value) : (x), false)
#define MAXIMUM(value, x) ((value) = isnan(value) | ((value) > (x)) ? (value) : (x), false)

/* A mask's byte may be any value. */
#define ADD_TRUTH(value, x) ADD(value, (x) != 0)
#define AND_TRUTH(value, x) ((value) &= (x) != 0, false)
#define OR_TRUTH(value, x) ((value) |= (x) != 0, false)

#define DEFINE_INTEGER_SCANS(type, To, SUM, PRODUCT)                                               \
    DEFINE_SCAN(sum_##type, type##_t, To, SUM, )                                                   \
    DEFINE_SCAN(product_##type, type##_t, To, PRODUCT, )                                           \
    DEFINE_SCAN(min_##type, type##_t, type##_t, SMALLER, )                                         \
    DEFINE_SCAN(max_##type, type##_t, type##_t, LARGER, )

/* NOLINTBEGIN(bugprone-signed-char-misuse, cert-str34-c): an int8 is a number */
DEFINE_INTEGER_SCANS(int8, int64_t, ADD_CHECKED, MULTIPLY_CHECKED)
/* NOLINTEND(bugprone-signed-char-misuse, cert-str34-c) */
DEFINE_INTEGER_SCANS(int16, int64_t, ADD_CHECKED, MULTIPLY_CHECKED)
DEFINE_INTEGER_SCANS(int32, int64_t, ADD_CHECKED, MULTIPLY_CHECKED)
DEFINE_INTEGER_SCANS(int64, int64_t, ADD_CHECKED, MULTIPLY_CHECKED)
DEFINE_INTEGER_SCANS(uint8, int64_t, ADD_CHECKED, MULTIPLY_CHECKED)
DEFINE_INTEGER_SCANS(uint16, int64_t, ADD_CHECKED, MULTIPLY_CHECKED)
DEFINE_INTEGER_SCANS(uint32, int64_t, ADD_CHECKED, MULTIPLY_CHECKED)
DEFINE_INTEGER_SCANS(uint64, uint64_t, ADD, MULTIPLY)
DEFINE_SCAN(sum_bool, uint8_t, int64_t, ADD_TRUTH, !!)
DEFINE_SCAN(product_bool, uint8_t, int64_t, AND_TRUTH, !!)
DEFINE_SCAN(min_bool, uint8_t, uint8_t, AND_TRUTH, !!)
DEFINE_SCAN(max_bool, uint8_t, uint8_t, OR_TRUTH, !!)
DEFINE_SCAN(product_float, float, float, MULTIPLY, )
DEFINE_SCAN(min_float, float, float, MINIMUM, )
DEFINE_SCAN(max_float, float, float, MAXIMUM, )
DEFINE_SCAN(product_double, double, double, MULTIPLY, )
DEFINE_SCAN(min_double, double, double, MINIMUM, )
DEFINE_SCAN(max_double, double, double, MAXIMUM, )
DEFINE_SCAN(product_complex64, Complex64, Complex64, MULTIPLY_COMPLEX, )
DEFINE_SCAN(product_complex128, Complex128, Complex128, MULTIPLY_COMPLEX, )

/* Sums of floats */

/* Moves all that it can into the base. Their sum stays exactly the same. */
static void rebase(double *base, double *since)
{
    const double sum = *base + *since, taken = sum - *base;
    const double rest = (*base - (sum - taken)) + (*since - taken);
    *base = sum;
    *since = isfinite(rest) && rest != 0 ? rest : -0.0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define DEFINE_FLOAT_SUM(Real)                                                                     \
    static void add_across_##Real(const double *restrict bases, double *restrict sums,             \
                                  const Real *restrict from, Real *restrict to, size_t count)      \
    {                                                                                              \
        for (size_t k = 0; k < count; k++) {                                                       \
            sums[k] += from[k];                                                                    \
            to[k] = (Real)(bases[k] + sums[k]);                                                    \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static void add_##Real(Lines lines, size_t first, size_t end, const double *bases,             \
                           double *sums)                                                           \
    {                                                                                              \
        const bool together = advance_together(&lines, sizeof(Real), sizeof(Real));                \
        for (size_t i = first; i < end && together; i++)                                           \
            add_across_##Real(bases, sums, (const Real *)(lines.from + i * lines.from_step),       \
                              (Real *)(lines.to + i * lines.to_step), lines.count);                \
        for (size_t k = 0; k < lines.count && !together; k++) {                                    \
            const char *from = lines.from + k * lines.from_gap;                                    \
            char *to = lines.to + k * lines.to_gap;                                                \
            const double base = bases[k];                                                          \
            double sum = sums[k];                                                                  \
            for (size_t i = first; i < end; i++) {                                                 \
                sum += *(const Real *)(from + i * lines.from_step);                                \
                *(Real *)(to + i * lines.to_step) = (Real)(base + sum);                            \
            }                                                                                      \
            sums[k] = sum;                                                                         \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static bool sum_##Real(const Lines *lines, LinePart part, void *scratch)                       \
    {                                                                                              \
        sum_floats(add_##Real, lines, part, scratch);                                              \
        return true;                                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Terms `first` to `end` - 1 of the part, which have the same base. */
typedef void AddTerms(Lines lines, size_t first, size_t end, const double *bases, double *sums);

static void sum_floats(AddTerms *add, const Lines *lines, LinePart part, double *bases)
{
    double *sums = bases + lines->count;
    for (size_t k = 0; k < 2 * lines->count && !part.first; k++)
        bases[k] = -0.0;
    for (size_t i = 0; i < part.length;) {
        const size_t room = TERMS_PER_BASE - (part.first + i) % TERMS_PER_BASE;
        add(*lines, i, min_u64(i + room, part.length), bases, sums);
        i += room;
        for (size_t k = 0; k < lines->count && i <= part.length; k++)
            rebase(&bases[k], &sums[k]);
    }
}

DEFINE_FLOAT_SUM(float)
DEFINE_FLOAT_SUM(double)

/* The routine */

#define SCANS_OF(type)                                                                             \
    {                                                                                              \
        [FOLD_SUM] = sum_##type, [FOLD_PRODUCT] = product_##type, [FOLD_MIN] = min_##type,         \
        [FOLD_MAX] = max_##type                                                                    \
    }

static Kernel *const kernels[DTYPE_COUNT][4] = {
    [DTYPE_BOOL] = SCANS_OF(bool),
    [DTYPE_INT8] = SCANS_OF(int8),
    [DTYPE_INT16] = SCANS_OF(int16),
    [DTYPE_INT32] = SCANS_OF(int32),
    [DTYPE_INT64] = SCANS_OF(int64),
    [DTYPE_UINT8] = SCANS_OF(uint8),
    [DTYPE_UINT16] = SCANS_OF(uint16),
    [DTYPE_UINT32] = SCANS_OF(uint32),
    [DTYPE_UINT64] = SCANS_OF(uint64),
    [DTYPE_FLOAT32] = SCANS_OF(float),
    [DTYPE_FLOAT64] = SCANS_OF(double),
    [DTYPE_COMPLEX64] = {[FOLD_SUM] = sum_float, [FOLD_PRODUCT] = product_complex64},
    [DTYPE_COMPLEX128] = {[FOLD_SUM] = sum_double, [FOLD_PRODUCT] = product_complex128},
};

Status scan_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes)
{
    Plan *made = NULL;
    TRY(ALLOCATE(made, 1));
    *plan = made;
    made->kernel = kernels[form->from][form->variant];
    if (dtype_is_complex(form->from) && form->variant == FOLD_SUM)
        made->part_size = dtype_part_size(form->from);
    *scratch_bytes = (made->part_size ? 4 : 2) * sizeof(double);
    return STATUS_OK;
}

SweepOutcome scan_sweep(const void *given_plan, const Lines *lines, LinePart part, int repeats,
                        void *scratch)
{
    (void)repeats;
    const Plan *plan = given_plan;
    const size_t size = plan->part_size;
    Lines parts = *lines;
    /* The choice lays out the scratch, so it must not change with the length of a part. */
    const bool in_rows = lines->from_step == 2 * size && lines->to_step == 2 * size;
    if (size && !in_rows) {
        parts.count *= 2;
        parts.from_gap = parts.to_gap = size;
    } else if (size) {
        plan->kernel(&parts, part, (double *)scratch + 2 * lines->count);
        parts.from += size;
        parts.to += size;
    }
    return plan->kernel(&parts, part, scratch) ? SWEEP_DONE : SWEEP_OVERFLOWED;
}
