#include "runtime/item.h"

#include "core/trace.h"
#include "io/crc_check.h"
#include "runtime/device_merge.h"
#include "runtime/exchange.h"
#include "runtime/lookup.h"

#include <string.h>

/* Below this, reading a part costs less than mapping it. */
#define SMALLEST_WINDOW (256 * KIB)
#define FEWEST_TILES_FOR_THREADS 8

/* The slot's buffer holds its items' outputs, their partial results, and then their inputs. */
Item item_at(const StreamedPass *streamed, const Slot *slot, uint64_t place)
{
    const Layout *layout = &streamed->pass->layout;
    const uint64_t chunks = streamed->chunks, index = slot->first_item + place;
    const uint64_t output_bytes = streamed->output_bytes - streamed->partial_bytes;
    return (Item){
        index / chunks,
        streamed->subtrees
            ? tile_range_chunk_at(layout, streamed->tiles, &streamed->chunking, index)
            : chunk_at(layout, &streamed->chunking, index % chunks),
        place * output_bytes, slot->items * output_bytes + place * streamed->partial_bytes,
        streamed->items_per_slot * streamed->output_bytes + place * streamed->input_bytes};
}

static Footprint footprint(const Run *run, const StreamedPass *streamed, const Item *item,
                           size_t port)
{
    return footprint_of(&streamed->pass->ports.items[port], &streamed->pass->layout, &item->chunk,
                        !heap_is_on_host(&run->computation->executor->heap));
}

/* Points the operand at the array itself, if the kernel can reach it there. */
static bool use_in_place(Pool *pool, const StreamedPass *streamed, Slot *slot, const Item *item,
                         size_t index, Operand *operand)
{
    const Port *port = &streamed->pass->ports.items[index];
    const BoundPort *bound = item_bound_port(streamed, item, index);
    if (bound->access == ACCESS_STAGED || bound->access == ACCESS_COPIED)
        return false;
    const Tensor *array = bound->view.array;
    if (port->type.role == ROLE_TABLE) {
        *operand = (Operand){.address = (uintptr_t)array->data + (uint64_t)bound->view.offset};
        return true;
    }
    const Rectangle *area = &item->chunk.area;
    const uint64_t row_stride = (uint64_t)extent_stride(&bound->view.down);
    const uint64_t offset = view_offset(&bound->view, area);
    operand_set_strides(operand, port, &streamed->pass->layout, &item->chunk, row_stride);
    if (bound->access == ACCESS_GENERATED) {
        operand->address = offset;
        operand->stream = array->stream;
    } else if (bound->access == ACCESS_BORROWED) {
        operand->address = (uintptr_t)array->data + offset;
        if (bound->view.across.rank == 2)
            operand->across_stride = (uint64_t)extent_stride(&bound->view.across);
    } else {
        const uint64_t row_bytes = area->columns * bound->view.element_size;
        const uint64_t span = (area->rows - 1) * row_stride + row_bytes;
        if (span < SMALLEST_WINDOW || span > area->rows * row_bytes)
            return false;
        const void *window = slot_map(slot, array, offset, span);
        if (window)
            crc_check_note_on(pool, array->crc_check, array->offset + offset, window, span);
        operand->address = (uintptr_t)window;
        return window != NULL;
    }
    return true;
}

/* Sends a part of an input to `address` now, a piece at a time. */
static Status preload(const Run *run, Slot *slot, const View *view, const Footprint *part,
                      uint64_t address)
{
    Executor *executor = run->computation->executor;
    const Rectangle *area = &part->area;
    const uint64_t most_rows = max_u64(PRELOAD_BYTES / part->pitch, 1);
    const uint64_t most_columns = PRELOAD_BYTES / view->element_size;
    const uint64_t from = slot->staging.bytes - PRELOAD_BYTES;
    for (uint64_t row = 0; row < area->rows; row += most_rows) {
        for (uint64_t column = 0; column < area->columns; column += most_columns) {
            const Rectangle piece = {.row = area->row + row,
                                     .column = area->column + column,
                                     .rows = min_u64(most_rows, area->rows - row),
                                     .columns = min_u64(most_columns, area->columns - column)};
            const Upload upload = {from, address + row * part->pitch + column * view->element_size,
                                   (piece.rows - 1) * part->pitch +
                                       piece.columns * view->element_size};
            TRY(gather_add(&executor->gather, view, &piece, slot->host + from, part->pitch));
            TRY(gather_run(&executor->gather, executor->pool));
            TRY(ring_upload_now(&executor->ring, slot, upload, run->counters));
        }
    }
    return STATUS_OK;
}

/* Sets the address on the device, and uploads the part unless it is there from an earlier pass. It
 * also takes an output that the device copies to the heap. */
