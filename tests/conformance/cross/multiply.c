/* The cpu's matrix product as a filter, with no dependencies, to be built for another processor.
 * It reads a Request, A, B, a row of biases and a stale C, and writes whether it was native, and C.
 */
#include "backend/cpu/gemm/multiplier.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    uint64_t m, n, k, transpose_a, transpose_b, precision, activation, constant_b;
    char block[16];
} Request;

static Matrix read_matrix(uint64_t rows, uint64_t columns, uint64_t size, bool transposed)
{
    void *data = calloc(rows * columns, size);
    if (!data || fread(data, size, rows * columns, stdin) != rows * columns)
        abort();
    return (Matrix){(uintptr_t)data, (transposed ? rows : columns) * size};
}

static Status answer(Multiplier *multiplier, const Request *r)
{
    const bool wide = r->precision == PRECISION_FP64;
    const GemmForm form = {.m = r->m,
                           .n = r->n,
                           .k = r->k,
                           .transpose_a = r->transpose_a,
                           .transpose_b = r->transpose_b,
                           .precision = (Precision)r->precision,
                           .output = precision_of_sums((Precision)r->precision),
                           .bias = wide ? BIAS_NONE : BIAS_ALONG_ROWS,
                           .activation = (Activation)r->activation,
                           .block = r->block[0] ? r->block : NULL,
                           .constant_b = r->constant_b};
    GemmPlan plan;
    Module *module;
    TRY(multiplier_prepare(multiplier, &form, &plan, &module));
    Gemm gemm = {r->m, r->n, r->k, .alpha = 1, .beta = 1};
    gemm.a = read_matrix(r->m, r->k, precision_size(form.precision), r->transpose_a);
    gemm.b = read_matrix(r->k, r->n, precision_size(form.precision), r->transpose_b);
    gemm.bias.address = read_matrix(1, r->n, sizeof(float), false).address;
    gemm.c = read_matrix(r->m, r->n, precision_size(form.output), false);
    TRY(multiplier_run(multiplier, &(Launch){.module = module, .gemm = &gemm}, 0, NULL));
    putchar(plan.native);
    fwrite(operand_host_memory(gemm.c.address), gemm.c.row_stride, r->m, stdout);
    multiplier_release(module);
    return STATUS_OK;
}

int main(void)
{
    Pool *pool;
    if (pool_create(2, &pool) != STATUS_OK)
        return 1;
    Multiplier multiplier = multiplier_create(pool);
    for (Request request; fread(&request, sizeof request, 1, stdin) == 1;) {
        if (answer(&multiplier, &request) != STATUS_OK) {
            fprintf(stderr, "%s\n", error_last()->message);
            return 1;
        }
    }
    return 0;
}
