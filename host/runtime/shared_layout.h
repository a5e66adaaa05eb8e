/* Where a computation keeps what in the shared buffer of a device that merges. The buffer holds
 *   the flags of every matrix that a run may have;
 *   the results that the host fetches, pass by pass, and within a pass matrix by matrix;
 *   for each matrix, its other results, its passes' parameters, and the trees of one pass.
 */
#ifndef OFFLOAD_RUNTIME_SHARED_LAYOUT_H
#define OFFLOAD_RUNTIME_SHARED_LAYOUT_H

#include "runtime/executor.h"
#include "runtime/merge.h"

#define LARGEST_BATCH 64 /* a bit of a computation's `overflowed` for each */
#define SHARED_FLAG_BYTES (LARGEST_BATCH * sizeof(MergeFlags))

/* A flag holds a fault's code in its low bits, and above them a figure that falls pass by pass. */
#define FAULT_CODE_BITS 18
#define MOST_SHARED_PASSES (INT32_MAX >> FAULT_CODE_BITS)

/* Of one of the schedule's arrays. */
typedef struct {
    const Merger *merger; /* its first; NULL unless a reduction gives it */
    size_t pass;
    bool is_fetched;
    uint64_t offset; /* among the pass's fetched results, or the matrix's own bytes */
} SharedPlace;

typedef struct {
    /* It reads an earlier result in a way that takes the host. Otherwise: */
    bool waits_for_host;
    bool reads_vectors, evaluates;          /* earlier results, as ports or as parameters */
    uint64_t fetched_before, fetched_bytes; /* of one matrix */
    uint64_t parameters;                    /* among the matrix's own bytes */
} SharedPass;

/* Zeroed where the host merges. */
typedef struct {
    SharedPlace *places;
    SharedPass *passes;
    Tensor *arrays; /* for each matrix, each of the schedule's: what ports' views point to */
    bool evaluates;
    uint64_t fetched_bytes, own_bytes, trees; /* of one matrix */
} SharedLayout;

/* For a computation whose passes and batch limit are set. */
Status shared_layout_make(Computation *computation);
void shared_layout_free(SharedLayout *layout);

/* What the host fetches of a run of `matrices` up to a pass's results, the flags included. */
static inline uint64_t shared_fetched_end(const SharedPass *pass, size_t matrices)
{
    return SHARED_FLAG_BYTES + (pass->fetched_before + pass->fetched_bytes) * matrices;
}

/* With `matrix` equal to `matrices`, the buffer's size. */
static inline uint64_t shared_own_address(const SharedLayout *layout, size_t matrices,
                                          size_t matrix)
{
    return SHARED_FLAG_BYTES + layout->fetched_bytes * matrices + layout->own_bytes * matrix;
}

uint64_t shared_array_address(const SharedLayout *layout, size_t matrices, size_t matrix,
                              size_t array);

/* A state of all the merger's results. */
static inline uint64_t shared_state_bytes(const Merger *merger)
{
    return (uint64_t)merger->fields * merger->results * sizeof(Cell);
}

static inline uint64_t shared_tree_bytes(const Merger *merger)
{
    return (uint64_t)merger->levels * shared_state_bytes(merger);
}

#endif