static Status stage_input(const Run *run, const StreamedPass *streamed, Slot *slot, Item *item,
                          size_t index, Operand *operand)
{
    Executor *executor = run->computation->executor;
    const View *view = &item_bound_port(streamed, item, index)->view;
    const Footprint part = footprint(run, streamed, item, index);
    *operand = part.operand;
    if (view->array->kind == STORAGE_DEVICE) {
        operand->address = slot->address + item->next_input;
        item->next_input += part.bytes;
        const bool writes = port_is_written(&streamed->pass->ports.items[index]);
        return slot_add_copy(
            slot, executor->device,
            (writes ? view_scatter : view_copy)(view, &part.area, operand->address, part.pitch));
    }
    Resident resident = {&streamed->pass->ports.items[index],
                         &streamed->pass->layout,
                         item->matrix,
                         view->array->kind == STORAGE_HOST ? view->array->data : NULL,
                         part.area,
                         0};
    const Residence residence = slot_find_resident(slot, &resident);
    operand->address = resident.address;
    if (residence == RESIDENCE_CURRENT)
        return STATUS_OK;
    const bool preloaded = port_is_preloaded(streamed, resident.port);
    const bool stays =
        residence == RESIDENCE_STALE ||
        ((preloaded || streamed->stays[index]) && slot_add_resident(slot, &resident, part.bytes));
    if (preloaded) {
        operand->address = resident.address;
        return stays ? preload(run, slot, view, &part, resident.address) : FAIL_NO_MEMORY();
    }
    const uint64_t offset = item->next_input;
    item->next_input += part.bytes;
    TRY(gather_add(&executor->gather, view, &part.area, slot->host + offset, part.pitch));
    operand->address = stays ? resident.address : slot->address + offset;
    return slot->buffer ? slot_add_upload(slot, (Upload){offset, operand->address, part.bytes})
                        : STATUS_OK;
}

Footprint item_place_output(const Run *run, const StreamedPass *streamed, const Slot *slot,
                            Item *item, size_t index)
{
    Footprint part = footprint(run, streamed, item, index);
    const bool is_partial = streamed->pass->ports.items[index].type.role == ROLE_REDUCTION;
    uint64_t *next = is_partial ? &item->next_partial : &item->next_output;
    part.operand.address = (uintptr_t)slot->host + *next;
    *next += part.bytes;
    return part;
}

/* Tables come first among the inputs, so a slot still has them from its last chunk of the matrix.
 */
static Status place_tables(const Run *run, const StreamedPass *streamed, Slot *slot, Item *item,
                           Operand *operands)
{
    const bool are_there = slot->first_item % streamed->chunks >= (uint64_t)run->slots;
    for (size_t i = 0; i < streamed->pass->ports.count; i++) {
        if (streamed->pass->ports.items[i].type.role != ROLE_TABLE ||
            use_in_place(NULL, streamed, slot, item, i, &operands[i]))
            continue;
        if (are_there) {
            operands[i] = (Operand){.address = slot->address + item->next_input};
            item->next_input += footprint(run, streamed, item, i).bytes;
        } else {
            TRY(stage_input(run, streamed, slot, item, i, &operands[i]));
        }
    }
    return STATUS_OK;
}

Status item_place_ports(const Run *run, const StreamedPass *streamed, Slot *slot, Item *item,
                        Operand *operands)
{
    TRY(place_tables(run, streamed, slot, item, operands));
    for (size_t i = 0; i < streamed->pass->ports.count; i++) {
        Operand *operand = &operands[i];
        if (streamed->pass->ports.items[i].type.role == ROLE_TABLE ||
            use_in_place(run->computation->executor->pool, streamed, slot, item, i, operand))
            continue;
        if (!port_is_written(&streamed->pass->ports.items[i]) ||
            item_bound_port(streamed, item, i)->access == ACCESS_COPIED) {
            TRY(stage_input(run, streamed, slot, item, i, operand));
            continue;
        }
        *operand = item_place_output(run, streamed, slot, item, i).operand;
        operand->address += slot->address - (uintptr_t)slot->host;
    }
    return STATUS_OK;
}

