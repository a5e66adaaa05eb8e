/* Streams one pass through the ring: fills a slot, submits it, and empties it a lap later. Where
 * the pool reads ahead, a slot is submitted only once the reading of the next has been started. */
#include "runtime/run.h"

#include "core/trace.h"
#include "runtime/device_merge.h"
#include "runtime/item.h"

#include <string.h>

/* One is being read, and two keep the device and its bus busy. */
#define FEWEST_SLOTS_TO_READ_AHEAD 3
/* The host gets at most so many passes ahead of the device, however small they are. */
#define MOST_PASSES_RUNNING 16

/* Queues that compute apart each need work, so none of their slots can be spared for reading. */
static bool reads_ahead(const Run *run)
{
    const Executor *executor = run->computation->executor;
    return run->slots >= FEWEST_SLOTS_TO_READ_AHEAD && !executor->device->queues_compute_apart &&
           pool_threads(executor->pool) > 1 && gather_is_large(&executor->gather);
}

/* Places the operands of the slot's items, and reads their inputs; or, if it sets `*reading`, only
 * starts to. */
static Status fill_slot(const Run *run, const StreamedPass *streamed, Slot *slot, bool *reading)
{
    TRACE_FOR("fill", "chunk", slot->first_item + 1);
    Executor *executor = run->computation->executor;
    const size_t ports = streamed->pass->ports.count;
    if (!list_reserve(&slot->operands.items, &slot->operands.capacity, slot->items * ports,
                      sizeof(Operand)))
        return FAIL_NO_MEMORY();
    for (uint64_t place = 0; place < slot->items; place++) {
        Item item = item_at(streamed, slot, place);
        TRY(item_place_ports(run, streamed, slot, &item, slot->operands.items + place * ports));
    }
    *reading = reads_ahead(run);
    return (*reading ? gather_start : gather_run)(&executor->gather, executor->pool);
}

/* Of one item. */
static uint64_t download_bytes(const Run *run, const StreamedPass *streamed)
{
    return streamed->output_bytes - (run->merges_on_device ? streamed->partial_bytes : 0);
}

static Status queue_slot(Run *run, const StreamedPass *streamed, int queue)
{
    Ring *ring = &run->computation->executor->ring;
    const Slot *slot = &ring->slots[queue];
    const size_t launches = slot->items * streamed->pass->stages.count;
    TRY(ring_upload(ring, queue, run->counters));
    if (run->merges_on_device)
        TRY(device_merge_launch(run, streamed, queue, launches));
    const Download outputs = {slot->address, slot->host,
                              slot->items * download_bytes(run, streamed)};
    return ring_launch_and_download(ring, queue, run->computation->launches,
                                    run->merges_on_device ? 0 : launches, outputs, run->counters);
}

static Status submit_slot(Run *run, const StreamedPass *streamed, int queue, bool reading)
{
    Executor *executor = run->computation->executor;
    Slot *slot = &executor->ring.slots[queue];
    TRACE_FOR("submit", "chunk", slot->first_item + 1);
    const size_t ports = streamed->pass->ports.count;
    for (uint64_t place = 0; place < slot->items; place++) {
        const Item item = item_at(streamed, slot, place);
        memcpy(run->computation->port_operands, slot->operands.items + place * ports,
               ports * sizeof(Operand));
        TRY(item_add_launches(run, streamed, &item, place));
    }
    if (reading)
        TRY(gather_finish(&executor->gather, executor->pool));
    TRY(scatter_finish(&slot->scatter));
    const Status status = queue_slot(run, streamed, queue);
    run->device_failed = status != STATUS_OK;
    if (run->device_failed)
        slot->items = 0;
    return status;
}

Status run_poll(void *context)
{
    const Run *run = context;
    const ExecutorOptions *options = &run->computation->executor->options;
    const double done = run->elements > 0 ? run->elements_done / run->elements : 0;
    return options->poll ? options->poll(options->poll_context, done) : STATUS_OK;
}

Status run_wait(Run *run, int queue)
{
    const Status status =
        ring_wait(&run->computation->executor->ring, queue, (Poll){run_poll, run}, run->counters);
    run->device_failed = status != STATUS_OK;
    if (run->shared_writer == queue)
        run->shared_writer = NO_QUEUE;
    return status;
}

static Status empty_items(Run *run, const StreamedPass *streamed, Slot *slot)
{
    for (uint64_t place = 0; place < slot->items; place++)
        TRY(item_empty(run, streamed, slot, item_at(streamed, slot, place)));
    run->items_done += slot->items;
    return scatter_start(&slot->scatter, run->computation->executor->pool);
}

static Status collect_slot(Run *run, const StreamedPass *streamed, int queue)
{
    Slot *slot = &run->computation->executor->ring.slots[queue];
    TRACE_FOR("collect", "chunk", slot->first_item + 1);
    TRY(run_wait(run, queue));
    return empty_items(run, streamed, slot);
}

