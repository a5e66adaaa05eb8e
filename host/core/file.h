/* Whole reads and writes, and files that appear under their name only when complete. */
#ifndef OFFLOAD_CORE_FILE_H
#define OFFLOAD_CORE_FILE_H

#include "core/text.h"

#include <sys/stat.h>

/* `path` only names the file in errors. A file that ends early is an error. */
Status file_read_at(int fd, const char *path, void *data, uint64_t bytes, uint64_t offset);
Status file_write_at(int fd, const char *path, const void *data, uint64_t bytes, uint64_t offset);

/* Appends the file to `text`. STATUS_INVALID if it is unreadable or longer than `limit`. */
Status file_read_all(const char *path, uint64_t limit, Text *text);

/* Creates the folder and its missing parents. */
Status file_make_folders(const char *path, unsigned mode);

/* Whether the `result` of fsync or its kin is a success, or says that the file system has no such
 * call, which is no reason to refuse it. */
bool synced(int result);

/* Syncs an open folder and those above it on its file system, any of which may be new. A failure
 * leaves its cause in errno. */
bool file_sync_folders(int folder_fd);

/* Renames the file, within its folder, to the first kept-N-NAME that is free, and leaves that path
 * in the empty `kept`. */
Status file_keep(const char *path, Text *kept);

/* Finds the program that the first `length` bytes of `name` spell, as a path or along PATH, and
 * leaves its path in the empty `path`. */
bool file_find_program(const char *name, int length, Text *path, struct stat *facts);

/* Opens a file with no name in `folder`, or in the system's folder for large temporary files if
 * that is NULL. It is gone when closed. */
Status file_open_temporary(const char *folder, int *fd);

/* A file being written. A crash leaves nothing under `path`. */
typedef struct {
    int fd;
    char *path;
    char *hidden_path; /* NULL while the file has no name at all */
} PendingFile;

Status pending_file_open(PendingFile *file, const char *path);
/* Makes sure that it has a `hidden_path`, by which other processes can open it. */
Status pending_file_reveal(PendingFile *file);
/* Gives the file its name, replacing any file there; a `durable` one is on the disk before
 * that, and its name afterwards. The file is closed whether or not this succeeds. */
Status pending_file_commit(PendingFile *file, bool durable);
/* Does nothing to a zeroed, committed or discarded file. */
void pending_file_discard(PendingFile *file);

/* Writes a whole file through a PendingFile. */
Status file_replace(const char *path, const void *data, uint64_t bytes, bool durable);

#endif
