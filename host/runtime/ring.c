#include "runtime/ring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

Status ring_create(Ring *ring, Device *device)
{
    *ring = (Ring){.device = device, .slots = calloc((size_t)device->queue_count, sizeof(Slot))};
    return ring->slots ? STATUS_OK : FAIL_NO_MEMORY();
}

static void free_host(Device *device, Slot *slot)
{
    if (slot->staging)
        device->backend->free(device, slot->staging);
    else
        pages_free(slot->host, slot->host_bytes);
    slot->staging = NULL;
    slot->host = NULL;
    slot->host_bytes = 0;
}

static void free_buffer(Device *device, Slot *slot)
{
    if (slot->buffer)
        device->backend->free(device, slot->buffer);
    slot->buffer = NULL;
    slot->residents.count = 0;
}

static void free_unless_sized(Device *device, Buffer **buffer, uint64_t bytes)
{
    if (*buffer && (*buffer)->bytes != bytes) {
        device->backend->free(device, *buffer);
        *buffer = NULL;
    }
}

void ring_free_buffers(Ring *ring)
{
    free_unless_sized(ring->device, &ring->shared, 0);
    free_unless_sized(ring->device, &ring->fetched, 0);
    for (int i = 0; ring->slots && i < ring->device->queue_count; i++) {
        free_host(ring->device, &ring->slots[i]);
        free_buffer(ring->device, &ring->slots[i]);
    }
}

void ring_destroy(Ring *ring)
{
    ring_free_buffers(ring);
    for (int i = 0; ring->slots && i < ring->device->queue_count; i++) {
        Slot *slot = &ring->slots[i];
        free(slot->operands.items);
        free(slot->uploads.items);
        free(slot->windows.items);
        free(slot->residents.items);
        scatter_free(&slot->scatter);
    }
    free(ring->slots);
}

static Status allocate_host(Device *device, int queue, Slot *slot, uint64_t bytes)
{
    free_host(device, slot);
    if (device->borrows_host_memory) {
        slot->host = pages_allocate(bytes);
        if (!slot->host)
            return FAIL(STATUS_FAILED, "out of memory for a buffer; lower --memory");
    } else {
        TRY(device->backend->allocate(device, queue, BUFFER_STAGING, bytes, &slot->staging));
        slot->host = slot->staging->host;
    }
    slot->host_bytes = bytes;
    return STATUS_OK;
}

static uint64_t buffer_bytes(const Slot *slot)
{
    if (slot->borrowed_bytes)
        return slot->borrowed_bytes;
    return slot->buffer ? slot->buffer->bytes : 0;
}

static uint64_t size_to_allocate(uint64_t needed, uint64_t usual, uint64_t share)
{
    return max_u64(needed, min_u64(usual, share / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT));
}

/* What was allocated under another division of the budget goes, if keeping it could break this one.
 */
static void shed_excess(Ring *ring, const RingSize *size, uint64_t host_bytes,
                        uint64_t device_bytes)
{
    uint64_t host = 0, device = 0;
    for (int i = 0; i < ring->device->queue_count; i++) {
        const Slot *slot = &ring->slots[i];
        host +=
            i < size->slots && slot->host_bytes < size->host_bytes ? host_bytes : slot->host_bytes;
        device += i < size->slots && buffer_bytes(slot) < size->device_bytes ? device_bytes
                                                                             : buffer_bytes(slot);
    }
    for (int i = 0; i < ring->device->queue_count; i++) {
        if (host > size->host_allowance)
            free_host(ring->device, &ring->slots[i]);
        if (device > size->device_allowance && !ring->slots->borrowed_bytes)
            free_buffer(ring->device, &ring->slots[i]);
    }
}

/* While the slots borrow a buffer, the ring's own ones are in no allowance, so they go. */
static Status reserve_shared(Ring *ring, const RingSize *size)
{
    Device *device = ring->device;
    if (size->fetched_bytes && !ring->fetched)
        TRY(device->backend->allocate(device, 0, BUFFER_STAGING, size->fetched_bytes,
                                      &ring->fetched));
    if (!size->shared_bytes || ring->shared)
        return STATUS_OK;
    for (int i = 0; ring->slots->borrowed_bytes && i < device->queue_count; i++)
        free_unless_sized(device, &ring->slots[i].own_buffer, 0);
    ring->flags_are_clear = false;
    return device->backend->allocate(device, 0, BUFFER_DEVICE, size->shared_bytes, &ring->shared);
}

Status ring_reserve(Ring *ring, const RingSize *size)
{
    Device *device = ring->device;
    const uint64_t queues = (uint64_t)device->queue_count;
    const uint64_t host_bytes =
        size_to_allocate(size->host_bytes, size->usual_bytes, size->host_allowance / queues);
    const uint64_t device_bytes =
        size_to_allocate(size->device_bytes, size->usual_bytes,
                         min_u64(size->device_allowance / queues, device->max_buffer_bytes));
    shed_excess(ring, size, host_bytes, device_bytes);
    free_unless_sized(device, &ring->shared, size->shared_bytes);
    free_unless_sized(device, &ring->fetched, size->fetched_bytes);
    for (int i = 0; i < size->slots; i++) {
        Slot *slot = &ring->slots[i];
        if (slot->host_bytes < size->host_bytes)
            TRY(allocate_host(device, i, slot, host_bytes));
        if (buffer_bytes(slot) < size->device_bytes) {
            free_buffer(device, slot);
            TRY(device->backend->allocate(device, i, BUFFER_DEVICE, device_bytes, &slot->buffer));
        }
        if (!slot->residents.count)
            slot->residents_end = size->host_bytes;
    }
    return reserve_shared(ring, size);
}

