#include "runtime/ring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

Status ring_create(Ring *ring, Heap *heap)
{
    const int queues = heap->device->queue_count;
    *ring = (Ring){heap, heap->device, .slots = calloc((size_t)queues, sizeof(Slot))};
    for (int i = 0; ring->slots && i < queues; i++) {
        ring->slots[i].staging = (Block){.kind = BLOCK_STAGING, .queue = i};
        ring->slots[i].own = (Block){.kind = BLOCK_BUFFER, .queue = i};
    }
    return ring->slots ? STATUS_OK : FAIL_NO_MEMORY();
}

void ring_destroy(Ring *ring)
{
    for (int i = 0; ring->slots && i < ring->device->queue_count; i++) {
        Slot *slot = &ring->slots[i];
        heap_free(ring->heap, &slot->staging);
        heap_free(ring->heap, &slot->own);
        free(slot->operands.items);
        free(slot->uploads.items);
        free(slot->copies.items);
        free(slot->windows.items);
        free(slot->residents.items);
        scatter_free(&slot->scatter);
    }
    free(ring->slots);
}

static Block *side_of(const Ring *ring, int queue, bool on_device)
{
    return on_device ? &ring->slots[queue].own : &ring->slots[queue].staging;
}

/* What was allocated under another division of the budget goes, if keeping it could break this one.
 */
static Status pin_side(Ring *ring, bool on_device, RunCounters *counters)
{
    const RingSize *size = &ring->size;
    const int queues = ring->device->queue_count;
    const uint64_t needed = on_device ? size->device_bytes : size->host_bytes;
    const uint64_t allowance = on_device ? size->allowance.device : size->allowance.host;
    const uint64_t share = min_u64(allowance / (uint64_t)queues,
                                   on_device ? ring->device->max_buffer_bytes : UINT64_MAX);
    const uint64_t wanted =
        max_u64(needed, min_u64(size->usual_bytes, share / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT));
    uint64_t total = 0;
    for (int i = 0; i < queues; i++) {
        const Block *block = side_of(ring, i, on_device);
        const uint64_t bytes = block->is_placed ? block->bytes : 0;
        total += i < size->slots && bytes < needed ? wanted : bytes;
    }
    for (int i = 0; total > allowance && i < queues; i++)
        heap_free(ring->heap, side_of(ring, i, on_device));
    for (int i = 0; needed && i < size->slots; i++)
        TRY(heap_pin_scratch(ring->heap, side_of(ring, i, on_device), needed, wanted, counters));
    return STATUS_OK;
}

static Status pin_passage(Ring *ring, RunCounters *counters)
{
    Heap *heap = ring->heap;
    ring->wide_passage.bytes = ring->size.device_bytes;
    if (!ring->size.device_bytes)
        return STATUS_OK;
    Block *block =
        ring->size.device_bytes <= heap->passage.bytes ? &heap->passage : &ring->wide_passage;
    TRY(heap_pin(heap, block, counters));
    if (!block->is_placed)
        return heap_refuse(heap, block->bytes, heap_block_room(heap), "the chunks",
                           "keep fewer arrays");
    ring->passage = block;
    return STATUS_OK;
}

Status ring_reserve(Ring *ring, const RingSize *size, RunCounters *counters)
{
    Heap *heap = ring->heap;
    const bool is_same = size->user == ring->size.user &&
                         size->host_bytes == ring->size.host_bytes && !size->in_main &&
                         !ring->size.in_main;
    ring->size = *size;
    ring->size.user = ring; /* nobody's, if it fails */
    ring->latest_queue = 0;
    TRY(size->in_main ? pin_passage(ring, counters) : pin_side(ring, true, counters));
    TRY(pin_side(ring, false, counters));
    ring->size.user = size->user;
    for (int i = 0; i < ring->device->queue_count; i++) {
        Slot *slot = &ring->slots[i];
        const Block *side = ring->passage    ? ring->passage
                            : slot->own.pins ? &slot->own
                                             : &slot->staging;
        slot->host = block_memory(&slot->staging);
        slot->buffer = size->in_main ? heap->main : slot->own.buffer;
        slot->address = side->address;
        slot->bytes = side->bytes;
        slot->is_intact = is_same && side->pins && !side->is_new;
        if (!slot->is_intact)
            slot->residents.count = 0;
        if (!slot->residents.count)
            slot->residents_end = slot->address + size->host_bytes;
    }
    return STATUS_OK;
}

