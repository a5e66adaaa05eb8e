/* Notices writes to a file through another program's shared mapping. Linux sets the file's time
 * only when such a write faults, and a page that is dirty already takes no fault. */
#ifndef OFFLOAD_IO_CHANGE_WATCH_H
#define OFFLOAD_IO_CHANGE_WATCH_H

#include "core/file.h"

typedef struct {
    struct stat before; /* zeroed if the file could not be opened */
    bool in_memory;     /* on tmpfs, whose pages are never written back, and so never protected */
    bool has_checksum;  /* in place of that, if it may have a writer */
    uint64_t checksum;
} ChangeWatch;

/* Call it before reading the file. Afterwards a write moves the time on from that in `before`, or
 * else change_watch_check finds it. A file that cannot be opened is left for its reader to refuse.
 */
Status change_watch_begin(const char *path, ChangeWatch *watch);
/* `fd` is the file, open for reading. `change` gets what has been done to it, or NULL. */
Status change_watch_check(const ChangeWatch *watch, int fd, const char *path, const char **change);

#endif
