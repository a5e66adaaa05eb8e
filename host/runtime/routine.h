/* Runs a routine step on the host's threads, a panel of lines at a time. */
#ifndef OFFLOAD_RUNTIME_ROUTINE_H
#define OFFLOAD_RUNTIME_ROUTINE_H

#include "runtime/heap.h"
#include "schedule/schedule.h"

typedef struct Run Run;

typedef struct {
    const RoutineStep *step;
    void *plan;
    uint64_t scratch_bytes;
    int threads;
    uint64_t panel_lines; /* that a thread has room to copy */
    uint64_t part_length; /* likewise; less than the lines' only for a routine that sweeps */
} StreamedRoutine;

/* Sizes its memory for the budget. Free `plan` whether or not this succeeds. */
Status routine_prepare(StreamedRoutine *routine, const RoutineStep *step, const Heap *heap,
                       int threads);
/* What it needs of the workspace, after the temporaries. */
uint64_t routine_bytes(const StreamedRoutine *routine);

static inline double routine_elements(const RoutineStep *step)
{
    return (double)max_u64(shape_size(&step->from.map.shape), shape_size(&step->to.map.shape));
}

Status run_routine(Run *run, const StreamedRoutine *routine);

#endif
