/* Queues copies and kernels, and waits for them. */
#include "backend/opencl/queue.h"

#include "backend/opencl/device.h"

#include <math.h>

/* The most that two crystals drift apart. */
#define DRIFT 1e-4

/* 0 if the driver does not say. */
static cl_ulong timestamp(cl_event event, cl_profiling_info which)
{
    cl_ulong time = 0;
    return clGetEventProfilingInfo(event, which, sizeof time, &time, NULL) == CL_SUCCESS ? time : 0;
}

static double seconds_between(cl_ulong from, cl_ulong to)
{
    return 1e-9 * (double)(int64_t)(to - from);
}

/* OpenCL 1.2 cannot read both clocks at once, and the device's has any origin. But a command is
 * stamped as queued just after the host noted the time, so each gives an earliest possible setting
 * of the clock, and the latest of those is the best. No command can end in the future either. */
static void set_clock(DeviceClock *clock, cl_ulong queued, cl_ulong end, double noted_at)
{
    const double since = seconds_between(clock->device_time, queued);
    const double expected = clock->host_time ? clock->host_time + since - DRIFT * fabs(since) : 0;
    const double latest = clock_seconds() - seconds_between(queued, end);
    *clock = (DeviceClock){queued, fmax(noted_at, fmin(expected, latest))};
}

/* For a finished command with a note. One that the driver gives no times for is left out. */
static void command_trace(const DeviceInfo *device, DeviceClock *clock, int queue, cl_event event,
                          const char *name, const CommandNote *note)
{
    const cl_ulong start = timestamp(event, CL_PROFILING_COMMAND_START);
    const cl_ulong end = timestamp(event, CL_PROFILING_COMMAND_END);
    cl_ulong queued = timestamp(event, CL_PROFILING_COMMAND_QUEUED);
    if (!trace_thread() || !start || end < start)
        return;
    if (!queued || queued > start)
        queued = start;
    set_clock(clock, queued, end, note->queued_at);
    const TraceSpan span = {name, clock->host_time + seconds_between(queued, start),
                            clock->host_time + seconds_between(queued, end), note->subject,
                            note->bytes};
    trace_queue_span(device->id, device->name, device_label(device), queue, span);
}

/* Of a burst's kernels, the first few have an event each, and then one in so many. */
enum { TIMED_SINGLY = 16, TIMED_TOGETHER = 64 };

static const char *const command_doing[] = {"copying to the device", "copying from the device",
                                            "running a kernel", "allocating device memory",
                                            "ordering two queues"};
static const char *const command_span[] = {"upload", "download", "compute", "allocate", NULL};

Status opencl_fail_late(const OpenclDevice *device)
{
    return FAIL(
        STATUS_FAILED,
        "%s did not finish its work within %g seconds; raise --timeout if it is only slow%s",
        device->base.info.id, device->timeout_seconds, device->advice);
}

/* Makes room first, so that no command is ever in flight without being on the list. */
static Status begin_command(OpenclDevice *device, OpenclQueue *queue, uint64_t bytes,
                            cl_event **event)
{
    TRY(check_alive(device));
    if (!list_reserve(&queue->commands.items, &queue->commands.capacity, queue->commands.count + 1,
                      sizeof(Command)))
        return FAIL_NO_MEMORY();
    Command *command = &queue->commands.items[queue->commands.count];
    command->note = command_note(bytes);
    *event = &command->event;
    return STATUS_OK;
}

static Status add_command(OpenclQueue *queue, CommandKind kind, cl_int enqueued)
{
    TRY(opencl_check(enqueued, command_doing[kind]));
    Command *command = &queue->commands.items[queue->commands.count++];
    command->kind = kind;
    command->unmarked = queue->unmarked;
    queue->unmarked = 0;
    queue->unflushed = true;
    return STATUS_OK;
}

static Status flush(const OpenclDevice *device, OpenclQueue *queue, CommandKind kind)
{
    /* XRT starts a command as it is queued, and its clFlush waits for the queue to empty. */
    if (device->target->is_xrt || !queue->unflushed)
        return STATUS_OK;
    queue->unflushed = false;
    return opencl_check(clFlush(queue->handle), command_doing[kind]);
}

static Status submit_command(const OpenclDevice *device, OpenclQueue *queue, CommandKind kind,
                             cl_int enqueued)
{
    TRY(add_command(queue, kind, enqueued));
    return flush(device, queue, kind);
}

