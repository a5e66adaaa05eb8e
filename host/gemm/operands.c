#include "gemm/operands.h"

#include "io/crc_check.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

const char *const size_names[AXIS_COUNT] = {"m", "n", "k"};

static const Tensor *file_array(const Operands *operands, Part part)
{
    return &operands->files[part]->file.array;
}

static bool is_vector(const Operands *operands, Part part)
{
    return operands->files[part] && file_array(operands, part)->shape.rank == 1;
}

/* A vector becomes a row, or a column. */
static Tensor matrix_of(const Tensor *array, bool column)
{
    Tensor matrix = *array;
    if (array->shape.rank < 2) {
        const uint64_t length = shape_size(&array->shape);
        matrix.shape = (Shape){2, {column ? length : 1, column ? 1 : length}};
        tensor_set_dense(&matrix, false);
    }
    return matrix;
}

static Status open_file(const GemmSettings *settings, Part part, Poll poll, InputFile **file)
{
    const ArrayFileSpec *given = &settings->operands[part].file;
    TRY(input_file_create(given, FILE_OPENED, poll, file));
    const Tensor *array = &(*file)->file.array;
    if (dtype_is_complex(array->dtype) && settings->precision < GEMM_COMPLEX64)
        return FAIL(STATUS_INVALID,
                    "%s is %s, and the precision %s takes real numbers; leave the precision out, "
                    "or make it \"complex64\" or \"complex128\"",
                    given->path, dtype_name(array->dtype),
                    gemm_precision_names[settings->precision]);
    if (array->shape.rank > 2 || (array->shape.rank == 0 && part != PART_BIAS))
        return FAIL(STATUS_INVALID, "%s has shape %s; reshape it to a matrix or a vector",
                    given->path, shape_text(&array->shape).text);
    return STATUS_OK;
}

/* As NumPy promotes the files' types with float32, which a random operand counts as. But two
 * operands of whole numbers take float64, whose sums stay exact far longer. */
static GemmPrecision precision_of_files(const Operands *operands)
{
    bool is_complex = false, is_double = false, are_whole = true;
    for (Part part = 0; part < PART_C; part++) {
        const DType dtype =
            operands->files[part] ? file_array(operands, part)->dtype : DTYPE_FLOAT32;
        const bool is_whole = dtype == DTYPE_BOOL || dtype_is_integer(dtype);
        is_complex |= dtype_is_complex(dtype);
        is_double |= dtype_part_size(dtype) > (is_whole ? 2U : 4U);
        are_whole &= is_whole || part == PART_BIAS;
    }
    if (is_complex)
        return is_double || are_whole ? GEMM_COMPLEX128 : GEMM_COMPLEX64;
    return is_double || are_whole ? PRECISION_FP64 : PRECISION_FP32;
}

static Status take_number(const GemmTask *task, const RealSetting *setting, double *value)
{
    const double size = fabs(*value = setting->value);
    if (task_precision(task, PART_C) == PRECISION_FP64)
        return STATUS_OK;
    if (size > FLT_MAX || (size != 0 && size < FLT_MIN))
        return status_at(
            FAIL(STATUS_INVALID, size > 1 ? "this overflows float32; make it smaller"
                                          : "this underflows float32; make it larger, or 0"),
            &setting->place);
    *value = (float)*value;
    return STATUS_OK;
}

/* Gives A's or B's k, and its other size. A file in Fortran order is its own transpose in C order.
 */
static void take_factor(Operands *operands, Part part, uint64_t *outer, uint64_t *inner)
{
    Tensor *matrix = &operands->task.matrices[part];
    bool *transposed = &operands->task.transposes[part];
    *matrix = matrix_of(file_array(operands, part), part == PART_B);
    *transposed &= !is_vector(operands, part);
    if (matrix->strides[1] != (int64_t)dtype_size(matrix->dtype)) {
        matrix->shape = (Shape){2, {matrix->shape.dims[1], matrix->shape.dims[0]}};
        tensor_set_dense(matrix, false);
        *transposed = !*transposed;
    }
    const bool k_across = (part == PART_A) != *transposed;
    *inner = matrix->shape.dims[k_across];
    *outer = matrix->shape.dims[!k_across];
}

static Status refuse_shapes(const GemmSettings *settings, const Operands *operands,
                            const uint64_t inner[2])
{
    return FAIL(STATUS_INVALID,
                "cannot multiply a%s, of shape %s, by b%s, of shape %s: the first has %" PRIu64
                " columns and the second %" PRIu64 " rows; check the files, transpose_a and "
                "transpose_b",
                settings->transposes[PART_A] ? " transposed" : "",
                shape_text(&file_array(operands, PART_A)->shape).text,
                settings->transposes[PART_B] ? " transposed" : "",
                shape_text(&file_array(operands, PART_B)->shape).text, inner[PART_A],
                inner[PART_B]);
}

static Status check_size(const GemmSettings *settings, const Operands *operands, Part part,
                         int axis, uint64_t size)
{
    if (!settings->sizes[axis].given || settings->sizes[axis].value == size)
        return STATUS_OK;
    return status_at(
        FAIL(STATUS_INVALID,
             "%s is %" PRIu64 ", but %s, of shape %s, makes it %" PRIu64 "; leave %s out",
             size_names[axis], settings->sizes[axis].value, part_names[part],
             shape_text(&file_array(operands, part)->shape).text, size, size_names[axis]),
        &settings->sizes[axis].place);
}

