/* Gives a run's chunked inputs their cache, and tells it what each step will read. */
#include "runtime/run.h"

#include "io/chunk_cache.h"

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

static uint64_t cache_bytes(const Computation *computation, size_t matrices)
{
    const Schedule *schedule = &computation->schedule;
    const Executor *executor = computation->executor;
    const uint64_t least = computation->least_cache_bytes;
    double useful = (double)least * pool_threads(executor->pool);
    for (const InputType *input = schedule->inputs;
         input < schedule->inputs + schedule->input_count; input++) {
        /* Twice the array, since a cache keeps arrays whole only in half of its room. */
        if (input->chunk.shape.rank)
            useful += 2.0 * (double)matrices * (double)shape_size(&input->shape) *
                      (double)dtype_size(input->dtype);
    }
    const uint64_t others =
        least + computation->least_room.host +
        (executor->workspace.pins ? 0 : computation->temporary_bytes + computation->merge_bytes);
    /* Passes are content with small chunks, where products gain from large panels. */
    const uint64_t half = heap_host_spare(&executor->heap, others);
    const uint64_t room = least + half + (schedule->products.count ? 0 : half / 2);
    return useful < (double)room ? (uint64_t)useful : room;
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
    const bool reads_again = schedule->steps.count > 1 || !schedule->passes.count || run->count > 1;
    for (size_t matrix = 0; matrix < run->count; matrix++) {
        Tensor *inputs = own->inputs + matrix * schedule->input_count;
        for (size_t i = 0; i < schedule->input_count; i++) {
            inputs[i] = run->batch[matrix].inputs[i];
            if (schedule->inputs[i].chunk.shape.rank && tensor_is_cached(&inputs[i]))
                TRY(chunk_cache_adopt(own->chunks, &inputs[i], reads_again));
        }
        own->batch[matrix] = (Binding){inputs, run->batch[matrix].outputs};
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

static bool is_in_cache(const Run *run, size_t matrix, size_t array)
{
    const Schedule *schedule = &run->computation->schedule;
    return array < schedule->input_count && schedule->inputs[array].chunk.shape.rank &&
           tensor_is_cached(run_array(run, matrix, array));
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
