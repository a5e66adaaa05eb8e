#include "runtime/item.h"

#include "io/crc_check.h"

/* Below this, reading a part costs less than mapping it. */
#define SMALLEST_WINDOW (256 * KIB)

/* The slot's buffer holds its items' outputs, their partial results, and then their inputs. */
Item item_at(const StreamedPass *streamed, const Slot *slot, uint64_t place)
{
    const Layout *layout = &streamed->pass->layout;
    const uint64_t chunks = streamed->chunks, index = slot->first_item + place;
    const uint64_t output_bytes = streamed->output_bytes - streamed->partial_bytes;
    return (Item){
        index / chunks,
        streamed->portion
            ? stretch_chunk_at(layout, streamed->portion->tiles, &streamed->chunking, index)
            : chunk_at(layout, &streamed->chunking, index % chunks),
        place * output_bytes, slot->items * output_bytes + place * streamed->partial_bytes,
        streamed->items_per_slot * streamed->output_bytes + place * streamed->input_bytes};
}

static Footprint footprint(const Run *run, const StreamedPass *streamed, const Item *item,
                           size_t port)
{
    return footprint_of(&streamed->pass->ports.items[port], &streamed->pass->layout, &item->chunk,
                        !run->computation->executor->device->borrows_host_memory);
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
static Status lodge(const Run *run, Slot *slot, const View *view, const Footprint *part,
                    uint64_t address)
{
    Executor *executor = run->computation->executor;
    const Rectangle *area = &part->area;
    const uint64_t most_rows = max_u64(LODGING_BYTES / part->pitch, 1);
    const uint64_t most_columns = LODGING_BYTES / view->element_size;
    const uint64_t from = slot->staging.bytes - LODGING_BYTES;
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

/* Sets the address on the device, and uploads the part unless it is there from an earlier pass. */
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
        return slot_add_copy(slot, executor->device,
                             view_copy(view, &part.area, operand->address, part.pitch));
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
    const bool lodged = port_is_lodged(streamed, resident.port);
    const bool stays =
        residence == RESIDENCE_STALE ||
        ((lodged || streamed->stays[index]) && slot_add_resident(slot, &resident, part.bytes));
    if (lodged) {
        operand->address = resident.address;
        return stays ? lodge(run, slot, view, &part, resident.address) : FAIL_NO_MEMORY();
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

Status item_place_ports(const Run *run, const StreamedPass *streamed, Slot *slot, Item *item,
                        Operand *operands)
{
    for (size_t i = 0; i < streamed->pass->ports.count; i++) {
        Operand *operand = &operands[i];
        if (use_in_place(run->computation->executor->pool, streamed, slot, item, i, operand))
            continue;
        if (!port_is_written(&streamed->pass->ports.items[i])) {
            TRY(stage_input(run, streamed, slot, item, i, operand));
            continue;
        }
        *operand = item_place_output(run, streamed, slot, item, i).operand;
        operand->address += slot->address - (uintptr_t)slot->host;
    }
    return STATUS_OK;
}
