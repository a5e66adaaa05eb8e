/* What the parts of a split matrix tell one another after each pass. They form a binomial tree: a
 * part hears from those 1, 2, 4, … after it, up to its own number's lowest set bit, and so speaks
 * for a run of parts. None talks to more than log2(parts) others, rounded up. */
#ifndef OFFLOAD_RUNTIME_EXCHANGE_H
#define OFFLOAD_RUNTIME_EXCHANGE_H

#include "runtime/run.h"

/* One reduction of a pass, in one part. Of each merge tree, the part's tiles cover a few complete
 * subtrees, at most two to a level. Those that wait for later tiles are in the merger's levels, as
 * ever; those that wait for earlier ones are `held`. Joining the next part's subtrees to them makes
 * the very joins that one executor would. */
struct Subtrees {
    const Merger *merger;
    uint64_t first_tile;
    Tensor held; /* of merger_level_bytes; unused if the first tile is 0 */
    const Tensor *result;
    bool collects; /* finished results go to part 0, rather than to a file that all share */
};

/* merger_add, for one of the part's tiles. */
Status subtrees_add(const Subtrees *subtrees, uint64_t down, uint64_t across,
                    const void *const partials[PARTIAL_KINDS]);

/* Whether some pass reads this one of the schedule's arrays. */
bool passes_read(const Schedule *schedule, size_t array);

/* Completes the pass's results in part 0, but for those that go straight to a shared file; then
 * gives every part those that later passes read and, after the last pass, whether any part's sums
 * overflowed. */
Status exchange_results(const Run *run, const StreamedPass *streamed, const Split *split);

#endif
