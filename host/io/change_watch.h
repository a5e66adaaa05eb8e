/* Notices writes to a file through another program's shared mapping. Linux sets the file's time
 * only when such a write faults, and a page that is dirty already takes no fault. */
#ifndef OFFLOAD_IO_CHANGE_WATCH_H
#define OFFLOAD_IO_CHANGE_WATCH_H

#include "core/file.h"

typedef struct {
    bool in_memory;    /* on tmpfs, whose pages are never written back, and so never protected */
    bool has_checksum; /* in place of that, if it has had a writer or is read again and again */
    bool had_writer;   /* perhaps, when that was last asked */
    bool was_checked;
    uint64_t checksum;
} ChangeWatch;

/* Call it after taking the file's `facts`, and before reading. Any later write then changes the
 * file's time, or else change_watch_check finds it. `fd` is open for reading only. */
Status change_watch_begin(ChangeWatch *watch, int fd, const char *path, const struct stat *facts);
/* `change` gets what has been done to the file, or NULL. */
Status change_watch_check(ChangeWatch *watch, int fd, const char *path, const char **change);

#endif
