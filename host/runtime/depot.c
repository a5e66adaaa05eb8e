/* Finds places for images. */
#include "runtime/run.h"

#include <stdlib.h>
#include <string.h>

#define MOST_CHUNK_BYTES (32 * MIB)
#define USUAL_DEPOT_BYTES (64 * MIB)

/* Of a budget: room for the tiles of most formulas, and little more. */
static uint64_t share_for_chunks(uint64_t budget)
{
    return min_u64(max_u64(budget / 16, 2 * MIB), budget / 4);
}

static uint64_t align_down(uint64_t bytes)
{
    return bytes / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT;
}

static uint64_t capacity(const Depot *depot)
{
    return depot->buffer ? depot->buffer->bytes : 0;
}

static uint64_t queues_with_own_memory(const Device *device)
{
    return device->queues_compute_apart ? (uint64_t)device->queue_count : 1;
}

static uint64_t memory_of_first_queue(const Device *device)
{
    return device->memory_bytes / queues_with_own_memory(device);
}

static uint64_t largest_depot(const Executor *executor)
{
    const Device *device = executor->device;
    const uint64_t budget = min_u64(executor->options.device_memory, memory_of_first_queue(device));
    return align_down(min_u64(budget - share_for_chunks(budget), device->max_buffer_bytes));
}

Buffer *depot_buffer(const Executor *executor)
{
    return executor->depot.buffer;
}

uint64_t depot_host_image_bytes(const Executor *executor)
{
    return executor->depot.host_image_bytes;
}

uint64_t depot_chunk_bytes(const Executor *executor)
{
    return round_up(min_u64(share_for_chunks(largest_depot(executor)), MOST_CHUNK_BYTES) + 1,
                    DEVICE_ALIGNMENT);
}

uint64_t depot_spare_bytes(const Executor *executor)
{
    const Device *device = executor->device;
    const uint64_t taken = capacity(&executor->depot), budget = executor->options.device_memory;
    if (!taken)
        return budget;
    return min_u64(budget - taken,
                   (memory_of_first_queue(device) - taken) * queues_with_own_memory(device));
}

static void remove_image(Depot *depot, size_t index)
{
    Image *image = &depot->images.items[index];
    memmove(image, image + 1, (--depot->images.count - index) * sizeof *image);
}

void depot_forget(KeptArray *kept)
{
    Depot *depot = &kept->executor->depot;
    for (size_t i = depot->images.count; i-- > 0;) {
        if (depot->images.items[i].kept == kept)
            remove_image(depot, i);
    }
    kept->host_stale = kept->converted.made = false;
}

Status depot_fetch(KeptArray *kept, RunCounters *counters)
{
    const Depot *depot = &kept->executor->depot;
    for (size_t i = 0; kept->host_stale && i < depot->images.count; i++) {
        if (depot->images.items[i].kept == kept && !depot->images.items[i].converted) {
            TRY(image_download(&depot->images.items[i], counters));
            kept->host_stale = false;
        }
    }
    return STATUS_OK;
}

static Status fetch_all(const Depot *depot, RunCounters *counters)
{
    for (size_t i = 0; i < depot->images.count; i++)
        TRY(depot_fetch(depot->images.items[i].kept, counters));
    return STATUS_OK;
}

static void free_buffer(Executor *executor)
{
    if (executor->depot.buffer)
        executor->device->backend->free(executor->device, executor->depot.buffer);
    executor->depot.buffer = NULL;
}

Status depot_vacate(Executor *executor, RunCounters *counters)
{
    TRY(fetch_all(&executor->depot, counters));
    executor->depot.images.count = 0;
    free_buffer(executor);
    return STATUS_OK;
}

void depot_trim(Executor *executor)
{
    if (!executor->depot.images.count)
        free_buffer(executor);
}

void depot_free(Executor *executor)
{
    free_buffer(executor);
    for (int i = 0; i < PRECISION_COUNT; i++) {
        if (executor->depot.rounders[i])
            executor->device->backend->release(executor->device, executor->depot.rounders[i]);
    }
    free(executor->depot.images.items);
    free(executor->depot.arguments.items);
}

