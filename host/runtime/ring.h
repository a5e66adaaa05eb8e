/* The ring of buffers. Each slot has a queue of the device to itself, so while one is filled or
 * emptied by the host, the others upload, compute and download. */
#ifndef OFFLOAD_RUNTIME_RING_H
#define OFFLOAD_RUNTIME_RING_H

#include "runtime/chunk.h"
#include "runtime/counters.h"
#include "runtime/scatter.h"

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
    uint64_t from, to, bytes;
} Upload;

typedef struct {
    void *start;
    size_t bytes;
} Window;

/* The device's buffer starts with a copy of the host's, outputs first. Residents follow that. */
typedef struct {
    char *host;
    uint64_t host_bytes;
    Buffer *staging, *buffer; /* NULL where the device borrows host memory */
    LIST(Operand) operands;   /* for each item, each port: from filling until submitting */
    LIST(Upload) uploads;
    LIST(Window) windows; /* of mapped files */
    LIST(Resident) residents;
    uint64_t residents_end;
    Scatter scatter;         /* of the outputs of the work before */
    uint64_t borrowed_bytes; /* if `buffer` is not its own: how much of its start it may use */
    Buffer *own_buffer;      /* meanwhile */
    bool busy;               /* with work that the host has yet to collect */
    bool
        is_running; /* its queue has work, perhaps of earlier passes, and has not been waited for */
    uint64_t first_item, items; /* the work in flight, as the pass numbers it */
} Slot;

typedef struct {
    Device *device;
    Slot *slots; /* one for each of the device's queues */
    /* Or NULL: what shared_layout.h describes, and the staging buffer for its start. */
    Buffer *shared, *fetched;
    bool flags_are_clear;
    int latest_queue; /* to have been given a slot's work */
} Ring;

typedef struct {
    int slots;
    uint64_t host_bytes, device_bytes;         /* that each of them needs */
    uint64_t host_allowance, device_allowance; /* for the whole ring */
    uint64_t usual_bytes;                      /* allocated if allowed, so that growing is rare */
    uint64_t shared_bytes, fetched_bytes;      /* exactly; beside the allowances */
} RingSize;

Status ring_create(Ring *ring, Device *device);
void ring_destroy(Ring *ring);
/* While no slot is busy. */
void ring_free_buffers(Ring *ring);
/* While no slot is busy. A slot that gets a new buffer loses its residents. */
Status ring_reserve(Ring *ring, const RingSize *size);
void ring_forget_residents(Ring *ring);
/* While no slot is busy. Has the slots use the start of another's buffer, and forgets the
 * residents. They take turns there, so only the first may be used if it is to hold residents, or if
 * the device's queues cannot follow one another. NULL gives each slot its own buffer again. */
void ring_borrow(Ring *ring, Buffer *buffer, uint64_t bytes);

/* Whether this part has a place on the device; if so, sets `address`. A stale place holds the same
 * part of another array, and the caller must now fill it. */
typedef enum { RESIDENCE_NONE, RESIDENCE_STALE, RESIDENCE_CURRENT } Residence;
Residence slot_find_resident(Slot *slot, Resident *part);
/* Makes room for it, if there is any, and then sets `address`. */
bool slot_add_resident(Slot *slot, Resident *part, uint64_t bytes);
bool ports_read_the_same(const Port *a, const Port *b);

Status slot_add_upload(Slot *slot, Upload upload);
/* NULL if the file cannot be mapped. The window lasts until the slot is waited for. */
const void *slot_map(Slot *slot, const Tensor *array, uint64_t offset, uint64_t bytes);

/* For a slot that is being filled. Returns when the host's bytes are free again. */
Status ring_upload_now(Ring *ring, Slot *slot, Upload upload, RunCounters *counters);
/* These queue a slot's work. The second downloads the first `bytes` of its buffer. */
Status ring_upload(Ring *ring, int queue, RunCounters *counters);
Status ring_launch_and_download(Ring *ring, int queue, const Launch *launches, size_t count,
                                uint64_t bytes, RunCounters *counters);
/* Leaves the slot idle and ready to fill, even if it fails or was never submitted. `waiting`
 * is as in Device. */
Status ring_wait(Ring *ring, int queue, Poll waiting, RunCounters *counters);

#endif
