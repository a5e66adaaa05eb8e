/* Matrix products on the caller's arrays, and on kept ones. */
#include "api/handles.h"

#include "core/float_mode.h"
#include "gemm/kept.h"

#include <stdlib.h>
#include <string.h>

_Static_assert((int)OFFLOAD_BF16 == (int)PRECISION_BF16 &&
                   (int)OFFLOAD_ACTIVATION_GELU == (int)ACTIVATION_GELU,
               "precisions and activations are converted by a cast");

struct offload_gemm {
    KeptProduct kept;
    offload_device *device;
    offload_gemm_info info;
    offload_counters counters;
    char block[BLOCK_NAME_SIZE];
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
    if ((unsigned)form->precision >= PRECISION_FP64)
        return FAIL(STATUS_INVALID, "%d is not an offload_precision", (int)form->precision);
    if ((unsigned)form->activation >= ACTIVATION_COUNT)
        return FAIL(STATUS_INVALID, "%d is not an offload_activation", (int)form->activation);
    if ((unsigned)form->bias > OFFLOAD_BIAS_MATRIX)
        return FAIL(STATUS_INVALID, "%d is not an offload_bias", (int)form->bias);
    return STATUS_OK;
}

static Status set_stride(Plane *plane, Part part, int64_t stride)
{
    Tensor *array = &plane->array;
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
    const Product *product = &gemm->kept.product;
    TRY(device_handle_enter(device));
    TRY(device_handle_leave(device, kept_product_prepare(&gemm->kept, device->executor,
                                                         device->device, device->pool, &problem)));
    for (Part part = 0; part < PART_COUNT; part++) {
        if (problem_touches(&problem, part))
            gemm->alignment[part] = dtype_size(problem.planes[part].array.dtype) - 1;
    }
    memcpy(gemm->block, product->plan.block, sizeof gemm->block);
    gemm->info = (offload_gemm_info){gemm->block, product->padding, product->plan.native};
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
        product_free(&gemm->kept.product);
    device_handle_release(gemm->device);
    free(gemm);
}

/* Axes of length 1 do not count. */
static bool has_shape(const Tensor *array, const Plane *plane)
{
    const Shape held = shape_without_ones(&array->shape);
    const Shape wanted = shape_without_ones(&plane->array.shape);
    return shape_equal(&held, &wanted);
}

static Status check_type(DType dtype, Part part, const Plane *plane)
{
    const bool is_operand = part <= PART_B;
    const bool takes_bits = is_operand && plane->narrowed && plane->precision == PRECISION_BF16;
    if (dtype == DTYPE_FLOAT32 || (is_operand && dtype == DTYPE_FLOAT16) ||
        (takes_bits && dtype == DTYPE_UINT16))
        return STATUS_OK;
    return FAIL(STATUS_INVALID, "%s is kept as %s, but must be %s; convert it before keeping it",
                part_names[part], dtype_name(dtype), is_operand ? "float32 or float16" : "float32");
}

static Status check_data(const offload_gemm *gemm, Part part, const offload_data *data)
{
    const char *name = part_names[part];
    const Plane *plane = &gemm->kept.problem.planes[part];
    if (!data->kept)
        return FAIL(STATUS_INVALID, "%s is a file, which only formulas read; use offload_data_keep",
                    name);
    if (data->device != gemm->device)
        return FAIL(STATUS_INVALID,
                    "%s is kept on another device; read it, and keep it on this one", name);
    if (!has_shape(&data->array, plane))
        return FAIL(STATUS_INVALID, "%s has the shape %s, but the product was prepared for %s",
                    name, shape_text(&data->array.shape).text,
                    shape_text(&plane->array.shape).text);
    return check_type(data->array.dtype, part, plane);
}

static Status check_elements(const offload_gemm *gemm, Part part, const offload_argument *given)
{
    if (!given->elements || ((uintptr_t)given->elements & gemm->alignment[part]))
        return FAIL(STATUS_INVALID, "the matrix %s is %s", part_names[part],
                    given->elements ? "not aligned to its elements" : "NULL");
    if (part == PART_C && given->swapped)
        return FAIL(STATUS_INVALID, "c is swapped; only an input can be");
    return STATUS_OK;
}

static Status bind(const offload_gemm *gemm, const offload_argument given[PART_COUNT],
                   Argument arguments[PART_COUNT])
{
    for (Part part = 0; part < PART_COUNT; part++) {
        const offload_data *data = given[part].data;
        if (!gemm->alignment[part])
            continue;
        TRY(data ? check_data(gemm, part, data) : check_elements(gemm, part, &given[part]));
        if (data && part != PART_C && data == given[PART_C].data)
            return FAIL(STATUS_INVALID, "the result is also %s; keep a second array for it",
                        part_names[part]);
        arguments[part] = data
                              ? (Argument){.kept = data->kept}
                              : (Argument){NULL, (void *)given[part].elements, given[part].swapped};
    }
    return STATUS_OK;
}

static Status run(offload_gemm *gemm, const offload_argument given[PART_COUNT])
{
    Argument arguments[PART_COUNT] = {0};
    TRY(bind(gemm, given, arguments));
    TRY(device_handle_enter(gemm->device));
    RunCounters counters = {0};
    const Status status = kept_product_run(&gemm->kept, arguments, &counters);
    gemm->counters = public_counters(&counters, 1);
    return device_handle_leave(gemm->device, status);
}

offload_status offload_gemm_run(offload_gemm *gemm, const void *a, const void *b, const float *bias,
                                float *c)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(gemm);
    offload_argument given[PART_COUNT] = {{.elements = a}, {.elements = b}, {.elements = bias}};
    float *const written = c;
    given[PART_C].elements = written;
    return public_status(run(gemm, given));
}

offload_status offload_gemm_run_with(offload_gemm *gemm, const offload_argument *a,
                                     const offload_argument *b, const offload_argument *bias,
                                     const offload_argument *c)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(gemm);
    const offload_argument none = {0};
    const offload_argument given[PART_COUNT] = {a ? *a : none, b ? *b : none, bias ? *bias : none,
                                                c ? *c : none};
    return public_status(run(gemm, given));
}

const offload_gemm_info *offload_gemm_describe(const offload_gemm *gemm)
{
    return gemm ? &gemm->info : NULL;
}

const offload_counters *offload_gemm_counters(const offload_gemm *gemm)
{
    return gemm ? &gemm->counters : NULL;
}
