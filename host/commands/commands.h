/* What the public calls on jobs do: one driver for each, which serves every workload. */
#ifndef OFFLOAD_COMMANDS_COMMANDS_H
#define OFFLOAD_COMMANDS_COMMANDS_H

#include "session/workload.h"

typedef Status Command(JobRun *run);
Command command_run, command_compare, command_plan, command_tune;

/* Does a command in a new run, and ends with a done or an error event. To tune, `job` may be NULL,
 * and then `cancellation` too. `options` may always be. */
Status command_perform(Command *command, const Job *job, Cancellation *cancellation,
                       const offload_options *options, offload_listener *listener, void *context);
/* Appends the kernel source of a job's programs. */
Status command_emit(const Job *job, const char *target, Text *source);
/* Ends a run from another thread, and keeps what it has finished. */
void command_abandon(Cancellation *cancellation);

/* Reads the settings that all jobs have, finds the workload, and fills in the options. */
Status read_shared_settings(JobRun *run);
/* The same, if it has not been done, and has the workload read its own. */
Status read_job(JobRun *run);
/* A bit for each setting of a sweep that the options replace. */
unsigned sweep_pinned_by(const offload_options *given);
/* Leaves out those settings. Call sweep_free either way. */
Status read_sweep(const Job *job, unsigned pinned, Sweep *sweep);

/* Reads and runs a job that has no sweep; or one that has. */
Status run_job(JobRun *run);
Status run_sweep(JobRun *run);

/* For the leader of work that is shared. If there are other members, it sets `team`, and each of
 * them calls run_job on a run of its own: with the same job and output_path, its own device, no
 * folder, and a listener that passes on only notices. A member's failure becomes the team's. */
Status members_start(JobRun *run);
/* Once the leader's work has ended, whether or not it started anyone: waits for the followers, and
 * gives the team's first failure. */
Status members_finish(JobRun *run, Status outcome);
/* On a rank that follows: does its part of whatever the leader shares, until the job is over. */
Status members_follow(JobRun *run);

/* The devices that `names` lists between commas, of which only the ids are certain until they are
 * opened. For NULL and "auto": all that are listed here, available or not, under one id each. */
Status devices_named(const char *names, bool no_emulation, DeviceList *devices);

static inline bool names_all_devices(const char *names)
{
    return !names || strcmp(names, "auto") == 0;
}

/* Reads a job that has no sweep, and gives the products that it makes on the cpu. */
Status find_job_products(JobRun *run, GemmForms *forms);

/* Opens the files that the options "trace" and "report" ask for, puts the calling thread in the
 * trace, and takes the place of the run's listener. With neither option it does nothing, and leaves
 * NULL, which the functions below take. Call recording_free whether or not it succeeds. */
Status recording_start(JobRun *run, bool compares, Recording **recording);
/* Completes the files of a run whose work has ended with `outcome`. Returns that, with its error;
 * or, if it is STATUS_OK, whether they were written. */
Status recording_finish(Recording *recording, Status outcome);
/* Completes them from another thread, with the lock of the job's Cancellation held. */
void recording_abandon(Recording *recording);
/* After the run's device is closed. */
void recording_free(Recording *recording);

#endif
