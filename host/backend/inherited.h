/* A driver does not survive a fork: its threads are gone, and any call may wait for them for ever.
 * So in a forked child, a watched device refuses all work, and freeing leaves the driver alone. */
#ifndef OFFLOAD_BACKEND_INHERITED_H
#define OFFLOAD_BACKEND_INHERITED_H

#include "backend/backend.h"

#define DRIVER_LOST_IN_FORK                                                                        \
    "OpenCL does not work after a fork, since the parent process had started it; use the cpu "     \
    "here, or start this process anew (in Python, multiprocessing's \"spawn\" method)"

/* False if memory runs out. */
bool inherited_watch(Device *device);
void inherited_forget(const Device *device);

/* For callers that would touch the driver's pinned memory before any of its operations. */
Status inherited_check(const Device *device);

#endif
