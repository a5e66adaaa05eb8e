/* Room for the arrays that outlast a round: in a share of the host's budget, and past that in a
 * temporary file. On a device with memory of its own, that room is the host's copy of a kept array,
 * and is written only when the array is evicted or fetched. */
#ifndef OFFLOAD_ROUNDS_STATE_STORE_H
#define OFFLOAD_ROUNDS_STATE_STORE_H

#include "runtime/kept.h"

/* Closed when zeroed. It must not move while it is open. */
typedef struct {
    Executor *executor;
    Block memory;
    uint64_t memory_used, file_size;
    int fd; /* once the file has a size */
    size_t kept_count;
} StateStore;

/* Takes so many bytes of the executor's host budget, until it is closed. */
Status state_store_open(StateStore *store, Executor *executor, uint64_t memory_bytes);
/* After its buffers have been freed. */
void state_store_close(StateStore *store);

/* Empty when zeroed. */
typedef struct {
    uint64_t offset, capacity;
    bool in_file;
    KeptArray *kept; /* or NULL */
} StateBuffer;

/* What a buffer for so many bytes takes of the store. */
uint64_t state_buffer_room(uint64_t bytes);
/* Readies it for new values. A buffer that has to grow does not give back its old room. */
Status state_buffer_reserve(StateStore *store, StateBuffer *buffer, DType dtype,
                            const Shape *shape);
/* What stands for it in a Binding, given the type that it was reserved for. */
Tensor state_buffer_array(const StateStore *store, const StateBuffer *buffer, DType dtype,
                          const Shape *shape);
/* Says that nobody will read its values, so that they take no room on the device. */
void state_buffer_discard(const StateBuffer *buffer);
void state_buffer_free(StateStore *store, StateBuffer *buffer);

/* Between dense arrays of one type and order, in memory or in files. `from` may be a kept array. */
Status copy_dense(const Tensor *from, const Tensor *to, RunCounters *counters);

#endif
