#include "gemm/plane.h"

#include "core/trace.h"
#include "io/number_text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What is copied between two polls. */
#define BAND_BYTES (16 * MIB)
/* In elements: a thread's share of a conversion, and what passes through its stack at a time. */
enum { TASK = 16384, RUN = 1024 };

Plane plane_in_memory(uint64_t rows, uint64_t columns, Precision precision, void *data)
{
    const DType dtype = precision == PRECISION_FP32 ? DTYPE_FLOAT32 : DTYPE_UINT16;
    return (Plane){tensor_in_memory(dtype, &(Shape){2, {rows, columns}}, data), precision, true};
}

void plane_transpose(Plane *plane)
{
    const Tensor before = plane->array;
    for (int axis = 0; axis < 2; axis++) {
        plane->array.shape.dims[axis] = before.shape.dims[1 - axis];
        plane->array.strides[axis] = before.strides[1 - axis];
    }
}

bool plane_needs_converting(const Plane *plane)
{
    const DType dtype = plane->array.dtype;
    return plane->array.kind == STORAGE_RANDOM ||
           !(plane->narrowed || (dtype == DTYPE_FLOAT32 && plane->precision == PRECISION_FP32) ||
             (dtype == DTYPE_FLOAT16 && plane->precision == PRECISION_FP16));
}

bool plane_is_usable(const Plane *plane)
{
    const Tensor *array = &plane->array;
    const int64_t size = (int64_t)dtype_size(array->dtype);
    return array->kind == STORAGE_HOST && !array->swapped && !plane_needs_converting(plane) &&
           (uintptr_t)array->data % (size_t)size == 0 && array->strides[1] == size &&
           array->strides[0] >= size * (int64_t)plane_columns(plane);
}

uint64_t loader_scratch_bytes(uint64_t memory)
{
    return max_u64(min_u64(memory / 8, 2 * MIB) / KIB, 1) * KIB;
}

void loader_free(Loader *loader)
{
    free(loader->scratch);
    gather_free(&loader->gather);
}

/* The neighbour with an odd last bit, unless it is exact. Rounding that again to fewer bits gives
 * what rounding once would. */
