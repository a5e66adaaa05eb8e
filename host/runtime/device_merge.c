#include "runtime/device_merge.h"

#include "core/trace.h"
#include "runtime/gather.h"

#include <string.h>

/* Of each budget, the shared buffer may take one part in so many. */
#define BUDGET_SHARES 8
#define MOST_FETCHED_BYTES (16 * MIB)
#define USUAL_SHARED_BYTES (256 * KIB)
/* Looking for a fault drains the queues, so it is done after so many fills, twice as many, and so
 * on. */
#define FILLS_BEFORE_LOOKING 64

/* A buffer that is there already stays if it can. */
static uint64_t size_to_hold(const Block *block, uint64_t needed, uint64_t room)
{
    if (block->is_placed && block->bytes >= needed && block->bytes <= room)
        return block->bytes;
    return min_u64(round_up(needed, USUAL_SHARED_BYTES), room);
}

static uint64_t room_beside(uint64_t taken, uint64_t allowance, uint64_t most)
{
    const uint64_t room = min_u64(allowance - min_u64(taken, allowance), most);
    return room / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT;
}

static uint64_t host_share(const Executor *executor)
{
    return min_u64(heap_share(&executor->heap, BUDGET_SHARES).host, MOST_FETCHED_BYTES);
}

static uint64_t device_share(const Executor *executor)
{
    return min_u64(heap_share(&executor->heap, BUDGET_SHARES).device,
                   executor->device->max_buffer_bytes);
}

bool device_merge_is_expected(const Computation *computation)
{
    const SharedLayout *layout = &computation->shared;
    return layout->places &&
           shared_own_address(layout, 1, 0) <= host_share(computation->executor) &&
           shared_own_address(layout, 1, 1) <= device_share(computation->executor);
}

void device_merge_budget(Run *run, Budgets *allowance)
{
    const Computation *computation = run->computation;
    const Executor *executor = computation->executor;
    const SharedLayout *layout = &computation->shared;
    const uint64_t host_room =
        room_beside(max_u64(run_tile_bytes(run), computation->least_room.host), allowance->host,
                    host_share(executor));
    const uint64_t device_room = room_beside(run->in_main ? 0 : computation->least_room.device,
                                             allowance->device, device_share(executor));
    const uint64_t host_bytes = shared_own_address(layout, run->count, 0);
    const uint64_t device_bytes = shared_own_address(layout, run->count, run->count);

    /* The parts of a split matrix exchange their trees, through the host. */
    run->merges_on_device =
        layout->places && !run->is_split && host_bytes <= host_room && device_bytes <= device_room;
    if (!run->merges_on_device)
        return;
    run->shared_bytes = (Budgets){size_to_hold(&executor->fetched, host_bytes, host_room),
                                  size_to_hold(&executor->shared, device_bytes, device_room)};
    allowance->host -= run->shared_bytes.host;
    allowance->device -= run->shared_bytes.device;
}

static Status pin_exactly(const Run *run, Block *block, uint64_t bytes)
{
    Heap *heap = &run->computation->executor->heap;
    if (block->bytes != bytes)
        heap_free(heap, block);
    return heap_pin_scratch(heap, block, bytes, bytes, run->counters);
}

Status device_merge_reserve(const Run *run)
{
    Executor *executor = run->computation->executor;
    if (!run->merges_on_device)
        return STATUS_OK;
    TRY(pin_exactly(run, &executor->shared, run->shared_bytes.device));
    executor->flags_are_clear &= !executor->shared.is_new;
    return pin_exactly(run, &executor->fetched, run->shared_bytes.host);
}

const Tensor *device_merge_array(const Run *run, const StreamedPass *streamed, size_t matrix,
                                 size_t array)
{
    const SharedLayout *layout = &run->computation->shared;
    const Tensor *on_host = run_array(run, matrix, array);
    if (!run->merges_on_device || !run_shared_pass(run, streamed)->reads_vectors ||
        !layout->places[array].merger)
        return on_host;
    Tensor *shared =
        &layout->arrays[matrix * schedule_array_count(&run->computation->schedule) + array];
    const uint64_t address = shared_array_address(layout, run->count, matrix, array);
    *shared = tensor_in_memory(on_host->dtype, &on_host->shape,
                               operand_host_memory(address | SHARED_ADDRESS));
    shared->kind = STORAGE_DEVICE;
    return shared;
}

