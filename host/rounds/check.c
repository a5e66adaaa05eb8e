#include "rounds/rounds.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static Status note_outputs(Rounds *rounds)
{
    for (size_t i = 0; i < rounds->typed.values.count; i++) {
        const WantedValue *wanted = &rounds->typed.values.items[i];
        if (wanted->reported && wanted->value->shape.rank == 0)
            TRY(table_add_column(&rounds->table, wanted->value));
        if (wanted->saved == SAVED_IN_FOLDER)
            TRY(names_include(&rounds->saved_values, wanted->value->name));
    }
    if (!rounds->settings->writes_table)
        return STATUS_OK;
    return status_at(table_check_headings(&rounds->table), &rounds->settings->formula_place);
}

Status rounds_fit_formula(Rounds *rounds, const MatrixInputs *matrix)
{
    if (typed_formula_fits(&rounds->typed, matrix))
        return STATUS_OK;
    /* If the formula was fine for an earlier matrix, this one's inputs are the cause. */
    const bool fitted_before = rounds->typed.computation != NULL;
    const Status status = typed_formula_make(&rounds->typed, matrix);
    if (status != STATUS_OK && fitted_before)
        error_add_context("round %" PRId64 ", matrix %" PRId64, matrix->round, matrix->matrix);
    return status == STATUS_OK ? note_outputs(rounds) : status;
}

typedef struct {
    Rounds *rounds;
    CheckObserver *observer;
    void *context;
    MatrixInputs *matrix;
    AlikeMatrices alike; /* that the observer has yet to hear of */
} Check;

static Status report_alike(Check *check)
{
    if (check->alike.matrices)
        TRY(check->observer(check->context, &check->alike));
    check->alike.first.matrix += check->alike.matrices;
    check->alike.matrices = 0;
    return STATUS_OK;
}

static Status describe_matrix(Check *check, MatrixId id)
{
    MatrixInputs *matrix = check->matrix;
    FileSet *set = &check->rounds->input_files;
    TRY(matrix_inputs_open(matrix, &check->rounds->inputs, id, FILE_DESCRIBED));
    for (size_t i = 0; i < matrix->count; i++) {
        if (matrix->files[i])
            TRY(file_set_add_input(set, matrix->files[i]));
    }
    for (size_t i = 0; i < matrix->stamps.count; i++)
        TRY(LIST_ADD(check->rounds->fingerprints, stamp_fingerprint(&matrix->stamps.items[i])));
    return STATUS_OK;
}

/* This round stands for `like_it` rounds, itself included. */
static Status check_round(Check *check, uint64_t round, uint64_t like_it)
{
    enum { MOST_UNREPORTED = 64 };
    Rounds *rounds = check->rounds;
    const uint64_t matrices =
        rounds->settings->live ? 1 : inputs_matrices_in_round(&rounds->inputs, round);
    const uint64_t step = rounds->inputs.vary_by_matrix ? 1 : matrices;
    const uint64_t first = rounds->settings->first_matrix;
    check->alike = (AlikeMatrices){{round, first}, 0, like_it, &rounds->typed};
    for (uint64_t done = 0; done < matrices; done += step) {
        TRY(describe_matrix(check, (MatrixId){round, first + done}));
        if (check->alike.matrices >= MOST_UNREPORTED ||
            !typed_formula_fits(&rounds->typed, check->matrix))
            TRY(report_alike(check));
        TRY(rounds_fit_formula(rounds, check->matrix));
        check->alike.matrices += step;
    }
    return report_alike(check);
}

static Status note_saved_values(Rounds *rounds, const ValueNames *values)
{
    for (size_t i = 0; i < values->names.count; i++)
        TRY(names_include(&rounds->saved_values, values->names.items[i]));
    return STATUS_OK;
}

