#include "backend/registry.h"

#include "backend/cpu/cpu.h"
#include "backend/fpga/fpga.h"
#include "backend/gpu/gpu.h"
#include "backend/kinds.h"
#include "backend/stand_in.h"
#include "core/cache.h"
#include "core/process.h"
#include "io/durable.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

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
    if (!options->dry && backend != &cpu_backend)
        inherited_watch(*device);
    if (!options->dry || (*device)->borrows_host_memory || dry_take_over(*device))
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

#define KIND "hardware"
enum { FORMAT = 1, SECONDS_IN_DAY = 86400 };

/* Those that choose drivers, hide devices, or find bitstreams. */
static const char *const variables[] = {
    "OCL_ICD_VENDORS",      "OCL_ICD_FILENAMES",     "OPENCL_VENDOR_PATH", "LD_LIBRARY_PATH",
    "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",  "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK",
    "RUSTICL_ENABLE",       "POCL_DEVICES",          "XILINX_XRT",         "XCL_EMULATION_MODE",
    "OFFLOAD_PCI_DEVICES",  "OFFLOAD_BITSTREAM_PATH"};

/* An entry for each host and environment, since they may share a cache. */
static CacheKey entry_key(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    SCOPED_TEXT recipe = {0};
    text_printf(&recipe, "%d %zu %s", FORMAT, sizeof(KeptDevice), host);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = environment_get(variables[i]);
        text_printf(&recipe, "\n%s", value ? value : "");
    }
    return cache_key(&recipe);
}

uint64_t hardware_visibility(void)
{
    const CacheKey key = entry_key();
    return string_hash(key.hex);
}

static void append_last_change(Text *text, const char *path)
{
    struct stat facts;
    if (path && stat(path, &facts) == 0)
        text_printf(text, "\n%s %lld.%ld", path, (long long)facts.st_mtim.tv_sec,
                    facts.st_mtim.tv_nsec);
}

/* An entry starts with this, and counts only while it stays the same. */
static CacheKey circumstances(void)
{
    static const char *const paths[] = {"/etc/OpenCL/vendors", "/dev/dri", "/dev/nvidiactl"};
    SCOPED_TEXT text = {0};
    text_printf(&text, "%s %lld", boot_id().text, (long long)time(NULL) / SECONDS_IN_DAY);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        append_last_change(&text, paths[i]);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        append_last_change(&text, environment_get(variables[i]));
    return cache_key(&text);
}

/* An id that does not start with its kind is a second name, such as opencl:0. */
static bool is_hardware(const DeviceInfo *info)
{
    return info->available && !info->emulated && strcmp(info->kind, "cpu") != 0 &&
           string_starts_with(info->id, info->kind);
}

static void store(const DeviceList *devices, Text *entry)
{
    const CacheKey now = circumstances();
    text_append_bytes(entry, now.hex, sizeof now.hex);
    for (size_t i = 0; i < devices->count; i++) {
        const KeptDevice device = KEEP_DEVICE(&devices->items[i]);
        if (is_hardware(&devices->items[i]))
            text_append_bytes(entry, &device, sizeof device);
    }
    if (!entry->failed && !devices->partial) /* a cache that cannot be written only costs time */
        cache_store(KIND, entry_key(), entry->data, entry->length);
}

void hardware_remember(const DeviceList *devices)
{
    SCOPED_TEXT entry = {0};
    store(devices, &entry);
}

void hardware_forget(void)
{
    const Error error = *error_last();
    cache_store(KIND, entry_key(), "", 1);
    *error_last() = error;
}

static Status load_or_search(Text *entry)
{
    const CacheKey now = circumstances();
    if (cache_load(KIND, entry_key(), entry) && entry->length >= sizeof now.hex &&
        memcmp(entry->data, now.hex, sizeof now.hex) == 0)
        return STATUS_OK;
    text_clear(entry);
    DeviceList devices = {0};
    const Status status = device_list(&devices);
    if (status == STATUS_OK)
        store(&devices, entry);
    free(devices.items);
    return status == STATUS_OK ? text_status(entry) : status;
}

Status hardware_find(Hardware *hardware)
{
    SCOPED_TEXT entry = {0};
    TRY(load_or_search(&entry));
    KeptDevice device;
    for (size_t at = sizeof(CacheKey); at + sizeof device <= entry.length; at += sizeof device) {
        memcpy(&device, entry.data + at, sizeof device);
        if (!LIST_PUSH(*hardware, device))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}
