/* A schedule: the steps that compute some of a graph's values, down to their programs. It depends
 * on shapes, types and the device, and on budgets only as lookups.c says.
 *
 * It numbers the arrays of a run: the graph's inputs, then the outputs, then its temporaries. */
#ifndef OFFLOAD_SCHEDULE_SCHEDULE_H
#define OFFLOAD_SCHEDULE_SCHEDULE_H

#include "backend/backend.h"
#include "common/statistics.h"
#include "graph/reducer.h"
#include "graph/routine.h"
#include "schedule/layout.h"

#define NO_PORT (-1)

/* What the host looks for in a reduction's partial results, besides merging them. */
typedef enum {
    WATCH_NOTHING,
    WATCH_FAULTS,   /* a code for schedule_report_fault, unless it is 0 */
    WATCH_OVERFLOW, /* of a sum of floats; see graph_with_scaled_sums */
} Watch;

/* Something that a pass reads or writes for each tile. Its stages share it. */
typedef struct {
    OperandType type;  /* where a later stage reads a reduction, its own operand differs in role */
    size_t array;      /* unless it is a reduction */
    IndexMap map;      /* into the array, with the layout's shape, or a table's own */
    Shape shape;       /* the map's distinct shape */
    bool changes_down; /* the array's rows differ, rather than one being broadcast to all */
    bool is_piece;     /* other ports write the rest of the array */
    /* A look-up on the host has two such ports: an output, where the kernel leaves places for the
     * host to replace, and next a table, which no stage reads. A table in parameters has one too.
     */
    bool is_for_host;
    /* So has a scatter, and both are outputs that the host takes: the int64 places in the array,
     * and next the values. This is then its node, in the schedule's own graph; otherwise it is 0.
     */
    NodeId scatter;
    Watch watch;
} Port;

typedef struct {
    bool is_scalar; /* `value` numbers an output of the pass's scalar program; if not, it is the
                       bits */
    uint64_t value;
    /* `value` is then the port of a table, whose real and then imaginary parts the host puts in the
     * parameters from this one on. */
    bool starts_table;
} Parameter;

/* The most parameters that a formula's tables take, on a device that cannot gather. */
#define MOST_TABLE_PARAMETERS 2048

/* A histogram's parameters, which follow the others: its low end, the bins per unit, and the edges
 * of `count` bins from `first` on. */
typedef struct {
    uint32_t count, first, total; /* `count` is 0 in other stages */
    uint32_t low, high;           /* outputs of the scalar program */
    Type type;
} BinEdges;

/* One program of a pass. A tile goes through the stages in order, and later ones may read the
 * partial results of earlier ones. */
typedef struct {
    size_t program;
    int32_t *ports; /* for each operand */
    LIST(Parameter) parameters;
    BinEdges edges;
    uint32_t row_limit, column_limit;
} Stage;

/* How the tiles' partial results become a reduction's. */
struct Merge {
    MergeForm form; /* but for what the ports tell */
    Scope scope;
    int32_t ports[PARTIAL_KINDS]; /* or NO_PORT */
    size_t array;
    uint64_t first_bin;
    const Graph *graph; /* with `node`, for an error */
    NodeId node;
};

/* A 0-d array that a scalar program reads: source k is its parameters 2k and 2k + 1. */
typedef struct {
    size_t array;
    OperandType type;
} ScalarSource;

/* Arithmetic on single numbers, which the host does. */
typedef struct {
    Program program;
    LIST(ScalarSource) sources;
    bool can_fault; /* its last output is then a code for schedule_report_fault, or 0 */
} ScalarProgram;

typedef struct {
    Layout layout;
    ScalarProgram scalars;
    LIST(Port) ports;
    LIST(Stage) stages;
    LIST(Merge) merges;
    double
        open_share; /* of the stored chunks that it reads, about how many are partly read at once */
} Pass;

typedef struct {
    size_t array;
    IndexMap map;
} ArrayView;

/* C = activation(alpha * A·B + beta * bias), for each index of the views' leading axes. Their last
 * two axes are the matrices as the form takes them, so k × m for a transposed A; the bias has the
 * shape of C. An element of a complex array is two columns of a real matrix, and the form counts
 * those. No size is 0. */
typedef struct {
    GemmForm form;
    float alpha, beta;
    ArrayView parts[PART_COUNT]; /* the bias only if the form has one */
    ArrayView saved;             /* if its epilogue has one */
    bool transient;              /* as in Gemm */
} ProductStep;

/* Every device takes tiles of this size. */
enum { STEP_TILE_ROWS = 64, STEP_TILE_COLUMNS = 512 };

