/* File names with {round}, {matrix} and * in them. {matrix:02} pads with zeros to two digits. */
#ifndef OFFLOAD_ROUNDS_PATHS_H
#define OFFLOAD_ROUNDS_PATHS_H

#include "core/text.h"

typedef struct {
    uint64_t round, matrix;
} MatrixId;

/* Appends the pattern with its fields filled in. Other braces are part of the name, unless they
 * look like a mistyped field, which is an error. */
Status path_pattern_expand(const char *pattern, MatrixId id, Text *path);

/* Whether the pattern has the field "round", or "matrix". */
bool path_pattern_uses(const char *pattern, const char *field);

typedef LIST(Names) FileNamesByRound;

/* Adds a list for each of `count` rounds from `first`: the files that folder + pattern matches in
 * that round, without `folder` and in natural order (2 before 10). Only * and {round} are special,
 * and only in `pattern`. A * stands for any characters but a slash or a name's leading dot. No
 * folder is listed again for each round. A round with no file is an error. */
Status glob_files(const char *folder, const char *pattern, uint64_t first, uint64_t count,
                  FileNamesByRound *rounds);

#endif
