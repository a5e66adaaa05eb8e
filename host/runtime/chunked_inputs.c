/* Gives a run's chunked inputs their cache, and tells it what each step will read. */
#include "runtime/run.h"

#include "io/chunk_cache.h"

#include <math.h>
#include <stdlib.h>

static uint64_t stored_chunk_bytes(const InputType *input)
{
    return input->chunk.shape.rank ? shape_size(&input->chunk.shape) * dtype_size(input->dtype) : 0;
}

/* Or NULL. */
static const InputType *input_with_largest_chunks(const Schedule *schedule)
{
    const InputType *found = NULL;
    for (const InputType *input = schedule->inputs;
         input < schedule->inputs + schedule->input_count; input++) {
        if (stored_chunk_bytes(input) > (found ? stored_chunk_bytes(found) : 0))
            found = input;
    }
    return found;
}

uint64_t chunked_inputs_least_bytes(const Schedule *schedule)
{
    const InputType *input = input_with_largest_chunks(schedule);
    return input ? chunk_cache_least_bytes(stored_chunk_bytes(input)) : 0;
}

void chunked_inputs_explain_least(const Schedule *schedule)
{
    const InputType *input = input_with_largest_chunks(schedule);
    if (input)
        error_append(", since %s is stored in chunks of %s, and unpacking one takes three times "
                     "that",
                     input->name, size_text(stored_chunk_bytes(input)).text);
}

/* How many chunks the box around a view reaches into. The view's steps count bytes. */
static double chunks_reached(const IndexMap *chunk, IndexMap view)
{
    uint64_t start = (uint64_t)view.offset;
    for (int i = 0; i < view.shape.rank; i++) {
        start += view.steps[i] < 0 ? (view.shape.dims[i] - 1) * (uint64_t)view.steps[i] : 0;
        view.steps[i] = llabs(view.steps[i]);
    }
    double chunks = 1;
    uint64_t wraps = 0;
    for (int axis = chunk->shape.rank - 1; axis >= 0; axis--) {
        const uint64_t stride = (uint64_t)chunk->steps[axis], size = chunk->shape.dims[axis];
        const uint64_t length = axis ? (uint64_t)chunk->steps[axis - 1] / stride : UINT64_MAX;
        const uint64_t first = start / stride % length;
        uint64_t last = first + wraps;
        double indices = (double)wraps + 1;
        for (int i = 0; i < view.shape.rank; i++) {
            const uint64_t step = (uint64_t)view.steps[i] / stride % length;
            last += (view.shape.dims[i] - 1) * step;
            indices *= step ? (double)view.shape.dims[i] : 1;
        }
        wraps = last / length;
        const uint64_t spanned = wraps ? divide_up(length, size) : last / size - first / size + 1;
        chunks *= fmin((double)spanned, indices);
    }
    return chunks;
}

/* What a cache would count for the chunks that a view of the input needs. NULL is all of it. */
static double bytes_reached(const InputType *input, const IndexMap *map)
{
    if (!input->chunk.shape.rank || !shape_size(map ? &map->shape : &input->shape) ||
        !shape_size(&input->shape))
        return 0;
    Tensor array = tensor_in_memory(input->dtype, &input->shape, NULL);
    if (memcmp(input->steps, (int64_t[MAX_RANK]){0}, sizeof input->steps) != 0)
        memcpy(array.strides, input->steps, sizeof input->steps);
    const IndexMap memory = tensor_memory(&array);
    IndexMap view;
    if (!map || !index_map_compose(map, &memory, &view))
        view = memory;
    return chunks_reached(&input->chunk, view) *
           (double)chunk_cache_held_bytes(stored_chunk_bytes(input));
}

/* How a schedule reads an input's chunks. */
typedef struct {
    bool is_read_again;
    double bytes;      /* unpacked by all its steps, if none are kept */
    double open_bytes; /* the most that are partly read, once the passes have been cut */
} Use;

