/* Work on whole lines that programs and products do too slowly on the cpu, such as a Fourier
 * transform. Its node has the same value twice: as ordinary nodes, which a device with memory of
 * its own computes, and as a routine, which the host's threads run. */
#ifndef OFFLOAD_GRAPH_ROUTINE_H
#define OFFLOAD_GRAPH_ROUTINE_H

#include "graph/graph.h"

/* The types are the nodes' as they are scheduled: weak ones may have become single precision. */
typedef struct {
    DType from, to;
    uint64_t length, result_length; /* neither is 0 */
    int64_t variant;
} LineForm;

/* A panel of lines, and room for their results, which does not overlap it. In bytes, a step is from
 * one element of a line to the next, and a gap from one line to the next. Either both steps or both
 * gaps are the sizes of the elements, and parts are aligned to their size. */
typedef struct {
    const char *from;
    char *to;
    size_t count;
    size_t from_step, from_gap, to_step, to_gap;
} Lines;

/* Where there are enough lines, and the budget allows, a panel has a multiple of this many. */
#define ROUTINE_LANES 16

/* Elements `first` to `first + length - 1` of each line of a panel. */
typedef struct {
    uint64_t first, length;
} LinePart;

typedef enum { SWEEP_DONE, SWEEP_AGAIN, SWEEP_OVERFLOWED } SweepOutcome;

/* With only an `error_bound`, every device computes the ordinary nodes. */
struct Routine {
    const char *name;
    /* `*plan` is NULL or one allocation, which the caller frees, even after a failure. */
    Status (*prepare)(const LineForm *form, void **plan, uint64_t *scratch_bytes);
    /* Threads call it at once, each with its own scratch, which is aligned to 64 bytes. A line's
     * result must not depend on the rest of the panel, nor on how the panel lies. */
    void (*run)(const void *plan, const Lines *lines, void *scratch);
    /* How far two devices may differ in the node, given that of its first argument, which is
     * NO_NODE if that is exact. If this is NULL, the bound is that of the ordinary nodes. */
    NodeId (*error_bound)(Graph *graph, NodeId id, NodeId argument_bound);
    /* In place of `run`, for lines of any length. It gets a panel's parts in order, and the same
     * scratch for all; prepare gives its size for one line. Results as long as the lines come in
     * the same parts, and others whole. SWEEP_AGAIN for the last part asks for them all again, and
     * counts in `repeats`. No result may depend on where the parts end. */
    SweepOutcome (*sweep)(const void *plan, const Lines *lines, LinePart part, int repeats,
                          void *scratch);
};

/* `portable` has the shape of x, but for `axis`, and gives the node its type. For `run`, a line of
 * x and of the result must fit in memory together, so cut long ones first. */
NodeId graph_routine(Graph *graph, const Routine *routine, NodeId x, int axis, int64_t variant,
                     NodeId portable);
/* For a routine with only an `error_bound`. The cpu computes `on_host`, which has the value and the
 * type of `portable` too, and may be made of other routines. */
NodeId graph_routine_in_two_forms(Graph *graph, const Routine *routine, NodeId x, int axis,
                                  int64_t variant, NodeId portable, NodeId on_host);

#endif
