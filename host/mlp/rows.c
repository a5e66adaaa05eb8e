#include "mlp/rows.h"

#include "common/narrow.h"
#include "io/number_text.h"
#include "runtime/piece.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Rows are converted in blocks, which pass through the stack. */
enum {
    BLOCK_BYTES = 32 * KIB,
    BLOCK_DOUBLES = BLOCK_BYTES / sizeof(double),
    LONGEST_COLUMN = 1024
};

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

/* A case that computes each of `to` from its `value` in `from`, which may have any alignment. */
#define CONVERT(Type, ...)                                                                         \
    for (size_t i = 0; i < count; i++) {                                                           \
        Type value;                                                                                \
        memcpy(&value, from + i * sizeof value, sizeof value);                                     \
        to[i] = __VA_ARGS__;                                                                       \
    }                                                                                              \
    break
#define WIDEN(Type) CONVERT(Type, (float)value *factor)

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
    case DTYPE_BOOL: CONVERT(uint8_t, (float)(value != 0) * factor);
    default: CONVERT(uint16_t, widen_fp16(value) * factor);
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

/* Moves a zeroed `block` through `count` rows from `first` on, with at most `most` elements in it.
 * It is long in the direction in which they lie side by side, and each column's rows ascend. */
static bool next_block(const Rows *rows, uint64_t first, uint64_t count, uint64_t most,
                       Rectangle *block)
{
    block->column = block->rows ? block->column + block->columns : rows->width;
    if (block->column == rows->width) {
        block->row = block->rows ? block->row + block->rows : first;
        block->column = 0;
        block->rows = first + count - block->row;
        if (block->rows * rows->width > most)
            block->rows = min_u64(block->rows, rows->contiguous ? max_u64(most / rows->width, 1)
                                                                : LONGEST_COLUMN);
    }
    block->columns = rows->width - block->column;
    if (block->rows * block->columns > most)
        block->columns = most / block->rows;
    return block->rows > 0;
}

/* Of contiguous rows, the area is whole rows or part of one. */
static Status copy_area(const Rows *rows, const Rectangle *area, void *to)
{
    const Tensor *array = &rows->array;
    const size_t size = dtype_size(array->dtype);
    if (rows->contiguous && !array->swapped)
        return tensor_read(array, (int64_t)((area->row * rows->width + area->column) * size), to,
                           area->rows * area->columns * size);
    View view;
    view_init(&view, array, NULL, size,
              &(Layout){.shape = array->shape, .row_axes = rows->count != 1});
    return view_read(&view, area, to, area->columns * size);
}

Status rows_copy(const Rows *rows, uint64_t first, uint64_t count, void *to)
{
    return copy_area(rows, &(Rectangle){first, 0, count, rows->width}, to);
}

/* Points `*elements`, which comes in as room for them, at the block's. */
static Status find_elements(const Rows *rows, const Rectangle *block, char **elements)
{
    const Tensor *array = &rows->array;
    if (array->kind != STORAGE_HOST || !rows->contiguous || array->swapped)
        return copy_area(rows, block, *elements);
    *elements =
        (char *)array->data + (block->row * rows->width + block->column) * dtype_size(array->dtype);
    return STATUS_OK;
}

static float *row_at(float *to, uint64_t row, uint64_t stride)
{
    return (float *)((char *)to + row * stride);
}

Status rows_read(const Rows *rows, uint64_t first, uint64_t count, float factor, float *to,
                 uint64_t stride)
{
    const DType dtype = rows->array.dtype;
    const size_t size = dtype_size(dtype);
    if (dtype == DTYPE_FLOAT32 && factor == 1 && (count == 1 || stride == rows->width * size))
        return rows_copy(rows, first, count, to);
    const uint64_t most = BLOCK_BYTES / size;
    for (Rectangle block = {0}; next_block(rows, first, count, most, &block);) {
        char room[BLOCK_BYTES], *from = room;
        TRY(find_elements(rows, &block, &from));
        const uint64_t together = stride == block.columns * sizeof *to ? block.rows : 1;
        for (uint64_t i = 0; i < block.rows; i += together)
            widen(dtype, row_at(to, block.row - first + i, stride) + block.column,
                  from + i * block.columns * size, together * block.columns, factor);
    }
    return STATUS_OK;
}