static Status find_sizes(const GemmSettings *settings, Operands *operands)
{
    uint64_t *size = operands->task.size, inner[2] = {0};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        size[axis] = settings->sizes[axis].value;
    for (Part part = PART_A; part <= PART_B; part++) {
        const int axis = part == PART_A ? AXIS_M : AXIS_N;
        if (!operands->files[part])
            continue;
        take_factor(operands, part, &size[axis], &inner[part]);
        size[AXIS_K] = inner[part];
        TRY(check_size(settings, operands, part, axis, size[axis]));
        TRY(check_size(settings, operands, part, AXIS_K, inner[part]));
    }
    if (operands->files[PART_A] && operands->files[PART_B] && inner[PART_A] != inner[PART_B])
        return status_at(refuse_shapes(settings, operands, inner),
                         &settings->operands[PART_B].place);
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const Shape shape = {2, {size[axis], size[(axis + 1) % AXIS_COUNT]}};
        if (!shape_is_within_limit(&shape))
            return FAIL(STATUS_INVALID, "a matrix can have at most 2^54 elements, not %s",
                        shape_text(&shape).text);
    }
    return STATUS_OK;
}

static Tensor generated(const GemmSettings *settings, const GemmTask *task, Part part)
{
    const Shape shape = task_shape(task, part);
    Tensor matrix = tensor_in_memory(task_dtype(task, PART_C), &shape, NULL);
    matrix.kind = STORAGE_RANDOM;
    matrix.stream = philox_stream(settings->seed, part_names[part], 1, 1);
    return matrix;
}

static Status take_bias(const GemmSettings *settings, Operands *operands)
{
    GemmTask *task = &operands->task;
    if (settings->bias_is_number) {
        TRY(take_number(task, &settings->bias, &operands->bias_number));
        const bool is_double = task_precision(task, PART_BIAS) == PRECISION_FP64;
        operands->single_bias_number = is_double ? 0 : (float)operands->bias_number;
        task->matrices[PART_BIAS] = tensor_in_memory(
            is_double ? DTYPE_FLOAT64 : DTYPE_FLOAT32, &(Shape){2, {1, 1}},
            is_double ? (void *)&operands->bias_number : &operands->single_bias_number);
        return STATUS_OK;
    }
    const Tensor *array = file_array(operands, PART_BIAS);
    Shape both;
    if (!shape_broadcast(&array->shape, &operands->shape, &both) ||
        !shape_equal(&both, &operands->shape))
        return FAIL(STATUS_INVALID,
                    "the bias, of shape %s, does not broadcast to the product, of shape %s; save "
                    "it with shape (n,), (m, 1) or (m, n)",
                    shape_text(&array->shape).text, shape_text(&operands->shape).text);
    task->matrices[PART_BIAS] = matrix_of(array, is_vector(operands, PART_B));
    return STATUS_OK;
}

Status operands_open(const GemmSettings *settings, Poll poll, Operands *operands)
{
    for (Part part = 0; part < PART_C; part++) {
        if (settings->operands[part].file.path)
            TRY(status_at(open_file(settings, part, poll, &operands->files[part]),
                          &settings->operands[part].place));
    }
    GemmTask *task = &operands->task;
    *task = (GemmTask){.transposes = {settings->transposes[PART_A], settings->transposes[PART_B]},
                       .precision = settings->precision < GEMM_PRECISION_COUNT
                                        ? settings->precision
                                        : precision_of_files(operands),
                       .activation = settings->activation,
                       .negative_slope = settings->negative_slope,
                       .has_bias = settings->bias_is_number || operands->files[PART_BIAS],
                       .block = settings->block};
    TRY(status_at(task_check_activation(task), &settings->activation_place));
    TRY(status_at(task_check_block(task), &settings->block_place));
    double alpha, beta;
    TRY(take_number(task, &settings->alpha, &alpha));
    TRY(take_number(task, &settings->beta, &beta));
    task->alpha = alpha;
    task->beta = beta;
    TRY(status_at(find_sizes(settings, operands), &settings->place));
    for (Part part = PART_A; part <= PART_B; part++) {
        if (!operands->files[part])
            task->matrices[part] = generated(settings, task, part);
        if (!is_vector(operands, part))
            operands->shape.dims[operands->shape.rank++] =
                task->size[part == PART_A ? AXIS_M : AXIS_N];
    }
    const Shape shape = task_shape(task, PART_C);
    task->matrices[PART_C] = tensor_in_memory(task_dtype(task, PART_C), &shape, NULL);
    return task->has_bias
               ? status_at(take_bias(settings, operands), &settings->operands[PART_BIAS].place)
               : STATUS_OK;
}

void operands_free(Operands *operands)
{
    for (Part part = 0; part < PART_C; part++)
        input_file_release(&operands->files[part]);
}

Status operands_verify(const Operands *operands, Poll poll)
{
    for (Part part = 0; part < PART_C; part++) {
        InputFile *file = operands->files[part];
        if (!file)
            continue;
        TRY(input_file_verify(file));
        TRY(crc_check_finish(file->file.array.crc_check, STATUS_FAILED, poll));
    }
    return STATUS_OK;
}
