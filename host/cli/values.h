/* Numbers, arrays and shapes, written for people. */
#ifndef OFFLOAD_CLI_VALUES_H
#define OFFLOAD_CLI_VALUES_H

#include "offload.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Text that is passed by value: printf("%s", seconds_text(1e-3).text). */
typedef struct {
    char text[256];
} ShortText;

/* What does not fit is cut off. */
ShortText short_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
ShortText number_text(offload_dtype dtype, const void *element);
/* As Python prints it: "(3,)", "(2, 3)". */
ShortText tuple_text(int rank, const int64_t *shape);
ShortText bytes_text(double bytes);
ShortText seconds_text(double seconds);
/* In GB/s, with at least two significant digits. */
ShortText rate_text(uint64_t bytes, double seconds);
/* Its id, and its mark. */
ShortText device_text(const offload_device_info *device);
/* What follows a device's name or figures: " (emulated)", " (simulated)" or nothing. */
const char *device_mark(const offload_device_info *device);
/* The same after a figure from the host's clock, which is no simulated one. */
const char *wall_time_mark(const offload_device_info *device);
/* What bounds a modelled time. */
const char *bound_name(const offload_model *model);

/* The room that nearly every number of this type fits in. */
int number_width(offload_dtype dtype);
/* The real part of an element for `part` 0, and the imaginary for 1. */
long double number_part(offload_dtype dtype, const void *element, int part);
/* A NaN's sign means nothing, so it is not shown. */
double unsigned_nan(double value);

/* Right-aligns a single number in `width`. An array shows only the ends of its long axes. */
void print_value(const offload_value *value, int width);
void print_count(uint64_t count, int width);
/* Ends a line that has reached `column` with text whose lines all start at `indent`. */
void print_wrapped(const char *text, int column, int indent);

static inline int wider(int width, const char *text)
{
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

#endif
