/* What the files of the MATLAB reader share.
 *
 * They do without libmatio (1.5.23), which inflates a variable from its start for each part that is
 * read, reports success on truncated data and on a wrong checksum, loads compressed cells and
 * fields merely to list them, and does not tell where a variable's elements lie. */
#ifndef OFFLOAD_IO_MATLAB_MATLAB_H
#define OFFLOAD_IO_MATLAB_MATLAB_H

#include "io/formats.h"

/* The real or the imaginary parts of an array, side by side. */
typedef struct {
    DType dtype; /* MATLAB stores whole numbers in the narrowest type that holds them */
    uint64_t offset;
} StoredPart;

typedef struct {
    StoredPart parts[2]; /* the second, if the array is complex */
    bool swapped;
} StoredParts;

/* Lays out `array`, which has its type and shape. The parts lie in its file, or else in `spool` if
 * that is not NULL. */
Status matlab_lay_out(const StoredParts *stored, Spool *spool, Tensor *array);

/* Reads up to a variable's end. Zero it, and set `stream.source` and the flags. */
typedef struct {
    ByteStream stream;
    bool swapped, is_from_octave;
    uint64_t position;   /* among the inflated bytes */
    uint64_t matrix_end; /* as the last matrix that it entered states it */
    uint64_t overstated; /* by the sizes of the matrices that it has passed */
} Cursor;

void cursor_close(Cursor *cursor);
Status cursor_read(Cursor *cursor, void *to, size_t bytes);
Status cursor_read_words(Cursor *cursor, uint32_t *words, size_t count);
/* Forwards only. */
Status cursor_move_to(Cursor *cursor, uint64_t position);
Status cursor_spool(Cursor *cursor, uint64_t bytes, Spool *spool);
/* Goes to the end, where the checksum is. */
Status cursor_finish(Cursor *cursor);
Status matlab_damaged(const ByteSource *source, const char *how);

enum { LONGEST_NAME = 255 };

typedef enum {
    KIND_NUMBERS,
    KIND_STRUCT,
    KIND_STRUCT_ARRAY,
    KIND_CELL,
    KIND_TEXT,
    KIND_SPARSE,
    KIND_OBJECT
} VariableKind;

/* The header of a variable or of a field. */
typedef struct {
    char name[LONGEST_NAME + 1];
    VariableKind kind;
    DType dtype;      /* of numbers */
    DType part_dtype; /* as stored, in version 4 */
    Shape shape;
    bool has_too_many_axes;
    uint64_t end; /* the cursor's position after it */
} Variable;

/* Makes a name from a file safe to print. */
void make_printable(char *name);

/* Each version of the format has these. */
typedef struct {
    uint64_t first_offset;
    /* Leaves the cursor after the header of the variable at `*offset`, and moves that to the next.
     * The cursor comes in with the whole file as its source. */
    Status (*open_variable)(Cursor *cursor, uint64_t *offset, Variable *variable);
    /* Goes on from there, and lays out `array`, which has its type and shape. */
    Status (*read_numbers)(Cursor *cursor, const Variable *variable, Spool *spool, Tensor *array);
} MatlabVersion;

extern const MatlabVersion matlab_4, matlab_5;

/* The fields of a struct of version 5, from a cursor that is after its header. */
typedef struct {
    char *names;
    uint64_t name_size, count, done;
    uint64_t next, end;  /* positions, as they are stated */
    uint64_t overstated; /* the cursor's, at the start of the last field */
} Fields;

Status fields_begin(Cursor *cursor, const Variable *owner, Fields *fields);
/* Call it while `done` is less than `count`. It leaves the cursor after the header of an array of
 * numbers or a struct. */
Status fields_next(Cursor *cursor, Fields *fields, Variable *field);
void fields_free(Fields *fields);

#endif
