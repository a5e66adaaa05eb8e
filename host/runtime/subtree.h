/* Merging a stretch of a pass's tiles. Of each merge tree it covers a few complete subtrees, at
 * most two to a level. Those that wait for later tiles are in the merger's levels, as ever; those
 * that wait for earlier ones are held in an array. Joining the next stretch's subtrees to them
 * makes the very joins that one executor would. */
#ifndef OFFLOAD_RUNTIME_SUBTREE_H
#define OFFLOAD_RUNTIME_SUBTREE_H

#include "runtime/merge.h"
#include "runtime/relay.h"
#include "runtime/stretch.h"

/* One reduction of a pass, in one part. */
typedef struct {
    const Merger *merger;
    uint64_t first_tile; /* of the part's stretch */
    Tensor held;         /* of subtrees_held_bytes; unused if the first tile is 0 */
    const Tensor *result;
    bool collects; /* finished results go to part 0, rather than to a file that all share */
} Subtrees;

uint64_t subtrees_held_bytes(const Merger *merger);

/* merger_add, for a tile of the stretch. */
Status subtrees_add(const Subtrees *subtrees, uint64_t down, uint64_t across,
                    const void *const partials[PARTIAL_KINDS]);

/* Moves all that is known of the sender's `tiles` to the part whose tiles end where they start. */
Status subtrees_carry(const Subtrees *subtrees, Stretch tiles, Relay *relay);

#endif
