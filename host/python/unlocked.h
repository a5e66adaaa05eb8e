/* Time spent in the library without the GIL, during which Python's signal handlers still run. */
#ifndef OFFLOAD_PYTHON_UNLOCKED_H
#define OFFLOAD_PYTHON_UNLOCKED_H

#include "native.h"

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

#endif