/* Flags stay clear from one good run to the next. */
Status device_merge_start(Run *run)
{
    Executor *executor = run->computation->executor;
    const bool are_clear = executor->flags_are_clear;
    executor->flags_are_clear = false;
    run->computation->merge_tasks.count = run->computation->scalar_tasks.count = 0;
    run->shared_writer = are_clear ? NO_QUEUE : 0;
    if (are_clear)
        return STATUS_OK;
    const void *zeros = memset(block_memory(&executor->fetched), 0, SHARED_FLAG_BYTES);
    executor->ring.slots->is_running = true;
    return executor->device->backend->write(executor->device, 0, executor->shared.buffer, 0, zeros,
                                            SHARED_FLAG_BYTES);
}

static size_t pass_number(const Run *run, const StreamedPass *streamed)
{
    return (size_t)(streamed - run->computation->streamed_passes);
}

static int32_t fault_base(size_t pass)
{
    return (int32_t)(MOST_SHARED_PASSES - pass) << FAULT_CODE_BITS;
}

/* All that follows from a chunk's size and the scope of its partial results. */
static MergeTask task_for(const Layout *layout, const Chunk *chunk, const OperandType *type)
{
    const uint64_t down = layout_tiles_down(layout), across = layout_tiles_across(layout);
    MergeTask task = {.rows = layout->rows,
                      .columns = layout->columns,
                      .tile_rows = layout->tile_rows,
                      .tile_columns = layout->tile_columns,
                      .scope = type->scope};
    if (type->scope == SCOPE_ROW) {
        task.step_strides.across = 1;
        task.steps = task.line_steps = (uint32_t)chunk->tiles_across;
        task.all_steps = across;
        task.result_strides.down = layout->tile_rows;
        task.results = (uint32_t)chunk->area.rows;
    } else if (type->scope == SCOPE_COLUMN) {
        task.steps_go_down = true;
        task.step_strides.down = 1;
        task.steps = task.line_steps = (uint32_t)chunk->tiles_down;
        task.all_steps = down;
        task.result_strides.across = layout->tile_columns;
        task.results = (uint32_t)chunk->area.columns;
    } else {
        task.steps_go_down = layout->walks_down;
        task.step_strides = layout->walks_down ? (TileOffset){1, down} : (TileOffset){across, 1};
        task.steps = (uint32_t)(chunk->tiles_down * chunk->tiles_across);
        task.line_steps = (uint32_t)(layout->walks_down ? chunk->tiles_down : chunk->tiles_across);
        task.all_steps = down * across;
        task.results = (uint32_t)max_u64(type->bins, 1);
    }
    return task;
}

/* `ports` has an entry for each PartialKind. Returns the task, or NULL if memory runs out. */
static MergeTask *add_task(const Run *run, const StreamedPass *streamed, size_t matrix,
                           const Chunk *chunk, const int32_t *ports)
{
    Computation *computation = run->computation;
    const Pass *pass = streamed->pass;
    MergeTask task = task_for(&pass->layout, chunk, &pass->ports.items[ports[PARTIAL_VALUE]].type);
    task.flags_address = matrix * sizeof(MergeFlags);
    task.fault_base = fault_base(pass_number(run, streamed));
    for (int kind = 0; kind < PARTIAL_KINDS; kind++) {
        if (ports[kind] == NO_PORT)
            continue;
        const Operand *at = &computation->port_operands[ports[kind]];
        task.partials[kind] = (PartialPlace){at->address, at->down_stride, at->across_stride};
        task.watched |= (uint8_t)((pass->ports.items[ports[kind]].watch == WATCH_OVERFLOW) << kind);
    }
    return LIST_PUSH(computation->merge_tasks, task)
               ? &computation->merge_tasks.items[computation->merge_tasks.count - 1]
               : NULL;
}

static bool is_merged(const Pass *pass, int32_t port)
{
    for (size_t i = 0; i < pass->merges.count; i++) {
        for (int kind = 0; kind < PARTIAL_KINDS; kind++) {
            if (pass->merges.items[i].ports[kind] == port)
                return true;
        }
    }
    return false;
}

static Status add_watches(const Run *run, const StreamedPass *streamed, size_t matrix,
                          const Chunk *chunk)
{
    const Pass *pass = streamed->pass;
    for (int32_t i = 0; i < (int32_t)pass->ports.count; i++) {
        const Port *port = &pass->ports.items[i];
        if (!port->watch || (port->watch == WATCH_OVERFLOW && is_merged(pass, i)))
            continue;
        const int32_t ports[PARTIAL_KINDS] = {i, NO_PORT, NO_PORT, NO_PORT};
        MergeTask *task = add_task(run, streamed, matrix, chunk, ports);
        if (!task)
            return FAIL_NO_MEMORY();
        task->action = port->watch == WATCH_FAULTS ? MERGE_WATCH_FAULTS : MERGE_WATCH;
        task->form = (MergeForm){.partials = 1 << PARTIAL_VALUE, .types = {port->type.type}};
    }
    return STATUS_OK;
}

