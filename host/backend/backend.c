#include "backend/backend.h"

#include "core/cache.h"

#include <stdio.h>

Status device_launch_and_read(Device *device, int queue, Buffer *buffer, const Launch *launches,
                              size_t count, Download download)
{
    const Backend *backend = device->backend;
    if (count && download.bytes && backend->launch_and_read)
        return backend->launch_and_read(device, queue, buffer, launches, count, download);
    if (count)
        TRY(backend->launch(device, queue, buffer, launches, count));
    if (!download.bytes)
        return STATUS_OK;
    return backend->read(device, queue, buffer, download.offset, download.to, download.bytes);
}

Status device_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan, Module **module)
{
    GemmForm tuned = *form;
    if (form->precision == PRECISION_FP64) {
        if (!device->has_float64)
            return FAIL(STATUS_INVALID,
                        "%s has no float64 arithmetic, which this matrix product needs; convert "
                        "its operands to float32 or complex64, or use another device, such as cpu",
                        device->info.id);
        tuned.block = tuned.preferred_block = NULL;
        return device->backend->prepare_gemm(device, &tuned, plan, module);
    }
    if (device->forms_seen && !LIST_PUSH(*device->forms_seen, *form))
        return FAIL_NO_MEMORY();
    if (!tuned.preferred_block)
        tuned.preferred_block = block_choices_find(device->block_choices, form);
    return device->backend->prepare_gemm(device, &tuned, plan, module);
}

const char *device_label(const DeviceInfo *info)
{
    return info->simulated ? " (simulated)" : info->emulated ? " (emulated)" : "";
}

void device_add_notice(Device *device, const char *notice)
{
    const size_t length = strlen(device->notice);
    if (*notice)
        snprintf(device->notice + length, sizeof device->notice - length, "%s%s",
                 length ? "\n" : "", notice);
}

void device_check_cache(Device *device, const char *kind)
{
    if (cache_is_exposed(kind))
        device_add_notice(device, error_last()->message);
}
