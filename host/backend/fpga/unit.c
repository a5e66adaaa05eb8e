#include "backend/fpga/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SMALLEST_BUFFER (16 * KIB)
/* Of all the writes in one call, which take some of the room that is kept for commands. */
#define MOST_HELD_BYTES MIB

/* What a kernel call sends back: a completion word, and behind it any small result. It is a node of
 * a list, since the device writes to its beats while more are added. */
typedef struct Reply {
    LIST(Beat) beats; /* the start of the scratch memory */
    uint32_t sequence;
    uint64_t design;
    Download carried;
    struct Reply *next;
    bool is_unread; /* its read failed to be queued, and no later work is blamed for that */
} Reply;

/* The whole beats that hold a download. */
static ArenaCopy beats_around(Download download)
{
    const uint64_t lead = download.offset % sizeof(Beat);
    return (ArenaCopy){.offset = download.offset - lead,
                       .bytes = download.bytes ? round_up(lead + download.bytes, sizeof(Beat)) : 0};
}

/* Fails as the earliest call did. Results reach their places only if every call has succeeded. */
static Status deliver_replies(const Reply *replies)
{
    Status status = STATUS_OK;
    /* The newest comes first, so the error that is left is the earliest. */
    for (const Reply *reply = replies; reply; reply = reply->next) {
        if (!reply->is_unread &&
            completion_check(reply->beats.items, reply->sequence, reply->design) != STATUS_OK)
            status = STATUS_FAILED;
    }
    TRY(status);
    for (const Reply *reply = replies; reply; reply = reply->next) {
        const Download *carried = &reply->carried;
        const char *beats = (const char *)(reply->beats.items + COPIES_OUT_AT);
        if (!reply->is_unread && carried->bytes)
            memcpy(carried->to, beats + carried->offset % sizeof(Beat), carried->bytes);
    }
    return STATUS_OK;
}

/* Once the device is done with them. */
static void recycle_replies(ComputeUnit *unit)
{
    while (unit->awaited) {
        Reply *reply = unit->awaited;
        unit->awaited = reply->next;
        reply->next = unit->spare;
        unit->spare = reply;
    }
}

static ComputeUnit *unit_of(Device *device, int queue)
{
    return &((FpgaDevice *)device)->units[queue];
}

Status unit_need_kernel(ComputeUnit *unit)
{
    if (unit->kernel)
        return STATUS_OK;
    char name[64] = KERNEL_NAME;
    if (fpga_of(unit)->opencl.target->is_xrt)
        snprintf(name, sizeof name, KERNEL_NAME ":{" INSTANCE_NAME "}", (unsigned)unit->number + 1);
    const FpgaDevice *fpga = fpga_of(unit);
    return opencl_create_kernel(fpga->whole ? fpga->whole : fpga->engine_only, name, &unit->kernel);
}

/* A hung device keeps its kernels. */
void unit_release_kernel(ComputeUnit *unit)
{
    if (unit->kernel && !fpga_of(unit)->opencl.hung)
        clReleaseKernel(unit->kernel);
    unit->kernel = NULL;
}

static void forget_held(ComputeUnit *unit)
{
    unit->held.count = unit->held_bytes = 0;
    unit->held_arena = NULL;
}

/* Waits, uses no result, and leaves the error that the caller is cleaning up after. */
static void drain(ComputeUnit *unit)
{
    const Error kept = *error_last();
    forget_held(unit);
    opencl_wait(unit->device, unit->queue, NULL);
    if (!fpga_of(unit)->opencl.hung)
        recycle_replies(unit);
    *error_last() = kept;
}

void unit_close(ComputeUnit *unit)
{
    if (!unit->device)
        return;
    drain(unit);
    free(unit->held.items);
    commands_free(&unit->commands);
    /* A hung device keeps the awaited ones, which it may yet write to. */
    for (Reply *next, *reply = unit->spare; reply; reply = next) {
        next = reply->next;
        free(reply->beats.items);
        free(reply);
    }
    opencl_free(unit->device, unit->command_buffer);
    opencl_free(unit->device, unit->scratch);
    unit_release_kernel(unit);
}

/* A board's runtime chooses a buffer's bank when it first becomes a kernel's argument, so that must
 * come before any copy. */
static Status place_buffer(ComputeUnit *unit, cl_uint port, Buffer *buffer)
{
    const Status status = opencl_set_buffer(unit->kernel, port, buffer);
    if (!fpga_of(unit)->opencl.target->is_xrt)
        return status;
    if (status == STATUS_OK)
        return opencl_make_resident(unit->device, unit->queue, buffer);
    return FAIL(status,
                "%s, compute unit %d: its memory has no room for a buffer of %" PRIu64
                " bytes; lower --device-memory, and see whether another program is using the "
                "card\n%s",
                unit->device->info.id, unit->number, buffer->bytes, error_last()->message);
}

