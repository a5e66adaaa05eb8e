#include "gemm/operands.h"

#include "io/crc_check.h"

#include <inttypes.h>

const char *const operand_names[PART_C] = {"a", "b", "bias"};
const char *const size_names[AXIS_COUNT] = {"m", "n", "k"};

/* A vector becomes a row, or a column. */
static Plane plane_of(const Tensor *array, bool column, Precision precision)
{
    Plane plane = {.array = *array, .precision = precision};
    if (array->shape.rank < 2) {
        const uint64_t length = shape_size(&array->shape);
        plane.array.shape = (Shape){2, {column ? length : 1, column ? 1 : length}};
        tensor_set_dense(&plane.array, false);
    }
    return plane;
}

static Status open_file(const OperandSettings *given, Part part, Poll poll, InputFile **file)
{
    TRY(input_file_create(&given->file, FILE_OPENED, poll, file));
    const Tensor *array = &(*file)->file.array;
    if (dtype_is_complex(array->dtype))
        return FAIL(STATUS_INVALID,
                    "%s is %s, and a product takes real numbers; save its real and imaginary "
                    "parts as two files",
                    given->file.path, dtype_name(array->dtype));
    if (array->shape.rank > 2 || (array->shape.rank == 0 && part != PART_BIAS))
        return FAIL(STATUS_INVALID, "%s has shape %s; reshape it to a matrix or a vector",
                    given->file.path, shape_text(&array->shape).text);
    return STATUS_OK;
}

static const Shape *file_shape(const Operands *operands, Part part)
{
    return &operands->files[part]->file.array.shape;
}

static bool is_vector(const Operands *operands, Part part)
{
    return operands->files[part] && file_shape(operands, part)->rank == 1;
}

static bool *transposes(Problem *problem, Part part)
{
    return part == PART_A ? &problem->form.transpose_a : &problem->form.transpose_b;
}

/* Gives A's or B's k, and its other size. A file in Fortran order is its own transpose in C order.
 */
static void take_factor(Operands *operands, Part part, uint64_t *outer, uint64_t *inner)
{
    Problem *problem = &operands->problem;
    Plane *plane = &problem->planes[part];
    bool *transposed = transposes(problem, part);
    *plane = plane_of(&operands->files[part]->file.array, part == PART_B, problem->form.precision);
    *transposed &= !is_vector(operands, part);
    if (plane->array.strides[1] != (int64_t)dtype_size(plane->array.dtype)) {
        plane_transpose(plane);
        *transposed = !*transposed;
    }
    const bool k_across = (part == PART_A) != *transposed;
    *inner = k_across ? plane_columns(plane) : plane_rows(plane);
    *outer = k_across ? plane_rows(plane) : plane_columns(plane);
}

static Status refuse_shapes(const GemmSettings *settings, const Operands *operands,
                            const uint64_t inner[2])
{
    return FAIL(STATUS_INVALID,
                "cannot multiply a%s, of shape %s, by b%s, of shape %s: the first has %" PRIu64
                " columns and the second %" PRIu64 " rows; check the files, transpose_a and "
                "transpose_b",
                settings->transpose_a ? " transposed" : "",
                shape_text(file_shape(operands, PART_A)).text,
                settings->transpose_b ? " transposed" : "",
                shape_text(file_shape(operands, PART_B)).text, inner[PART_A], inner[PART_B]);
}

static Status check_size(const GemmSettings *settings, const Operands *operands, Part part,
                         int axis, uint64_t size)
{
    if (!settings->sizes[axis].given || settings->sizes[axis].value == size)
        return STATUS_OK;
    return status_at(FAIL(STATUS_INVALID,
                          "%s is %" PRIu64 ", but %s, of shape %s, makes it %" PRIu64
                          "; leave %s out",
                          size_names[axis], settings->sizes[axis].value, operand_names[part],
                          shape_text(file_shape(operands, part)).text, size, size_names[axis]),
                     &settings->sizes[axis].place);
}

static Status find_sizes(const GemmSettings *settings, Operands *operands)
{
    uint64_t size[AXIS_COUNT], inner[2] = {0};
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
    GemmForm *form = &operands->problem.form;
    form->m = size[AXIS_M];
    form->n = size[AXIS_N];
    form->k = size[AXIS_K];
    return STATUS_OK;
}

