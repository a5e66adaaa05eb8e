/* The kernel source for a job's formula. */
#include "session/job_run.h"

#include "api/handles.h"
#include "backend/registry.h"
#include "core/float_mode.h"
#include "rounds/programs.h"
#include "rounds/read.h"

static Status append_source(const Job *job, const SourceTarget *target, Text *source)
{
    static const char *const workloads[] = {"rounds", "gemm", "mlp"};
    JobSettings shared = {0};
    TRY(job_read(job, workloads, COUNT_OF(workloads), &shared));
    const Setting *sweep = setting_member(job->root, "sweep");
    if (sweep || shared.workload_index != 0) {
        error_set(STATUS_INVALID, "%s",
                  sweep ? "a sweep's runs may need different kernels; leave out the sweep, and "
                          "choose one run with --set"
                        : "only a rounds job has a formula to make a kernel for; matrix products "
                          "and networks run on the stock kernels");
        setting_locate(sweep ? sweep : shared.workload);
        return STATUS_INVALID;
    }
    TileLimits tiles;
    TRY(target->tiles(&tiles));
    RoundsSettings settings = {0};
    ProgramSet programs = {0};
    Status status = read_rounds(job, shared.workload, &settings);
    settings.has_output_folder = true; /* the run may be given one */
    if (status == STATUS_OK)
        status = rounds_programs(&settings, tiles, &programs);
    if (status == STATUS_OK)
        status = status_at(target->append(source, &programs), &settings.formula_place);
    program_set_free(&programs);
    rounds_settings_free(&settings);
    return status;
}

offload_status offload_job_emit(const offload_job *job, const char *target, offload_writer *writer,
                                void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    REQUIRE(target);
    REQUIRE(writer);
    const SourceTarget *found;
    Text source = {0};
    Status status = source_target_find(target, &found);
    if (status == STATUS_OK)
        status = append_source(&job->job, found, &source);
    if (status == STATUS_OK && !writer(source.data, source.length, context))
        status = FAIL(STATUS_FAILED, "the writer refused the source");
    text_free(&source);
    return public_status(status);
}
