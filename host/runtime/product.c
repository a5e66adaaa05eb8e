/* The slots take turns. In one turn the host collects what a slot has finished, fills its staging
 * memory and queues more work, while the other slots' transfers and kernels run. */
#include "runtime/product.h"

#include "core/trace.h"
#include "runtime/run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What is read between two polls. */
#define BAND_BYTES (16 * MIB)
#define MULTIPLY_ADDS_FOR_AN_ELEMENT 64
#define SHORT_LAUNCH 0x1p30

/* What a slot has of one part. */
typedef struct {
    Rectangle area;
    uint64_t first, products; /* as in a Box */
    const void *data;         /* of an array in memory */
} Panel;

/* Some of a panel's rows, counted through all of its matrices. */
typedef struct {
    uint64_t first, count;
} Band;

/* A slot's progress. */
struct Lane {
    Panel held[PART_COUNT];
    uint64_t rows_moved[PART_COUNT]; /* of those panels: to the device, or for C from it */
    uint64_t visit, end_visit;
    uint64_t pieces; /* of this visit, that have been launched */
    Band arriving;   /* of C */
};

typedef struct {
    Run *run;
    StreamedProduct *product;
    int queue;
    Slot *slot;
    Lane *lane;
    Box visit;
    uint64_t staged; /* bytes, in this turn */
} Turn;

static const BoundPart *bound_part(const StreamedProduct *product, Part part, uint64_t number)
{
    return &product->bound[number / product->count * PART_COUNT + part];
}

/* Preparing */

static bool cuts_constant_b(const StreamedProduct *product)
{
    const uint64_t *count = product->panels.count;
    return product->step->form.constant_b && (count[AXIS_N] > 1 || count[AXIS_K] > 1);
}

static void forget_panels(const StreamedProduct *product)
{
    memset(product->lanes, 0, (size_t)product->device->queue_count * sizeof(Lane));
}

static void choose_panels(StreamedProduct *product, const PanelDemand *demand)
{
    product->demand = *demand;
    product->panels = panels_choose(product->step, &product->plan, product->device, demand);
    forget_panels(product);
}

Status product_prepare(StreamedProduct *product, const ProductStep *step, Device *device,
                       Budgets budgets, size_t batch_limit)
{
    const Shape *shape = &step->parts[PART_C].map.shape;
    const uint64_t count = shape_extent(shape, shape_all_axes(shape) >> 2);
    const size_t group = min_u64(count * batch_limit, LARGEST_GROUP);
    *product = (StreamedProduct){.step = step,
                                 .device = device,
                                 .count = count,
                                 .bound = calloc(batch_limit * PART_COUNT, sizeof(BoundPart)),
                                 .lanes = calloc((size_t)device->queue_count, sizeof(Lane)),
                                 .launches = calloc(group, sizeof(Launch)),
                                 .gemms = calloc(group, sizeof(Gemm))};
    if (!product->bound || !product->lanes || !product->launches || !product->gemms)
        return FAIL_NO_MEMORY();
    TRY(device_prepare_gemm(device, &step->form, &product->plan, &product->module));
    product->least = panels_least_room(step, &product->plan, device);
    choose_panels(product, &(PanelDemand){.room = budgets, .products = count});
    return STATUS_OK;
}

void product_free(StreamedProduct *product)
{
    if (product->module)
        product->device->backend->release(product->device, product->module);
    if (product->for_cut_b)
        product->device->backend->release(product->device, product->for_cut_b);
    free(product->bound);
    free(product->lanes);
    free(product->launches);
    free(product->gemms);
}

static bool is_same_tensor(const Tensor *a, const Tensor *b)
{
    if (a == b)
        return true;
    if (a->kind != b->kind || memcmp(a->strides, b->strides, sizeof a->strides) != 0)
        return false;
    if (a->kind == STORAGE_CHUNKED)
        return a->chunked == b->chunked && a->offset == b->offset;
    return a->kind == STORAGE_FILE ? a->fd == b->fd && a->offset == b->offset
                                   : a->kind == STORAGE_HOST && a->data == b->data;
}

