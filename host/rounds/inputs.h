/* From a job's settings to the arrays of one matrix. */
#ifndef OFFLOAD_ROUNDS_INPUTS_H
#define OFFLOAD_ROUNDS_INPUTS_H

#include "io/frame_reader.h"
#include "io/input_file.h"
#include "io/path_pattern.h"
#include "io/saving.h"
#include "job/input.h"

/* Rounds and matrices are numbered in 32 bits of a Philox counter, whose last value is reserved. */
#define ROUNDS_MAX_NUMBER (UINT32_MAX - 1)

typedef struct {
    LIST(const char *) names;
    bool given;
    Place place;
} ValueNames;

/* Of a job's matrix numbers, counted from 0. */
typedef struct {
    uint64_t first, end;
} MatrixRange;

#define SAVE_ONLY_LAST UINT64_MAX

/* What a rounds job asks for. Its text is borrowed from whoever read the job. */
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
    ValueNames results, save, carry;
    SaveFormat save_format;    /* in the output folder */
    uint64_t save_every;       /* rounds, or frames of a stream; or SAVE_ONLY_LAST */
    uint64_t save_from;        /* none before this one is saved, unless it is the last */
    double checkpoint_seconds; /* negative unless it is given */

    /* Whoever runs the job sets these five. */
    uint64_t memory; /* the host's budget, or 0 for the default; a live frame must share it */
    bool has_output_folder; /* or is taken to have one, where nothing is saved */
    bool writes_table;
    const FrameFeed *feed; /* in place of stdin, or NULL */
    Poll poll;             /* called while an input is unpacked, parsed or spooled */

    bool was_checked_elsewhere; /* by another rank, whose files may not be these */
    MatrixRange own_matrices;   /* with `carry`: those whose values it holds, if the job has them */

    char *result_file;      /* where the last statement's value is saved, or NULL; not borrowed */
    const char *result_key; /* NULL for that value's name */
    SaveFormat result_format;
} RoundsSettings;

static inline uint64_t rounds_last(const RoundsSettings *settings)
{
    return settings->first_round + settings->count - 1;
}

static inline bool rounds_carry(const RoundsSettings *settings)
{
    return settings->carry.names.count > 0;
}

/* Whether this matrix writes the values in `save`. */
bool rounds_save_is_due(const RoundsSettings *settings, MatrixId id);
/* How many of `count` rounds from `first` on write them. */
uint64_t rounds_that_save(const RoundsSettings *settings, uint64_t first, uint64_t count);

typedef struct {
    JobInput given;
    bool read; /* by the formula; the others are never opened */
    bool is_carried;
    /* What a * matched: a list for each round, or only one if the path has no {round}. */
    FileNamesByRound matches;
    InputFile *kept; /* for the next matrix, if that reads the same file */
    Text notice;     /* those of its first few files that have one */
} Input;

/* The job's inputs, then round_number and matrix_number if the formula reads them. It must not
 * move. */
typedef struct {
    const RoundsSettings *settings;
    LIST(Input) list;
    LIST(size_t) carried;     /* indices into that, in the order of `carry` */
    uint64_t listed_matrices; /* in each round, unless a * decides */
    size_t files_per_matrix;  /* that are its own */
    FrameReader *frames;      /* of a live job */
    Tensor raw_frame;
    /* Whether the files or shapes can differ from one round, or matrix, to the next. */
    bool vary_by_round, vary_by_matrix;
} Inputs;

/* Call inputs_free whether or not this succeeds. */
Status inputs_create(const RoundsSettings *settings, const Formula *formula, Inputs *inputs);
void inputs_free(Inputs *inputs);

/* At least 1, numbered from first_matrix; a * may match more files in one round than in another.
 * For a live job it is the most that can be numbered. */
uint64_t inputs_matrices_in_round(const Inputs *inputs, uint64_t round);

/* The file that the * of input `index` matched for this matrix, spelt as the job would spell it, or
 * NULL if that input has no *. It lasts as long as `inputs`, and opens nothing. */
const char *inputs_matched_file(const Inputs *inputs, size_t index, MatrixId id);

/* The round or matrix that the first value of a per_round or per_matrix input belongs to. */
uint64_t inputs_list_start(const Inputs *inputs, size_t index, uint64_t round);
/* NULL if the list ends before this matrix, which only a live job's can. */
const Constant *inputs_constant(const Inputs *inputs, size_t index, MatrixId id);

/* Whether it has a * that gives each matrix a file, as that of a stack does not. */
bool input_matches_matrices(const JobInput *input);
/* Whether matrices of one round read different files for this input. */
bool input_has_file_per_matrix(const JobInput *input);
/* Whether a matrix number reads the same file for it in every round, or a stream for every frame.
 */
bool input_is_steady_file(const Inputs *inputs, size_t index);

/* What tells one version of an input file from another. */
typedef struct {
    const char *input;
    const char *name; /* as in the job, with its fields and * filled in, and without its folder */
    uint64_t size;
    int64_t modified_ns;    /* since 1970 */
    const Place *place;     /* of the input; NULL in a journal */
    const FileParts *parts; /* while its file is open; NULL in a journal */
} FileStamp;

uint64_t stamp_fingerprint(const FileStamp *stamp);

/* An array from an earlier round, which stands in for an input. */
typedef struct {
    bool is_held;
    bool is_weak; /* it is typed as a constant */
    Tensor array;
} HeldInput;

/* One matrix's inputs, in the order of the list. Zero it once; it can then be opened and closed
 * any number of times, and must not move while it is open. */
typedef struct {
    const HeldInput *held; /* one for each input, or NULL; the owner sets it before opening */
    size_t count;
    bool has_data;         /* its arrays are more than described */
    bool follows_in_batch; /* a matrix that was computed with it has been verified */
    Tensor *arrays;
    InputFile **files; /* NULL for other inputs */
    Text path, names;  /* `names` holds the text of the stamps */
    int64_t round, matrix;
    LIST(FileStamp) stamps; /* of its files, as they were when opened; valid until the next open */
} MatrixInputs;

/* With FILE_DESCRIBED the arrays have only their dtype and shape, and nothing is unpacked; a stream
 * of .npy records has neither. With FILE_STAMPED only `stamps` is filled in. */
Status matrix_inputs_open(MatrixInputs *matrix, const Inputs *inputs, MatrixId id,
                          FileAccess access);

/* Takes the place of matrix_inputs_open in a live job: waits for the next frame, then opens the
 * other inputs. The frame lasts until the next call. A frame cut short is an error. */
Status matrix_inputs_open_frame(MatrixInputs *matrix, const Inputs *inputs, MatrixId id,
                                FrameOutcome *outcome);

/* Fails, naming the file, if one has been changed, replaced or removed since it was opened. Call it
 * after computing, or failing to, and before closing. */
Status matrix_inputs_verify(const MatrixInputs *matrix);
/* Fails if a file's CRC does not match. Call it after computing, and before a result counts. */
Status matrix_inputs_check_crcs(const MatrixInputs *matrix, Poll poll);
/* For a split matrix: each later part calls the first instead, and its first part the second too.
 */
Status matrix_inputs_hand_over_crcs(const MatrixInputs *matrix, Poll poll, Text *account);
Status matrix_inputs_take_over_crcs(const MatrixInputs *matrix, Poll poll, const Text *account);

void matrix_inputs_close(MatrixInputs *matrix);
void matrix_inputs_free(MatrixInputs *matrix);

#endif
