/* Folders in which machine code may be kept, since no other user can change them. */
#ifndef OFFLOAD_CORE_FOLDER_H
#define OFFLOAD_CORE_FOLDER_H

#include "core/status.h"

#include <limits.h>
#include <sys/stat.h>

/* With all that it holds, as far as that is possible. Links are not followed. */
void folder_remove(const char *path);

/* Succeeds if no other user can move the folder, or replace what this user puts in it; a sticky
 * folder such as /tmp passes. That lasts for `resolved`, which has no links, but not for `path`.
 * STATUS_INVALID names the folder at fault; STATUS_FAILED means that it could not be examined. */
Status trust_folder(const char *path, char resolved[PATH_MAX]);

/* Whether it is this user's, and no one else may write to it. */
bool trust_is_private(const struct stat *facts);

/* So that the path of any file in a temporary folder fits PATH_MAX. */
#define LONGEST_TEMPORARY (PATH_MAX - NAME_MAX - 2)

typedef Status FolderUser(const char *folder, void *context);
/* Makes a new private folder, whose name starts with `prefix`, and gives it to `use`, which keeps
 * or removes it. A place may be full, over its quota or unable to run programs, which only trying
 * shows. So until `use` succeeds, this tries `first_place` unless that is NULL, the cache's folder
 * for `kind`, TMPDIR, /tmp and /dev/shm. The error is that of /tmp, which every system has. */
Status folder_try_temporary(const char *first_place, const char *kind, const char *prefix,
                            FolderUser *use, void *context);

#endif
