/* Decides, for one run, how each port is reached and how large the chunks are. */
#include "runtime/run.h"

#include "runtime/device_merge.h"

/* Large enough to hide launches and to feed every thread; small enough to stay in the last cache
 * between being read and being computed on. */
#define CHUNK_BYTES (17 * MIB) /* 16, and partial results */
#define CHUNK_BYTES_PER_THREAD (2 * MIB)
/* The host applies a scatter's chunk at once, so it should still be in the cores' own caches. */
#define SCATTERED_BYTES_PER_THREAD (512 * KIB)
/* Mapped files are not copied, and each window costs the same to map and unmap. */
#define MAPPED_CHUNK_BYTES (68 * MIB)
/* Where inputs can stay on the device, passing chunks take one part in so many of it. */
#define STAYING_SHARES 16
/* Windows are resident too: up to twice a chunk, beside whatever the buffer held before. */
#define MAPPING_SHARES 3
/* Element-instructions in a chunk, for each thread or compute unit. It keeps launches short, for a
 * desktop GPU's watchdog and for a prompt stop. */
#define CHUNK_WORK ((uint64_t)1 << 30)

typedef struct {
    uint64_t outputs, inputs;
    uint64_t partials;        /* of the outputs */
    uint64_t staying, mapped; /* of the inputs */
} ItemBytes;

typedef struct {
    uint64_t bytes, copied_bytes, work;
} Capacity;

static bool is_aligned(uint64_t address, const View *view, const Port *port)
{
    const int64_t strides = extent_stride(&view->down) | extent_stride(&view->across);
    return (address | (uint64_t)strides) % port->type.part_size == 0;
}

static Access choose_access(const Run *run, const Layout *layout, const Port *port,
                            const View *view)
{
    if (port->type.role == ROLE_RANDOM)
        return ACCESS_GENERATED;
    if (port->is_for_host)
        return port_is_written(port) ? ACCESS_STAGED : ACCESS_BORROWED;
    const Tensor *array = view->array;
    if (array->kind == STORAGE_DEVICE && port_reaches_in_buffer(port, layout, array))
        return ACCESS_BORROWED;
    if (array->kind == STORAGE_DEVICE)
        return ACCESS_COPIED;
    const bool repeats_across = view->across.rank && !extent_stride(&view->across);
    if (!heap_is_on_host(&run->computation->executor->heap) || array->swapped)
        return ACCESS_STAGED;
    const bool plain =
        view_is_plain(view) && (!repeats_across || port->type.role == ROLE_BROADCAST);
    if (array->kind == STORAGE_HOST && (plain || view_is_in_slabs(view, layout)) &&
        is_aligned((uintptr_t)array->data, view, port))
        return ACCESS_BORROWED;
    const bool mappable = plain && array->kind == STORAGE_FILE && port->type.role == ROLE_INPUT &&
                          is_aligned(array->offset, view, port);
    return run->maps_files && mappable ? ACCESS_MAPPED : ACCESS_STAGED;
}

BoundPort streamed_bind_port(const Run *run, size_t matrix, const StreamedPass *streamed,
                             const Port *port)
{
    if (port->scatter)
        return (BoundPort){.access = ACCESS_STAGED};
    const Layout layout = port_layout(port, &streamed->pass->layout);
    const Tensor *array = device_merge_array(run, streamed, matrix, port->array);
    const size_t size = operand_element_size(&port->type);
    BoundPort bound;
    const bool is_described =
        view_init(&bound.view, array, &port->map,
                  port->is_for_host ? dtype_size(array->dtype) : size, &layout);
    bound.view.cell_size = port->is_for_host ? size : 0;
    bound.access = is_described ? choose_access(run, &layout, port, &bound.view) : ACCESS_NONE;
    return bound;
}

static void bind_ports(const Run *run, const StreamedPass *streamed)
{
    const Pass *pass = streamed->pass;
    BoundPort *bound = streamed->bound;
    for (size_t matrix = 0; matrix < run->count; matrix++) {
        for (size_t i = 0; i < pass->ports.count; i++, bound++) {
            const Port *port = &pass->ports.items[i];
            if (port->type.role == ROLE_REDUCTION)
                bound->access = ACCESS_STAGED;
            else
                *bound = streamed_bind_port(run, matrix, streamed, port);
        }
    }
}

