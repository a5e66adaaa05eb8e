/* A job: its settings, and those of them that every workload shares. */
#ifndef OFFLOAD_JOB_JOB_H
#define OFFLOAD_JOB_JOB_H

#include "config/setting.h"
#include "job/input.h"

typedef struct {
    Setting *root;     /* its `file` is the job file, or NULL if there is none */
    char *folder;      /* where relative paths start: empty, or with a final slash */
    char *result_file; /* see RoundsSettings */
} Job;

/* These fill a zeroed job. Call job_free whether or not they succeed. */
Status job_create(const char *folder, size_t length, const char *result_file, Job *job);
Status job_copy(const Job *from, Job *job);
Status job_open(const char *path, Job *job);
Status job_from_formula(const char *formula, const char *result_file, Job *job);
void job_free(Job *job);

/* `value` is a path or a number, taken as it is. */
Status job_add_input(Job *job, const char *name, const char *value);

/* Zero or NULL where the job says nothing. It borrows from the job. */
typedef struct {
    const Setting *workload;
    size_t workload_index;
    const char *device;
    SplitPath output;
    uint64_t threads, memory, device_memory;
    bool prints_summary;
} JobSettings;

/* The job must have exactly one of the groups named in `workloads`. */
Status job_read(const Job *job, const char *const *workloads, size_t workload_count,
                JobSettings *settings);

Place place_of(const Job *job, const Setting *setting);

/* The input borrows from the job. Call job_input_free whether or not this succeeds. */
Status read_input(const Job *job, const Setting *setting, JobInput *input);

void job_input_free(JobInput *input);

/* The pattern of "stack:PATTERN", or NULL for any other path. */
const char *after_stack_prefix(const char *path);

/* Takes the ":KEY" or ":COLUMN" from a path. The caller frees `*plain_path` and the list of
 * columns, whether or not these succeed. */
Status read_path_suffix(const char *folder, const char *path, ArrayFileSpec *file,
                        char **plain_path);

/* Adds all that a group says about a file, other than its path. */
Status read_file_settings(const Setting *group, ArrayFileSpec *file);

/* For a setting that can only be a file, given as an input is. The source is SOURCE_FILE or
 * SOURCE_LIVE if it is one. A file then goes to `file`, with its whole path; see file_spec_free.
 * `input` holds nothing to free. */
Status read_file_input(const Job *job, const Setting *setting, JobInput *input,
                       ArrayFileSpec *file);
void file_spec_free(ArrayFileSpec *file);

/* Replaces or creates the setting at a dotted path, as setting_assign takes its value. */
Status parse_override(Setting *root, const char *path, const char *value);

#endif
