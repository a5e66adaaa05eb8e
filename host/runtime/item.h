/* An item's way through a slot: its ports are placed, its launches made, and its results taken. */
#ifndef OFFLOAD_RUNTIME_ITEM_H
#define OFFLOAD_RUNTIME_ITEM_H

#include "runtime/run.h"

typedef struct {
    size_t matrix;
    Chunk chunk;
    uint64_t next_output, next_partial, next_input; /* in the slot's buffer */
} Item;

Item item_at(const StreamedPass *streamed, const Slot *slot, uint64_t place);

static inline const BoundPort *item_bound_port(const StreamedPass *streamed, const Item *item,
                                               size_t port)
{
    return &streamed->bound[item->matrix * streamed->pass->ports.count + port];
}

/* Sets an operand for each port, and notes what must be read and uploaded. */
Status item_place_ports(const Run *run, const StreamedPass *streamed, Slot *slot, Item *item,
                        Operand *operands);
/* Where the host finds an output or a reduction's partial results. Ports go in order. */
Footprint item_place_output(const Run *run, const StreamedPass *streamed, const Slot *slot,
                            Item *item, size_t index);

/* For the item at that place of its slot, whose ports lie at the computation's port_operands. */
Status item_add_launches(const Run *run, const StreamedPass *streamed, const Item *item,
                         uint64_t place);

/* Once its work is done: watches and merges what has come back, and notes outputs for scattering.
 */
Status item_empty(Run *run, const StreamedPass *streamed, Slot *slot, Item item);

#endif
