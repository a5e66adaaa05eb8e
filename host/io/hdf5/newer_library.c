/* An older libhdf5 cannot read all that a newer one writes, and distributions lag behind h5py. */

#include "core/file.h"
#include "core/installation.h"
#include "io/hdf5/servers.h"

/* From a Python environment's bin, or from the folder of one of its packages. */
static Status find_near(const char *folder, char path[PATH_MAX])
{
    static const char *const wheel[] = {"../h5py.libs/", "../lib/python3*/site-packages/h5py.libs/",
                                        "../local/lib/python3*/dist-packages/h5py.libs/", NULL};
    static const char *const conda[] = {"../conda-meta/../lib/", NULL};
    const Status status = installation_find(folder, wheel, "libhdf5-*.so*", path);
    return status == STATUS_INVALID ? installation_find(folder, conda, "libhdf5.so", path) : status;
}

Status hdf5_find_newer_library(char path[PATH_MAX])
{
    char folder[PATH_MAX];
    TRY(installation_folder(folder));
    const Status status = find_near(folder, path);
    if (status != STATUS_INVALID)
        return status;
    SCOPED_TEXT python = {0};
    struct stat facts;
    if (!file_find_program("python3", (int)strlen("python3"), &python, &facts))
        return STATUS_INVALID;
    *strrchr(python.data, '/') = '\0';
    return find_near(python.data, path);
}
