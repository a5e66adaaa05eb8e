/* A kind of job. The commands know one only through this table; each function takes the state
 * that `read` filled. Those marked "or NULL" may be left out. */
#ifndef OFFLOAD_SESSION_WORKLOAD_H
#define OFFLOAD_SESSION_WORKLOAD_H

#include "runtime/work.h"
#include "session/job_run.h"

typedef struct BenchmarkKind BenchmarkKind; /* see benchmark.h */
typedef struct DevicePlan DevicePlan;       /* see plan.h */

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

struct Workload {
    const char *name; /* of its group in a job file */
    size_t state_size;
    bool repeats_itself;   /* for --runs and --warmup, so that a sweep does not */
    bool places_each_part; /* auto chooses for each part of its plan, and not once */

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

#endif