/* The images go by way of the host, since both buffers at once could break the budget. */
static Status grow(Executor *executor, uint64_t bytes, RunCounters *counters)
{
    Depot *depot = &executor->depot;
    Device *device = executor->device;
    const size_t count = depot->images.count;
    TRY(depot_vacate(executor, counters));
    ring_free_buffers(&executor->ring);
    TRY(device->backend->allocate(device, 0, BUFFER_DEVICE, bytes, &depot->buffer));
    for (; depot->images.count < count; depot->images.count++) {
        Image *image = &depot->images.items[depot->images.count];
        image->blank = image->converted;
        if (!image->blank)
            TRY(image_upload(image, counters));
    }
    return STATUS_OK;
}

/* The first gap that is wide enough, or else the end. Returns the index that the image would have.
 */
static size_t find_gap(const Executor *executor, uint64_t bytes, uint64_t *address)
{
    const Depot *depot = &executor->depot;
    size_t index = 0;
    *address = depot_chunk_bytes(executor);
    for (; index < depot->images.count; index++) {
        const Image *next = &depot->images.items[index];
        if (*address + bytes <= next->address)
            break;
        *address = next->address + next->bytes;
    }
    return index;
}

static Image *least_recently_used(const Depot *depot)
{
    Image *oldest = NULL;
    for (size_t i = 0; i < depot->images.count; i++) {
        Image *image = &depot->images.items[i];
        if (image->last_use < (oldest ? oldest->last_use : depot->use))
            oldest = image;
    }
    return oldest;
}

/* Leaves `*address` 0 if there is none. */
static Status make_room(Executor *executor, uint64_t bytes, RunCounters *counters, size_t *index,
                        uint64_t *address)
{
    Depot *depot = &executor->depot;
    const uint64_t largest = largest_depot(executor);
    const bool could_fit = depot_chunk_bytes(executor) + bytes <= largest;
    for (*index = find_gap(executor, bytes, address); *address + bytes > largest;
         *index = find_gap(executor, bytes, address)) {
        const Image *oldest = could_fit ? least_recently_used(depot) : NULL;
        if (!oldest) {
            *address = 0;
            return STATUS_OK;
        }
        if (!oldest->converted)
            TRY(depot_fetch(oldest->kept, counters));
        remove_image(depot, (size_t)(oldest - depot->images.items));
    }
    const uint64_t end = *address + bytes;
    if (end <= capacity(depot))
        return STATUS_OK;
    const uint64_t least = align_down(min_u64(USUAL_DEPOT_BYTES, largest / 2));
    return grow(executor, min_u64(max_u64(2 * end, least), largest), counters);
}

Status depot_add(Image *image, bool filled, RunCounters *counters)
{
    Executor *executor = image->kept->executor;
    Depot *depot = &executor->depot;
    size_t index;
    TRY(make_room(executor, image->bytes, counters, &index, &image->address));
    if (!image->address)
        return STATUS_OK;
    if (filled) {
        TRY(depot_fetch(image->kept, counters));
        TRY(image_upload(image, counters));
    }
    image->last_use = depot->use;
    if (!LIST_PUSH(depot->images, *image))
        return FAIL_NO_MEMORY();
    Image *place = &depot->images.items[index];
    memmove(place + 1, place, (depot->images.count - 1 - index) * sizeof *place);
    *place = *image;
    return STATUS_OK;
}

Image *depot_find(const Image *like)
{
    const Depot *depot = &like->kept->executor->depot;
    for (size_t i = 0; i < depot->images.count; i++) {
        Image *image = &depot->images.items[i];
        if (image->kept == like->kept && image->layout.row_axes == like->layout.row_axes &&
            image->converted == like->converted && image->precision == like->precision)
            return image;
    }
    return NULL;
}

void depot_claim(Executor *executor, const Image *images, size_t count)
{
    executor->depot.use++;
    for (size_t i = 0; i < count; i++) {
        Image *found = images[i].kept ? depot_find(&images[i]) : NULL;
        if (found)
            found->last_use = executor->depot.use;
    }
}

Status depot_place_input(Image *image, RunCounters *counters)
{
    const Image *found = depot_find(image);
    if (found)
        *image = *found;
    if (found || !kept_belongs_on_device(image->kept))
        return STATUS_OK;
    return depot_add(image, !image->converted, counters);
}

Status depot_place_output(Image *image, RunCounters *counters)
{
    depot_forget(image->kept);
    if (kept_belongs_on_device(image->kept))
        TRY(depot_add(image, false, counters));
    image->kept->host_stale = image->address != 0;
    return STATUS_OK;
}
