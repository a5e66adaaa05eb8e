/* The HLS source of a pipeline: a kernel that runs only the programs of one job. */
#ifndef OFFLOAD_BACKEND_FPGA_PIPELINE_SOURCE_H
#define OFFLOAD_BACKEND_FPGA_PIPELINE_SOURCE_H

#include "core/text.h"
#include "program/program_set.h"
#include "program/tiling.h"

TileLimits pipeline_tiles(void);

/* Refuses, with the reason, programs that only the engine can run. */
Status pipeline_check(const ProgramSet *programs);
/* Appends one self-contained file, or refuses likewise. It defines ENGINE_FORMULA as
 * program_set_hash. */
Status pipeline_append_source(Text *source, const ProgramSet *programs);

#endif