static MergeAction action_of(const Merger *merger)
{
    if (merger->fields == 1 && merger->only_copies)
        return MERGE_COPY;
    return form_has_fraction(&merger->form) ? MERGE_TO_STATE : MERGE_TO_RESULTS;
}

Status device_merge_add(const Run *run, const StreamedPass *streamed, size_t matrix,
                        const Chunk *chunk)
{
    const SharedLayout *layout = &run->computation->shared;
    /* Items that share a slot are whole matrices. */
    run->computation->merge_origin = (TileOffset){chunk->first_down, chunk->first_across};
    uint64_t tree = shared_own_address(layout, run->count, matrix) + layout->trees;
    for (size_t i = 0; i < streamed->pass->merges.count; i++) {
        const Merger *merger = &streamed->mergers[i];
        const Merge *merge = merger->merge;
        MergeTask *task = add_task(run, streamed, matrix, chunk, merge->ports);
        if (!task)
            return FAIL_NO_MEMORY();
        task->form = merger->form;
        task->action = (uint8_t)action_of(merger);
        task->overflow_fault =
            schedule_fault_code(graph_node(merge->graph, merge->node)->origin, FAULT_OVERFLOW);
        task->all_results = merger->results;
        task->fields = (uint32_t)merger->fields;
        task->results_address = shared_array_address(layout, run->count, matrix, merge->array) +
                                merge->first_bin * dtype_size(merger_dtype(merger));
        task->tree_address = tree;
        tree += shared_tree_bytes(merger);
    }
    return add_watches(run, streamed, matrix, chunk);
}

/* What is queued next sees all that has been written to the shared buffer. */
static Status follow_writer(const Run *run, int queue)
{
    Device *device = run->computation->executor->device;
    return run->shared_writer == NO_QUEUE
               ? STATUS_OK
               : device->backend->follow(device, queue, run->shared_writer);
}

/* Launches that do not read the shared buffer are left free of the other queues. */
static Status queue_kernels(Run *run, const StreamedPass *streamed, int queue, size_t launches)
{
    const Computation *computation = run->computation;
    const Ring *ring = &computation->executor->ring;
    Device *device = ring->device;
    Buffer *buffer = ring->slots[queue].buffer;
    const SharedPass *pass = run_shared_pass(run, streamed);
    const bool reads = pass->reads_vectors || pass->evaluates;
    device->shared = reads ? computation->executor->shared.buffer : NULL;
    if (reads)
        TRY(follow_writer(run, queue));
    if (computation->scalar_tasks.count) {
        const size_t length = device_scalars_length(streamed->pass);
        run->shared_writer = queue;
        TRY(device->backend->evaluate(device, queue, computation->scalar_tasks.items, length,
                                      computation->scalar_tasks.count / length));
    }
    TRY(device->backend->launch(device, queue, buffer, computation->launches, launches));
    if (!computation->merge_tasks.count)
        return STATUS_OK;
    device->shared = computation->executor->shared.buffer;
    if (!reads)
        TRY(follow_writer(run, queue));
    run->shared_writer = queue;
    return device->backend->merge(device, queue, buffer, computation->merge_origin,
                                  computation->merge_tasks.items, computation->merge_tasks.count);
}

Status device_merge_launch(Run *run, const StreamedPass *streamed, int queue, size_t launches)
{
    Computation *computation = run->computation;
    const Status status = queue_kernels(run, streamed, queue, launches);
    computation->executor->device->shared = NULL;
    computation->merge_tasks.count = computation->scalar_tasks.count = 0;
    return status;
}

bool device_merge_is_due(const Run *run, const StreamedPass *streamed)
{
    return run->merges_on_device &&
           (run->has_fault ||
            pass_number(run, streamed) + 1 == run->computation->schedule.passes.count ||
            run_shared_pass(run, streamed + 1)->waits_for_host);
}

static Status fetch_bytes(const Run *run, int queue, uint64_t start, uint64_t end)
{
    const Executor *executor = run->computation->executor;
    executor->ring.slots[queue].is_running = true;
    run->counters->bytes_from_device += end - start;
    return executor->device->backend->read(executor->device, queue, executor->shared.buffer, start,
                                           block_memory(&executor->fetched) + start, end - start);
}

