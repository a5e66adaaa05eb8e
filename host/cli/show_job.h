/* Runs a job and shows its events, as text or as JSON Lines. */
#ifndef OFFLOAD_CLI_SHOW_JOB_H
#define OFFLOAD_CLI_SHOW_JOB_H

#include "arguments.h"

typedef enum {
    LAYOUT_TABLE,      /* a row for each matrix, and a line for each round */
    LAYOUT_LINES,      /* NAME = VALUE, and nothing else */
    LAYOUT_COMPARISON, /* the job is compared rather than run */
} Layout;

/* Those of --set. */
int apply_overrides(offload_job *job, const Arguments *arguments);
/* Applies the command line's overrides first. */
int show_job(offload_job *job, const Arguments *arguments, Layout layout);

#endif
