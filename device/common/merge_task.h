/* What a device that merges is told to do. It lies alike in C and in OpenCL C. */
#ifndef OFFLOAD_DEVICE_COMMON_MERGE_TASK_H
#define OFFLOAD_DEVICE_COMMON_MERGE_TASK_H

#include "statistics.h"

/* In the launch's buffer, as in an Operand. */
typedef struct {
    uint64_t address, down_stride, across_stride;
} PartialPlace;

/* Where a matrix's tasks note what they have seen. They only ever raise these. */
typedef struct {
    int32_t fault; /* the highest `fault_base` plus a fault's code */
    int32_t overflowed;
} MergeFlags;

/* In tiles: where a chunk starts, or how much something grows with each tile down and across. */
typedef struct {
    uint64_t down, across;
} TileOffset;

/* Takes one chunk's tiles into one reduction, by the tree of host/runtime/merge.h. A step is a tile
 * among those that go into a result. A task needs those of the earlier steps to have ended.
 * Where the chunk starts is given apart, so that a stream of chunks repeats its tasks. */
typedef struct {
    MergeForm form;
    PartialPlace partials[PARTIAL_KINDS];

    uint64_t rows, columns; /* of the whole layout */
    uint32_t tile_rows, tile_columns;
    uint32_t line_steps; /* the steps go this far down or across, and then on to the next line */
    uint8_t steps_go_down, scope;

    uint8_t action;  /* a MergeAction */
    uint8_t watched; /* a bit for each PartialKind that may set `overflowed` */
    int32_t fault_base, overflow_fault;

    TileOffset step_strides, result_strides;
    uint64_t all_steps, all_results;
    uint32_t steps, results;
    /* In the shared buffer. The tree has a state of all results for each level, and a state is a
     * run of cells for each of `fields` fields. */
    uint64_t results_address, tree_address, flags_address;
    uint32_t fields;

    uint32_t first_group, sharers; /* the back end's own */
    uint32_t unused;
} MergeTask;

typedef enum {
    MERGE_TO_RESULTS,
    MERGE_TO_STATE,     /* which the host finishes */
    MERGE_COPY,         /* a single step's PARTIAL_VALUE is the results */
    MERGE_WATCH,        /* nothing is merged */
    MERGE_WATCH_FAULTS, /* the same; PARTIAL_VALUE is a fault's code, or 0 */
} MergeAction;

/* A scalar task is a list of instructions with no parameters, whose loads and stores reach the
 * shared buffer at the address `immediate`. A load takes `part` bytes, and a store writes 8.
 *
 * OP_STORE_EDGES writes what host/schedule/schedule.h's BinEdges describes, for `part` bins. Its
 * arguments are the range's ends, and a constant with `first` in the low half and `total` in the
 * high one. */
#define OP_STORE_EDGES OP_COUNT
#define SCALAR_TASK_MOST_INSTRUCTIONS 2048

#endif
