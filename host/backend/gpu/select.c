#include "backend/gpu/select.h"

#include "backend/gpu/tuning.h"
#include "core/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_GPU "no GPU was found through OpenCL"
#define INSTALL_DRIVER "if there is one, install its OpenCL driver"
#define EMULATION_NOTICE                                                                           \
    "the GPU kernels run on this machine's processor; times are emulated, and say nothing of a "   \
    "GPU"

static bool is_real_gpu(const OpenclTarget *target)
{
    return (target->type & CL_DEVICE_TYPE_GPU) && !target->is_software;
}

static Selection describe(const OpenclTarget *target, const char *family, size_t number)
{
    Selection found = {.target = target,
                       .info = {.kind = "gpu", .emulated = target->is_software, .available = true},
                       .notice = target->is_software ? EMULATION_NOTICE : ""};
    snprintf(found.info.id, sizeof found.info.id, "%s:%zu", family, number);
    snprintf(found.info.name, sizeof found.info.name, "%s%s", target->is_pocl ? "PoCL on " : "",
             target->name);
    /* A bad OFFLOAD_GPU_TUNING is reported when the device is opened. */
    GpuTuning tuning;
    if (gpu_choose_tuning(target, &tuning) == STATUS_OK)
        gpu_product_tuning_blocks(&tuning.products, &found.info.blocks);
    return found;
}

static bool find_gpu(size_t number, Selection *selection)
{
    const OpenclInventory *inventory = opencl_discover();
    for (size_t i = 0, seen = 0; i < inventory->count; i++) {
        if (is_real_gpu(&inventory->targets[i]) && seen++ == number) {
            *selection = describe(&inventory->targets[i], "gpu", number);
            return true;
        }
    }
    return false;
}

static bool find_any(size_t number, Selection *selection)
{
    const OpenclInventory *inventory = opencl_discover();
    if (number >= inventory->count)
        return false;
    *selection = describe(&inventory->targets[number], "opencl", number);
    return true;
}

static bool find_emulator(Selection *selection)
{
    const OpenclTarget *emulator = opencl_discover()->emulator;
    if (!emulator)
        return false;
    *selection = describe(emulator, "gpu", 0);
    snprintf(selection->info.id, sizeof selection->info.id, "gpu:emu");
    return true;
}

static Status add(DeviceList *devices, const DeviceInfo *info)
{
    return LIST_PUSH(*devices, *info) ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status add_missing(DeviceList *devices, const char *id, bool emulated, const char *reason)
{
    DeviceInfo info = {.kind = "gpu", .emulated = emulated};
    snprintf(info.id, sizeof info.id, "%s", id);
    snprintf(info.reason, sizeof info.reason, "%s", reason);
    return add(devices, &info);
}

Status gpu_list(DeviceList *devices)
{
    Selection found;
    size_t count = 0;
    devices->partial |= opencl_discover()->shortages > 0;
    for (; find_gpu(count, &found); count++)
        TRY(add(devices, &found.info));
    if (count == 0)
        TRY(add_missing(devices, "gpu:0", false, NO_GPU "; " INSTALL_DRIVER));
    if (find_emulator(&found))
        return add(devices, &found.info);
    return add_missing(devices, "gpu:emu", true, opencl_discover()->no_emulator_reason);
}

Status gpu_list_opencl(DeviceList *devices)
{
    Selection found;
    size_t count = 0;
    for (; find_any(count, &found); count++)
        TRY(add(devices, &found.info));
    if (count == 0)
        return add_missing(devices, "opencl:0", false, opencl_discover()->no_emulator_reason);
    return STATUS_OK;
}

static bool parse_number(const char *selector, size_t *number)
{
    *number = strtoul(selector, NULL, 10);
    return *selector && !selector[strspn(selector, "0123456789")];
}

static Status fail_missing(const char *family, const char *selector, Status (*list)(DeviceList *))
{
    DeviceList devices = {0};
    Text present = {0};
    Status status = list(&devices);
    for (size_t i = 0; i < devices.count; i++) {
        const DeviceInfo *info = &devices.items[i];
        if (info->available)
            text_printf(&present, "%s%s (%s)", present.length ? ", " : "there is only ", info->id,
                        info->name);
    }
    if (status == STATUS_OK)
        status = FAIL(STATUS_INVALID, "there is no device %s:%s: %s", family, selector,
                      present.length ? present.data : opencl_discover()->no_emulator_reason);
    text_free(&present);
    free(devices.items);
    return status;
}

static Status select_default(bool no_emulation, Selection *selection)
{
    if (find_gpu(0, selection))
        return STATUS_OK;
    if (no_emulation)
        return FAIL(STATUS_INVALID,
                    NO_GPU ", and --no-emulation rules out emulating one; " INSTALL_DRIVER);
    if (!find_emulator(selection))
        return FAIL(STATUS_INVALID, NO_GPU ": %s", opencl_discover()->no_emulator_reason);
    selection->notice = NO_GPU ", so " EMULATION_NOTICE;
    return STATUS_OK;
}

static Status fail_emulated(const char *id)
{
    return FAIL(STATUS_INVALID, "%s emulates a GPU, which --no-emulation rules out", id);
}

Status gpu_select(const char *selector, bool no_emulation, Selection *selection)
{
    if (!selector)
        return select_default(no_emulation, selection);
    if (strcmp(selector, "emu") == 0) {
        if (no_emulation)
            return fail_emulated("gpu:emu");
        if (find_emulator(selection))
            return STATUS_OK;
        return FAIL(STATUS_INVALID, "gpu:emu is not available: %s",
                    opencl_discover()->no_emulator_reason);
    }
    size_t number;
    if (!parse_number(selector, &number))
        return FAIL(STATUS_INVALID,
                    "unknown device \"gpu:%s\"; write gpu, gpu:emu, or a number as in gpu:0",
                    selector);
    return find_gpu(number, selection) ? STATUS_OK : fail_missing("gpu", selector, gpu_list);
}

Status gpu_select_opencl(const char *selector, bool no_emulation, Selection *selection)
{
    size_t number;
    if (!selector || !parse_number(selector, &number))
        return FAIL(STATUS_INVALID,
                    "opencl needs a device's number, as in opencl:0; `offload devices` lists them");
    if (!find_any(number, selection))
        return fail_missing("opencl", selector, gpu_list_opencl);
    return no_emulation && selection->info.emulated ? fail_emulated(selection->info.id) : STATUS_OK;
}
