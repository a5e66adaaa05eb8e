/* One run of a job: what every workload needs around its own work. */
#ifndef OFFLOAD_SESSION_JOB_RUN_H
#define OFFLOAD_SESSION_JOB_RUN_H

#include "core/latency.h"
#include "io/output_folder.h"
#include "job/sweep.h"
#include "session/cluster.h"
#include "session/notices.h"

#include <pthread.h>

typedef struct Company Company;
typedef struct Recording Recording;

/* How another thread ends a run that is stuck. `end` is NULL while there is nothing to keep. */
typedef struct {
    pthread_mutex_t lock;
    void (*end)(void *context); /* called with the lock held */
    void *context;
    Recording *recording; /* or NULL */
} Rescue;

struct offload_job {
    Job job;
    Rescue rescue;
};

typedef struct {
    const Job *job;
    JobSettings settings;
    offload_options options; /* the caller's, filled in from the job; it owns nothing */
    Text output_path;        /* empty if there is no output folder */
    offload_listener *listener;
    void *context;
    Rescue *rescue;
    offload_cluster *cluster; /* NULL unless the job is being run, rather than studied */
    bool in_sweep;
    SweepPlace sweep;
    uint64_t runs_to_come; /* of its sweep, with their repetitions */
    bool defers_sync;      /* the sweep syncs its folder later */
    bool only_checks; /* its settings: it ends with STATUS_STOPPED instead of opening the device */

    /* The workload sets these as it goes. */
    Status (*between_chunks)(void *workload, double done);
    void *workload;
    offload_totals totals;

    LIST(offload_device *) devices; /* all that it has opened */
    offload_device *device;         /* the one in use, once job_run_open_device has succeeded */
    bool chooses;                   /* the device is auto, which starts as the cpu */
    Text reason;                    /* why auto is on this one */
    OutputFolder *folder;           /* once job_run_open_folder has, if there is one */
    bool started, takes_feed;
    /* Of a follower, from the start; of the leader, once job_run_summon has found others. */
    Team *team;
    bool shares;           /* it has opened its device as one of several members */
    int own_index;         /* among this process's members */
    Company *company;      /* of a leader that has summoned the others */
    int followers_at_work; /* on any rank, as far as that leader has heard */
    bool lends_device;     /* to another thread, which takes its notices */
    Notices notices;
} JobRun;

static inline bool job_run_follows(const JobRun *run)
{
    return team_member(run->team) > 0;
}

typedef Status JobWork(JobRun *run);
/* Does `work` in a new run, and ends with a done or an error event. `job` may be NULL. */
offload_status job_perform(const offload_job *job, const offload_options *options,
                           offload_listener *listener, void *context, JobWork *work);

/* Reads the shared settings, and fills in the options. Call job_run_close afterwards. */
Status job_run_read(JobRun *run);
/* The same, and runs the job's workload. */
Status job_run_workload(JobRun *run);
void job_run_close(JobRun *run);
/* For a job that has a sweep. */
Status run_sweep(JobRun *run);
/* A bit for each setting that the options replace. */
unsigned sweep_pinned_by(const offload_options *given);
/* Both leave out those settings. Call sweep_free either way. */
Status read_sweep_without(const Job *job, unsigned pinned, Sweep *sweep);
Status read_sweep(const Job *job, const offload_options *given, Sweep *sweep);
/* Times the job on several devices instead of running it. */
Status run_comparison(JobRun *run);
Status run_plan(JobRun *run);
Status run_tune(JobRun *run);

/* A workload reads its settings, opens the device, checks its work, starts, and does the work. */
Status run_rounds(JobRun *run);
Status run_gemm(JobRun *run);
Status run_mlp(JobRun *run);

/* For the totals of a live stream. */
void job_run_take_latencies(JobRun *run, const Latencies *latencies);

/* For the leader of work that can be shared, once it has passed its checks. If there are other
 * members, it sets `team`, and each of them calls the same workload function on a run of its own:
 * with the same job and output_path, its own device, no folder, and a listener that passes on only
 * notices. Whatever status a member's function returns becomes the team's. */
Status job_run_summon(JobRun *run);
/* Waits for a follower's letter: a notice to pass on, or an empty one to say that it is done. */
Status job_run_hear_follower(JobRun *run);

/* A device, a list of them, or "auto". */
const char *job_run_devices_named(const JobRun *run);
/* Opens the device that the options or the job name; of several, this member's, if the work is
 * `shareable`. */
Status job_run_open_device(JobRun *run, bool shareable);
/* Changes to the device with this id, and opens it if the run has not yet. The one that is left
 * frees its buffers, so that they share one budget. A failure changes nothing. */
Status job_run_use_device(JobRun *run, const char *id);
/* Keeps auto on the cpu, where the size of the work is not known. */
void job_run_stay_for_stream(JobRun *run);
/* Where a live input's frames come from; NULL for stdin. A stream whose job does not take its feed
 * fails in job_run_open_folder, before anything is written. */
const FrameFeed *job_run_take_feed(JobRun *run, bool live);
/* Creates and locks the output folder, if there is one. The workload then readies it. */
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
Status job_run_start(JobRun *run, offload_start start);

/* Fills in the event's device, if it has none. STATUS_STOPPED if the listener says so. */
Status job_run_send(JobRun *run, offload_event event);
Status job_run_notify(JobRun *run, const char *notice);
/* Sends the notice of an input's files, unless it is empty or has been sent. */
Status job_run_tell_of_input(JobRun *run, const Text *notice);
/* Unless it is among `notices`, to which it is added. */
Status notices_send_once(Notices *notices, JobRun *run, const char *notice);
/* Sends the device's notice if it has a new one, then a progress event. `progress` may be NULL. */
Status job_run_progress(JobRun *run, const offload_progress *progress);

#endif
