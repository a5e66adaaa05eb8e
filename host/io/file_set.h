/* A set of files that knows each of them under any name or link. */
#ifndef OFFLOAD_IO_FILE_SET_H
#define OFFLOAD_IO_FILE_SET_H

#include "core/base.h"
#include "io/input_file.h"

#include <sys/stat.h>

typedef struct {
    uint64_t device, inode;
    int64_t size;
    struct timespec modified;
    bool has_checksum; /* see ChangeWatch */
    uint64_t checksum;
} KnownFile;

/* Empty when zeroed. */
typedef struct {
    LIST(KnownFile) files;
    bool sorted;
} FileSet;

Status file_set_add(FileSet *set, const struct stat *facts);
bool file_set_has(FileSet *set, const char *path);
Status file_set_add_input(FileSet *set, const InputFile *file);
/* Whether the set has this open file, as it was when it was added. */
Status file_set_has_unchanged(FileSet *set, const InputFile *file, bool *unchanged);
void file_set_free(FileSet *set);

#endif
