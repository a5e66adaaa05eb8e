#include "core/optional_library.h"

#include "core/float_mode.h"
#include "core/lock.h"
#include "core/process.h"

#include <dlfcn.h>

/* It stays loaded until the process ends. */
static Status load(OptionalLibrary *library, const char *path)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    LOCKED(&mutex);
    if (library->is_loaded)
        return STATUS_OK;
    DEFAULT_FLOAT_MODE; /* its constructors may change that */
    void *handle = dlopen(library->file, RTLD_LAZY | RTLD_LOCAL);
    bool is_whole = handle != NULL;
    for (size_t i = 0; is_whole && library->symbols[i]; i++) {
        void *address = dlsym(handle, library->symbols[i]);
        memcpy((char *)library->pointers + i * sizeof address, &address, sizeof address);
        is_whole = address != NULL;
    }
    if (!is_whole)
        return FAIL(STATUS_FAILED,
                    "%s needs a library that cannot be loaded (%s); install the package %s", path,
                    dlerror(), library->package);
    library->is_loaded = true;
    return STATUS_OK;
}

Status optional_library_load(OptionalLibrary *library, const char *path)
{
    if (library->is_loaded)
        return STATUS_OK;
    fork_hold_off(); /* a child that was forked in the middle would hang in its own dlopen */
    const Status status = load(library, path);
    fork_allow();
    return status;
}

Status optional_library_absent(const char *package, const char *path)
{
    return FAIL(STATUS_FAILED,
                "%s needs a library that offload was built without; install the package %s, and "
                "build or install offload again",
                path, package);
}
