/* A job's `sweep`: the combinations of settings that it lists. */
#ifndef OFFLOAD_JOB_SWEEP_H
#define OFFLOAD_JOB_SWEEP_H

#include "job/job.h"

#define MAX_SWEEP_RUNS 10000

/* A value for each setting that one group lists. They are the sweep's own settings, so each path
 * starts with "sweep.". */
typedef LIST(const Setting *) Combination;

/* Empty when zeroed. It borrows from the job. */
typedef struct {
    LIST(Combination) runs; /* the setting that is written last varies fastest */
    Strings pinned;         /* paths that it lists, but the command line sets; with repeats */
} Sweep;

static inline const char *swept_path(const Setting *value)
{
    return value->path + sizeof "sweep";
}

/* `by_options` names the top-level settings that options replace, and ends with NULL. Call
 * sweep_free whether or not this succeeds. */
Status sweep_read(const Job *job, const char *const *by_options, Sweep *sweep);
void sweep_free(Sweep *sweep);

/* Fills a zeroed job with a copy that has these values, and no sweep. Call job_free either way. */
Status sweep_make_job(const Job *job, const Combination *combination, Job *made);

#endif
