/* Lowers the nodes of one pass to programs. arrange.c decides what a pass holds. */
#ifndef OFFLOAD_SCHEDULE_LOWER_H
#define OFFLOAD_SCHEDULE_LOWER_H

#include "schedule/schedule.h"

#define NO_ARRAY SIZE_MAX

/* The array that holds a node. */
typedef struct {
    size_t array; /* or NO_ARRAY */
    int level;    /* passes of a higher level can read it */
} NodeArray;

/* The elements of a node that have no value, and the code that says so. */
typedef struct {
    Value mask;
    int32_t code;
} FaultMask;

/* A program being written, for the host or for a stage. */
typedef struct Draft Draft;
struct Draft {
    const Graph *graph;
    const NodeArray *arrays; /* for each node */
    Builder b;
    Number *numbers; /* for each node; `re` is NO_VALUE until it is lowered */
    LIST(FaultMask) faults;
    bool lacks_float64;
    /* Gives the node's number if it comes from outside the program, and is not computed in it. */
    bool (*fetch)(Draft *draft, NodeId id, Number *number);
};

bool draft_start(Draft *draft, const Graph *graph, const NodeArray *arrays);
Number draft_lower(Draft *draft, NodeId id);
/* For each element, the code of its first fault, or 0. NO_VALUE if the program can have none. */
Value draft_fault_code(Draft *draft);
/* Frees the draft. With no `program`, that is all it does. */
Status draft_finish(Draft *draft, Program *program);

typedef struct {
    Draft draft;
    ScalarProgram *scalars;
    int32_t *outputs; /* for each node: its first output, or -1 */
} ScalarDraft;

bool scalar_draft_start(ScalarDraft *draft, const Graph *graph, const NodeArray *arrays,
                        ScalarProgram *scalars);
/* Makes the parts of a 0-d node, in the form that they have in memory, outputs. Returns the first.
 */
uint32_t scalar_draft_output(ScalarDraft *draft, NodeId id);
Status scalar_draft_finish(ScalarDraft *draft);

typedef struct {
    Value value, bin;
    int32_t port;
} Folded;

typedef struct {
    Draft draft;
    PassDraft *pass;
    int order;
    Stage stage;
    LIST(int32_t) ports;
    LIST(Folded) folded;
    uint16_t bins; /* of the next folds under SCOPE_BINS */
} StageDraft;

struct PassDraft {
    const Graph *graph;
    const NodeArray *arrays;
    const ScheduleTarget *target;
    Schedule *schedule;
    Pass *pass;
    int level;
    ScalarDraft scalars;
    LIST(StageDraft *) stages;
    StageDraft spare;     /* absorbs the calls that follow a failure */
    NodeId first_float64; /* the origin of the earliest such array, or NO_NODE */
    bool failed;          /* for want of memory */
};

/* Stages run in this order. Row reductions that finish within a tile come first, by their depth. */
enum {
    ORDER_SAMPLE_ROWS = GRAPH_MAX_DEPTH + 1,
    ORDER_SAMPLE_COLUMNS,
    ORDER_SURVEY,
    ORDER_CENTRE, /* plus the scope */
    ORDER_MAIN = ORDER_CENTRE + SCOPE_BINS,
    ORDER_APART, /* and on, those of pass_draft_new_stage */
};

/* Set the first six members and zero the rest. */
void pass_draft_start(PassDraft *draft);
/* Adds the programs to the schedule, and frees the draft. */
Status pass_draft_finish(PassDraft *draft);
/* The stage of this order, which visits whole tiles until its limits are lowered. */
StageDraft *pass_draft_stage(PassDraft *draft, int order);
void pass_draft_store(PassDraft *draft, NodeId id, const ArrayView *to, bool is_piece);
/* One that nothing else shares, as for a window of bins. */
StageDraft *pass_draft_new_stage(PassDraft *draft);
/* For a look-up that is not fused. */
void pass_draft_look_up(PassDraft *draft, NodeId id, const ArrayView *to);
/* Into an array that an earlier pass has filled. */
void pass_draft_scatter(PassDraft *draft, NodeId id, size_t array);
void pass_draft_reduce(PassDraft *draft, NodeId id);

/* These give a port's index. The second finds an equal one if it can. */
int32_t pass_draft_add_port(PassDraft *draft, Port port);
int32_t pass_draft_array_port(PassDraft *draft, Port wanted);
/* The stage's operand for a port. */
uint32_t stage_operand(StageDraft *stage, int32_t port, OperandType type);
/* For a look-up that is fused. */
Number stage_gather(StageDraft *stage, const Node *lookup);

/* A number that is passed at launch, so that changing it compiles nothing. */
Value stage_argument(StageDraft *stage, Type type, double value);
/* Returns the port of the partial results. `bin` is NO_VALUE unless the scope is SCOPE_BINS. */
int32_t stage_fold(StageDraft *stage, Fold fold, Scope scope, Value value, Value bin);
void pass_draft_watch(PassDraft *draft, int32_t port, Watch watch);
/* The partial result of an earlier stage that this element went into. */
Value stage_load_partial(StageDraft *stage, int32_t port);

/* For a Reducer's `lower`. These give a port, like stage_fold; the second watches for overflow. */
int32_t merge_fold(StageDraft *stage, const Merge *merge, Fold how, Value value);
int32_t stage_watched_fold(StageDraft *stage, Fold how, Scope scope, Value value, Value bin);
/* The whole of a plain fold, for a node of any type. */
void merge_fold_node(StageDraft *stage, Merge *merge, NodeId id, Value bin);
/* The mask of the elements that count; and their number as PARTIAL_COUNT, if NaN is skipped. */
Value merge_present(Builder *b, const Merge *merge, Number x);
void merge_count_present(StageDraft *stage, Merge *merge, Value present);
Value value_or_identity(Builder *b, Value present, Value value, Fold how);
/* Something in the same order as a real node's values. */
Value stage_ordered_value(StageDraft *stage, NodeId id);
/* The most elements of a tile that go into one partial result. */
uint64_t layout_terms_in_tile(const Layout *layout, Scope scope);

/* Whether a node reduces rows that fit in a tile, in a way that the same tile can use at once. */
bool rows_fit_tile(const Graph *graph, const Node *node, const TileLimits *limits, Axes *row_axes);
/* Whether `view` lines such a reduction up with its rows. */
bool reduces_within_tile(const Graph *graph, NodeId view, const TileLimits *limits, Axes *row_axes);
Number stage_reduce_within_tile(StageDraft *stage, NodeId reduction);

#endif
