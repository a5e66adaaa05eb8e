#include "backend/fpga/pipeline.h"

#include "backend/fpga/emulation.h"
#include "backend/fpga/pipeline_source.h"

#include <inttypes.h>
#include <stdio.h>

#define SWITCH "OFFLOAD_FPGA_PIPELINE"

static Status plan_pipeline(const DeviceOptions *options, PipelineChoice *choice)
{
    TRY(options->find_programs(options->job, pipeline_tiles(), &choice->programs));
    return pipeline_check(&choice->programs);
}

/* A job that is wrong comes here too, and its own checks then report that. */
static Status settle_for_engine(Status status, PipelineChoice *choice)
{
    if (status == STATUS_OK)
        return STATUS_OK;
    program_set_free(&choice->programs);
    snprintf(choice->notice, sizeof choice->notice, "this job runs on the engine: %.900s",
             error_last()->message);
    return status == STATUS_STOPPED ? status : STATUS_OK;
}

static Status take_named(const DeviceOptions *options, WantedDesign wanted, Bitstream *bitstream,
                         PipelineChoice *choice)
{
    Manifest manifest;
    if (manifest_read(options->bitstream, &manifest) != STATUS_OK || !manifest.formula)
        return STATUS_OK;
    TRY(plan_pipeline(options, choice));
    wanted.formula = program_set_hash(&choice->programs);
    if (wanted.formula != manifest.formula)
        return FAIL(
            STATUS_INVALID,
            "bitstream %s is the pipeline of another formula, or of other types or results; "
            "leave out --bitstream, or build what `offload emit --target hls` prints for "
            "this job",
            options->bitstream);
    return bitstream_load(options->bitstream, &wanted, bitstream);
}

static Status find_for_job(const DeviceOptions *options, WantedDesign wanted, Bitstream *bitstream,
                           PipelineChoice *choice)
{
    TRY(plan_pipeline(options, choice));
    wanted.formula = program_set_hash(&choice->programs);
    Text flaw = {0};
    Status status = bitstream_find(&wanted, bitstream, &flaw);
    if (status != STATUS_OK)
        status = FAIL(STATUS_FAILED, "none of the pipelines serves its formula, %016" PRIx64 "%s",
                      wanted.formula, text_string(&flaw));
    text_free(&flaw);
    return status;
}

/* Planning reads the inputs' headers once more, so it waits until there is a pipeline to match. */
static Status take_if_found(const DeviceOptions *options, WantedDesign wanted, Bitstream *bitstream,
                            PipelineChoice *choice)
{
    bool allowed = true;
    TRY(emulation_read_switch(SWITCH, &allowed));
    wanted.formula = ANY_FORMULA;
    Text flaw = {0};
    const bool any =
        allowed && (bitstream_find(&wanted, bitstream, &flaw) == STATUS_OK || flaw.length);
    text_free(&flaw);
    if (!any)
        return STATUS_OK;
    bitstream_free(bitstream);
    return settle_for_engine(find_for_job(options, wanted, bitstream, choice), choice);
}

Status pipeline_choose_for_card(const DeviceOptions *options, WantedDesign wanted,
                                Bitstream *bitstream, PipelineChoice *choice)
{
    program_set_free(&choice->programs);
    *choice->notice = '\0';
    if (!options->find_programs)
        return STATUS_OK;
    wanted.float64 = FLOAT64_IF_BUILT; /* it has the cores that its formula needs */
    TRY((options->bitstream ? take_named : take_if_found)(options, wanted, bitstream, choice));
    if (choice->programs.count)
        snprintf(choice->notice, sizeof choice->notice,
                 "this job runs on the pipeline made for its formula, %.400s",
                 text_string(&bitstream->path));
    return STATUS_OK;
}

Status pipeline_choose_for_emulation(const DeviceOptions *options, PipelineChoice *choice)
{
    bool asked = false;
    TRY(emulation_read_switch(SWITCH, &asked));
    if (!asked)
        return STATUS_OK;
    return settle_for_engine(options->find_programs
                                 ? plan_pipeline(options, choice)
                                 : FAIL(STATUS_INVALID, "only rounds and eval have pipelines"),
                             choice);
}
