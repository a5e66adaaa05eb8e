/* What a job's inputs hold for each round and matrix, and how many matrices that makes. */
#include "rounds/inputs.h"

#include "core/machine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_FRAME_BUFFER (256 * MIB)

/* Its bounds choose types, so they are the same for a part of a job as for the whole. */
static Status add_number(Inputs *inputs, const Formula *formula, const char *name,
                         InputSource source, uint64_t first)
{
    if (!formula_reads(formula, name))
        return STATUS_OK;
    for (size_t i = 0; i < inputs->list.count; i++) {
        if (strcmp(inputs->list.items[i].given.type.name, name) == 0)
            return STATUS_OK;
    }
    const JobInput number = {.source = source,
                             .type = {.name = name,
                                      .kind = INPUT_CONSTANT,
                                      .dtype = DTYPE_INT64,
                                      .has_bounds = true,
                                      .bounds = {min_u64(first, 1), ROUNDS_MAX_NUMBER}}};
    return LIST_ADD(inputs->list, (Input){.given = number, .read = true});
}

/* The number that a list's first item belongs to, where `count` numbers from `first` on are run.
 * A list that reaches the last of them counts from 1, so that part of a job can be run alone. */
static uint64_t list_start(uint64_t length, uint64_t first, uint64_t count)
{
    return first > 0 && length >= first + count - 1 ? 1 : first;
}

static Status check_length(uint64_t length, const char *items, uint64_t first, uint64_t count,
                           const char *setting)
{
    if (length == count || length >= max_u64(first, 1) + count - 1)
        return STATUS_OK;
    if (first <= 1)
        return FAIL(STATUS_INVALID,
                    "%s is %" PRIu64 ", but the number of %s is %" PRIu64
                    "; add the missing ones, or lower %s",
                    setting, count, items, length, setting);
    return FAIL(STATUS_INVALID,
                "the number of %s is %" PRIu64 "; give %" PRIu64 ", one for each from %" PRIu64
                " on, or at least %" PRIu64 ", counted from 1",
                items, length, count, first, first + count - 1);
}

static const Names *matches_in_round(const Inputs *inputs, const Input *input, uint64_t round)
{
    if (!input->matches.count)
        return NULL;
    return &input->matches
                .items[input->matches.count > 1 ? round - inputs->settings->first_round : 0];
}

uint64_t inputs_matrices_in_round(const Inputs *inputs, uint64_t round)
{
    const RoundsSettings *settings = inputs->settings;
    if (settings->live)
        return ROUNDS_MAX_NUMBER - settings->first_matrix + 1;
    for (size_t i = 0; !settings->has_matrices && i < inputs->list.count; i++) {
        const Names *names = matches_in_round(inputs, &inputs->list.items[i], round);
        if (names)
            return names->count;
    }
    return inputs->listed_matrices;
}

static uint64_t matrix_list_start(const Inputs *inputs, uint64_t length, uint64_t round)
{
    return list_start(length, inputs->settings->first_matrix,
                      inputs_matrices_in_round(inputs, round));
}

const char *inputs_matched_file(const Inputs *inputs, size_t index, MatrixId id)
{
    const Names *names = matches_in_round(inputs, &inputs->list.items[index], id.round);
    if (!names)
        return NULL;
    const uint64_t position = id.matrix - matrix_list_start(inputs, names->count, id.round);
    return position < names->count ? names->items[position] : NULL;
}

uint64_t inputs_list_start(const Inputs *inputs, size_t index, uint64_t round)
{
    const JobInput *input = &inputs->list.items[index].given;
    return input->source == SOURCE_PER_ROUND
               ? list_start(input->constants.count, inputs->settings->first_round,
                            inputs->settings->count)
               : matrix_list_start(inputs, input->constants.count, round);
}

const Constant *inputs_constant(const Inputs *inputs, size_t index, MatrixId id)
{
    const JobInput *input = &inputs->list.items[index].given;
    if (input->source == SOURCE_CONSTANT)
        return input->constants.items;
    const uint64_t number = input->source == SOURCE_PER_ROUND ? id.round : id.matrix;
    const uint64_t position = number - inputs_list_start(inputs, index, id.round);
    return position < input->constants.count ? &input->constants.items[position] : NULL;
}

