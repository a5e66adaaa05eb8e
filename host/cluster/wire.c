#include "cluster/wire.h"

#include "cluster/launcher.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define PLUGIN "offload-mpi.so"

/* From the folder of the program or library. All are relative, so that a prefix can move. */
static const char *const places[] = {"", "offload/", "../lib*/offload/", "../lib/*/offload/"};

static Status find_own_folder(char folder[PATH_MAX])
{
    Dl_info info;
    struct link_map *map = NULL;
    /* The program itself has no name in the loader's list. */
    const bool in_library = dladdr1(places, &info, (void **)&map, RTLD_DL_LINKMAP) && *map->l_name;
    const char *path = in_library ? map->l_name : "/proc/self/exe";
    if (!realpath(path, folder))
        return FAIL_ERRNO(STATUS_FAILED, "cannot look for " PLUGIN " beside %s", path);
    *strrchr(folder, '/') = '\0';
    return STATUS_OK;
}

static bool find_plugin(const char *folder, const char *place, char path[PATH_MAX])
{
    Text pattern = {0};
    for (; *folder; folder++)
        text_printf(&pattern, "%s%c", strchr("*?[\\", *folder) ? "\\" : "", *folder);
    text_printf(&pattern, "/%s" PLUGIN, place);
    glob_t matches = {0};
    const bool found = !pattern.failed && glob(pattern.data, 0, NULL, &matches) == 0 &&
                       realpath(matches.gl_pathv[0], path);
    globfree(&matches);
    text_free(&pattern);
    return found;
}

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
    TRY(find_own_folder(folder));
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (find_plugin(folder, places[i], path))
            return open_plugin(path, wire);
    return FAIL(STATUS_INVALID,
                "a launcher started several ranks, but this offload was built without MPI, or has "
                "lost its plugin: there is no " PLUGIN " in %s or in ../lib/offload from there. "
                "Install MPI (libopenmpi-dev on Debian and Ubuntu) and build again with "
                "-DOFFLOAD_MPI=ON, or run without the launcher; " RUN_ALONE,
                folder);
}