static Status check_live(Check *check)
{
    Rounds *rounds = check->rounds;
    const RoundsSettings *settings = rounds->settings;
    if (rounds->inputs.frames->raw)
        return check_round(check, settings->first_round, 1);
    TRY(describe_matrix(check, (MatrixId){settings->first_round, settings->first_matrix}));
    /* Until a record has come, any named result may turn out to be an array, and be saved. */
    TRY(note_saved_values(rounds, &settings->results));
    return note_saved_values(rounds, &settings->save);
}

/* Names that ask for something other than a .npy file. */
static Status check_result_name(const char *path)
{
    static const char *const other_formats[] = {".csv", ".tsv", ".txt",        ".json",
                                                ".npz", ".gz",  ".bin",        ".raw",
                                                ".mat", ".h5",  ".safetensors"};
    if (strcmp(path, "-") == 0)
        return FAIL(STATUS_INVALID, "cannot save to stdout; name a .npy file, or leave out -o and "
                                    "print the whole result with --json");
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(other_formats); i++) {
        if (strcasecmp(ending, other_formats[i]) == 0)
            return FAIL(STATUS_INVALID,
                        "results are saved as .npy, not as %s; name the file %.*s.npy", ending,
                        (int)(ending - path), path);
    }
    return STATUS_OK;
}

static Status check_result_file(Rounds *rounds, const char *path)
{
    TRY(check_result_name(path));
    const RoundsSettings *settings = rounds->settings;
    if (settings->count > 1 || inputs_matrices_in_round(&rounds->inputs, settings->first_round) > 1)
        return FAIL(STATUS_INVALID,
                    "%s can hold the result of only one matrix; use an output folder", path);
    if (file_set_has(&rounds->input_files, path))
        return FAIL(STATUS_INVALID,
                    "%s is an input, and the run would save over it; choose another name", path);
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return FAIL(STATUS_INVALID,
                    "cannot save to %s, which is a folder, a pipe or a device; name a file", path);
    PendingFile trial;
    if (pending_file_open(&trial, path) != STATUS_OK)
        return FAIL_BLAMING_INPUT("%s; name a file in a folder that you can write to",
                                  error_last()->message);
    pending_file_discard(&trial);
    return STATUS_OK;
}

Status rounds_create(const RoundsSettings *settings, Executor *executor, Rounds *rounds)
{
    *rounds = (Rounds){.settings = settings};
    Formula *formula;
    TRY(status_at(formula_parse(settings->formula, &settings->origin, &formula),
                  &settings->formula_place));
    rounds->formula = formula;
    rounds->table.inputs = &rounds->inputs;
    TRY(inputs_create(settings, formula, &rounds->inputs));
    rounds->typed =
        (TypedFormula){.inputs = &rounds->inputs, .formula = formula, .executor = executor};
    return STATUS_OK;
}

Status rounds_check(const RoundsSettings *settings, Executor *executor, CheckObserver *observer,
                    void *context, Rounds *rounds)
{
    *rounds = (Rounds){.settings = settings};
    if (settings->save.names.count && !settings->has_output_folder)
        return status_at(FAIL(STATUS_INVALID,
                              "there is no folder to save in; add output = \"results\"; to the "
                              "job, or give --out DIR"),
                         &settings->save.place);
    TRY(rounds_create(settings, executor, rounds));
    SCOPED(matrix_inputs_free) MatrixInputs matrix = {0};
    Check check = {rounds, observer, context, .matrix = &matrix};
    if (settings->live)
        TRY(check_live(&check));
    const uint64_t step = rounds->inputs.vary_by_round ? 1 : settings->count;
    for (uint64_t done = 0; !settings->live && done < settings->count; done += step)
        TRY(check_round(&check, settings->first_round + done, step));
    return settings->result_file ? check_result_file(rounds, settings->result_file) : STATUS_OK;
}

void rounds_free(Rounds *rounds)
{
    typed_formula_clear(&rounds->typed);
    inputs_free(&rounds->inputs);
    formula_free(rounds->formula);
    table_free(&rounds->table);
    file_set_free(&rounds->input_files);
    free(rounds->fingerprints.items);
    names_free(&rounds->saved_values);
}
