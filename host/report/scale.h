/* An axis: the range that holds some values, and round numbers to mark on it. */
#ifndef OFFLOAD_REPORT_SCALE_H
#define OFFLOAD_REPORT_SCALE_H

#include "report/html.h"

enum { MOST_TICKS = 10 };

/* Set the first three and zero the rest; offer every value, then settle it. */
typedef struct {
    const char *title;
    Unit unit;
    bool logarithmic;
    bool has_values;
    double low, high;
    double ticks[MOST_TICKS];
    int tick_count;
} Scale;

/* Not NaN or infinity; nor, on a logarithmic scale, zero or less. */
bool scale_can_show(const Scale *scale, double value);
/* For a value that it can show. */
void scale_offer(Scale *scale, double value);
void scale_settle(Scale *scale);
/* From 0 at the low end to 1 at the high end. */
double scale_place(const Scale *scale, double value);

#endif
