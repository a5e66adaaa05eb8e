#include "mlp/rows.h"

#include "common/narrow.h"
#include "io/number_text.h"
#include "runtime/gather.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { PIECE_BYTES = 32 * KIB, PIECE_FLOATS = 1024 };

Rows rows_of(const Tensor *array, bool single)
{
    const Shape *shape = &array->shape;
    const bool whole = single || shape->rank == 0;
    Rows rows = {.array = *array,
                 .count = whole ? 1 : shape->dims[0],
                 .width = shape_extent(shape, shape_all_axes(shape) & (whole ? ~0U : ~1U)),
                 .contiguous = true};
    int64_t stride = (int64_t)dtype_size(array->dtype);
    for (int axis = shape->rank; axis-- > 0; stride *= (int64_t)shape->dims[axis])
        rows.contiguous &= shape->dims[axis] == 1 || array->strides[axis] == stride;
    return rows;
}

Status rows_refuse_complex(const Tensor *array, const char *name)
{
    if (dtype_is_complex(array->dtype))
        return FAIL(STATUS_INVALID, "%s is complex; give its real and imaginary parts as columns",
                    name);
    return STATUS_OK;
}

Status rows_to_predict(const Tensor *array, uint64_t inputs, const char *name, Rows *rows,
                       bool *single)
{
    TRY(rows_refuse_complex(array, name));
    *rows = rows_of(array, false);
    *single = rows->width != inputs || array->shape.rank == 0;
    if (*single)
        *rows = rows_of(array, true);
    if (rows->width != inputs)
        return FAIL(STATUS_INVALID,
                    "%s has the shape %s, but the network takes %" PRIu64
                    " inputs; give one sample of that size, or a row of it for each",
                    name, shape_text(&array->shape).text, inputs);
    return STATUS_OK;
}

/* `from` may have any alignment. */
#define WIDEN(Type)                                                                                \
    for (size_t i = 0; i < count; i++) {                                                           \
        Type value;                                                                                \
        memcpy(&value, from + i * sizeof value, sizeof value);                                     \
        to[i] = (float)value * factor;                                                             \
    }                                                                                              \
    break

static inline __attribute__((always_inline)) void
widen_of(DType dtype, float *restrict to, const char *restrict from, size_t count, float factor)
{
    switch (dtype) {
    case DTYPE_INT8: WIDEN(int8_t);
    case DTYPE_INT16: WIDEN(int16_t);
    case DTYPE_INT32: WIDEN(int32_t);
    case DTYPE_INT64: WIDEN(int64_t);
    case DTYPE_UINT8: WIDEN(uint8_t);
    case DTYPE_UINT16: WIDEN(uint16_t);
    case DTYPE_UINT32: WIDEN(uint32_t);
    case DTYPE_UINT64: WIDEN(uint64_t);
    case DTYPE_FLOAT32: WIDEN(float);
    case DTYPE_FLOAT64: WIDEN(double);
    case DTYPE_BOOL:
        for (size_t i = 0; i < count; i++)
            to[i] = (float)(from[i] != 0) * factor;
        break;
    default:
        for (size_t i = 0; i < count; i++) {
            uint16_t half;
            memcpy(&half, from + i * sizeof half, sizeof half);
            to[i] = widen_fp16(half) * factor;
        }
    }
}

#if defined __x86_64__
__attribute__((target("avx2"))) static void widen_avx2(DType dtype, float *to, const char *from,
                                                       size_t count, float factor)
{
    widen_of(dtype, to, from, count, factor);
}
#endif

static void widen(DType dtype, float *to, const char *from, size_t count, float factor)
{
#if defined __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        widen_avx2(dtype, to, from, count, factor);
        return;
    }
#endif
    widen_of(dtype, to, from, count, factor);
}

/* Elements that lie side by side, from `offset` bytes into the array. */
static Status copy_run(const Tensor *array, uint64_t offset, uint64_t count, char *to)
{
    const size_t size = dtype_size(array->dtype);
    TRY(tensor_read(array, (int64_t)offset, to, count * size));
    for (uint64_t i = 0; array->swapped && i < count; i++)
        swap_bytes(to + i * size, size);
    return STATUS_OK;
}

static Status read_run(const Tensor *array, uint64_t offset, uint64_t count, float factor,
                       float *to)
{
    if (array->kind == STORAGE_HOST && !array->swapped) {
        widen(array->dtype, to, (const char *)array->data + offset, count, factor);
        return STATUS_OK;
    }
    const size_t size = dtype_size(array->dtype), most = PIECE_BYTES / size;
    if (array->dtype == DTYPE_FLOAT32 && factor == 1)
        return copy_run(array, offset, count, (char *)to);
    char piece[PIECE_BYTES];
    for (uint64_t done = 0; done < count; done += most) {
        const size_t length = min_u64(most, count - done);
        TRY(copy_run(array, offset + done * size, length, piece));
        widen(array->dtype, to + done, piece, length, factor);
    }
    return STATUS_OK;
}

