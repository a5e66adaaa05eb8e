#include "runtime/heap.h"

#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MOST_PASSAGE_BYTES (32 * MIB)
#define USUAL_MAIN_BYTES (64 * MIB)

static uint64_t align_down(uint64_t bytes)
{
    return bytes / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT;
}

static uint64_t less(uint64_t bytes, uint64_t taken)
{
    return bytes - min_u64(taken, bytes);
}

/* Of a budget: room for the tiles of most formulas, and little more. */
static uint64_t share_for_chunks(uint64_t budget)
{
    return min_u64(max_u64(budget / 16, 2 * MIB), budget / 4);
}

static uint64_t memory_banks(const Device *device)
{
    return device->queues_compute_apart ? (uint64_t)device->queue_count : 1;
}

static uint64_t bank_bytes(const Device *device)
{
    return device->memory_bytes / memory_banks(device);
}

/* What the main buffer leaves to scratch, unless one block needs more. */
static uint64_t scratch_share(const Heap *heap)
{
    return share_for_chunks(min_u64(heap->budgets.device, bank_bytes(heap->device)));
}

static uint64_t usual_main_limit(const Heap *heap)
{
    const uint64_t budget = min_u64(heap->budgets.device, bank_bytes(heap->device));
    return align_down(min_u64(budget - scratch_share(heap), heap->device->max_buffer_bytes));
}

void heap_init(Heap *heap, Device *device, Budgets budgets)
{
    *heap = (Heap){.device = device, .budgets = budgets, .staging.kind = BLOCK_STAGING};
    const uint64_t share = min_u64(share_for_chunks(usual_main_limit(heap)), MOST_PASSAGE_BYTES);
    heap->passage.bytes = heap_is_on_host(heap) ? 0 : round_up(share + 1, DEVICE_ALIGNMENT);
}

static bool lies_in_main(const Heap *heap, const Block *block)
{
    return block->kind == BLOCK_MAIN && !heap_is_on_host(heap);
}

static bool has_device_buffer(const Heap *heap, const Block *block)
{
    return block->kind == BLOCK_BUFFER && !heap_is_on_host(heap);
}

static uint64_t main_bytes(const Heap *heap)
{
    return heap->main ? heap->main->bytes : 0;
}

static uint64_t end_of(const Block *block)
{
    return block->address + round_up(block->bytes, DEVICE_ALIGNMENT);
}

/* What the blocks outside the main buffer take. */
typedef struct {
    uint64_t host, cached; /* the second is the first's part that is not scratch, and not pinned */
    uint64_t device, first_bank;
} Usage;

static Usage usage_of(const Heap *heap, bool only_pinned)
{
    Usage usage = {0};
    for (size_t i = 0; i < heap->apart.count; i++) {
        const Block *block = heap->apart.items[i];
        usage.cached += block->kind == BLOCK_MAIN && !block->pins ? block->bytes : 0;
        if (only_pinned && !block->pins)
            continue;
        if (!has_device_buffer(heap, block)) {
            usage.host += block->bytes;
            continue;
        }
        usage.device += block->bytes;
        usage.first_bank += !block->queue || memory_banks(heap->device) == 1 ? block->bytes : 0;
    }
    return usage;
}

/* What the main buffer and a new buffer on that queue may take together. */
static uint64_t device_room(const Heap *heap, int queue, bool only_pinned)
{
    const Usage usage = usage_of(heap, only_pinned);
    const uint64_t room = less(heap->budgets.device, usage.device);
    if (queue && memory_banks(heap->device) > 1)
        return room;
    return min_u64(room, less(bank_bytes(heap->device), usage.first_bank));
}

static uint64_t main_limit(const Heap *heap)
{
    return align_down(min_u64(device_room(heap, 0, true), heap->device->max_buffer_bytes));
}

static bool main_is_pinned(const Heap *heap)
{
    for (size_t i = 0; i < heap->in_main.count; i++) {
        if (heap->in_main.items[i]->pins)
            return true;
    }
    return false;
}