/* A program over a rectangle, whose operands are all within the kernels' reach; see builder.h. */
typedef struct {
    size_t program;
    uint64_t rows, columns;
    ArrayView *operands;
    const uint64_t *parameters; /* borrowed */
} ProgramStep;

/* Lines along `axis` of both views. Only where the device computes in the host's memory. */
typedef struct {
    const Routine *routine;
    LineForm form;
    int axis;
    ArrayView from, to;
    int32_t overflow_code; /* for schedule_report_fault */
} RoutineStep;

typedef enum { STEP_PASS, STEP_PRODUCT, STEP_PROGRAM, STEP_ROUTINE } StepKind;

/* Of a step that comes from no graph. */
typedef struct {
    const char *name;
    size_t number; /* that follows the name, such as a layer's; or 0 */
    Follows follows;
} StepLabel;

typedef struct {
    StepKind kind;
    size_t index; /* among the schedule's steps of that kind */
    StepLabel label;
} ScheduleStep;

typedef enum {
    TEMPORARY_REDUCED, /* merging writes it, and it lasts to the end of the run */
    TEMPORARY_STORED,  /* passes or a product write it */
    TEMPORARY_INDICES, /* STORAGE_INDICES, which takes no memory */
    TEMPORARY_STATE,   /* it lasts from run to run, and the host may write it */
    TEMPORARY_TABLE,   /* the same, where steps only gather its rows */
    TEMPORARY_BOUND,   /* it takes no memory: each run says where it lies */
} TemporaryKind;

/* A dense array in C order. */
typedef struct {
    TemporaryKind kind;
    DType dtype;
    Shape shape;
    NodeId origin;                /* in the graph */
    size_t first_step, last_step; /* that touch it */
    /* The first temporary of those that take turns in the same memory, as large as `room_bytes`. */
    size_t room;
    uint64_t room_bytes;
    char name[24]; /* where there is no graph */
} Temporary;

/* An output that is one number; its parts are outputs of the schedule's `results`, from `first` on.
 */
typedef struct {
    size_t array;
    uint32_t first;
} ScalarOutput;

typedef struct {
    const Graph *graph;
    Graph *own_graph;        /* what the steps compute; see rewrite.h */
    const InputType *inputs; /* the graph's */
    size_t input_count, output_count;
    LIST(Temporary) temporaries;
    LIST(Program) programs;
    LIST(ScheduleStep) steps; /* in the order that they must run, like the next four */
    LIST(Pass) passes;
    LIST(ProductStep) products;
    LIST(ProgramStep) program_steps;
    LIST(RoutineStep) routines;
    ScalarProgram results; /* the host's last step */
    LIST(ScalarOutput) scalar_outputs;
    LIST(size_t) fortran_outputs; /* their arrays; the others are in C order */
    bool follows_budget;          /* another budget may give it other passes */
} Schedule;

/* What a schedule depends on, besides its graph. */
typedef struct {
    const char *name;
    TileLimits tiles;
    bool has_float64;
    bool has_own_memory;  /* where inputs can stay between passes */
    const Schedule *like; /* whose outputs' orders it must have, or NULL */
    uint64_t table_bytes; /* the room for the large tables of kernels; 0 if they cannot gather */
} ScheduleTarget;

/* `values` are indices for graph_value. Free the schedule whether or not this succeeds. */
Status schedule_build(const Graph *graph, const size_t *values, size_t value_count,
                      const ScheduleTarget *target, Schedule *schedule);
void schedule_free(Schedule *schedule);

/* A line for each step and each temporary. `values` are those that it was built for. */
void schedule_describe(const Schedule *schedule, const size_t *values, Text *lines);

/* Never 0, and the higher the earlier the node is. */
int32_t schedule_fault_code(NodeId id, Fault fault);
/* Sets the error that a program has reported, and returns its status. */
Status schedule_report_fault(const Schedule *schedule, int64_t code);

bool schedule_output_is_fortran(const Schedule *schedule, size_t array);
/* Whether each element of the input is last read by the one run of one program that then stores the
 * same element of the output. Both are numbers of arrays. */
bool schedule_may_overwrite(const Schedule *schedule, size_t output, size_t input);

static inline size_t schedule_first_temporary(const Schedule *schedule)
{
    return schedule->input_count + schedule->output_count;
}

static inline size_t schedule_array_count(const Schedule *schedule)
{
    return schedule_first_temporary(schedule) + schedule->temporaries.count;
}

static inline size_t stage_parameter_count(const Stage *stage)
{
    return stage->parameters.count + (stage->edges.count ? stage->edges.count + 3 : 0);
}

/* Fails if a histogram's range turns out to be wrong. */
Status stage_fill_parameters(const Stage *stage, const uint64_t *scalars, uint64_t *parameters);

#endif
