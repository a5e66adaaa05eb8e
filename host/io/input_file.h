/* An input's file, shared by all that read it, so that it is unpacked or parsed once. */
#ifndef OFFLOAD_IO_INPUT_FILE_H
#define OFFLOAD_IO_INPUT_FILE_H

#include "io/array_file.h"

/* How much is known of a file; each level includes the one before. */
typedef enum {
    FILE_STAMPED,   /* `file.source` */
    FILE_DESCRIBED, /* the dtype and shape of `file.array` */
    FILE_OPENED,
} FileAccess;

typedef struct {
    ArrayFile file;
    FileAccess access;
    ChangeWatch watch;
    Text notice; /* for the user; usually empty */
    size_t users;
    char path[];
} InputFile;

/* The caller is its first user. */
Status input_file_create(const ArrayFileSpec *spec, FileAccess access, Poll poll, InputFile **file);
InputFile *input_file_share(InputFile *file);
/* Clears the pointer, which may be NULL already. The last user closes the file. */
void input_file_release(InputFile **file);

/* Fails if the path no longer names this file, or the file has been written to. */
Status input_file_verify(InputFile *file);

int64_t input_file_modified_ns(const InputFile *file);

#endif
