/* The rounds workload: one formula over every matrix of every round. */
#ifndef OFFLOAD_ROUNDS_ROUNDS_H
#define OFFLOAD_ROUNDS_ROUNDS_H

#include "io/input_file.h"
#include "rounds/table.h"
#include "rounds/typed_formula.h"
#include "session/resume.h"

/* A job that has passed its checks. It must not move. */
typedef struct {
    const RoundsSettings *settings;
    Formula *formula;
    Inputs inputs;
    TypedFormula typed; /* for the matrix that was last looked at */
    Table table;
    FileSet input_files;
    LIST(uint64_t) fingerprints; /* of their stamps, which mean the same on other machines */
    LIST(char *) saved_values;   /* the names of those that go to the output folder */
} Rounds;

/* Without the checks, for a job that another has checked. Call rounds_free either way. */
Status rounds_create(const RoundsSettings *settings, Executor *executor, Rounds *rounds);
void rounds_free(Rounds *rounds);

/* It leaves out comments, layout, count, matrices, the job's folder and the inputs that the formula
 * does not read. The inputs' files are compared for each finished matrix instead. */
void rounds_fingerprint(const Inputs *inputs, const Formula *formula, Fingerprint *fingerprint);

#endif
