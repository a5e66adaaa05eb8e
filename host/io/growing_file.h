/* A table in the output folder that has each row as soon as it is added, so that neither a kill nor
 * a full disk can take it away. It appears with its first rows. */
#ifndef OFFLOAD_IO_GROWING_FILE_H
#define OFFLOAD_IO_GROWING_FILE_H

#include "io/output_folder.h"

#include <time.h>

/* Set the first two members, and zero the rest. */
typedef struct {
    OutputFolder *folder;
    const char *name;
    char *path; /* NULL until the file is there */
    int fd;
    uint64_t size;
    time_t checked_at;
} GrowingFile;

/* Adds the rows whole or not at all, and empties `rows` either way. */
Status growing_file_append(GrowingFile *file, Text *rows);
/* Adds the last rows, if any, and syncs the file. Its name waits for the folder's next sync. */
Status growing_file_finish(GrowingFile *file, Text *rows);
void growing_file_free(GrowingFile *file);

#endif
