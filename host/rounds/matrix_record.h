/* A finished matrix, as the journal holds it. */
#ifndef OFFLOAD_ROUNDS_MATRIX_RECORD_H
#define OFFLOAD_ROUNDS_MATRIX_RECORD_H

#include "io/journal.h"
#include "rounds/inputs.h"

#define MATRIX_RECORD "matrix"

static inline uint64_t value_bytes(const NamedValue *value)
{
    return shape_size(&value->shape) * dtype_size(value->dtype);
}

typedef struct {
    NamedValue value;
    bool reported;
    uint64_t file_size; /* 0 if it is not saved */
    Constant number;    /* the bytes of a single number */
} RecordedValue;

/* Zero it once, and reuse it. Its names are borrowed. */
typedef struct {
    MatrixId id;
    int64_t run; /* the number of the run, and so of the device, that computed it */
    int passes;
    uint64_t input_bytes;
    Shape shape; /* of its largest input */
    LIST(FileStamp) stamps;
    LIST(RecordedValue) values;
} MatrixRecord;

/* Takes a round and a matrix, which are malformed if no job could number them so. */
MatrixId record_matrix_id(Record *record);

void matrix_record_put(const MatrixRecord *matrix, Journal *journal);
/* The caller looks at `record->malformed` afterwards. */
Status matrix_record_take(MatrixRecord *matrix, Record *record);
/* Whether each of its arrays can be read back from a file. */
bool matrix_record_has_files(const MatrixRecord *matrix);
void matrix_record_free(MatrixRecord *matrix);

#endif
