/* A file at a path of the user's choosing, which replaces nothing but an earlier one of its kind.
 * So a slip in the path cannot cost an input, a job file or a result. */
#ifndef OFFLOAD_CORE_OWN_FILE_H
#define OFFLOAD_CORE_OWN_FILE_H

#include "core/file.h"

typedef struct {
    const char *name;      /* "trace" */
    const char *signature; /* how every such file starts; under 128 bytes */
} FileKind;

/* STATUS_INVALID if the path cannot be written, or holds something else. An empty file may go. */
Status own_file_open(PendingFile *file, const char *path, const FileKind *kind);
/* Sets an earlier file of this kind aside, as file_keep does. With none, `kept` stays empty. */
Status own_file_keep_earlier(const char *path, const FileKind *kind, Text *kept);
/* Looks at the path again, since the run may have written there. The file is closed either way. */
Status own_file_commit(PendingFile *file, const FileKind *kind);

#endif
