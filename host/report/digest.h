/* What a report keeps of a run's events. Its size does not grow with the length of the run. */
#ifndef OFFLOAD_REPORT_DIGEST_H
#define OFFLOAD_REPORT_DIGEST_H

#include "offload.h"
#include "report/chart.h"
#include "report/excerpt.h"

enum { QUANTILES = 41, MOST_RESULTS = 20, MOST_SUMMARIES = 6, MOST_CURVES = CHART_COLOURS };

/* A device, or a modelled board. */
typedef struct {
    const char *id, *name, *driver;
    Nature nature;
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
    const char *name;
    const char *text; /* NULL if it is a number */
    double number;
} Field;

typedef LIST(Field) Fields;

/* A run of a sweep that has ended. */
typedef struct {
    int64_t run;
    Fields settings, cells;
    const char *device, *reason; /* empty if there is none */
    Nature nature;
} SweepRun;

/* Empty when zeroed. */
typedef struct {
    LIST(char *) strings; /* all that the rest points to */
    bool failed;          /* memory ran out */
    LIST(Source) sources;
    Fields absent; /* devices that take no part in a comparison, and why */
    Fields notices, settings;
    uint64_t notice_count; /* also of those that were not kept */
    bool resumed;
    Text tiles; /* markup, like the next two */
    Text result_rows, layer_rows;
    uint64_t result_count;

    bool compares, sweeps;
    Unit work_unit;
    Excerpt timings;
    Timing latest;     /* not a model's; it is there if `timings` has any */
    double model_runs; /* that a model's figure for it covers */
    const char *verdict;
    Fields crossovers;
    uint64_t disagreements;

    uint64_t rounds;
    Fields summary_names;
    Excerpt summaries;
    Curve curves[MOST_CURVES];
    size_t curve_count;
    LIST(SweepRun) runs;
    size_t planned_runs;
} Digest;

void digest_take(Digest *digest, const offload_event *event);
void digest_free(Digest *digest);

/* A copy that lasts as long as the digest, cut short if it is very long. NULL gives "". */
const char *digest_keep(Digest *digest, const char *string);
void digest_add_text(Digest *digest, Fields *fields, const char *name, const char *text);
/* The source's index. `device` may be NULL. */
size_t digest_device(Digest *digest, const offload_device_info *device);
size_t digest_board(Digest *digest, const offload_model *model);
/* Sorts the samples, of which there are some, and multiplies them by `unit`. */
void timing_set_quantiles(Timing *timing, double *samples, size_t count, double unit);

/* The parts of digest_take. */
void digest_take_timing(Digest *digest, const offload_event *event);
void digest_take_result(Digest *digest, const offload_result *result);

#endif