bool input_matches_matrices(const JobInput *input)
{
    return input->source == SOURCE_FILE && !input->file.is_stack && strchr(input->pattern, '*');
}

bool input_has_file_per_matrix(const JobInput *input)
{
    return input_matches_matrices(input) || path_pattern_uses(input->pattern, "matrix");
}

bool input_is_steady_file(const Inputs *inputs, size_t index)
{
    const Input *input = &inputs->list.items[index];
    return input->read && input->given.source == SOURCE_FILE &&
           (inputs->settings->live ? !input_has_file_per_matrix(&input->given)
                                   : !path_pattern_uses(input->given.pattern, "round"));
}

/* Folders are listed once, so that files which appear later do not renumber the matrices. */
static Status prepare_file(Inputs *inputs, Input *input)
{
    const char *pattern = input->given.pattern;
    const bool per_matrix = input_has_file_per_matrix(&input->given);
    const bool per_round = path_pattern_uses(pattern, "round");
    inputs->files_per_matrix += per_matrix;
    inputs->vary_by_matrix |= per_matrix;
    inputs->vary_by_round |= per_round;
    if (!input_matches_matrices(&input->given))
        return STATUS_OK;
    if (path_pattern_uses(pattern, "matrix"))
        return FAIL(STATUS_INVALID, "both * and {matrix} choose a file for each matrix; keep one");
    return glob_files(input->given.folder, pattern, inputs->settings->first_round,
                      per_round ? inputs->settings->count : 1, &input->matches);
}

static Status prepare_live(Inputs *inputs, const JobInput *input)
{
    if (!inputs->settings->feed && isatty(STDIN_FILENO))
        return FAIL(STATUS_INVALID, "\"-\" reads arrays from stdin, which is a terminal; pipe them "
                                    "in, as in PROGRAM | offload ...");
    inputs->raw_frame = tensor_in_memory(input->type.dtype, &input->type.shape, NULL);
    inputs->raw_frame.swapped = input->swapped;
    inputs->frames = malloc(sizeof *inputs->frames);
    if (!inputs->frames)
        return FAIL_NO_MEMORY();
    const uint64_t memory = inputs->settings->memory;
    *inputs->frames = (FrameReader){
        .feed = inputs->settings->feed,
        .fd = STDIN_FILENO,
        .raw = input->has_own_shape ? &inputs->raw_frame : NULL,
        .largest_buffer =
            memory ? memory / 4 : min_u64(machine_memory() / 16, DEFAULT_FRAME_BUFFER),
        .poll = inputs->settings->poll};
    return STATUS_OK;
}

static Status prepare_generated(Inputs *inputs, const JobInput *input)
{
    const RoundsSettings *settings = inputs->settings;
    if (input->has_own_shape)
        return STATUS_OK;
    if (!settings->has_shape)
        return FAIL(STATUS_INVALID,
                    "a generated input needs a shape; add shape = [ROWS, COLUMNS]; to rounds, "
                    "or to this input");
    inputs->vary_by_round |=
        settings->growth > 1 && settings->shape.rank > 0 && shape_size(&settings->shape) > 0;
    return STATUS_OK;
}

/* Each value keeps its own type, so that a longer list leaves earlier results as they were. */
static bool mixes_types(const JobInput *input)
{
    for (size_t i = 1; i < input->constants.count; i++) {
        if (input->constants.items[i].dtype != input->constants.items[0].dtype)
            return true;
    }
    return false;
}

static Status prepare(Inputs *inputs, Input *input)
{
    const JobInput *given = &input->given;
    const RoundsSettings *settings = inputs->settings;
    switch (given->source) {
    case SOURCE_FILE: return prepare_file(inputs, input);
    case SOURCE_LIVE: return prepare_live(inputs, given);
    case SOURCE_GENERATED: return prepare_generated(inputs, given);
    case SOURCE_PER_ROUND:
        inputs->vary_by_round |= mixes_types(given);
        return check_length(given->constants.count, "per_round values", settings->first_round,
                            settings->count, "count");
    case SOURCE_PER_MATRIX:
        inputs->vary_by_matrix |= mixes_types(given);
        if (!settings->has_matrices)
            inputs->listed_matrices = max_u64(inputs->listed_matrices, given->constants.count);
        return STATUS_OK;
    default: return STATUS_OK;
    }
}

