#include "rounds/job.h"

#include <inttypes.h>
#include <stdlib.h>

static Status read_inputs(const Job *job, const Setting *inputs, RoundsSettings *settings)
{
    if (inputs->type != SETTING_GROUP)
        return FAIL_AT_SETTING(inputs, "expected a group, as in inputs = { x = \"x.npy\"; };");
    if (inputs->children.count > FORMULA_MAX_INPUTS)
        return FAIL_AT_SETTING(inputs, "a formula can have at most %d inputs", FORMULA_MAX_INPUTS);
    for (size_t i = 0; i < inputs->children.count; i++) {
        const Setting *setting = inputs->children.items[i];
        TRY(LIST_ADD(settings->inputs, (JobInput){0}));
        JobInput *input = &settings->inputs.items[i];
        TRY(read_input(job, setting, input));
        if (input->source == SOURCE_LIVE && settings->live)
            return status_at(
                FAIL(STATUS_INVALID, "only one input can be \"-\"; read the others from files"),
                &input->place);
        settings->live |= input->source == SOURCE_LIVE;
        if (input->source == SOURCE_PER_ROUND && !settings->has_count)
            settings->count = max_u64(settings->count, input->constants.count);
    }
    return STATUS_OK;
}

/* A list of names, or one name. */
static Status read_value_names(const Job *job, const Setting *setting, ValueNames *values)
{
    if (!setting)
        return STATUS_OK;
    values->given = true;
    values->place = place_of(job, setting);
    const bool list = setting->type == SETTING_LIST;
    for (size_t i = 0; i < (list ? setting->children.count : 1); i++) {
        const Setting *name = list ? setting->children.items[i] : setting;
        if (name->type != SETTING_TEXT || !formula_is_name(name->text))
            return FAIL_AT_SETTING(
                name, "expected a list of the formula's names, such as [\"total\", \"peak\"]");
        TRY(LIST_ADD(values->names, name->text));
    }
    return STATUS_OK;
}

static Status read_formula(const Job *job, const Setting *group, RoundsSettings *settings)
{
    const Setting *formula = setting_member(group, "formula");
    if (!formula)
        return FAIL_AT_SETTING(
            group, "there is no formula; add one, such as formula = \"total = sum(x)\";");
    if (!formula->text)
        return FAIL_AT_SETTING(formula,
                               "expected text in quotes, such as formula = \"total = sum(x)\";");
    settings->formula = formula->text;
    settings->formula_place = place_of(job, formula);
    settings->origin =
        (FormulaOrigin){.file = formula->file, .setting = settings->formula_place.setting};
    if (formula->file) {
        settings->origin.lines = formula->lines.count ? formula->lines.items : &formula->line;
        settings->origin.line_count = max_u64(formula->lines.count, 1);
    }
    return STATUS_OK;
}

static Status read_numbering(const Job *job, const Setting *group, RoundsSettings *settings)
{
    const Setting *count = setting_member(group, "count");
    const Setting *matrices = setting_member(group, "matrices");
    settings->has_count = count != NULL;
    settings->has_matrices = matrices != NULL;
    settings->count_place = place_of(job, count ? count : group);
    settings->matrices_place = place_of(job, matrices ? matrices : group);
    TRY(read_whole(group, "first_round", 0, ROUNDS_MAX_NUMBER, &settings->first_round));
    TRY(read_whole(group, "first_matrix", 0, ROUNDS_MAX_NUMBER, &settings->first_matrix));
    TRY(read_whole(group, "count", 1, ROUNDS_MAX_NUMBER, &settings->count));
    return read_whole(group, "matrices", 1, ROUNDS_MAX_NUMBER, &settings->matrices);
}

static Status check_numbering(const RoundsSettings *settings)
{
    if (rounds_last(settings) > ROUNDS_MAX_NUMBER)
        return status_at(FAIL(STATUS_INVALID,
                              "rounds are numbered up to %" PRIu32 "; lower first_round or count",
                              ROUNDS_MAX_NUMBER),
                         &settings->count_place);
    if (settings->live && settings->count > 1)
        return status_at(
            FAIL(STATUS_INVALID, "a job that reads \"-\" has one round; set count to 1"),
            &settings->count_place);
    if (settings->live && settings->matrices > 1)
        return status_at(FAIL(STATUS_INVALID, "a job that reads \"-\" has a matrix for each frame, "
                                              "until the stream ends; leave out matrices"),
                         &settings->matrices_place);
    return STATUS_OK;
}

static Status read_save_every(const Setting *setting, RoundsSettings *settings)
{
    if (setting->text && strcmp(setting->text, "last") == 0) {
        settings->save_every = SAVE_ONLY_LAST;
        return settings->live ? FAIL_AT_SETTING(setting, "nothing marks a stream's last frame; "
                                                         "give a number of frames")
                              : STATUS_OK;
    }
    if (setting_whole(setting, 1, ROUNDS_MAX_NUMBER, &settings->save_every) != STATUS_OK)
        return FAIL_AT_SETTING(setting, "expected a number of rounds, such as 100, or \"last\"");
    return STATUS_OK;
}

