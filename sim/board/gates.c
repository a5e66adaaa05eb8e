#include "gates.h"

#include "backend/fpga/platform.h"
#include "hls/interface.h"

#include <stdlib.h>
#include <string.h>

#ifdef HAS_RTL_UNIT

struct Gates {
    SimulatedDesign board;
    uint64_t design;
    RtlUnit *units[MOST_UNITS]; /* each is made for its first call */
};

Status gates_create(const char *shell, uint64_t design, Gates **gates)
{
    Platform platform;
    if (!shell_find_platform(shell, &platform))
        return FAIL(STATUS_FAILED, "platforms/ does not describe the memory of %s", shell);
    if (!(*gates = calloc(1, sizeof **gates)))
        return FAIL_NO_MEMORY();
    (*gates)->design = design;
    return simulator_design(&platform, &(*gates)->board);
}

void gates_free(Gates *gates)
{
    for (uint32_t unit = 0; gates && unit < MOST_UNITS; unit++) {
        if (gates->units[unit])
            rtl_unit_destroy(gates->units[unit]);
    }
    free(gates);
}

/* The model was verilated with another DESIGN, which shows nowhere but in the completion word. */
static void sign_completion(char *scratch, uint64_t design)
{
    char *field = scratch + COMPLETION_DESIGN * sizeof(uint32_t);
    const uint64_t verilated = RTL_DESIGN;
    if (memcmp(field, &verilated, sizeof verilated) == 0)
        memcpy(field, &design, sizeof design);
}

void gates_call(Gates *gates, uint32_t unit, const cl_mem ports[KERNEL_PORTS])
{
    RtlBuffer buffers[RTL_PORTS];
    for (int port = 0; port < RTL_PORTS; port++)
        buffers[port] = (RtlBuffer){ports[port]->data, ports[port]->bytes};
    if (!gates->units[unit])
        gates->units[unit] = rtl_unit_create(&gates->board.memory);
    RtlCounts counts;
    const char *problem = gates->units[unit] ? rtl_unit_call(gates->units[unit], buffers, &counts)
                                             : "there is no memory to simulate it in";
    if (problem) {
        complain("unit %u: %s", unit, problem);
        return;
    }
    sign_completion(ports[PORT_SCRATCH]->data, gates->design);
    if (board_traces)
        complain("%llu cycles of Verilog", (unsigned long long)counts.cycles);
}

#else

Status gates_create(const char *shell, uint64_t design, Gates **gates)
{
    (void)shell, (void)design;
    *gates = NULL;
    return FAIL(STATUS_FAILED, "its Verilog needs a build with Verilator and without sanitizers");
}

void gates_free(Gates *gates)
{
    free(gates);
}

void gates_call(Gates *gates, uint32_t unit, const cl_mem ports[KERNEL_PORTS])
{
    (void)gates, (void)unit, (void)ports;
    abort();
}

#endif
