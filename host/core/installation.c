#include "core/installation.h"

#include "core/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

Status installation_folder(char folder[PATH_MAX])
{
    static const char program[] = "/proc/self/exe";
    Dl_info info;
    struct link_map *map = NULL;
    /* The program itself has no name in the loader's list. */
    const bool in_library = dladdr1(program, &info, (void **)&map, RTLD_DL_LINKMAP) && *map->l_name;
    const char *path = in_library ? map->l_name : program;
    if (!realpath(path, folder))
        return FAIL_ERRNO(STATUS_FAILED, "cannot look for offload's files beside %s", path);
    *strrchr(folder, '/') = '\0';
    return STATUS_OK;
}

Status installation_find(const char *folder, const char *const *places, const char *name,
                         char path[PATH_MAX])
{
    for (; *places; places++) {
        SCOPED_TEXT pattern = {0};
        for (const char *at = folder; *at; at++)
            text_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
        text_printf(&pattern, "/%s%s", *places, name);
        TRY(text_status(&pattern));
        SCOPED(globfree) glob_t matches = {0};
        const int outcome = glob(pattern.data, 0, NULL, &matches);
        if (outcome == 0 && realpath(matches.gl_pathv[0], path))
            return STATUS_OK;
        if (outcome == GLOB_NOSPACE || (outcome == 0 && errno == ENOMEM))
            return FAIL_NO_MEMORY();
    }
    return STATUS_INVALID;
}

/* From the folder of the program or library. All are relative, so that a prefix can move. */
static const char *const places[] = {"", "offload/", "../lib*/offload/", "../lib/*/offload/", NULL};

Status plugin_find(const Plugin *plugin, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    TRY(installation_folder(folder));
    const Status status = installation_find(folder, places, plugin->file, path);
    if (status != STATUS_INVALID)
        return status;
    return FAIL(STATUS_INVALID, "there is no %s in %s or in ../lib/offload from there",
                plugin->file, folder);
}

Status plugin_load(const Plugin *plugin, const char *path, const void **table)
{
    void *library = dlopen(path, RTLD_NOW | (plugin->is_global ? RTLD_GLOBAL : RTLD_LOCAL));
    if (!library)
        return FAIL(STATUS_FAILED, "cannot load %s: %s. %s", plugin->subject, dlerror(),
                    plugin->remedy);
    *table = dlsym(library, plugin->symbol);
    if (!*table)
        return FAIL(STATUS_FAILED, "%s belongs to another version of offload; install it again",
                    path);
    return STATUS_OK;
}
