/* Where a run's finished matrices go: the round's summary and, if there is an output folder,
 * results.csv and the journal. A matrix is journalled at once, which is enough to outlive the
 * process; about once a second its files are synced and the journal says that too. */
#ifndef OFFLOAD_ROUNDS_RESULT_LOG_H
#define OFFLOAD_ROUNDS_RESULT_LOG_H

#include "io/output_folder.h"
#include "rounds/history.h"
#include "rounds/outputs.h"
#include "rounds/rounds.h"

#include <pthread.h>

typedef struct {
    Rounds *rounds;
    OutputFolder *folder; /* or NULL */
    Poll poll;            /* for the waits of a sync */
    bool defers_sync;     /* the caller syncs the folder later, with many others */
    /* Held while the log changes, so that another thread can end it. */
    pthread_mutex_t *lock;

    History history; /* what earlier runs finished, and is still good */
    Journal journal;
    /* This run has a record, with a number of its own, for each device that it has used. */
    LIST(RunRecord) parts;
    int64_t run;          /* the number for the device in use */
    MatrixId next_row;    /* no matrix before it is missing from the table */
    LIST(Finished) ahead; /* journalled before their turn in the table; some may have had it */
    bool ended;

    Text unsynced_files; /* names, each ended by a NUL */
    size_t frame_files;  /* how many of them a live stream has noted */
    bool has_unsynced, sync_failed;
    double synced_at;
} ResultLog;

/* It has no folder until rounds_ready_folder. */
ResultLog result_log_create(Rounds *rounds, pthread_mutex_t *lock, Poll poll);
void result_log_free(ResultLog *result_log);

/* Journals that a device takes part in this run, and gives it the next number. */
Status result_log_add_part(ResultLog *result_log, RunRecord part);
/* Computes later matrices on another device, and journals them as its own. */
Status result_log_use_device(ResultLog *result_log, Executor *executor, const KeptDevice *device);
/* Whether earlier runs left some of the round to do. `device` gets the one that gave its last
 * finished matrix, or NULL. */
Status result_log_find_round(const ResultLog *result_log, uint64_t round, bool *unfinished,
                             const KeptDevice **device);

/* Takes the next matrix. `record` is NULL if the journal has it already, or cannot use it. */
Status result_log_add(ResultLog *result_log, const MatrixReport *report,
                      const MatrixRecord *record);
/* Journals matrices that a member of a team finished, whatever their turn; result_log_add comes
 * later. `member` has no number until its first. */
Status result_log_take_ahead(ResultLog *result_log, RunRecord *member, MatrixRecord *records,
                             size_t count);
/* Journals what has been added. Call it before telling anyone of those matrices. */
Status result_log_write(ResultLog *result_log);
/* Notes a matrix's saved files for the next sync. */
void result_log_note_files(ResultLog *result_log, const MatrixRecord *record);
/* The same for a live frame's. They wait until the end, so that no frame waits for the disk. */
void result_log_note_frame(ResultLog *result_log, MatrixId id);
Status result_log_sync_if_due(ResultLog *result_log);
Status result_log_summarise(ResultLog *result_log, RoundReport *report);

/* Whether a finished matrix goes in the journal. A result file lies outside the folder, so a
 * resumed run makes it again. */
bool result_log_journals_matrices(const ResultLog *result_log);

/* Writes results.csv with all that is finished, and refuses more. The caller holds the lock, and
 * may be any thread. */
Status result_log_end(ResultLog *result_log);
/* Ends the log after a run that gave `outcome`, and syncs. The first failure is kept. */
Status result_log_finish(ResultLog *result_log, Status outcome);

/* Reports a matrix from its record: one that an earlier run, or a member of a team, finished. Set
 * the reader's journal, and zero the rest. */
typedef struct {
    JournalReader reader;
    MatrixRecord record;
    MatrixReport report;
    LIST(ReportedValue) values;
    LIST(Mapping) mappings;
    MatchedFiles files;
    Text path;
} Replay;

/* Fills in `record` and `report` for the history's finished matrix `index`. They last until the
 * next call. Array results are mapped from `folder`, or left out if that is NULL. */
Status replay_load(Replay *replay, const History *history, size_t index, const Inputs *inputs,
                   const OutputFolder *folder);
/* Fills in only `report`, which borrows from `record`. With no `folder`, array results lie one
 * after another at `*carried`, which moves past them; if that is NULL too, they are left out. */
Status replay_describe(Replay *replay, const MatrixRecord *record, const Inputs *inputs,
                       const OutputFolder *folder, const char **carried);
void replay_free(Replay *replay);

#endif
