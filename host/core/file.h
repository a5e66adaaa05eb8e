/* Whole reads and writes, and files that appear under their name only when complete. */
#ifndef OFFLOAD_CORE_FILE_H
#define OFFLOAD_CORE_FILE_H

#include "core/text.h"

#include <sys/stat.h>

/* Takes -1, and leaves errno as it was. */
void close_if_open(const int *fd);
/* For a descriptor that is closed at the end of its block. */
#define SCOPED_FD SCOPED(close_if_open) const int

/* `path` only names the file in errors. A file that ends early is an error. */
Status file_read_at(int fd, const char *path, void *data, uint64_t bytes, uint64_t offset);
Status file_write_at(int fd, const char *path, const void *data, uint64_t bytes, uint64_t offset);

/* Appends the file to `text`. STATUS_INVALID if it is unreadable or longer than `limit`. */
Status file_read_all(const char *path, uint64_t limit, Text *text);

/* Reads as much as fits, as a string, for the small files of /proc and /sys. False if that is
 * nothing. It sets no error. */
bool file_read_start(const char *path, char *start, size_t size);

/* The XXH64 of each 32 KiB in turn, seeded with that of the piece before, and at first with 0. */
Status file_checksum(int fd, const char *path, uint64_t *checksum);

/* Whether `part` is what a kill or a power cut could leave of `whole`: each of its pages is the
 * same there, or is all zeros. With -1 for `whole`, all must be zeros. */
Status file_is_remnant(int part, int whole, const char *path, bool *is_remnant);

/* Copies all of `from` to the start of `to`, and gives its size. */
Status file_copy(int from, int to, const char *path, uint64_t *size);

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
/* The one that NULL stands for there. */
const char *temporary_folder(void);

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
#define SCOPED_FILE SCOPED(pending_file_discard) PendingFile

/* Writes a whole file through a PendingFile. */
Status file_replace(const char *path, const void *data, uint64_t bytes, bool durable);

/* A file at a path of the user's choosing, which replaces nothing but an earlier one of its kind.
 * So a slip in the path cannot cost an input, a job file or a result. */
typedef struct {
    const char *name;      /* "trace" */
    const char *signature; /* how every such file starts; under 128 bytes */
} FileKind;

/* STATUS_INVALID if the path cannot be written, or holds something else. An empty file may go. */
Status own_file_open(PendingFile *file, const char *path, const FileKind *kind);
/* Sets an earlier file of this kind aside, as file_keep does. With none, `kept` stays empty. */
Status own_file_keep_earlier(const char *path, const FileKind *kind, Text *kept);
/* Looks at the path again, since the run may have written there. */
Status own_file_commit(PendingFile *file, const FileKind *kind);

#endif
