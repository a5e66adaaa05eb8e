/* The rounds workload: one formula over every matrix of every round. */
#ifndef OFFLOAD_ROUNDS_JOB_H
#define OFFLOAD_ROUNDS_JOB_H

#include "rounds/state_file.h"
#include "rounds/team.h"
#include "session/workload.h"

extern const Workload rounds_workload;

/* The settings borrow from the job. Call rounds_settings_free whether or not this succeeds. */
Status read_rounds(const Job *job, const Setting *group, RoundsSettings *settings);
void rounds_settings_free(RoundsSettings *settings);

/* Where a run's finished matrices go: the round's summary and, if there is an output folder,
 * results.csv and the journal. A matrix is journalled at once, which is enough to outlive the
 * process; about once a second its files are synced and the journal says that too.
 *
 * Set the members up to the lock, and those of the journal and the replay that they ask for. It has
 * no folder until rounds_ready_folder. */
typedef struct {
    Rounds *rounds;
    OutputFolder *folder; /* or NULL */
    Poll poll;            /* for the waits of a sync */
    bool defers_sync;     /* the caller syncs the folder later, with many others */
    /* Held while the log changes, so that another thread can end it. */
    pthread_mutex_t *lock;

    History history; /* what earlier runs finished, and is still good */
    Journal journal;
    Replay replay; /* for the run's own thread */
    /* This run has a record, with a number of its own, for each device that it has used. */
    LIST(RunRecord) parts;
    int64_t run;          /* the number for the device in use */
    MatrixId next_row;    /* no matrix before it is missing from the table */
    LIST(Finished) ahead; /* journalled before their turn in the table; some may have had it */
    bool ended;

    Text unsynced_files; /* names, each ended by a NUL */
    size_t unsynced_count;
    bool has_unsynced, sync_failed;
    double synced_at;
} ResultLog;

void result_log_free(ResultLog *result_log);

/* Journals that a device takes part in this run, and gives it the next number. */
Status result_log_add_part(ResultLog *result_log, RunRecord part);
/* Journals later matrices as another device's. */
Status result_log_use_device(ResultLog *result_log, KeptDevice device);

/* Takes the next matrix. The journal has it already unless it `is_new`. */
Status result_log_add(ResultLog *result_log, MatrixRecord *record, bool is_new);
/* Journals matrices that a member of a team finished, whatever their turn; result_log_add comes
 * later. `member` has no number until its first. */
Status result_log_take_ahead(ResultLog *result_log, RunRecord *member, MatrixRecord *records,
                             size_t count);
/* Journals what has been added. Call it before telling anyone of those matrices. */
Status result_log_write(ResultLog *result_log);
/* Notes a matrix's saved files for the next sync. A live stream's wait until the end, so that no
 * frame waits for the disk. */
void result_log_note_files(ResultLog *result_log, const MatrixRecord *record);
Status result_log_sync_if_due(ResultLog *result_log);
/* Syncs all that has been added, which takes `*syncing_seconds`, and then makes the written file
 * the folder's checkpoint, of `run_seconds` of work. */
Status result_log_commit_checkpoint(ResultLog *result_log, PendingFile *file, double run_seconds,
                                    double *syncing_seconds);
Status result_log_summarise(ResultLog *result_log);

/* Whether a finished matrix goes in the journal. A result file lies outside the folder, so a
 * resumed run makes it again. */
bool result_log_journals_matrices(const ResultLog *result_log);

/* Writes results.csv with all that is finished, and refuses more. The caller holds the lock, and
 * may be any thread. */
Status result_log_end(ResultLog *result_log);
/* Ends the log after a run that gave `outcome`, and syncs. The first failure is kept. */
Status result_log_finish(ResultLog *result_log, Status outcome);

struct RoundsJob {
    JobRun *run;
    RoundsSettings settings;

    /* Of a run. */
    Rounds rounds;
    Forecast forecast;
    ResultLog result_log;
    Text resume_notice;
    Carrier carrier;         /* empty without `carry` */
    StateFile checkpoint;    /* until the carrier has its values */
    bool is_past_checkpoint; /* it has computed something since the last */
    double checkpoint_due_at;
    double began_at; /* when the job would have, had this run done it all */
    RoundsTeam team; /* has a worker if there is one to lead or to follow */
    double cycles;   /* all of the job's, where the device is simulated */

    /* The round in hand, as far as its matrices have been reported. */
    offload_round round;
    Shape shape;                  /* of its largest input */
    int passes;                   /* the most that a matrix took */
    const RunRecord *earlier_run; /* of the last that was resumed, if the journal still has it */

    /* For auto. */
    AlikeMatrices counting; /* the rounds that the check has come to, and the work of one */
    Work counted;
    bool fell_back; /* in this round */

    /* For events, and kept so that sending one does not allocate. */
    LIST(offload_value) values;
    Pointers pointers;
};

/* Call it before any long wait, and after computing. It takes a RoundsJob. */
Status rounds_poll(void *context);
/* Each round is a piece of its own for auto. */
Status rounds_describe_round(RoundsJob *job, uint64_t round, WorkLeft *left);
/* Counts a matrix in its round, and sends it. `result` says only who computed it. */
Status rounds_send_matrix(RoundsJob *job, const MatrixRecord *record, offload_result result);
/* Reports again the history's finished matrix `index`. */
Status rounds_repeat_matrix(RoundsJob *job, size_t index);
/* Sends the round in hand, and clears it and `spent`. */
Status rounds_end_round(RoundsJob *job, Spent *spent);

/* Once its values are loaded, or if there was none. It sets the time of the next. */
void rounds_close_checkpoint(RoundsJob *job);
/* For a job with `carry`, after each round's matrices. */
Status rounds_checkpoint_if_due(RoundsJob *job, uint64_t round, RunCounters *counters);

/* The four loops that compute a checked job. The first goes through the rounds in order, and
 * reports again what the history has. */
Status rounds_run(RoundsJob *job);
/* The same for a job with `carry`. */
Status rounds_run_carried(RoundsJob *job);
/* The same, where this thread only assigns, logs and reports. A failure ends the team. */
Status rounds_run_on_team(RoundsJob *job);
/* Answers each frame on stdin before it waits for the next, until the input ends. */
Status rounds_run_live(RoundsJob *job);

/* Readies the folder, the journal and the table. When resuming, the history then has what need not
 * be computed again, and the forecast counts it as done. A refusal (another job, a changed input, a
 * file in the way, no disk space) leaves the folder as it was. */
Status rounds_ready_folder(void *state);

Status rounds_plan(void *state, DevicePlan *device);
/* It reads the headers of input files, and nothing from stdin. */
Status rounds_programs(void *state, TileLimits tiles, ProgramSet *set);
extern const BenchmarkKind rounds_benchmark;

#endif
