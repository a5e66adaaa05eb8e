/* A compute unit of device/rtl, with nothing but its timing. Only the model's own files include it.
 *
 * The front end and the dispatcher are straight code with clocks of their own. They queue work,
 * stamped with the cycle in which it can first be taken, and run the stages behind them only when
 * they must wait for those. The stages share the memory, so they go cycle by cycle, but pass over
 * cycles in which none has anything to do. */
#ifndef OFFLOAD_MODEL_TIMED_UNIT_H
#define OFFLOAD_MODEL_TIMED_UNIT_H

#include "model/cycles.h"
#include "model/figures.h"
#include "model/latencies.h"

typedef int64_t Cycle;

#define NEVER INT64_MAX

static inline Cycle latest(Cycle a, Cycle b)
{
    return a > b ? a : b;
}

/* A queue. `in` and `out` count all that ever entered and left. */
#define RING(Type, length)                                                                         \
    struct {                                                                                       \
        uint32_t in, out;                                                                          \
        Type items[length];                                                                        \
    }
#define RING_AT(ring, number) ((ring).items[(number) % COUNT_OF((ring).items)])
#define RING_HEAD(ring) RING_AT(ring, (ring).out)
#define RING_PUSH(ring, ...) (RING_AT(ring, (ring).in++) = (__VA_ARGS__))
#define RING_USED(ring) ((ring).in - (ring).out)
#define RING_IS_FULL(ring) (RING_USED(ring) == COUNT_OF((ring).items))

/* `count` runs of `beats`, in memory or in a Philox stream. Addresses are in bytes. */
typedef struct {
    uint64_t address, stride;
    uint32_t count, beats;
} RunSet;

/* Rows that pass between beats of memory and the lanes. A row takes `steps` cycles, of which each
 * beat but its last takes `pace`. */
typedef struct {
    uint32_t count, steps, pace;
    uint32_t done; /* steps of the first */
} Rows;

/* Moves on by a beat of memory, and returns the cycles that it takes. */
static inline uint32_t rows_take_beat(Rows *rows)
{
    const uint32_t left = rows->steps - rows->done;
    if (left > rows->pace) {
        rows->done += rows->pace;
        return rows->pace;
    }
    rows->done = 0;
    rows->count--;
    return left;
}

/* Rows that lie end to end make one run. */
static inline RunSet runs_over(uint64_t address, uint64_t stride, const Rows *rows)
{
    const uint32_t beats = (uint32_t)divide_up(rows->steps, rows->pace);
    if (stride == (uint64_t)beats * ENGINE_BEAT_BYTES && rows->count * beats <= LONGEST_RUN)
        return (RunSet){address, 0, 1, rows->count * beats};
    return (RunSet){address, stride, rows->count, beats};
}

/* When each beat in a buffer can leave it. */
typedef RING(Cycle, BUFFER_BEATS) Beats;

/* How far a ring of memory has been freed. The latest to free it may do so in a later cycle. */
typedef struct {
    uint64_t freed, freed_before;
    Cycle freed_at;
} Room;

static inline void room_free(Room *room, uint64_t end, Cycle cycle)
{
    *room = (Room){end, room->freed, cycle};
}

/* A launch, or a smaller one like it. Along each axis it has the first few tiles or steps, and the
 * last. */
enum { TILES_ACROSS, TILES_DOWN, STEPS, AXES };

typedef struct {
    const Beat *commands, *record;
    uint64_t whole[AXES], played[AXES];
} Excerpt;

static inline uint64_t excerpt_place(const Excerpt *excerpt, int axis, uint64_t number)
{
    return number + 1 == excerpt->played[axis] ? excerpt->whole[axis] - 1 : number;
}

static inline const Beat *product_table(const Beat *commands, const Beat *record)
{
    return commands + record->lane[LAUNCH_PRODUCT_AT];
}

/* memory.c */

typedef struct {
    RunSet runs;
    Cycle ready;
} QueuedRuns;

