/* What is known of a finished matrix, as a journal keeps it and as a member reports it. */
#ifndef OFFLOAD_ROUNDS_MATRIX_RECORD_H
#define OFFLOAD_ROUNDS_MATRIX_RECORD_H

#include "io/journal.h"
#include "rounds/typed_formula.h"

#define MATRIX_RECORD "matrix"

typedef struct {
    NamedValue value;
    bool reported;
    uint64_t file_size; /* 0 if it is not saved */
    Constant number;    /* the bytes of a single number */

    /* A reported array's, in C order, once they are at hand. These are not journalled. */
    const void *elements;
    void *mapping; /* of the file that they lie in, or NULL */
    size_t mapped_bytes;
} RecordedValue;

/* A finished matrix. Zero it once, and reuse it. Its names are borrowed. */
typedef struct {
    MatrixId id;
    int64_t run; /* the number of the run, and so of the device, that computed it */
    int passes;
    uint64_t input_bytes;
    Shape shape; /* of its largest input */
    LIST(FileStamp) stamps;
    LIST(RecordedValue) values;
} MatrixRecord;

void matrix_record_put(const MatrixRecord *matrix, Journal *journal);
/* The caller looks at `record->malformed` afterwards. */
Status matrix_record_take(MatrixRecord *matrix, Record *record);
/* Takes a round and a matrix. They are malformed if no job could number them so. */
MatrixId record_matrix_id(Record *record);
/* Whether each of its arrays can be read back from a file. */
bool matrix_record_has_files(const MatrixRecord *matrix);
/* Gives the value its elements, from `offset` in a file, until its record is cleared. */
Status recorded_value_map(RecordedValue *recorded, int fd, const char *path, uint64_t offset);
void matrix_record_clear(MatrixRecord *matrix);
void matrix_record_free(MatrixRecord *matrix);

#endif