/* The passage holds nothing between steps. */
static bool main_is_empty(const Heap *heap)
{
    return heap->in_main.count == heap->passage.is_placed;
}

/* The size to which the main buffer can grow with nothing crossing the bus. */
static uint64_t quiet_main_limit(const Heap *heap)
{
    if (main_is_empty(heap))
        return main_limit(heap);
    const uint64_t beside = align_down(less(device_room(heap, 0, true), main_bytes(heap)));
    return heap->device->backend->copy_buffer ? min_u64(beside, main_limit(heap)) : 0;
}

static uint64_t unpinned_host(const Heap *heap)
{
    return less(heap->budgets.host, usage_of(heap, true).host);
}

uint64_t heap_host_spare(const Heap *heap, uint64_t least)
{
    return less(unpinned_host(heap), least) / 2;
}

Budgets heap_scratch_room(const Heap *heap, Budgets least)
{
    const Usage pinned = usage_of(heap, true);
    const uint64_t host = less(heap->budgets.host, pinned.host);
    const uint64_t wanted = max_u64(less(host, pinned.cached), max_u64(least.host, host / 2));
    Budgets room = {min_u64(host, wanted), less(heap->budgets.device, pinned.device)};
    if (main_is_empty(heap) && !heap->passage.pins)
        return room;
    const uint64_t beside =
        min_u64(less(room.device, heap->main->bytes),
                less(bank_bytes(heap->device), heap->main->bytes) * memory_banks(heap->device));
    const bool is_enough = beside + pinned.device >= scratch_share(heap) && beside >= least.device;
    if (is_enough || main_is_pinned(heap))
        room.device = beside;
    return room;
}

void heap_free(Heap *heap, Block *block)
{
    if (!block->is_placed)
        return;
    BlockList *list = lies_in_main(heap, block) ? &heap->in_main : &heap->apart;
    size_t index = list->count - 1;
    while (list->items[index] != block)
        index--;
    memmove((void *)&list->items[index], (void *)&list->items[index + 1],
            (--list->count - index) * sizeof(Block *));
    if (list == &heap->in_main)
        heap->main_used -= end_of(block) - block->address;
    else if (block->buffer)
        heap->device->backend->free(heap->device, block->buffer);
    else if (block->kind != BLOCK_RESERVED)
        pages_free(block_memory(block), block->bytes);
    *block = (Block){block->kind, block->queue, block->bytes, .save = block->save};
}

static void free_main(Heap *heap)
{
    if (heap->main)
        heap->device->backend->free(heap->device, heap->main);
    heap->main = NULL;
}

void heap_trim(Heap *heap)
{
    if (heap->passage.pins || !main_is_empty(heap))
        return;
    heap_free(heap, &heap->passage);
    free_main(heap);
}

void heap_free_scratch(Heap *heap)
{
    for (size_t i = heap->apart.count; i-- > 0;) {
        Block *block = heap->apart.items[i];
        if (block->kind != BLOCK_MAIN && !block->pins)
            heap_free(heap, block);
    }
    heap_trim(heap);
}

void heap_destroy(Heap *heap)
{
    heap_free(heap, &heap->staging);
    free_main(heap);
    free((void *)heap->in_main.items);
    free((void *)heap->apart.items);
}

static Status evict(Heap *heap, Block *block, RunCounters *counters)
{
    if (block->save)
        TRY(block->save(block, counters));
    heap_free(heap, block);
    return STATUS_OK;
}

static bool goes_before(const Block *a, const Block *b)
{
    const bool is_scratch = a->kind != BLOCK_MAIN;
    return is_scratch != (b->kind != BLOCK_MAIN) ? is_scratch : a->last_use < b->last_use;
}

/* Among the list's blocks that have a device buffer of their own, or have none. NULL if all are
 * pinned. */
