/* Room for one matrix's results and saved arrays: memory for small ones, files for the rest. */
#ifndef OFFLOAD_ROUNDS_OUTPUTS_H
#define OFFLOAD_ROUNDS_OUTPUTS_H

#include "io/output_folder.h"
#include "rounds/history.h"
#include "rounds/report.h"
#include "rounds/typed_formula.h"

typedef struct Output Output;

/* Zero it once; it can then be opened and closed any number of times. */
typedef struct {
    LIST(Tensor) arrays; /* in the order of the formula's values */
    LIST(Output) outputs;
    LIST(ReportedValue) reported;
    LIST(char) memory;
    Text name;
} MatrixOutputs;

/* What one matrix's outputs hold while they are open. */
typedef struct {
    uint64_t bytes, files;
    bool has_temporary_file;
} OutputNeeds;

OutputNeeds output_needs(const TypedFormula *typed);
/* A value's bytes, padded so that any other can follow. */
uint64_t room_in_memory(const NamedValue *value);

/* With no `folder`, large arrays that belong in one go to temporary files. */
Status matrix_outputs_open(MatrixOutputs *matrix, const TypedFormula *typed, OutputFolder *folder,
                           MatrixId id);
/* For a split matrix with no temporary file: the first part opens the outputs and fills
 * `shared_files`, with which each other opens the same files, and borrows it until it closes them.
 */
Status matrix_outputs_share(MatrixOutputs *matrix, Text *shared_files);
Status matrix_outputs_join(MatrixOutputs *matrix, const TypedFormula *typed,
                           const Text *shared_files);
/* After computing: gives saved files their names, and fills `reported`. */
Status matrix_outputs_finish(MatrixOutputs *matrix, const TypedFormula *typed, OutputFolder *folder,
                             MatrixId id);
/* These two describe finished outputs, and borrow from them. */
MatrixReport matrix_outputs_report(const MatrixOutputs *matrix, MatrixId id,
                                   const MatchedFiles *files);
Status matrix_outputs_record(const MatrixOutputs *matrix, const TypedFormula *typed,
                             MatrixRecord *record);
/* Files that were not finished vanish. */
void matrix_outputs_close(MatrixOutputs *matrix);
void matrix_outputs_free(MatrixOutputs *matrix);

/* The name of a saved value's file: VALUE_ROUND_MATRIX.npy. */
void append_saved_name(Text *text, const char *value, MatrixId id);
/* Whether `name` is such a name; `value_length` is then how much of it names the value. */
bool parse_saved_name(const char *name, size_t *value_length, MatrixId *id);

/* A result's file, mapped for reading. Closed when zeroed. */
typedef struct {
    void *start;
    size_t size;
} Mapping;

Status mapping_open(Mapping *mapping, const Tensor *array, const void **elements);
void mapping_close(Mapping *mapping);

#endif
