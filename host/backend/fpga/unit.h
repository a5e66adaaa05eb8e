/* A compute unit as one queue sees it: an engine, and buffers in its memory bank. This is the same
 * code for a card, for simulation and for emulation.
 *
 * A copy costs the driver more than a small one costs the engine. So small writes wait for the next
 * launch and travel among its commands, and a small read that comes with a launch travels behind
 * its completion word. A launch itself never waits. */
#ifndef OFFLOAD_BACKEND_FPGA_UNIT_H
#define OFFLOAD_BACKEND_FPGA_UNIT_H

#include "backend/engine/commands.h"
#include "backend/fpga/simulation.h"

/* The largest copy that travels with a call. By model/figures.h, a copy of its own takes 13 us, and
 * the engine's reading and writing and the host's further copy take as long for 45 to 55 KiB. */
#define MOST_CARRIED_BYTES (32 * KIB)

typedef struct {
    Device *device;         /* an OpenclDevice */
    int queue, number;      /* on a card, two queues feed the unit of each number */
    Simulation *simulation; /* of fpga:sim, which stands before the timeline; or NULL */
    uint64_t room;          /* for more arenas; only a board's description limits it */

    cl_program program; /* borrowed */
    uint64_t design;
    cl_kernel kernel; /* or NULL until it is next needed */
    LIST(Buffer *) arenas;
    Buffer *command_buffer, *scratch;

    /* The writes that wait for a launch, in order. They are all to one arena. */
    LIST(ArenaCopy) held;
    Buffer *held_arena;
    uint64_t held_bytes;
    Commands commands;
    uint32_t sequence;
    struct Reply *awaited,
        *spare; /* one for each call since the last wait, and those that are free */
} ComputeUnit;

/* Starts a unit whose first five members are set, and the rest zeroed; close it even if this fails.
 * `design` is the hash that the program's engine must answer with. */
Status unit_start(ComputeUnit *unit, cl_program program, uint64_t design);
/* For its later launches. Its buffers and its work in flight stay as they are. */
void unit_use_program(ComputeUnit *unit, cl_program program, uint64_t design);
/* Does nothing to a unit that was never started. */
void unit_close(ComputeUnit *unit);

/* A buffer in this unit's bank. */
Status unit_allocate_arena(ComputeUnit *unit, uint64_t bytes, Buffer **arena);
/* False, and does nothing, if the buffer is not one of this unit's arenas. */
bool unit_free_arena(ComputeUnit *unit, Buffer *buffer);

/* These four are the Backend's, and tell the device's timeline what they really queue. */
Status unit_write(ComputeUnit *unit, Buffer *arena, uint64_t offset, const void *from,
                  uint64_t bytes);
Status unit_read(ComputeUnit *unit, Buffer *arena, Download download);
/* Sends the copy, unless it is NULL, and the whole list in one kernel call. The download may be
 * empty. */
Status unit_launch(ComputeUnit *unit, Buffer *arena, const DeviceCopy *copy, const Launch *launches,
                   size_t count, Download download);
/* Also checks the completion word of every call. */
Status unit_wait(ComputeUnit *unit, DeviceTimes *times);

#endif
