/* Decides which of a run's arrays lie in the heap, and in what form: kept arguments, and the
 * temporaries that steps write. One may lie there if every step that uses it can do so in place, or
 * have the device copy its chunks. A product writes only in place. */
#include "runtime/image.h"
#include "runtime/run.h"

#include <stdlib.h>
#include <string.h>

/* Of an array's uses, so many may each propose a form. */
#define MOST_PROPOSALS 4
/* Padding by one part in so many costs less than a copy without it. */
#define PADDING_SHARES 4
/* The main buffer's queues take turns, so temporaries move there only if they are one part in so
 * many of the caller's arrays; or if all are so small that only the waits count. */
#define TEMPORARY_SHARES 4
#define SMALL_RUN_BYTES MIB

/* A port, or a product's matrix. */
typedef struct {
    const Pass *pass;
    const Port *port;
    const ProductStep *product;
    Part part;
} Use;

/* Goes through one array's uses. */
typedef struct {
    const Computation *computation;
    size_t array, step, end_step, next;
    Use use;
} Uses;

static Uses uses_of(const Computation *computation, size_t array)
{
    const Schedule *schedule = &computation->schedule;
    const size_t first = schedule_first_temporary(schedule);
    if (array < first)
        return (Uses){computation, array, .end_step = schedule->steps.count};
    const Temporary *temporary = &schedule->temporaries.items[array - first];
    return (Uses){computation, array, temporary->first_step,
                  .end_step = min_u64(temporary->last_step + 1, schedule->steps.count)};
}

static bool next_use(Uses *uses)
{
    const Schedule *schedule = &uses->computation->schedule;
    for (; uses->step < uses->end_step; uses->step++, uses->next = 0) {
        const ScheduleStep *step = &schedule->steps.items[uses->step];
        while (step->kind == STEP_PRODUCT && uses->next < PART_COUNT) {
            const ProductStep *product = &schedule->products.items[step->index];
            const Part part = (Part)uses->next++;
            uses->use = (Use){.product = product, .part = part};
            if (step_has_part(product, part) && product->parts[part].array == uses->array)
                return true;
        }
        const Pass *pass =
            step->kind == STEP_PASS ? uses->computation->streamed_passes[step->index].pass : NULL;
        while (pass && !pass_is_empty(pass) && uses->next < pass->ports.count) {
            const Port *port = &pass->ports.items[uses->next++];
            uses->use = (Use){.pass = pass, .port = port};
            if (port->type.role != ROLE_REDUCTION && port->array == uses->array)
                return true;
        }
    }
    return false;
}

static bool is_packed_column(const Use *use)
{
    return use->port ? use->port->type.role == ROLE_BROADCAST
                     : use->part == PART_BIAS && use->product->form.bias == BIAS_ACROSS_ROW;
}

/* The form in which the use would find the whole array in place. */
static bool propose_form(const Use *use, const Tensor *array, ImageForm *form)
{
    if (use->port && use->port->is_for_host)
        return false;
    IndexMap map = use->port ? use->port->map : use->product->parts[use->part].map;
    const Axes row_axes = use->port ? use->pass->layout.row_axes : shape_all_axes(&map.shape) >> 1;
    map.shape = index_map_distinct_shape(&map);
    return image_form_of_view(
        array, &map,
        is_packed_column(use) || (use->port && use->port->type.role == ROLE_TABLE) ? 0 : row_axes,
        form);
}

typedef enum { REACH_IN_PLACE, REACH_BY_COPY, REACH_NOT } Reach;

static Reach reach_of_product(const Device *device, const Use *use, const Tensor *tensor)
{
    BoundPart bound;
    if (!part_bind(use->product, use->part, tensor, &bound))
        return REACH_NOT;
    if (part_is_in_reach(use->product, use->part, &bound))
        return REACH_IN_PLACE;
    const View view = part_view(use->product, use->part, &bound, 0);
    if (use->part == PART_C || view.converts)
        return REACH_NOT;
    const Rectangle start = {0, 0, 1, min_u64(view.across.dims[0], DEVICE_LANES)};
    const DeviceCopy copy = view_copy(&view, &start, 0, padded_line_bytes(1, view.element_size));
    return device_can_copy(device, &copy) ? REACH_BY_COPY : REACH_NOT;
}

