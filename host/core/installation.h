/* Finding the files that are installed with the library, wherever its prefix has been moved. */
#ifndef OFFLOAD_CORE_INSTALLATION_H
#define OFFLOAD_CORE_INSTALLATION_H

#include "core/status.h"

#include <limits.h>

/* The folder of the shared object that holds this code, or else of the program, links resolved. */
Status installation_folder(char folder[PATH_MAX]);
/* Gives the real path of the first `name` that exists in one of the `places`. These are glob
 * patterns relative to `folder`, each empty or ending in a slash, and the last is NULL.
 * STATUS_INVALID, with no message, if there is none. */
Status installation_find(const char *folder, const char *const *places, const char *name,
                         char path[PATH_MAX]);

/* Shared objects that hold what only some runs need, so that the others do not load it. */
typedef struct {
    const char *file;   /* "offload-mpi.so" */
    const char *symbol; /* its table of functions, named after their version */
    bool is_global;     /* what it loads later may need its symbols */
    /* For an error: what it provides, and what to do if its libraries do not load. */
    const char *subject, *remedy;
} Plugin;

/* Looks near the program or library that holds this code. STATUS_INVALID if it is not there, with
 * a message that only says where it looked. */
Status plugin_find(const Plugin *plugin, char path[PATH_MAX]);
/* It is never unloaded. */
Status plugin_load(const Plugin *plugin, const char *path, const void **table);

#endif
