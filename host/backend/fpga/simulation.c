/* The card of fpga:sim: its plugin, its settings, and the counting of its calls' cycles. */
#include "backend/fpga/unit.h"
#include "backend/stand_in.h"
#include "core/installation.h"
#include "core/machine.h"
#include "core/process.h"
#include "model/figures.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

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

/* Of one unit on one core; docs/fpga.md has the measurement. */
#define CYCLES_PER_SECOND 150e3
#define POLL_SECONDS 0.05
/* For cancelled calls to end. */
#define GRACE_SECONDS 10.0

struct HeldStep {
    enum { HELD_COPY, HELD_CALL, HELD_WAIT } kind;
    int queue;
    LinkDirection direction;
    uint64_t bytes;
    cl_event call; /* until it has been counted */
    uint64_t cycles;
    Cause bound;
};

Status simulation_open(Simulation *simulation, const Platform *platform)
{
    TRY(simulator_design(platform, &simulation->design));
    char path[PATH_MAX];
    const void *table;
    TRY(find(path));
    atomic_store(&loader, fork_count() + 1);
    TRY(plugin_load(&plugin, path, &table));
    simulation->simulator = table;
    OpenclTarget *target = &simulation->target;
    *target = (OpenclTarget){.type = CL_DEVICE_TYPE_ACCELERATOR,
                             .is_xrt = true,
                             .is_software = true,
                             .name = "Verilator"};
    target->context = simulation->simulator->create_card(&target->id);
    return target->context ? STATUS_OK : FAIL_NO_MEMORY();
}

Status simulation_start(FpgaDevice *fpga, const Platform *platform)
{
    Simulation *simulation = &fpga->simulation;
    Device *device = &fpga->opencl.base;
    const double stalled = simulation->design.memory.stall_share;
    char stalls[64] = "";
    if (stalled > 0)
        snprintf(stalls, sizeof stalls, ", with a bus that stalls in %.0f%% of cycles",
                 100 * stalled);
    snprintf(device->info.name, sizeof device->info.name, "RTL engine in Verilator, as the %s",
             platform->board);
    snprintf(device->notice, sizeof device->notice,
             "simulating the FPGA: its Verilog runs cycle by cycle, as %u compute unit%s of the %s "
             "at %u MHz%s; the memory and the link are models, and wall times are the simulator's",
             platform->unit_count, platform->unit_count == 1 ? "" : "s", platform->board,
             platform->clock_mhz, stalls);
    snprintf(device->driver, sizeof device->driver, "the simulated board, with Verilated units");
    device->cycle_rate = CYCLES_PER_SECOND * (1 - stalled);
    device->units_at_once = (uint32_t)fmin(platform->unit_count, machine_cores());
    device->has_float64 = true;
    fpga->hash = simulation->simulator->design;
    if (!device->dry)
        TRY(opencl_load_binary(&fpga->opencl, &simulation->design, sizeof simulation->design, "",
                               &fpga->whole));
    return STATUS_OK;
}

static void give_up(FpgaDevice *fpga)
{
    OpenclDevice *device = &fpga->opencl;
    const Simulation *simulation = &fpga->simulation;
    simulation->simulator->cancel(fpga->whole);
    for (size_t i = 0; i < simulation->held.count && !device->hung; i++) {
        cl_event call = simulation->held.items[i].call;
        device->hung = call && !opencl_event_await(call, GRACE_SECONDS, false);
    }
    if (!device->hung)
        simulation->simulator->resume(fpga->whole);
}

void simulation_close(FpgaDevice *fpga)
{
    const Simulation *simulation = &fpga->simulation;
    if (simulation->simulator && fpga->whole)
        simulation->simulator->cancel(fpga->whole);
    for (size_t i = 0; i < simulation->held.count; i++) {
        if (simulation->held.items[i].call)
            clReleaseEvent(simulation->held.items[i].call);
    }
    free(simulation->held.items);
    if (simulation->target.context)
        clReleaseContext(simulation->target.context);
}

