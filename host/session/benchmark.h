/* A job as a comparison sees it: some sizes, and at each a sample that any device can take, from
 * inputs in host memory to results in host memory. */
#ifndef OFFLOAD_SESSION_BENCHMARK_H
#define OFFLOAD_SESSION_BENCHMARK_H

#include "measure/agreement.h"
#include "measure/ranking.h"
#include "session/workload.h"

typedef LIST(Tensor) TensorList;

/* The first member of each workload's own struct, which starts zeroed. */
typedef struct {
    /* Its workload is open, on a cpu that makes the inputs, judges the results, and is not timed.
     */
    JobRun *run;
    LIST(Size) sizes;
    /* Of the size that is loaded. Samples write `results`; the first device's become `reference`.
     */
    ArrayStore store;
    TensorList results, reference;
} Benchmark;

/* An `entry` is one device's preparation for the size that is loaded. It starts zeroed. */
struct BenchmarkKind {
    size_t size, entry_size;
    /* Checks the job, and adds its sizes. */
    Status (*begin)(Benchmark *benchmark);
    /* Holds the inputs in the empty store, and adds the results. */
    Status (*load)(Benchmark *benchmark, size_t size);
    /* Compiles and allocates, or refuses. The entry is released either way. */
    Status (*prepare)(Benchmark *benchmark, const offload_device *device, void *entry);
    Status (*sample)(Benchmark *benchmark, void *entry, RunCounters *counters);
    /* Follows an entry's first sample. The reference comes first, and has no error. */
    Status (*judge)(Benchmark *benchmark, void *entry, bool is_reference, Agreement *agreement);
    /* Of one sample, with its cycles. */
    Work (*work)(const Benchmark *benchmark, const void *entry);
    void (*release)(void *entry);
    /* Of the workload's own members. Or NULL. */
    void (*free)(Benchmark *benchmark);
};

/* The label is the shape, as in "512 x 512", unless one is given. */
Status benchmark_add_size(Benchmark *benchmark, Size size, const char *label);
Status benchmark_add_result(Benchmark *benchmark, DType dtype, const Shape *shape);

#endif
