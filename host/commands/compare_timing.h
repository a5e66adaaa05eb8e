/* Times one size on several devices, in turns, and holds their results against the first's. */
#ifndef OFFLOAD_COMMANDS_COMPARE_TIMING_H
#define OFFLOAD_COMMANDS_COMPARE_TIMING_H

#include "measure/pace.h"
#include "measure/timings.h"
#include "session/benchmark.h"

/* What a device did at the size in hand. */
typedef struct {
    enum { SEAT_EMPTY, SEAT_TOO_SLOW, SEAT_REFUSED, SEAT_TAKEN } state;
    void *entry;
    uint64_t wanted;
    double setup, first_seconds, latest_seconds; /* `first_seconds` is 0 if that run was timed */
    Timings samples, transfers, kernels;
    RunCounters counters; /* of the latest sample, like the model */
    Modelled modelled;
    Agreement agreement;
} Outcome;

typedef struct {
    Station station; /* zeroed while the device is closed */
    TimeUsed used;
    double opening_seconds; /* that no set-up has counted yet */
    Outcome outcome;
    Text refusal; /* the latest */
} Seat;

typedef struct {
    Seat seats[MAX_COMPARED];
    size_t count;
    uint64_t runs;           /* 0 to keep the pace */
    const uint64_t *warmup;  /* or NULL */
    const double *tolerance; /* or NULL */
    bool named;              /* so no device may refuse */
    Poll poll;
    double began_at;
    size_t sizes_left;

    Benchmark *benchmark;
    double work;
    /* An emulator's first sample is watched, and given up if it would take too long. */
    Seat *watched;
    double watched_since, done_by_then;
} Race;

/* Loads the size and prepares the devices, unless none has the time for it. Fails if all refuse.
 * Call race_end whether or not it succeeds. */
Status race_begin(Race *race, Benchmark *benchmark, size_t size);
/* Leaves the outcomes in the seats that are still taken. */
Status race_run(Race *race);
void race_end(Race *race);

/* The poll function for the stations' executors. Its context is the race. */
Status race_between_chunks(void *context, double done);

#endif
