/* Joins tiles' partial results, in float64 or exact integers, by a binary tree over the tiles'
 * places. The tree depends on the layout alone, so chunks and threads cannot change a result, and
 * long sums do not drift. */
#ifndef OFFLOAD_RUNTIME_MERGE_H
#define OFFLOAD_RUNTIME_MERGE_H

#include "io/tensor.h"
#include "schedule/schedule.h"

#define SPILL_FILE "the temporary file (in TMPDIR) for values that outgrow --memory"

/* One reduction of a pass, for one matrix after another. */
typedef struct {
    const Merge *merge;
    const Layout *layout;
    MergeForm form;
    uint64_t tiles_down, tiles_across;
    uint64_t steps; /* the tiles that go into each result */
    uint64_t results;
    uint64_t width;  /* the most results that one tile goes into */
    uint64_t window; /* the results that are in progress at once */
    int fields, levels;
    bool only_copies; /* the parts of each result are one tile's partials as they are */
    void *memory;     /* merger_bytes of it, set before the first tile */
    /* The tree's levels lie in a file, from an offset on. Memory has only the tile's part of each.
     */
    bool spills;
    int spill_fd;
    uint64_t spill_offset;
} Merger;

void merger_init(Merger *merger, const Pass *pass, const Merge *merge);
uint64_t merger_bytes(const Merger *merger);
/* Of all its levels, wherever they lie. */
uint64_t merger_level_bytes(const Merger *merger);

/* Of the results. */
static inline DType merger_dtype(const Merger *merger)
{
    return graph_node(merger->merge->graph, merger->merge->node)->dtype;
}

/* Takes the tile that is `down` tiles down and `across` across. Tiles come in the layout's walking
 * order, and results are written as they are finished. */
Status merger_add(const Merger *merger, uint64_t down, uint64_t across,
                  const void *const partials[PARTIAL_KINDS], const Tensor *result);

/* Writes the results for a layout with no elements. */
Status merger_add_nothing(const Merger *merger, const Tensor *result);

/* Whether any of these partial sums of floats calls for a second run; see watch.c. */
bool partials_are_large(Type type, const void *partials, uint64_t count);

/* The steps of merger_add, for a caller that has only some of a tree's tiles. */

/* The results that a tile goes into, and its place among the tiles that do. */
typedef struct {
    uint64_t first, count, step;
    TilePlace place;
} TileShare;

TileShare merger_share(const Merger *merger, uint64_t down, uint64_t across);
/* The states that are being worked on, and those that wait at a level of the tree. */
MergeStates merger_current(const Merger *merger);
MergeStates merger_level(const Merger *merger, int level, uint64_t first);
/* Where it spills, these bring a level's states there before they are read, and take them after
 * they are written. */
Status merger_load_level(const Merger *merger, int level, uint64_t first, uint64_t count);
Status merger_save_level(const Merger *merger, int level, uint64_t first, uint64_t count);
/* One sets the current states from a tile, and the other joins a level's earlier ones to them. */
void merger_start(const Merger *merger, const TileShare *share, const void *const *partials);
Status merger_join(const Merger *merger, int level, uint64_t first, uint64_t count);
/* Writes `count` results from `first` on. Fails if a sum of integers does not fit the dtype. */
Status merger_finish(const Merger *merger, MergeStates states, uint64_t first, uint64_t count,
                     const Tensor *result);

#endif