/* `leader` is the first input with a *, which the others must agree with. */
static Status check_items(const Inputs *inputs, const Input *input, uint64_t round,
                          const Input **leader)
{
    const uint64_t first = inputs->settings->first_matrix;
    const uint64_t matrices = inputs_matrices_in_round(inputs, round);
    if (input->read && input->given.source == SOURCE_PER_MATRIX)
        return check_length(input->given.constants.count, "per_matrix values", first, matrices,
                            "matrices");
    const Names *names = matches_in_round(inputs, input, round);
    if (!names)
        return STATUS_OK;
    *leader = *leader ? *leader : input;
    const size_t expected = matches_in_round(inputs, *leader, round)->count;
    if (names->count != expected)
        return FAIL(
            STATUS_INVALID,
            "the number of files is %zu for %s but %zu for %s; each matrix needs one of each",
            names->count, input->given.pattern, expected, (*leader)->given.pattern);
    return check_length(names->count, "files that match", first, matrices, "matrices");
}

static Status check_round(const Inputs *inputs, uint64_t round)
{
    const RoundsSettings *settings = inputs->settings;
    if (settings->first_matrix + inputs_matrices_in_round(inputs, round) - 1 > ROUNDS_MAX_NUMBER)
        return status_at(FAIL(STATUS_INVALID,
                              "matrices are numbered up to %" PRIu32
                              "; lower first_matrix or matrices",
                              ROUNDS_MAX_NUMBER),
                         &settings->matrices_place);
    const Input *leader = NULL;
    for (size_t i = 0; i < inputs->list.count; i++) {
        const Input *input = &inputs->list.items[i];
        TRY(status_at(check_items(inputs, input, round, &leader), &input->given.place));
    }
    return STATUS_OK;
}

/* Whether lists and matched files suffice for every matrix. */
static Status check_rounds(const Inputs *inputs)
{
    size_t differing = 1;
    for (size_t i = 0; i < inputs->list.count; i++)
        differing = max_u64(differing, inputs->list.items[i].matches.count);
    for (size_t i = 0; i < differing; i++) {
        const uint64_t round = inputs->settings->first_round + i;
        const Status status = check_round(inputs, round);
        if (status != STATUS_OK && differing > 1)
            error_add_context("round %" PRIu64, round);
        TRY(status);
    }
    return STATUS_OK;
}

Status inputs_create(const RoundsSettings *settings, const Formula *formula, Inputs *inputs)
{
    *inputs = (Inputs){.settings = settings, .listed_matrices = settings->matrices};
    for (size_t i = 0; i < settings->inputs.count; i++) {
        const JobInput *given = &settings->inputs.items[i];
        const bool read = given->source == SOURCE_LIVE || formula_reads(formula, given->type.name);
        TRY(LIST_ADD(inputs->list, (Input){.given = *given, .read = read}));
        if (read)
            TRY(status_at(prepare(inputs, &inputs->list.items[i]), &given->place));
    }
    TRY(add_number(inputs, formula, "round_number", SOURCE_ROUND_NUMBER, settings->first_round));
    TRY(add_number(inputs, formula, "matrix_number", SOURCE_MATRIX_NUMBER, settings->first_matrix));
    return settings->live ? STATUS_OK : check_rounds(inputs);
}

void inputs_free(Inputs *inputs)
{
    for (size_t i = 0; i < inputs->list.count; i++) {
        Input *input = &inputs->list.items[i];
        for (size_t round = 0; round < input->matches.count; round++)
            names_free(&input->matches.items[round]);
        free(input->matches.items);
        input_file_release(&input->kept);
        text_free(&input->notice);
    }
    free(inputs->list.items);
    free(inputs->carried.items);
    if (inputs->frames)
        frame_reader_free(inputs->frames);
    free(inputs->frames);
}