/* XRT keeps a buffer in its bank for as long as it is a kernel's argument, and takes no NULL in its
 * place. So the kernel goes with it. */
static void free_argument(ComputeUnit *unit, Buffer *buffer)
{
    opencl_free(unit->device, buffer);
    unit_release_kernel(unit);
}

static Status allocate_argument(ComputeUnit *unit, cl_uint port, uint64_t bytes, Buffer **buffer)
{
    Buffer *made;
    TRY(unit_need_kernel(unit));
    TRY(opencl_allocate(unit->device, unit->queue, BUFFER_DEVICE, bytes, &made));
    const Status status = place_buffer(unit, port, made);
    if (status == STATUS_OK)
        *buffer = made;
    else
        free_argument(unit, made);
    return status;
}

Status fpga_allocate(Device *device, int queue, BufferKind kind, uint64_t bytes, Buffer **buffer)
{
    if (kind == BUFFER_STAGING)
        return opencl_allocate(device, queue, kind, bytes, buffer);
    ComputeUnit *unit = unit_of(device, queue);
    const uint64_t most = min_u64(unit->room, unit->device->max_buffer_bytes);
    if (bytes > most)
        return FAIL(STATUS_FAILED,
                    "%s, compute unit %d: a buffer of %" PRIu64 " bytes does not fit its memory, "
                    "which has room for one of %" PRIu64
                    "; lower --device-memory or the job's size",
                    unit->device->info.id, unit->number, bytes, most);
    TRY(allocate_argument(unit, PORT_ARENA, bytes, buffer));
    unit->room -= bytes;
    return STATUS_OK;
}

void fpga_free(Device *device, Buffer *buffer)
{
    if (!buffer || buffer->host) {
        opencl_free(device, buffer);
        return;
    }
    ComputeUnit *unit = unit_of(device, ((OpenclBuffer *)buffer)->queue);
    unit->room += buffer->bytes;
    if (buffer == unit->held_arena)
        forget_held(unit);
    free_argument(unit, buffer);
}

static Status grow_port(ComputeUnit *unit, cl_uint port, uint64_t bytes, Buffer **buffer)
{
    /* Fresh memory may hold the completion word of an earlier process. */
    static const Beat blank = {{0}};
    if (*buffer && (*buffer)->bytes >= bytes)
        return STATUS_OK;
    opencl_free(unit->device, *buffer);
    *buffer = NULL;
    Buffer *made;
    TRY(allocate_argument(unit, port, round_up(bytes, SMALLEST_BUFFER), &made));
    const Status status = opencl_write(unit->device, unit->queue, made, 0, &blank,
                                       port == PORT_SCRATCH ? sizeof blank : 0);
    if (status == STATUS_OK)
        *buffer = made;
    else
        free_argument(unit, made);
    return status;
}

static Status write_now(const ComputeUnit *unit, Buffer *arena, ArenaCopy copy)
{
    TRY(unit_note_copy(unit, TO_CARD, copy.bytes));
    return opencl_write(unit->device, unit->queue, arena, copy.offset, copy.data, copy.bytes);
}

static Status read_now(const ComputeUnit *unit, Buffer *buffer, Download download)
{
    TRY(unit_note_copy(unit, FROM_CARD, download.bytes));
    return opencl_read(unit->device, unit->queue, buffer, download.offset, download.to,
                       download.bytes);
}

/* As copies of their own, for work that cannot wait for a launch. */
static Status send_held(ComputeUnit *unit)
{
    Status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < unit->held.count; i++)
        status = write_now(unit, unit->held_arena, unit->held.items[i]);
    forget_held(unit);
    return status;
}

/* The engine moves whole beats, and checks no bounds. */
static bool can_carry(const Buffer *arena, ArenaCopy copy)
{
    return copy.bytes && copy.bytes <= MOST_CARRIED_BYTES &&
           (copy.offset | copy.bytes) % sizeof(Beat) == 0 && copy.offset <= arena->bytes &&
           copy.bytes <= arena->bytes - copy.offset;
}

static bool overlaps_held(const ComputeUnit *unit, ArenaCopy copy)
{
    for (size_t i = 0; i < unit->held.count; i++) {
        const ArenaCopy *held = &unit->held.items[i];
        if (held->offset < copy.offset + copy.bytes && copy.offset < held->offset + held->bytes)
            return true;
    }
    return false;
}

Status fpga_write(Device *device, int queue, Buffer *buffer, uint64_t offset, const void *from,
                  uint64_t bytes)
{
    ComputeUnit *unit = unit_of(device, queue);
    const ArenaCopy copy = {offset, bytes, from};
    const bool holds = can_carry(buffer, copy) && unit->held_bytes + bytes <= MOST_HELD_BYTES;
    if (buffer != unit->held_arena || (!holds && overlaps_held(unit, copy)))
        TRY(send_held(unit));
    if (!holds)
        return write_now(unit, buffer, copy);
    if (!LIST_PUSH(unit->held, copy))
        return FAIL_NO_MEMORY();
    unit->held_arena = buffer;
    unit->held_bytes += bytes;
    return STATUS_OK;
}