static Status bind_part(const Run *run, const StreamedProduct *product, Part part,
                        PanelDemand *demand)
{
    const ArrayView *view = &product->step->parts[part];
    const Shape distinct = index_map_distinct_shape(&view->map);
    bool in_place = true, is_common = shape_extent(&distinct, shape_all_axes(&distinct) >> 2) == 1;
    for (size_t matrix = 0; matrix < run->count; matrix++) {
        BoundPart *bound = &product->bound[matrix * PART_COUNT + part];
        const Tensor *array = run_array(run, matrix, view->array);
        if (!part_bind(product->step, part, array, bound))
            return run_refuse_order(run, view->array);
        in_place &=
            (array->kind == STORAGE_DEVICE || heap_is_on_host(&run->computation->executor->heap)) &&
            part_is_in_reach(product->step, part, bound);
        if (part == PART_C && array->kind == STORAGE_DEVICE && !in_place)
            return run_refuse_order(run, view->array);
        is_common &= is_same_tensor(array, product->bound[part].array);
        demand->in_files |= (Parts)(array->kind == STORAGE_FILE || array->kind == STORAGE_CHUNKED)
                            << part;
    }
    demand->in_place |= (Parts)in_place << part;
    demand->common |= (Parts)(is_common && demand->products > 1 && part != PART_C) << part;
    return STATUS_OK;
}

Status product_fit(const Run *run, StreamedProduct *product)
{
    const Executor *executor = run->computation->executor;
    const ProductStep *step = product->step;
    PanelDemand demand = {run->product_room, product->count * run->count, .in_main = run->in_main,
                          .interruptible = executor->options.poll != NULL};
    if (run->in_main) /* earlier steps may have made the main buffer grow */
        demand.room.device = heap_passage_room(&executor->heap, 0);
    for (Part part = 0; part < PART_COUNT; part++)
        TRY(step_has_part(step, part) ? bind_part(run, product, part, &demand) : STATUS_OK);
    if (memcmp(&demand, &product->demand, sizeof demand) != 0)
        choose_panels(product, &demand);
    if (product->for_cut_b || !cuts_constant_b(product))
        return STATUS_OK;
    GemmForm form = step->form;
    form.b_in_pieces = true;
    return device_prepare_gemm(product->device, &form, &(GemmPlan){0}, &product->for_cut_b);
}

/* Launches */

/* Where a box's part of one product's matrix lies, for a visit to a slot at that address. */
static Matrix locate(const StreamedProduct *product, Part part, uint64_t slot_address,
                     const Box *visit, const Box *box)
{
    const ProductStep *step = product->step;
    if (!step_has_part(step, part))
        return (Matrix){0};
    const size_t size = precision_size(step_precision(step, part));
    Rectangle area = step_area(step, part, box);
    Matrix matrix;
    if (parts_have(product->demand.in_place, part)) {
        const BoundPart *bound = bound_part(product, part, box->first);
        const int down = bound->bytes.shape.rank - 2;
        const uint64_t columns = bound->bytes.shape.dims[down + 1] * parts_of_element(bound->array);
        matrix.address = (uintptr_t)bound->array->data +
                         (uint64_t)part_offset(&bound->bytes, box->first % product->count);
        matrix.row_stride = bound->bytes.shape.dims[down] > 1 ? (uint64_t)bound->bytes.steps[down]
                                                              : padded_line_bytes(columns, size);
    } else {
        const Rectangle panel = step_area(step, part, visit);
        const uint64_t before =
            parts_have(product->demand.common, part) ? 0 : box->first - visit->first;
        area.row += before * panel.rows - panel.row;
        area.column -= panel.column;
        matrix = (Matrix){slot_address + product->panels.offset[part], product->panels.pitch[part]};
    }
    matrix.address += area.row * matrix.row_stride + area.column * size;
    if (part == PART_BIAS && bias_repeats_down(step))
        matrix.row_stride = 0;
    return matrix;
}

