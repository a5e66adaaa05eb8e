/* Events as text. A process shows one command, so each of these files keeps its state to itself. */
#ifndef OFFLOAD_CLI_SHOW_H
#define OFFLOAD_CLI_SHOW_H

#include "console.h"

typedef enum {
    LAYOUT_TABLE,      /* a row for each matrix, and a line for each round */
    LAYOUT_LINES,      /* NAME = VALUE, and nothing else */
    LAYOUT_COMPARISON, /* the job is compared rather than run */
} Layout;

/* Runs the job, and shows its events as text or as JSON Lines. */
int show_job(offload_job *job, const offload_options *options, Layout layout);

/* These ignore events that are not theirs. */
void show_mlp_event(const offload_event *event);
void show_sweep_event(const offload_event *event);
void show_compare_event(const offload_event *event);
void show_plan_event(const offload_event *event);
void show_tune_event(const offload_event *event);
void show_devices(const offload_device_list *list);

enum { SUMMARY_WIDTH = 100 };

/* Takes a result, a round or a model, for the summary of a rounds job. */
void summary_take(const offload_event *event);
/* Call it before anything else is printed, and before any wait. */
void summary_flush(void);
/* Prints the totals and the closing table, of as much as has come, and forgets it. */
void summary_close(bool live);

#endif
