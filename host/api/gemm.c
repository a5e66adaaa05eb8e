/* Matrix products on the caller's arrays, and on kept ones. */
#include "api/handles.h"

#include "gemm/task.h"
#include "io/chunked.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)OFFLOAD_FP64 == (int)PRECISION_FP64 &&
                   (int)OFFLOAD_COMPLEX_FP64 == (int)GEMM_COMPLEX128 &&
                   (int)OFFLOAD_ACTIVATION_LEAKY_RELU == (int)ACTIVATION_LEAKY_RELU,
               "precisions and activations are converted by a cast");

/* Of the form, before it had wide factors, and before it had a slope. */
#define FIRST_FORM_SIZE offsetof(offload_gemm_form, wide_alpha)
#define SECOND_FORM_SIZE offsetof(offload_gemm_form, negative_slope)

struct offload_gemm {
    PreparedGemm prepared;
    offload_device *device;
    /* The low bits that each array's address must not have; 0 if it is not read or written. */
    uintptr_t alignment[PART_COUNT];
    offload_counters counters;
    offload_gemm_info info;
    GemmTask task; /* as the caller's own arrays lie */
    DType prepared_dtypes[PART_COUNT];
    IndexMap prepared_chunks[PART_COUNT];
};

static Status check_form(const offload_gemm_form *form)
{
    const int64_t sizes[AXIS_COUNT] = {form->m, form->n, form->k};
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const Shape shape = {2, {(uint64_t)sizes[axis], (uint64_t)sizes[(axis + 1) % AXIS_COUNT]}};
        if (sizes[axis] < 0 || !shape_is_within_limit(&shape))
            return FAIL(STATUS_INVALID,
                        "m, n and k must not be negative, nor give a matrix over 2^54 elements");
    }
    if ((unsigned)form->precision >= GEMM_PRECISION_COUNT)
        return FAIL(STATUS_INVALID, "%d is not an offload_precision", (int)form->precision);
    if ((unsigned)form->activation >= ACTIVATION_COUNT)
        return FAIL(STATUS_INVALID, "%d is not an offload_activation", (int)form->activation);
    if (form->activation == OFFLOAD_ACTIVATION_LEAKY_RELU && !isfinite((float)form->negative_slope))
        return FAIL(STATUS_INVALID, "negative_slope must be a number that float32 can hold");
    if ((unsigned)form->bias > OFFLOAD_BIAS_MATRIX)
        return FAIL(STATUS_INVALID, "%d is not an offload_bias", (int)form->bias);
    if ((form->wide_alpha || form->wide_beta) && form->precision < OFFLOAD_FP64)
        return FAIL(STATUS_INVALID, "wide_alpha and wide_beta are for float64 and complex "
                                    "products; set alpha and beta instead");
    return STATUS_OK;
}

static Status set_stride(Tensor *matrix, Part part, int64_t stride)
{
    if (!stride)
        return STATUS_OK;
    if (stride < matrix->strides[0] || stride % (int64_t)dtype_part_size(matrix->dtype) ||
        matrix->shape.dims[0] > (uint64_t)(INT64_MAX / stride))
        return FAIL(STATUS_INVALID,
                    "%s_stride is %lld bytes; it must be a whole number of elements, and at least "
                    "a row's %lld",
                    part_names[part], (long long)stride, (long long)matrix->strides[0]);
    matrix->strides[0] = stride;
    return STATUS_OK;
}

static double _Complex factor_of(const offload_gemm_form *form, const double *wide, float narrow)
{
    return wide ? CMPLX(wide[0], form->precision >= OFFLOAD_COMPLEX_FP32 ? wide[1] : 0) : narrow;
}

