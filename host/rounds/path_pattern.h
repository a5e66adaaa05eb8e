/* File names with {round} and {matrix} in them. {matrix:02} pads with zeros to two digits. */
#ifndef OFFLOAD_ROUNDS_PATH_PATTERN_H
#define OFFLOAD_ROUNDS_PATH_PATTERN_H

#include "core/text.h"

typedef struct {
    uint64_t round, matrix;
} MatrixId;

/* Appends the pattern with its fields filled in. Other braces are part of the name, unless they
 * look like a mistyped field, which is an error. */
Status path_pattern_expand(const char *pattern, MatrixId id, Text *path);

/* Whether the pattern has the field "round", or "matrix". */
bool path_pattern_uses(const char *pattern, const char *field);
/* The opening brace of that field's first use, or NULL. */
const char *path_pattern_find(const char *pattern, const char *field);

#endif
