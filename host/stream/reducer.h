/* The arithmetic of merging: what each statistic keeps of some tiles, how two such states are
 * joined, and how one becomes results. merge.c decides the order. */
#ifndef OFFLOAD_STREAM_REDUCER_H
#define OFFLOAD_STREAM_REDUCER_H

#include "stream/merge.h"

/* Merging column reductions is on the critical path between chunks. A clone's resolver would
 * run before ThreadSanitizer has started. */
#if defined __x86_64__ && !defined __clang__ && !defined __SANITIZE_THREAD__
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#else
#define WIDE_VECTORS
#define INDEPENDENT_ITERATIONS
#endif

typedef union {
    double real;
    uint64_t integer; /* two's complement, wrapping around */
} Cell;
_Static_assert(sizeof(Cell) == MERGER_CELL_BYTES, "parts exchange cells");

/* The state of some neighbouring results: an array for each field.
 *   folds      the folded partials
 *   wide sums  the low and the high half of a 128-bit integer
 *   products   the scale; the exponent's whole part and its fraction; the turns
 *   indices    the extreme, and its index in the whole array
 *   spreads    the mean's distance from the centre, the sum of squares about the mean, the count,
 *              and the centre, which is kept apart so that a large one costs the mean no digits
 */
typedef struct {
    Cell *fields[PARTIAL_KINDS];
} State;

/* The results that a tile goes into, and its place among the tiles that do. */
typedef struct {
    uint64_t first, count, step;
    uint64_t row, column, elements; /* where the tile starts; its elements for each result */
} Share;

void reducer_load(const Merger *merger, const Share *share, const void *const *partials,
                  State state);
/* Into the later state. */
void reducer_join(const Merger *merger, State earlier, State later, uint64_t count);
/* Whether a state's first field is the results as they are, with no need to finish it. */
bool reducer_holds_results(const Merger *merger, DType dtype);
/* Fails if a sum of integers does not fit the dtype. */
Status reducer_finish(const Merger *merger, State state, uint64_t count, DType dtype, void *to);

static inline bool merger_has_partial(const Merger *merger, PartialKind kind)
{
    return merger->merge->ports[kind] != NO_PORT;
}

#endif
