/* Checksums of the files that runs write again and again, by which a file that is still as offload
 * left it is told from one that a user has written. */
#ifndef OFFLOAD_IO_OWN_VERSIONS_H
#define OFFLOAD_IO_OWN_VERSIONS_H

#include "core/file.h"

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

#endif
