/* Has the device work out a pass's parameters, where they depend on results that it has merged. */
#ifndef OFFLOAD_RUNTIME_DEVICE_SCALARS_H
#define OFFLOAD_RUNTIME_DEVICE_SCALARS_H

#include "runtime/run.h"

/* The instructions of a scalar task; see common/merge_task.h. */
size_t device_scalars_length(const Pass *pass);
/* Adds a matrix's task to the computation's `scalar_tasks`. */
Status device_scalars_add(const Run *run, const StreamedPass *streamed, size_t matrix);
/* Where that leaves the parameters of the pass's stages, one after another. */
uint64_t device_scalars_address(const Run *run, const StreamedPass *streamed, size_t matrix);

#endif
