#include "conformance/products.h"

#include "conformance/samples.h"

#include <cblas.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDING 0x1p-24      /* of one float32 operation */
#define WIDE_ROUNDING 0x1p-52 /* of one float64 operation, and one of the reference */
#define ACTIVATION_ERROR 1e-6 /* that common/activation.h allows itself */
#define STEEPEST_SLOPE 1.13   /* GELU's */

typedef enum { PART_A, PART_B, PART_BIAS, PART_SAVED, PART_RESULT } Part;

/* A matrix of the product, in the product's own rows and columns. */
typedef struct {
    Part part;
    Precision precision;
    uint64_t rows, columns, first_row, first_column;
    bool transposed;
} Window;

/* The nearest number of a format, with ties to even. */
static double nearest(Precision precision, double x)
{
    if (precision == PRECISION_FP64)
        return x;
    if (precision == PRECISION_FP32 || !isfinite(x))
        return (float)x;
    int exponent;
    frexp(x, &exponent);
    const bool half = precision == PRECISION_FP16;
    const int last_place = half ? (exponent < -13 ? -13 : exponent) - 11 : exponent - 8;
    const double rounded = ldexp(nearbyint(ldexp(x, -last_place)), last_place);
    return half && fabs(rounded) > 65504 ? copysign(INFINITY, x) : rounded;
}

static uint64_t bits_of_number(Precision precision, double x)
{
    if (precision == PRECISION_FP64) {
        uint64_t wide;
        memcpy(&wide, &x, sizeof wide);
        return wide;
    }
    const float value = (float)nearest(precision, x);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (precision != PRECISION_FP16)
        return precision == PRECISION_BF16 ? bits >> 16 : bits;
    const uint32_t sign = bits >> 16 & 0x8000;
    if (!isfinite(value))
        return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    if (fabsf(value) < 0x1p-14F)
        return sign | (uint32_t)(fabsf(value) * 0x1p24F);
    return sign | (((bits & 0x7fffffff) >> 13) - (112 << 10));
}

static double value_at(const Product *product, Part part, uint64_t row, uint64_t column)
{
    uint64_t state = (product->seed << 44) + ((uint64_t)part << 40) + (row << 20) + column;
    const uint64_t bits = random_bits(&state);
    const double signed_value = (double)(bits >> 11) * 0x1p-52 - 1;
    if (product->values == VALUES_ONES)
        return 1;
    if (product->values == VALUES_WHOLE)
        return (double)(bits % 15) - 7;
    if (product->values == VALUES_WILD && part <= PART_B) {
        static const double wild[] = {NAN, INFINITY, -INFINITY, INFINITY, 0};
        const uint64_t line = part == PART_A ? row : column;
        if (line % 3 == 1 && bits % product->form.k < 2)
            return wild[(bits >> 32) % COUNT_OF(wild)];
    }
    if (part != PART_SAVED)
        return signed_value;
    switch (product->form.activation) {
    case ACTIVATION_RELU: return fmax(signed_value, 0);
    case ACTIVATION_SIGMOID: return fabs(signed_value);
    case ACTIVATION_GELU: return 4 * signed_value;
    default: return signed_value;
    }
}

static uint64_t element_address(Matrix matrix, const Window *window, uint64_t row, uint64_t column)
{
    return matrix.address + (window->transposed ? column : row) * matrix.row_stride +
           (window->transposed ? row : column) * precision_size(window->precision);
}

static void fill(Arena *arena, const Product *product, Matrix matrix, const Window *window)
{
    for (uint64_t row = 0; row < window->rows; row++) {
        for (uint64_t column = 0; column < window->columns; column++) {
            const double value = value_at(product, window->part, window->first_row + row,
                                          window->first_column + column);
            arena_set(arena, element_address(matrix, window, row, column),
                      precision_size(window->precision), bits_of_number(window->precision, value));
        }
    }
}

