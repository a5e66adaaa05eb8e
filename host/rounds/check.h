/* Finds what is wrong with any round before the first one starts. */
#ifndef OFFLOAD_ROUNDS_CHECK_H
#define OFFLOAD_ROUNDS_CHECK_H

#include "rounds/rounds.h"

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

/* Makes the typed fit an open matrix, if it does not yet, and adds its results to the table's
 * columns. A stream of .npy records has neither until this has seen its first frame. */
Status rounds_fit_formula(Rounds *rounds, const MatrixInputs *matrix);

#endif