#define CENTRE(Type) CONVERT(Type, value - centres[i])
/* Each half fits a double. */
#define CENTRE_IN_HALVES(Type)                                                                     \
    CONVERT(Type, ((double)(value >> 32) * 0x1p32 - centres[i]) + (uint32_t)value)

static void centre(DType dtype, double *restrict to, const char *from, size_t count,
                   const double *centres, const double *origins)
{
    switch (dtype) {
    case DTYPE_INT8: CENTRE(int8_t);
    case DTYPE_INT16: CENTRE(int16_t);
    case DTYPE_INT32: CENTRE(int32_t);
    case DTYPE_INT64: CENTRE_IN_HALVES(int64_t);
    case DTYPE_UINT8: CENTRE(uint8_t);
    case DTYPE_UINT16: CENTRE(uint16_t);
    case DTYPE_UINT32: CENTRE(uint32_t);
    case DTYPE_UINT64: CENTRE_IN_HALVES(uint64_t);
    case DTYPE_FLOAT32: CENTRE(float);
    case DTYPE_FLOAT64: CONVERT(double, value - (centres[i] - origins[i]));
    case DTYPE_BOOL: CONVERT(uint8_t, (value != 0) - centres[i]);
    default: CONVERT(uint16_t, widen_fp16(value) - centres[i]);
    }
}

/* Gives each value of a block less its column's centre, which comes off before a 64-bit integer is
 * rounded. `centres` may be NULL. */
static Status read_centred(const Rows *rows, const Rectangle *block, const double *centres,
                           double *values)
{
    static const double zeros[BLOCK_DOUBLES];
    const DType dtype = rows->array.dtype;
    char room[BLOCK_BYTES], *from = room;
    TRY(find_elements(rows, block, &from));
    for (uint64_t row = 0, at = 0; row < block->rows; row++, at += block->columns)
        centre(dtype, values + at, from + at * dtype_size(dtype), block->columns,
               centres ? centres + block->column : zeros,
               rows->origins ? rows->origins + block->column : zeros);
    return STATUS_OK;
}

