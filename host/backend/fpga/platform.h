/* A board and the stock design for it, as a file of platforms/ describes them. */
#ifndef OFFLOAD_BACKEND_FPGA_PLATFORM_H
#define OFFLOAD_BACKEND_FPGA_PLATFORM_H

#include "backend/engine/gemm_sizes.h"
#include "core/device_source.h"
#include "model/design.h"
#include "model/resources.h"

#define PLATFORM_FORMAT 1
#define PLATFORM_MAX_REGIONS 8
#define PLATFORM_MAX_UNITS DESIGN_MAX_UNITS
#define FEWEST_ARRAY_ROWS 8

/* What the shell leaves of one die (SLR). A BRAM has 36 Kibit. */
typedef struct {
    uint32_t luts, dsps, brams, urams;
} BoardRegion;

/* Where a compute unit lies, and the banks that are its alone. */
typedef struct {
    uint32_t region, first_bank, banks;
} UnitPlace;

typedef struct {
    char name[64]; /* of its file, without the folder or the extension */
    char board[64], shell[128];
    char part[64]; /* the FPGA, as Vivado names it; may be empty */
    uint32_t pcie_generation, pcie_lanes;
    char memory_kind[8]; /* "DDR" or "HBM", as the linker spells it */
    uint32_t banks, bank_mib, bank_mb_per_second;
    uint32_t region_count, unit_count;
    BoardRegion regions[PLATFORM_MAX_REGIONS];
    UnitPlace units[PLATFORM_MAX_UNITS];
    uint32_t clock_mhz;
    bool float64;
    GemmSizes gemm;
} Platform;

/* Generated from platforms/, with names such as "u250.cfg"; ends with a NULL name. */
extern const DeviceFile platform_files[];

/* Takes a built-in name in either case, or a path: anything with a slash or a dot in it. */
Status platform_load(const char *name, Platform *platform);
/* `file` only names the text, in errors and in the result. */
Status platform_parse(const char *text, const char *file, Platform *platform);

/* What a unit's arenas may take together, and the most that one buffer may. */
uint64_t platform_unit_bytes(const Platform *platform, uint32_t unit);
uint64_t platform_buffer_bytes(const Platform *platform);

/* The board and its design, for the models of sim/model. */
Design platform_design(const Platform *platform);
Resources platform_region_resources(const Platform *platform, uint32_t region);

/* Fails if `described` has a unit in a region that `real` lacks, or of which it claims over a
 * quarter more than there is. Sources differ by a tenth or so on one shell. */
Status platform_check_regions(const Platform *described, const Platform *real);

/* How much of a board's dies its compute units take. */

typedef struct {
    double share; /* infinite if the region has none of the resource */
    uint32_t region;
    Resource resource;
} Fullness;

/* The scarcest resource of the fullest region, if each unit takes that much. */
Fullness platform_fullest(const Platform *platform, Resources unit);
/* A table of that unit and of each region. */
void platform_append_fit(Text *text, const Platform *platform, Resources unit);

/* The names of shells. Vitis calls one xilinx_u250_gen3x16_xdma_4_1_202210_1, and a card that runs
 * it answers xilinx_u250_gen3x16_xdma_shell_4_1. */

/* Whether a card that gives the name `running` takes what was built for this Vitis platform. */
bool shell_matches(const char *running, const char *built_for);

/* The built-in description for a shell of either kind of name. False if there is none. */
bool shell_find_platform(const char *name, Platform *platform);

/* Appends what to do to get a bitstream for a card that gives this name. */
void shell_append_advice(Text *text, const char *running, bool emulation);

/* The kernel as every build of it sees it: its name, its ports, and the text that is compiled. */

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