static Status read_carry(const Job *job, const Setting *group, RoundsSettings *settings)
{
    TRY(read_value_names(job, setting_member(group, "carry"), &settings->carry));
    const Setting *every = setting_member(group, "save_every");
    const Setting *saving = every ? every : setting_member(group, "save_from");
    const Setting *seconds = setting_member(group, "checkpoint_seconds");
    if ((saving || seconds) && !rounds_carry(settings))
        return FAIL_AT_SETTING(saving ? saving : seconds,
                               "this is for rounds that follow from each other; list their state, "
                               "as in carry = [\"psi\"];, or leave this out");
    if (saving && !settings->save.names.count)
        return FAIL_AT_SETTING(saving, "nothing is saved; list values, as in save = [\"%s\"];",
                               settings->carry.names.items[0]);
    if (every)
        TRY(read_save_every(every, settings));
    TRY(read_whole(group, "save_from", 0, ROUNDS_MAX_NUMBER, &settings->save_from));
    TRY(read_real(group, "checkpoint_seconds", &settings->checkpoint_seconds));
    if (seconds && settings->checkpoint_seconds < 0)
        return FAIL_AT_SETTING(seconds, "expected 0 or more seconds");
    return STATUS_OK;
}

bool rounds_save_is_due(const RoundsSettings *settings, MatrixId id)
{
    return settings->live
               ? id.matrix >= settings->save_from && id.matrix % settings->save_every == 0
               : rounds_that_save(settings, id.round, 1);
}

uint64_t rounds_that_save(const RoundsSettings *settings, uint64_t first, uint64_t count)
{
    const uint64_t every = settings->save_every, last = first + count - 1;
    if (every == SAVE_ONLY_LAST || last < settings->save_from)
        return last == rounds_last(settings);
    const uint64_t multiples =
        last / every + 1 - divide_up(max_u64(first, settings->save_from), every);
    return multiples + (last == rounds_last(settings) && last % every);
}

static Status read_result_file(const char *name, RoundsSettings *settings)
{
    if (strcmp(name, "-") == 0)
        return FAIL(STATUS_INVALID, "cannot save to stdout; name a .npy file, or leave out -o and "
                                    "print the whole result with --json");
    PathSuffix suffix;
    TRY(array_path_suffix(NULL, name, &suffix));
    settings->result_key = suffix.text;
    if (!(settings->result_file = strndup(name, suffix.length)))
        return FAIL_NO_MEMORY();
    TRY(save_format_of(settings->result_file, &settings->result_format));
    if (name[suffix.length] && settings->result_format != SAVE_AS_HDF5)
        return FAIL(STATUS_INVALID,
                    "cannot save to %s, since only HDF5 takes a key; name a .npy or .h5 file",
                    name);
    return STATUS_OK;
}

Status read_rounds(const Job *job, const Setting *group, RoundsSettings *settings)
{
    static const char *const names[] = {
        "formula",      "inputs", "count",      "matrices",  "shape",
        "growth",       "seed",   "results",    "save",      "first_round",
        "first_matrix", "carry",  "save_every", "save_from", "checkpoint_seconds",
        "save_format",  NULL};
    *settings = (RoundsSettings){.count = 1,
                                 .matrices = 1,
                                 .first_round = 1,
                                 .first_matrix = 1,
                                 .growth = 1,
                                 .seed = 1,
                                 .save_every = 1,
                                 .checkpoint_seconds = -1,
                                 .own_matrices.end = UINT64_MAX};
    TRY(read_check_group(group, names));
    TRY(read_numbering(job, group, settings));
    TRY(read_whole(group, "growth", 1, MAX_ELEMENTS, &settings->growth));
    TRY(read_whole(group, "seed", 0, INT64_MAX, &settings->seed));
    TRY(read_shape(group, "shape", &settings->shape));
    settings->has_shape = setting_member(group, "shape") != NULL;
    const Setting *inputs = setting_member(group, "inputs");
    if (inputs)
        TRY(read_inputs(job, inputs, settings));
    TRY(check_numbering(settings));
    TRY(read_formula(job, group, settings));
    TRY(read_value_names(job, setting_member(group, "results"), &settings->results));
    TRY(read_value_names(job, setting_member(group, "save"), &settings->save));
    int format = SAVE_AS_NPY;
    TRY(read_choice(group, "save_format", save_format_names, &format));
    settings->save_format = (SaveFormat)format;
    TRY(job->result_file ? read_result_file(job->result_file, settings) : STATUS_OK);
    return read_carry(job, group, settings);
}

void rounds_settings_free(RoundsSettings *settings)
{
    for (size_t i = 0; i < settings->inputs.count; i++)
        job_input_free(&settings->inputs.items[i]);
    free(settings->inputs.items);
    free(settings->results.names.items);
    free(settings->save.names.items);
    free(settings->carry.names.items);
    free(settings->result_file);
}
