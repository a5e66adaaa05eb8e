/* The parts of a report. Each adds nothing where the run has nothing for it. */
#ifndef OFFLOAD_REPORT_SECTIONS_H
#define OFFLOAD_REPORT_SECTIONS_H

#include "report/digest.h"

/* Latency against size, its distribution, the time split, and their table. */
void put_timings(const Digest *digest, Text *page);
void put_time_split(const Digest *digest, Text *page);
void put_results(const Digest *digest, Text *page);
void put_training_tiles(const Digest *digest, Text *page);
void put_training(const Digest *digest, Text *page);
void put_sweep(const Digest *digest, Text *page);

/* A chart for cumulative distributions, and one source's curve on it. */
Chart distribution_chart(const char *title, const char *time_title);
void distribution_add_samples(Chart *chart, const Digest *digest, size_t source, double *seconds,
                              size_t count);
/* Says so if it lacks some of the steps, which `what` names. */
void put_excerpt_note(const Excerpt *excerpt, const char *what, Text *page);

extern const char report_style[];

#endif
