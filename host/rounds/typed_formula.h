/* The job's formula, typed for one set of input shapes and types, with the values to compute. */
#ifndef OFFLOAD_ROUNDS_TYPED_FORMULA_H
#define OFFLOAD_ROUNDS_TYPED_FORMULA_H

#include "rounds/inputs.h"
#include "runtime/executor.h"

typedef enum { SAVED_NOWHERE, SAVED_IN_FOLDER, SAVED_AS_RESULT_FILE } SavedAs;

typedef struct {
    size_t index; /* in the graph */
    const NamedValue *value;
    bool reported;
    SavedAs saved;
} WantedValue;

/* Set the first four members and zero the rest. */
typedef struct {
    const Inputs *inputs;
    const Formula *formula;
    Executor *executor;
    bool keeps_c_order; /* or else what is only saved may follow inputs in Fortran order */

    InputType *types;
    Graph *graph;
    LIST(WantedValue) values; /* the computation's outputs */
    Computation *computation;
} TypedFormula;

bool typed_formula_fits(const TypedFormula *typed, const MatrixInputs *matrix);
/* Replaces it by one for this matrix. */
Status typed_formula_make(TypedFormula *typed, const MatrixInputs *matrix);
void typed_formula_clear(TypedFormula *typed);

/* Whether a value is a result when none are named: a single number, or a bare last expression. */
bool is_default_result(const Formula *formula, const NamedValue *value);

#endif
