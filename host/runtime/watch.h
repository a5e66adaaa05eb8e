/* Ports whose partial results can end a run with an error, or call for a second one. */
#ifndef OFFLOAD_RUNTIME_WATCH_H
#define OFFLOAD_RUNTIME_WATCH_H

#include "runtime/run.h"
#include "runtime/split.h"

/* Both take a port that is watched, and add to the computation's `overflowed`. */
Status watch_tile(const Run *run, size_t matrix, const Port *port, const void *partials,
                  uint64_t rows, uint64_t columns);
/* `at` is where the host finds the chunk's partial results. */
Status watch_chunk(const Run *run, size_t matrix, const Layout *layout, const Port *port,
                   const Operand *at, const Chunk *chunk);

/* The arguments of the run that has just ended. */
typedef struct {
    const Binding *batch;
    RunCounters *counters;
    const Split *split; /* or NULL */
} Rerun;

/* Computes the matrices in `overflowed` again, as graph/scaled.h describes. */
Status rerun_overflowed(Computation *computation, const Rerun *rerun);

#endif