static Status empty_slot(Run *run, const StreamedPass *streamed, int queue)
{
    const Executor *executor = run->computation->executor;
    if (!executor->ring.slots[queue].busy)
        return STATUS_OK;
    TRY(collect_slot(run, streamed, queue));
    return run_poll(run);
}

static Status run_empty_pass(const Run *run, const StreamedPass *streamed)
{
    for (size_t matrix = 0; matrix < run->count; matrix++) {
        for (size_t i = 0; i < streamed->pass->merges.count; i++) {
            const Merger *merger = &streamed->mergers[i];
            TRY(merger_add_nothing(merger, run_array(run, matrix, merger->merge->array)));
        }
    }
    return STATUS_OK;
}

/* Whether the next pass can be queued behind this one. A wait now and then lets the run be stopped.
 */
static bool leaves_running(Run *run, const StreamedPass *streamed)
{
    const Layout *layout = &streamed->pass->layout;
    const uint64_t most = run->chunk_work * (uint64_t)run->slots;
    const uint64_t elements = min_u64(layout->rows * layout->columns, most) * run->count;
    run->running_work += max_u64(min_u64(elements, most / streamed->cost + 1) * streamed->cost,
                                 most / MOST_PASSES_RUNNING);
    const bool leaves = run->merges_on_device && !device_merge_is_due(run, streamed) &&
                        !download_bytes(run, streamed) && run->running_work < most;
    if (!leaves)
        run->running_work = 0;
    return leaves;
}

/* `oldest` is the queue that was filled longest ago. */
static Status end_pass(Run *run, const StreamedPass *streamed, int oldest)
{
    Slot *slots = run->computation->executor->ring.slots;
    const bool fetches = device_merge_is_due(run, streamed), leaves = leaves_running(run, streamed);
    if (fetches)
        TRY(device_merge_fetch(run, streamed));
    for (int i = 0; i < run->slots; i++) {
        const int queue = (oldest + i) % run->slots;
        Slot *slot = &slots[queue];
        if (leaves && slot->busy && !slot->uploads.count) {
            slot->busy = false;
            slot->copies.count = 0;
            TRY(empty_items(run, streamed, slot));
        }
        TRY(empty_slot(run, streamed, queue));
        if (!leaves && slot->is_running)
            TRY(run_wait(run, queue));
    }
    for (int i = 0; i < run->slots; i++)
        TRY(scatter_finish(&slots[i].scatter));
    return fetches ? device_merge_deliver(run, streamed) : STATUS_OK;
}

/* Slots are emptied in the order that they were filled, which is the order that merging needs. */
Status run_pass(Run *run, const StreamedPass *streamed)
{
    if (pass_is_empty(streamed->pass))
        return run_empty_pass(run, streamed);
    TRY(run_expect_pass(run, streamed));
    const uint64_t items = streamed->chunks * run->count;
    int queue = 0, being_read = NO_QUEUE;
    run->items_done = 0;
    for (uint64_t first = 0, fills = streamed->fills; fills; fills--) {
        TRY(device_merge_look_for_fault(run, streamed, streamed->fills - fills));
        if (run->has_fault)
            break;
        Slot *slot = &run->computation->executor->ring.slots[queue];
        TRY(empty_slot(run, streamed, queue));
        slot->first_item = first;
        slot->items = divide_up(items - first, fills);
        first += slot->items;
        bool reading;
        TRY(fill_slot(run, streamed, slot, &reading));
        if (being_read != NO_QUEUE)
            TRY(submit_slot(run, streamed, being_read, true));
        being_read = reading ? queue : NO_QUEUE;
        if (!reading)
            TRY(submit_slot(run, streamed, queue, false));
        if (!slot->buffer) /* the host has done the work, so writing can start */
            TRY(empty_slot(run, streamed, queue));
        queue = queue + 1 < run->slots ? queue + 1 : 0;
    }
    if (being_read != NO_QUEUE)
        TRY(submit_slot(run, streamed, being_read, true));
    return end_pass(run, streamed, queue);
}

size_t run_salvage(Run *run, const StreamedPass *streamed)
{
    Slot *slots = run->computation->executor->ring.slots;
    /* The oldest work may be anywhere in the ring. */
    for (int turn = 0; turn < 2 * run->slots; turn++) {
        const Slot *slot = &slots[turn % run->slots];
        if (slot->busy && slot->items && slot->first_item == run->items_done &&
            collect_slot(run, streamed, turn % run->slots) != STATUS_OK)
            return 0;
    }
    for (int i = 0; i < run->slots; i++) {
        if (scatter_finish(&slots[i].scatter) != STATUS_OK)
            return 0;
    }
    size_t whole = 0;
    while (whole < run->items_done / streamed->chunks && run_write_scalars(run, whole) == STATUS_OK)
        whole++;
    return whole;
}
