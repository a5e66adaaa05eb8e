/* What is known of a job's carried values before it runs: whether they can be carried, the types
 * that they go through, and the room that they need. */
#ifndef OFFLOAD_ROUNDS_CARRY_H
#define OFFLOAD_ROUNDS_CARRY_H

#include "rounds/typed_formula.h"

typedef struct {
    DType dtype;
    bool is_weak; /* a single number that, like one of Python's, never widens an array */
    Shape shape;
} StateType;

/* Of the carried name `index`, after a round of this formula. */
StateType carry_next_type(const TypedFormula *typed, size_t index);

/* Marks the inputs that are carried, or refuses them. */
Status carry_find_inputs(Inputs *inputs, const Formula *formula);
/* Gives a notice to each input that the formula updates, and that could be carried but is not. */
void carry_note_forgotten(Inputs *inputs, const TypedFormula *typed);
/* How many matrix numbers have states of their own. */
uint64_t carry_matrices(const Inputs *inputs);
/* Whether a copy of a file's array would get the same schedule as the file. */
bool carry_can_hold(const Tensor *array);

/* For the settings' own matrices. Nothing when zeroed. Sums stop growing at 2^62. */
typedef struct {
    uint64_t buffer_bytes; /* for the values that rounds write */
    uint64_t file_bytes;   /* for copies of the files that are worth holding */
    uint64_t state_bytes;  /* the carried values, once */
    uint64_t least_memory; /* that the formula needs beside them */
} CarryNeeds;

/* Follows the states' types through a check. Matrices that cannot differ are followed as one. */
typedef struct {
    const Inputs *inputs;
    CarryNeeds *needs;
    uint64_t followed;
    struct FollowedState *states; /* for each followed matrix, its carried names */
    HeldInput *held;
    uint64_t unsaved_bytes;
    LIST(uint64_t) seen; /* a hash of all the types after each round */
} CarryCheck;

/* Call carry_check_free whether or not this succeeds. */
Status carry_check_begin(const Inputs *inputs, CarryNeeds *needs, CarryCheck *check);
void carry_check_free(CarryCheck *check);
/* The first comes before a matrix's inputs are described, and the second once the formula fits. */
void carry_check_supply(CarryCheck *check, MatrixId id, MatrixInputs *matrix);
void carry_check_advance(CarryCheck *check, const MatrixInputs *matrix, const TypedFormula *typed);
/* After a round whose inputs are like all others': whether later rounds bring no new types. */
Status carry_check_end_round(CarryCheck *check, bool *has_settled);

#endif
