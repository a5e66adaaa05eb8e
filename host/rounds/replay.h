/* Reports a matrix from its record: one that an earlier run, or a member of a team, finished. */
#ifndef OFFLOAD_ROUNDS_REPLAY_H
#define OFFLOAD_ROUNDS_REPLAY_H

#include "io/output_folder.h"
#include "rounds/history.h"
#include "rounds/outputs.h"

/* Set the reader's journal, and zero the rest. */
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