/* With no matrices, as if nothing could be borrowed. */
static bool takes_space(const StreamedPass *streamed, size_t port, size_t matrices)
{
    const size_t ports = streamed->pass->ports.count;
    if (streamed->pass->ports.items[port].type.role == ROLE_RANDOM)
        return false;
    for (size_t matrix = 0; matrix < matrices; matrix++) {
        if (streamed->bound[matrix * ports + port].access != ACCESS_BORROWED)
            return true;
    }
    return matrices == 0;
}

/* Once the ports are bound. */
static bool port_stays(const StreamedPass *streamed, size_t port)
{
    return streamed->stays[port] && streamed->bound[port].access == ACCESS_STAGED;
}

static ItemBytes item_bytes(const StreamedPass *streamed, const Heap *heap, const Chunk *chunk,
                            size_t matrices)
{
    const Pass *pass = streamed->pass;
    ItemBytes total = {0};
    for (size_t i = 0; i < pass->ports.count; i++) {
        if (!takes_space(streamed, i, matrices))
            continue;
        const Port *port = &pass->ports.items[i];
        const uint64_t bytes =
            footprint_of(port, &pass->layout, chunk, !heap_is_on_host(heap)).bytes;
        /* An output that the device copies away lies among the inputs, which do not come back. */
        const bool is_copied = matrices && streamed->bound[i].access == ACCESS_COPIED;
        if (!port_is_preloaded(streamed, port))
            *(port_is_written(port) && !is_copied ? &total.outputs : &total.inputs) += bytes;
        total.partials += port->type.role == ROLE_REDUCTION ? bytes : 0;
        total.staying += matrices && port_stays(streamed, i) ? bytes : 0;
        total.mapped += matrices && streamed->bound[i].access == ACCESS_MAPPED ? bytes : 0;
    }
    return total;
}

static Chunk first_chunk(const Layout *layout, uint64_t tiles)
{
    const Chunking chunking = chunking_make(layout, tiles);
    return chunk_at(layout, &chunking, 0);
}

uint64_t streamed_tile_bytes(const StreamedPass *streamed, const Heap *heap)
{
    if (pass_is_empty(streamed->pass))
        return 0;
    const Chunk tile = first_chunk(&streamed->pass->layout, 1);
    const ItemBytes bytes = item_bytes(streamed, heap, &tile, 0);
    return bytes.outputs + bytes.inputs;
}

uint64_t streamed_fewest_chunks(const StreamedPass *streamed, const Heap *heap)
{
    if (pass_is_empty(streamed->pass))
        return 0;
    const Layout *layout = &streamed->pass->layout;
    const Rectangle tile = first_chunk(layout, 1).area;
    const uint64_t most_tiles =
        min_u64(CHUNK_BYTES / max_u64(streamed_tile_bytes(streamed, heap), 1),
                CHUNK_WORK / streamed->cost / (tile.rows * tile.columns));
    return divide_up(layout_tiles_down(layout) * layout_tiles_across(layout),
                     max_u64(most_tiles, 1));
}

/* How many chunks of so many tiles fit at once. */
static uint64_t chunks_that_fit(const Run *run, const StreamedPass *streamed, uint64_t tiles,
                                Capacity capacity)
{
    const Chunk chunk = first_chunk(&streamed->pass->layout, tiles);
    const ItemBytes bytes =
        item_bytes(streamed, &run->computation->executor->heap, &chunk, run->count);
    const uint64_t all = bytes.outputs + bytes.inputs;
    return min_u64(min_u64(capacity.bytes / max_u64(all, 1),
                           capacity.copied_bytes / max_u64(all - bytes.mapped, 1)),
                   capacity.work / streamed->cost / (chunk.area.rows * chunk.area.columns));
}