void pass_make_launches(const Computation *computation, const Pass *pass, const Rectangle *area,
                        Launch *launches, Operand *operands, const uint64_t *parameters)
{
    for (size_t i = 0; i < pass->stages.count; i++) {
        const Stage *stage = &pass->stages.items[i];
        const Program *program = &computation->schedule.programs.items[stage->program];
        launches[i] = (Launch){.module = computation->module,
                               .program = (uint32_t)stage->program,
                               .rows = area->rows,
                               .columns = area->columns,
                               .tile_rows = pass->layout.tile_rows,
                               .tile_columns = pass->layout.tile_columns,
                               .row_limit = stage->row_limit,
                               .column_limit = stage->column_limit,
                               .follows = i ? FOLLOWS_TILE : FOLLOWS_NOTHING,
                               .operands = operands,
                               .parameters = parameters};
        for (uint32_t k = 0; k < program->operand_count; k++, operands++) {
            const OperandType *written = &pass->ports.items[stage->ports[k]].type;
            *operands = computation->port_operands[stage->ports[k]];
            if (written->role == ROLE_REDUCTION && written->scope == SCOPE_ROW &&
                program->operands[k].role == ROLE_BROADCAST)
                operands->row_stride = written->part_size;
        }
        parameters += stage_parameter_count(stage);
    }
}

Status pass_fill_parameters(const Computation *computation, const Pass *pass, uint64_t *parameters)
{
    for (size_t i = 0; i < pass->stages.count; i++) {
        TRY(stage_fill_parameters(&pass->stages.items[i], computation->scalar_outputs, parameters));
        parameters += stage_parameter_count(&pass->stages.items[i]);
    }
    return STATUS_OK;
}

static Status read_table(const View *view, const Port *port, uint64_t *parameters)
{
    const OperandType *type = &port->type;
    const uint64_t length = shape_size(&port->map.shape);
    char elements[MOST_TABLE_PARAMETERS * sizeof *parameters];
    TRY(view_read(view, &(Rectangle){0, 0, 1, length}, elements, sizeof elements));
    for (uint64_t i = 0; i < length * type->parts; i++) {
        uint64_t *parameter = &parameters[i % type->parts * length + i / type->parts];
        *parameter = 0;
        memcpy(parameter, elements + i * type->part_size, type->part_size);
    }
    return STATUS_OK;
}

static Status fill_table_parameters(const StreamedPass *streamed, const Item *item,
                                    uint64_t *parameters)
{
    const Pass *pass = streamed->pass;
    for (const Stage *stage = pass->stages.items; stage < pass->stages.items + pass->stages.count;
         stage++) {
        for (size_t i = 0; i < stage->parameters.count; i++) {
            const Parameter *parameter = &stage->parameters.items[i];
            if (parameter->starts_table)
                TRY(read_table(&item_bound_port(streamed, item, parameter->value)->view,
                               &pass->ports.items[parameter->value], parameters + i));
        }
        parameters += stage_parameter_count(stage);
    }
    return STATUS_OK;
}

/* Single numbers are worked out with a matrix's first chunk. */
static Status add_parameters(const Run *run, const StreamedPass *streamed, const Item *item,
                             Launch *launches, uint64_t *parameters)
{
    const Pass *pass = streamed->pass;
    const bool is_first = !item->chunk.first_down && !item->chunk.first_across;
    if (!run->merges_on_device || !run_shared_pass(run, streamed)->evaluates) {
        if (is_first)
            TRY(run_scalars(run, item->matrix, &pass->scalars));
        TRY(pass_fill_parameters(run->computation, pass, parameters));
        return fill_table_parameters(streamed, item, parameters);
    }
    const uint64_t address = device_scalars_address(run, streamed, item->matrix);
    for (Launch *launch = launches; launch < launches + pass->stages.count; launch++) {
        launch->parameter_address =
            address + (uint64_t)(launch->parameters - parameters) * sizeof *parameters;
        launch->parameters = NULL;
    }
    return is_first ? device_scalars_add(run, streamed, item->matrix) : STATUS_OK;
}

Status item_add_launches(const Run *run, const StreamedPass *streamed, const Item *item,
                         uint64_t place)
{
    const Computation *computation = run->computation;
    const Pass *pass = streamed->pass;
    Launch *launches = computation->launches + place * pass->stages.count;
    uint64_t *parameters = computation->parameters + place * streamed->parameter_count;
    pass_make_launches(computation, pass, &item->chunk.area, launches,
                       computation->operands + place * streamed->operand_count, parameters);
    TRY(add_parameters(run, streamed, item, launches, parameters));
    return run->merges_on_device ? device_merge_add(run, streamed, item->matrix, &item->chunk)
                                 : STATUS_OK;
}

typedef struct {
    const Run *run;
    const StreamedPass *streamed;
    const Item *item;
} Merging;

/* Takes the item's tiles, in walking order, into one of the pass's reductions. `subtrees` is NULL
 * unless the matrix is split. */
