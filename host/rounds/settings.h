/* What a rounds job asks for. Its text is borrowed from whoever read the job. */
#ifndef OFFLOAD_ROUNDS_SETTINGS_H
#define OFFLOAD_ROUNDS_SETTINGS_H

#include "core/place.h"
#include "io/frame_reader.h"
#include "language/formula.h"

/* Rounds and matrices are numbered in 32 bits of a Philox counter, whose last value is reserved. */
#define ROUNDS_MAX_NUMBER (UINT32_MAX - 1)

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
} RoundsInput;

typedef struct {
    LIST(const char *) names;
    bool given;
    Place place;
} ValueNames;

typedef struct {
    uint64_t count, growth, seed;
    uint64_t first_round, first_matrix; /* may be 0 */
    uint64_t matrices; /* as given, or 1; inputs_matrices_in_round has the last word */
    bool has_count, has_matrices;
    bool live;   /* an input is "-": there is one round, and a matrix for each frame on stdin */
    Shape shape; /* of generated inputs in round 1 */
    bool has_shape;
    Place count_place, matrices_place;
    LIST(RoundsInput) inputs;

    const char *formula;
    FormulaOrigin origin;
    Place formula_place;
    ValueNames results, save;

    /* Whoever runs the job sets these four. */
    uint64_t memory; /* the host's budget, or 0 for the default; a live frame must share it */
    bool has_output_folder;
    const FrameFeed *feed; /* in place of stdin, or NULL */
    Poll poll;             /* called while an input is unpacked, parsed or spooled */

    const char *result_file; /* where the last statement's value is saved, or NULL */
} RoundsSettings;

#endif
