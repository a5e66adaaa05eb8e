/* Runs a routine step on the host's threads, a panel of lines at a time. */
#ifndef OFFLOAD_RUNTIME_ROUTINE_H
#define OFFLOAD_RUNTIME_ROUTINE_H

#include "runtime/executor.h"
#include "schedule/schedule.h"

typedef struct Run Run;

typedef struct {
    const RoutineStep *step;
    void *plan;
    bool owns_plan;
    uint64_t scratch_bytes;
    int threads;
    uint64_t panel_lines; /* that a thread has room to copy */
    uint64_t part_length; /* likewise; less than the lines' only for a routine that sweeps */
} StreamedRoutine;

/* Once the other steps are prepared. Sizes the routines for what those leave of the budget, and
 * raises `merge_bytes` to hold them. Free them whether or not this succeeds. */
Status routines_prepare(Computation *computation);
void routines_free(Computation *computation);

static inline double routine_elements(const RoutineStep *step)
{
    return (double)max_u64(shape_size(&step->from.map.shape), shape_size(&step->to.map.shape));
}

Status run_routine(Run *run, const StreamedRoutine *routine);

#endif