static Block *next_to_go(const Heap *heap, const BlockList *list, bool with_buffer)
{
    Block *next = NULL;
    for (size_t i = 0; i < list->count; i++) {
        Block *block = list->items[i];
        if (!block->pins && has_device_buffer(heap, block) == with_buffer &&
            (!next || goes_before(block, next)))
            next = block;
    }
    return next;
}

static Status evict_from_main(Heap *heap, RunCounters *counters)
{
    for (size_t i = heap->in_main.count; i-- > 0;) {
        if (!heap->in_main.items[i]->pins)
            TRY(evict(heap, heap->in_main.items[i], counters));
    }
    return STATUS_OK;
}

/* Frees scratch until the queue has room for so many bytes, the main buffer's among them. */
static bool make_device_room(Heap *heap, int queue, uint64_t bytes)
{
    while (device_room(heap, queue, false) < bytes) {
        Block *next = next_to_go(heap, &heap->apart, true);
        if (!next)
            return false;
        heap_free(heap, next);
    }
    return true;
}

static Status make_host_room(Heap *heap, uint64_t bytes, RunCounters *counters)
{
    while (usage_of(heap, false).host + bytes > heap->budgets.host) {
        Block *next = next_to_go(heap, &heap->apart, false);
        if (!next)
            break;
        TRY(evict(heap, next, counters));
    }
    return STATUS_OK;
}

static Status allocate(Heap *heap, Block *block, RunCounters *counters)
{
    Device *device = heap->device;
    if (has_device_buffer(heap, block)) {
        if (!make_device_room(heap, block->queue, main_bytes(heap) + block->bytes) &&
            !main_is_pinned(heap)) {
            TRY(evict_from_main(heap, counters));
            free_main(heap);
        }
        return device->backend->allocate(device, block->queue, BUFFER_DEVICE, block->bytes,
                                         &block->buffer);
    }
    TRY(make_host_room(heap, block->bytes, counters));
    if (block->kind == BLOCK_RESERVED)
        return STATUS_OK;
    if (block->kind == BLOCK_STAGING && !heap_is_on_host(heap))
        TRY(device->backend->allocate(device, block->queue, BUFFER_STAGING, block->bytes,
                                      &block->buffer));
    block->address =
        (uintptr_t)(block->buffer ? block->buffer->host : pages_allocate(block->bytes));
    if (block->buffer || block->address)
        return STATUS_OK;
    return FAIL(STATUS_FAILED, "out of memory for a buffer of %" PRIu64 " bytes; lower --memory",
                block->bytes);
}

static Status place_apart(Heap *heap, Block *block, RunCounters *counters)
{
    if (block->kind == BLOCK_MAIN && block->bytes > heap_block_room(heap))
        return STATUS_OK;
    BlockList *list = &heap->apart; /* saving what it evicts may add the staging too */
    if (!list_reserve((void *)&list->items, &list->capacity, list->count + 2, sizeof(Block *)))
        return FAIL_NO_MEMORY();
    TRY(allocate(heap, block, counters));
    list->items[list->count++] = block;
    block->is_placed = true;
    return STATUS_OK;
}

static bool holds_data(const Heap *heap, const Block *block)
{
    return block != &heap->passage && !block->is_blank;
}

/* Between the main buffer and host memory that is laid out alike. */
static Status copy_blocks(Heap *heap, char *host, bool uploads, RunCounters *counters)
{
    for (size_t i = 0; i < heap->in_main.count; i++) {
        const Block *block = heap->in_main.items[i];
        if (holds_data(heap, block))
            TRY(heap_copy(heap, block->address, host + block->address, block->bytes, uploads,
                          counters));
    }
    return STATUS_OK;
}

static Status allocate_main(Heap *heap, uint64_t bytes, Buffer **buffer)
{
    make_device_room(heap, 0, main_bytes(heap) + bytes);
    return heap->device->backend->allocate(heap->device, 0, BUFFER_DEVICE, bytes, buffer);
}