static Reach reach_of(const Device *device, const Use *use, const Tensor *tensor)
{
    if (use->product)
        return reach_of_product(device, use, tensor);
    const Port *port = use->port;
    const Layout *layout = &use->pass->layout;
    const Layout own = port_layout(port, layout);
    if (port->is_for_host)
        return REACH_NOT;
    if (port_reaches_in_buffer(port, layout, tensor))
        return REACH_IN_PLACE;
    View view;
    if (!view_init(&view, tensor, &port->map, operand_element_size(&port->type), &own))
        return REACH_NOT;
    const Chunking tiles = chunking_make(layout, 1);
    const Chunk tile = chunk_at(layout, &tiles, 0);
    const Footprint part = footprint_of(port, layout, &tile, true);
    const DeviceCopy copy =
        (port_is_written(port) ? view_scatter : view_copy)(&view, &part.area, 0, part.pitch);
    return device_can_copy(device, &copy) ? REACH_BY_COPY : REACH_NOT;
}

/* The best form so far. */
typedef struct {
    ImageForm form;
    size_t copies; /* uses that need them; SIZE_MAX while there is no form */
    bool is_there;
} Choice;

static void consider(Uses uses, const ImageForm *form, bool is_there, Choice *best)
{
    size_t copies = 0, count = 0;
    for (; copies < best->copies && next_use(&uses); count++) {
        const Reach reach = reach_of(uses.computation->executor->device, &uses.use, &form->tensor);
        copies = reach == REACH_NOT ? SIZE_MAX : copies + (reach == REACH_BY_COPY);
    }
    if (count && copies < best->copies)
        *best = (Choice){*form, copies, is_there};
}

/* False if the run has to use host memory. */
static bool choose_form(const Computation *computation, size_t index, const Tensor *array,
                        Choice *best)
{
    const Uses all = uses_of(computation, index);
    ImageForm form;
    best->copies = SIZE_MAX;
    if (shape_size(&array->shape) < 2)
        return false;
    for (const Image *image = array->kept ? array->kept->images : NULL; image;
         image = image->next) {
        if (image_has_values(image))
            consider(all, &image->form, true, best);
    }
    Uses uses = all;
    for (int tried = 0; best->copies && tried < MOST_PROPOSALS && next_use(&uses);) {
        const bool is_served =
            best->copies != SIZE_MAX && reach_of(computation->executor->device, &uses.use,
                                                 &best->form.tensor) == REACH_IN_PLACE;
        if (is_served || !propose_form(&uses.use, array, &form))
            continue;
        consider(all, &form, false, best);
        tried++;
    }
    for (int padded = 0; best->copies && padded < 2; padded++) { /* for uses that take parts */
        const Shape shape = shape_without_ones(&array->shape);
        form =
            image_form_of_rows(array, padded ? shape_size(&shape) / shape.dims[shape.rank - 1] : 1);
        consider(all, &form, false, best);
    }
    return best->copies != SIZE_MAX;
}

static bool lies_only_in_rows(const KeptArray *kept)
{
    bool has_rows = false;
    for (const Image *image = kept ? kept->images : NULL; image; image = image->next) {
        if (image_has_values(image) && image->form.layout.rows == 1)
            return false;
        has_rows |= image_has_values(image);
    }
    return has_rows;
}

/* Notes what it would mean for the array of a flat pass's port if it lay in padded rows. Even
 * where they need no padding, only a pass in rows can write a piece with gaps in place. */