/* The box has one product. */
static Gemm describe(const StreamedProduct *product, uint64_t slot_address, const Box *visit,
                     const Box *box)
{
    return (Gemm){.m = box->size[AXIS_M],
                  .n = box->size[AXIS_N],
                  .k = box->size[AXIS_K],
                  .a = locate(product, PART_A, slot_address, visit, box),
                  .b = locate(product, PART_B, slot_address, visit, box),
                  .c = locate(product, PART_C, slot_address, visit, box),
                  .bias = locate(product, PART_BIAS, slot_address, visit, box),
                  .alpha = product->step->alpha,
                  .beta = product->step->beta,
                  .continues = box->start[AXIS_K] > 0,
                  .pauses = !box_ends_sum(box, product->step)};
}

bool product_is_one_launch(const StreamedProduct *product, Gemm *gemm)
{
    const Box whole = step_whole(product->step);
    if (product->panels.buffer_bytes || product->demand.products > 1 ||
        box_multiply_adds(&whole) > SHORT_LAUNCH)
        return false;
    *gemm = describe(product, 0, &whole, &whole);
    return true;
}

double product_elements(const StreamedProduct *product)
{
    const Box whole = step_whole(product->step);
    return (double)product->count * box_multiply_adds(&whole) / MULTIPLY_ADDS_FOR_AN_ELEMENT;
}

/* The first launch stands for all. */
double product_cycles(const StreamedProduct *product, uint64_t matrices)
{
    StreamedProduct unbound = *product;
    unbound.demand.in_place = 0;
    unbound.demand.products = product->count * matrices;
    unbound.panels = panels_choose(product->step, &product->plan, product->device, &unbound.demand);
    const Box whole = step_whole(product->step);
    const Box visit = panels_visit(&unbound.panels, product->step, 1, 0);
    const Box box = panels_piece(&unbound.panels, &visit, 0);
    const Gemm gemm = describe(&unbound, 0, &visit, &box);
    const Launch launch = {.module = product->module, .gemm = &gemm};
    const double launches =
        (double)unbound.demand.products * box_multiply_adds(&whole) / box_multiply_adds(&box);
    return device_foresee_cycles(product->device, &launch, 1) * launches /
           fmin(unbound.panels.slots, product->device->units_at_once);
}

/* Turns */

/* Makes the lane's panel the visit's, and gives as many of the rows still to move as fit. */
static Band next_band(const Turn *turn, Part part, uint64_t room, bool *is_last)
{
    const StreamedProduct *product = turn->product;
    Panel panel = {step_area(product->step, part, &turn->visit), 0, 1, NULL};
    if (!parts_have(product->demand.common, part)) {
        panel.first = turn->visit.first;
        panel.products = turn->visit.products;
    }
    panel.data = bound_part(product, part, panel.first)->array->data;
    uint64_t *moved = &turn->lane->rows_moved[part];
    if (memcmp(&turn->lane->held[part], &panel, sizeof panel) != 0)
        *moved = 0;
    turn->lane->held[part] = panel;
    const uint64_t left = panel.products * panel.area.rows - *moved;
    const Band band = {*moved, min_u64(left, room / product->panels.pitch[part])};
    *moved += band.count;
    *is_last = band.count == left;
    return band;
}

/* Takes at most so many of a band's rows, which belong to one matrix, as a rectangle of its
 * elements. */
static Rectangle take_rows(const Turn *turn, Part part, Band *band, uint64_t most, View *view)
{
    const StreamedProduct *product = turn->product;
    const Panel *panel = &turn->lane->held[part];
    const uint64_t number = panel->first + band->first / panel->area.rows;
    const uint64_t row = band->first % panel->area.rows;
    const uint64_t rows = min_u64(min_u64(band->count, most), panel->area.rows - row);
    *view =
        part_view(product->step, part, bound_part(product, part, number), number % product->count);
    *band = (Band){band->first + rows, band->count - rows};
    const uint64_t parts = parts_of_element(view->array);
    return (Rectangle){panel->area.row + row, panel->area.column / parts, rows,
                       panel->area.columns / parts};
}

