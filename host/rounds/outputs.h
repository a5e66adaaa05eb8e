/* Room for one matrix's results and saved arrays: memory for small ones, files for the rest. */
#ifndef OFFLOAD_ROUNDS_OUTPUTS_H
#define OFFLOAD_ROUNDS_OUTPUTS_H

#include "io/output_folder.h"
#include "rounds/history.h"

typedef struct Output Output;

/* Zero it once; it can then be opened and closed any number of times. */
typedef struct {
    const TypedFormula *typed;
    OutputFolder *folder;
    LIST(Tensor) arrays; /* in the order of the formula's values */
    LIST(Output) outputs;
    LIST(char) memory;
    Text name;
    MatrixRecord record; /* whole once they are finished */
} MatrixOutputs;

/* With no `folder`, large arrays that belong in one go to temporary files. */
Status matrix_outputs_open(MatrixOutputs *matrix, const TypedFormula *typed, OutputFolder *folder,
                           MatrixId id);
/* The same, with no room for what is only carried, or is not due to be saved. */
Status matrix_outputs_open_due(MatrixOutputs *matrix, const TypedFormula *typed,
                               OutputFolder *folder, MatrixId id);
bool matrix_outputs_has(const MatrixOutputs *matrix, size_t index);
/* For a split matrix with no temporary file: the first part opens the outputs and fills
 * `shared_files`, with which each other opens the same files, and borrows it until it closes them.
 */
Status matrix_outputs_share(MatrixOutputs *matrix, Text *shared_files);
Status matrix_outputs_join(MatrixOutputs *matrix, const TypedFormula *typed,
                           const Text *shared_files);
/* After computing: fails if an input has changed or is damaged, and otherwise gives saved files
 * their names, and completes the record, which borrows from the inputs until they open again. */
Status matrix_outputs_finish(MatrixOutputs *matrix, const MatrixInputs *inputs);
/* Files that were not finished vanish. */
void matrix_outputs_close(MatrixOutputs *matrix);
void matrix_outputs_free(MatrixOutputs *matrix);

/* The name of a saved value's file: VALUE_ROUND_MATRIX.npy, or .h5. */
void append_saved_name(Text *text, const char *value, MatrixId id, SaveFormat format);
/* Whether `name` is such a name; `value_length` is then how much of it names the value. */
bool parse_saved_name(const char *name, SaveFormat format, size_t *value_length, MatrixId *id);

/* Gives the array results of a record their elements, from the saved files. */
Status matrix_record_map_saved(MatrixRecord *record, const OutputFolder *folder, SaveFormat format);

#endif
