/* An open device, at which Python's threads take turns. The GIL guards all that is here. */
#ifndef OFFLOAD_PYTHON_DEVICE_H
#define OFFLOAD_PYTHON_DEVICE_H

#include "unlocked.h"

typedef struct Retired Retired;

typedef struct {
    PyObject ob_base;
    offload_device *handle;
    unsigned long generation; /* of the process that it serves */
    PyThread_type_lock turn;
    int users;           /* threads that have the turn, or wait for it */
    unsigned long owner; /* the thread that has it, or 0 */
    Unlocked unlocked;
    Retired *retired;
    PyObject *weak_references;
} Device;

/* Grows in each forked child. */
extern unsigned long process_generation;
bool device_watch_forks(void);

/* A forked child takes over a device, unless a thread was using it at the fork. */
static inline bool device_is_lost(Device *device)
{
    if (!device->users)
        device->generation = process_generation;
    return device->generation != process_generation;
}

/* Waits for the turn, and releases the GIL. */
bool device_enter(Device *device);
/* Undoes both, and raises what `status` calls for. */
bool device_leave(Device *device, offload_status status);

/* Calls `work` in its turn. Once work on the cpu has proved so `*brief` that releasing the GIL
 * would cost as much, it keeps the GIL, which then keeps other threads out. */
bool device_run(Device *device, offload_status (*work)(void *context), void *context, bool *brief);

/* Frees a handle that was made from the device, as soon as no thread is using the device. */
void device_retire(Device *device, void (*free_handle)(void *handle), void *handle);

#endif
