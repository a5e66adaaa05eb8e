/* The insides of an executor and its computations. */
#ifndef OFFLOAD_RUNTIME_RUN_H
#define OFFLOAD_RUNTIME_RUN_H

#include "runtime/gather.h"
#include "runtime/product.h"
#include "runtime/ring.h"
#include "runtime/routine.h"
#include "runtime/shared_layout.h"
#include "runtime/split.h"

typedef struct {
    uint64_t hash;
    Module *module;
} Compiled;

struct Executor {
    Device *device;
    Pool *pool;
    ExecutorOptions options; /* with the budgets filled in */
    Heap heap;
    Ring ring;
    Block shared, fetched; /* what shared_layout.h describes, and the staging for its start */
    bool flags_are_clear;
    size_t kept_count;
    LIST(Tensor) arrays; /* of a run whose arrays may lie in the heap */
    Module *rounders[PRECISION_COUNT];
    Gather gather;
    LIST(Compiled) modules;
    /* Holds a run's temporaries, and then the merge trees or the panels of the step in hand. */
    Block workspace;
    int spill_fd;                /* of a run, for temporaries over the budget; or -1 */
    const Computation *last_run; /* whose inputs may be resident */
};

/* How a port's elements get to the kernel, or back. */
typedef enum {
    ACCESS_STAGED, /* through the slot's buffers */
    ACCESS_BORROWED,
    ACCESS_MAPPED, /* staged after all, for chunks that are small or not in one piece */
    ACCESS_GENERATED,
    ACCESS_COPIED, /* between the heap and the slot, by the device */
    ACCESS_NONE,   /* the array does not lie as the schedule was told, so no strides describe it */
} Access;

typedef struct {
    View view;
    Access access;
} BoundPort;

typedef struct Subtrees Subtrees;

/* A pass, and how this run takes it. An item is one chunk of one matrix. */
typedef struct {
    const Pass *pass; /* the schedule's, or for one run `in_rows` */
    Pass in_rows;     /* a flat pass cut into rows, once that has been needed */
    Merger *mergers;
    bool *stays; /* for each port: it is worth keeping on the device for a later pass or run */
    size_t operand_count, parameter_count; /* of an item, over all stages */
    uint64_t cost;                         /* instructions for each element */
    BoundPort *bound;                      /* for each matrix, each port */

    size_t preloaded_inputs; /* the schedule's input count if the run preloads them; otherwise 0 */
    uint64_t chunk_tiles, items_per_slot;
    uint64_t fills;     /* of a slot, among which the items are divided evenly */
    Subtrees *subtrees; /* for each merger; NULL unless the matrix is split */
    TileRange tiles;    /* which this part then has */
    Chunking chunking;
    uint64_t chunks;                    /* of a matrix, or of those tiles */
    uint64_t output_bytes, input_bytes; /* of a full item in the slot's buffer */
    uint64_t partial_bytes;             /* among its outputs */
} StreamedPass;

typedef struct DirectRun DirectRun;

struct Computation {
    Executor *executor;
    Schedule schedule;
    const Module *module;
    StreamedPass *streamed_passes;
    StreamedProduct *streamed_products;
    StreamedRoutine *streamed_routines;
    size_t batch_limit, salvaged;
    uint64_t stored_bytes, argument_bytes; /* of one matrix: TEMPORARY_STORED, and the caller's */
    uint64_t temporary_bytes, merge_bytes; /* of the workspace */
    uint64_t least_merge_bytes;            /* were every merger to spill that may */
    uint64_t tile_bytes;                   /* the largest streamed_tile_bytes */
    Budgets least_room;                    /* for the ring: that, or a product's smallest panels */
    uint64_t table_bytes;                  /* the most that the kernels of a pass look up in */
    uint64_t lookup_bytes;                 /* at the start of the workspace, for look_up_cells */
    uint64_t least_cache_bytes;            /* 0 if no input is stored in chunks */
    DirectRun *direct;                     /* or NULL */
    bool tried_direct, spills_merges;
    SharedLayout shared;

    size_t *values;      /* of the graph, one for each output */
    uint64_t overflowed; /* a bit for each matrix of the last run; see watch.c */
    /* What those are computed with, made when it is first needed. */
    Graph *scaled_graph;
    Computation *scaled;
    bool is_scaled;