static Use use_in_step(const Computation *computation, const ScheduleStep *step, size_t index)
{
    const Schedule *schedule = &computation->schedule;
    const InputType *input = &schedule->inputs[index];
    Use use = {0};
    if (step->kind == STEP_PASS) {
        const Pass *pass = &schedule->passes.items[step->index];
        const double share =
            computation->streamed_passes[step->index].chunks > 1 ? fmin(pass->open_share, 1) : 0;
        for (size_t i = 0; i < pass->ports.count; i++) {
            const Port *port = &pass->ports.items[i];
            if (!port_reads_input(schedule, port) || port->array != index)
                continue;
            const double bytes = bytes_reached(input, &port->map);
            use.bytes += bytes;
            use.open_bytes += port->type.role == ROLE_TABLE ? bytes : share * bytes;
        }
    } else if (step->kind == STEP_PRODUCT) {
        for (Part part = PART_A; part <= PART_B; part++) {
            const ArrayView *view = &schedule->products.items[step->index].parts[part];
            use.bytes += view->array == index ? bytes_reached(input, &view->map) : 0;
        }
        use.open_bytes = use.bytes;
        use.is_read_again = use.bytes > 0; /* panels may be */
    } else if (step->kind == STEP_ROUTINE) {
        const ArrayView *view = &schedule->routines.items[step->index].from;
        use.open_bytes = use.bytes = view->array == index ? bytes_reached(input, &view->map) : 0;
    }
    return use;
}

static Use use_of(const Computation *computation, size_t index)
{
    const Schedule *schedule = &computation->schedule;
    const double whole = bytes_reached(&schedule->inputs[index], NULL);
    Use all = {0};
    for (size_t i = 0; whole > 0 && i < schedule->steps.count; i++) {
        const Use use = use_in_step(computation, &schedule->steps.items[i], index);
        all.is_read_again |= use.is_read_again || (use.bytes > 0 && all.bytes > 0);
        all.bytes += fmin(use.bytes, whole);
        all.open_bytes = fmax(all.open_bytes, fmin(use.open_bytes, whole));
    }
    return all;
}

static uint64_t cache_bytes(const Computation *computation, size_t matrices)
{
    const Schedule *schedule = &computation->schedule;
    const Executor *executor = computation->executor;
    const uint64_t least = computation->least_cache_bytes;
    double useful = (double)least * pool_threads(executor->pool);
    /* Twice the arrays, since a cache keeps them whole only in half of its room. */
    for (size_t i = 0; i < schedule->input_count; i++)
        useful += 2.0 * (double)matrices * bytes_reached(&schedule->inputs[i], NULL);
    const uint64_t others =
        least + computation->least_room.host +
        (executor->workspace.pins ? 0 : computation->temporary_bytes + computation->merge_bytes);
    /* Passes are content with small chunks, where products gain from large panels. */
    const uint64_t half = heap_host_spare(&executor->heap, others);
    const uint64_t room = least + half + (schedule->products.count ? 0 : half / 2);
    return useful < (double)room ? (uint64_t)useful : room;
}

typedef struct {
    double unpacked; /* for each matrix */
    double held;
} Foreseen;

static Foreseen foresee(const Computation *computation, size_t matrices, double room)
{
    const Schedule *schedule = &computation->schedule;
    double unpacked = 0, kept = 0;
    double held =
        (double)computation->least_cache_bytes * pool_threads(computation->executor->pool);
    for (size_t i = 0; i < schedule->input_count; i++) {
        const Use use = use_of(computation, i);
        const double whole = bytes_reached(&schedule->inputs[i], NULL);
        const bool keeps = use.is_read_again && kept + (double)matrices * whole <= room / 2;
        kept += keeps ? (double)matrices * whole : 0;
        unpacked += keeps ? fmin(use.bytes, whole) : use.bytes;
        held += keeps ? (double)matrices * fmin(use.bytes, whole) : use.open_bytes;
    }
    return (Foreseen){unpacked, fmin(held, room)};
}

double chunked_inputs_unpacked_bytes(const Computation *computation)
{
    return computation->least_cache_bytes
               ? foresee(computation, 1, (double)cache_bytes(computation, 1)).unpacked
               : 0;
}

uint64_t run_foresee_cache(const Run *run)
{
    return (uint64_t)foresee(run->computation, run->count, (double)run->cache.room.bytes).held;
}

static bool is_in_cache(const Run *run, size_t matrix, size_t array)
{
    const Schedule *schedule = &run->computation->schedule;
    return array < schedule->input_count && schedule->inputs[array].chunk.shape.rank &&
           tensor_is_cached(run_array(run, matrix, array));
}