/* Of rows that are not contiguous. */
static uint64_t element_offset(const Tensor *array, uint64_t row, uint64_t column)
{
    uint64_t offset = row * dtype_size(array->dtype);
    for (int axis = array->shape.rank; column && axis-- > 0; column /= array->shape.dims[axis])
        offset += column % array->shape.dims[axis] * (uint64_t)array->strides[axis];
    return offset;
}

static float *row_at(float *to, uint64_t row, uint64_t stride)
{
    return (float *)((char *)to + row * stride);
}

/* In Fortran order, a column's elements lie side by side. */
static Status read_by_columns(const Rows *rows, uint64_t first, uint64_t count, float factor,
                              float *to, uint64_t stride)
{
    const Tensor *array = &rows->array;
    float piece[PIECE_FLOATS];
    for (uint64_t done = 0; done < count; done += PIECE_FLOATS) {
        const size_t length = min_u64(PIECE_FLOATS, count - done);
        for (uint64_t column = 0; column < rows->width; column++) {
            TRY(read_run(array, element_offset(array, first + done, column), length, factor,
                         piece));
            for (size_t i = 0; i < length; i++)
                row_at(to, done + i, stride)[column] = piece[i];
        }
    }
    return STATUS_OK;
}

static Status read_by_rows(const Rows *rows, uint64_t first, uint64_t count, float factor,
                           float *to, uint64_t stride)
{
    const uint64_t width = rows->width, row_bytes = width * dtype_size(rows->array.dtype);
    const bool dense = stride == width * sizeof *to;
    if (dense || (rows->array.kind == STORAGE_FILE && width <= PIECE_FLOATS / 2)) {
        /* Narrow rows of a file are fetched together, and then moved apart. */
        float piece[PIECE_FLOATS];
        const uint64_t most = dense ? count : PIECE_FLOATS / width;
        for (uint64_t done = 0; done < count; done += most) {
            const uint64_t length = min_u64(most, count - done);
            TRY(read_run(&rows->array, (first + done) * row_bytes, length * width, factor,
                         dense ? to : piece));
            for (uint64_t i = 0; !dense && i < length; i++)
                memcpy(row_at(to, done + i, stride), piece + i * width, width * sizeof *to);
        }
        return STATUS_OK;
    }
    for (uint64_t i = 0; i < count; i++)
        TRY(read_run(&rows->array, (first + i) * row_bytes, width, factor, row_at(to, i, stride)));
    return STATUS_OK;
}

Status rows_read(const Rows *rows, uint64_t first, uint64_t count, float factor, float *to,
                 uint64_t stride)
{
    return rows->contiguous ? read_by_rows(rows, first, count, factor, to, stride)
                            : read_by_columns(rows, first, count, factor, to, stride);
}

Status rows_copy(const Rows *rows, uint64_t first, uint64_t count, char *to)
{
    const Tensor *array = &rows->array;
    const size_t size = dtype_size(array->dtype), most = PIECE_BYTES / size;
    if (rows->contiguous)
        return copy_run(array, first * rows->width * size, count * rows->width, to);
    char piece[PIECE_BYTES];
    for (uint64_t done = 0; done < count; done += most) {
        const size_t length = min_u64(most, count - done);
        for (uint64_t column = 0; column < rows->width; column++) {
            TRY(copy_run(array, element_offset(array, first + done, column), length, piece));
            for (size_t i = 0; i < length; i++)
                memcpy(to + ((done + i) * rows->width + column) * size, piece + i * size, size);
        }
    }
    return STATUS_OK;
}

/* Dense elements, from the one that is `first` in C order. */
static Status copy_elements(const Rows *rows, uint64_t first, size_t count, char *to)
{
    const size_t size = dtype_size(rows->array.dtype);
    if (rows->contiguous)
        return copy_run(&rows->array, first * size, count, to);
    for (uint64_t at = first; at < first + count; at++, to += size)
        TRY(copy_run(&rows->array, element_offset(&rows->array, at / rows->width, at % rows->width),
                     1, to));
    return STATUS_OK;
}

#define CENTRE(Type, ...)                                                                          \
    for (size_t i = 0; i < count; i++) {                                                           \
        Type value;                                                                                \
        memcpy(&value, from + i * sizeof value, sizeof value);                                     \
        to[i] = __VA_ARGS__;                                                                       \
    }                                                                                              \
    break
