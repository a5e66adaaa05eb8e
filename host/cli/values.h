/* Numbers, arrays and shapes, written for people. */
#ifndef OFFLOAD_CLI_VALUES_H
#define OFFLOAD_CLI_VALUES_H

#include "offload.h"

/* The room that nearly every number of this type fits in. */
int number_width(offload_dtype dtype);

/* Right-aligns a single number in `width`. An array shows only the ends of its long axes. */
void print_value(const offload_value *value, int width);
/* As Python prints it: "(3,)", "(2, 3)". */
void print_shape(int rank, const int64_t *shape);
void format_bytes(char *text, size_t size, double bytes);
void print_bytes(uint64_t bytes);
void format_seconds(char *text, size_t size, double seconds);
void print_seconds(double seconds);
/* In GB/s, with at least two significant digits. */
void print_rate(uint64_t bytes, double seconds);

#endif
