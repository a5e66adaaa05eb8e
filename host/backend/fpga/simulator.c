#include "backend/fpga/simulator.h"

#include "backend/stand_in.h"
#include "core/installation.h"
#include "core/process.h"
#include "model/cycles.h"
#include "model/figures.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define BUILD_COMMAND "`cmake -B build && cmake --build build --target simulator`"
/* With more, the unit would seem to have stopped. */
#define MOST_STALLED_PERCENT 90

static const Plugin plugin = {.file = "offload-sim.so",
                              .symbol = SIMULATOR_SYMBOL,
                              .subject = "the simulator",
                              .remedy = "Build it again with " BUILD_COMMAND};

/* 0 until the plugin is loaded; then one more than the fork count of that process. */
static atomic_uint loader;

static Status find(char path[PATH_MAX])
{
    const unsigned first = atomic_load(&loader);
    if (first && first != fork_count() + 1)
        return FAIL(STATUS_FAILED, DRIVER_LOST_IN_FORK);
    const Status status = plugin_find(&plugin, path);
    if (status != STATUS_INVALID)
        return status;
    return FAIL(status,
                "the simulator is not built; install verilator and g++, run " BUILD_COMMAND
                " in offload's source folder, and repeat any installation (%s)",
                error_last()->message);
}

Status simulator_check(void)
{
    char path[PATH_MAX];
    return find(path);
}

Status simulator_load(const Simulator **simulator)
{
    char path[PATH_MAX];
    TRY(find(path));
    atomic_store(&loader, fork_count() + 1);
    const void *table;
    TRY(plugin_load(&plugin, path, &table));
    *simulator = table;
    return STATUS_OK;
}

/* Reads up to a comma or the end. */
static bool parse_count(const char *text, uint64_t *count)
{
    char *end;
    *count = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && (!*end || *end == ',');
}

/* Leaves the count alone if the variable is not set. */
static Status read_count(const char *name, uint64_t most, uint64_t *count)
{
    const char *text = environment_get(name);
    if (!text || !*text || (parse_count(text, count) && !strchr(text, ',') && *count <= most))
        return STATUS_OK;
    return FAIL(STATUS_INVALID, "%s is \"%.40s\"; set it to a whole number up to %llu, or unset it",
                name, text, (unsigned long long)most);
}

/* The variable's other faults are for the driver that takes XRT's place. */
static Status read_fault(const char *name, uint64_t *burst)
{
    const char *faults = environment_get("OFFLOAD_SIM_FAULT");
    const char *found = faults ? strstr(faults, name) : NULL;
    if (!found)
        return STATUS_OK;
    found += strlen(name);
    if (*found == '=' && parse_count(found + 1, burst) && *burst)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "OFFLOAD_SIM_FAULT is \"%.40s\"; give the failing burst's number, as in %s=1",
                faults, name);
}

Status simulator_design(const Platform *platform, SimulatedDesign *design)
{
    const Design board = platform_design(platform);
    *design =
        (SimulatedDesign){.unit_count = platform->unit_count,
                          .banks = platform->banks,
                          .bank_bytes = platform->bank_mib * MIB,
                          .memory = {.read_latency = (uint32_t)port_latency(&board, PORT_READS),
                                     .write_latency = (uint32_t)port_latency(&board, PORT_WRITES),
                                     .read_rate = port_rate(&board, PORT_READS),
                                     .write_rate = port_rate(&board, PORT_WRITES),
                                     .outstanding = MEMORY_OUTSTANDING}};
    memcpy(design->units, platform->units, sizeof design->units);
    RtlMemory *memory = &design->memory;
    uint64_t percent = 0, profiles = 0;
    TRY(read_count("OFFLOAD_SIM_PROFILE", 1, &profiles));
    design->profiles = profiles;
    TRY(read_count("OFFLOAD_SIM_STALLS", MOST_STALLED_PERCENT, &percent));
    memory->stall_share = (double)percent / 100;
    TRY(read_count("OFFLOAD_SIM_SEED", UINT32_MAX, &memory->seed));
    TRY(read_fault("bus-read", &memory->failing_read));
    return read_fault("bus-write", &memory->failing_write);
}