static bool scatters_into_memory(const Run *run, const Pass *pass)
{
    bool scatters = false;
    for (const Port *port = pass->ports.items; port < pass->ports.items + pass->ports.count; port++)
        scatters |= port->scatter && run_array(run, 0, port->array)->kind == STORAGE_HOST;
    return scatters;
}

/* One tile always fits the budget, if not the usual size. With a power of two of them, every window
 * of a file lies alike among the huge pages, and a long file needs no more memory than a short one.
 */
static void size_chunks(const Run *run, StreamedPass *streamed, Capacity capacity)
{
    const Layout *layout = &streamed->pass->layout;
    const uint64_t tiles = layout_tiles_down(layout) * layout_tiles_across(layout);
    streamed->chunk_tiles = streamed->items_per_slot = 1;
    if (tiles == 1 && run->count == 1)
        return;
    const uint64_t whole_matrices = chunks_that_fit(run, streamed, tiles, capacity);
    if (whole_matrices) {
        streamed->chunk_tiles = tiles;
        streamed->items_per_slot = min_u64(whole_matrices, run->count);
        return;
    }
    while (chunks_that_fit(run, streamed, 2 * streamed->chunk_tiles, capacity))
        streamed->chunk_tiles *= 2;
}

/* A chunk can find its inputs on the device only if an earlier pass sent the same chunk to the same
 * queue. */
static void cut_alike(StreamedPass *streamed_passes, size_t count)
{
    for (StreamedPass *a = streamed_passes; a < streamed_passes + count; a++) {
        for (const StreamedPass *b = streamed_passes; b < streamed_passes + count; b++) {
            if (!layout_equal(&a->pass->layout, &b->pass->layout))
                continue;
            a->chunk_tiles = min_u64(a->chunk_tiles, b->chunk_tiles);
            a->items_per_slot = min_u64(a->items_per_slot, b->items_per_slot);
        }
    }
}

/* Fixes the chunks, and grows `size` to hold them and what stays of them. */
static void settle(const Run *run, StreamedPass *streamed, RingSize *size, uint64_t *staying)
{
    const Layout *layout = &streamed->pass->layout;
    streamed->chunking = chunking_make(layout, streamed->chunk_tiles);
    streamed->chunks = streamed->subtrees
                           ? tile_range_chunk_count(layout, streamed->tiles, &streamed->chunking)
                           : chunk_count(&streamed->chunking);
    const Chunk chunk = chunk_at(layout, &streamed->chunking, 0);
    const ItemBytes bytes =
        item_bytes(streamed, &run->computation->executor->heap, &chunk, run->count);
    streamed->output_bytes = bytes.outputs;
    streamed->partial_bytes = bytes.partials;
    streamed->input_bytes = bytes.inputs;

    const uint64_t items = streamed->chunks * run->count;
    uint64_t fills = divide_up(items, streamed->items_per_slot);
    if (run->computation->executor->device->queues_compute_apart) /* so each gets its share */
        fills = min_u64(round_up(fills, (uint64_t)run->slots), items);
    streamed->fills = fills;
    streamed->items_per_slot = max_u64(divide_up(items, max_u64(fills, 1)), 1);
    size->slots = (int)max_u64((uint64_t)size->slots, min_u64(fills, (uint64_t)run->slots));
    size->host_bytes =
        max_u64(size->host_bytes, (bytes.outputs + bytes.inputs) * streamed->items_per_slot);
    *staying += divide_up(fills, (uint64_t)run->slots) * streamed->items_per_slot * bytes.staying;
}

static bool saves_to_files(const Run *run)
{
    for (size_t i = 0; i < run->computation->schedule.output_count; i++) {
        if (run->batch->outputs[i].kind == STORAGE_FILE)
            return true;
    }
    return false;
}

/* What the ring may take, beside the workspace and the shared buffer. The second run of sums that
 * overflow may need more than the budgets, and gets it: a result must not depend on them. */
