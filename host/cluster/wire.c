#include "cluster/wire.h"

#include "cluster/launcher.h"
#include "core/installation.h"

#include <dlfcn.h>

#define PLUGIN "offload-mpi.so"

/* From the folder of the program or library. All are relative, so that a prefix can move. */
static const char *const places[] = {"", "offload/", "../lib*/offload/", "../lib/*/offload/", NULL};

static Status open_plugin(const char *path, const Wire **wire)
{
    /* Global, since Open MPI's own plugins look for its symbols there. */
    void *plugin = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!plugin)
        return FAIL(STATUS_FAILED,
                    "cannot load MPI: %s. Install the MPI that offload was built with, or load its "
                    "module; " RUN_ALONE,
                    dlerror());
    *wire = dlsym(plugin, WIRE_SYMBOL);
    if (!*wire)
        return FAIL(STATUS_FAILED, "%s belongs to another version of offload; install it again",
                    path);
    return STATUS_OK;
}

Status wire_load(const Wire **wire)
{
    char folder[PATH_MAX], path[PATH_MAX];
    TRY(installation_folder(folder));
    if (installation_find(folder, places, PLUGIN, path))
        return open_plugin(path, wire);
    return FAIL(STATUS_INVALID,
                "a launcher started several ranks, but this offload was built without MPI, or has "
                "lost its plugin: there is no " PLUGIN " in %s or in ../lib/offload from there. "
                "Install MPI (libopenmpi-dev on Debian and Ubuntu) and build again with "
                "-DOFFLOAD_MPI=ON, or run without the launcher; " RUN_ALONE,
                folder);
}