static void play(Timeline *timeline, const HeldStep *step)
{
    if (step->kind == HELD_COPY)
        timeline_copy(timeline, step->queue, step->direction, step->bytes);
    else if (step->kind == HELD_CALL)
        timeline_counted_call(timeline, step->queue, step->cycles, step->bound);
    else
        timeline_wait(timeline, step->queue);
}

/* Adds a step, and plays all that no longer wait for a count. */
static Status hold(const ComputeUnit *unit, HeldStep step)
{
    Simulation *simulation = &fpga_of(unit)->simulation;
    step.queue = unit->queue;
    if (!unit->device->info.simulated) {
        play(unit->device->timeline, &step);
        return STATUS_OK;
    }
    if (!LIST_PUSH(simulation->held, step))
        return FAIL_NO_MEMORY();
    HeldStep *steps = simulation->held.items;
    size_t played = 0;
    while (played < simulation->held.count && !steps[played].call)
        play(unit->device->timeline, &steps[played++]);
    simulation->held.count -= played;
    memmove(steps, steps + played, simulation->held.count * sizeof *steps);
    return STATUS_OK;
}

Status unit_note_copy(const ComputeUnit *unit, LinkDirection direction, uint64_t bytes)
{
    return hold(unit, (HeldStep){HELD_COPY, .direction = direction, .bytes = bytes});
}

Status unit_note_call(const ComputeUnit *unit)
{
    if (!unit->device->info.simulated) {
        timeline_call(unit->device->timeline, unit->queue, unit->commands.beats.items);
        return STATUS_OK;
    }
    cl_event call = opencl_latest_kernel(&fpga_of(unit)->opencl, unit->queue);
    TRY(hold(unit, (HeldStep){HELD_CALL, .call = call}));
    clRetainEvent(call);
    return STATUS_OK;
}

static Status await_call(const OpenclDevice *device, cl_event call, double deadline)
{
    while (!opencl_event_await(call, fmin(POLL_SECONDS, deadline - clock_seconds()), false)) {
        if (clock_seconds() > deadline)
            return opencl_fail_late(device);
        TRY(poll_caller(device->base.waiting));
    }
    return STATUS_OK;
}

static Cause bound_of(const RtlMemory *memory, const RtlCounts *counts)
{
    const double busy = (double)counts->beats_read / memory->read_rate +
                        (double)counts->beats_written / memory->write_rate;
    return is_bound_by_memory((double)counts->cycles, busy) ? CAUSE_MEMORY : CAUSE_COMPUTE;
}

/* Of a call that has ended. Keeps the first failure. */
static Status count_call(const ComputeUnit *unit, HeldStep *step, Status status)
{
    const Simulation *simulation = &fpga_of(unit)->simulation;
    const CallReport *report = simulation->simulator->report(step->call);
    step->cycles = report->counts.cycles;
    step->bound = bound_of(&simulation->design.memory, &report->counts);
    if (status == STATUS_OK && *report->problem)
        status = FAIL(STATUS_FAILED, "%s, compute unit %d: %s", unit->device->info.id, unit->number,
                      report->problem);
    clReleaseEvent(step->call);
    step->call = NULL;
    return status;
}

Status unit_note_wait(const ComputeUnit *unit)
{
    if (!unit->device->info.simulated)
        return hold(unit, (HeldStep){.kind = HELD_WAIT});
    const Simulation *simulation = &fpga_of(unit)->simulation;
    const OpenclDevice *device = &fpga_of(unit)->opencl;
    const double deadline = clock_seconds() + device->timeout_seconds;
    Status status = device->hung ? opencl_fail_late(device) : STATUS_OK;
    for (size_t i = 0; i < simulation->held.count && !device->hung; i++) {
        HeldStep *step = &simulation->held.items[i];
        if (step->queue != unit->queue || !step->call)
            continue;
        if (status == STATUS_OK)
            status = await_call(device, step->call, deadline);
        if (status != STATUS_OK)
            give_up(fpga_of(unit));
        if (!device->hung)
            status = count_call(unit, step, status);
    }
    const Error error = *error_last();
    const Status noted = hold(unit, (HeldStep){.kind = HELD_WAIT});
    if (status == STATUS_OK)
        return noted;
    *error_last() = error;
    return status;
}