static Budgets ring_allowance(Run *run, bool inputs_stay)
{
    const Computation *computation = run->computation;
    const Heap *heap = &computation->executor->heap;
    const Block *workspace = &computation->executor->workspace;
    const uint64_t used = computation->temporary_bytes + computation->merge_bytes;
    const uint64_t tile = max_u64(run_tile_bytes(run), 1), unpinned = workspace->pins ? 0 : used;
    const Budgets least = {max_u64(tile, computation->least_room.host) + unpinned,
                           run->in_main ? 0 : max_u64(tile, computation->least_room.device)};
    const Budgets room = heap_scratch_room(heap, least);
    Budgets allowance = {max_u64(room.host, least.host) - unpinned,
                         max_u64(room.device, least.device)};
    device_merge_budget(run, &allowance);
    run->product_room = allowance;
    if (run->in_main)
        allowance.device =
            inputs_stay ? heap_passage_room(heap, run->shared_bytes.device) : heap->passage.bytes;
    return allowance;
}

/* These share the allowance among as many slots as can hold a tile, and return the most that one
 * may take. */
static uint64_t divide_on_host(Run *run, RingSize *size, uint64_t tile)
{
    const Executor *executor = run->computation->executor;
    const int queues = executor->device->queue_count;
    if (run->maps_files)
        size->allowance.host /= MAPPING_SHARES;
    run->slots =
        saves_to_files(run) && size->allowance.host / (uint64_t)queues >= tile ? queues : 1;
    return size->allowance.host / (uint64_t)run->slots;
}

static uint64_t divide_on_device(Run *run, const RingSize *size, uint64_t tile, bool inputs_stay)
{
    const Device *device = run->computation->executor->device;
    const Budgets *allowance = &size->allowance;
    const bool takes_turns = run->in_main && device->backend->follow && !inputs_stay;
    const uint64_t queues = run->in_main && !takes_turns ? 1 : (uint64_t)device->queue_count;
    if (takes_turns) { /* each then has all of the device's side */
        const uint64_t chunk = max_u64(tile, min_u64(allowance->device, size->usual_bytes));
        run->slots = (int)min_u64(queues, max_u64(allowance->host / chunk, 1));
        return min_u64(allowance->host / (uint64_t)run->slots, allowance->device);
    }
    const uint64_t both = min_u64(allowance->host, allowance->device);
    run->slots = (int)min_u64(queues, max_u64(both / tile, 1));
    const uint64_t share = min_u64(both / (uint64_t)run->slots, device->max_buffer_bytes);
    const uint64_t device_share = allowance->device / (uint64_t)run->slots;
    const uint64_t passing = device_share / STAYING_SHARES + run->computation->table_bytes;
    return inputs_stay ? min_u64(share, passing) : share;
}

static bool any_input_stays(const Run *run)
{
    const Computation *computation = run->computation;
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        const StreamedPass *streamed = &computation->streamed_passes[i];
        for (size_t k = 0; k < streamed->pass->ports.count; k++) {
            if (streamed->stays[k] &&
                run_array(run, 0, streamed->pass->ports.items[k].array)->kind != STORAGE_DEVICE)
                return true;
        }
    }
    return false;
}

static uint64_t divide_budgets(Run *run, RingSize *size, bool on_host)
{
    const uint64_t tile = max_u64(run_tile_bytes(run), 1);
    const bool inputs_stay = !on_host && any_input_stays(run);
    size->allowance = ring_allowance(run, inputs_stay);
    run->maps_files = on_host && run->computation->executor->options.map_files &&
                      size->allowance.host >= MAPPING_SHARES * tile;
    return on_host ? divide_on_host(run, size, tile)
                   : divide_on_device(run, size, tile, inputs_stay);
}

