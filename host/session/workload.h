/* A kind of job. The commands know one only through this table; each function takes the state
 * that `read` filled. Those marked "or NULL" may be left out. */
#ifndef OFFLOAD_SESSION_WORKLOAD_H
#define OFFLOAD_SESSION_WORKLOAD_H

#include "measure/agreement.h"
#include "measure/cost.h"
#include "measure/ranking.h"
#include "session/job_run.h"

/* What a run has yet to do. */
typedef struct {
    /* For auto: the next piece, which goes to one device. Its name is empty if it is finished. */
    char name[32];              /* "the product", "round 3" */
    const KeptDevice *begun_on; /* by an earlier run; or NULL */
    Work work;                  /* unless the workload has called chooser_add_rounds */

    /* Where the device is a simulator: the whole job with its cycles, and how to shorten it. */
    Work simulated;
    double share_done;
    const char *remedy;
} WorkLeft;

/* A stretch of alike rounds or epochs, or one phase of a job. Its figures are those of one repeat.
 */
typedef struct {
    const char *name; /* as in offload_plan_part */
    uint64_t first, repeats, matrices;
    Shape shape;
    Work work;
    Needs needs;
    double disk_bytes;   /* that all its repeats leave */
    double files, syncs; /* that it makes, and its waits for the disk */
    double host_seconds; /* that no device shortens, and the model leaves out */

    Cost cost;
    double slowness; /* of the real thing against `cost`; 0 unless it was sampled */
    double seconds;
    bool chosen;
    offload_plan_part published;
} PlanPart;

/* What a job would take on one device, as its workload describes it. */
typedef struct {
    /* For the workload to read. */
    DeviceInfo info;
    Rates rates;
    double open_seconds;   /* that its `open` took */
    double sample_seconds; /* that it may spend on timing real work; 0 for none */

    /* For it to fill in. */
    LIST(PlanPart) parts;
    Text *steps; /* NULL unless its schedule is asked for: whole lines, in which a heading ends in a
                    colon */
    bool compiles; /* the job needs kernels made for it */

    offload_device *handle; /* NULL if it did not open */
    GemmForms forms;
    Text steps_text;
    bool chosen;   /* for some of the job */
    Error refusal; /* its status is STATUS_OK if there is none */
} DevicePlan;

static inline Status plan_add_part(DevicePlan *plan, const PlanPart *part)
{
    return LIST_ADD(plan->parts, *part);
}

/* Whether to time work that the model gives so long. Shorter work is left to the model. */
static inline bool plan_should_sample(const DevicePlan *plan, double modelled_seconds)
{
    return plan->sample_seconds > 0 && modelled_seconds >= 0.02;
}

typedef LIST(Tensor) TensorList;

/* A job as a comparison sees it: some sizes, and at each a sample that any device can take, from
 * inputs in host memory to results in host memory. It is the first member of each workload's own
 * struct, which starts zeroed. */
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
typedef struct {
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
} BenchmarkKind;

/* The label is the shape, as in "512 x 512", unless one is given. */
Status benchmark_add_size(Benchmark *benchmark, Size size, const char *label);
Status benchmark_add_result(Benchmark *benchmark, DType dtype, const Shape *shape);

struct Workload {
    const char *name; /* of its group in a job file */
    size_t state_size;
    bool repeats_itself; /* for --runs and --warmup, so that a sweep does not */

    /* Reads the settings into a zeroed state, and sets the run's traits. It opens nothing. */
    Status (*read)(void *state, JobRun *run);
    /* Opens the data that is the same for every device, once the run has one. Or NULL. */
    Status (*open)(void *state);
    /* Follows `read`, whatever has failed. */
    void (*close)(void *state);

    /* The steps of a run, in order. */

    /* Finds whatever the run's device would refuse, before the output folder is touched. */
    Status (*check)(void *state);
    /* Gives the followers what the check found. With NULL here, they start before the check. */
    Status (*set_up_team)(void *state);
    /* These two are for a run that has a folder. The second readies it, and with --resume takes
     * what an earlier run with the same fingerprint has finished. */
    void (*fingerprint)(void *state, Fingerprint *fingerprint);
    Status (*ready_folder)(void *state);
    Status (*work)(void *state, WorkLeft *left);
    /* Prepares for the run's device, which auto has changed. It may refuse. */
    Status (*change_device)(void *state);
    /* Does the work after the start event, and sends its own. */
    Status (*run)(void *state);
    /* Follows `ready_folder`, however the steps between have ended. Or NULL. */
    Status (*finish)(void *state, Status outcome);

    /* A follower's steps after `open`. NULL if no job is shareable. */
    Status (*follow)(void *state);
    /* Keeps what is finished, on another thread, with the Cancellation's lock held. Or NULL. */
    void (*abandon)(void *state);

    /* Adds the job's parts, and its steps, on the run's device, which is dry unless it is the cpu.
     */
    Status (*plan)(void *state, DevicePlan *plan);
    const BenchmarkKind *benchmark;
    /* Adds the programs that it would run with these tiles. NULL if it has only stock kernels. */
    Status (*programs)(void *state, TileLimits tiles, ProgramSet *set);
};

/* --device auto: moves a run to the device that is predicted to be fastest, and says why. With any
 * other device, the run has no chooser and these do nothing. */

/* Gives the run its chooser. */
Status chooser_create(JobRun *run);
/* Takes NULL. */
void chooser_free(Chooser *chooser);
/* For a job of several pieces: adds them in order, before the first is placed. */
Status chooser_add_rounds(Chooser *chooser, const Work *each, uint64_t rounds);
/* Chooses for the next piece, and has the workload change its device if need be. */
Status chooser_place(Chooser *chooser, const WorkLeft *next);
/* After the chosen device failed to prepare, gives it up for the cpu. Returns `failure` where there
 * is nothing to fall back to. */
Status chooser_fall_back(Chooser *chooser, Status failure);
/* Follows each piece, placed or not. `seconds` is what all of it took, or 0 if that is unknown. */
Status chooser_end_round(Chooser *chooser, double seconds);

#endif
