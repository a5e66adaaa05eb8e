#include "backend/registry.h"

#include "backend/cpu/cpu.h"
#include "backend/fpga/fpga.h"
#include "backend/gpu/gpu.h"
#include "backend/kinds.h"
#include "backend/stand_in.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const Backend *backend;
} backends[] = {
    {"cpu", &cpu_backend},
    {"gpu", &gpu_backend},
    {"fpga", &fpga_backend},
    {"opencl", &opencl_backend},
};

static Status open_with(const Backend *backend, const char *selector, const DeviceOptions *options,
                        Device **device)
{
    TRY(backend->open(selector, options, device));
    if ((*device)->borrows_host_memory ||
        (options->dry ? dry_take_over(*device) : inherited_watch(*device)))
        return STATUS_OK;
    device_close(*device);
    *device = NULL;
    return FAIL_NO_MEMORY();
}

Status device_open(const char *name, const DeviceOptions *options, Device **device)
{
    *device = NULL;
    if (strcmp(name, "auto") == 0)
        name = HOST_DEVICE;
    const char *colon = strchr(name, ':');
    char family[32];
    snprintf(family, sizeof family, "%.*s", (int)strcspn(name, ":"), name);
    Suggestion suggestion = {.typed = family};
    suggestion_offer(&suggestion, "auto");
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        if (strcmp(family, backends[i].name) == 0)
            return open_with(backends[i].backend, colon ? colon + 1 : NULL, options, device);
        suggestion_offer(&suggestion, backends[i].name);
    }
    if (suggestion.best)
        return FAIL(STATUS_INVALID, "there is no device `%s`; did you mean `%s`?", name,
                    suggestion.best);
    return FAIL(
        STATUS_INVALID,
        "there is no device `%s`; use auto, cpu, gpu, fpga, or an id from `offload devices`", name);
}

void device_close(Device *device)
{
    if (!device)
        return;
    inherited_forget(device);
    device->backend->close(device);
}

Status device_take_name(const char *list, const char **rest, char *name, size_t size)
{
    const char *start = *rest + strspn(*rest, " ");
    const size_t length = strcspn(start, ", ");
    const char *end = start + length + strspn(start + length, " ");
    snprintf(name, size, "%.*s", (int)length, start);
    if (!length || (*end && *end != ',') || strcmp(name, "auto") == 0)
        return FAIL(STATUS_INVALID,
                    "\"%s\" is not a list of devices; write it as in --device cpu,gpu", list);
    *rest = *end ? end + 1 : NULL;
    return STATUS_OK;
}

Status device_list(DeviceList *devices)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        TRY(backends[i].backend->list(devices));
    return STATUS_OK;
}

Status source_target_find(const char *name, const SourceTarget **target)
{
    static const SourceTarget opencl = {gpu_usual_tiles, gpu_append_usual_source};
    *target = &opencl;
    if (strcmp(name, "opencl") == 0)
        return STATUS_OK;
    if (strcmp(name, "hls") == 0)
        return FAIL(STATUS_INVALID, "an FPGA needs no source for a formula, since the stock "
                                    "bitstream runs every one; build "
                                    "that with `cmake --build build --target bitstream-BOARD`, and "
                                    "run the job with --device fpga");
    return FAIL(STATUS_INVALID, "there is no target `%s`; use opencl", name);
}
