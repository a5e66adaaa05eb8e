/* The table of elementwise functions, operators included: their names, types and lowering. */
#ifndef OFFLOAD_GRAPH_FUNCTIONS_H
#define OFFLOAD_GRAPH_FUNCTIONS_H

#include "core/text.h"
#include "graph/number.h"

typedef enum {
    GIVES_SAME,
    GIVES_REAL, /* the same, but real for complex arguments */
    GIVES_BOOL,
} Gives;

typedef struct {
    const char *name;
    int arity;
    /* Arguments are promoted to a common kind, and at least to `lowest`. */
    Kind lowest, highest;
    Gives gives;
    /* The first so many arguments are masks, and take no part in promotion. */
    int conditions;
    /* For what is above `highest`, or for masks where `refuses_masks`. */
    const char *advice;
    bool refuses_masks;
    bool swaps; /* its definitions take the two arguments in reverse */
    /* A definition for each kind of argument. Without `integer`, that for masks is used. Without a
     * complex one, the real one is applied to each part. With none, the value stays as it is. */
    const IntegerOperator *integer;
    RealUnary *mask, *real;
    RealBinary *mask2, *real2;
    ComplexUnary *cplx;
    ComplexBinary *cplx2;
    RealBinary *join; /* makes one mask of those of two parts */
} Function;

/* Whether it divides to a whole number or a remainder, or works on bits. */
static inline bool function_needs_every_digit(const Function *function)
{
    return function->highest == KIND_INTEGER || (function->integer && function->integer->divides);
}

/* NULL if there is none. Names that start with a space are internal. */
const Function *function_find(const char *name);
void function_offer_names(Suggestion *suggestion);

#endif
