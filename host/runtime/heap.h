/* All the memory that an open device holds, within its two budgets. It is handed out in blocks. A
 * pinned block stays where it is; the others are a cache, and go when the room is needed: scratch
 * first, and then the least recently used.
 *
 * A launch addresses only one buffer, so whatever outlives a step lies in the main buffer, which
 * belongs to the first queue and grows as it fills. */
#ifndef OFFLOAD_RUNTIME_HEAP_H
#define OFFLOAD_RUNTIME_HEAP_H

#include "backend/backend.h"
#include "runtime/view.h"

/* The traffic and the device time of runs. A run adds to it. */
typedef struct {
    uint64_t bytes_to_device, bytes_from_device;
    DeviceTimes times;
} RunCounters;

/* All but the first are scratch. Where the device borrows host memory, all are host pages. */
typedef enum {
    BLOCK_MAIN,     /* a part of the main buffer */
    BLOCK_BUFFER,   /* a device buffer of its own, on `queue` */
    BLOCK_STAGING,  /* host memory that `queue` copies from and to */
    BLOCK_PAGES,    /* host memory that only the host uses */
    BLOCK_RESERVED, /* a part of the host's budget, within which the owner allocates */
} BlockKind;

/* The owner sets the first four fields, and zeroes the rest. While the block is placed they may not
 * change, and the struct may not move. */
typedef struct Block Block;
struct Block {
    BlockKind kind;
    int queue;
    uint64_t bytes; /* not 0 */
    /* Or NULL. Saves what the block holds, before it is evicted or is at risk. It may download, but
     * not pin or free. If it fails, the block stays. */
    Status (*save)(Block *block, RunCounters *counters);

    bool is_placed;
    bool is_new; /* the last pin placed it. Host pages then hold zeros, and other memory anything */
    bool is_blank; /* the owner may say so while it holds nothing that needs copying */
    unsigned pins;
    uint64_t address; /* for operands, or of host memory; look it up again after each pin */
    Buffer *buffer;   /* its own, or NULL */
    uint64_t last_use;
};

typedef struct {
    uint64_t host, device; /* the second is 0 where the device borrows host memory */
} Budgets;

typedef LIST(Block *) BlockList;

typedef struct {
    Device *device;
    Budgets budgets;
    Buffer *main;       /* or NULL. Any pin may replace it; addresses stay the same */
    BlockList in_main;  /* in order of address */
    uint64_t main_used; /* by those */
    BlockList apart;    /* the other placed blocks */
    /* What chunks and panels pass through in a step that addresses blocks. Its size is fixed, and
     * is 0 where the device borrows host memory. */
    Block passage;
    Block staging; /* of uploads and downloads */
    uint64_t clock;
} Heap;

void heap_init(Heap *heap, Device *device, Budgets budgets);
/* After the owners have freed their blocks. */
void heap_destroy(Heap *heap);

/* Whether kernels work in host memory, so that nothing is uploaded and rows need no padding. */
static inline bool heap_is_on_host(const Heap *heap)
{
    return heap->device->borrows_host_memory;
}

/* Places the block unless it has a place, and holds it there; pins add up. Only the first queue may
 * have work. A BLOCK_MAIN for which the pinned blocks leave no room is no error: it stays unplaced
 * and unpinned. Scratch is always placed, so size it by heap_scratch_room. */
Status heap_pin(Heap *heap, Block *block, RunCounters *counters);
/* First gives it `wanted` bytes, or more, unless it is placed and has those that are `needed`. */
Status heap_pin_scratch(Heap *heap, Block *block, uint64_t needed, uint64_t wanted,
                        RunCounters *counters);

/* Does nothing if it has no pin. */
static inline void heap_unpin(Block *block)
{
    block->pins -= block->pins != 0;
}

/* Takes its place away, if it has one, with any pins, and without calling `save`. */
void heap_free(Heap *heap, Block *block);
/* Frees the main buffer if nothing lies in it. */
void heap_trim(Heap *heap);
/* Frees all scratch that is not pinned. */
void heap_free_scratch(Heap *heap);

/* One part in so many of each budget, whatever is in use. */
static inline Budgets heap_share(const Heap *heap, uint64_t parts)
{
    return (Budgets){heap->budgets.host / parts, heap->budgets.device / parts};
}

/* The host memory that a run may take by choice: half of what the pinned blocks and `least` leave.
 */
uint64_t heap_host_spare(const Heap *heap, uint64_t least);
/* Refuses budgets that leave less than that for one tile of each operand, and names the minimum. */
Status heap_check_least(const Heap *heap, Budgets least);
/* The largest BLOCK_MAIN that could be pinned now. */
uint64_t heap_block_room(const Heap *heap);
/* Refuses a BLOCK_MAIN of so many bytes: "WHAT take ..., which may hold ROOM; REMEDY, or raise
 * ...".
 */
Status heap_refuse(const Heap *heap, uint64_t bytes, uint64_t room, const char *what,
                   const char *remedy);
/* What a step may take for scratch beside the pinned blocks. It spares what is cached, as long as
 * that leaves `least` and a fair share. With UINT64_MAX it spares nothing. */
Budgets heap_scratch_room(const Heap *heap, Budgets least);
/* The same in the main buffer: the passage's bytes, or more if that evicts nothing and sends
 * nothing to the host, even once a buffer of `aside` bytes is pinned too. */
uint64_t heap_passage_room(const Heap *heap, uint64_t aside);

static inline char *block_memory(const Block *block)
{
    return operand_host_memory(block->address);
}

/* The rest works on pinned blocks of the main buffer, on the first queue. */

/* Queues a copy to an address. The host's side is in use until heap_wait returns, and should be a
 * BLOCK_STAGING: a driver may block on other memory, beyond any deadline. */
Status heap_write(Heap *heap, uint64_t address, const void *from, uint64_t bytes,
                  RunCounters *counters);
/* Queues launches, and then a copy from the address `download.offset`. Either may be empty. */
Status heap_launch(Heap *heap, const Launch *launches, size_t count, Download download,
                   RunCounters *counters);
Status heap_wait(Heap *heap, RunCounters *counters);
/* Waits even if queueing has failed, and returns either error. */
Status heap_finish(Heap *heap, Status queued, RunCounters *counters);
/* Copies plain bytes one way or the other, and waits. */
Status heap_copy(Heap *heap, uint64_t address, void *host, uint64_t bytes, bool uploads,
                 RunCounters *counters);

typedef struct {
    uint64_t address, pitch; /* in bytes */
    uint64_t rows, columns, element_size;
} BlockRows;

/* Fills or takes a piece of the rows, which lies in host memory at `rows`. */
typedef struct {
    Status (*visit)(void *context, const Rectangle *piece, char *rows, uint64_t pitch);
    void *context;
} PieceVisitor;

/* These copy rows of any size through the heap's own staging, a piece at a time, and wait. */
Status heap_upload(Heap *heap, const BlockRows *rows, PieceVisitor fill, RunCounters *counters);
/* The launches, if there are any, come first. */
Status heap_launch_and_download(Heap *heap, const Launch *launches, size_t count,
                                const BlockRows *rows, PieceVisitor take, RunCounters *counters);
/* This does not wait for its last copy, so a download or a wait must come next. */
Status heap_start_upload(Heap *heap, const BlockRows *rows, PieceVisitor fill,
                         RunCounters *counters);

#endif
