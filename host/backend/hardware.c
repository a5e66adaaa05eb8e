#include "backend/hardware.h"

#include "backend/registry.h"
#include "core/cache.h"
#include "core/process.h"
#include "io/durable.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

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
