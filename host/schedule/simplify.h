/* The first step of scheduling: a copy of the graph in the forms that suit the target. Each node of
 * the copy has the node that it comes from as its origin. Only shapes and the target decide. */
#ifndef OFFLOAD_SCHEDULE_SIMPLIFY_H
#define OFFLOAD_SCHEDULE_SIMPLIFY_H

#include "schedule/schedule.h"

/* It has the same values at the same indices. Free it whether or not this succeeds. */
Status graph_simplify(const Graph *graph, const size_t *values, size_t value_count,
                      const ScheduleTarget *target, Graph **simplified);

/* The rest is shared by simplify.c, regions.c and unroll.c. */

/* Smaller passes take less time than compiling their parts would. */
#define FEWEST_ELEMENTS_TO_SPLIT 0x8000
/* The most operations that are written out for the parts of one node. */
#define MOST_WRITTEN_OUT 512

/* Of a node of the original graph. Sizes of trees count shared nodes as often as they are used. */
typedef struct {
    NodeId copy;
    bool is_needed;
    uint32_t readers, viewers; /* the second are among the first */
    bool is_stored_anyway;     /* an output, or what a step reads */
    /* For regions.c: whether a reader needs it whole, and the size of its tree down to arrays in
     * pieces, which is 0 if it has none. */
    bool is_read_whole;
    uint32_t parted_size;
    /* For unroll.c: its tree of nodes as large as itself, and the largest array under that. */
    uint32_t tree_size;
    uint64_t leaf_elements;
} NodeFacts;

typedef struct {
    const Graph *from;
    Graph *to;
    const ScheduleTarget *target;
    NodeFacts *facts;
    int depth; /* of the deepest node of `from` */
} Simplifier;

typedef struct Opener Opener;
struct Opener {
    /* Whether a part of the node is to be made of parts of its arguments. */
    bool (*opens)(const Simplifier *simplifier, const Opener *opener, NodeId id);
    NodeId root; /* whose parts are wanted */
};

/* A new node for a view of an old one. It has a length of 1 where the view only repeats. */
NodeId simplifier_part(Simplifier *simplifier, const Opener *opener, NodeId id,
                       const IndexMap *map);
/* Whether the copy of a node may take so many more nodes, and be so much deeper. */
bool simplifier_has_room(const Simplifier *simplifier, NodeId id, uint64_t nodes, uint64_t depth);

/* Called for each needed node: the first from the last node back, and the others in order, once it
 * has its plain copy. These give the node that replaces that copy, or else the copy. */
void regions_note_reads(Simplifier *simplifier, NodeId id);
NodeId regions_split(Simplifier *simplifier, NodeId id);
NodeId unroll_short_axes(Simplifier *simplifier, NodeId id);

#endif
