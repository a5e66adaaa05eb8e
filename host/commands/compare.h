/* One comparison of a job on several devices. */
#ifndef OFFLOAD_COMMANDS_COMPARE_H
#define OFFLOAD_COMMANDS_COMPARE_H

#include "session/workload.h"

/* What a device did at the size in hand. */
typedef struct {
    enum { OUTCOME_NONE, OUTCOME_TOO_SLOW, OUTCOME_REFUSED, OUTCOME_TIMED } state;
    void *entry;
    uint64_t wanted;
    double setup, first_seconds, latest_seconds; /* `first_seconds` is 0 if that run was timed */
    Timings samples, transfers, kernels;
    Timings samples_us;   /* which stay in the order taken */
    RunCounters counters; /* of the latest sample, like the model */
    Modelled modelled;
    Agreement agreement;
} Outcome;

/* It has the same index in the ranking. */
typedef struct {
    DeviceInfo info;        /* with the reason, if it takes no part */
    offload_device *handle; /* NULL while it is closed */
    TimeUsed used;
    double opening_seconds; /* that no set-up has counted yet */
    Outcome outcome;
    Text refusal; /* the latest */
    bool told_too_slow;
} ComparedDevice;

typedef struct {
    JobRun *run;
    Sweep sweep;
    ComparedDevice devices[MAX_COMPARED];
    size_t count;
    bool named;              /* so no device may refuse */
    offload_device *judge;   /* the cpu of the benchmark */
    offload_options budgets; /* that the devices were opened with */
    uint64_t shares;         /* a device has one of so many in the host's budget */

    Poll poll;
    double began_at, progress_due;
    size_t sizes_done, sizes_left;
    size_t failures; /* of combinations */

    /* The size in hand. */
    const BenchmarkKind *kind;
    Benchmark *benchmark;
    double work;
    /* An emulator's first sample is watched, and given up if it would take too long. */
    ComparedDevice *watched;
    double watched_since, done_by_then;

    Ranking ranking;
    bool started;
    Text csv, disagreement; /* the second describes the first that was found */
} Comparison;

/* compare_timing.c */

/* Loads the size and prepares the devices, unless none has the time for it. Fails if all refuse.
 * Call comparison_end_size whether or not it succeeds. */
Status comparison_begin_size(Comparison *comparison, size_t size);
/* Times the devices in turns, and holds their results against the first's. */
Status comparison_time_size(Comparison *comparison);
void comparison_end_size(Comparison *comparison);
/* The poll function for the devices' executors. Its context is the comparison. */
Status comparison_between_chunks(void *context, double done);

/* compare_events.c */

/* Sends the start event and the devices, the first time. */
Status comparison_start(Comparison *comparison);
/* Once the size has begun. */
Status comparison_tell_of_long_simulation(Comparison *comparison, const Size *size);
/* Sends what was found at a size, and adds it to the ranking and the table. */
Status comparison_report(Comparison *comparison, const Size *size);
/* Sends the crossovers and the verdict. STATUS_DISAGREED if any results did. */
Status comparison_conclude(Comparison *comparison);

/* Opens the folder that the option "out" names, and refuses a compare.csv that is not ours. */
Status comparison_open_table(Comparison *comparison);
void comparison_add_row(Comparison *comparison, const offload_event *event);
/* Does nothing without a folder, or without rows. No other file in the folder changes. */
Status comparison_write_table(const Comparison *comparison);

#endif
