#include "session/device.h"
#include "backend/registry.h"
#include "backend/stand_in.h"
#include "core/machine.h"
#include "core/process.h"
#include "core/trace.h"
#include "measure/tuning.h"
#include <stdlib.h>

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

offload_error public_error(const Error *error)
{
    return (offload_error){.status = public_status(error->status),
                           .message = error->message,
                           .file = error->file[0] ? error->file : NULL,
                           .setting = error->setting[0] ? error->setting : NULL,
                           .line = error->line};
}

int public_shape(const Shape *shape, int64_t dims[MAX_RANK])
{
    for (int axis = 0; axis < shape->rank; axis++)
        dims[axis] = (int64_t)shape->dims[axis];
    return shape->rank;
}

offload_array public_form(const NamedValue *value)
{
    offload_array form = {.name = value->name, .dtype = (offload_dtype)value->dtype};
    form.rank = public_shape(&value->shape, form.shape);
    return form;
}

offload_counters public_counters(const RunCounters *counters, int passes)
{
    return (offload_counters){.passes = passes,
                              .bytes_to_device = counters->bytes_to_device,
                              .bytes_from_device = counters->bytes_from_device,
                              .kernel_seconds = counters->times.kernel_seconds,
                              .transfer_seconds = counters->times.transfer_seconds,
                              .launches = counters->times.launches};
}

static Status open_parts(const char *name, const offload_options *options,
                         Status (*poll)(void *context, double done), void *poll_context,
                         offload_device *handle)
{
    TRACE("open device");
    TRY(pool_create(options->threads ? (int)options->threads : machine_cores(), &handle->pool));
    const DeviceOptions device_options = {.pool = handle->pool,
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
    block_choices_load(device, pool_threads(handle->pool), &handle->block_choices);
    device->block_choices = &handle->block_choices;
    const ExecutorOptions executor_options = {.memory = options->memory,
                                              .device_memory = options->device_memory,
                                              .host_sharers = options->host_sharers,
                                              .device_sharers = options->device_sharers,
                                              .map_files = options->map_files,
                                              .resident = options->resident,
                                              .poll = poll,
                                              .poll_context = poll_context};
    return executor_create(device, handle->pool, &executor_options, &handle->executor);
}

Status device_handle_open(const char *name, const offload_options *options,
                          Status (*poll)(void *context, double done), void *poll_context,
                          offload_device **device)
{
    offload_device *handle = calloc(1, sizeof *handle);
    if (!handle)
        return FAIL_NO_MEMORY();
    atomic_init(&handle->holders, 1);
    const Status status = open_parts(name, options, poll, poll_context, handle);
    if (status == STATUS_OK)
        *device = handle;
    else
        device_handle_release(handle);
    return status;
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
    executor_destroy(device->executor);
    device_close(device->device);
    pool_destroy(device->pool);
    free(device->block_choices.items);
    free(device);
}

Status device_check_block(const Device *device, const char *block, const Place *place)
{
    int index;
    return block ? status_at(blocks_find(&device->info.blocks, block, &index), place) : STATUS_OK;
}
