/* Whether a job runs on a pipeline made for its formula, or on the engine. It is settled before the
 * device opens, since XRT loads another bitstream only once every buffer is gone. */
#ifndef OFFLOAD_BACKEND_FPGA_PIPELINE_H
#define OFFLOAD_BACKEND_FPGA_PIPELINE_H

#include "backend/backend.h"
#include "backend/fpga/bitstream.h"

/* Zero it first, and free its programs afterwards. */
typedef struct {
    ProgramSet programs; /* of the pipeline; empty for the engine */
    char notice[1024];   /* what the user should be told of the choice; or empty */
} PipelineChoice;

/* A pipeline, if its bitstream is there and OFFLOAD_FPGA_PIPELINE is not 0, or if the options name
 * it. That bitstream is then loaded into the empty one. `wanted` describes the engine's. */
Status pipeline_choose_for_card(const DeviceOptions *options, WantedDesign wanted,
                                Bitstream *bitstream, PipelineChoice *choice);
/* A pipeline, if OFFLOAD_FPGA_PIPELINE is 1 and the formula can have one. */
Status pipeline_choose_for_emulation(const DeviceOptions *options, PipelineChoice *choice);

#endif
