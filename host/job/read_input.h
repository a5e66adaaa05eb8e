/* From one member of `rounds.inputs` to an input. */
#ifndef OFFLOAD_JOB_READ_INPUT_H
#define OFFLOAD_JOB_READ_INPUT_H

#include "job/job.h"
#include "rounds/settings.h"

Place place_of(const Job *job, const Setting *setting);

/* The input borrows from the job. Call rounds_input_free whether or not this succeeds. */
Status read_input(const Job *job, const Setting *setting, RoundsInput *input);
void rounds_input_free(RoundsInput *input);

/* Takes the ":KEY" or ":COLUMN" from a path. The caller frees `*plain_path` and the list of
 * columns, whether or not these succeed. */
Status read_path_suffix(const char *path, ArrayFileSpec *file, char **plain_path);
/* Adds all that a group says about a file, other than its path. */
Status read_file_settings(const Setting *group, ArrayFileSpec *file);

#endif