void ring_forget_residents(Ring *ring)
{
    for (int i = 0; i < ring->device->queue_count; i++)
        ring->slots[i].residents.count = 0;
}

void ring_borrow(Ring *ring, Buffer *buffer, uint64_t bytes)
{
    for (Slot *slot = ring->slots; slot < ring->slots + ring->device->queue_count; slot++) {
        if (!slot->borrowed_bytes)
            slot->own_buffer = slot->buffer;
        slot->buffer = buffer ? buffer : slot->own_buffer;
        slot->borrowed_bytes = buffer ? bytes : 0;
    }
    ring->latest_queue = 0;
    ring_forget_residents(ring);
}

bool ports_read_the_same(const Port *a, const Port *b)
{
    return a->array == b->array && a->type.role == b->type.role &&
           index_map_equal(&a->map, &b->map);
}

Residence slot_find_resident(Slot *slot, Resident *part)
{
    for (size_t i = 0; i < slot->residents.count; i++) {
        Resident *resident = &slot->residents.items[i];
        if (memcmp(&resident->area, &part->area, sizeof part->area) == 0 &&
            resident->matrix == part->matrix && ports_read_the_same(resident->port, part->port) &&
            layout_equal(resident->layout, part->layout)) {
            const bool current = resident->data == part->data;
            resident->data = part->data;
            part->address = resident->address;
            return current ? RESIDENCE_CURRENT : RESIDENCE_STALE;
        }
    }
    return RESIDENCE_NONE;
}

bool slot_add_resident(Slot *slot, Resident *part, uint64_t bytes)
{
    part->address = slot->residents_end;
    if (part->address + bytes > buffer_bytes(slot) || !LIST_PUSH(slot->residents, *part))
        return false;
    slot->residents_end += bytes;
    return true;
}

Status slot_add_upload(Slot *slot, Upload upload)
{
    if (slot->uploads.count) {
        Upload *last = &slot->uploads.items[slot->uploads.count - 1];
        if (last->from + last->bytes == upload.from && last->to + last->bytes == upload.to) {
            last->bytes += upload.bytes;
            return STATUS_OK;
        }
    }
    return LIST_PUSH(slot->uploads, upload) ? STATUS_OK : FAIL_NO_MEMORY();
}

/* A large window takes in whole huge pages, which the kernel maps with one fault each. That at most
 * doubles it. */
const void *slot_map(Slot *slot, const Tensor *array, uint64_t offset, uint64_t bytes)
{
    offset += array->offset;
    const uint64_t page = bytes >= 2 * HUGE_PAGE ? HUGE_PAGE : (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t lead = offset % page, length = round_up(lead + bytes, page);
    const Window window = {
        mmap(NULL, length, PROT_READ, MAP_SHARED, array->fd, (off_t)(offset - lead)), length};
    if (window.start == MAP_FAILED)
        return NULL;
    if (LIST_PUSH(slot->windows, window))
        return (const char *)window.start + lead;
    munmap(window.start, window.bytes);
    return NULL;
}

static Status queue_upload(Device *device, int queue, const Slot *slot, const Upload *upload,
                           RunCounters *counters)
{
    counters->bytes_to_device += upload->bytes;
    return device->backend->write(device, queue, slot->buffer, upload->to,
                                  slot->host + upload->from, upload->bytes);
}

Status ring_upload_now(Ring *ring, Slot *slot, Upload upload, RunCounters *counters)
{
    const int queue = (int)(slot - ring->slots);
    TRY(queue_upload(ring->device, queue, slot, &upload, counters));
    return ring->device->backend->wait(ring->device, queue, &counters->times);
}

Status ring_upload(Ring *ring, int queue, RunCounters *counters)
{
    Slot *slot = &ring->slots[queue];
    slot->busy = slot->is_running = true;
    if (slot->borrowed_bytes && queue != ring->latest_queue)
        TRY(ring->device->backend->follow(ring->device, queue, ring->latest_queue));
    ring->latest_queue = queue;
    for (size_t i = 0; i < slot->uploads.count; i++)
        TRY(queue_upload(ring->device, queue, slot, &slot->uploads.items[i], counters));
    return STATUS_OK;
}

Status ring_launch_and_download(Ring *ring, int queue, const Launch *launches, size_t count,
                                uint64_t bytes, RunCounters *counters)
{
    Device *device = ring->device;
    const Slot *slot = &ring->slots[queue];
    const Download download = {0, slot->host, device->borrows_host_memory ? 0 : bytes};
    counters->bytes_from_device += download.bytes;
    return device_launch_and_read(device, queue, slot->buffer, launches, count, download);
}

Status ring_wait(Ring *ring, int queue, Poll waiting, RunCounters *counters)
{
    Slot *slot = &ring->slots[queue];
    ring->device->waiting = waiting;
    const Status status = slot->is_running
                              ? ring->device->backend->wait(ring->device, queue, &counters->times)
                              : STATUS_OK;
    ring->device->waiting = (Poll){0};
    for (size_t i = 0; i < slot->windows.count; i++)
        munmap(slot->windows.items[i].start, slot->windows.items[i].bytes);
    slot->windows.count = slot->uploads.count = 0;
    slot->busy = slot->is_running = false;
    return status;
}
