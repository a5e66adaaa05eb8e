/* How far rounding may take one of a formula's values, on a healthy device, from another's. */
#ifndef OFFLOAD_GRAPH_TOLERANCE_H
#define OFFLOAD_GRAPH_TOLERANCE_H

#include "graph/values.h"

/* What a sum may be off by, relative to the sum of its terms' magnitudes. */
#define SINGLE_TOLERANCE 1e-5
#define DOUBLE_TOLERANCE 1e-12

/* `bounds` and `searched` are for graph_value. */
typedef struct {
    enum {
        TOLERANCE_EXACT,    /* every device must give the same */
        TOLERANCE_BOUNDED,  /* `bounds` has a float64 for each element; inf allows anything */
        TOLERANCE_SEARCHED, /* indices along `axes` of the array `searched`, which has `bounds` */
    } kind;
    size_t bounds, searched;
    Axes axes;
} Tolerance;

/* Adds values to the graph, so earlier NamedValues may move. With `across_domains`, a bound is
 * infinite where rounding decides whether a value is finite, as for the root of a difference that
 * cancels. STATUS_INVALID if the graph would be too large. */
Status graph_add_tolerance(Graph *graph, size_t value, bool across_domains, Tolerance *tolerance);

/* Whether the value comes of double precision alone. */
Status graph_value_is_double(const Graph *graph, size_t value, bool *is_double);

#endif
