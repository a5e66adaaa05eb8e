/* One run of a job: its options, devices, output folder, team and listener. */
#ifndef OFFLOAD_SESSION_JOB_RUN_H
#define OFFLOAD_SESSION_JOB_RUN_H

#include "core/latency.h"
#include "core/lock.h"
#include "job/sweep.h"
#include "session/cluster.h"
#include "session/resume.h"

typedef struct Chooser Chooser;
typedef struct JobRun JobRun;
typedef struct Members Members;
typedef struct Recording Recording;
typedef struct Workload Workload;

/* How another thread ends a run that is stuck. It holds the lock meanwhile. */
typedef struct {
    pthread_mutex_t lock;
    JobRun *run;          /* NULL while it has nothing to keep */
    Recording *recording; /* or NULL */
} Cancellation;

/* What the commands need to know of a job's settings. */
typedef struct {
    bool live;                /* it answers a stream, */
    bool only_live;           /* and has no other data */
    bool resumable;           /* given an output folder */
    bool shareable;           /* among the members of a team */
    const char *why_unshared; /* or NULL for the usual reason */
    bool places_each_part;    /* auto chooses for each part of its plan, and not once */
    const char *block;        /* the register block that it insists on, or NULL */
    Place block_place;
} JobTraits;

/* A command sets the members up to `poll` that it needs, and zeroes the rest. */
struct JobRun {
    const Job *job;
    offload_options options; /* the caller's, filled in from the job; it owns nothing */
    offload_listener *listener;
    void *context;
    Cancellation *cancellation;
    offload_cluster *cluster; /* NULL unless the job is being run, rather than studied */
    bool in_sweep;
    SweepPlace sweep;
    uint64_t runs_to_come; /* of its sweep, with their repetitions */
    bool defers_sync;      /* the sweep syncs its folder later */
    bool assumes_folder;   /* nothing is saved, so the job needs none */
    uint64_t data_memory;  /* for whole inputs and results, where that is not the device's budget */
    Poll poll;             /* in place of progress events with no figures */

    Job swept; /* which `job` points to, after job_run_take_combination */
    JobSettings settings;
    Text output_path; /* empty if there is no output folder */
    const Workload *workload;
    void *state; /* the workload's */
    JobTraits traits;

    LIST(offload_device *) devices; /* all that it has opened */
    offload_device *device;         /* the one in use */
    Chooser *chooser;               /* NULL unless the device is auto, which starts as the cpu */
    Text reason;                    /* why auto is on this one */
    OutputFolder *folder;           /* once it is open, if there is one */
    Fingerprint fingerprint;        /* likewise */
    bool started;
    Names notices; /* that have been sent */
    Text notice;   /* for NOTIFY */

    /* The workload sets these as it goes. */
    Status (*between_chunks)(void *context, double done);
    void *chunk_context;
    offload_totals totals;

    Team *team;            /* of a follower, from the start; of the leader, once it has others */
    bool shares;           /* it has opened its device as one of several members */
    int own_index;         /* among this process's members */
    Members *members;      /* of a leader that has started the others */
    int followers_at_work; /* on any rank, as far as that leader has heard */
    bool lends_device;     /* to another thread, which takes its notices */
};

static inline bool job_run_follows(const JobRun *run)
{
    return team_member(run->team) > 0;
}

/* Whether the job may ask for things to be saved. */
static inline bool job_run_may_save(const JobRun *run)
{
    return run->assumes_folder || run->output_path.length;
}

/* Replaces the run's job by one combination of its sweep. */
Status job_run_take_combination(JobRun *run, const Combination *combination);
/* Frees the workload's state, if it has one. job_run_close does that too. */
void job_run_close_workload(JobRun *run);
void job_run_close(JobRun *run);

/* A device, a list of them, or "auto". */
const char *job_run_devices_named(const JobRun *run);
/* Opens the device that the options or the job name; of several, this member's. */
Status job_run_open_device(JobRun *run);
/* Changes to the device with this id, and opens it if the run has not yet. The one that is left
 * frees its buffers, so that they share one budget. A failure changes nothing. */
Status job_run_use_device(JobRun *run, const char *id, offload_options options);
/* Refuses a device that lacks the job's block. */
Status job_run_check_block(const JobRun *run, const offload_device *device);

/* Creates and locks the output folder, if there is one. Nothing in it changes yet. */
Status job_run_open_folder(JobRun *run);
/* After the work: puts all of the run's folder on the disk, if it has one. */
Status job_run_sync_folder(JobRun *run);
/* Tells of users' files that were kept in `folder`, which may be NULL, after work that gave
 * `outcome`. The first failure is kept. */
Status job_run_tell_of_kept(JobRun *run, const OutputFolder *folder, Status outcome);
/* Gives a failure that concerns the folder the place of the setting that named it. */
Status job_run_blame_folder(const JobRun *run, Status status);
Status job_run_write_record(JobRun *run);

/* Records the job in the folder, and sends the start event. */
Status job_run_start(JobRun *run);
/* Fills in the event's device, if it has none. STATUS_STOPPED if the listener says so. */
Status job_run_send(JobRun *run, offload_event event);
/* Sends a notice, unless it is empty or the run has sent the same. */
Status job_run_notify(JobRun *run, const char *notice);
Status job_run_notify_text(JobRun *run, const Text *notice);
/* The same, with the arguments of printf. */
#define NOTIFY(run, ...)                                                                           \
    (text_clear(&(run)->notice), text_printf(&(run)->notice, __VA_ARGS__),                         \
     job_run_notify_text(run, &(run)->notice))
/* Sends the device's notice if it has a new one, then a progress event. `progress` may be NULL. */
Status job_run_progress(JobRun *run, const offload_progress *progress);
/* For work that has no figures of progress to give. */
Poll job_run_poll(JobRun *run);
/* For the totals of a live stream. */
void job_run_take_latencies(JobRun *run, const Latencies *latencies);
/* Waits for a follower's message: a notice to pass on, or an empty one to say that it is done. */
Status job_run_hear_follower(JobRun *run);

/* The work that was modelled, as offload_model describes it. */
typedef struct {
    int rank;
    const int64_t *shape;
    bool inference;
    uint64_t frames;
} ModelledWork;

/* Sends the cycle model's times, in an event like this one; or nothing if no work was modelled. */
Status job_run_send_model(JobRun *run, const Modelled *modelled, ModelledWork work,
                          offload_event event);

/* The lists in events are arrays of pointers. This replaces one by the addresses of `items`. */
typedef LIST(const void *) Pointers;
Status point_to_each(Pointers *pointers, const void *items, size_t count, size_t item_size);

#endif
