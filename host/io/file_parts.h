/* The files that hold an input's elements besides the one that the user named: a stack's members,
 * a store's chunks, an HDF5 file's external data. They are known by hashes, so that each takes only
 * 16 bytes. */
#ifndef OFFLOAD_IO_FILE_PARTS_H
#define OFFLOAD_IO_FILE_PARTS_H

#include "io/array_file.h"
#include "io/chunked.h"

/* The same under any name or link. */
uint64_t file_identity(const struct stat *facts);

/* A hash of a part's name, size and time. */
uint64_t part_version(const char *name, const struct stat *facts);
/* Folds parts into the size and time of the file that names them, so that a change shows there. */
void source_add_parts(struct stat *source, uint64_t bytes, uint64_t version);

/* Visits them. Most arrays have none. */
Status visit_parts(const Tensor *array, FileVisitor *visit, void *context);

/* Takes stock of an open file's parts, and folds their names, sizes and times into the size and
 * time of its `source`. Unless the spec only describes, each part gets a ChangeWatch. */
Status file_parts_survey(ArrayFile *file, const ArrayFileSpec *spec, Poll poll);
/* Fails if a part has been changed, replaced, added or removed since. */
Status file_parts_verify(ArrayFile *file);

/* Ends a message such as "x.npy was changed". */
#define DURING_THE_RUN " during the run; leave inputs alone until the run is over"

#endif
