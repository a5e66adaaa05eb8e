/* A job file, a file for it to include and a --set option, between form feeds. The settings are
 * read, but the files that they name are never looked at. */
#include "fuzz.h"

#include "gemm/job.h"
#include "job/job.h"
#include "job/sweep.h"
#include "mlp/job.h"
#include "rounds/inputs.h"
#include "rounds/job.h"

#include <stdlib.h>

static Status try_rounds(const Job *job, const Setting *group)
{
    RoundsSettings settings;
    Text path = {0};
    Status status = read_rounds(job, group, &settings);
    for (size_t i = 0; status == STATUS_OK && i < settings.inputs.count; i++) {
        const JobInput *input = &settings.inputs.items[i];
        if (input->source == SOURCE_FILE)
            status = path_pattern_expand(input->pattern, (MatrixId){1, 2}, &path);
    }
    Formula *formula = NULL;
    if (status == STATUS_OK)
        status = formula_parse(settings.formula, &settings.origin, &formula);
    formula_free(formula);
    text_free(&path);
    rounds_settings_free(&settings);
    return status;
}

static Status try_gemm(const Job *job, const Setting *group)
{
    GemmSettings settings;
    const Status status = read_gemm(job, group, &settings);
    gemm_settings_free(&settings);
    return status;
}

static Status try_mlp(const Job *job, const Setting *group)
{
    MlpSettings settings;
    const Status status = read_mlp(job, group, true, &settings);
    mlp_settings_free(&settings);
    return status;
}

static Status try_workload(const Job *job)
{
    static const char *const names[] = {"rounds", "gemm", "mlp"};
    static Status (*const readers[])(const Job *, const Setting *) = {try_rounds, try_gemm,
                                                                      try_mlp};
    JobSettings settings;
    TRY(job_read(job, names, COUNT_OF(names), &settings));
    return readers[settings.workload_index](job, settings.workload);
}

static Status try_last_of_sweep(const Job *job)
{
    Sweep sweep = {0};
    Job made = {0};
    Status status = sweep_read(job, (const char *const[]){"threads", NULL}, &sweep);
    if (status == STATUS_OK) {
        REQUIRE(sweep.runs.count > 0 && sweep.runs.count <= MAX_SWEEP_RUNS);
        status = sweep_make_job(job, &sweep.runs.items[sweep.runs.count - 1], &made);
    }
    if (status == STATUS_OK)
        status = try_workload(&made);
    job_free(&made);
    sweep_free(&sweep);
    return status;
}

static Status apply_option(Job *job, Bytes option)
{
    char *path = bytes_to_string(take_until(&option, '=')), *value = bytes_to_string(option);
    const Status status = parse_override(job->root, path, value);
    free(path);
    free(value);
    return status;
}

static Status try_job(const char *path, Bytes option, Job *job)
{
    TRY(job_open(path, job));
    if (option.size)
        TRY(apply_option(job, option));
    Text json = {0};
    setting_append_json(job->root, &json);
    text_free(&json);
    return setting_member(job->root, "sweep") ? try_last_of_sweep(job) : try_workload(job);
}

Status fuzz_job(Bytes input)
{
    const Bytes text = take_until(&input, '\f');
    scratch_write("more.cfg", take_until(&input, '\f'));
    Job job = {0};
    const Status status = try_job(scratch_write("job.cfg", text), input, &job);
    job_free(&job);
    return status;
}