/* If the new buffer cannot be had, every block is lost, so they are saved first. */
static Status grow_through_host(Heap *heap, uint64_t bytes, RunCounters *counters)
{
    uint64_t held = 0;
    for (size_t i = 0; i < heap->in_main.count; i++) {
        Block *block = heap->in_main.items[i];
        held += holds_data(heap, block) ? block->bytes : 0;
        if (block->save)
            TRY(block->save(block, counters));
    }
    if (held > heap_scratch_room(heap, (Budgets){0}).host)
        TRY(evict_from_main(heap, counters));
    TRY(make_host_room(heap, held, counters));
    const uint64_t old_bytes = heap->main->bytes;
    char *host = pages_allocate(old_bytes);
    Status status = host ? copy_blocks(heap, host, false, counters) : FAIL_NO_MEMORY();
    if (status == STATUS_OK) {
        free_main(heap);
        status = allocate_main(heap, bytes, &heap->main);
        if (status == STATUS_OK)
            status = copy_blocks(heap, host, true, counters);
        while (status != STATUS_OK && heap->in_main.count)
            heap_free(heap, heap->in_main.items[heap->in_main.count - 1]);
    }
    pages_free(host, old_bytes);
    return status;
}

static Status grow(Heap *heap, uint64_t bytes, RunCounters *counters)
{
    Device *device = heap->device;
    if (main_is_empty(heap)) {
        free_main(heap);
        const Status status = allocate_main(heap, bytes, &heap->main);
        if (status != STATUS_OK)
            heap_free(heap, &heap->passage);
        return status;
    }
    if (bytes > quiet_main_limit(heap))
        return grow_through_host(heap, bytes, counters);
    Buffer *old = heap->main, *grown;
    TRY(allocate_main(heap, bytes, &grown));
    const uint64_t used = end_of(heap->in_main.items[heap->in_main.count - 1]);
    const Status status =
        heap_finish(heap, device->backend->copy_buffer(device, 0, grown, old, used), counters);
    heap->main = status == STATUS_OK ? grown : old;
    device->backend->free(device, status == STATUS_OK ? old : grown);
    return status;
}

/* The address of the first gap that is wide enough, or else the end. Sets the index that a block
 * there would have. */
static uint64_t find_gap(const Heap *heap, uint64_t bytes, bool only_pinned, size_t *index)
{
    *index = heap->in_main.count;
    const uint64_t end = *index ? end_of(heap->in_main.items[*index - 1]) : 0;
    if (!only_pinned && end - heap->main_used < bytes) /* all the gaps together are too narrow */
        return end;
    uint64_t address = 0;
    for (*index = 0; *index < heap->in_main.count; ++*index) {
        const Block *next = heap->in_main.items[*index];
        if (only_pinned && !next->pins)
            continue;
        if (address + bytes <= next->address)
            break;
        address = end_of(next);
    }
    return address;
}

static uint64_t widest_gap(const Heap *heap, bool only_pinned, uint64_t limit)
{
    uint64_t widest = 0, address = 0;
    for (size_t i = 0; i < heap->in_main.count; i++) {
        const Block *next = heap->in_main.items[i];
        if (next->pins || !only_pinned) {
            widest = max_u64(widest, next->address - address);
            address = end_of(next);
        }
    }
    return max_u64(widest, less(max_u64(limit, main_bytes(heap)), address));
}

uint64_t heap_block_room(const Heap *heap)
{
    return heap_is_on_host(heap) ? unpinned_host(heap) : widest_gap(heap, true, main_limit(heap));
}

uint64_t heap_passage_room(const Heap *heap, uint64_t aside)
{
    const uint64_t limit = min_u64(usual_main_limit(heap), less(quiet_main_limit(heap), aside));
    return max_u64(widest_gap(heap, false, limit), heap->passage.bytes);
}

