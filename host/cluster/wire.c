#include "cluster/wire.h"

#include "cluster/launcher.h"
#include "core/installation.h"

static const Plugin plugin = {
    .file = "offload-mpi.so",
    .symbol = WIRE_SYMBOL,
    .is_global = true, /* Open MPI's own plugins look for its symbols there */
    .subject = "MPI",
    .remedy = "Install the MPI that offload was built with, or load its module; " RUN_ALONE};

Status wire_load(const Wire **wire)
{
    char path[PATH_MAX];
    const Status status = plugin_find(&plugin, path);
    if (status == STATUS_INVALID)
        return FAIL(
            status,
            "a launcher started several ranks, but this offload was built without MPI, or "
            "has lost its plugin: %s. Install MPI (libopenmpi-dev on Debian and Ubuntu) "
            "and build again with -DOFFLOAD_MPI=ON, or run without the launcher; " RUN_ALONE,
            error_last()->message);
    TRY(status);
    const void *table;
    TRY(plugin_load(&plugin, path, &table));
    *wire = table;
    return STATUS_OK;
}
