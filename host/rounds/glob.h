/* The files that a path with * in it matches. */
#ifndef OFFLOAD_ROUNDS_GLOB_H
#define OFFLOAD_ROUNDS_GLOB_H

#include "core/text.h"

/* Empty when zeroed. */
typedef LIST(char *) FileNames;

typedef LIST(FileNames) FileNamesByRound;

/* Adds a list for each of `count` rounds from `first`: the files that folder + pattern matches in
 * that round, without `folder` and in natural order (2 before 10). Only * and {round} are special,
 * and only in `pattern`. A * stands for any characters but a slash or a name's leading dot. No
 * folder is listed again for each round. A round with no file is an error. */
Status glob_files(const char *folder, const char *pattern, uint64_t first, uint64_t count,
                  FileNamesByRound *rounds);
void file_names_free(FileNames *names);

#endif