static Matrix place(Arena *arena, const Product *product, Window window)
{
    const size_t size = precision_size(window.precision);
    const uint64_t lines = window.transposed ? window.columns : window.rows;
    const uint64_t length = window.transposed ? window.rows : window.columns;
    const uint64_t padded = arena_padded(arena, length, size);
    const uint64_t space = arena->borrowed ? 3 * size : DEVICE_ALIGNMENT;
    Matrix matrix = {.row_stride = padded + (product->spaced ? space : 0)};
    matrix.address = arena_reserve(arena, (lines - 1) * matrix.row_stride + padded);
    for (uint64_t line = 0; line < lines; line++) {
        arena_allow_anything(arena, matrix.address + line * matrix.row_stride + length * size,
                             padded - length * size);
    }
    if (window.part != PART_RESULT)
        fill(arena, product, matrix, &window);
    return matrix;
}

static Matrix place_bias(Arena *arena, const Product *product, Portion portion)
{
    Window window = {.part = PART_BIAS,
                     .rows = product->repeated_bias ? 1 : portion.m,
                     .columns = portion.n,
                     .first_row = product->repeated_bias ? 0 : portion.first_row};
    Matrix bias = {.row_stride = sizeof(float)};
    if (product->form.bias == BIAS_ALONG_ROWS) {
        bias = place(arena, product, window);
    } else {
        /* It starts one element in, since it need not be aligned any further. */
        const uint64_t bytes = arena_padded(arena, window.rows + 1, sizeof(float));
        bias.address = arena_reserve(arena, bytes) + sizeof(float);
        window.columns = 1;
        fill(arena, product, bias, &window);
    }
    if (product->repeated_bias)
        bias.row_stride = 0;
    return bias;
}

static Window window_of(const GemmForm *form, Part part, Portion p)
{
    if (part == PART_A)
        return (Window){part, form->precision, p.m, p.k, p.first_row, p.first_k, form->transpose_a};
    if (part == PART_B)
        return (Window){part, form->precision, p.k, p.n, p.first_k, 0, form->transpose_b};
    return (Window){part, form->output, p.m, p.n, p.first_row, 0, false};
}

Step *product_add(Trial *trial, const Product *product, Portion portion)
{
    const GemmForm *form = &product->form;
    Arena *arena = &trial->arena;
    Step *step = calloc(1, sizeof *step);
    require_memory(step && LIST_PUSH(trial->steps, step));
    arena->borrowed = trial->device->borrows_host_memory;
    Gemm *gemm = &step->gemm;
    step->launch = (Launch){.module = product->module, .gemm = gemm};
    *gemm = (Gemm){.m = portion.m,
                   .n = portion.n,
                   .k = portion.k,
                   .alpha = product->alpha,
                   .beta = product->beta};
    gemm->a = place(arena, product, window_of(form, PART_A, portion));
    gemm->b = place(arena, product, window_of(form, PART_B, portion));
    gemm->c = place(arena, product, window_of(form, PART_RESULT, portion));
    if (form->bias != BIAS_NONE)
        gemm->bias = place_bias(arena, product, portion);
    if (form->epilogue != EPILOGUE_ACTIVATE) {
        const Part part = form->epilogue == EPILOGUE_DIFFERENTIATE ? PART_SAVED : PART_RESULT;
        gemm->saved = place(arena, product, window_of(form, part, portion));
    }
    return step;
}

static double number_at(const Arena *arena, Precision precision, uint64_t address)
{
    return number_of_bits(precision, arena_get(arena, address, precision_size(precision)));
}

/* The matrix in row order, followed by its magnitudes. */
static double *read_matrix(const Arena *arena, Matrix matrix, Window window)
{
    const uint64_t count = window.rows * window.columns;
    double *numbers = malloc(2 * count * sizeof *numbers);
    require_memory(numbers != NULL);
    for (uint64_t row = 0, i = 0; row < window.rows; row++) {
        for (uint64_t column = 0; column < window.columns; column++, i++) {
            numbers[i] =
                number_at(arena, window.precision, element_address(matrix, &window, row, column));
            numbers[count + i] = fabs(numbers[i]);
        }
    }
    return numbers;
}