/* Cuts runs into bursts. */
typedef struct {
    RING(QueuedRuns, 2 * RUNS_QUEUED) sets;
    uint32_t done; /* beats of the first run */
    Cycle free_at;
} Splitter;

typedef struct {
    Splitter splitter;
    uint32_t asked; /* beats */
    Beats buffer;
} Reader;

enum { OPERAND_READER, FACTOR_READER, READERS };

typedef struct {
    Splitter splitter;
    uint32_t claimed; /* beats, by bursts */
    Beats buffer;     /* when each lets its burst be announced */
} Writer;

typedef struct {
    Cycle due; /* of its first beat; and once a write is over, of its response */
    uint32_t beats;
    Reader *reader;
} Burst;

/* As sim/rtl/axi_memory.cpp. */
typedef struct {
    double read_cycles, write_cycles; /* for a beat */
    Cycle read_latency, write_latency;
    RING(Burst, MEMORY_OUTSTANDING) reads, writes;
    double free_at;
    double busy_cycles;
    bool writes_have_turn;
    int asked_last;     /* which reader */
    Cycle confirmed_at; /* when the writer hears the latest response */
} Memory;

/* back_end.c */

/* The first takes a line in each cycle. The order is that of engine.svh, and it matters. */
typedef enum {
    TO_LANES,
    TO_TEST,
    TO_LANES_64,
    TO_TABLE,
    TO_WIDE,
    TO_DIVIDER,
    TO_DIVIDER_64,
    TO_BINS,
    TO_MEMORY,
} Destination;

typedef enum { AFTER_FIRST_LINE, AFTER_ALL_LINES } After;

typedef struct {
    Destination to;
    After after;
    uint32_t beats;
    bool is_dropped; /* it lies in a block that is skipped */
    bool scatters;   /* it stands for one pass for each element */
    bool frees_queue;
    uint32_t queue_end; /* the lines that it needs to have been filled; or 0 */
    Rows stored;        /* for TO_MEMORY */
    Cycle ready;
} Pass;

typedef enum { BY_READER, BY_GENERATOR, BY_ARRAY } Origin;

typedef struct {
    Origin origin;
    Rows rows;
    RunSet runs;        /* for the generator */
    uint32_t queue_end; /* 0 for a table */
    bool starts_array;
    Cycle ready;
} Unpacking;

typedef struct {
    uint32_t done; /* beats of the first run */
    Cycle counted_at;
    Beats taken; /* when the latest beats left the buffer */
} Generator;

typedef struct {
    RING(Unpacking, JOBS_QUEUED) jobs;
    Unpacking current;
    Cycle beat_at; /* when the generator has the next beat; 0 if that is yet to be worked out */
    Cycle free_at; /* after its latest step */
    uint32_t filled;
    Cycle filled_at;
} Unpacker;

typedef struct {
    RING(Pass, PASSES_QUEUED) passes;
    bool has_decided; /* when the first of them starts */
    Rows storing;
    Cycle started_at, free_at;
    Cycle first_lines_at, all_lines_at; /* when a pass that needs those may start */
    Destination last_writer;
    Room queue;
} Issue;

/* array.c */

typedef struct {
    uint64_t top, left, k;
    uint32_t rows, columns, depth;
    uint64_t ring_end;
    bool resumes, ends_tile;
    Cycle filled_at;
} Step;

typedef struct {
    Rows rows;
    Cycle ready;
    bool ends_step;
    Step step;
} Panel;

typedef struct {
    const Excerpt *excerpt;
    bool is_working, is_asking;
    uint64_t tiles, steps; /* that are behind the walker, and of this tile */
    Step step;
    uint32_t matrix; /* whose panel it asks for next */
    RING(Panel, 2 * RING_DEPTH / GEMM_TILE_STEP) panels;
    RING(Step, RING_DEPTH / GEMM_TILE_STEP) filled;
    Room ring;
    Cycle asks_at, fills_at, sweeps_at, drained_at;
    uint32_t sums_left; /* beats that the array holds */
    Beats sums;
} Tensor;