#define CENTRE_WHOLE(Type) CENTRE(Type, value - centres[i])
/* Each half fits a double. */
#define CENTRE_IN_HALVES(Type)                                                                     \
    CENTRE(Type, ((double)(value >> 32) * 0x1p32 - centres[i]) + (uint32_t)value)

static void centre(DType dtype, double *restrict to, const char *from, size_t count,
                   const double *centres, const double *origins)
{
    switch (dtype) {
    case DTYPE_INT8: CENTRE_WHOLE(int8_t);
    case DTYPE_INT16: CENTRE_WHOLE(int16_t);
    case DTYPE_INT32: CENTRE_WHOLE(int32_t);
    case DTYPE_INT64: CENTRE_IN_HALVES(int64_t);
    case DTYPE_UINT8: CENTRE_WHOLE(uint8_t);
    case DTYPE_UINT16: CENTRE_WHOLE(uint16_t);
    case DTYPE_UINT32: CENTRE_WHOLE(uint32_t);
    case DTYPE_UINT64: CENTRE_IN_HALVES(uint64_t);
    case DTYPE_FLOAT32: CENTRE_WHOLE(float);
    case DTYPE_FLOAT64: CENTRE(double, value - (centres[i] - origins[i]));
    case DTYPE_BOOL: CENTRE(uint8_t, (value != 0) - centres[i]);
    default: CENTRE(uint16_t, widen_fp16(value) - centres[i]);
    }
}

Status rows_visit(const Rows *rows, uint64_t first, uint64_t count, const double *centres,
                  Status (*visit)(void *context, const RowPart *part), void *context)
{
    static const double zeros[PIECE_FLOATS];
    const size_t size = dtype_size(rows->array.dtype), most = PIECE_BYTES / size;
    char piece[PIECE_BYTES];
    double values[PIECE_FLOATS];
    RowPart part = {.values = values};
    for (uint64_t done = 0, total = count * rows->width; done < total; done += most) {
        const size_t length = min_u64(most, total - done);
        TRY(copy_elements(rows, first * rows->width + done, length, piece));
        for (size_t at = 0; at < length; at += part.count) {
            part.count = min_u64(min_u64(length - at, rows->width - part.column), PIECE_FLOATS);
            centre(rows->array.dtype, values, piece + at * size, part.count,
                   centres ? centres + part.column : zeros,
                   rows->origins ? rows->origins + part.column : zeros);
            TRY(visit(context, &part));
            part.column += part.count;
            if (part.column == rows->width) {
                part.column = 0;
                part.row++;
            }
        }
    }
    return STATUS_OK;
}

void rows_prefetch(const Rows *rows, uint64_t row)
{
    enum { LINE = 64, MOST_BYTES = 1024 }; /* the processor finds the rest by itself */
    if (rows->array.kind != STORAGE_HOST)
        return;
    const uint64_t bytes = rows->width * dtype_size(rows->array.dtype);
    for (uint64_t at = 0; at < min_u64(bytes, MOST_BYTES); at += LINE)
        __builtin_prefetch((const char *)rows->array.data + row * bytes + at);
}

bool all_finite(const float *values, uint64_t count)
{
    return precision_find_overflow(PRECISION_FP32, values, count) == count;
}

Status rows_check_finite(const char *name, const float *values, uint64_t first, uint64_t count,
                         uint64_t width)
{
    const uint64_t at = precision_find_overflow(PRECISION_FP32, values, count * width);
    if (at == count * width)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "%s, row %" PRIu64 ", column %" PRIu64
                " (both from 0): the value is %s; correct it, "
                "or drop the row",
                name, first + at / width, at % width,
                isnan(values[at]) ? "NaN" : "infinite, or too large for float32");
}

Status rows_check_fp16(const char *name, const Model *model, const float *inputs, uint64_t first,
                       uint64_t count)
{
    const uint64_t width = model->network.widths[0];
    const uint64_t at = precision_find_overflow(PRECISION_FP16, inputs, count * width);
    if (at == count * width)
        return STATUS_OK;
    char column[64];
    if (model->columns.count)
        snprintf(column, sizeof column, "(from 0), column \"%.40s\"",
                 model->columns.items[at % width]);
    else
        snprintf(column, sizeof column, "(from 0), input %" PRIu64 " (from 0)", at % width);
    const bool scaled = model->scaling.means || model->scaling.factor != 1;
    return FAIL(STATUS_INVALID,
                "%s, row %" PRIu64
                " %s: the value%s is %s, and overflows fp16, which ends at 65504 "
                "whatever the loss scale; %s precision = \"bf16\"",
                name, first + at / width, column, scaled ? ", once scaled," : "",
                real_text(inputs[at]).text,
                scaled || model->described ? "correct it, or use"
                                           : "set standardize = true or input_scale, or use");
}

