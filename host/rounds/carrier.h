/* Computes the matrices of a job with `carry`, one at a time, and holds for each matrix number what
 * its next round reads: the carried values, and copies of the files that every round reads. */
#ifndef OFFLOAD_ROUNDS_CARRIER_H
#define OFFLOAD_ROUNDS_CARRIER_H

#include "rounds/rounds.h"
#include "rounds/state_store.h"

/* One input of one matrix number. A round reads `now` and writes `next`. */
typedef struct {
    bool is_filled;
    StateType type; /* of `now` */
    StateBuffer now, next;
} State;

/* Matrix numbers are counted from 0 here, and a live stream has one for all its frames. Empty when
 * zeroed. It must not move. */
typedef struct {
    Rounds *rounds;
    uint64_t matrices;
    uint32_t *rounds_done; /* by each matrix number */
    /* For each input: a state for each matrix number, one for all if they share a file, or NULL. */
    State **states;
    HeldInput *held;

    StateStore store;
    uint64_t room_for_files;   /* that is left for copies of inputs */
    LIST(StateBuffer) unsaved; /* take the outputs that a round neither carries nor saves */
    LIST(Tensor) outputs;
} Carrier;

/* For a checked job. Call carrier_free whether or not this succeeds, and before the executor goes.
 */
Status carrier_create(Rounds *rounds, Carrier *carrier);
void carrier_free(Carrier *carrier);
/* Takes its share of the budget, and so forgets the typed formulas, which were planned for all of
 * it. Whatever reads or writes a state comes after this. */
Status carrier_open(Carrier *carrier);

static inline bool carrier_is_open(const Carrier *carrier)
{
    return carrier->store.executor != NULL;
}

/* Of the carried name `index`. */
State *carrier_state(const Carrier *carrier, size_t index, uint64_t matrix);
Tensor carrier_array(const Carrier *carrier, const State *state);
/* Gives an empty state the values of a dense array in C order. */
Status carrier_fill(Carrier *carrier, State *state, const Tensor *from, bool is_weak);

/* The steps of a round, in order. The first comes before the inputs are opened, and the typed
 * formula has to fit them for the second, which opens the outputs and leaves them to be finished.
 * Until the third, the states are as they were. */
void carrier_supply(Carrier *carrier, uint64_t matrix, MatrixInputs *inputs);
Status carrier_compute(Carrier *carrier, uint64_t matrix, MatrixInputs *inputs,
                       MatrixOutputs *outputs, RunCounters *counters);
void carrier_advance(Carrier *carrier, uint64_t matrix);

#endif