/* False if the inputs that stay do not all fit on the device. */
static bool cut_passes(Run *run, RingSize *size)
{
    Computation *computation = run->computation;
    const Device *device = computation->executor->device;
    const bool on_host = heap_is_on_host(&computation->executor->heap);
    const uint64_t threads = on_host ? (uint64_t)pool_threads(computation->executor->pool) : 1;
    StreamedPass *streamed_passes = computation->streamed_passes;
    const size_t count = computation->schedule.passes.count;

    *size = (RingSize){.usual_bytes = max_u64(CHUNK_BYTES, threads * CHUNK_BYTES_PER_THREAD),
                       .in_main = run->in_main};
    const Capacity capacity = {
        min_u64(divide_budgets(run, size, on_host),
                max_u64(size->usual_bytes, MAPPED_CHUNK_BYTES) + computation->table_bytes),
        size->usual_bytes + computation->table_bytes,
        CHUNK_WORK * max_u64(threads, device->parallel_units)};
    run->chunk_work = capacity.work;
    for (StreamedPass *streamed = streamed_passes; streamed < streamed_passes + count; streamed++) {
        streamed->preloaded_inputs = run->preloads ? computation->schedule.input_count : 0;
        if (!pass_is_empty(streamed->pass)) {
            Capacity own = capacity;
            if (on_host && scatters_into_memory(run, streamed->pass))
                own.copied_bytes = threads * SCATTERED_BYTES_PER_THREAD + computation->table_bytes;
            bind_ports(run, streamed);
            size_chunks(run, streamed, own);
        }
    }
    if (!on_host)
        cut_alike(streamed_passes, count);

    uint64_t staying = 0;
    for (StreamedPass *streamed = streamed_passes; streamed < streamed_passes + count; streamed++) {
        if (!pass_is_empty(streamed->pass))
            settle(run, streamed, size, &staying);
    }
    run->slots = size->slots;
    if (on_host || !size->slots)
        return true;
    if (run->preloads)
        size->host_bytes += PRELOAD_BYTES;
    const uint64_t slots = (uint64_t)size->slots, sharers = run->in_main ? 1 : slots;
    const uint64_t share = min_u64(size->allowance.device / sharers, device->max_buffer_bytes);
    size->device_bytes =
        min_u64(size->host_bytes + staying, share / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT);
    return size->device_bytes == size->host_bytes + staying &&
           size->host_bytes <= size->allowance.host / slots;
}

Status run_refuse_order(const Run *run, size_t array)
{
    if (array >= run->computation->schedule.input_count ||
        run_array(run, 0, array)->kind == STORAGE_DEVICE)
        return FAIL(STATUS_FAILED, "internal error: a step cannot reach an array where it lies");
    return FAIL(STATUS_INVALID,
                "the formula reshapes %s, which does not lie in the order that it was compiled "
                "for; compile it again with that array's strides",
                run->computation->schedule.inputs[array].name);
}

static Status check_orders(const Run *run)
{
    const Schedule *schedule = &run->computation->schedule;
    for (size_t i = 0; i < schedule->passes.count; i++) {
        const Pass *pass = &schedule->passes.items[i];
        for (size_t k = 0; !pass_is_empty(pass) && k < run->count * pass->ports.count; k++) {
            if (run->computation->streamed_passes[i].bound[k].access == ACCESS_NONE)
                return run_refuse_order(run, pass->ports.items[k % pass->ports.count].array);
        }
    }
    return STATUS_OK;
}

Status run_cut_chunks(Run *run)
{
    Executor *executor = run->computation->executor;
    RingSize size;
    run->preloads = executor->options.resident && !heap_is_on_host(&executor->heap) &&
                    !executor->device->queues_compute_apart && !run->in_main;
    if (!cut_passes(run, &size) && run->preloads) {
        run->preloads = false;
        cut_passes(run, &size);
    }
    TRY(check_orders(run));
    TRY(device_merge_reserve(run));
    return size.slots ? ring_reserve(&executor->ring, &size, run->counters) : STATUS_OK;
}

/* Passes take turns with the rest of the workspace. */
void run_place_mergers(const Run *run, const StreamedPass *streamed)
{
    const Computation *computation = run->computation;
    char *memory = block_memory(&computation->executor->workspace) + computation->temporary_bytes;
    for (size_t i = 0; i < streamed->pass->merges.count; i++) {
        streamed->mergers[i].memory = memory;
        streamed->mergers[i].spill_fd = computation->executor->spill_fd;
        memory += merger_bytes(&streamed->mergers[i]);
    }
}
