#include "api/handles.h"

#include "backend/hardware.h"
#include "backend/inherited.h"
#include "backend/kinds.h"
#include "backend/registry.h"
#include "core/float_mode.h"
#include "core/fork.h"
#include "core/machine.h"
#include "core/trace.h"
#include "measure/block_choices.h"

#include <stdlib.h>

struct offload_device_list {
    DeviceList devices;
    struct {
        offload_device_info info;
        const char *blocks[MAX_BLOCKS];
    } * entries;
};

offload_device_info public_device_info(const DeviceInfo *info, const char *blocks[MAX_BLOCKS])
{
    for (int i = 0; i < info->blocks.count; i++)
        blocks[i] = info->blocks.names[i];
    return (offload_device_info){.id = info->id,
                                 .kind = info->kind,
                                 .name = info->name,
                                 .emulated = info->emulated,
                                 .available = info->available,
                                 .reason = info->available ? NULL : info->reason,
                                 .block_count = (size_t)info->blocks.count,
                                 .blocks = blocks,
                                 .simulated = info->simulated};
}

static Status open_parts(const char *name, const offload_options *options,
                         const ExecutorOptions *executor_options, offload_device *handle)
{
    TRACE("open device");
    Pool *pool;
    TRY(pool_create(options->threads ? (int)options->threads : machine_cores(), &pool));
    handle->pool = pool;
    const DeviceOptions device_options = {.pool = pool,
                                          .no_emulation = options->no_emulation,
                                          .timeout_seconds = options->timeout_seconds,
                                          .platform = options->platform,
                                          .bitstream = options->bitstream,
                                          .dry = options->dry};
    Device *device;
    TRY(device_open(name, &device_options, &device));
    handle->device = device;
    handle->info = public_device_info(&device->info, handle->blocks);
    handle->info.driver = device->driver;
    block_choices_load(device, pool_threads(pool), &handle->block_choices);
    device->block_choices = &handle->block_choices;
    Executor *executor;
    TRY(executor_create(device, pool, executor_options, &executor));
    handle->executor = executor;
    return STATUS_OK;
}

Status device_handle_open(const char *name, const offload_options *options,
                          Status (*poll)(void *context, double done), void *poll_context,
                          offload_device **device)
{
    offload_device *handle = calloc(1, sizeof *handle);
    if (!handle)
        return FAIL_NO_MEMORY();
    atomic_init(&handle->holders, 1);
    const ExecutorOptions executor_options = {.memory = options->memory,
                                              .device_memory = options->device_memory,
                                              .host_sharers = options->host_sharers,
                                              .device_sharers = options->device_sharers,
                                              .map_files = options->map_files,
                                              .resident = options->resident,
                                              .poll = poll,
                                              .poll_context = poll_context};
    const Status status = open_parts(name, options, &executor_options, handle);
    if (status == STATUS_OK)
        *device = handle;
    else
        offload_device_close(handle);
    return status;
}

offload_status offload_device_open(const char *name, const offload_options *options,
                                   offload_device **device)
{
    DEFAULT_FLOAT_MODE;
    static const offload_options defaults;
    REQUIRE(device);
    *device = NULL;
    REQUIRE(name);
    return public_status(
        device_handle_open(name, options ? options : &defaults, NULL, NULL, device));
}

offload_device *device_handle_hold(offload_device *device)
{
    atomic_fetch_add(&device->holders, 1);
    return device;
}

bool device_handle_is_torn(const offload_device *device)
{
    const unsigned user = device ? atomic_load(&device->user) : 0;
    return user && user != fork_count() + 1;
}

/* A guard against mistakes, and not a lock: an exchange would slow the smallest calls. */
Status device_handle_enter(offload_device *device)
{
    TRY(inherited_check(device->device));
    if (!atomic_load_explicit(&device->user, memory_order_acquire)) {
        atomic_store_explicit(&device->user, fork_count() + 1, memory_order_relaxed);
        return STATUS_OK;
    }
    if (device_handle_is_torn(device))
        return FAIL(STATUS_FAILED, "%s was in use on another thread at a fork; open it again here",
                    device->info.id);
    return FAIL(STATUS_INVALID,
                "%s is in the middle of another call; open it once for each thread, and do not use "
                "it from its poll",
                device->info.id);
}

Status device_handle_leave(offload_device *device, Status status)
{
    atomic_store_explicit(&device->user, 0, memory_order_release);
    return status;
}

void device_handle_release(offload_device *device)
{
    if (!device || atomic_fetch_sub(&device->holders, 1) > 1 || device_handle_is_torn(device))
        return;
    if (device->executor)
        executor_destroy(device->executor);
    if (device->device)
        device_close(device->device);
    if (device->pool)
        pool_destroy(device->pool);
    free(device->block_choices.items);
    free(device);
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
    list->entries = calloc(list->devices.count + 1, sizeof *list->entries);
    if (!list->entries)
        return FAIL_NO_MEMORY();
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