static Status merge_tiles(const Merging *merging, const Merger *merger, const Subtrees *subtrees)
{
    const Run *run = merging->run;
    const Chunk *chunk = &merging->item->chunk;
    const bool walks_down = merger->layout->walks_down;
    const Tensor *result = run_array(run, merging->item->matrix, merger->merge->array);
    const uint64_t lines = walks_down ? chunk->tiles_across : chunk->tiles_down;
    const uint64_t line_tiles = walks_down ? chunk->tiles_down : chunk->tiles_across;
    const void *partials[PARTIAL_KINDS] = {NULL};
    for (uint64_t line = 0; line < lines; line++) {
        for (uint64_t along = 0; along < line_tiles; along++) {
            const uint64_t down = walks_down ? along : line, across = walks_down ? line : along;
            for (int kind = 0; kind < merger->fields; kind++) {
                if (merger->merge->ports[kind] == NO_PORT)
                    continue;
                const Operand *at = &run->computation->port_operands[merger->merge->ports[kind]];
                partials[kind] = operand_host_memory(at->address + down * at->down_stride +
                                                     across * at->across_stride);
            }
            const uint64_t band = chunk->first_down + down, strip = chunk->first_across + across;
            TRY(subtrees ? subtrees_add(subtrees, band, strip, partials)
                         : merger_add(merger, band, strip, partials, result));
        }
    }
    return STATUS_OK;
}

/* A PoolTask. Each case gets a loop of its own. */
FLATTEN static Status merge_chunk(void *context, uint64_t index, int thread)
{
    (void)thread;
    const Merging *merging = context;
    const StreamedPass *streamed = merging->streamed;
    const Merger *merger = &streamed->mergers[index];
    return streamed->subtrees ? merge_tiles(merging, merger, &streamed->subtrees[index])
                              : merge_tiles(merging, merger, NULL);
}

static LookupMeans lookup_means(Run *run)
{
    const Executor *executor = run->computation->executor;
    return (LookupMeans){executor->pool, block_memory(&executor->workspace),
                         run->computation->lookup_bytes, (Poll){run_poll, run}};
}

/* For a port whose table is the next. */
static Status replace_places(Run *run, const BoundPort *bound, const Footprint *part)
{
    const LookupMeans means = lookup_means(run);
    const Cells cells = {operand_host_memory(part->operand.address), part->area.rows,
                         part->area.columns, part->pitch, bound->view.cell_size};
    return look_up_cells(&bound[1].view, &cells, &means);
}

/* For the second port of a scatter. */
static Status scatter_values(Run *run, const Item *item, const Port *port, const Operand *at)
{
    const LookupMeans means = lookup_means(run);
    const Schedule *schedule = &run->computation->schedule;
    const Node *node = graph_node(schedule->own_graph, port->scatter);
    Updates updates = {operand_host_memory(at[-1].address), operand_host_memory(at->address),
                       item->chunk.area.columns,
                       graph_node(schedule->own_graph, node->arguments[1])->dtype,
                       .adds = node->adds};
    TRY(apply_updates(run_array(run, item->matrix, port->array), &updates, &means));
    return updates.overflowed
               ? schedule_report_fault(schedule, schedule_fault_code(node->origin, FAULT_OVERFLOW))
               : STATUS_OK;
}

Status item_empty(Run *run, const StreamedPass *streamed, Slot *slot, Item item)
{
    TRACE("merge");
    const Pass *pass = streamed->pass;
    for (size_t i = 0; i < pass->ports.count; i++) {
        const BoundPort *bound = item_bound_port(streamed, &item, i);
        if (!port_is_written(&pass->ports.items[i]) || bound->access != ACCESS_STAGED)
            continue;
        const Footprint part = item_place_output(run, streamed, slot, &item, i);
        run->computation->port_operands[i] = part.operand;
        if (pass->ports.items[i].watch && !run->merges_on_device)
            TRY(watch_chunk(run, item.matrix, &pass->layout, &pass->ports.items[i], &part.operand,
                            &item.chunk));
        const NodeId scatter = pass->ports.items[i].scatter;
        if (scatter && i && pass->ports.items[i - 1].scatter == scatter)
            TRY(scatter_values(run, &item, &pass->ports.items[i],
                               &run->computation->port_operands[i]));
        if (pass->ports.items[i].type.role != ROLE_OUTPUT || scatter)
            continue;
        if (pass->ports.items[i].is_for_host)
            TRY(replace_places(run, bound, &part));
        TRY(scatter_add(&slot->scatter, &bound->view, &part.area,
                        operand_host_memory(part.operand.address), part.pitch));
    }
    run->elements_done += (double)item.chunk.area.rows * (double)item.chunk.area.columns;
    if (!pass->merges.count || run->merges_on_device)
        return STATUS_OK;
    Merging merging = {run, streamed, &item};
    return pool_run_if(item.chunk.tiles_down * item.chunk.tiles_across >= FEWEST_TILES_FOR_THREADS,
                       run->computation->executor->pool, pass->merges.count, merge_chunk, &merging);
}
