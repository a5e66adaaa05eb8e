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

void own_versions_add(OwnVersions *versions, const char *name, uint64_t checksum);
bool own_versions_has(const OwnVersions *versions, const char *name);

/* The lines of the folder's list: NAME/CHECKSUM. Taking one ignores any other, and cuts it up. */
void own_version_append_line(const char *name, uint64_t checksum, Text *list);
void own_versions_append_lines(const OwnVersions *versions, Text *list);
void own_versions_take_line(OwnVersions *versions, char *line);

typedef enum {
    STANDING_NOTHING, /* that would be lost */
    STANDING_SAME,    /* an own version, with the new file's checksum */
    STANDING_USERS,   /* anything that offload cannot vouch for */
} Standing;

/* What stands under the `name` that `file` is to get. Where no versions are known, it is the user's
 * unless it is a remnant of `file`, and `checksum` is not used. */
Status own_versions_judge(const OwnVersions *versions, const char *name, const PendingFile *file,
                          uint64_t checksum, Standing *standing);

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
