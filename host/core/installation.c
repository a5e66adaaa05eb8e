#include "core/installation.h"

#include "core/text.h"

#include <dlfcn.h>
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

static bool find_in(const char *folder, const char *place, const char *name, char path[PATH_MAX])
{
    Text pattern = {0};
    for (; *folder; folder++)
        text_printf(&pattern, "%s%c", strchr("*?[\\", *folder) ? "\\" : "", *folder);
    text_printf(&pattern, "/%s%s", place, name);
    glob_t matches = {0};
    const bool found = !pattern.failed && glob(pattern.data, 0, NULL, &matches) == 0 &&
                       realpath(matches.gl_pathv[0], path);
    globfree(&matches);
    text_free(&pattern);
    return found;
}

bool installation_find(const char *folder, const char *const *places, const char *name,
                       char path[PATH_MAX])
{
    while (*places && !find_in(folder, *places, name, path))
        places++;
    return *places != NULL;
}
