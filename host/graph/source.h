/* The text that a graph was made from, and errors that quote its line and point at the place. */
#ifndef OFFLOAD_GRAPH_SOURCE_H
#define OFFLOAD_GRAPH_SOURCE_H

#include "graph/values.h"

/* Where the statements from `start` on came from, in a text that a program has put together. */
typedef struct {
    uint32_t start;
    int line;
    char *file;  /* or NULL */
    char *quote; /* what errors show instead of the statements, or NULL */
} SourcePlace;

typedef struct {
    char *text;
    FormulaOrigin origin;
    LIST(SourcePlace) places; /* in order; if there are any, they stand in for `origin` */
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

/* What a message calls the text of a span. Print it with "%.*s". */
typedef struct {
    int length;
    const char *text;
    bool is_whole_line; /* it is its place's quote */
} Excerpt;

Excerpt source_excerpt(const SourceText *source, Span span);

/* Copies the strings. */
Status source_add_place(SourceText *source, uint32_t start, const char *file, int line,
                        const char *quote);
/* Keeps only the first so many. */
void source_drop_places(SourceText *source, size_t count);
void source_clear(SourceText *source);

#endif
