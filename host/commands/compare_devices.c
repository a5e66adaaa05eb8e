/* Which devices a comparison has, and their shares of the budget. */
#include "commands/compare.h"

#include "backend/kinds.h"
#include "backend/registry.h"
#include "core/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Status add_entrant(Comparison *comparison, const DeviceInfo *info)
{
    if (comparison->race.count == MAX_COMPARED)
        return FAIL(STATUS_INVALID, "at most %d devices can be compared; name fewer with --device",
                    MAX_COMPARED);
    comparison->entrants[comparison->race.count++].info = *info;
    comparison->ranking.count = comparison->race.count;
    return STATUS_OK;
}

static Status add_named(Comparison *comparison, const char *names)
{
    for (const char *rest = names; rest;) {
        DeviceInfo info = {.available = true};
        TRY(device_take_name(names, &rest, info.id, sizeof info.id));
        TRY(add_entrant(comparison, &info));
    }
    return STATUS_OK;
}

/* A device whose id does not start with its kind is another way to one that does. */
static Status add_listed(Comparison *comparison, const DeviceList *devices)
{
    const offload_options *options = &comparison->run->options;
    for (size_t i = 0; i < devices->count; i++) {
        DeviceInfo info = devices->items[i];
        /* The list knows only of the bitstreams that are found by themselves. */
        info.available |= options->bitstream && kind_loads_bitstreams(info.kind) && !info.emulated;
        if (info.simulated && info.available) {
            info.available = false;
            snprintf(info.reason, sizeof info.reason, "it is slow, so --device must name it");
        }
        if (string_starts_with(info.id, info.kind) && !(info.emulated && options->no_emulation))
            TRY(add_entrant(comparison, &info));
    }
    return STATUS_OK;
}

Status comparison_choose_devices(Comparison *comparison, const char *names)
{
    comparison->race.named = names != NULL;
    if (names)
        return add_named(comparison, names);
    DeviceList devices = {0};
    Status status = device_list(&devices);
    if (status == STATUS_OK)
        status = add_listed(comparison, &devices);
    free(devices.items);
    return status;
}

static Status seat_entrant(Comparison *comparison, size_t index)
{
    Entrant *entrant = &comparison->entrants[index];
    const offload_device *handle = entrant->handle;
    Seat *seat = &comparison->race.seats[index];
    RankedDevice *device = &comparison->ranking.devices[index];
    entrant->info = handle->device->info;
    seat->station = (Station){handle->device, handle->pool, handle->executor};
    seat->used.emulated = device->emulated = entrant->info.emulated;
    device->simulated = entrant->info.simulated;
    device->is_host = handle->device->borrows_host_memory;
    memcpy(device->id, entrant->info.id, sizeof device->id);
    for (size_t i = 0; i < index; i++) {
        if (strcmp(comparison->entrants[i].info.id, device->id) == 0)
            return FAIL(STATUS_INVALID, "the list names %s twice; leave one out", device->id);
    }
    return STATUS_OK;
}

/* One that was not named may fail to open, unless the board's description is what is wrong. */
static Status open_entrant(Comparison *comparison, size_t index, const offload_options *options)
{
    Entrant *entrant = &comparison->entrants[index];
    const double start = clock_seconds();
    const Status status = device_handle_open(entrant->info.id, options, race_between_chunks,
                                             &comparison->race, &entrant->handle);
    comparison->race.seats[index].opening_seconds = clock_seconds() - start;
    if (status == STATUS_OK)
        return seat_entrant(comparison, index);
    if (comparison->race.named || comparison->started ||
        (status == STATUS_INVALID && entrant->info.emulated &&
         (options->platform || options->bitstream)))
        return status;
    entrant->info.available = false;
    snprintf(entrant->info.reason, sizeof entrant->info.reason, "%.*s",
             (int)sizeof entrant->info.reason - 1, error_last()->message);
    return STATUS_OK;
}

static bool suits(const Comparison *comparison, const offload_options *options)
{
    const offload_options *open = &comparison->budgets;
    return comparison->referee && open->threads == options->threads &&
           open->memory == options->memory && open->device_memory == options->device_memory;
}

/* Half of a given budget holds inputs and results; the devices and the referee share the rest. */
Status comparison_open_devices(Comparison *comparison, const offload_options *options)
{
    if (suits(comparison, options))
        return STATUS_OK;
    comparison_close_devices(comparison);
    comparison->budgets = *options;
    comparison->held_memory = options->memory ? options->memory / 2 : machine_memory() / 2;
    uint64_t sharers = 1;
    for (size_t i = 0; i < comparison->race.count; i++)
        sharers += comparison->entrants[i].info.available;
    offload_options shared = *options;
    comparison->shares = 2 * sharers;
    shared.memory = divide_up(options->memory, comparison->shares);
    for (size_t i = 0; i < comparison->race.count; i++) {
        if (comparison->entrants[i].info.available)
            TRY(open_entrant(comparison, i, &shared));
    }
    shared.resident = false;
    return device_handle_open(HOST_DEVICE, &shared, race_between_chunks, &comparison->race,
                              &comparison->referee);
}

void comparison_close_devices(Comparison *comparison)
{
    for (size_t i = 0; i < comparison->race.count; i++) {
        offload_device_close(comparison->entrants[i].handle);
        comparison->entrants[i].handle = NULL;
        comparison->race.seats[i].station = (Station){0};
    }
    offload_device_close(comparison->referee);
    comparison->referee = NULL;
}
