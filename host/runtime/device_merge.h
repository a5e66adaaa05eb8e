/* Runs in which the device merges. Partial results never leave it, later passes find earlier
 * results there, and the host fetches only what it needs, when it does. Whether a run is one
 * depends on the budgets, so both ways of merging give the same bits. */
#ifndef OFFLOAD_RUNTIME_DEVICE_MERGE_H
#define OFFLOAD_RUNTIME_DEVICE_MERGE_H

#include "runtime/run.h"

/* For predictions: whether one matrix would merge on the device, with nothing else there. */
bool device_merge_is_expected(const Computation *computation);
/* Sets the run's `merges_on_device`, and takes the shared buffer's share out of the
 * allowance. */
void device_merge_budget(Run *run, Budgets *allowance);
/* Pins that buffer, if there is one. */
Status device_merge_reserve(const Run *run);
/* What a port reads. */
const Tensor *device_merge_array(const Run *run, const StreamedPass *streamed, size_t matrix,
                                 size_t array);

/* Before the first pass. */
Status device_merge_start(Run *run);
/* Adds an item's tasks. Its ports lie at the computation's port_operands. */
Status device_merge_add(const Run *run, const StreamedPass *streamed, size_t matrix,
                        const Chunk *chunk);
/* Queues a slot's launches between the scalar tasks and the merge tasks that have been added. */
Status device_merge_launch(Run *run, const StreamedPass *streamed, int queue, size_t launches);

/* After so many fills of a pass. Now and then it sets the run's `has_fault`, so that a long run
 * does not go on for long after one. The pass may then be ended early, and delivering fails. */
Status device_merge_look_for_fault(Run *run, const StreamedPass *streamed, uint64_t fills);

/* Whether the host needs the results so far after this pass. If so, it fetches them, waits for
 * every queue, and then has them delivered. */
bool device_merge_is_due(const Run *run, const StreamedPass *streamed);
Status device_merge_fetch(Run *run, const StreamedPass *streamed);
/* Fails with an error of the first pass that has one. Among its tiles' faults, that is the one that
 * comes first in the formula. */
Status device_merge_deliver(Run *run, const StreamedPass *streamed);

/* The device works out a pass's parameters where they depend on results that it has merged. This
 * gives the instructions of such a scalar task; see common/merge_task.h. */
size_t device_scalars_length(const Pass *pass);
/* Adds a matrix's task to the computation's `scalar_tasks`. */
Status device_scalars_add(const Run *run, const StreamedPass *streamed, size_t matrix);
/* Where that leaves the parameters of the pass's stages, one after another. */
uint64_t device_scalars_address(const Run *run, const StreamedPass *streamed, size_t matrix);

#endif
