/* The journal of a gemm job or a sweep: what the job means, and then what it has finished. */
#ifndef OFFLOAD_SESSION_RESUME_H
#define OFFLOAD_SESSION_RESUME_H

#include "io/journal.h"
#include "session/job_run.h"

#define OR_START_AGAIN "or leave out --resume to start again"

typedef struct {
    const char *kind; /* of its first record: "gemm" or "sweep" */
    /* That record's fields. To resume, the earlier run's must be the same. */
    const char *const *names, *const *values;
    size_t count;
    /* When resuming, takes each later record. A failure refuses the run, with nothing changed. */
    Status (*take)(void *context, Record *record);
    bool (*writes)(const void *context, const char *name);
    void *context;
    FileSet *inputs;
} JournalIntent;

/* Readies the open output folder, afresh or to resume, and leaves `journal` open to append to.
 * Close it whether or not this succeeds. */
Status job_journal_begin(JobRun *run, const JournalIntent *intent, Journal *journal);

#endif