Status fpga_read(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                 uint64_t bytes)
{
    ComputeUnit *unit = unit_of(device, queue);
    TRY(send_held(unit));
    return read_now(unit, buffer, (Download){offset, to, bytes});
}

/* Sends the commands, and calls the kernel. */
static Status call(ComputeUnit *unit, Buffer *arena)
{
    const uint64_t bytes = unit->commands.beats.count * sizeof(Beat);
    TRY(grow_port(unit, PORT_COMMANDS, bytes, &unit->command_buffer));
    TRY(grow_port(unit, PORT_SCRATCH, unit->commands.scratch_bytes, &unit->scratch));
    TRY(unit_need_kernel(unit));
    TRY(opencl_set_buffer(unit->kernel, PORT_ARENA, arena));
    TRY(opencl_set_buffer(unit->kernel, PORT_COMMANDS, unit->command_buffer));
    TRY(opencl_set_buffer(unit->kernel, PORT_SCRATCH, unit->scratch));
    TRY(unit_note_copy(unit, TO_CARD, bytes));
    TRY(opencl_write_copy(unit->device, unit->queue, unit->command_buffer, 0,
                          unit->commands.beats.items, bytes));
    TRY(opencl_run(unit->device, unit->queue, unit->kernel, 1, 1));
    forget_held(unit);
    return unit_note_call(unit);
}

/* Queues the read of the latest call's reply, which has the beats around `carried`. */
static Status read_reply(ComputeUnit *unit, Download carried)
{
    if (!unit->spare && !(unit->spare = calloc(1, sizeof(Reply))))
        return FAIL_NO_MEMORY();
    Reply *reply = unit->spare;
    const size_t beats = COPIES_OUT_AT + beats_around(carried).bytes / sizeof(Beat);
    if (!list_reserve(&reply->beats.items, &reply->beats.capacity, beats, sizeof(Beat)))
        return FAIL_NO_MEMORY();
    unit->spare = reply->next;
    *reply =
        (Reply){reply->beats, unit->sequence, fpga_of(unit)->hash, carried, .next = unit->awaited};
    unit->awaited = reply;
    reply->beats.items[0] = (Beat){{0}};
    const Status status =
        read_now(unit, unit->scratch, (Download){0, reply->beats.items, beats * sizeof(Beat)});
    reply->is_unread = status != STATUS_OK;
    return status;
}

/* The copy may be NULL, and the list and the download empty. */
static Status send_call(ComputeUnit *unit, Buffer *arena, const DeviceCopy *copy,
                        const Launch *launches, size_t count, Download download)
{
    if (((OpenclBuffer *)arena)->queue != unit->queue)
        return FAIL(STATUS_FAILED, "internal error: a launch on another queue's buffer");
    if (arena != unit->held_arena)
        TRY(send_held(unit));
    const ArenaCopy out = beats_around(download);
    const bool carries = can_carry(arena, out);
    const ArenaCopies copies = {unit->held.items, &out, unit->held.count, carries, copy};
    unit->sequence = unit->sequence % UINT32_MAX + 1; /* never the 0 of a blank word */
    TRY(commands_encode_with_copies(&unit->commands, launches, count, &copies, unit->sequence));
    TRY(call(unit, arena));
    TRY(read_reply(unit, carries ? download : (Download){0}));
    return carries ? STATUS_OK : read_now(unit, arena, download);
}

Status fpga_launch_and_read(Device *device, int queue, Buffer *buffer, const Launch *launches,
                            size_t count, Download download)
{
    return send_call(unit_of(device, queue), buffer, NULL, launches, count, download);
}

Status fpga_launch(Device *device, int queue, Buffer *buffer, const Launch *launches, size_t count)
{
    return count ? fpga_launch_and_read(device, queue, buffer, launches, count, (Download){0})
                 : STATUS_OK;
}

Status fpga_copy(Device *device, int queue, Buffer *buffer, const DeviceCopy *copy)
{
    return send_call(unit_of(device, queue), buffer, copy, NULL, 0, (Download){0});
}

Status fpga_wait(Device *device, int queue, DeviceTimes *times)
{
    ComputeUnit *unit = unit_of(device, queue);
    Status status = send_held(unit);
    if (status == STATUS_OK)
        status = unit_note_wait(unit);
    if (status != STATUS_OK) {
        drain(unit);
        return status;
    }
    status = opencl_wait(unit->device, unit->queue, times);
    if (fpga_of(unit)->opencl.hung)
        return status;
    if (status == STATUS_OK)
        status = deliver_replies(unit->awaited);
    recycle_replies(unit);
    if (status == STATUS_OK)
        return status;
    return FAIL(status, "%s, compute unit %d: %s%s", unit->device->info.id, unit->number,
                error_last()->message, fpga_of(unit)->opencl.advice);
}
