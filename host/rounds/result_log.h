/* Where a run's finished matrices go: the round's summary and, if there is an output folder,
 * results.csv and the journal. A matrix is journalled at once, which is enough to outlive the
 * process; about once a second its files are synced and the journal says that too. */
#ifndef OFFLOAD_ROUNDS_RESULT_LOG_H
#define OFFLOAD_ROUNDS_RESULT_LOG_H

#include "rounds/outputs.h"
#include "rounds/rounds.h"

#include <pthread.h>

/* Set the members up to the lock, and those of the journal and the replay that they ask for. It has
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
Status result_log_summarise(ResultLog *result_log);

/* Whether a finished matrix goes in the journal. A result file lies outside the folder, so a
 * resumed run makes it again. */
bool result_log_journals_matrices(const ResultLog *result_log);

/* Writes results.csv with all that is finished, and refuses more. The caller holds the lock, and
 * may be any thread. */
Status result_log_end(ResultLog *result_log);
/* Ends the log after a run that gave `outcome`, and syncs. The first failure is kept. */
Status result_log_finish(ResultLog *result_log, Status outcome);

#endif
