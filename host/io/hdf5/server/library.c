#include "io/hdf5/server/library.h"

#include "core/process.h"

#include <dlfcn.h>
#include <stdio.h>

Hdf5 h5;
static bool met_newer_format;

static OptionalLibrary library =
    OPTIONAL_LIBRARY(OFFLOAD_HDF5_LIBRARY, "libhdf5-dev", h5, HDF5_SYMBOLS);

static bool find_either(void *handle, const char *newer, const char *older, void *pointer)
{
    void *address = dlsym(handle, newer);
    if (!address)
        address = dlsym(handle, older);
    memcpy(pointer, &address, sizeof address);
    return address != NULL;
}

Status hdf5_load(const char *file, const char *path)
{
    const char *chosen = environment_get("OFFLOAD_LIBHDF5");
    if (chosen && *chosen)
        library.file = chosen;
    else if (*file)
        library.file = file;
    const Status status = optional_library_load(&library, path);
    if (status != STATUS_OK && library.file == chosen)
        error_append(", and correct or unset OFFLOAD_LIBHDF5");
    TRY(status);
    /* Some plugins expect its symbols without linking it. */
    void *handle = dlopen(library.file, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    if (!handle || !find_either(handle, "H5Lvisit2", "H5Lvisit", &h5.visit_links) ||
        !find_either(handle, "H5Dread_chunk2", "H5Dread_chunk", &h5.read_chunk) || h5.H5open() < 0)
        return FAIL(STATUS_FAILED, "%s needs libhdf5 1.10.3 or newer, and %s does not start as one",
                    path, library.file);
    h5.H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return STATUS_OK;
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *context)
{
    Hdf5Cause *cause = context;
    if (depth == 0 && error->desc)
        snprintf(cause->text, sizeof cause->text, "%.*s", (int)strcspn(error->desc, "\n"),
                 error->desc);
    return 0;
}

Hdf5Cause hdf5_cause(void)
{
    Hdf5Cause cause = {.text = "its metadata makes no sense"};
    h5.H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
    cause.is_newer_format = strstr(cause.text, "version") != NULL;
    met_newer_format |= cause.is_newer_format;
    return cause;
}

bool hdf5_met_newer_format(void)
{
    return met_newer_format;
}

void hdf5_release(const hid_t *id)
{
    if (*id > 0)
        h5.H5Idec_ref(*id);
}
