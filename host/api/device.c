#include "api/handles.h"

#include "backend/registry.h"

#include <stdlib.h>

struct offload_device_list {
    DeviceList devices;
    struct {
        offload_device_info info;
        const char *blocks[MAX_BLOCKS];
    } * entries;
};

offload_status offload_device_open(const char *name, const offload_options *options,
                                   offload_device **device)
{
    DEFAULT_FLOAT_MODE;
    static const offload_options defaults;
    REQUIRE_PLACE(device);
    REQUIRE(name);
    return public_status(
        device_handle_open(name, options ? options : &defaults, NULL, NULL, device));
}

void offload_device_close(offload_device *device)
{
    if (device && device->poll)
        offload_device_set_poll(device, NULL, NULL);
    device_handle_release(device);
}

const offload_device_info *offload_device_describe(const offload_device *device)
{
    return device ? &device->info : NULL;
}

const char *offload_device_notice(const offload_device *device)
{
    return device && device->device->notice[0] ? device->device->notice : NULL;
}

uint64_t offload_device_memory_budget(const offload_device *device)
{
    return device ? executor_budgets(device->executor)->memory : 0;
}

static Status ask_caller(void *context)
{
    DEFAULT_FLOAT_MODE;
    const offload_device *device = context;
    if (!device || !device->poll || device->poll(device->poll_context))
        return STATUS_OK;
    return FAIL(STATUS_STOPPED, "stopped at the caller's request");
}

static Status ask_between_chunks(void *device, double done)
{
    (void)done;
    return ask_caller(device);
}

Poll device_handle_poll(offload_device *device)
{
    return (Poll){ask_caller, device};
}

void offload_device_set_poll(offload_device *device, offload_poll *poll, void *context)
{
    if (!device)
        return;
    device->poll = poll;
    device->poll_context = context;
    executor_set_poll(device->executor, poll ? ask_between_chunks : NULL, device);
}

static Status fill_list(offload_device_list *list)
{
    TRY(device_list(&list->devices));
    hardware_remember(&list->devices);
    TRY(ALLOCATE(list->entries, list->devices.count));
    for (size_t i = 0; i < list->devices.count; i++)
        list->entries[i].info =
            public_device_info(&list->devices.items[i], list->entries[i].blocks);
    return STATUS_OK;
}

offload_status offload_device_list_create(offload_device_list **list)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(list);
    *list = calloc(1, sizeof **list);
    const Status status = *list ? fill_list(*list) : FAIL_NO_MEMORY();
    if (status != STATUS_OK) {
        offload_device_list_free(*list);
        *list = NULL;
    }
    return public_status(status);
}

void offload_device_list_free(offload_device_list *list)
{
    if (!list)
        return;
    free(list->devices.items);
    free(list->entries);
    free(list);
}

size_t offload_device_list_count(const offload_device_list *list)
{
    return list ? list->devices.count : 0;
}

const offload_device_info *offload_device_list_get(const offload_device_list *list, size_t index)
{
    return index < offload_device_list_count(list) ? &list->entries[index].info : NULL;
}
