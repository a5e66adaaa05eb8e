#include "console.h"

#include <stdarg.h>

enum { FLOAT32_DIGITS = 7, FLOAT64_DIGITS = 15, ROOM_AROUND_DIGITS = 6, PAGE_WIDTH = 100 };

ShortText short_text(const char *format, ...)
{
    ShortText made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

int number_width(offload_dtype dtype)
{
    switch (dtype) {
    case OFFLOAD_BOOL: return 5;
    case OFFLOAD_FLOAT64: return FLOAT64_DIGITS + ROOM_AROUND_DIGITS;
    case OFFLOAD_FLOAT32: return FLOAT32_DIGITS + ROOM_AROUND_DIGITS;
    case OFFLOAD_COMPLEX64: return 2 * number_width(OFFLOAD_FLOAT32) + 1;
    case OFFLOAD_COMPLEX128: return 2 * number_width(OFFLOAD_FLOAT64) + 1;
    default: return 12;
    }
}

long double number_part(offload_dtype dtype, const void *element, int part)
{
    if (part && dtype != OFFLOAD_COMPLEX64 && dtype != OFFLOAD_COMPLEX128)
        return 0;
    switch (dtype) {
    case OFFLOAD_BOOL:
    case OFFLOAD_UINT8: return *(const uint8_t *)element;
    case OFFLOAD_UINT16: return *(const uint16_t *)element;
    case OFFLOAD_UINT32: return *(const uint32_t *)element;
    case OFFLOAD_UINT64: return (long double)*(const uint64_t *)element;
    case OFFLOAD_INT8: return *(const int8_t *)element;
    case OFFLOAD_INT16: return *(const int16_t *)element;
    case OFFLOAD_INT32: return *(const int32_t *)element;
    case OFFLOAD_INT64: return (long double)*(const int64_t *)element;
    case OFFLOAD_FLOAT32:
    case OFFLOAD_COMPLEX64: return ((const float *)element)[part];
    default: return ((const double *)element)[part];
    }
}

double unsigned_nan(double value)
{
    return isnan(value) ? fabs(value) : value;
}

ShortText number_text(offload_dtype dtype, const void *element)
{
    const bool single = dtype == OFFLOAD_FLOAT32 || dtype == OFFLOAD_COMPLEX64;
    const int digits = single ? FLOAT32_DIGITS : FLOAT64_DIGITS;
    const double real = unsigned_nan((double)number_part(dtype, element, 0));
    if (dtype == OFFLOAD_BOOL)
        return short_text("%s", *(const uint8_t *)element ? "True" : "False");
    if (dtype == OFFLOAD_INT64 || dtype >= OFFLOAD_INT8)
        return short_text("%.0Lf", number_part(dtype, element, 0));
    if (dtype == OFFLOAD_FLOAT32 || dtype == OFFLOAD_FLOAT64)
        return short_text("%.*g", digits, real);
    return short_text("%.*g%+.*gj", digits, real, digits,
                      unsigned_nan((double)number_part(dtype, element, 1)));
}

/* This and the next do without printf, which would slow a live stream. */
static void print_right_aligned(const char *text, int width)
{
    flockfile(stdout);
    for (int room = width - (int)strlen(text); room > 0; room--)
        putchar_unlocked(' ');
    fputs_unlocked(text, stdout);
    funlockfile(stdout);
}

void print_count(uint64_t count, int width)
{
    char text[24] = "", *first = text + sizeof text - 1;
    do
        *--first = (char)('0' + count % 10);
    while (count /= 10);
    print_right_aligned(first, width);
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
        const size_t offset = (size_t)index * offload_dtype_size(form->dtype);
        fputs(number_text(form->dtype, (const char *)value->data + offset).text, stdout);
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
    const offload_array *form = &value->form;
    if (form->rank == 0) {
        print_right_aligned(number_text(form->dtype, value->data).text, width);
        return;
    }
    print_array(value, 0, 0);
    printf("  %s %s", offload_dtype_name(form->dtype), tuple_text(form->rank, form->shape).text);
}

void print_wrapped(const char *text, int column, int indent)
{
    for (; *text; text += strspn(text, " ")) {
        const int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length >= PAGE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", column > indent ? 1 : indent - column, "", length, text);
        text += length;
    }
    putchar('\n');
}

ShortText tuple_text(int rank, const int64_t *shape)
{
    ShortText sizes = {""};
    for (int axis = 0; axis < rank; axis++)
        sizes = short_text("%s%s%" PRId64, sizes.text, axis ? ", " : "", shape[axis]);
    return short_text("(%s%s)", sizes.text, rank == 1 ? "," : "");
}

ShortText bytes_text(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++)
        bytes /= 1024;
    return short_text("%.4g %s", bytes, units[unit]);
}

ShortText seconds_text(double seconds)
{
    if (seconds < 0.9995e-4)
        return short_text("%.3g us", seconds * 1e6);
    return seconds < 0.9995 ? short_text("%.3g ms", seconds * 1e3) : short_text("%.2f s", seconds);
}

ShortText rate_text(uint64_t bytes, double seconds)
{
    const double rate = seconds > 0 ? (double)bytes / seconds / 1e9 : 0;
    return short_text("%.*f", rate > 0 && rate < 0.1 ? 1 - (int)floor(log10(rate)) : 2, rate);
}

ShortText device_text(const offload_device_info *device)
{
    return short_text("%s%s", device->id, device_mark(device));
}

const char *wall_time_mark(const offload_device_info *device)
{
    return device->simulated ? " (the simulator's wall time)" : device_mark(device);
}

const char *device_mark(const offload_device_info *device)
{
    return device->simulated ? " (simulated)" : device->emulated ? " (emulated)" : "";
}

const char *bound_name(const offload_model *model)
{
    return strcmp(model->bound, "pcie") == 0 ? "PCIe" : model->bound;
}