static void generate(const GemmSettings *settings, Problem *problem, Part part)
{
    const Box whole = {.size = {problem->form.m, problem->form.n, problem->form.k}};
    const Rectangle area = problem_area(problem, part, &whole);
    Tensor array = {.kind = STORAGE_RANDOM,
                    .dtype = DTYPE_FLOAT32,
                    .shape = {2, {area.rows, area.columns}},
                    .stream = philox_stream(settings->seed, operand_names[part], 1, 1)};
    tensor_set_dense(&array, false);
    problem->planes[part] = (Plane){.array = array, .precision = settings->precision};
}

static Status take_bias(Operands *operands)
{
    const Tensor *array = &operands->files[PART_BIAS]->file.array;
    Shape both;
    if (!shape_broadcast(&array->shape, &operands->shape, &both) ||
        !shape_equal(&both, &operands->shape))
        return FAIL(STATUS_INVALID,
                    "the bias, of shape %s, does not broadcast to the product, of shape %s; save "
                    "it with shape (n,), (m, 1) or (m, n)",
                    shape_text(&array->shape).text, shape_text(&operands->shape).text);
    problem_set_bias(&operands->problem,
                     plane_of(array, is_vector(operands, PART_B), PRECISION_FP32));
    return STATUS_OK;
}

Status operands_open(const GemmSettings *settings, Poll poll, Operands *operands)
{
    Problem *problem = &operands->problem;
    *problem = (Problem){.form = {.transpose_a = settings->transpose_a,
                                  .transpose_b = settings->transpose_b,
                                  .precision = settings->precision,
                                  .activation = settings->activation,
                                  .block = settings->block},
                         .alpha = settings->alpha,
                         .beta = settings->beta,
                         .discards_c = true};
    for (Part part = 0; part < PART_C; part++) {
        const OperandSettings *given = &settings->operands[part];
        if (given->file.path)
            TRY(status_at(open_file(given, part, poll, &operands->files[part]), &given->place));
    }
    TRY(status_at(find_sizes(settings, operands), &settings->place));
    for (Part part = PART_A; part <= PART_B; part++) {
        if (!operands->files[part])
            generate(settings, problem, part);
        if (!is_vector(operands, part))
            operands->shape.dims[operands->shape.rank++] =
                part == PART_A ? problem->form.m : problem->form.n;
    }
    problem->planes[PART_C] =
        plane_in_memory(problem->form.m, problem->form.n, PRECISION_FP32, NULL);

    const OperandSettings *bias = &settings->operands[PART_BIAS];
    operands->bias_number = bias->number;
    if (bias->is_number)
        problem_set_bias(problem, plane_in_memory(1, 1, PRECISION_FP32, &operands->bias_number));
    return bias->file.path ? status_at(take_bias(operands), &bias->place) : STATUS_OK;
}

void operands_free_room(Operands *operands)
{
    for (Part part = 0; part < PART_COUNT; part++) {
        pages_free(operands->held[part], operands->held_bytes[part]);
        operands->held[part] = NULL;
    }
}

void operands_free(Operands *operands)
{
    operands_free_room(operands);
    for (Part part = 0; part < PART_C; part++)
        input_file_release(&operands->files[part]);
}

/* An empty product reads nothing. */
static uint64_t bytes_of(const Problem *problem, Part part)
{
    const Plane *plane = &problem->planes[part];
    if (!problem_has(problem, part) || !problem->form.m || !problem->form.n)
        return 0;
    return plane_rows(plane) * plane_columns(plane) * precision_size(plane->precision);
}

uint64_t operands_bytes(const Operands *operands)
{
    uint64_t bytes = 0;
    for (Part part = 0; part < PART_COUNT; part++)
        bytes += bytes_of(&operands->problem, part);
    return bytes;
}

Status operands_make_room(Operands *operands, Problem *in_memory)
{
    *in_memory = operands->problem;
    in_memory->discards_c = false;
    for (Part part = 0; part < PART_COUNT; part++) {
        Plane *plane = &in_memory->planes[part];
        const uint64_t bytes = operands->held_bytes[part] = bytes_of(in_memory, part);
        if (bytes && !(operands->held[part] = pages_allocate(bytes)))
            return FAIL(STATUS_FAILED, "out of memory for the matrices; lower --memory");
        *plane = plane_in_memory(plane_rows(plane), plane_columns(plane), plane->precision,
                                 operands->held[part]);
    }
    return STATUS_OK;
}

Status operands_load(const Operands *operands, Loader *loader)
{
    for (Part part = 0; part < PART_C; part++) {
        const Plane *plane = &operands->problem.planes[part];
        if (operands->held[part])
            TRY(plane_load(
                loader, plane, (Rectangle){0, 0, plane_rows(plane), plane_columns(plane)},
                operands->held[part], plane_columns(plane) * precision_size(plane->precision)));
    }
    return STATUS_OK;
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
