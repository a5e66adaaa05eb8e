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
    bool is_carried;
} WantedValue;

static inline SaveFormat saved_format(const RoundsSettings *settings, SavedAs saved)
{
    return saved == SAVED_AS_RESULT_FILE ? settings->result_format : settings->save_format;
}

static inline const char *result_file_key(const RoundsSettings *settings, const Formula *formula)
{
    return settings->result_key ? settings->result_key : formula_last_name(formula);
}

/* What one matrix reads, and what its saved files take on a disk. */
typedef struct {
    uint64_t input_bytes, saved_bytes;
} MatrixCost;

/* A larger result lies in a file. */
#define LARGEST_IN_MEMORY (256 * KIB)

/* Set the first four members and zero the rest. */
typedef struct {
    const Inputs *inputs;
    const Formula *formula;
    Executor *executor;
    bool keeps_c_order; /* or else what is only saved may follow inputs in Fortran order */

    InputType *types;
    Lengths lengths;
    Graph *graph;
    LIST(WantedValue) values; /* the computation's outputs */
    LIST(size_t) carried;     /* indices into those, in the order of `carry` */
    Computation *computation;

    /* Of one matrix. */
    Shape shape; /* of its largest input or carried value */
    MatrixCost cost;
    uint64_t only_saved_bytes;    /* the part of that which `save_every` may leave out */
    uint64_t memory_bytes, files; /* that its outputs hold while they are open */
    bool has_temporary_file;
    uint64_t sent_bytes; /* of the array results that no folder holds */
    uint64_t result_file_bytes;
} TypedFormula;

bool typed_formula_fits(const TypedFormula *typed, const MatrixInputs *matrix);
/* Replaces it by one for this matrix. A bincount with no minlength is measured, if there is data.
 */
Status typed_formula_make(TypedFormula *typed, const MatrixInputs *matrix);
/* The same with all lengths measured, or with those that another has. */
Status typed_formula_measure(TypedFormula *typed, const MatrixInputs *matrix);
Status typed_formula_make_for(TypedFormula *typed, const MatrixInputs *matrix, Lengths lengths);
/* Whether measuring may mend a run that has ended so. */
bool typed_formula_may_be_stale(const TypedFormula *typed, Status outcome);
void typed_formula_clear(TypedFormula *typed);
/* One with the same first four members, and nothing else. */
TypedFormula typed_formula_blank(const TypedFormula *typed);
/* Of a matrix in `count` rounds from `first` on. */
MatrixCost typed_formula_mean_cost(const TypedFormula *typed, uint64_t first, uint64_t count);

static inline uint64_t value_bytes(const NamedValue *value)
{
    return shape_size(&value->shape) * dtype_size(value->dtype);
}

/* A value's bytes, padded so that any other can follow. */
uint64_t room_in_memory(const NamedValue *value);
uint64_t room_on_disk(const NamedValue *value);
/* Replaces `largest` by a shape with axes and more elements. */
void keep_larger_shape(Shape *largest, const Shape *shape);

/* Whether a value is a result when none are named: a single number, or a bare last expression. */
bool is_default_result(const Formula *formula, const NamedValue *value);

#endif