static void weigh_rows(const Run *run, const Port *port, bool *helps, bool *harms)
{
    const Computation *computation = run->computation;
    const Tensor *array = run_array(run, 0, port->array);
    const uint64_t columns = port->map.shape.dims[port->map.shape.rank - 1];
    const size_t size = dtype_size(array->dtype);
    const bool writes = port_is_written(port);
    IndexMap from_start = port->map;
    from_start.offset = 0;
    const bool has_gaps = writes && port->is_piece && !index_map_is_dense(&from_start);
    if ((!array->kept && !schedule_stores(&computation->schedule, port->array)) ||
        ((padded_line_bytes(columns, size) == columns * size || columns == 1) && !has_gaps) ||
        shape_size(&array->shape) % columns ||
        (!writes && round_up(columns, DEVICE_LANES) - columns > columns / PADDING_SHARES))
        return;
    const ImageForm form = image_form_of_rows(array, shape_size(&array->shape) / columns);
    *helps |= writes ? port->is_piece : lies_only_in_rows(array->kept);
    for (Uses uses = uses_of(computation, port->array); next_use(&uses);) {
        const Port *other = uses.use.port;
        if (other && writes == port_is_written(other))
            continue;
        const Reach reach = reach_of(computation->executor->device, &uses.use, &form.tensor);
        *helps |= reach == REACH_IN_PLACE;
        *harms |= writes && reach == REACH_NOT;
    }
}

/* A flat pass with no reductions gives the same bits with the same programs, however it is cut. */
static bool is_better_in_rows(const Run *run, const StreamedPass *streamed)
{
    const Pass *pass = streamed->pass;
    bool helps = false;
    bool harms = pass->layout.row_axes || pass->layout.shape.rank < 2 || pass_is_empty(pass) ||
                 (run->computation->shared.places && run_shared_pass(run, streamed)->reads_vectors);
    for (size_t i = 0; !harms && i < pass->ports.count; i++) {
        const Port *port = &pass->ports.items[i];
        harms =
            port->type.role == ROLE_REDUCTION || port->type.role == ROLE_RANDOM || port->scatter;
        if (!harms && port->type.role != ROLE_TABLE)
            weigh_rows(run, port, &helps, &harms);
    }
    return helps && !harms;
}

static Status make_in_rows(const Device *device, const Pass *flat, Pass *in_rows)
{
    const Shape *shape = &flat->layout.shape;
    Pass made = {layout_make(shape, shape_all_axes(shape) >> 1, &device->tile_limits),
                 .scalars = flat->scalars};
    bool has_memory = true;
    for (size_t i = 0; i < flat->ports.count; i++) {
        Port port = flat->ports.items[i];
        port.changes_down = operand_spread(&port.shape, shape, made.layout.row_axes) != SPREAD_NONE;
        has_memory &= LIST_PUSH(made.ports, port);
    }
    for (size_t i = 0; i < flat->stages.count; i++) {
        Stage stage = flat->stages.items[i];
        stage.row_limit = made.layout.tile_rows;
        stage.column_limit = made.layout.tile_columns;
        has_memory &= LIST_PUSH(made.stages, stage);
    }
    if (has_memory) {
        *in_rows = made;
        return STATUS_OK;
    }
    free(made.ports.items);
    free(made.stages.items);
    return FAIL_NO_MEMORY();
}

static Status cut_flat_passes(Run *run)
{
    const Computation *computation = run->computation;
    const Heap *heap = &computation->executor->heap;
    const uint64_t spare = heap_host_spare(heap, computation->least_room.host);
    for (size_t i = 0; i < computation->schedule.passes.count; i++) {
        StreamedPass *streamed = &computation->streamed_passes[i];
        const Pass *flat = streamed->pass;
        if (!is_better_in_rows(run, streamed))
            continue;
        if (!streamed->in_rows.stages.count)
            TRY(make_in_rows(heap->device, flat, &streamed->in_rows));
        streamed->pass = &streamed->in_rows;
        const uint64_t bytes = streamed_tile_bytes(streamed, heap);
        if (bytes <= min_u64(heap->passage.bytes, spare))
            run->row_tile_bytes = max_u64(run->row_tile_bytes, bytes);
        else
            streamed->pass = flat;
    }
    return STATUS_OK;
}

