/* The one stretch of a device's memory that a network lives in. Lay out its tensors, then allocate
 * it. All of its work goes to the device's first queue. */
#ifndef OFFLOAD_MLP_ARENA_H
#define OFFLOAD_MLP_ARENA_H

#include "mlp/network.h"

/* Absent when zeroed. Integers take the room of float32. */
typedef struct {
    uint64_t offset, row_stride; /* in bytes */
    uint64_t rows, columns;
    Precision precision;
} ArenaRows;

/* Set `placement`, and zero the rest. */
typedef struct {
    Placement placement;
    uint64_t bytes;
    char *memory;   /* where the device borrows the host's */
    Buffer *buffer; /* where it does not */
    char *transit;  /* for copies that change the layout */
    uint64_t transit_bytes;
    /* Holds `transit` beside a buffer. A driver may block on a copy to other memory, beyond any
     * deadline. */
    Buffer *staging;
    RunCounters counters;
} Arena;

ArenaRows arena_add(Arena *arena, uint64_t rows, uint64_t columns, Precision precision);
/* With rows this far apart, which must suit the device. */
ArenaRows arena_add_spaced(Arena *arena, uint64_t rows, uint64_t columns, Precision precision,
                           uint64_t row_stride);

/* The most bytes that it may have. */
uint64_t arena_limit(const Arena *arena);
/* Refuses, with the budget that would do, if it is over the limit. `what` names its contents. The
 * first `cleared` bytes start as zeros. */
Status arena_allocate(Arena *arena, const char *what, uint64_t cleared);
void arena_release(Arena *arena);

static inline Matrix arena_matrix(const Arena *arena, const ArenaRows *tensor)
{
    return (Matrix){(uintptr_t)arena->memory + tensor->offset, tensor->row_stride};
}

static inline ArenaRows arena_rows(const ArenaRows *tensor, uint64_t first, uint64_t count)
{
    ArenaRows part = *tensor;
    part.offset += first * tensor->row_stride;
    part.rows = count;
    return part;
}

/* Queue a copy of plain bytes. The host's side is in use until arena_wait returns. */
Status arena_write(Arena *arena, uint64_t offset, const void *from, uint64_t bytes);
Status arena_read(Arena *arena, uint64_t offset, void *to, uint64_t bytes);
Status arena_wait(Arena *arena);

/* Copy a whole tensor from and to dense floats, which are its transpose if `turned`, and wait. Only
 * float32 can be got. */
Status arena_send(Arena *arena, const ArenaRows *tensor, const float *from, bool turned);
Status arena_fetch(Arena *arena, const ArenaRows *tensor, float *to, bool turned);
/* The two halves of one trip to the device. The first does not wait for its last copy, so the
 * second must come next; that queues the launches, and then fetches what they leave. */
Status arena_send_ahead(Arena *arena, const ArenaRows *tensor, const float *from);
Status arena_run_and_fetch(Arena *arena, const Launch *launches, size_t count,
                           const ArenaRows *tensor, float *to);
/* For each row of an fp16 tensor that holds infinity or NaN, sets the first of that row's `width`
 * dense floats to NaN. It waits. */
Status arena_mark_overflows(Arena *arena, const ArenaRows *tensor, float *marks, uint64_t width);

#endif