/* To host memory; or to the device's, for an operand that lies there, but not as kernels need. */
static Status read_band(const Turn *turn, Part part, Band band, uint64_t to)
{
    Executor *executor = turn->run->computation->executor;
    const uint64_t pitch = turn->product->panels.pitch[part], most = divide_up(BAND_BYTES, pitch);
    for (uint64_t noted = 0; band.count;) {
        View view;
        const Rectangle area = take_rows(turn, part, &band, most, &view);
        TRY(view.array->kind == STORAGE_DEVICE
                ? slot_add_copy(turn->slot, executor->device, view_copy(&view, &area, to, pitch))
                : gather_add(&executor->gather, &view, &area, operand_host_memory(to), pitch));
        to += area.rows * pitch;
        if ((noted += area.rows) >= most) {
            noted = 0;
            TRY(gather_run(&executor->gather, executor->pool));
            TRY(run_poll(turn->run));
        }
    }
    return gather_run(&executor->gather, executor->pool);
}

/* Brings in as much of a panel as the staging memory has room for. */
static Status bring(Turn *turn, Part part, bool *complete)
{
    const Panels *panels = &turn->product->panels;
    Slot *slot = turn->slot;
    const bool is_staged =
        slot->buffer && bound_part(turn->product, part, 0)->array->kind != STORAGE_DEVICE;
    const Band band = next_band(
        turn, part, is_staged ? panels->staging_bytes - turn->staged : UINT64_MAX, complete);
    const uint64_t address =
        slot->address + panels->offset[part] + band.first * panels->pitch[part];
    TRY(read_band(turn, part, band, is_staged ? (uintptr_t)slot->host + turn->staged : address));
    if (!is_staged || !band.count)
        return STATUS_OK;
    const Upload upload = {turn->staged, address,
                           round_up(band.count * panels->pitch[part], DEVICE_ALIGNMENT)};
    turn->staged += upload.bytes;
    return slot_add_upload(slot, upload);
}

/* Describes the next piece of each of the visit's products, if one is left. Returns their count. */
static size_t next_launches(const Turn *turn, bool *complete)
{
    const StreamedProduct *product = turn->product;
    const uint64_t pieces = panels_pieces(&product->panels, &turn->visit);
    *complete = turn->lane->pieces + 1 >= pieces;
    if (turn->lane->pieces == pieces)
        return 0;
    Box box = panels_piece(&product->panels, &turn->visit, turn->lane->pieces++);
    const Module *module = cuts_constant_b(product) ? product->for_cut_b : product->module;
    for (size_t i = 0; i < box.products; i++, box.first++) {
        product->gemms[i] = describe(product, turn->slot->address, &turn->visit, &box);
        product->launches[i] = (Launch){.module = module, .gemm = &product->gemms[i]};
    }
    turn->run->elements_done +=
        (double)box.products * box_multiply_adds(&box) / MULTIPLY_ADDS_FOR_AN_ELEMENT;
    return box.products;
}

/* Takes the next rows of C. The queue runs in order, so this turn's uploads have left the staging
 * memory before they arrive. */
static Download next_rows(const Turn *turn, bool *complete)
{
    const Panels *panels = &turn->product->panels;
    const Slot *slot = turn->slot;
    const uint64_t pitch = panels->pitch[PART_C];
    const Band band = turn->lane->arriving =
        next_band(turn, PART_C, slot->buffer ? panels->staging_bytes : UINT64_MAX, complete);
    return (Download){slot->address + panels->offset[PART_C] + band.first * pitch, slot->host,
                      band.count * pitch};
}

/* Takes the lane's visit as far as one turn can. */
static Status advance(Turn *turn)
{
    TRACE_FOR("submit", "panel", turn->lane->visit + 1);
    const StreamedProduct *product = turn->product;
    Ring *ring = &turn->run->computation->executor->ring;
    Lane *lane = turn->lane;
    turn->visit =
        panels_visit(&product->panels, product->step, product->demand.products, lane->visit);
    const bool last = box_ends_sum(&turn->visit, product->step);
    bool complete = true;
    for (Part part = 0; complete && part < PART_C; part++) {
        if (step_has_part(product->step, part) && !parts_have(product->demand.in_place, part) &&
            (last || part != PART_BIAS))
            TRY(bring(turn, part, &complete));
    }
    const size_t launches = complete ? next_launches(turn, &complete) : 0;
    const bool fetches = complete && last && !parts_have(product->demand.in_place, PART_C);
    const Download rows = fetches ? next_rows(turn, &complete) : (Download){0};
    if (complete) {
        lane->visit++;
        lane->pieces = lane->rows_moved[PART_C] = 0;
    }
    TRY(ring_upload(ring, turn->queue, turn->run->counters));
    return ring_launch_and_download(ring, turn->queue, product->launches, launches, rows,
                                    turn->run->counters);
}