/* A·B, followed by |A|·|B|. */
static double *multiply(const Arena *arena, const GemmForm *form, const Gemm *gemm)
{
    const Portion all = {.m = gemm->m, .n = gemm->n, .k = gemm->k};
    const int m = (int)gemm->m, n = (int)gemm->n, k = (int)gemm->k;
    double *a = read_matrix(arena, gemm->a, window_of(form, PART_A, all));
    double *b = read_matrix(arena, gemm->b, window_of(form, PART_B, all));
    double *sums = calloc(2 * gemm->m * gemm->n, sizeof *sums);
    require_memory(sums != NULL);
    openblas_set_num_threads(1);
    for (size_t half = 0; half < 2; half++) {
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a + half * m * k, k,
                    b + half * k * n, n, 0, sums + half * m * n, n);
    }
    free(a);
    free(b);
    return sums;
}

static double normal_share(double x)
{
    return erfc(-x * M_SQRT1_2) / 2;
}

static double activated(const GemmForm *form, double z)
{
    switch (form->activation) {
    case ACTIVATION_RELU: return z < 0 ? 0 : z;
    case ACTIVATION_TANH: return tanh(z);
    case ACTIVATION_SIGMOID: return 1 / (1 + exp(-z));
    case ACTIVATION_GELU: return z * normal_share(z);
    case ACTIVATION_LEAKY_RELU: return z > 0 ? z : z * form->negative_slope;
    default: return z;
    }
}

static double slope_at(const GemmForm *form, double saved)
{
    switch (form->activation) {
    case ACTIVATION_RELU: return saved > 0;
    case ACTIVATION_TANH: return 1 - saved * saved;
    case ACTIVATION_SIGMOID: return saved * (1 - saved);
    case ACTIVATION_GELU:
        return normal_share(saved) + saved * exp(-saved * saved / 2) / sqrt(2 * M_PI);
    case ACTIVATION_LEAKY_RELU: return saved > 0 ? 1 : form->negative_slope;
    default: return 1;
    }
}

/* What is stored is the rounding of some number within `error` of `value`. */
static void expect_number(Arena *arena, Precision precision, uint64_t address, double value,
                          double error)
{
    if (!isfinite(value))
        error = 0;
    const double low = nearest(precision, value - error), high = nearest(precision, value + error);
    const bool finite = isfinite(high - low);
    arena_expect(arena, address, precision_size(precision), bits_of_number(precision, value));
    arena_expect_about(arena,
                       (Approximation){.address = address,
                                       .type = precision == PRECISION_FP64 ? TYPE_F64 : TYPE_F32,
                                       .precision = precision,
                                       .value = finite ? (low + high) / 2 : low,
                                       .alternative = finite ? (low + high) / 2 : high,
                                       .tolerance = finite ? (high - low) / 2 : 0});
}

static void expect_epilogue(Arena *arena, const GemmForm *form, uint64_t c, uint64_t saved,
                            double z, double error)
{
    const double own_error = form->activation > ACTIVATION_RELU ? ACTIVATION_ERROR : 0;
    if (form->epilogue == EPILOGUE_ACTIVATE_AND_SAVE)
        expect_number(arena, form->output, saved, z, error);
    if (form->epilogue == EPILOGUE_DIFFERENTIATE) {
        const double slope = slope_at(form, number_at(arena, form->output, saved));
        expect_number(arena, form->output, c, z * slope,
                      (error + 2 * own_error * fabs(z)) * fmax(fabs(slope), 1));
    } else {
        const double value = activated(form, z);
        expect_number(arena, form->output, c, value,
                      STEEPEST_SLOPE * error + own_error * fmax(fabs(value), 1));
    }
}

