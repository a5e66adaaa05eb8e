/* The kernel as every build of it sees it: its name, its ports, and the text that is compiled. */
#ifndef OFFLOAD_BACKEND_FPGA_DESIGN_H
#define OFFLOAD_BACKEND_FPGA_DESIGN_H

#include "backend/fpga/platform.h"

#define KERNEL_NAME "offload_engine"
/* A format, for a compute unit's number plus one. */
#define INSTANCE_NAME KERNEL_NAME "_%u"

enum { PORT_ARENA, PORT_COMMANDS, PORT_SCRATCH, PORT_COUNT };

/* The build switches of hls/state.h. */
typedef struct {
    bool float64, flush;
} EngineSwitches;

/* Appends the parameters and then the kernel, as one text that includes no file of the project.
 * `gemm` is NULL to leave the GEMM out, and `kernel` is NULL for that of device/hls. Returns the
 * hash that the text defines as ENGINE_DESIGN, and that its completion words therefore hold. */
uint64_t design_append_source(Text *source, EngineSwitches switches, const GemmSizes *gemm,
                              const char *kernel);

/* Appends what `v++ --link` takes as --config: the compute units, their regions and banks. */
void design_append_link_configuration(Text *text, const Platform *platform);

/* From OFFLOAD_FPGA_FLOAT64 and OFFLOAD_FPGA_FLUSH, each 0 or 1. They replace what is there. */
Status emulation_read_switches(EngineSwitches *switches);

#endif
