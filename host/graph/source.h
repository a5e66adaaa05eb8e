/* The text that a graph was made from, and errors that quote its line and point at the place. */
#ifndef OFFLOAD_GRAPH_SOURCE_H
#define OFFLOAD_GRAPH_SOURCE_H

#include "graph/values.h"

typedef struct {
    char *text;
    FormulaOrigin origin;
} SourceText;

/* Bytes of the formula's text, from `start` up to `end`. */
typedef struct {
    uint32_t start, end;
} Span;

/* Sets an error that quotes the line and points at `span`; evaluates to STATUS_INVALID. */
#define FAIL_AT(source, span, ...)                                                                 \
    (error_set(STATUS_INVALID, __VA_ARGS__), source_point_at(source, span), STATUS_INVALID)

/* Adds the place to this thread's error. */
void source_point_at(const SourceText *source, Span span);

#endif
