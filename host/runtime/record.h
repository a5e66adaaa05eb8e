/* A schedule from schedule/builder.h, made ready to run often: its matrices lie as padded rows in
 * one block of the heap, and its steps are the launches of one command list, in which every address
 * is bound to its array's slot. */
#ifndef OFFLOAD_RUNTIME_RECORD_H
#define OFFLOAD_RUNTIME_RECORD_H

#include "runtime/command_list.h"
#include "runtime/executor.h"
#include "schedule/builder.h"

/* Set `executor`, zero the rest, and build the schedule. It may not move. */
typedef struct RecordedSchedule {
    Block block;
    Executor *executor;
    Schedule schedule;
    uint64_t *offsets, *table; /* for each array: its place in the block, and what it is bound to */
    GemmPlan *plans;           /* for each product */
    CommandList commands;
    CommandList queue; /* copies of the steps that are about to run */
    RunCounters counters;
} RecordedSchedule;

/* These need only the schedule. The bytes from one row to the next; the place of a view's first
 * element; and what all the arrays take, which saturates rather than wraps. */
uint64_t recorded_pitch(const RecordedSchedule *recorded, size_t array);
uint64_t recorded_offset(const RecordedSchedule *recorded, ArrayView view);
uint64_t recorded_bytes(const RecordedSchedule *recorded);

/* Places the block, or refuses one of more than `room` bytes, which holds `what`. If the block
 * `is_new`, it holds zeros, but for its tables. Once unpinned, it may lose its place. */
Status recorded_pin(RecordedSchedule *recorded, uint64_t room, const char *what);
/* Prepares the products again, as one with a constant B needs whenever B has changed. */
Status recorded_renew(RecordedSchedule *recorded);
/* Leaves it as it was before the schedule was built. Does nothing to a zeroed one. */
void recorded_free(RecordedSchedule *recorded);

/* The rest is for a pinned one. */

static inline uint64_t recorded_address(const RecordedSchedule *recorded, ArrayView view)
{
    return recorded->block.address + recorded_offset(recorded, view);
}

BlockRows recorded_rows(const RecordedSchedule *recorded, ArrayView view);

/* Notes in the table that the view's array is to start where the view does. */
static inline void recorded_shift(RecordedSchedule *recorded, ArrayView view)
{
    recorded->table[view.array] = recorded_address(recorded, view);
}

/* Steps that are queued from now on go by the table as it is. */
static inline void recorded_bind(const RecordedSchedule *recorded)
{
    command_list_bind(&recorded->commands, recorded->table);
}

/* Queues the steps from `first` up to `end`, for `part` of every `whole` of their rows. A device
 * with memory of its own gets them later, as one list, so that it is told of them in one transfer.
 */
Status recorded_queue(RecordedSchedule *recorded, size_t first, size_t end, uint64_t part,
                      uint64_t whole);
/* A device that does not batch launches keeps a record of each, in a room of a few MiB. */
static inline bool recorded_queue_is_long(const RecordedSchedule *recorded)
{
    return !recorded->queue.device->batches_launches && recorded->queue.launches.count >= 2048;
}

/* Each launches what is queued, and then a download, from an address or of a view. All but the
 * first wait. The tensor has the view's dtype. */
Status recorded_launch(RecordedSchedule *recorded, Download download);
Status recorded_finish(RecordedSchedule *recorded, Download download);
Status recorded_visit(RecordedSchedule *recorded, ArrayView view, PieceVisitor take);
Status recorded_read(RecordedSchedule *recorded, ArrayView view, const Tensor *to);

/* From a tensor of the view's dtype, or from float32. The first waits. After the second, nothing
 * else may be copied before recorded_read or recorded_finish, which make it one exchange. */
Status recorded_write(RecordedSchedule *recorded, ArrayView view, const Tensor *from);
Status recorded_write_ahead(RecordedSchedule *recorded, ArrayView view, const Tensor *from);

/* Dense floats in the shape of a view. */
static inline Tensor floats_for(ArrayView view, const float *values)
{
    return tensor_in_memory(DTYPE_FLOAT32, &view.map.shape, (void *)values);
}

#endif
