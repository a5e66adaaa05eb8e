#include "runtime/shared_layout.h"

#include "runtime/device_merge.h"
#include "runtime/run.h"

#include <stdlib.h>

/* So few partial results cost less to fetch than another launch does. */
#define FEW_PARTIAL_BYTES (4 * KIB)
#define NUMBER_BYTES 16

_Static_assert((GRAPH_MAX_NODES + 1) * FAULT_KINDS <= 1 << FAULT_CODE_BITS, "a flag holds a code");

static Tensor dense_array(const Merger *merger)
{
    const Node *node = graph_node(merger->merge->graph, merger->merge->node);
    return tensor_in_memory(node->dtype, &node->shape, NULL);
}

static bool ends_as_state(const SharedPlace *place)
{
    return place->merger && form_has_fraction(&place->merger->form);
}

/* Marks what a scalar program reads, since the host runs each in the end, for its errors. */
static void find_sources(SharedLayout *layout, const ScalarProgram *scalars, SharedPass *pass)
{
    for (size_t i = 0; i < scalars->sources.count; i++) {
        SharedPlace *place = &layout->places[scalars->sources.items[i].array];
        place->is_fetched = true;
        pass->evaluates |= place->merger != NULL;
        pass->waits_for_host |= ends_as_state(place);
    }
}

static SharedPlace *merged_place(const SharedLayout *layout, const Port *port)
{
    SharedPlace *place = port_is_written(port) ? NULL : &layout->places[port->array];
    return place && place->merger ? place : NULL;
}

static void find_reads(SharedLayout *layout, const Pass *pass, SharedPass *shared)
{
    find_sources(layout, &pass->scalars, shared);
    shared->waits_for_host |=
        shared->evaluates && device_scalars_length(pass) > SCALAR_TASK_MOST_INSTRUCTIONS;
    for (const Port *port = pass->ports.items; port < pass->ports.items + pass->ports.count;
         port++) {
        const SharedPlace *place = merged_place(layout, port);
        if (!place)
            continue;
        const Tensor array = dense_array(place->merger);
        shared->reads_vectors = true;
        shared->waits_for_host |= ends_as_state(place) || port->is_for_host ||
                                  !port_reaches_in_buffer(port, &pass->layout, &array);
    }
    if (!shared->waits_for_host)
        return;
    shared->reads_vectors = shared->evaluates = false;
    for (size_t i = 0; i < pass->ports.count; i++) {
        SharedPlace *place = merged_place(layout, &pass->ports.items[i]);
        if (place)
            place->is_fetched = true;
    }
}

/* A kernel reads a vector's padding too. */
static uint64_t take_place(uint64_t *used, const SharedPlace *place)
{
    const Tensor array = dense_array(place->merger);
    const uint64_t bytes =
        ends_as_state(place) ? round_up(shared_state_bytes(place->merger), DEVICE_ALIGNMENT)
        : array.shape.rank   ? padded_line_bytes(shape_size(&array.shape), dtype_size(array.dtype))
                             : NUMBER_BYTES;
    const uint64_t offset = round_up(*used, min_u64(bytes, DEVICE_ALIGNMENT));
    *used = offset + bytes;
    return offset;
}

static void place_pass(SharedLayout *layout, const StreamedPass *streamed, SharedPass *shared)
{
    for (size_t i = 0; i < streamed->pass->merges.count; i++) {
        SharedPlace *place = &layout->places[streamed->mergers[i].merge->array];
        if (place->merger == &streamed->mergers[i])
            place->offset =
                take_place(place->is_fetched ? &shared->fetched_bytes : &layout->own_bytes, place);
    }
    shared->fetched_before = layout->fetched_bytes;
    shared->fetched_bytes = round_up(shared->fetched_bytes, DEVICE_ALIGNMENT);
    layout->fetched_bytes += shared->fetched_bytes;
    shared->parameters = round_up(layout->own_bytes, DEVICE_ALIGNMENT);
    const uint64_t parameters = shared->evaluates ? streamed->parameter_count : 0;
    layout->own_bytes = shared->parameters + padded_line_bytes(parameters, sizeof(uint64_t));
    layout->evaluates |= shared->evaluates;
}

