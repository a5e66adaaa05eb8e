/* A journal's records, and what they say about the runs that wrote it. Matrices may be recorded in
 * any order. */
#ifndef OFFLOAD_ROUNDS_HISTORY_H
#define OFFLOAD_ROUNDS_HISTORY_H

#include "io/durable.h"
#include "rounds/matrix_record.h"
#include "session/resume.h"

/* One device's part in one run. */
typedef struct {
    int64_t number;
    BootId boot;
    MatrixId last; /* the highest round, and the highest matrix, that it meant to reach */
    KeptDevice device;
    bool shared; /* it was one of a team, in this rank */
    int rank;
} RunRecord;

typedef struct {
    MatrixId id;
    uint64_t offset; /* of its record */
    bool withdrawn;
} Finished;

typedef struct {
    uint64_t checksum, offset; /* of its file, and of its record */
    double seconds;            /* that all runs have taken to get there; 0 if unknown */
} CheckpointRecord;

typedef LIST(Finished) FinishedList;

/* Consecutive lines of the journal, and the rounds that they are about. */
typedef struct {
    uint64_t first_offset, last_offset;
    uint32_t lowest_round, highest_round, records;
} JournalSpan;

/* A job with `carry` may have billions of rounds, so its matrices are read a page at a time. */
typedef struct {
    uint64_t rounds; /* in a page; 0 if the history is not paged */
    LIST(JournalSpan) spans;
    MatrixId first;        /* of the job */
    uint64_t matrices;     /* in a round */
    uint64_t next_round;   /* `finished` has none from here on */
    uint32_t *rounds_kept; /* for each matrix number: how many of its first rounds count */
} Paging;

#define NO_MORE_ROUNDS UINT64_MAX

/* Empty when zeroed. */
typedef struct {
    bool has_job;
    LIST(RunRecord) runs;
    int64_t highest_run;
    FinishedList finished; /* in order of round and matrix; if paged, those of one page */
    Paging paging;
    /* Whoever judges the records sets these, and a paged history's `rounds_kept`. */
    uint64_t finished_count; /* in all pages */
    Finished last;           /* of a paged history's */
    LIST(CheckpointRecord) checkpoints;
    uint64_t synced_to; /* the files of records before this offset are on the disk */
    uint64_t lost_to;   /* those of later records before this one failed to get there */
    uint64_t damaged;   /* records that could not be read */
} History;

/* Refuses a journal whose job has another fingerprint, and names the difference. */
Status history_read(History *history, const Journal *journal, const Fingerprint *fingerprint);
void history_free(History *history);
/* Puts the list in order. The last record about a matrix is the one that counts. */
void finished_keep_latest(FinishedList *list);
void finished_free(FinishedList *list);

/* Before history_read, which then leaves `finished` empty. */
void history_use_pages(History *history, MatrixId first, uint64_t matrices);
/* Fills `page` with the last record about each matrix, withdrawals included, for some rounds from
 * `*round` on. Moves that to the next round that has a record, or to NO_MORE_ROUNDS. */
Status history_read_page(const History *history, const Journal *journal, uint64_t *round,
                         FinishedList *page);
/* The same with only the matrices that count, for any history. Any thread may call it. */
Status history_copy_page(const History *history, const Journal *journal, uint64_t *round,
                         FinishedList *page);
/* Gives `finished` the round's matrices. Rounds must come in order. */
Status history_turn_to(History *history, const Journal *journal, uint64_t round);

/* NULL if that run's record was lost. */
const RunRecord *history_run(const History *history, int64_t number);
/* The last record that names this checkpoint. Its offset is 0 if there is none. */
CheckpointRecord history_find_checkpoint(const History *history, uint64_t checksum);
/* The index of the first finished matrix that does not come before `id`. */
size_t history_search(const History *history, MatrixId id);
/* How many of the round's matrices are finished. */
uint64_t history_count_in_round(const History *history, uint64_t round);
/* How many matrices in a row are unfinished, from `id` up to the one numbered `end`. If that is
 * none, `*index` is that of `id`. */
uint64_t history_gap(const History *history, MatrixId id, uint64_t end, size_t *index);

/* Reads finished matrices back. Set the reader's journal, and zero the rest. */
typedef struct {
    JournalReader reader;
    MatrixRecord record; /* the latest */
} Replay;

Status replay_load(Replay *replay, const Finished *finished);
void replay_free(Replay *replay);

/* The records that history_read understands, besides those of matrices. */
void history_put_job(Journal *journal, const Fingerprint *fingerprint);
void history_put_run(Journal *journal, const RunRecord *run);
/* Whether the files of the records so far have reached the disk, or are lost. */
void history_put_sync(Journal *journal, bool succeeded);
void history_put_withdrawal(Journal *journal, MatrixId id);
void history_put_checkpoint(Journal *journal, uint64_t checksum, double seconds);

#endif