Status opencl_make_resident(Device *device, int queue, Buffer *buffer)
{
    OpenclDevice *self = (OpenclDevice *)device;
    OpenclQueue *chosen = &self->queues[queue];
    cl_mem memory = opencl_memory(buffer);
    cl_event *event;
    TRY(begin_command(self, chosen, 0, &event));
    return submit_command(self, chosen, COMMAND_MIGRATE,
                          clEnqueueMigrateMemObjects(chosen->handle, 1, &memory,
                                                     CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                                                     NULL, event));
}

void queue_await(OpenclDevice *device, const OpenclQueue *queue)
{
    const size_t count = queue->commands.count;
    if (count && !device->hung)
        device->hung = !opencl_event_await(queue->commands.items[count - 1].event,
                                           device->timeout_seconds, !device->target->is_software);
}

Status opencl_write(Device *device, int queue, Buffer *buffer, uint64_t offset, const void *from,
                    uint64_t bytes)
{
    OpenclDevice *self = (OpenclDevice *)device;
    OpenclQueue *chosen = &self->queues[queue];
    cl_event *event;
    if (bytes == 0)
        return STATUS_OK;
    TRY(begin_command(self, chosen, bytes, &event));
    return submit_command(self, chosen, COMMAND_WRITE,
                          clEnqueueWriteBuffer(chosen->handle, opencl_memory(buffer), CL_FALSE,
                                               offset, bytes, from, 0, NULL, event));
}

Status opencl_read(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                   uint64_t bytes)
{
    OpenclDevice *self = (OpenclDevice *)device;
    OpenclQueue *chosen = &self->queues[queue];
    cl_event *event;
    if (bytes == 0)
        return STATUS_OK;
    TRY(begin_command(self, chosen, bytes, &event));
    return submit_command(self, chosen, COMMAND_READ,
                          clEnqueueReadBuffer(chosen->handle, opencl_memory(buffer), CL_FALSE,
                                              offset, bytes, to, 0, NULL, event));
}

Status opencl_copy_buffer(Device *device, int queue, Buffer *to, Buffer *from, uint64_t bytes)
{
    OpenclDevice *self = (OpenclDevice *)device;
    OpenclQueue *chosen = &self->queues[queue];
    cl_event *event;
    if (bytes == 0)
        return STATUS_OK;
    TRY(begin_command(self, chosen, 0, &event));
    return submit_command(self, chosen, COMMAND_MIGRATE,
                          clEnqueueCopyBuffer(chosen->handle, opencl_memory(from),
                                              opencl_memory(to), 0, 0, bytes, 0, NULL, event));
}

Status opencl_write_copy(Device *device, int queue, Buffer *buffer, uint64_t offset,
                         const void *from, uint64_t bytes)
{
    OpenclQueue *chosen = &((OpenclDevice *)device)->queues[queue];
    if (chosen->copies_in_use == chosen->copies.count && !LIST_PUSH(chosen->copies, (Text){0}))
        return FAIL_NO_MEMORY();
    Text *copy = &chosen->copies.items[chosen->copies_in_use];
    text_clear(copy);
    text_append_bytes(copy, from, bytes);
    if (copy->failed) {
        text_free(copy);
        return FAIL_NO_MEMORY();
    }
    chosen->copies_in_use++;
    return opencl_write(device, queue, buffer, offset, copy->data, bytes);
}

/* For the kernel at that place of a burst. */
static bool needs_event(const OpenclQueue *queue, uint64_t place)
{
    return !queue->shares_events || place < TIMED_SINGLY || place % TIMED_TOGETHER == 0 ||
           trace_thread();
}

Status opencl_run(Device *device, int queue, cl_kernel kernel, size_t groups, size_t group_size)
{
    OpenclDevice *self = (OpenclDevice *)device;
    OpenclQueue *chosen = &self->queues[queue];
    const size_t items = groups * group_size;
    const uint64_t place = chosen->in_burst ? chosen->burst_kernels++ : 0;
    cl_event *event = NULL;
    TRY(needs_event(chosen, place) ? begin_command(self, chosen, 0, &event) : check_alive(self));
    const cl_int code = clEnqueueNDRangeKernel(chosen->handle, kernel, 1, NULL, &items, &group_size,
                                               0, NULL, event);
    if (!event) {
        chosen->unmarked += code == CL_SUCCESS;
        return opencl_check(code, command_doing[COMMAND_KERNEL]);
    }
    TRY(add_command(chosen, COMMAND_KERNEL, code));
    return place % TIMED_TOGETHER ? STATUS_OK : flush(self, chosen, COMMAND_KERNEL);
}

