/* Telling files apart by their bytes. `path` only names a file in errors. */
#ifndef OFFLOAD_IO_CONTENTS_H
#define OFFLOAD_IO_CONTENTS_H

#include "core/file.h"

/* The XXH64 of each 32 KiB in turn, seeded with that of the piece before, and at first with 0. */
Status file_checksum(int fd, const char *path, uint64_t *checksum);

/* Whether `part` is what a kill or a power cut could leave of `whole`: each of its pages is the
 * same there, or is all zeros. With -1 for `whole`, all must be zeros. */
Status file_is_remnant(int part, int whole, const char *path, bool *is_remnant);

/* Copies all of `from` to the start of `to`, and gives its size. */
Status file_copy(int from, int to, const char *path, uint64_t *size);

#endif