typedef struct {
    Cycle now, next;
    Cycle dispatcher_at; /* when it can take an order */
    uint32_t queue_end;

    Memory memory;
    Reader readers[READERS];
    Writer writer;
    Generator generator;
    Unpacker unpacker;
    Issue issue;
    Tensor array;
} TimedUnit;

/* For stages: whether that cycle has come. If not, the unit stops in it. */
static inline bool is_due(TimedUnit *unit, Cycle cycle)
{
    if (cycle > unit->now && cycle < unit->next)
        unit->next = cycle;
    return cycle <= unit->now;
}

/* For stages: something has changed, which others may be waiting for. */
static inline void wake(TimedUnit *unit)
{
    unit->next = unit->now + 1;
}

static inline bool take_due_beat(TimedUnit *unit, Beats *beats)
{
    const bool has_beat = RING_USED(*beats) && is_due(unit, RING_HEAD(*beats));
    beats->out += has_beat;
    return has_beat;
}

/* Whether a ring of that length can be filled up to `end`. The verdict is a register. */
static inline bool room_reaches(TimedUnit *unit, const Room *room, uint64_t end, uint32_t length)
{
    return end <= room->freed_before + length ||
           (end <= room->freed + length && is_due(unit, room->freed_at + 1));
}

void array_start(TimedUnit *unit, Cycle table_arrival);
void array_step(TimedUnit *unit);

void bus_start(TimedUnit *unit, const Design *design);
void bus_step(TimedUnit *unit);
void splitter_add(Splitter *splitter, RunSet runs, Cycle sent_at);
bool splitter_is_full(const Splitter *splitter);
bool writer_is_idle(const TimedUnit *unit);
/* Of a beat that the packer has in that cycle. */
void writer_add_beat(Writer *writer, Cycle cycle);

/* Runs the stages in the next cycle in which anything can happen. Each wait ends in a cycle that
 * woke the unit, so work that is queued after it is not passed over. */
void stages_step(TimedUnit *unit);
/* Runs them until all work is done, and returns the first cycle in which they are idle. */
Cycle stages_drain(TimedUnit *unit);
/* Runs them until the unpacker is, and returns the cycle in which its last beat comes out. */
Cycle stages_await_table(TimedUnit *unit);

/* dispatcher.c. Each takes the cycle in which its order is offered, and returns that in which it is
 * taken. */

typedef enum { LOAD_ROWS, LOAD_BROADCAST, LOAD_RANDOM, LOAD_SUMS, STORE_ROWS } TransferKind;

/* An operand, as one strip sees it. */
typedef struct {
    uint64_t address, row_stride;
    uint32_t element_bytes;
    bool pairs;
} Place;

typedef struct {
    TransferKind kind;
    Place place;
    const Place *indices; /* of the rows that it gathers, or NULL */
    bool has_descriptor, after_writes, scales, takes_both_parts;
    uint32_t rows, columns;
    uint32_t beats; /* of a register */
} Transfer;

Cycle dispatch_pass(TimedUnit *unit, Cycle offered, Pass pass);
Cycle dispatch_transfer(TimedUnit *unit, Cycle offered, const Transfer *transfer);
/* `pace` is the cycles that the unpacker takes over each beat. */
Cycle dispatch_fetch(TimedUnit *unit, Cycle offered, uint32_t beats, uint32_t pace);
Cycle dispatch_product_table(TimedUnit *unit, Cycle offered);
/* For a state that waits for the dispatcher, but has no order for it. */
Cycle dispatch_nothing(TimedUnit *unit, Cycle offered);
Cycle dispatch_completion(TimedUnit *unit, Cycle offered);

/* front_end.c */

/* Of the launch's first tile, which is the largest. */
uint64_t strips_in_tile(const Beat *record);
/* These play a launch from the cycle in which its record arrives, up to its last order. A product
 * is a program, and a copy has a tile across for each strip. */
void play_copy(TimedUnit *unit, Cycle arrival, const Excerpt *excerpt);
void play_program(TimedUnit *unit, Cycle arrival, const Excerpt *excerpt);

#endif
