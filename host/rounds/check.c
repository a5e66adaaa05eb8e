#include "rounds/rounds.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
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

static bool take_back_formula(Rounds *rounds, const MatrixInputs *matrix)
{
    for (size_t i = 0; i < rounds->set_aside.count; i++) {
        if (!typed_formula_fits(&rounds->set_aside.items[i], matrix))
            continue;
        const TypedFormula fitting = rounds->set_aside.items[i];
        rounds->set_aside.items[i] = rounds->typed;
        rounds->typed = fitting;
        return true;
    }
    return false;
}

Status rounds_fit_formula(Rounds *rounds, const MatrixInputs *matrix)
{
    enum { MOST_SET_ASIDE = 63 };
    if (typed_formula_fits(&rounds->typed, matrix) || take_back_formula(rounds, matrix))
        return STATUS_OK;
    /* If the formula was fine for an earlier matrix, this one's inputs are the cause. */
    const bool fitted_before = rounds->typed.computation != NULL;
    if (fitted_before && rounds_carry(rounds->settings) &&
        rounds->set_aside.count < MOST_SET_ASIDE) {
        TRY(LIST_ADD(rounds->set_aside, rounds->typed));
        rounds->typed = typed_formula_blank(&rounds->typed);
    }
    const Status status = typed_formula_make(&rounds->typed, matrix);
    if (status != STATUS_OK && fitted_before)
        error_add_context("round %" PRId64 ", matrix %" PRId64, matrix->round, matrix->matrix);
    TRY(status);
    rounds->carry.least_memory =
        max_u64(rounds->carry.least_memory, computation_least_memory(rounds->typed.computation));
    return note_outputs(rounds);
}

void rounds_forget_types(Rounds *rounds)
{
    typed_formula_clear(&rounds->typed);
    while (rounds->set_aside.count)
        typed_formula_clear(&rounds->set_aside.items[--rounds->set_aside.count]);
}

/* A stream's frames are unknown, so it takes all that it may. */
uint64_t carry_memory(const Rounds *rounds)
{
    const CarryNeeds *needs = &rounds->carry;
    const uint64_t spare =
        heap_host_spare(executor_heap(rounds->typed.executor), needs->least_memory);
    return rounds->settings->live ? spare : min_u64(spare, needs->buffer_bytes + needs->file_bytes);
}

Status rounds_open_matrix(const Rounds *rounds, MatrixId id, MatrixInputs *matrix)
{
    const Status status = matrix_inputs_open(matrix, &rounds->inputs, id, FILE_OPENED);
    if (status != STATUS_INVALID)
        return status;
    error_add_context("an input is damaged past its header, or was changed during the run%s",
                      rounds->settings->was_checked_elsewhere
                          ? ", or is not in the same place for every rank"
                          : "");
    return error_last()->status = STATUS_FAILED;
}

Status rounds_check_unchanged(Rounds *rounds, const MatrixInputs *matrix)
{
    for (size_t i = 0; i < matrix->count; i++) {
        const InputFile *file = matrix->files[i];
        bool unchanged = true;
        if (file)
            TRY(file_set_has_unchanged(&rounds->input_files, file, &unchanged));
        if (!unchanged)
            return status_at(FAIL(STATUS_FAILED,
                                  "%s was changed or replaced during the run; leave inputs alone "
                                  "until the run is over",
                                  file->path),
                             &rounds->inputs.list.items[i].given.place);
    }
    return STATUS_OK;
}

typedef struct {
    Rounds *rounds;
    CheckObserver *observer;
    void *context;
    MatrixInputs *matrix;
    AlikeMatrices alike; /* that the observer has yet to hear of */
    CarryCheck *carry;   /* or NULL */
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

/* A guessed length may be what the formula fails on, so then the data has to tell. */
static Status fit_described(Check *check, MatrixId id)
{
    Rounds *rounds = check->rounds;
    const Status status = rounds_fit_formula(rounds, check->matrix);
    if (status != STATUS_INVALID || !rounds->typed.lengths.is_guessed)
        return status;
    if (rounds->settings->live || executor_heap(rounds->typed.executor)->device->dry) {
        error_add_context("with the length of a bincount guessed, since it has no minlength");
        return status;
    }
    TRY(matrix_inputs_open(check->matrix, &rounds->inputs, id, FILE_OPENED));
    return rounds_fit_formula(rounds, check->matrix);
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
        const MatrixId id = {round, first + done};
        if (check->carry)
            carry_check_supply(check->carry, id, check->matrix);
        TRY(describe_matrix(check, id));
        if (check->alike.matrices >= MOST_UNREPORTED ||
            !typed_formula_fits(&rounds->typed, check->matrix))
            TRY(report_alike(check));
        TRY(fit_described(check, id));
        if (check->carry)
            carry_check_advance(check->carry, check->matrix, &rounds->typed);
        check->alike.matrices += step;
    }
    return report_alike(check);
}

/* One round stands for all that are left, once neither inputs nor carried types can be new. */
static Status check_rounds(Check *check)
{
    const RoundsSettings *settings = check->rounds->settings;
    const bool inputs_vary = check->rounds->inputs.vary_by_round;
    bool has_settled = !inputs_vary && !check->carry;
    for (uint64_t done = 0; done < settings->count; done++) {
        if (has_settled)
            return check_round(check, settings->first_round + done, settings->count - done);
        TRY(check_round(check, settings->first_round + done, 1));
        if (!inputs_vary)
            TRY(carry_check_end_round(check->carry, &has_settled));
    }
    return STATUS_OK;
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

static Status check_result_file(Rounds *rounds, const char *path)
{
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
    return saving_check(path, settings->result_format, result_file_key(settings, rounds->formula));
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
        (TypedFormula){&rounds->inputs, formula, executor, .keeps_c_order = rounds_carry(settings)};
    return carry_find_inputs(&rounds->inputs, formula);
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
    SCOPED(carry_check_free) CarryCheck carry = {0};
    if (rounds_carry(settings) && !settings->live)
        TRY(carry_check_begin(&rounds->inputs, &rounds->carry, check.carry = &carry));
    TRY(settings->live ? check_live(&check) : check_rounds(&check));
    if (check.carry)
        carry_note_forgotten(&rounds->inputs, &rounds->typed);
    return settings->result_file ? check_result_file(rounds, settings->result_file) : STATUS_OK;
}

void rounds_free(Rounds *rounds)
{
    rounds_forget_types(rounds);
    free(rounds->set_aside.items);
    inputs_free(&rounds->inputs);
    formula_free(rounds->formula);
    table_free(&rounds->table);
    file_set_free(&rounds->input_files);
    free(rounds->fingerprints.items);
    names_free(&rounds->saved_values);
}
