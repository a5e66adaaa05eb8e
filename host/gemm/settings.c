#include "gemm/job.h"

#include "job/input.h"

#include <string.h>

static Place place_in(const Job *job, const Setting *group, const char *name)
{
    const Setting *setting = setting_member(group, name);
    return place_of(job, setting ? setting : group);
}

static Status read_factor(const Job *job, const Setting *group, const char *name, RealSetting *real)
{
    *real = (RealSetting){1, place_in(job, group, name)};
    return read_real(group, name, &real->value);
}

static Status read_operand(const Job *job, const Setting *group, Part part, GemmSettings *settings)
{
    const Setting *setting = setting_member(group, part_names[part]);
    OperandSettings *operand = &settings->operands[part];
    operand->place = place_in(job, group, part_names[part]);
    if (!setting)
        return STATUS_OK;
    settings->bias_is_number = part == PART_BIAS && setting->type == SETTING_NUMBER;
    if (settings->bias_is_number)
        return read_factor(job, group, setting->name, &settings->bias);
    JobInput input;
    TRY(read_file_input(job, setting, &input, &operand->file));
    if (input.source == SOURCE_FILE)
        return STATUS_OK;
    return FAIL_AT_SETTING(
        setting,
        "expected a file, as in %s = \"%s.npy\"; for random operands, leave a and "
        "b out and give m, n and k",
        setting->name, setting->name);
}

static Status read_sizes(const Job *job, const Setting *group, GemmSettings *settings)
{
    const bool a = settings->operands[PART_A].file.path, b = settings->operands[PART_B].file.path;
    const bool from_file[AXIS_COUNT] = {a, b, a || b};
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const Setting *size = setting_member(group, size_names[axis]);
        if (!size && !from_file[axis])
            return FAIL_AT_SETTING(
                group,
                "the size %s is unknown; name the files a and b, or give m, n and k "
                "for random operands",
                size_names[axis]);
        settings->sizes[axis].given = size != NULL;
        settings->sizes[axis].place = place_in(job, group, size_names[axis]);
        TRY(read_whole(group, size_names[axis], 0, MAX_ELEMENTS, &settings->sizes[axis].value));
    }
    return STATUS_OK;
}

Status read_gemm(const Job *job, const Setting *group, GemmSettings *settings)
{
    static const char *const names[] = {
        "a",     "b",    "m",    "n",          "k",         "seed",  "transpose_a", "transpose_b",
        "alpha", "beta", "bias", "activation", "precision", "block", "save_format", NULL};
    *settings = (GemmSettings){.seed = 1,
                               .precision = GEMM_PRECISION_COUNT,
                               .place = place_of(job, group),
                               .activation_place = place_in(job, group, "activation"),
                               .block_place = place_in(job, group, "block")};
    TRY(read_check_group(group, names));
    for (Part part = 0; part < PART_C; part++)
        TRY(read_operand(job, group, part, settings));
    TRY(read_sizes(job, group, settings));
    TRY(read_whole(group, "seed", 0, INT64_MAX, &settings->seed));
    TRY(read_bool(group, "transpose_a", &settings->transposes[PART_A]));
    TRY(read_bool(group, "transpose_b", &settings->transposes[PART_B]));
    TRY(read_factor(job, group, "alpha", &settings->alpha));
    TRY(read_factor(job, group, "beta", &settings->beta));

    const char *activation = "none";
    TRY(read_text(group, "activation", &activation));
    TRY(status_at(activation_parse(activation, &settings->activation, &settings->negative_slope),
                  &settings->activation_place));
    TRY(read_choice(group, "precision", gemm_precision_names, &settings->precision));
    int format = SAVE_AS_NPY;
    TRY(read_choice(group, "save_format", save_format_names, &format));
    settings->save_format = (SaveFormat)format;
    TRY(read_text(group, "block", &settings->block));
    if (settings->block && strcmp(settings->block, "auto") == 0)
        settings->block = NULL;
    return STATUS_OK;
}

void gemm_settings_free(GemmSettings *settings)
{
    for (Part part = 0; part < PART_C; part++)
        file_spec_free(&settings->operands[part].file);
}