    /* Sized for the largest batch, so that a run allocates nothing. */
    Tensor *temporaries;
    Block *rooms; /* for each temporary; see Temporary.room */
    Launch *launches;
    Operand *operands, *port_operands;
    uint64_t *parameters;
    uint64_t *scalar_inputs, *scalar_values, *scalar_outputs;

    /* Of the slot that is being submitted, where the device merges. */
    TileOffset merge_origin;
    LIST(MergeTask) merge_tasks;
    LIST(Instruction) scalar_tasks;
};

/* Of a run that has inputs in chunks. */
typedef struct {
    Block room;
    struct ChunkCache *chunks;
    Binding *batch; /* the caller's, with these copies of its inputs */
    Tensor *inputs;
} RunCache;

struct Run {
    Computation *computation;
    const Binding *batch;
    size_t count;
    RunCounters *counters;
    /* If any array may lie in the heap: the caller's batch. One matrix is then `placed`. */
    const Binding *given;
    Binding placed;
    const Tensor *temporaries; /* or NULL for the computation's */
    bool in_main;              /* some arrays do lie there */
    bool has_passage;          /* pinned for its temporaries */
    uint64_t row_tile_bytes;   /* the largest streamed_tile_bytes of a pass that is `in_rows` */
    Budgets product_room;      /* for the ring, outside the main buffer */
    int slots;
    bool maps_files, is_split;
    /* Resident inputs all fit the device. They go there through PRELOAD_BYTES at the end of a
     * slot's host buffer, so chunks can be far larger than that buffer, and a later run is few
     * launches. */
    bool preloads;
    double elements, elements_done; /* over all steps */
    uint64_t items_done;            /* of the pass in hand */
    bool device_failed;             /* rather than the host */

    RunCache cache;

    bool merges_on_device; /* see device_merge.h */
    Budgets shared_bytes;
    int shared_writer; /* the queue that may still be writing the shared buffer, or NO_QUEUE */
    size_t passes_delivered;
    bool has_fault; /* the device has flagged one */
    /* In element-instructions: of the largest chunk, and of the passes that have been left running.
     */
    uint64_t chunk_work, running_work;
};

#define NO_QUEUE (-1)
#define PRELOAD_BYTES (8 * MIB)

/* One of the schedule's arrays. */
static inline const Tensor *run_array(const Run *run, size_t matrix, size_t index)
{
    const Schedule *schedule = &run->computation->schedule;
    if (index < schedule->input_count)
        return &run->batch[matrix].inputs[index];
    if (index < schedule_first_temporary(schedule))
        return &run->batch[matrix].outputs[index - schedule->input_count];
    const Tensor *temporaries = run->temporaries ? run->temporaries : run->computation->temporaries;
    return &temporaries[matrix * schedule->temporaries.count + index -
                        schedule_first_temporary(schedule)];
}

static inline uint64_t run_tile_bytes(const Run *run)
{
    return max_u64(run->computation->tile_bytes, run->row_tile_bytes);
}

/* Where the device merges. */
static inline const SharedPass *run_shared_pass(const Run *run, const StreamedPass *streamed)
{
    return &run->computation->shared.passes[streamed - run->computation->streamed_passes];
}

Status run_read_source(const Run *run, size_t matrix, const ScalarSource *source, size_t part,
                       uint64_t *bits);
/* Leaves the results in the computation's scalar_outputs. */
Status run_scalars(const Run *run, size_t matrix, const ScalarProgram *scalars);

/* For the same outputs of a graph with scaled sums. No budget is too small for it. */
Status computation_create_like(const Computation *first, const Graph *graph, Computation **scaled);
/* computation_run, less the second run of matrices that overflow. */
Status computation_run_once(Computation *computation, const Binding *batch, size_t count,
                            RunCounters *counters);

/* Whether a run of so many matrices puts what its steps store in the heap, for that alone. */
bool computation_stores_on_device(const Computation *computation, size_t matrices);

/* The steps of a run, in order. */
Status run_place_arrays(Run *run);
Status run_prepare(Run *run);
void run_place_mergers(const Run *run, const StreamedPass *streamed);
Status run_pass(Run *run, const StreamedPass *streamed);
Status run_write_scalars(const Run *run, size_t matrix);
/* After the device has failed in the last pass: collects the work before the failure, and gives the
 * number of matrices that it completes. */