Status rows_read_doubles(const Rows *rows, uint64_t first, uint64_t count, double *to)
{
    for (Rectangle block = {0}; next_block(rows, first, count, BLOCK_DOUBLES, &block);)
        TRY(read_centred(rows, &block, NULL,
                         to + (block.row - first) * rows->width + block.column));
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
                         uint64_t width, Missing missing)
{
    uint64_t at = precision_find_overflow(PRECISION_FP32, values, count * width);
    while (missing && at < count * width && !isinf(values[at]))
        at++;
    if (at == count * width)
        return STATUS_OK;
    return FAIL(
        STATUS_INVALID, "%s, row %" PRIu64 ", column %" PRIu64 " (both from 0): the value is %s",
        name, first + at / width, at % width,
        isnan(values[at]) ? "NaN; " MISSING_REMEDY
                          : "infinite, or too large for float32; correct it, or drop the row");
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

static inline void add_value(double value, double share, double *mean, double *squares)
{
    const double change = value - *mean;
    *mean += change * share;
    *squares += change * (value - *mean);
}

/* Welford's method, after `earlier` rows. Until the end, the means hold the first row, the
 * remainders the mean of the differences from it, and the deviations a sum of squares. Where
 * values are missing, `present` counts the others of each column. */
static Status add_to_moments(const Rows *rows, uint64_t first, uint64_t count, uint64_t earlier,
                             const Scaling *scaling, double *present)
{
    const bool rounds = scaling->rounds_first;
    for (Rectangle block = {0}; next_block(rows, first, count, BLOCK_DOUBLES, &block);) {
        double all[BLOCK_DOUBLES];
        TRY(read_centred(rows, &block, scaling->means, all));
        double *restrict means = scaling->remainders + block.column;
        double *restrict squares = scaling->deviations + block.column;
        for (uint64_t row = 0; row < block.rows; row++) {
            const double *values = all + row * block.columns;
            const double share = 1 / (double)(earlier + block.row - first + row + 1);
            for (size_t i = 0; !present && i < block.columns; i++)
                add_value(rounds ? (float)values[i] : values[i], share, &means[i], &squares[i]);
            for (size_t i = 0; present && i < block.columns; i++) {
                if (!isnan(values[i]))
                    add_value(rounds ? (float)values[i] : values[i],
                              1 / ++present[block.column + i], &means[i], &squares[i]);
            }
        }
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

/* Each column's first value that is not missing. `room` holds a row. */
static Status find_first_values(const Rows *rows, const uint64_t *chosen, uint64_t count,
                                double *values, double *room)
{
    TRY(rows_read_doubles(rows, chosen ? *chosen : 0, 1, values));
    bool lacks_some = rows->has_missing;
    for (uint64_t row = 1; lacks_some && row < count; row++) {
        TRY(rows_read_doubles(rows, chosen ? chosen[row] : row, 1, room));
        lacks_some = false;
        for (uint64_t i = 0; i < rows->width; i++) {
            values[i] = isnan(values[i]) ? room[i] : values[i];
            lacks_some |= isnan(values[i]);
        }
    }
    return STATUS_OK;
}

Status standardize_measure(const Rows *rows, const uint64_t *chosen, uint64_t count, Poll poll,
                           Scaling *scaling)
{
    const uint64_t step = rows_per_piece(rows->width);
    SCOPED_MEMORY double *present = NULL;
    if (rows->has_missing)
        TRY(ALLOCATE(present, rows->width));
    memset(scaling->means, 0, rows->width * sizeof *scaling->means);
    if (!scaling->rounds_first)
        TRY(find_first_values(rows, chosen, count, scaling->means, scaling->remainders));
    for (uint64_t i = 0; i < rows->width; i++)
        scaling->remainders[i] = scaling->deviations[i] = 0;
    for (uint64_t done = 0, length; done < count; done += length) {
        if (done % step == 0)
            TRY(poll_caller(poll));
        const uint64_t most = min_u64(step - done % step, count - done);
        length = chosen ? 1 : most;
        while (length < most && chosen[done + length] == chosen[done] + length)
            length++;
        TRY(add_to_moments(rows, chosen ? chosen[done] : done, length, done, scaling, present));
    }
    for (uint64_t i = 0; i < rows->width; i++)
        finish_column(scaling, i, count);
    return STATUS_OK;
}

static void standardize(const Scaling *scaling, const Rectangle *block, const double *values,
                        float *to)
{
    const double *means = scaling->means + block->column;
    const double *remainders = scaling->remainders + block->column;
    const double *deviations = scaling->deviations + block->column;
    if (scaling->rounds_first) {
        for (size_t i = 0; i < block->columns; i++)
            to[i] = ((float)values[i] - (float)means[i]) / (float)deviations[i];
    } else {
        for (size_t i = 0; i < block->columns; i++)
            to[i] = (float)((values[i] - remainders[i]) / deviations[i]);
    }
}

Status rows_read_scaled(const Rows *rows, uint64_t first, uint64_t count, const Scaling *scaling,
                        float *to, uint64_t stride)
{
    if (!scaling->means)
        return rows_read(rows, first, count, scaling->factor, to, stride);
    for (Rectangle block = {0}; next_block(rows, first, count, BLOCK_DOUBLES, &block);) {
        double values[BLOCK_DOUBLES];
        TRY(read_centred(rows, &block, scaling->rounds_first ? NULL : scaling->means, values));
        for (uint64_t i = 0; i < block.rows; i++)
            standardize(scaling, &block, values + i * block.columns,
                        row_at(to, block.row - first + i, stride) + block.column);
    }
    return STATUS_OK;
}

static Status read_piece(RowPiece *piece)
{
    static const Scaling unscaled = {.factor = 1};
    const Rows *rows = piece->rows;
    const uint64_t step = rows_per_piece(rows->width);
    if (!piece->values)
        TRY(ALLOCATE(piece->values, step * rows->width));
    piece->count = min_u64(step, rows->count - piece->first);
    TRY(poll_caller(piece->poll));
    return rows_read_scaled(rows, piece->first, piece->count,
                            piece->scaling ? piece->scaling : &unscaled, piece->values,
                            rows->width * sizeof *piece->values);
}

bool row_piece_next(RowPiece *piece)
{
    piece->first += piece->count;
    if (piece->first >= piece->rows->count)
        return false;
    piece->status = read_piece(piece);
    return piece->status == STATUS_OK;
}

void row_piece_free(RowPiece *piece)
{
    free(piece->values);
}
