#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { FLOAT32_DIGITS = 7, FLOAT64_DIGITS = 15, ROOM_AROUND_DIGITS = 6 };

int number_width(offload_dtype dtype)
{
    switch (dtype) {
    case OFFLOAD_BOOL: return 5;
    case OFFLOAD_INT64: return 12;
    case OFFLOAD_FLOAT32: return FLOAT32_DIGITS + ROOM_AROUND_DIGITS;
    case OFFLOAD_COMPLEX64: return 2 * number_width(OFFLOAD_FLOAT32) + 1;
    case OFFLOAD_COMPLEX128: return 2 * number_width(OFFLOAD_FLOAT64) + 1;
    default: return FLOAT64_DIGITS + ROOM_AROUND_DIGITS;
    }
}

/* A NaN's sign means nothing, so it is not shown. */
static double part_of(const void *element, bool single, int part)
{
    const double value = single ? ((const float *)element)[part] : ((const double *)element)[part];
    return isnan(value) ? fabs(value) : value;
}

static void print_number(offload_dtype dtype, const void *element, int width)
{
    const bool single = dtype == OFFLOAD_FLOAT32 || dtype == OFFLOAD_COMPLEX64;
    const int digits = single ? FLOAT32_DIGITS : FLOAT64_DIGITS;
    char text[64];
    if (dtype == OFFLOAD_BOOL)
        snprintf(text, sizeof text, "%s", *(const uint8_t *)element ? "True" : "False");
    else if (dtype == OFFLOAD_INT64)
        snprintf(text, sizeof text, "%" PRId64, *(const int64_t *)element);
    else if (dtype == OFFLOAD_FLOAT32 || dtype == OFFLOAD_FLOAT64)
        snprintf(text, sizeof text, "%.*g", digits, part_of(element, single, 0));
    else
        snprintf(text, sizeof text, "%.*g%+.*gj", digits, part_of(element, single, 0), digits,
                 part_of(element, single, 1));
    printf("%*s", width, text);
}

/* How many entries to show at each end of an axis; those with more dimensions get fewer. */
static int64_t ends_shown(const offload_array *form)
{
    enum { MOST_SHOWN_WHOLE = 16 };
    int64_t size = 1;
    for (int axis = 0; axis < form->rank; axis++)
        size *= form->shape[axis] ? form->shape[axis] : 1;
    if (size <= MOST_SHOWN_WHOLE)
        return size;
    return form->rank < 3 ? 4 - form->rank : 1;
}

/* `index` counts the subarrays at this axis, in C order. */
static void print_array(const offload_value *value, int axis, int64_t index)
{
    const offload_array *form = &value->form;
    if (axis == form->rank) {
        print_number(form->dtype,
                     (const char *)value->data + (size_t)index * offload_dtype_size(form->dtype),
                     0);
        return;
    }
    const int64_t length = form->shape[axis], ends = ends_shown(form);
    putchar('[');
    for (int64_t i = 0; i < length; i++) {
        fputs(i ? ", " : "", stdout);
        if (i == ends && length > 2 * ends) {
            fputs("..., ", stdout);
            i = length - ends;
        }
        print_array(value, axis + 1, index * length + i);
    }
    putchar(']');
}

void print_value(const offload_value *value, int width)
{
    if (value->form.rank == 0) {
        print_number(value->form.dtype, value->data, width);
        return;
    }
    print_array(value, 0, 0);
    printf("  %s ", offload_dtype_name(value->form.dtype));
    print_shape(value->form.rank, value->form.shape);
}

void print_shape(int rank, const int64_t *shape)
{
    putchar('(');
    for (int axis = 0; axis < rank; axis++)
        printf("%s%" PRId64, axis ? ", " : "", shape[axis]);
    fputs(rank == 1 ? ",)" : ")", stdout);
}

void format_bytes(char *text, size_t size, double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++)
        bytes /= 1024;
    snprintf(text, size, "%.4g %s", bytes, units[unit]);
}

void print_bytes(uint64_t bytes)
{
    char text[32];
    format_bytes(text, sizeof text, (double)bytes);
    fputs(text, stdout);
}

void format_seconds(char *text, size_t size, double seconds)
{
    if (seconds < 0.9995e-4)
        snprintf(text, size, "%.3g us", seconds * 1e6);
    else if (seconds < 0.9995)
        snprintf(text, size, "%.3g ms", seconds * 1e3);
    else
        snprintf(text, size, "%.2f s", seconds);
}

void print_seconds(double seconds)
{
    char text[32];
    format_seconds(text, sizeof text, seconds);
    fputs(text, stdout);
}

void print_rate(uint64_t bytes, double seconds)
{
    const double rate = seconds > 0 ? (double)bytes / seconds / 1e9 : 0;
    const int decimals = rate > 0 && rate < 0.1 ? 1 - (int)floor(log10(rate)) : 2;
    printf("%.*f GB/s", decimals, rate);
}