void opencl_begin_burst(Device *device, int queue)
{
    OpenclQueue *chosen = &((OpenclDevice *)device)->queues[queue];
    chosen->in_burst = chosen->shares_events = true;
    chosen->burst_kernels = 0;
}

void opencl_wind_up_burst(Device *device, int queue)
{
    ((OpenclDevice *)device)->queues[queue].shares_events = false;
}

Status opencl_end_burst(Device *device, int queue, Status status)
{
    OpenclDevice *self = (OpenclDevice *)device;
    OpenclQueue *chosen = &self->queues[queue];
    chosen->in_burst = chosen->shares_events = false;
    if (status == STATUS_OK && !chosen->unmarked)
        return flush(self, chosen, COMMAND_KERNEL);
    /* It was cut short, and a wait might not know of its last kernels. */
    if (!self->hung)
        (chosen->unmarked ? clFinish : clFlush)(chosen->handle);
    chosen->unmarked = 0;
    return status;
}

Status opencl_follow(Device *device, int queue, int earlier_queue)
{
    OpenclDevice *self = (OpenclDevice *)device;
    const OpenclQueue *earlier = &self->queues[earlier_queue];
    TRY(check_alive(self));
    if (queue == earlier_queue || earlier->commands.count == 0)
        return STATUS_OK;
    cl_event last = earlier->commands.items[earlier->commands.count - 1].event;
    if (opencl_event_state(last) == CL_COMPLETE)
        return STATUS_OK;
    OpenclQueue *later = &self->queues[queue];
    cl_event *event;
    TRY(begin_command(self, later, 0, &event));
    return submit_command(self, later, COMMAND_FOLLOW,
                          clEnqueueBarrierWithWaitList(later->handle, 1, &last, event));
}

cl_event opencl_latest_kernel(const OpenclDevice *device, int queue)
{
    const OpenclQueue *chosen = &device->queues[queue];
    size_t index = chosen->commands.count - 1;
    while (chosen->commands.items[index].kind != COMMAND_KERNEL)
        index--;
    return chosen->commands.items[index].event;
}

static void add_times(const Command *command, DeviceTimes *times)
{
    const bool is_kernel = command->kind == COMMAND_KERNEL;
    times->launches += command->unmarked + is_kernel;
    if (command->unmarked)
        times->kernel_seconds += opencl_event_seconds_after(command[-1].event, command->event);
    else if (is_kernel)
        times->kernel_seconds += opencl_event_seconds(command->event);
    else if (command->kind != COMMAND_FOLLOW)
        times->transfer_seconds += opencl_event_seconds(command->event);
}

static Status retire_commands(OpenclDevice *device, OpenclQueue *queue, DeviceTimes *times)
{
    Status status = STATUS_OK;
    for (size_t i = 0; i < queue->commands.count; i++) {
        const Command *command = &queue->commands.items[i];
        const cl_int state = opencl_event_state(command->event);
        if (status == STATUS_OK && state < 0)
            status = opencl_check(state, command_doing[command->kind]);
        if (times)
            add_times(command, times);
        if (command->note.queued_at && command_span[command->kind])
            command_trace(&device->base.info, &device->clock, (int)(queue - device->queues),
                          command->event, command_span[command->kind], &command->note);
    }
    for (size_t i = 0; i < queue->commands.count; i++)
        clReleaseEvent(queue->commands.items[i].event);
    queue->commands.count = 0;
    queue->copies_in_use = 0;
    return status;
}

Status opencl_wait(Device *device, int queue, DeviceTimes *times)
{
    OpenclDevice *self = (OpenclDevice *)device;
    OpenclQueue *chosen = &self->queues[queue];
    TRY(check_alive(self));
    if (chosen->commands.count == 0)
        return STATUS_OK;
    TRACE("wait");
    cl_event last = chosen->commands.items[chosen->commands.count - 1].event;
    queue_await(self, chosen);
    TRY(check_alive(self));
    /* Returns at once. Only a waiting call promises that what was read is visible to the host. */
    const cl_int code = clWaitForEvents(1, &last);
    TRY(retire_commands(self, chosen, times));
    return opencl_check(code, "waiting for the device");
}

void queue_drain(OpenclDevice *device, int queue)
{
    const Error kept = *error_last();
    opencl_wait(&device->base, queue, NULL);
    *error_last() = kept;
}
