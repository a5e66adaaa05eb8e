/* File names with {round}, {matrix} and * in them. */
#ifndef OFFLOAD_IO_PATH_PATTERN_H
#define OFFLOAD_IO_PATH_PATTERN_H

#include "core/text.h"

typedef struct {
    uint64_t round, matrix;
} MatrixId;

/* Appends the pattern with {round} and {matrix} filled in; {matrix:02} pads with zeros to two
 * digits. Other braces are part of the name, unless they look like a mistyped field, which is an
 * error. */
Status path_pattern_expand(const char *pattern, MatrixId id, Text *path);

/* Whether the pattern has the field "round", or "matrix". */
bool path_pattern_uses(const char *pattern, const char *field);

typedef LIST(Names) FileNamesByRound;

/* Adds a list for each of `count` rounds from `first`: the files that folder + pattern matches in
 * that round, without `folder` and in natural order (2 before 10). Only * and {round} are special,
 * and only in `pattern`. A * stands for any characters but a slash or a name's leading dot. No
 * folder is listed again for each round. A Zarr store counts as a file. A round with none is an
 * error. */
Status glob_files(const char *folder, const char *pattern, uint64_t first, uint64_t count,
                  FileNamesByRound *rounds);

/* The same for a pattern in which only * is special, and which may match nothing. Free the empty
 * `names` whether or not this succeeds. */
Status find_files(const char *folder, const char *pattern, Names *names);

/* Whether the pattern's first `length` bytes match a file, for any round and matrix. */
Status path_pattern_exists(const char *folder, const char *pattern, size_t length, bool *exists);

#endif