/* Evicts and grows until the main buffer has a gap of so many bytes. */
static Status open_gap(Heap *heap, uint64_t bytes, RunCounters *counters)
{
    size_t index;
    const uint64_t limit =
        max_u64(max_u64(min_u64(usual_main_limit(heap), main_limit(heap)), main_bytes(heap)),
                find_gap(heap, bytes, true, &index) + bytes);
    while (find_gap(heap, bytes, false, &index) + bytes > limit)
        TRY(evict(heap, next_to_go(heap, &heap->in_main, false), counters));

    const uint64_t end = find_gap(heap, bytes, false, &index) + bytes;
    if (end <= main_bytes(heap))
        return STATUS_OK;
    const uint64_t least = align_down(min_u64(USUAL_MAIN_BYTES, limit / 2));
    const uint64_t quiet = quiet_main_limit(heap), wanted = max_u64(2 * end, least);
    return grow(heap, min_u64(wanted, end <= quiet ? min_u64(quiet, limit) : limit), counters);
}

static Status place_in_main(Heap *heap, Block *block, RunCounters *counters)
{
    BlockList *list = &heap->in_main;
    if (!list_reserve((void *)&list->items, &list->capacity, list->count + 1, sizeof(Block *)))
        return FAIL_NO_MEMORY();

    const uint64_t bytes = round_up(block->bytes, DEVICE_ALIGNMENT);
    size_t index;
    uint64_t address = find_gap(heap, bytes, false, &index);
    if (address + bytes > main_bytes(heap)) {
        if (block->bytes > heap_block_room(heap))
            return STATUS_OK;
        TRY(open_gap(heap, bytes, counters));
        address = find_gap(heap, bytes, false, &index);
    }
    memmove((void *)&list->items[index + 1], (void *)&list->items[index],
            (list->count++ - index) * sizeof(Block *));
    list->items[index] = block;
    heap->main_used += bytes;
    block->address = address;
    block->is_placed = true;
    return STATUS_OK;
}

Status heap_pin(Heap *heap, Block *block, RunCounters *counters)
{
    block->is_new = !block->is_placed;
    if (block->is_new)
        TRY((lies_in_main(heap, block) ? place_in_main : place_apart)(heap, block, counters));
    block->pins += block->is_placed;
    block->last_use = ++heap->clock;
    return STATUS_OK;
}

Status heap_pin_scratch(Heap *heap, Block *block, uint64_t needed, uint64_t wanted,
                        RunCounters *counters)
{
    if (!block->is_placed || block->bytes < needed) {
        heap_free(heap, block);
        block->bytes = max_u64(needed, wanted);
    }
    return heap_pin(heap, block, counters);
}

Status heap_refuse(const Heap *heap, uint64_t bytes, uint64_t room, const char *what,
                   const char *remedy)
{
    const Device *device = heap->device;
    return FAIL(STATUS_INVALID, "out of memory: %s take %s on %s, which may hold %s; %s, or %s",
                what, size_text(bytes).text, device->info.id, size_text(room).text, remedy,
                heap_is_on_host(heap)              ? "raise --memory"
                : bytes > device->max_buffer_bytes ? "another device"
                                                   : "raise --device-memory");
}

static Status refuse_budget(const char *option, uint64_t budget, uint64_t minimum)
{
    return FAIL(
        STATUS_INVALID,
        "a %s budget of %s cannot hold one tile of each operand; the minimum for this formula "
        "and shape is --%s %" PRIu64 "KiB",
        option, size_text(budget).text, option, divide_up(minimum, KIB));
}

Status heap_check_least(const Heap *heap, Budgets least)
{
    const uint64_t on_device = heap->budgets.device;
    if (unpinned_host(heap) < least.host)
        return refuse_budget("memory", unpinned_host(heap), least.host);
    if (on_device && min_u64(on_device, heap->device->max_buffer_bytes) < least.device)
        return refuse_budget("device-memory", on_device, least.device);
    return STATUS_OK;
}
