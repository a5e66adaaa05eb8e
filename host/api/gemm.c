/* Matrix products on the caller's arrays. */
#include "api/handles.h"

#include "core/float_mode.h"
#include "gemm/product.h"

#include <stdlib.h>
#include <string.h>

_Static_assert((int)OFFLOAD_BF16 == (int)PRECISION_BF16 &&
                   (int)OFFLOAD_ACTIVATION_GELU == (int)ACTIVATION_GELU,
               "precisions and activations are converted by a cast");

struct offload_gemm {
    Product product;
    offload_device *device;
    offload_gemm_info info;
    offload_counters counters;
    /* The low bits that each array's address must not have; 0 if it is not read or written. */
    uintptr_t alignment[PART_COUNT];
};

static const char *const part_names[PART_COUNT] = {"a", "b", "bias", "c"};

static Status check_form(const offload_gemm_form *form)
{
    if (form->size != sizeof *form)
        return FAIL(STATUS_INVALID, form->size > sizeof *form
                                        ? "the form comes from a newer offload.h than this library"
                                        : "the form has no size; start from offload_gemm_form_of");
    const int64_t sizes[AXIS_COUNT] = {form->m, form->n, form->k};
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const Shape shape = {2, {(uint64_t)sizes[axis], (uint64_t)sizes[(axis + 1) % AXIS_COUNT]}};
        if (sizes[axis] < 0 || !shape_is_within_limit(&shape))
            return FAIL(STATUS_INVALID,
                        "m, n and k must not be negative, nor give a matrix over 2^54 elements");
    }
    if ((unsigned)form->precision >= PRECISION_COUNT)
        return FAIL(STATUS_INVALID, "%d is not an offload_precision", (int)form->precision);
    if ((unsigned)form->activation >= ACTIVATION_COUNT)
        return FAIL(STATUS_INVALID, "%d is not an offload_activation", (int)form->activation);
    if ((unsigned)form->bias > OFFLOAD_BIAS_MATRIX)
        return FAIL(STATUS_INVALID, "%d is not an offload_bias", (int)form->bias);
    return STATUS_OK;
}

static Status set_stride(Plane *plane, Part part, int64_t stride)
{
    Array *array = &plane->array;
    if (!stride)
        return STATUS_OK;
    if (stride < array->strides[0] || stride % (int64_t)dtype_size(array->dtype) ||
        plane_rows(plane) > (uint64_t)(INT64_MAX / stride))
        return FAIL(STATUS_INVALID,
                    "%s_stride is %lld bytes; it must be a whole number of elements, and at least "
                    "a row's %lld",
                    part_names[part], (long long)stride, (long long)array->strides[0]);
    array->strides[0] = stride;
    return STATUS_OK;
}

static Status make_problem(const offload_gemm_form *given, Problem *problem)
{
    const bool named = given->block && strcmp(given->block, "auto") != 0;
    *problem = (Problem){.form = {.m = (uint64_t)given->m,
                                  .n = (uint64_t)given->n,
                                  .k = (uint64_t)given->k,
                                  .transpose_a = given->transpose_a,
                                  .transpose_b = given->transpose_b,
                                  .precision = (Precision)given->precision,
                                  .activation = (Activation)given->activation,
                                  .block = named ? given->block : NULL,
                                  .constant_b = given->constant_b},
                         .alpha = given->alpha,
                         .beta = given->beta};
    const GemmForm *form = &problem->form;
    for (Part part = PART_A; part <= PART_B; part++) {
        const Rectangle area =
            problem_area(problem, part, &(Box){.size = {form->m, form->n, form->k}});
        const Precision stored = given->narrowed ? form->precision : PRECISION_FP32;
        Plane *plane = &problem->planes[part];
        *plane = plane_in_memory(area.rows, area.columns, stored, NULL);
        plane->precision = form->precision;
        plane->array.path = part_names[part];
        plane->narrowed = stored == form->precision;
    }
    const bool whole = given->bias == OFFLOAD_BIAS_MATRIX;
    problem->planes[PART_BIAS] = plane_in_memory(
        whole || given->bias == OFFLOAD_BIAS_COLUMN ? form->m : 1,
        whole || given->bias == OFFLOAD_BIAS_ROW ? form->n : 1, PRECISION_FP32, NULL);
    if (given->bias != OFFLOAD_BIAS_NONE)
        problem_set_bias(problem, problem->planes[PART_BIAS]);
    problem->planes[PART_C] = plane_in_memory(form->m, form->n, PRECISION_FP32, NULL);

    const int64_t strides[] = {given->a_stride, given->b_stride, given->bias_stride,
                               given->c_stride};
    for (Part part = 0; part < PART_COUNT; part++)
        TRY(set_stride(&problem->planes[part], part, strides[part]));
    return STATUS_OK;
}