Status run_open_cache(Run *run)
{
    const Computation *computation = run->computation;
    const Schedule *schedule = &computation->schedule;
    Executor *executor = computation->executor;
    if (!computation->least_cache_bytes)
        return STATUS_OK;
    RunCache *own = &run->cache;
    own->room = (Block){BLOCK_RESERVED, .bytes = cache_bytes(computation, run->count)};
    TRY(heap_pin(&executor->heap, &own->room, run->counters));
    TRY(chunk_cache_create(own->room.bytes, pool_threads(executor->pool), (Poll){run_poll, run},
                           &own->chunks));
    TRY(ALLOCATE(own->inputs, run->count * schedule->input_count));
    TRY(ALLOCATE(own->batch, run->count));
    for (size_t matrix = 0; matrix < run->count; matrix++)
        own->batch[matrix] =
            (Binding){own->inputs + matrix * schedule->input_count, run->batch[matrix].outputs};
    for (size_t i = 0; i < schedule->input_count; i++) {
        const bool is_read_again = use_of(computation, i).is_read_again;
        for (size_t matrix = 0; matrix < run->count; matrix++) {
            Tensor *input = &own->inputs[matrix * schedule->input_count + i];
            *input = run->batch[matrix].inputs[i];
            if (is_in_cache(run, matrix, i))
                TRY(chunk_cache_adopt(own->chunks, input, is_read_again));
        }
    }
    run->batch = own->batch;
    return STATUS_OK;
}

void run_close_cache(Run *run)
{
    RunCache *own = &run->cache;
    if (!run->computation->least_cache_bytes)
        return;
    chunk_cache_destroy(own->chunks);
    heap_free(&run->computation->executor->heap, &own->room);
    free(own->inputs);
    free(own->batch);
    *own = (RunCache){0};
}

/* A port that does not change along the rows, or the columns, is read again for each chunk there.
 */
static Status expect_port(const StreamedPass *streamed, const Port *port, const View *view)
{
    const Layout *layout = &streamed->pass->layout;
    const bool changes_across = port->type.role != ROLE_BROADCAST;
    const Rectangle area = {.rows = port->changes_down ? layout->rows : 1,
                            .columns = changes_across ? layout->columns : 1};
    return view_expect(view, &area,
                       (port->changes_down ? 1 : streamed->chunking.chunks_down) *
                           (changes_across ? 1 : streamed->chunking.chunks_across));
}

Status run_expect_pass(const Run *run, const StreamedPass *streamed)
{
    if (!run->cache.chunks)
        return STATUS_OK;
    chunk_cache_restart(run->cache.chunks);
    const Pass *pass = streamed->pass;
    const BoundPort *bound = streamed->bound;
    for (size_t matrix = 0; matrix < run->count; matrix++) {
        for (const Port *port = pass->ports.items; port < pass->ports.items + pass->ports.count;
             port++, bound++) {
            if (port_is_written(port) || !is_in_cache(run, matrix, port->array))
                continue;
            if (port->type.role == ROLE_TABLE)
                chunk_cache_expect_anything(bound->view.array);
            else
                TRY(expect_port(streamed, port, &bound->view));
        }
    }
    return STATUS_OK;
}

Status run_expect_views(const Run *run, const ArrayView *views, size_t count)
{
    if (!run->cache.chunks)
        return STATUS_OK;
    chunk_cache_restart(run->cache.chunks);
    for (size_t matrix = 0; matrix < run->count; matrix++) {
        for (const ArrayView *read = views; read < views + count; read++) {
            IndexMap map = read->map;
            map.shape = index_map_distinct_shape(&map);
            const Layout flat = {map.shape, .rows = 1, .columns = shape_size(&map.shape)};
            if (!flat.columns || !is_in_cache(run, matrix, read->array))
                continue;
            const Tensor *array = run_array(run, matrix, read->array);
            View view;
            if (view_init(&view, array, &map, dtype_size(array->dtype), &flat))
                TRY(view_expect(&view, &(Rectangle){.rows = 1, .columns = flat.columns}, 1));
        }
    }
    return STATUS_OK;
}
