/* Getting files onto the disk, and knowing whether they can have been lost on the way. */
#ifndef OFFLOAD_IO_DURABLE_H
#define OFFLOAD_IO_DURABLE_H

#include "core/text.h"

/* Given more, sync_files syncs the whole file system, which is then quicker. */
enum { MOST_FILES_SYNCED_SINGLY = 64 };

/* Syncs the files of a folder that `names` lists, each ended by a NUL, and then the folder. Those
 * that have been removed are skipped. `path` ends in a slash, and names the folder in errors. */
Status sync_files(int folder_fd, const char *path, const Text *names, bool with_parents, Poll poll);
Status sync_file_system(int folder_fd, const char *path);

typedef struct {
    char text[40];
} BootId;

/* Differs after a restart, and on another machine; empty if unknown. While it stays the same, what
 * was written can be read back even if it was never synced. */
BootId boot_id(void);

/* Refuses to write `bytes` in a folder whose disk has no room for them. */
Status check_disk_space(const char *folder, uint64_t bytes);
/* The same for the temporary file of stored values. */
Status check_temporary_space(uint64_t bytes);

#endif
