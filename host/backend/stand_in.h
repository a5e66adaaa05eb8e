/* Tables that take the place of a device's own, where its driver must not be reached. */
#ifndef OFFLOAD_BACKEND_STAND_IN_H
#define OFFLOAD_BACKEND_STAND_IN_H

#include "backend/backend.h"

/* A driver does not survive a fork: its threads are gone, and any call may wait for them for ever.
 * So in a forked child, a watched device refuses all work, and freeing leaves the driver alone. */
#define DRIVER_LOST_IN_FORK                                                                        \
    "OpenCL does not work after a fork, since the parent process had started it; use the cpu "     \
    "here, or start this process anew (in Python, multiprocessing's \"spawn\" method)"

void inherited_watch(Device *device);
void inherited_forget(const Device *device);

/* For callers that would touch the driver's pinned memory before any of its operations. */
Status inherited_check(const Device *device);

/* A device that is opened dry refuses what it really would, and plans products as it really would.
 * But it builds no kernel, loads no bitstream, takes none of its memory and runs nothing. */

/* Replaces the operations that touch the device's memory or queues, until it is closed. False
 * if memory runs out. */
bool dry_take_over(Device *device);
/* What its buffers of this kind would take now; 0 if it is not dry. */
uint64_t dry_buffer_bytes(const Device *device, BufferKind kind);

#endif
