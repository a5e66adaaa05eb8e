/* An input as a job gives it: a file, a live stream, a generator or numbers. */
#ifndef OFFLOAD_JOB_INPUT_H
#define OFFLOAD_JOB_INPUT_H

#include "io/array_file.h"
#include "language/formula.h"

typedef enum {
    SOURCE_FILE,
    SOURCE_LIVE,
    SOURCE_GENERATED,
    SOURCE_CONSTANT,
    SOURCE_PER_ROUND,
    SOURCE_PER_MATRIX,
    SOURCE_ROUND_NUMBER,
    SOURCE_MATRIX_NUMBER,
} InputSource;

typedef struct {
    DType dtype; /* bool, int64, float64 or complex128 */
    union {
        bool flag;
        int64_t integer;
        double parts[2];
    } value;
} Constant;

typedef struct {
    InputSource source;
    Place place;
    /* The name and kind. Generated inputs and raw live frames have their dtype here too, and their
     * shape if `has_own_shape`, which .npy records never have. */
    InputType type;
    bool has_own_shape;
    bool shared;  /* SOURCE_GENERATED: among a round's matrices */
    bool swapped; /* raw live frames: their byte order is not this machine's */

    /* SOURCE_FILE: the two parts of its path, and the rest of what the job says about it. The
     * settings own the pattern and the list of columns. */
    const char *folder;
    char *pattern;
    ArrayFileSpec file;

    LIST(Constant) constants; /* the one, or the list */
} JobInput;

#endif
