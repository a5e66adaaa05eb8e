/* Joins tiles' partial results, in float64 or exact integers, by a binary tree over the tiles'
 * places. The tree depends on the layout alone, so chunks and threads cannot change a result, and
 * long sums do not drift. */
#ifndef OFFLOAD_RUNTIME_MERGE_H
#define OFFLOAD_RUNTIME_MERGE_H

#include "io/tensor.h"
#include "schedule/schedule.h"

/* One reduction of a pass, for one matrix after another. */
typedef struct {
    const Merge *merge;
    const Layout *layout;
    Type types[PARTIAL_KINDS];
    MergeForm form;
    uint64_t tiles_down, tiles_across;
    uint64_t steps; /* the tiles that go into each result */
    uint64_t results;
    uint64_t width;  /* the most results that one tile goes into */
    uint64_t window; /* the results that are in progress at once */
    int fields, levels;
    void *memory; /* merger_bytes of it, set before the first tile */
} Merger;

void merger_init(Merger *merger, const Pass *pass, const Merge *merge);
uint64_t merger_bytes(const Merger *merger);

/* Of the results. */
static inline DType merger_dtype(const Merger *merger)
{
    return graph_node(merger->merge->graph, merger->merge->node)->dtype;
}

/* Takes the tile that is `down` tiles down and `across` across. Tiles come in the layout's walking
 * order, and results are written as they are finished. */
Status merger_add(const Merger *merger, uint64_t down, uint64_t across,
                  const void *const partials[PARTIAL_KINDS], const Tensor *result);

/* Whether the parts of each result are one tile's partials as they are. */
bool merger_only_copies(const Merger *merger);

/* Writes the results for a layout with no elements. */
Status merger_add_nothing(const Merger *merger, const Tensor *result);

/* The steps of merger_add, for a caller that has only some of a tree's tiles. They work on the
 * state in hand, of `count` results from `first` on. A state has `fields` runs of cells. */
#define MERGER_CELL_BYTES 8
void *merger_cells_in_hand(const Merger *merger, int field);
void *merger_cells_at(const Merger *merger, int level, int field, uint64_t first);
void merger_take_in_hand(const Merger *merger, uint64_t down, uint64_t across,
                         const void *const partials[PARTIAL_KINDS]);
/* Takes in the earlier state at this level. */
void merger_join_in_hand(const Merger *merger, int level, uint64_t first, uint64_t count);
Status merger_finish_in_hand(const Merger *merger, uint64_t first, uint64_t count,
                             const Tensor *result);

#endif