/* Until the end, the means hold the first row, the remainders the mean of the differences from it,
 * and the deviations a sum of squares. */
typedef struct {
    const Scaling *scaling;
    uint64_t rows_before; /* this visit */
} Measuring;

static Status take_centres(void *context, const RowPart *part)
{
    memcpy((double *)context + part->column, part->values, part->count * sizeof(double));
    return STATUS_OK;
}

/* Welford's method. */
static Status add_to_moments(void *context, const RowPart *part)
{
    const Measuring *measuring = context;
    const bool rounds = measuring->scaling->rounds_first;
    double *restrict means = measuring->scaling->remainders + part->column;
    double *restrict squares = measuring->scaling->deviations + part->column;
    const double share = 1 / (double)(measuring->rows_before + part->row + 1);
    for (size_t i = 0; i < part->count; i++) {
        const double value = rounds ? (float)part->values[i] : part->values[i];
        const double change = value - means[i];
        means[i] += change * share;
        squares[i] += change * (value - means[i]);
    }
    return STATUS_OK;
}

static void finish_column(const Scaling *scaling, uint64_t column, uint64_t count)
{
    const double centre = scaling->means[column], difference = scaling->remainders[column];
    const double deviation = sqrt(scaling->deviations[column] / (double)count);
    const double mean = centre + difference, taken = mean - centre;
    if (scaling->rounds_first) {
        scaling->means[column] = (float)mean;
        scaling->remainders[column] = 0;
        scaling->deviations[column] = isnormal((float)deviation) ? (float)deviation : 1;
        return;
    }
    scaling->means[column] = mean;
    scaling->remainders[column] = (centre - (mean - taken)) + (difference - taken); /* Knuth's */
    /* 0.3 and 0.1 + 0.2 are one constant, whose rounding errors must not be magnified. */
    const bool constant = deviation <= fmin(2 * DBL_EPSILON * fabs(mean), 1);
    scaling->deviations[column] = constant || !isnormal(deviation) ? 1 : deviation;
}

Status standardize_measure(const Rows *rows, const uint64_t *chosen, uint64_t count, Poll poll,
                           Scaling *scaling)
{
    const uint64_t step = rows_per_piece(rows->width);
    for (uint64_t i = 0; i < rows->width; i++)
        scaling->means[i] = scaling->remainders[i] = scaling->deviations[i] = 0;
    if (!scaling->rounds_first)
        TRY(rows_visit(rows, chosen ? *chosen : 0, 1, NULL, take_centres, scaling->means));
    for (uint64_t done = 0, length; done < count; done += length) {
        if (done % step == 0)
            TRY(poll_caller(poll));
        const uint64_t most = min_u64(step - done % step, count - done);
        length = chosen ? 1 : most;
        while (length < most && chosen[done + length] == chosen[done] + length)
            length++;
        TRY(rows_visit(rows, chosen ? chosen[done] : done, length, scaling->means, add_to_moments,
                       &(Measuring){scaling, done}));
    }
    for (uint64_t i = 0; i < rows->width; i++)
        finish_column(scaling, i, count);
    return STATUS_OK;
}

typedef struct {
    const Scaling *scaling;
    void *to;
    uint64_t stride;
} Standardizing;

static Status write_part(void *context, const RowPart *part)
{
    const Standardizing *work = context;
    const double *means = work->scaling->means + part->column;
    const double *remainders = work->scaling->remainders + part->column;
    const double *deviations = work->scaling->deviations + part->column;
    float *to = (float *)((char *)work->to + part->row * work->stride) + part->column;
    if (work->scaling->rounds_first) {
        for (size_t i = 0; i < part->count; i++)
            to[i] = ((float)part->values[i] - (float)means[i]) / (float)deviations[i];
    } else {
        for (size_t i = 0; i < part->count; i++)
            to[i] = (float)((part->values[i] - remainders[i]) / deviations[i]);
    }
    return STATUS_OK;
}

Status rows_read_scaled(const Rows *rows, uint64_t first, uint64_t count, const Scaling *scaling,
                        float *to, uint64_t stride)
{
    if (!scaling->means)
        return rows_read(rows, first, count, scaling->factor, to, stride);
    return rows_visit(rows, first, count, scaling->rounds_first ? NULL : scaling->means, write_part,
                      &(Standardizing){scaling, to, stride});
}
