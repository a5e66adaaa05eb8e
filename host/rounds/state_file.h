/* The checkpoint: the file that holds the carried values of every matrix number, and how many
 * rounds each has done. It counts only if the journal names its checksum. docs/formats.md gives the
 * format. */
#ifndef OFFLOAD_ROUNDS_STATE_FILE_H
#define OFFLOAD_ROUNDS_STATE_FILE_H

#include "rounds/carrier.h"

#define STATE_FILE "offload-run.state"

enum { STATE_FILE_HEADING_BYTES = 16 };

/* Makes a new one, with only its heading. */
Status state_file_begin(OutputFolder *folder, PendingFile *file);
/* Writes the values of the matrices that have finished a round, and moves `*offset` past them. */
Status state_file_append(const Carrier *carrier, int fd, const char *path, uint64_t *offset,
                         RunCounters *counters);

/* An earlier run's. Set `fd` to -1, and zero the rest. */
typedef struct {
    int fd; /* -1 unless it counts */
    char *path;
    uint64_t size;
    uint64_t *ends;          /* for each matrix: where its values end, or 0 */
    CheckpointRecord record; /* that names it in the journal */
    bool is_doubtful; /* it is damaged or is another run's, or the journal's one is missing */
} StateFile;

/* Opens the folder's, if it has one that counts, and then sets the carrier's `rounds_done`. Refuses
 * one of a later format. Close it whether or not this succeeds. */
Status state_file_open(StateFile *checkpoint, const OutputFolder *folder, const History *history,
                       Carrier *carrier);
/* Where the values of the matrices from this one on start. It counts from 0. */
uint64_t state_file_offset(const StateFile *checkpoint, uint64_t matrix);
/* Fills the states of the matrix numbers whose `rounds_done` the caller has not cleared since. */
Status state_file_load(const StateFile *checkpoint, Carrier *carrier);
void state_file_close(StateFile *checkpoint);

#endif
