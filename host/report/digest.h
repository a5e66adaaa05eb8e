/* What a report keeps of a run's events. Its size does not grow with the length of the run. */
#ifndef OFFLOAD_REPORT_DIGEST_H
#define OFFLOAD_REPORT_DIGEST_H

#include "offload.h"
#include "report/html.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { QUANTILES = 41, MOST_RESULTS = 20, MOST_SUMMARIES = 6, MOST_CURVES = CHART_COLOURS };

/* An even sample of a sequence of any length, in bounded memory, with the latest step always in it.
 * Items are of one type, whose first member is the uint64_t number of its step, from 0. A step may
 * have several. Empty when zeroed. */
typedef struct {
    char *items;
    size_t count, capacity;
    int halvings; /* one step in 2 ** halvings is kept */
} Excerpt;

/* A loop over the items, with `item` pointing to each. */
#define FOR_EXCERPT(Type, item, excerpt)                                                           \
    for (const __typeof__(Type) *(item) = (const void *)(excerpt)->items;                          \
         (item) && (const char *)(item) < (excerpt)->items + (excerpt)->count * sizeof(Type);      \
         (item)++)

/* A device, or a modelled board. */
typedef struct {
    const char *id, *name, *driver;
    Origin origin;
} Source;

/* One source's time at one size, for one sample or matrix. In seconds; NaN where unknown. */
typedef struct {
    uint64_t step;
    size_t source;
    char label[256];
    int64_t round;
    double work, runs;
    double seconds, p99, spread;
    double setup, transfer, kernel;
    double max_error;
    bool disagrees;
    size_t quantile_count; /* evenly spaced, from the least to the most; 0 without samples */
    float quantiles[QUANTILES];
} Timing;

typedef struct {
    uint64_t step;
    int64_t round;
    double means[MOST_SUMMARIES], errors[MOST_SUMMARIES];
} RoundSummary;

typedef struct {
    uint64_t step;
    size_t source;
    offload_epoch figures; /* without its strings */
    double modelled_seconds;
} Epoch;

/* The epochs of one run. */
typedef struct {
    int64_t run; /* in a sweep; otherwise 0 */
    Excerpt epochs;
} Curve;

typedef struct {
    offload_cell *items;
    size_t count;
} Cells;

/* A run of a sweep that has ended. */
typedef struct {
    int64_t run;
    Cells settings, cells;
    const char *device, *reason; /* empty if there is none */
    Origin origin;
} SweepRun;

/* Empty when zeroed. */
typedef struct {
    LIST(void *) blocks; /* all the strings and cells that the rest points to */
    bool failed;         /* memory ran out */
    bool compares, sweeps, resumed;
    LIST(Source) sources;
    Text tiles, verdict, crossovers, notices, absent_devices, settings; /* markup */
    uint64_t notice_count; /* also of those that were not kept */

    Unit work_unit;
    Excerpt timings;
    Timing latest;     /* not a model's; it is there if `timings` has any */
    double model_runs; /* that a model's figure for it covers */
    uint64_t disagreements;

    uint64_t rounds, result_count;
    HtmlTable results, layers;
    const char *summary_names[MOST_SUMMARIES];
    size_t summary_count;
    Excerpt summaries;
    Curve curves[MOST_CURVES];
    size_t curve_count;

    LIST(SweepRun) runs;
    Labels swept_paths, cell_names;
    size_t planned_runs;
} Digest;

/* It lasts as long as the digest. NULL if memory runs out. */
void *digest_allocate(Digest *digest, size_t size);
/* A copy that lasts as long, cut short if it is very long. NULL gives "". */
const char *digest_keep(Digest *digest, const char *string);
/* These give the source's index. `device` may be NULL. */
size_t digest_device(Digest *digest, const offload_device_info *device);
size_t digest_board(Digest *digest, const offload_model *model);
Origin origin_of(const offload_device_info *device);

/* Steps never decrease. */
void excerpt_add(Digest *digest, Excerpt *excerpt, const void *item, size_t size);
/* Says so if it lacks some of the steps, which `what` names. */
void put_excerpt_note(const Excerpt *excerpt, const char *what, Text *page);

/* Each topic has a file, which takes its events and puts its sections on the page. A section is
 * left out where the run has nothing for it. */

void take_timing(Digest *digest, const offload_event *event);
void put_timings(const Digest *digest, Text *page);
/* A chart for cumulative distributions, and one source's curve on it. That sorts the samples. */
Chart distribution_chart(const char *title, const char *time_title);
void distribution_add_samples(Chart *chart, const Digest *digest, size_t source, double *seconds,
                              size_t count);

void take_result(Digest *digest, const offload_result *result);
void take_summaries(Digest *digest, const offload_round *round);
void put_results(const Digest *digest, Text *page);

void take_epoch(Digest *digest, const offload_event *event);
void take_modelled_epoch(Digest *digest, const offload_model *model);
void take_layer(Digest *digest, const offload_event *event);
void put_training_tiles(const Digest *digest, Text *page);
void put_training(Digest *digest, Text *page);

void take_row(Digest *digest, const offload_row *row);
void put_sweep(Digest *digest, Text *page);

extern const char report_style[];

#endif