static Status make_task(const offload_gemm_form *form, GemmTask *task)
{
    *task =
        (GemmTask){.size = {(uint64_t)form->m, (uint64_t)form->n, (uint64_t)form->k},
                   .transposes = {form->transpose_a, form->transpose_b},
                   .precision = (GemmPrecision)form->precision,
                   .activation = (Activation)form->activation,
                   .negative_slope = form->negative_slope,
                   .alpha = factor_of(form, form->wide_alpha, form->alpha),
                   .beta = factor_of(form, form->wide_beta, form->beta),
                   .has_bias = form->bias != OFFLOAD_BIAS_NONE,
                   .block = form->block && strcmp(form->block, "auto") != 0 ? form->block : NULL,
                   .constant_b = form->constant_b};
    const int64_t strides[] = {form->a_stride, form->b_stride, form->bias_stride, form->c_stride};
    for (Part part = 0; part < PART_COUNT; part++) {
        Shape shape = task_shape(task, part);
        if (part == PART_BIAS && form->bias != OFFLOAD_BIAS_MATRIX)
            shape = (Shape){2,
                            {form->bias == OFFLOAD_BIAS_COLUMN ? shape.dims[0] : 1,
                             form->bias == OFFLOAD_BIAS_ROW ? shape.dims[1] : 1}};
        Tensor *matrix = &task->matrices[part];
        *matrix = tensor_in_memory(task_dtype(task, form->narrowed ? part : PART_C), &shape, NULL);
        matrix->path = part_names[part];
        TRY(set_stride(matrix, part, strides[part]));
    }
    TRY(task_check_activation(task));
    return task_check_block(task);
}

/* Leaves it as it was, if it fails. */
static Status prepare_for(offload_gemm *gemm, const GemmTask *task)
{
    SCOPED(gemm_free) PreparedGemm made = {0};
    TRY(gemm_prepare(&made, gemm->device->executor, task));
    const PreparedGemm old = gemm->prepared;
    gemm->prepared = made;
    made = old;
    for (Part part = 0; part < PART_COUNT; part++) {
        gemm->prepared_dtypes[part] = task->matrices[part].dtype;
        gemm->prepared_chunks[part] = tensor_chunk(&task->matrices[part]);
    }
    return STATUS_OK;
}

static Status prepare(offload_gemm *gemm, offload_device *device, const offload_gemm_form *given)
{
    if (given->size != sizeof *given && given->size != FIRST_FORM_SIZE &&
        given->size != SECOND_FORM_SIZE)
        return FAIL(STATUS_INVALID, given->size > sizeof *given
                                        ? "the form comes from a newer offload.h than this library"
                                        : "the form has no size; start from offload_gemm_form_of");
    offload_gemm_form form = {0};
    memcpy(&form, given, given->size);
    TRY(check_form(&form));
    TRY(make_task(&form, &gemm->task));
    gemm->device = device_handle_hold(device);
    TRY(device_handle_enter(device));
    TRY(device_handle_leave(device, prepare_for(gemm, &gemm->task)));
    for (Part part = 0; part < PART_COUNT; part++) {
        if (task_touches(&gemm->task, part))
            gemm->alignment[part] = dtype_part_size(gemm->task.matrices[part].dtype) - 1;
    }
    const PreparedGemm *prepared = &gemm->prepared;
    gemm->info =
        (offload_gemm_info){prepared->plan.block, prepared->padding, prepared->plan.native};
    gemm->counters.passes = 1;
    return STATUS_OK;
}

offload_status offload_gemm_prepare(offload_device *device, const offload_gemm_form *form,
                                    offload_gemm **gemm)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(gemm);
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
        gemm_free(&gemm->prepared);
    device_handle_release(gemm->device);
    free(gemm);
}

/* Whether a product that is not fused holds all the values of a type, as NumPy sees it. */
static bool widens(DType from, DType to)
{
    const size_t size = dtype_part_size(from) * (dtype_is_integer(from) ? 2 : 1);
    return (dtype_is_complex(to) || !dtype_is_complex(from)) &&
           (dtype_part_size(to) == sizeof(double) || size <= sizeof(float));
}

static Status check_type(const GemmTask *task, Part part, DType dtype)
{
    const DType wanted = task_dtype(task, PART_C);
    const bool fused = task_is_fused(task), is_operand = part <= PART_B;
    const bool takes_bits = task->matrices[part].dtype == DTYPE_BFLOAT16;
    if (dtype == wanted || (takes_bits && dtype == DTYPE_UINT16) ||
        (fused ? is_operand && dtype == DTYPE_FLOAT16 : part != PART_C && widens(dtype, wanted)))
        return STATUS_OK;
    return FAIL(STATUS_INVALID, "%s is kept as %s, but must be %s%s; convert it before keeping it",
                part_names[part], dtype_name(dtype), dtype_name(wanted),
                fused ? (is_operand ? " or float16" : "") : (part != PART_C ? " or narrower" : ""));
}