size_t run_salvage(Run *run, const StreamedPass *streamed);
/* After a failure: takes the buffers back from the device, and keeps the first error. */
void run_abandon(const Run *run);
/* Ends its pins, whether or not it has failed. */
void run_release(Run *run);
void run_unplace_arrays(Run *run);

/* Inputs that are stored in chunks. A cache is opened once the workspace is pinned, and each step
 * tells it what it will read. */
uint64_t chunked_inputs_least_bytes(const Schedule *schedule);
/* Adds to the refusal of a budget. */
void chunked_inputs_explain_least(const Schedule *schedule);
/* Two estimates: what one matrix unpacks, and the most that the cache holds, once the passes are
 * cut. */
double chunked_inputs_unpacked_bytes(const Computation *computation);
uint64_t run_foresee_cache(const Run *run);
Status run_open_cache(Run *run);
Status run_expect_pass(const Run *run, const StreamedPass *streamed);
Status run_expect_views(const Run *run, const ArrayView *views, size_t count);
void run_close_cache(Run *run);

/* Once the temporaries have their places: whether the run can replay recorded launches. */
bool direct_run_bind(const Run *run);
Status direct_run(Run *run);
void direct_run_destroy(DirectRun *direct);

/* Both take a port whose partial results can end a run with an error, or call for a second one, and
 * add to the computation's `overflowed`. */
Status watch_tile(const Run *run, size_t matrix, const Port *port, const void *partials,
                  uint64_t rows, uint64_t columns);
/* `at` is where the host finds the chunk's partial results. */
Status watch_chunk(const Run *run, size_t matrix, const Layout *layout, const Port *port,
                   const Operand *at, const Chunk *chunk);

/* Computes the matrices in `overflowed` again, with scaled sums. `split` may be NULL. */
Status rerun_overflowed(Computation *computation, const Binding *batch, const Split *split,
                        RunCounters *counters);

/* Tells the caller how much is done, and lets it stop the run. It takes a Run. */
Status run_poll(void *context);
/* Returns when the queue is idle. */
Status run_wait(Run *run, int queue);
/* For an array that a step cannot reach: an input of which no strides describe a view. */
Status run_refuse_order(const Run *run, size_t array);

/* One launch for each stage, on the computation's port_operands. */
void pass_make_launches(const Computation *computation, const Pass *pass, const Rectangle *area,
                        Launch *launches, Operand *operands, const uint64_t *parameters);
/* Those launches' parameters, from the computation's scalar_outputs. */
Status pass_fill_parameters(const Computation *computation, const Pass *pass, uint64_t *parameters);

/* For a port that is not a reduction. */
BoundPort streamed_bind_port(const Run *run, size_t matrix, const StreamedPass *streamed,
                             const Port *port);
/* The buffer space that one tile takes if nothing can be used in place. */
uint64_t streamed_tile_bytes(const StreamedPass *streamed, const Heap *heap);
/* About how many chunks one matrix has where the budgets are ample. */
uint64_t streamed_fewest_chunks(const StreamedPass *streamed, const Heap *heap);
/* Binds the ports, sizes the chunks for the budgets, and reserves the ring. */
Status run_cut_chunks(Run *run);

static inline uint64_t aligned_bytes(uint64_t bytes)
{
    return round_up(max_u64(bytes, 1), DEVICE_ALIGNMENT);
}

static inline bool port_reads_input(const Schedule *schedule, const Port *port)
{
    return !port_is_written(port) && port->array < schedule->input_count;
}

static inline bool port_is_preloaded(const StreamedPass *streamed, const Port *port)
{
    return !port_is_written(port) && port->type.role != ROLE_TABLE &&
           port->array < streamed->preloaded_inputs;
}

static inline bool schedule_stores(const Schedule *schedule, size_t array)
{
    const size_t first = schedule_first_temporary(schedule);
    return array >= first && schedule->temporaries.items[array - first].kind == TEMPORARY_STORED;
}

static inline bool pass_is_empty(const Pass *pass)
{
    return !pass->layout.rows || !pass->layout.columns;
}

#endif