void ring_release(Ring *ring)
{
    for (int i = 0; i < ring->size.slots; i++) {
        heap_unpin(&ring->slots[i].staging);
        heap_unpin(&ring->slots[i].own);
    }
    if (ring->passage)
        heap_unpin(ring->passage);
    ring->passage = NULL;
    if (ring->wide_passage.is_placed)
        heap_free(ring->heap, &ring->wide_passage);
}

void ring_forget_residents(Ring *ring)
{
    for (int i = 0; i < ring->device->queue_count; i++)
        ring->slots[i].residents.count = 0;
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
    if (part->address + bytes > slot->address + slot->bytes || !LIST_PUSH(slot->residents, *part))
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

Status slot_add_copy(Slot *slot, const Device *device, DeviceCopy copy)
{
    if (device_can_copy(device, &copy))
        return LIST_PUSH(slot->copies, copy) ? STATUS_OK : FAIL_NO_MEMORY();
    const uint64_t row_step = copy.pitch == copy.element_size ? DEVICE_ALIGNMENT : 1;
    DeviceCopy rest = copy;
    if (copy.rows > row_step) {
        copy.rows = round_up(copy.rows / 2, row_step);
        rest.row += copy.rows;
        rest.rows -= copy.rows;
        rest.to += copy.rows * copy.pitch;
    } else if (copy.columns > DEVICE_ALIGNMENT) {
        copy.columns = round_up(copy.columns / 2, DEVICE_ALIGNMENT);
        rest.column += copy.columns;
        rest.columns -= copy.columns;
        rest.to += copy.columns * copy.element_size;
    } else {
        return FAIL(STATUS_FAILED, "internal error: %s cannot copy a view", device->info.id);
    }
    TRY(slot_add_copy(slot, device, copy));
    return slot_add_copy(slot, device, rest);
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

static Status queue_copies(const Ring *ring, int queue, bool scatters)
{
    const Slot *slot = &ring->slots[queue];
    for (size_t i = 0; i < slot->copies.count; i++) {
        const DeviceCopy *copy = &slot->copies.items[i];
        if (copy->scatters == scatters)
            TRY(ring->device->backend->copy(ring->device, queue, slot->buffer, copy));
    }
    return STATUS_OK;
}

Status ring_upload(Ring *ring, int queue, RunCounters *counters)
{
    Slot *slot = &ring->slots[queue];
    slot->busy = slot->is_running = true;
    if (ring->size.in_main && queue != ring->latest_queue)
        TRY(ring->device->backend->follow(ring->device, queue, ring->latest_queue));
    ring->latest_queue = queue;
    for (size_t i = 0; i < slot->uploads.count; i++)
        TRY(queue_upload(ring->device, queue, slot, &slot->uploads.items[i], counters));
    return queue_copies(ring, queue, false);
}

Status ring_launch_and_download(Ring *ring, int queue, const Launch *launches, size_t count,
                                Download download, RunCounters *counters)
{
    Device *device = ring->device;
    const Slot *slot = &ring->slots[queue];
    download.bytes = slot->buffer ? download.bytes : 0;
    counters->bytes_from_device += download.bytes;
    TRY(device_launch_and_read(device, queue, slot->buffer, launches, count, download));
    return queue_copies(ring, queue, true);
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
    slot->windows.count = slot->uploads.count = slot->copies.count = 0;
    slot->busy = slot->is_running = false;
    return status;
}
