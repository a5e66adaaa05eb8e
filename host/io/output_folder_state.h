/* The insides of an output folder, which output_folder.c and output_folder_start.c share. */
#ifndef OFFLOAD_IO_OUTPUT_FOLDER_STATE_H
#define OFFLOAD_IO_OUTPUT_FOLDER_STATE_H

#include "io/output_folder.h"

#include <pthread.h>

/* Checksums of the files that runs write again and again, by which a file that is still as offload
 * left it is told from one that a user has written. */

typedef struct {
    char name[32];
    /* The latest comes last. The one before is in the folder until that has replaced it. */
    uint64_t checksums[2];
} OwnFile;

/* Empty when zeroed. A run has only a few such files; any more would only be kept needlessly. */
typedef struct {
    OwnFile files[16];
    size_t count;
} OwnVersions;

/* The lines of the folder's list: NAME/CHECKSUM. Taking one ignores any other, and cuts it up. */
void own_versions_append_lines(const OwnVersions *versions, Text *list);
void own_versions_take_line(OwnVersions *versions, char *line);

/* The heading, then a name or a checksum on each line. They are listed before their file appears,
 * so a crash never leaves a file of offload's unlisted. */
#define LIST_NAME ".offload-files"
#define LIST_HEADING "offload files 1\n"

struct OutputFolder {
    char *path; /* with a final slash */
    int fd, list_fd;
    Text scratch;
    bool visited, syncs_each_file, has_synced;

    pthread_mutex_t list_lock; /* for these */
    uint64_t list_size, synced_list_size;
    Text line;
    OwnVersions versions;
    uint64_t kept_count;
    Text first_kept;
};

/* Valid until the next use of the folder. It cannot fail, since `scratch` has room for any path. */
const char *folder_path_of(OutputFolder *folder, const char *name);

#endif
