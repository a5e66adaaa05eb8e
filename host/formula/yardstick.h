/* What a difference in one of a formula's values is measured against. */
#ifndef OFFLOAD_FORMULA_YARDSTICK_H
#define OFFLOAD_FORMULA_YARDSTICK_H

#include "formula/formula.h"

typedef struct {
    enum {
        YARDSTICK_NONE,     /* the value's own magnitude serves */
        YARDSTICK_SUM,      /* `value` is the same sum or mean, of absolute values */
        YARDSTICK_SEARCHED, /* `value` is the array that an index points into, along `axes` */
    } kind;
    size_t value; /* for graph_value */
    Axes axes;
} Yardstick;

/* Adds a value to the graph, unless the kind is none. Earlier NamedValues may move. */
Status graph_add_yardstick(Graph *graph, size_t value, Yardstick *yardstick);

/* Whether the value comes of double precision alone. */
Status graph_value_is_double(const Graph *graph, size_t value, bool *is_double);

#endif
