/* A sweep's output folder: its journal, and a folder for each run. */
#ifndef OFFLOAD_COMMANDS_SWEEP_FOLDER_H
#define OFFLOAD_COMMANDS_SWEEP_FOLDER_H

#include "events/sweep_row.h"
#include "session/job_run.h"
#include "session/resume.h"

/* Readies the open folder. When resuming, the rows that succeeded get their outcomes back. */
Status sweep_folder_begin(JobRun *run, SweepRow *rows, size_t count, Journal *journal);
Status sweep_folder_write_table(JobRun *run, const SweepRow *rows, size_t count);

/* Notes the run's settings, and leaves its folder's path in the empty `path`. */
Status sweep_folder_begin_run(JobRun *run, Journal *journal, const SweepRow *row, size_t number,
                              Text *path);
Status sweep_folder_end_run(Journal *journal, const SweepRow *row, size_t number);

/* A folder for repetitions that are only timed, whose files are not kept. */
Status sweep_folder_scratch(const JobRun *run, Text *path);
void sweep_folder_remove_scratch(const JobRun *run);

#endif
