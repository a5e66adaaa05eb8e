/* Matrix products against the host, in each precision and with each block. */
#include "selftest/selftest.h"

#include <math.h>
#include <stdio.h>

/* Of the sum of the terms' magnitudes. */
#define TOLERANCE 1e-5

/* The operands already have values of the precision, so only the sums may differ. */
static float *operand(Selftest *test, const offload_gemm_form *form, int64_t count)
{
    float *values = scratch_uniform(test, OFFLOAD_FLOAT32, (size_t)count, -1, 1);
    void *narrow = scratch_take(test, (size_t)count * sizeof(float));
    if (!values || !narrow)
        return NULL;
    precision_narrow((Precision)form->precision, narrow, values, (size_t)count);
    precision_widen((Precision)form->precision, values, narrow, (size_t)count);
    return values;
}

static double activate(offload_activation activation, double z)
{
    if (activation == OFFLOAD_ACTIVATION_TANH)
        return tanh(z);
    return activation == OFFLOAD_ACTIVATION_RELU ? fmax(z, 0) : z;
}

static Status try_product(Selftest *test, const offload_gemm_form *form, Worst *worst)
{
    const int64_t m = form->m, n = form->n, k = form->k;
    const float *a = operand(test, form, m * k), *b = operand(test, form, k * n);
    const float *bias = operand(test, form, n);
    float *c = scratch_take(test, (size_t)(m * n) * sizeof(float));
    if (!a || !b || !bias || !c)
        return FAIL_NO_MEMORY();
    offload_gemm *gemm;
    TRY((Status)offload_gemm_prepare(test->device, form, &gemm));
    const Status status = (Status)offload_gemm_run(gemm, a, b, bias, c);
    offload_gemm_free(gemm);
    TRY(status);
    for (int64_t at = 0; at < m * n; at++) {
        const int64_t row = at / n, column = at % n;
        double sum = form->bias ? form->beta * bias[column] : 0, scale = fabs(sum);
        for (int64_t i = 0; i < k; i++) {
            const double term = (double)form->alpha *
                                a[form->transpose_a ? i * m + row : row * k + i] *
                                b[form->transpose_b ? column * k + i : i * n + column];
            sum += term;
            scale += fabs(term);
        }
        if (worst_offer(worst, c[at], activate(form->activation, sum), scale))
            snprintf(worst->where, sizeof worst->where, "element %d, %d of %d x %d x %d, block %s",
                     (int)row, (int)column, (int)m, (int)n, (int)k,
                     form->block ? form->block : "auto");
    }
    scratch_clear(test);
    return STATUS_OK;
}

static Status check_precision(Selftest *test, offload_precision precision)
{
    static const int64_t sizes[][3] = {{1, 1, 1}, {17, 33, 5}, {259, 270, 131}};
    Worst worst = {0};
    for (size_t i = 0; i < COUNT_OF(sizes) - test->device->info.simulated; i++) {
        offload_gemm_form form = offload_gemm_form_of(sizes[i][0], sizes[i][1], sizes[i][2]);
        form.precision = precision;
        TRY(try_product(test, &form, &worst));
    }
    char name[32];
    snprintf(name, sizeof name, "GEMM, %s", precision_names[precision]);
    return report_check(test, name, &worst, TOLERANCE);
}

static Status check_epilogues(Selftest *test)
{
    Worst worst = {0};
    for (int second = 0; second < 2; second++) {
        offload_gemm_form form = offload_gemm_form_of(67, 45, 50);
        form.alpha = 0.5F;
        form.beta = 2;
        form.bias = OFFLOAD_BIAS_ROW;
        form.transpose_a = !second;
        form.transpose_b = second;
        form.activation = second ? OFFLOAD_ACTIVATION_TANH : OFFLOAD_ACTIVATION_RELU;
        TRY(try_product(test, &form, &worst));
    }
    return report_check(test, "GEMM, transposes, bias and activations", &worst, TOLERANCE);
}

Status selftest_products(Selftest *test)
{
    for (int precision = 0; precision < PRECISION_FP64; precision++)
        TRY(check_precision(test, (offload_precision)precision));
    TRY(check_epilogues(test));
    Worst worst = {0};
    offload_gemm_form form = offload_gemm_form_of(35, 37, 19);
    for (size_t i = 0; i < test->device->info.block_count; i++) {
        form.block = test->device->info.blocks[i];
        TRY(try_product(test, &form, &worst));
    }
    return report_check(test, "GEMM, each block", &worst, TOLERANCE);
}
