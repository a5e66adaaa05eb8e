/* A compute unit as one queue sees it: an engine, and buffers in its memory bank. This is the same
 * code for a card, for simulation and for emulation.
 *
 * A copy costs the driver more than a small one costs the engine. So small writes wait for the next
 * launch and travel among its commands, and a small read that comes with a launch travels behind
 * its completion word. A launch itself never waits. */
#ifndef OFFLOAD_BACKEND_FPGA_UNIT_H
#define OFFLOAD_BACKEND_FPGA_UNIT_H

#include "backend/engine/commands.h"
#include "backend/fpga/simulator.h"
#include "backend/opencl/device.h"
#include "model/cycles.h"

/* The card of fpga:sim, and what driving it takes beyond driving a real one: its calls last long
 * enough to need giving up, and their cycles are known only once they have ended. */

typedef struct HeldStep HeldStep;

/* Closed when zeroed. It must stay where it is, since the device points to its target. */
typedef struct {
    const Simulator *simulator;
    OpenclTarget target;
    SimulatedDesign design;
    /* The timeline takes work in the order of queueing, so all that follows a call waits here until
     * that call has been counted. */
    LIST(HeldStep) held;
} Simulation;

/* The largest copy that travels with a call. By model/figures.h, a copy of its own takes 13 us, and
 * the engine's reading and writing and the host's further copy take as long for 45 to 55 KiB. */
#define MOST_CARRIED_BYTES (32 * KIB)

typedef struct {
    Device *device;    /* an FpgaDevice */
    int queue, number; /* on a card, two queues feed the unit of each number */
    uint64_t room;     /* for more arenas; only a board's description limits it */

    cl_kernel kernel; /* or NULL until it is next needed */
    Buffer *command_buffer, *scratch;

    /* The writes that wait for a launch, in order. They are all to one arena. */
    LIST(ArenaCopy) held;
    Buffer *held_arena;
    uint64_t held_bytes;
    Commands commands;
    uint32_t sequence;
    struct Reply *awaited; /* one for each call since the last wait */
    struct Reply *spare;
} ComputeUnit;

typedef struct {
    OpenclDevice opencl;
    EngineSwitches switches;
    GemmSizes gemm;
    /* The second has the GEMM too. It is built for the first product, so that a job of formulas
     * does not wait for it. A card has only the second. */
    cl_program engine_only, whole;
    uint64_t hash; /* of the design in the later of them, which its engine must answer with */
    Simulation simulation; /* of fpga:sim */
    /* For foreseeing cycles, on a card and in the simulator. */
    Design design;
    CycleMemo memo;
    Commands foreseen;
    ComputeUnit units[]; /* one for each queue */
} FpgaDevice;

static inline FpgaDevice *fpga_of(const ComputeUnit *unit)
{
    return (FpgaDevice *)unit->device;
}

/* Makes the card, for opencl_open to open as `target`. Close it even if this fails. */
Status simulation_open(Simulation *simulation, const Platform *platform);
/* Gives the open device its description, and unless it is dry, its program. */
Status simulation_start(FpgaDevice *fpga, const Platform *platform);
/* Gives up the work in flight. It comes before the device is closed. */
void simulation_close(FpgaDevice *fpga);

/* These tell the timeline of a unit's work, on any device. The second follows the launch. */
Status unit_note_copy(const ComputeUnit *unit, LinkDirection direction, uint64_t bytes);
Status unit_note_call(const ComputeUnit *unit);
/* On fpga:sim, this also waits for the queue's calls. If the device's timeout or its `waiting` poll
 * ends that, the calls of every queue are given up, and later ones work. */
Status unit_note_wait(const ComputeUnit *unit);

/* A unit starts with its first four members set, and the rest zeroed. Its kernel is made from the
 * device's latest program. Releasing that leaves its buffers and its work in flight as they are. */
Status unit_need_kernel(ComputeUnit *unit);
void unit_release_kernel(ComputeUnit *unit);
/* Does nothing to a zeroed unit. */
void unit_close(ComputeUnit *unit);

/* As in Backend. They tell the device's timeline what they really queue. A device buffer lies in
 * its unit's bank, a list goes in one kernel call, and a wait checks every call's completion word.
 */
Status fpga_allocate(Device *device, int queue, BufferKind kind, uint64_t bytes, Buffer **buffer);
void fpga_free(Device *device, Buffer *buffer);
Status fpga_write(Device *device, int queue, Buffer *buffer, uint64_t offset, const void *from,
                  uint64_t bytes);
Status fpga_read(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                 uint64_t bytes);
Status fpga_copy(Device *device, int queue, Buffer *buffer, const DeviceCopy *copy);
Status fpga_launch(Device *device, int queue, Buffer *buffer, const Launch *launches, size_t count);
Status fpga_launch_and_read(Device *device, int queue, Buffer *buffer, const Launch *launches,
                            size_t count, Download download);
Status fpga_wait(Device *device, int queue, DeviceTimes *times);

#endif