static bool is_merged(const Schedule *schedule, size_t array)
{
    for (size_t i = 0; i < schedule->passes.count; i++) {
        const Pass *pass = &schedule->passes.items[i];
        for (size_t k = 0; k < pass->merges.count; k++) {
            if (pass->merges.items[k].array == array)
                return true;
        }
    }
    return false;
}

static bool can_use_main(const Computation *computation)
{
    const uint64_t passage = computation->executor->heap.passage.bytes;
    return passage && computation->least_room.device <= passage;
}

/* A product with ProductOptions may read an array in another precision, or its bits as another
 * type. It is then the only use, and takes all of it as one matrix. */
static bool is_retyped(const Computation *computation, size_t array, const Tensor *given, Use *use)
{
    Uses uses = uses_of(computation, array);
    const bool is_operand = next_use(&uses) && uses.use.product;
    *use = uses.use;
    return is_operand && (part_converts(use->product, use->part, given) ||
                          given->dtype != kept_array(given->kept)->dtype);
}

static Status place_retyped(Run *run, const Use *use, Tensor *placed)
{
    Executor *executor = run->computation->executor;
    const Tensor given = *placed;
    BoundPart bound;
    placed->kept = NULL;
    if ((executor->heap.passage.bytes && !can_use_main(run->computation)) ||
        !part_bind(use->product, use->part, &given, &bound))
        return kept_fetch(given.kept, run->counters);
    const View view = part_view(use->product, use->part, &bound, 0);
    Tensor matrix;
    TRY(kept_pin_input(given.kept, view.down.dims[0], view.converts ? &view : NULL, run->counters,
                       &matrix));
    if (matrix.kind == STORAGE_HOST && matrix.data == given.data)
        return STATUS_OK;
    *placed = matrix;
    placed->dtype = precision_dtype(view.precision);
    run->in_main |= matrix.kind == STORAGE_DEVICE;
    return STATUS_OK;
}

/* With `only_there`, it leaves an array whose image has yet to be made. */
static Status place_kept(Run *run, size_t array, bool only_there, Tensor *placed)
{
    const Computation *computation = run->computation;
    const bool is_input = array < computation->schedule.input_count;
    KeptArray *kept = placed->kept;
    Use use;
    if (is_retyped(computation, array, placed, &use))
        return only_there ? STATUS_OK : place_retyped(run, &use, placed);
    Choice choice;
    Image *image = NULL;
    const bool has_form = can_use_main(computation) &&
                          (is_input || !is_merged(&computation->schedule, array)) &&
                          choose_form(computation, array, placed, &choice);
    if (only_there && !(has_form && choice.is_there))
        return STATUS_OK;
    if (has_form)
        TRY(image_pin(kept, &choice.form, is_input ? FILL_ANYHOW : FILL_NOT, run->counters,
                      &image));
    placed->kept = NULL;
    if (image) {
        *placed =
            choice.form.tensor; /* the image's may be equal, but of a shape that is not reached */
        placed->data = block_memory(&image->block);
        run->in_main = true;
        return STATUS_OK;
    }
    if (!is_input)
        kept_forget(kept);
    Uses uses = uses_of(computation, array);
    return next_use(&uses) ? kept_fetch(kept, run->counters) : STATUS_OK;
}

bool computation_stores_on_device(const Computation *computation, size_t matrices)
{
    const uint64_t stored = computation->stored_bytes, others = computation->argument_bytes;
    if (!stored || !can_use_main(computation))
        return false;
    return stored + others <= SMALL_RUN_BYTES / matrices ||
           (!computation->executor->device->queues_compute_apart &&
            stored >= others / TEMPORARY_SHARES);
}

