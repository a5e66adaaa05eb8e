/* Runs a formula of a matrix `x` whole and then in parts, each part a thread with its own device,
 * and compares the bits. Tiles are small, so that small matrices have deep merge trees. */
#ifndef OFFLOAD_TESTS_UNIT_SPLIT_TRIAL_H
#define OFFLOAD_TESTS_UNIT_SPLIT_TRIAL_H

#include "unit/mailboxes.h"

#define TRIAL_TILE 64
#define TRIAL_MOST_PARTS 1000

typedef enum {
    X_MEMORY,
    X_FILE,
    X_FORTRAN_FILE,
    X_MAPPED,
    X_GENERATED,
    X_CHUNKED,
    X_SOURCES
} Source;

typedef struct {
    const char *device;
    const char *formula; /* its outputs are the names that do not start with _ */
    Shape shape;
    int parts;
    Source source;
    bool with_nans, saves;
    bool varied; /* parts get different threads and budgets, from the very least up */
    uint64_t seed;
    Mishap mishap;
    uint64_t spoilt;
    bool stops; /* the last part's poll does */
} Trial;

typedef struct {
    uint64_t read, written, sent, received, messages; /* the first two, of files */
} Traffic;

typedef struct {
    Error error; /* of the first part to fail; all have then run again, undisturbed */
    bool same;
    uint64_t useful_parts, output_bytes, messages, longest;
    Traffic total, parts[TRIAL_MOST_PARTS];
} Outcome;

/* The outcome lasts until the next trial. */
const Outcome *trial_run(const Trial *trial);

#endif
