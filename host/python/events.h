/* Passing the library's events to a Python function. */
#ifndef OFFLOAD_PYTHON_EVENTS_H
#define OFFLOAD_PYTHON_EVENTS_H

#include "unlocked.h"

typedef struct {
    PyObject *deliver; /* takes an event's JSON, and a dict of its values */
    Unlocked *unlocked;
} Listener;

/* An offload_listener, whose context is a Listener. */
bool forward_event(const offload_event *event, void *context);

#endif
