/* One matrix computed by several executors, each on a run of its tiles. They have the same model of
 * device and the same computation, though not the same budgets or threads, and the results are the
 * same bits as one's. */
#ifndef OFFLOAD_RUNTIME_SPLIT_H
#define OFFLOAD_RUNTIME_SPLIT_H

#include "core/text.h"
#include "runtime/executor.h"

#define SPLIT_MESSAGE_BYTES (256 * KIB)

/* Which part this is, and how it reaches the others. Messages between two parts arrive in order,
 * and sending does not wait for the receiver. */
typedef struct {
    int part, parts;
    Status (*send)(void *context, int to, const void *bytes, uint64_t length);
    Status (*receive)(void *context, int from, Text *bytes); /* replaces them */
    void *context;
} Split;

/* The most parts that are worth the messages; 1 for a small matrix. More are still correct. */
uint64_t computation_useful_parts(const Computation *computation);

/* Every part calls it, and reads only its share of the inputs. An output in a file is the same file
 * for all, and is complete once part 0 returns. An output in memory is complete in part 0 only,
 * though every part needs room for it. A part that fails tells nobody: its caller must then make
 * the others' `receive` fail. */
Status computation_run_part(Computation *computation, const Binding *matrix, const Split *split,
                            RunCounters *counters);

#endif