static Status prepare(offload_gemm *gemm, offload_device *device, const offload_gemm_form *form)
{
    Problem problem;
    TRY(check_form(form));
    TRY(make_problem(form, &problem));
    gemm->device = device_handle_hold(device);
    Product *product = &gemm->product;
    TRY(device_handle_enter(device));
    TRY(device_handle_leave(device, product_prepare(product, device->device, device->pool,
                                                    executor_budgets(device->executor), &problem)));
    for (Part part = 0; part < PART_COUNT && !product->is_empty; part++) {
        if (problem_has(&problem, part) && (part > PART_B || !product->sums_nothing))
            gemm->alignment[part] = dtype_size(problem.planes[part].array.dtype) - 1;
    }
    gemm->info = (offload_gemm_info){product->plan.block, product->padding, product->plan.native};
    gemm->counters.passes = 1;
    return STATUS_OK;
}

offload_status offload_gemm_prepare(offload_device *device, const offload_gemm_form *form,
                                    offload_gemm **gemm)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(gemm);
    *gemm = NULL;
    REQUIRE(device);
    REQUIRE(form);
    offload_gemm *made = calloc(1, sizeof *made);
    const Status status = made ? prepare(made, device, form) : FAIL_NO_MEMORY();
    if (status == STATUS_OK)
        *gemm = made;
    else
        offload_gemm_free(made);
    return public_status(status);
}

void offload_gemm_free(offload_gemm *gemm)
{
    if (!gemm)
        return;
    if (!device_handle_is_torn(gemm->device))
        product_free(&gemm->product);
    device_handle_release(gemm->device);
    free(gemm);
}

static Status run(offload_gemm *gemm, void *const arrays[PART_COUNT])
{
    Product *product = &gemm->product;
    for (Part part = 0; part < PART_COUNT; part++) {
        if (!gemm->alignment[part])
            continue;
        if (!arrays[part] || ((uintptr_t)arrays[part] & gemm->alignment[part]))
            return FAIL(STATUS_INVALID, "offload_gemm_run: %s is %s", part_names[part],
                        arrays[part] ? "not aligned to its elements" : "NULL");
        product->problem.planes[part].array.data = arrays[part];
    }
    const ExecutorOptions *options = executor_budgets(gemm->device->executor);
    product->options.poll = options->poll;
    product->options.poll_context = options->poll_context;
    RunCounters counters = {0};
    const Status status = product_run(product, &counters);
    gemm->counters = public_counters(&counters, 1);
    return status;
}

offload_status offload_gemm_run(offload_gemm *gemm, const void *a, const void *b, const float *bias,
                                float *c)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(gemm);
    void *arrays[PART_COUNT] = {(void *)a, (void *)b, (void *)bias};
    arrays[PART_C] = c;
    Status status = device_handle_enter(gemm->device);
    if (status == STATUS_OK)
        status = device_handle_leave(gemm->device, run(gemm, arrays));
    return public_status(status);
}

const offload_gemm_info *offload_gemm_describe(const offload_gemm *gemm)
{
    return gemm ? &gemm->info : NULL;
}

const offload_counters *offload_gemm_counters(const offload_gemm *gemm)
{
    return gemm ? &gemm->counters : NULL;
}