static float round_to_odd(double value)
{
    float nearest = (float)value;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    if (nearest != value && !isnan(value))
        bits = (bits - (fabsf(nearest) > fabs(value))) | 1;
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

#define WIDEN(Type)                                                                                \
    for (size_t i = 0; i < count; i++) {                                                           \
        const Type value = ((const Type *)from)[i];                                                \
        to[i] = sizeof value > 2 && rounded_again ? round_to_odd((double)value) : (float)value;    \
    }

static void to_float32(const Plane *plane, float *to, const void *from, size_t count)
{
    const bool rounded_again = plane->precision != PRECISION_FP32;
    if (plane->array.kind == STORAGE_RANDOM) {
        for (size_t i = 0; i < count; i++)
            to[i] = (float)(int32_t)(((const uint32_t *)from)[i] >> 8) * 0x1p-23F - 1;
        return;
    }
    switch (plane->array.dtype) {
    case DTYPE_FLOAT32: memcpy(to, from, count * sizeof *to); break;
    case DTYPE_FLOAT16: precision_widen(PRECISION_FP16, to, from, count); break;
    case DTYPE_FLOAT64: WIDEN(double) break;
    case DTYPE_INT8: WIDEN(int8_t) break;
    case DTYPE_INT16: WIDEN(int16_t) break;
    case DTYPE_INT32: WIDEN(int32_t) break;
    case DTYPE_INT64: WIDEN(int64_t) break;
    case DTYPE_UINT8: WIDEN(uint8_t) break;
    case DTYPE_UINT16: WIDEN(uint16_t) break;
    case DTYPE_UINT32: WIDEN(uint32_t) break;
    case DTYPE_UINT64: WIDEN(uint64_t) break;
    default:
        for (size_t i = 0; i < count; i++)
            to[i] = ((const uint8_t *)from)[i] ? 1.0F : 0.0F;
    }
}

/* Infinities and NaN pass, but no finite element may become one. `run` is `from` as float32. */
static Status check_range(const Plane *plane, const float *run, const void *from, size_t count)
{
    for (size_t at = precision_find_overflow(plane->precision, run, count); at < count; at++) {
        const double value =
            plane->array.dtype == DTYPE_FLOAT64 ? ((const double *)from)[at] : run[at];
        if (isfinite(value) && precision_find_overflow(plane->precision, run + at, 1) == 0)
            return FAIL(STATUS_INVALID, "%s holds %s, which overflows %s; %s", plane->array.path,
                        real_text(value).text, precision_names[plane->precision],
                        plane->precision == PRECISION_FP16
                            ? "fp16 ends at 65504, so use the precision bf16 or fp32"
                            : "scale it down");
    }
    return STATUS_OK;
}

/* From dense rows. */
typedef struct {
    const Plane *plane;
    const char *from;
    uint64_t count, columns, pitch;
    char *to;
} Conversion;

static Status convert(void *context, uint64_t index, int thread)
{
    (void)thread;
    const Conversion *conversion = context;
    const Plane *plane = conversion->plane;
    const uint64_t end = min_u64((index + 1) * TASK, conversion->count);
    for (uint64_t at = index * TASK; at < end;) {
        const uint64_t row = at / conversion->columns, column = at % conversion->columns;
        const size_t count = min_u64(min_u64(end - at, conversion->columns - column), RUN);
        float run[RUN];
        const char *from = conversion->from + at * dtype_size(plane->array.dtype);
        to_float32(plane, run, from, count);
        TRY(check_range(plane, run, from, count));
        char *to = conversion->to + row * conversion->pitch;
        precision_narrow(plane->precision, to + column * precision_size(plane->precision), run,
                         count);
        at += count;
    }
    return STATUS_OK;
}

static Status copy_band(Loader *loader, const Plane *plane, Rectangle area, char *to,
                        uint64_t pitch)
{
    const Tensor *array = &plane->array;
    const View view = {array,
                       dtype_size(array->dtype),
                       {1, {plane_rows(plane)}, {array->strides[0]}},
                       .across = {1, {plane_columns(plane)}, {array->strides[1]}}};
    const Status status = gather_add(&loader->gather, &view, &area, to, pitch);
    if (status == STATUS_OK)
        return gather_run(&loader->gather, loader->pool);
    gather_forget(&loader->gather);
    return status;
}

static Status convert_band(Loader *loader, const Plane *plane, Rectangle area, char *to,
                           uint64_t pitch)
{
    if (!loader->scratch && !(loader->scratch = malloc(loader->scratch_bytes)))
        return FAIL_NO_MEMORY();
    TRY(copy_band(loader, plane, area, loader->scratch,
                  area.columns * dtype_size(plane->array.dtype)));
    Conversion conversion = {plane,        loader->scratch, area.rows * area.columns,
                             area.columns, pitch,           NULL};
    conversion.to = to;
    return pool_run_if(conversion.count > TASK, loader->pool, divide_up(conversion.count, TASK),
                       convert, &conversion);
}

Status plane_load(Loader *loader, const Plane *plane, Rectangle area, char *to, uint64_t pitch)
{
    TRACE("read");
    if (!area.rows || !area.columns)
        return STATUS_OK;
    const bool converts = plane_needs_converting(plane);
    const uint64_t most =
        (converts ? loader->scratch_bytes : BAND_BYTES) / dtype_size(plane->array.dtype);
    const uint64_t columns = min_u64(area.columns, most), rows = most / columns;
    for (uint64_t row = 0; row < area.rows; row += rows) {
        for (uint64_t column = 0; column < area.columns; column += columns) {
            const Rectangle band = {area.row + row, area.column + column,
                                    min_u64(rows, area.rows - row),
                                    min_u64(columns, area.columns - column)};
            char *start = to + row * pitch + column * precision_size(plane->precision);
            TRY((converts ? convert_band : copy_band)(loader, plane, band, start, pitch));
            TRY(poll_caller(loader->poll));
        }
    }
    return STATUS_OK;
}

Status plane_store(const Plane *plane, Rectangle area, char *from, uint64_t pitch)
{
    TRACE("save");
    const Tensor *array = &plane->array;
    const uint64_t stride = (uint64_t)array->strides[0], bytes = area.columns * sizeof(float);
    const uint64_t offset = area.row * stride + area.column * sizeof(float);
    if (array->kind == STORAGE_FILE && bytes == stride) { /* one write, rather than one a row */
        for (uint64_t row = 1; pitch != bytes && row < area.rows; row++)
            memmove(from + row * bytes, from + row * pitch, bytes);
        return tensor_write(array, offset, from, area.rows * bytes);
    }
    for (uint64_t row = 0; row < area.rows; row++)
        TRY(tensor_write(array, offset + row * stride, from + row * pitch, bytes));
    return STATUS_OK;
}
