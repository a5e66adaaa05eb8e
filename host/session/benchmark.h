/* A workload as a comparison sees it: some sizes, and at each a sample that any device can take,
 * from inputs in host memory to results in host memory. */
#ifndef OFFLOAD_SESSION_BENCHMARK_H
#define OFFLOAD_SESSION_BENCHMARK_H

#include "core/place.h"
#include "measure/agreement.h"
#include "measure/ranking.h"
#include "measure/work.h"

/* An open device. */
typedef struct {
    Device *device;
    Pool *pool;
    Executor *executor;
} Station;

/* What makes the inputs and judges the results; it is never timed. */
typedef struct {
    Station station; /* a cpu */
    uint64_t memory; /* for one size's inputs and results */
    Poll poll;
} Referee;

typedef struct Benchmark Benchmark;

/* An `entry` is one device's preparation for the size that is loaded. */
typedef struct {
    Status (*load)(Benchmark *benchmark, size_t size);
    /* Compiles and allocates, or refuses. Release the entry either way, unless it is NULL. */
    Status (*prepare)(Benchmark *benchmark, const Station *station, void **entry);
    /* Precedes an entry's first sample; see array_spoil. */
    Status (*spoil)(Benchmark *benchmark);
    Status (*sample)(Benchmark *benchmark, void *entry, RunCounters *counters);
    /* Follows an entry's first sample. The reference comes first, and has no error. */
    Status (*judge)(Benchmark *benchmark, void *entry, bool is_reference, Agreement *agreement);
    /* Of one sample, with its cycles. */
    Work (*work)(const Benchmark *benchmark, const void *entry);
    void (*release)(void *entry);
    /* Of all but the Benchmark itself. */
    void (*free)(Benchmark *benchmark);
} BenchmarkKind;

/* The first member of each workload's own state. */
struct Benchmark {
    const BenchmarkKind *kind;
    Referee referee;
    LIST(Size) sizes;
    bool spilled; /* the size that is loaded exceeds the memory, and lies partly in files */
};

/* Takes NULL. */
void benchmark_free(Benchmark *benchmark);

/* For the workloads: `bytes` of zeroed state. */
Status benchmark_create(const BenchmarkKind *kind, size_t bytes, const Referee *referee,
                        Benchmark **benchmark);
/* The label is the shape, as in "512 x 512", unless one is given. */
Status benchmark_add_size(Benchmark *benchmark, Size size, const char *label);
/* Refuses a register block that the device lacks. `block` may be NULL. */
Status station_check_block(const Station *station, const char *block, const Place *place);

#endif
