/* A device that is opened dry refuses what it really would, and plans products as it really would.
 * But it builds no kernel, loads no bitstream, takes none of its memory and runs nothing. */
#ifndef OFFLOAD_BACKEND_DRY_H
#define OFFLOAD_BACKEND_DRY_H

#include "backend/backend.h"

/* Replaces the operations that touch the device's memory or queues, until it is closed. False
 * if memory runs out. */
bool dry_take_over(Device *device);
/* What its buffers of this kind would take now; 0 if it is not dry. */
uint64_t dry_buffer_bytes(const Device *device, BufferKind kind);

#endif
