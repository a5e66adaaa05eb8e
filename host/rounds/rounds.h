/* A rounds job whose every round has been checked before the first one starts. */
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
    Names saved_values;          /* the names of those that go to the output folder */
} Rounds;

/* Without the checks, for a job that another has checked. Call rounds_free either way. */
Status rounds_create(const RoundsSettings *settings, Executor *executor, Rounds *rounds);
void rounds_free(Rounds *rounds);

/* It leaves out comments, layout, count, matrices, the job's folder and the inputs that the formula
 * does not read. The inputs' files are compared for each finished matrix instead. */
void rounds_fingerprint(const Inputs *inputs, const Formula *formula, Fingerprint *fingerprint);

/* `matrices` consecutive matrices from `first` on, in each of `rounds` consecutive rounds. */
typedef struct {
    MatrixId first;
    uint64_t matrices;
    uint64_t rounds; /* more than 1 only where no file, shape or type depends on the round */
    const TypedFormula *typed; /* fits them all; valid during the call */
} AlikeMatrices;

typedef struct {
    /* Hears of every matrix once, in order, and often during a long check; of a live job's, never.
     * Any status but STATUS_OK ends the check with it. */
    Status (*alike)(void *context, const AlikeMatrices *matrices);
    void *context;
} CheckObserver;

/* Checks every round's files, types and needs, and writes nothing. It borrows the settings and the
 * executor; `observer` may be NULL. Call rounds_free whether or not it succeeds. */
Status rounds_check(const RoundsSettings *settings, Executor *executor,
                    const CheckObserver *observer, Rounds *rounds);

/* Makes the typed formula fit an open matrix, if it does not yet, and adds its results to the
 * table's columns. A stream of .npy records has neither until this has seen its first frame. */
Status rounds_fit_formula(Rounds *rounds, const MatrixInputs *matrix);

#endif
