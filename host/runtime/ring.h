/* The ring of buffers. Each slot has a queue of the device to itself, so while one is filled or
 * emptied by the host, the others upload, compute and download. */
#ifndef OFFLOAD_RUNTIME_RING_H
#define OFFLOAD_RUNTIME_RING_H

#include "runtime/chunk.h"
#include "runtime/gather.h"
#include "runtime/heap.h"

/* A part of an input that stays on the device. */
typedef struct {
    const Port *port;
    const Layout *layout;
    size_t matrix;
    const void *data; /* of an array in memory */
    Rectangle area;
    uint64_t address;
} Resident;

typedef struct {
    uint64_t from, to, bytes; /* from an offset in the slot's host memory, to an address */
} Upload;

typedef struct {
    void *start;
    size_t bytes;
} Window;

/* The device's side starts with a copy of the host's, outputs first. Residents follow that. */
typedef struct {
    Block staging, own;
    /* Set by ring_reserve. Where the device borrows host memory there is no buffer, and `address`
     * is `host`. */
    char *host;
    Buffer *buffer;
    uint64_t address, bytes; /* of the device's side, which is `own` or in the main buffer */
    bool is_intact;          /* that side holds what the same user left there */

    LIST(Operand) operands; /* for each item, each port: from filling until submitting */
    LIST(Upload) uploads;
    LIST(DeviceCopy) copies; /* between blocks and the device's side */
    LIST(Window) windows;    /* of mapped files */
    LIST(Resident) residents;
    uint64_t residents_end;
    Scatter scatter; /* of the outputs of the work before */
    bool busy;       /* with work that the host has yet to collect */
    bool is_running; /* its queue has work, perhaps of earlier passes, that is not waited for */
    uint64_t first_item, items; /* the work in flight, as the pass numbers it */
} Slot;

typedef struct {
    int slots;
    uint64_t host_bytes, device_bytes; /* that each of them needs; either may be 0 */
    Budgets allowance;                 /* for the whole ring; see heap_scratch_room */
    uint64_t usual_bytes;              /* allocated if allowed, so that growing is rare */
    /* The launches address blocks, so the device's side of every slot is one room in the main
     * buffer, of at most heap_passage_room. The slots take turns there: only the first may be used
     * if it is to hold anything from one turn to the next, or if the back end has no `follow`. */
    bool in_main;
    const void *user; /* only compared, for `is_intact` */
} RingSize;

typedef struct {
    Heap *heap;
    Device *device;
    Slot *slots;    /* one for each of the device's queues */
    RingSize size;  /* as last reserved */
    Block *passage; /* that it has pinned, or NULL: the heap's, or else `wide_passage` */
    Block wide_passage;
    int latest_queue; /* to have been given a slot's work */
} Ring;

Status ring_create(Ring *ring, Heap *heap);
void ring_destroy(Ring *ring);
/* Pins the slots' memory, after every BLOCK_MAIN that the step uses. Until it is released, the ring
 * has one user. Both are for an idle ring, and releasing twice does no harm. */
Status ring_reserve(Ring *ring, const RingSize *size, RunCounters *counters);
void ring_release(Ring *ring);
void ring_forget_residents(Ring *ring);

/* Whether this part has a place on the device; if so, sets `address`. A stale place holds the same
 * part of another array, and the caller must now fill it. */
typedef enum { RESIDENCE_NONE, RESIDENCE_STALE, RESIDENCE_CURRENT } Residence;
Residence slot_find_resident(Slot *slot, Resident *part);
/* Makes room for it, if there is any, and then sets `address`. */
bool slot_add_resident(Slot *slot, Resident *part, uint64_t bytes);
bool ports_read_the_same(const Port *a, const Port *b);

Status slot_add_upload(Slot *slot, Upload upload);
/* For a view of which the device can copy some part. What is too much for one copy is cut up. */
Status slot_add_copy(Slot *slot, const Device *device, DeviceCopy copy);
/* NULL if the file cannot be mapped. The window lasts until the slot is waited for. */
const void *slot_map(Slot *slot, const Tensor *array, uint64_t offset, uint64_t bytes);

/* For a slot that is being filled. Returns when the host's bytes are free again. */
Status ring_upload_now(Ring *ring, Slot *slot, Upload upload, RunCounters *counters);
/* These queue a slot's work, in this order: the uploads and copies that were added, if any; then
 * launches, a download from an address, and the copies that scatter. Nothing is copied where the
 * device borrows host memory. */
Status ring_upload(Ring *ring, int queue, RunCounters *counters);
Status ring_launch_and_download(Ring *ring, int queue, const Launch *launches, size_t count,
                                Download download, RunCounters *counters);
/* Leaves the slot idle and ready to fill, even if it fails or was never submitted. `waiting`
 * is as in Device. */
Status ring_wait(Ring *ring, int queue, Poll waiting, RunCounters *counters);

#endif