static Status collect(const Turn *turn)
{
    const Panels *panels = &turn->product->panels;
    Slot *slot = turn->slot;
    TRY(run_wait(turn->run, turn->queue));
    char *rows = slot->host + (slot->buffer ? 0 : panels->offset[PART_C]);
    while (turn->lane->arriving.count) {
        View view;
        const Rectangle area = take_rows(turn, PART_C, &turn->lane->arriving, UINT64_MAX, &view);
        TRY(scatter_add(&slot->scatter, &view, &area, rows, panels->pitch[PART_C]));
        rows += area.rows * panels->pitch[PART_C];
    }
    TRY(scatter_start(&slot->scatter, turn->run->computation->executor->pool));
    return scatter_finish(&slot->scatter);
}

/* Between runs only the caller's memory is known again, by its address. */
static bool is_unchanged(const Run *run, const StreamedProduct *product, Part part)
{
    const Computation *computation = run->computation;
    const size_t array = product->step->parts[part].array;
    const bool promised = computation->executor->options.resident ||
                          (part == PART_B && product->step->form.constant_b);
    if (!promised || run->count > 1 || array >= computation->schedule.input_count)
        return false;
    const Tensor *given = &(run->given ? run->given : run->batch)->inputs[array];
    return given->kind == STORAGE_HOST && !given->kept;
}

static void deal_visits(const Run *run, const StreamedProduct *product)
{
    const Panels *panels = &product->panels;
    const uint64_t tiles = panels_tiles(panels, product->demand.products);
    const uint64_t slots = (uint64_t)panels->slots;
    for (uint64_t i = 0, tile = 0; i < slots; i++) {
        Lane *lane = &product->lanes[i];
        lane->visit = tile * panels->count[AXIS_K];
        tile += tiles / slots + (i < tiles % slots);
        lane->end_visit = tile * panels->count[AXIS_K];
        for (Part part = 0; part < PART_COUNT; part++) {
            if (!run->computation->executor->ring.slots[i].is_intact ||
                !step_has_part(product->step, part) || !is_unchanged(run, product, part))
                lane->rows_moved[part] = 0;
        }
    }
}

static Status take_turns(Run *run, StreamedProduct *product)
{
    Slot *slots = run->computation->executor->ring.slots;
    deal_visits(run, product);
    for (bool working = true; working;) {
        working = false;
        for (int queue = 0; queue < product->panels.slots; queue++) {
            Turn turn = {run, product, queue, &slots[queue], &product->lanes[queue], .staged = 0};
            TRY(turn.slot->busy ? collect(&turn) : STATUS_OK);
            if (turn.lane->visit == turn.lane->end_visit)
                continue;
            TRY(run_poll(run));
            TRY(advance(&turn));
            working = true;
        }
    }
    return STATUS_OK;
}

Status run_product(Run *run, StreamedProduct *product)
{
    Ring *ring = &run->computation->executor->ring;
    const Panels *panels = &product->panels;
    for (int queue = 0; queue < product->device->queue_count; queue++)
        TRY(run_wait(run, queue));
    ring_release(ring);
    TRY(product_fit(run, product));
    const RingSize of_passes = ring->size;
    const Budgets each = panels_slot_bytes(panels);
    const RingSize size = {.slots = panels->slots,
                           .host_bytes = each.host,
                           .device_bytes = each.device,
                           .allowance = product->demand.room,
                           .in_main = run->in_main,
                           .user = product};
    TRY(ring_reserve(ring, &size, run->counters));
    const Status status = take_turns(run, product);
    if (status != STATUS_OK) {
        forget_panels(product);
        return status;
    }
    ring_release(ring);
    return run->slots ? ring_reserve(ring, &of_passes, run->counters) : STATUS_OK;
}
