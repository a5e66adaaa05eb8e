/* What the library needs of the plugin that simulates device/rtl: the driver of sim/board, with
 * Verilated compute units as its kernels. The OpenCL loader passes a call on through its object's
 * own table, so once the plugin has made a context, the rest is OpenCL as XRT takes it. */
#ifndef OFFLOAD_BACKEND_FPGA_SIMULATOR_H
#define OFFLOAD_BACKEND_FPGA_SIMULATOR_H

#include "backend/fpga/platform.h"
#include "rtl/rtl_unit.h"

#include <CL/cl.h>

/* The plugin's one symbol, a Simulator. Its number changes whenever this file's types do. */
#define SIMULATOR_SYMBOL "offload_simulator_1"

/* What the card is given as a program's binary, in place of an .xclbin. */
typedef struct {
    uint32_t unit_count, banks;
    UnitPlace units[PLATFORM_MAX_UNITS];
    uint64_t bank_bytes;
    RtlMemory memory; /* of each unit */
    bool profiles;    /* each call says on stderr where its cycles went */
} SimulatedDesign;

/* How a kernel call went. */
typedef struct {
    RtlCounts counts;
    char problem[256]; /* why it did not run to its end; or empty */
} CallReport;

typedef struct {
    uint64_t design; /* that its completion words hold */
    /* A new card, which lasts as long as the context does. NULL without memory. */
    cl_context (*create_card)(cl_device_id *card);
    /* Of a call that has ended. It lasts as long as the event does. */
    const CallReport *(*report)(cl_event call);
    /* Makes the calls in progress, and those that follow, end soon with a problem. */
    void (*cancel)(cl_program program);
    /* Lets calls run again, once none is in progress. */
    void (*resume)(cl_program program);
} Simulator;

/* Fails with what to install and build. It loads nothing. */
Status simulator_check(void);

/* The board's units and memory, with whatever the OFFLOAD_SIM_ variables ask for. */
Status simulator_design(const Platform *platform, SimulatedDesign *design);

#endif