/* The product converts it as it reads it. */
static Status bind_file(const offload_gemm *gemm, Part part, const Tensor *file, Tensor *matrix)
{
    const Shape *shape = &gemm->task.matrices[part].shape;
    if (!shape_equal(&file->shape, shape))
        return FAIL(STATUS_INVALID, "%s has the shape %s; it must be %s", part_names[part],
                    shape_text(&file->shape).text, shape_text(shape).text);
    if (dtype_is_complex(file->dtype) && !task_is_complex(&gemm->task))
        return FAIL(STATUS_INVALID,
                    "%s is complex, and the precision is real; use complex64 or "
                    "complex128",
                    part_names[part]);
    *matrix = *file;
    return STATUS_OK;
}

static Status bind_data(const offload_gemm *gemm, Part part, const offload_data *data,
                        Tensor *matrix)
{
    if (!data->kept && part != PART_C)
        return bind_file(gemm, part, &data->array, matrix);
    const Tensor *own = &gemm->task.matrices[part];
    TRY(data_as_matrix(data, gemm->device, part_names[part], &own->shape, matrix));
    TRY(check_type(&gemm->task, part, matrix->dtype));
    if (matrix->dtype == DTYPE_UINT16 && own->dtype == DTYPE_BFLOAT16)
        matrix->dtype = own->dtype;
    return STATUS_OK;
}

static Status bind_elements(const offload_gemm *gemm, Part part, const offload_argument *given,
                            Tensor *matrix)
{
    if (!given->elements || ((uintptr_t)given->elements & gemm->alignment[part]))
        return FAIL(STATUS_INVALID, "the matrix %s is %s", part_names[part],
                    given->elements ? "not aligned to its elements" : "NULL");
    if (part == PART_C && given->swapped)
        return FAIL(STATUS_INVALID, "c is swapped; only an input can be");
    *matrix = gemm->task.matrices[part];
    matrix->data = (void *)given->elements;
    matrix->swapped = given->swapped;
    return STATUS_OK;
}

static Status bind(offload_gemm *gemm, const offload_argument given[PART_COUNT])
{
    Tensor *matrices = gemm->prepared.matrices;
    bool has_new_types = false, has_new_chunks = false;
    for (Part part = 0; part < PART_COUNT; part++) {
        const offload_data *data = given[part].data;
        if (!gemm->alignment[part])
            continue;
        TRY(data ? bind_data(gemm, part, data, &matrices[part])
                 : bind_elements(gemm, part, &given[part], &matrices[part]));
        if (data && part != PART_C && data == given[PART_C].data)
            return FAIL(STATUS_INVALID, "the result is also %s; keep a second array for it",
                        part_names[part]);
        has_new_types |= matrices[part].dtype != gemm->prepared_dtypes[part];
        if (matrices[part].kind == STORAGE_CHUNKED || gemm->prepared_chunks[part].shape.rank) {
            const IndexMap chunk = tensor_chunk(&matrices[part]);
            has_new_chunks |= !index_map_equal(&chunk, &gemm->prepared_chunks[part]);
        }
    }
    if (!has_new_chunks && (!has_new_types || task_is_fused(&gemm->task)))
        return STATUS_OK;
    GemmTask task = gemm->task;
    memcpy(task.matrices, matrices, sizeof task.matrices);
    return prepare_for(gemm, &task);
}

static Status multiply(offload_gemm *gemm, const offload_argument given[PART_COUNT],
                       RunCounters *counters)
{
    TRY(bind(gemm, given));
    for (Part part = 0; part < PART_C; part++) {
        if (gemm->alignment[part])
            TRY(data_begin_reading(given[part].data));
    }
    TRY(gemm_run(&gemm->prepared, counters));
    for (Part part = 0; part < PART_C; part++) {
        if (gemm->alignment[part])
            TRY(data_end_reading(given[part].data, device_handle_poll(gemm->device)));
    }
    return STATUS_OK;
}

static Status run(offload_gemm *gemm, const offload_argument given[PART_COUNT])
{
    TRY(device_handle_enter(gemm->device));
    RunCounters counters = {0};
    const Status status = multiply(gemm, given, &counters);
    gemm->counters = public_counters(&counters, 1);
    return device_handle_leave(gemm->device, status);
}

offload_status offload_gemm_run(offload_gemm *gemm, const void *a, const void *b, const void *bias,
                                void *c)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(gemm);
    const offload_argument given[PART_COUNT] = {
        {.elements = a}, {.elements = b}, {.elements = bias}, {.elements = c}};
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
