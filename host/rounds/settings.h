/* What a rounds job asks for. Its text is borrowed from whoever read the job. */
#ifndef OFFLOAD_ROUNDS_SETTINGS_H
#define OFFLOAD_ROUNDS_SETTINGS_H

#include "io/frame_reader.h"
#include "job/input.h"

/* Rounds and matrices are numbered in 32 bits of a Philox counter, whose last value is reserved. */
#define ROUNDS_MAX_NUMBER (UINT32_MAX - 1)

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
    LIST(JobInput) inputs;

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