static void place_everything(const Computation *computation, SharedLayout *layout)
{
    const Schedule *schedule = &computation->schedule;
    uint64_t most_tree_bytes = 0;
    for (size_t i = 0; i < schedule->passes.count; i++) {
        const StreamedPass *streamed = &computation->streamed_passes[i];
        find_reads(layout, streamed->pass, &layout->passes[i]);
        uint64_t tree_bytes = 0;
        for (size_t k = streamed->pass->merges.count; k-- > 0;) {
            const Merger *merger = &streamed->mergers[k];
            const size_t array = merger->merge->array;
            layout->places[array] =
                (SharedPlace){merger, i, .is_fetched = array < schedule_first_temporary(schedule)};
            tree_bytes += shared_tree_bytes(merger);
        }
        most_tree_bytes = max_u64(most_tree_bytes, tree_bytes);
    }
    find_sources(layout, &schedule->results, &(SharedPass){0});
    for (size_t i = 0; i < schedule->passes.count; i++)
        place_pass(layout, &computation->streamed_passes[i], &layout->passes[i]);
    layout->trees = layout->own_bytes;
    layout->own_bytes += round_up(most_tree_bytes, DEVICE_ALIGNMENT);
}

static uint64_t partial_bytes(const Pass *pass)
{
    const Chunking whole = chunking_make(&pass->layout, UINT64_MAX);
    const Chunk chunk = chunk_at(&pass->layout, &whole, 0);
    uint64_t bytes = 0;
    for (size_t i = 0; i < pass->ports.count; i++) {
        if (pass->ports.items[i].type.role == ROLE_REDUCTION)
            bytes += footprint_of(&pass->ports.items[i], &pass->layout, &chunk, true).bytes;
    }
    return bytes;
}

static bool saves_time(const Schedule *schedule, const SharedLayout *layout)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < schedule->passes.count; i++) {
        if (layout->passes[i].reads_vectors || layout->passes[i].evaluates)
            return true;
        bytes += partial_bytes(&schedule->passes.items[i]);
    }
    return bytes > max_u64(FEW_PARTIAL_BYTES, layout->fetched_bytes);
}

/* The host writes the results of a pass with no elements. */
static bool could_merge_on_device(const Computation *computation)
{
    const Schedule *schedule = &computation->schedule;
    for (size_t i = 0; i < schedule->passes.count; i++) {
        if (pass_is_empty(&schedule->passes.items[i]))
            return false;
    }
    return computation->executor->device->merges && schedule->passes.count &&
           schedule->passes.count <= MOST_SHARED_PASSES;
}

Status shared_layout_make(Computation *computation)
{
    if (!could_merge_on_device(computation))
        return STATUS_OK;
    const Schedule *schedule = &computation->schedule;
    SharedLayout *layout = &computation->shared;
    const size_t arrays = schedule_array_count(schedule);
    layout->places = calloc(arrays, sizeof(SharedPlace));
    layout->passes = calloc(schedule->passes.count, sizeof(SharedPass));
    layout->arrays = calloc(computation->batch_limit * arrays, sizeof(Tensor));
    if (!layout->places || !layout->passes || !layout->arrays)
        return FAIL_NO_MEMORY();
    place_everything(computation, layout);
    if (!saves_time(schedule, layout))
        shared_layout_free(layout);
    return STATUS_OK;
}

void shared_layout_free(SharedLayout *layout)
{
    free(layout->places);
    free(layout->passes);
    free(layout->arrays);
    *layout = (SharedLayout){0};
}

uint64_t shared_array_address(const SharedLayout *layout, size_t matrices, size_t matrix,
                              size_t array)
{
    const SharedPlace *place = &layout->places[array];
    const SharedPass *pass = &layout->passes[place->pass];
    if (!place->is_fetched)
        return shared_own_address(layout, matrices, matrix) + place->offset;
    return SHARED_FLAG_BYTES + pass->fetched_before * matrices + pass->fetched_bytes * matrix +
           place->offset;
}
