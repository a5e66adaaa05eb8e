#include "gemm/job.h"

#include "job/input.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Status read_float(const Setting *group, const char *name, float *value)
{
    double real = *value;
    TRY(read_real(group, name, &real));
    if (fabs(real) > FLT_MAX)
        return FAIL_AT(setting_member(group, name), "this overflows float32; make it smaller");
    if (real != 0 && fabs(real) < FLT_MIN)
        return FAIL_AT(setting_member(group, name),
                       "this underflows float32; make it larger, or 0");
    *value = (float)real;
    return STATUS_OK;
}

static Status read_operand(const Job *job, const Setting *group, Part part,
                           OperandSettings *operand)
{
    const Setting *setting = setting_member(group, operand_names[part]);
    operand->place = place_of(job, setting ? setting : group);
    if (!setting)
        return STATUS_OK;
    operand->is_number = part == PART_BIAS && setting->type == SETTING_NUMBER;
    if (operand->is_number)
        return read_float(group, setting->name, &operand->number);
    JobInput input;
    TRY(read_file_input(job, setting, &input, &operand->file));
    if (input.source == SOURCE_FILE)
        return STATUS_OK;
    return FAIL_AT(setting,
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
            return FAIL_AT(group,
                           "the size %s is unknown; name the files a and b, or give m, n and k "
                           "for random operands",
                           size_names[axis]);
        settings->sizes[axis].given = size != NULL;
        settings->sizes[axis].place = place_of(job, size ? size : group);
        TRY(read_whole(group, size_names[axis], 0, MAX_ELEMENTS, &settings->sizes[axis].value));
    }
    return STATUS_OK;
}

Status read_gemm(const Job *job, const Setting *group, GemmSettings *settings)
{
    static const char *const names[] = {"a",    "b",           "m",           "n",     "k",
                                        "seed", "transpose_a", "transpose_b", "alpha", "beta",
                                        "bias", "activation",  "precision",   "block", NULL};
    *settings = (GemmSettings){.seed = 1, .alpha = 1, .beta = 1, .place = place_of(job, group)};
    TRY(read_check_group(group, names));
    for (Part part = 0; part < PART_C; part++)
        TRY(read_operand(job, group, part, &settings->operands[part]));
    TRY(read_sizes(job, group, settings));
    TRY(read_whole(group, "seed", 0, INT64_MAX, &settings->seed));
    TRY(read_bool(group, "transpose_a", &settings->transpose_a));
    TRY(read_bool(group, "transpose_b", &settings->transpose_b));
    TRY(read_float(group, "alpha", &settings->alpha));
    TRY(read_float(group, "beta", &settings->beta));

    int activation = ACTIVATION_NONE, precision = PRECISION_FP32;
    TRY(read_choice(group, "activation", activation_names, &activation));
    TRY(read_choice(group, "precision", narrow_precision_names, &precision));
    settings->activation = (Activation)activation;
    settings->precision = (Precision)precision;
    TRY(read_text(group, "block", &settings->block));
    if (settings->block)
        settings->block_place = place_of(job, setting_member(group, "block"));
    if (settings->block && strcmp(settings->block, "auto") == 0)
        settings->block = NULL;
    return STATUS_OK;
}

void gemm_settings_free(GemmSettings *settings)
{
    for (Part part = 0; part < PART_C; part++)
        file_spec_free(&settings->operands[part].file);
}
