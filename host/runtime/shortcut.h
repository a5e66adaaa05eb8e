/* A run of one small matrix that the host computes where it lies. Planning its chunks would take
 * longer than its kernels, so its launches are made once, and only their addresses change. The
 * results are the same bits. */
#ifndef OFFLOAD_RUNTIME_SHORTCUT_H
#define OFFLOAD_RUNTIME_SHORTCUT_H

#include "runtime/run.h"

/* For runs whose arrays lie as this one's do. NULL if there is no such short cut. */
Shortcut *shortcut_create(const Run *run);
void shortcut_destroy(Shortcut *shortcut);

bool shortcut_suits(const Shortcut *shortcut, const Run *run);
/* Once the temporaries have their places. */
Status shortcut_run(const Shortcut *shortcut, const Run *run);

#endif