/* Each room is a block, with a part for each matrix. */
static Status place_temporaries(Run *run, Tensor *placed)
{
    const Computation *computation = run->computation;
    const Schedule *schedule = &computation->schedule;
    const size_t count = schedule->temporaries.count;
    Heap *heap = &computation->executor->heap;
    TRY(heap_pin(heap, &heap->passage, run->counters));
    if (!(run->has_passage = heap->passage.is_placed))
        return STATUS_OK;
    for (size_t i = 0; i < count; i++) {
        const Temporary *temporary = &schedule->temporaries.items[i];
        Choice choice;
        if (temporary->kind != TEMPORARY_STORED ||
            !choose_form(computation, schedule_first_temporary(schedule) + i, &placed[i], &choice))
            continue;
        Block *room = &computation->rooms[temporary->room];
        room->bytes = max_u64(room->bytes, image_form_bytes(&choice.form) * run->count);
        placed[i] = choice.form.tensor;
    }
    for (size_t i = 0; i < count; i++) {
        Block *room = &computation->rooms[schedule->temporaries.items[i].room];
        if (placed[i].kind != STORAGE_DEVICE)
            continue;
        const Tensor on_device = placed[i];
        placed[i] = computation->temporaries[i];
        TRY(heap_pin(heap, room, run->counters));
        for (size_t matrix = 0; room->is_placed && matrix < run->count; matrix++) {
            placed[matrix * count + i] = on_device;
            placed[matrix * count + i].data =
                block_memory(room) + room->bytes / run->count * matrix;
        }
        room->is_blank = room->is_placed;
        run->in_main |= room->is_placed;
    }
    for (size_t i = 0; i < count; i++)
        computation->rooms[i].is_blank = false;
    return STATUS_OK;
}

static const Tensor *given_array(const Run *run, size_t array)
{
    const size_t inputs = run->computation->schedule.input_count;
    return array < inputs ? &run->given->inputs[array] : &run->given->outputs[array - inputs];
}

Status run_place_arrays(Run *run)
{
    const Computation *computation = run->computation;
    const Schedule *schedule = &computation->schedule;
    Executor *executor = computation->executor;
    const size_t arguments = schedule_first_temporary(schedule);
    const size_t temporaries = run->count * schedule->temporaries.count;
    bool has_kept = false;
    for (size_t i = 0; i < arguments; i++)
        has_kept |= run_array(run, 0, i)->kept != NULL;
    const bool stores = computation_stores_on_device(computation, run->count);
    if (!has_kept && !stores)
        return STATUS_OK;
    if (!list_reserve(&executor->arrays.items, &executor->arrays.capacity, arguments + temporaries,
                      sizeof(Tensor)))
        return FAIL_NO_MEMORY();
    Tensor *placed = executor->arrays.items;
    run->given = run->batch;
    run->placed = (Binding){placed, placed + schedule->input_count};
    for (size_t i = 0; i < arguments; i++)
        placed[i] = *given_array(run, i);
    if (has_kept)
        run->batch = &run->placed;
    if (can_use_main(computation))
        TRY(cut_flat_passes(run));
    /* The images that are there come first, so that no new one evicts them. */
    for (int turn = 0; turn < 2; turn++) {
        for (size_t i = 0; i < arguments; i++) {
            if (placed[i].kept)
                TRY(place_kept(run, i, turn == 0, &placed[i]));
        }
    }
    if (stores || (run->in_main && computation->stored_bytes)) {
        run->temporaries =
            memcpy(placed + arguments, computation->temporaries, temporaries * sizeof(Tensor));
        TRY(place_temporaries(run, placed + arguments));
    }
    if (!run->in_main && can_use_main(computation))
        run_unplace_arrays(run);
    return STATUS_OK;
}

void run_unplace_arrays(Run *run)
{
    const Computation *computation = run->computation;
    Executor *executor = computation->executor;
    for (size_t i = 0; i < computation->schedule.passes.count; i++)
        computation->streamed_passes[i].pass = &computation->schedule.passes.items[i];
    run->row_tile_bytes = 0;
    for (size_t i = 0; i < schedule_first_temporary(&computation->schedule); i++)
        kept_unpin(given_array(run, i)->kept);
    for (size_t i = 0; run->temporaries && i < computation->schedule.temporaries.count; i++) {
        heap_free(&executor->heap, &computation->rooms[i]);
        computation->rooms[i].bytes = 0;
    }
    if (run->has_passage)
        heap_unpin(&executor->heap.passage);
    run->has_passage = false;
}
