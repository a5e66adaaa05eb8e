/* Turns a list of launches into few NDRanges: one for all the launches of a program that are at the
 * same stage, since a launch costs a GPU more time than a small matrix does. Small products
 * share one too. */
#ifndef OFFLOAD_BACKEND_GPU_DISPATCH_H
#define OFFLOAD_BACKEND_GPU_DISPATCH_H

#include "backend/backend.h"
#include "backend/gpu/module.h"

typedef struct {
    size_t first, count;
} TableEntry;

/* The words that tell a queue's kernels what to do. Recent ones stay on the device, so work that is
 * repeated uploads nothing. Empty when zeroed. */
typedef struct {
    Buffer *buffer;
    LIST(uint64_t) words; /* that the buffer starts with */
    LIST(TableEntry) entries;
} GpuTable;

/* For kernels that are queued before the next call, the words lie in the buffer from `*first` on.
 */
Status gpu_table_send(Device *device, int queue, GpuTable *table, const void *words, size_t count,
                      uint64_t *first);
void gpu_table_free(Device *device, GpuTable *table);

typedef struct {
    const Launch *launch;
    const GpuKernel *kernel; /* NULL for a product */
    size_t stage;            /* it needs only launches of earlier stages */
} StagedLaunch;

/* One queue's table, and memory that is used again by each list. Empty when zeroed. */
typedef struct {
    LIST(StagedLaunch) order;
    LIST(uint64_t) words;
    GpuTable table;
    Buffer *spare;
} Dispatcher;

Status gpu_dispatch(Device *device, int queue, Dispatcher *dispatcher, Buffer *buffer,
                    const Launch *launches, size_t count);
void gpu_dispatcher_free(Device *device, Dispatcher *dispatcher);

#endif
