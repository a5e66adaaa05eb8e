/* An open device, at which Python's threads take turns. The GIL guards all that is here. */
#ifndef OFFLOAD_PYTHON_DEVICE_H
#define OFFLOAD_PYTHON_DEVICE_H

#include "native.h"

/* Time spent in the library without the GIL, during which Python's signal handlers still run. */
typedef struct {
    PyThreadState *thread; /* NULL while it holds the GIL */
    double since;
} Unlocked;

void unlocked_begin(Unlocked *unlocked);
/* Takes the GIL back, and returns the seconds that it was away. */
double unlocked_end(Unlocked *unlocked);
/* Runs the handlers of pending signals; false if one has raised an exception. Unless it is
 * `urgent`, it does so only now and then, since it may have to wait for the GIL. */
bool unlocked_poll(Unlocked *unlocked, bool urgent);

typedef struct {
    PyObject ob_base;
    offload_device *handle;
    unsigned long generation; /* of the process that it serves */
    PyThread_type_lock turn;
    int users;           /* threads that have the turn, or wait for it */
    unsigned long owner; /* the thread that has it, or 0 */
    Unlocked unlocked;
    struct PendingFree *pending_frees;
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

/* Ends the tp_dealloc of an object that holds the device, and a handle that was made from it. That
 * is freed as soon as no thread is using the device. */
void device_free_holder(PyObject *holder, Device *device, void (*free_handle)(void *handle),
                        void *handle);

/* An array that the library holds: an open file, or one that is kept on a device. */
typedef struct {
    PyObject ob_base;
    Device *device;
    offload_data *handle;
} Data;

/* A converter for PyArg_ParseTuple, from a NumPy array or a kept one to a zeroed offload_argument.
 */
int read_argument(PyObject *object, void *place);

typedef struct {
    PyObject *deliver; /* takes an event's JSON, and a dict of its values */
    Unlocked *unlocked;
} Listener;

/* An offload_listener, whose context is a Listener. */
bool forward_event(const offload_event *event, void *context);

#endif
