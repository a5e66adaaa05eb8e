/* An input's file, shared by all that read it, so that it is unpacked or parsed once. */
#ifndef OFFLOAD_IO_INPUT_FILE_H
#define OFFLOAD_IO_INPUT_FILE_H

#include "io/array_file.h"

#include <sys/stat.h>

/* How much is known of a file; each level includes the one before. */
typedef enum {
    FILE_STAMPED,   /* `file.source` */
    FILE_DESCRIBED, /* the dtype, shape and strides of `file.array` */
    FILE_OPENED,
} FileAccess;

typedef struct {
    ArrayFile file;
    FileAccess access;
    ChangeWatch watch;
    Text notice; /* for the user; usually empty */
    size_t users;
    const struct FileSet *parts_are_in; /* or NULL */
    char path[];
} InputFile;

/* The caller is its first user. */
Status input_file_create(const ArrayFileSpec *spec, FileAccess access, Poll poll, InputFile **file);
InputFile *input_file_share(InputFile *file);
/* Clears the pointer, which may be NULL already. The last user closes the file. */
void input_file_release(InputFile **file);

/* Fails if the path no longer names this file, or the file or a part of it has been written to. */
Status input_file_verify(InputFile *file);

int64_t input_file_modified_ns(const InputFile *file);

typedef struct {
    uint64_t device, inode;
    int64_t size, modified_ns;
    bool has_checksum; /* see ChangeWatch */
    uint64_t checksum;
} KnownFile;

/* A set of files that knows each of them under any name or link. Empty when zeroed. */
typedef struct FileSet {
    LIST(KnownFile) files;
    LIST(uint64_t) parts; /* their file_identity */
    bool sorted;
} FileSet;

Status file_set_add(FileSet *set, const struct stat *facts);
bool file_set_has(FileSet *set, const char *path);
/* With its parts. */
Status file_set_add_input(FileSet *set, InputFile *file);
/* Whether the set has this open file, as it was when it was added. */
Status file_set_has_unchanged(FileSet *set, const InputFile *file, bool *unchanged);
void file_set_free(FileSet *set);

#endif