void product_expect(Trial *trial, const Product *product, const Gemm *gemm)
{
    const GemmForm *form = &product->form;
    Arena *arena = &trial->arena;
    const bool exact = product->values == VALUES_WHOLE || product->values == VALUES_ONES;
    /* The errors of a signed sum cancel like a random walk's steps. */
    const double relative =
        exact ? 0
              : (6 + sqrt((double)gemm->k)) *
                    (form->precision == PRECISION_FP64 ? WIDE_ROUNDING : ROUNDING);
    double *sums = multiply(arena, form, gemm);
    const double *sum = sums, *magnitude = sums + gemm->m * gemm->n;
    for (uint64_t row = 0; row < gemm->m; row++) {
        for (uint64_t column = 0; column < gemm->n; column++, sum++, magnitude++) {
            const uint64_t offset = column * precision_size(form->output);
            const uint64_t c = gemm->c.address + row * gemm->c.row_stride + offset;
            if (gemm->pauses) {
                expect_number(arena, precision_of_sums(form->precision), c, *sum,
                              relative * *magnitude);
                continue;
            }
            const uint64_t bias_address =
                gemm->bias.address + row * gemm->bias.row_stride +
                (form->bias == BIAS_ALONG_ROWS ? column * sizeof(float) : 0);
            const double bias = form->bias == BIAS_NONE
                                    ? 0
                                    : gemm->beta * number_at(arena, PRECISION_FP32, bias_address);
            const double z = gemm->alpha * *sum + bias;
            const double scale = fabsf(gemm->alpha) * *magnitude + fabs(bias);
            expect_epilogue(arena, form, c,
                            gemm->saved.address + row * gemm->saved.row_stride + offset, z,
                            isfinite(z) ? relative * scale : 0);
        }
    }
    free(sums);
}

bool product_same_bits(const Product *product, const Trial *first, const Gemm *one,
                       const Trial *second, const Gemm *other)
{
    const uint64_t bytes = min_u64(one->n, other->n) * precision_size(product->form.output);
    for (uint64_t row = 0; row < min_u64(one->m, other->m); row++) {
        if (memcmp(first->actual + one->c.address + row * one->c.row_stride,
                   second->actual + other->c.address + row * other->c.row_stride, bytes) != 0) {
            printf("\n    the bits differ in row %" PRIu64 "\n", row);
            product_describe(second, product);
            return false;
        }
    }
    return true;
}

static void describe_place(const char *name, Matrix matrix, const Gemm *gemm, size_t size,
                           uint64_t wrong)
{
    const uint64_t offset = wrong - matrix.address;
    if (matrix.address && offset < gemm->m * matrix.row_stride)
        printf("    at row %" PRIu64 ", column %" PRIu64 " of %s, in a launch of %" PRIu64
               " x %" PRIu64 " x %" PRIu64 "\n",
               offset / matrix.row_stride, offset % matrix.row_stride / size, name, gemm->m,
               gemm->n, gemm->k);
}

void product_describe(const Trial *trial, const Product *product)
{
    const GemmForm *form = &product->form;
    printf("    m %" PRIu64 ", n %" PRIu64 ", k %" PRIu64 ", %c%c, %s to %s, block %s (%s), "
           "bias %d%s, %s, epilogue %d%s%s\n",
           form->m, form->n, form->k, "NT"[form->transpose_a], "NT"[form->transpose_b],
           precision_names[form->precision], precision_names[form->output],
           form -> block ? form -> block : "auto", product->plan.block, (int)form->bias,
           product->repeated_bias ? " repeated" : "", activation_names[form->activation],
           (int)form->epilogue, form->constant_b ? ", constant B" : "",
           product->spaced ? ", spaced" : "");
    for (size_t i = 0; i < trial->steps.count; i++) {
        const Gemm *gemm = &trial->steps.items[i]->gemm;
        describe_place("C", gemm->c, gemm, precision_size(form->output), trial->wrong);
        describe_place("saved", gemm->saved, gemm, precision_size(form->output), trial->wrong);
    }
}
