/* What the parts of a split matrix tell one another after each pass. They form a binomial tree: a
 * part hears from those 1, 2, 4, … after it, up to its own number's lowest set bit, and so speaks
 * for a run of parts. None talks to more than log2(parts) others, rounded up. */
#ifndef OFFLOAD_RUNTIME_EXCHANGE_H
#define OFFLOAD_RUNTIME_EXCHANGE_H

#include "runtime/run.h"

/* Whether some pass reads this one of the schedule's arrays. */
bool passes_read(const Schedule *schedule, size_t array);

/* Completes the pass's results in part 0, but for those that go straight to a shared file; then
 * gives every part those that later passes read and, after the last pass, whether any part's sums
 * overflowed. */
Status exchange_results(const Run *run, const StreamedPass *streamed, Relay *relay);

#endif
