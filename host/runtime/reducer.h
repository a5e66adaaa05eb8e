/* The arithmetic of common/statistics.h, in loops over many results. merge.c decides the order. */
#ifndef OFFLOAD_RUNTIME_REDUCER_H
#define OFFLOAD_RUNTIME_REDUCER_H

#include "runtime/merge.h"

/* Merging column reductions is on the critical path between chunks. A clone's resolver would
 * run before ThreadSanitizer has started. */
#if defined __x86_64__ && !defined __clang__ && !defined __SANITIZE_THREAD__
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#else
#define WIDE_VECTORS
#define INDEPENDENT_ITERATIONS
#endif

_Static_assert(sizeof(Cell) == MERGER_CELL_BYTES, "parts exchange cells");

/* The state of some neighbouring results: an array for each field of a MergeState. */
typedef struct {
    Cell *fields[PARTIAL_KINDS];
} State;

/* The results that a tile goes into, and its place among the tiles that do. */
typedef struct {
    uint64_t first, count, step;
    uint64_t row, column, elements; /* where the tile starts; its elements for each result */
} Share;

/* For a merger whose `merge`, `layout` and `types` are set. */
MergeForm reducer_form(const Merger *merger);

void reducer_load(const Merger *merger, const Share *share, const void *const *partials,
                  State state);
/* Into the later state. */
void reducer_join(const Merger *merger, State earlier, State later, uint64_t count);
/* Whether a state's first field is the results as they are, with no need to finish it. */
bool reducer_holds_results(const Merger *merger);
/* Fails if a sum of integers does not fit the dtype. */
Status reducer_finish(const Merger *merger, State state, uint64_t count, void *to);

static inline bool merger_has_partial(const Merger *merger, PartialKind kind)
{
    return merger->merge->ports[kind] != NO_PORT;
}

#endif