static int fetching_queue(const Run *run)
{
    return run->shared_writer == NO_QUEUE ? 0 : run->shared_writer;
}

static bool watches_faults(const Pass *pass)
{
    for (size_t i = 0; i < pass->ports.count; i++) {
        if (pass->ports.items[i].watch == WATCH_FAULTS)
            return true;
    }
    return false;
}

Status device_merge_look_for_fault(Run *run, const StreamedPass *streamed, uint64_t fills)
{
    if (!run->merges_on_device || fills < FILLS_BEFORE_LOOKING || (fills & (fills - 1)) ||
        !watches_faults(streamed->pass))
        return STATUS_OK;
    const Ring *ring = &run->computation->executor->ring;
    TRY(fetch_bytes(run, fetching_queue(run), 0, run->count * sizeof(MergeFlags)));
    TRY(ring->device->backend->wait(ring->device, fetching_queue(run), &run->counters->times));
    const MergeFlags *flags = run->computation->executor->fetched.buffer->host;
    for (size_t matrix = 0; matrix < run->count; matrix++)
        run->has_fault |= flags[matrix].fault != 0;
    return STATUS_OK;
}

Status device_merge_fetch(Run *run, const StreamedPass *streamed)
{
    const int queue = fetching_queue(run);
    const uint64_t end = shared_fetched_end(run_shared_pass(run, streamed), run->count);
    if (!run->passes_delivered)
        return fetch_bytes(run, queue, 0, end);
    const SharedPass *last = &run->computation->shared.passes[run->passes_delivered - 1];
    TRY(fetch_bytes(run, queue, 0, SHARED_FLAG_BYTES));
    return fetch_bytes(run, queue, shared_fetched_end(last, run->count), end);
}

static Status finish_states(const Merger *merger, Cell *cells, const Tensor *result)
{
    for (uint64_t first = 0; first < merger->results; first += merger->width) {
        MergeStates states = {0};
        for (int field = 0; field < merger->fields; field++)
            states.fields[field] = cells + (uint64_t)field * merger->results + first;
        TRY(merger_finish(merger, states, first, min_u64(merger->width, merger->results - first),
                          result));
    }
    return STATUS_OK;
}

static Status deliver_pass(const Run *run, const StreamedPass *streamed, size_t matrix)
{
    const Computation *computation = run->computation;
    char *fetched = block_memory(&computation->executor->fetched);
    if (run_shared_pass(run, streamed)->evaluates) {
        TRY(run_scalars(run, matrix, &streamed->pass->scalars));
        TRY(pass_fill_parameters(computation, streamed->pass, computation->parameters));
    }
    const int32_t code =
        ((const MergeFlags *)fetched)[matrix].fault - fault_base(pass_number(run, streamed));
    if (code > 0)
        return schedule_report_fault(&computation->schedule, code);
    for (size_t i = 0; i < streamed->pass->merges.count; i++) {
        const Merger *merger = &streamed->mergers[i];
        const size_t array = merger->merge->array;
        const SharedPlace *place = &computation->shared.places[array];
        if (!place->is_fetched || place->merger != merger)
            continue;
        const Tensor *result = run_array(run, matrix, array);
        void *from =
            fetched + shared_array_address(&computation->shared, run->count, matrix, array);
        TRY(action_of(merger) == MERGE_TO_STATE
                ? finish_states(merger, from, result)
                : tensor_write(result, 0, from, tensor_bytes(result)));
    }
    return STATUS_OK;
}

Status device_merge_deliver(Run *run, const StreamedPass *streamed)
{
    TRACE("merge");
    Computation *computation = run->computation;
    for (; run->passes_delivered <= pass_number(run, streamed); run->passes_delivered++) {
        const StreamedPass *delivered = &computation->streamed_passes[run->passes_delivered];
        run_place_mergers(run, delivered);
        for (size_t matrix = 0; matrix < run->count; matrix++)
            TRY(deliver_pass(run, delivered, matrix));
    }
    const MergeFlags *flags = run->computation->executor->fetched.buffer->host;
    for (size_t matrix = 0; matrix < run->count; matrix++)
        computation->overflowed |= (uint64_t)(flags[matrix].overflowed != 0) << matrix;
    computation->executor->flags_are_clear =
        run->passes_delivered == computation->schedule.passes.count && !computation->overflowed;
    return STATUS_OK;
}
