/* Queues copies and kernels, and waits for them. */
#include "backend/opencl/queue.h"

#include "core/lock.h"

#include <math.h>

/* A callback wakes the waiter. Drivers may call it late, or never for a failed command, so the
 * waiter also looks for itself, after naps that are a small share of the time it has waited. */
#define SHORTEST_NAP 50e-6
#define LONGEST_NAP 20e-3
#define NAP_SHARE 0.125
/* Waking from a nap takes longer than a GPU does for a small launch. */
#define SPIN_SECONDS 5e-3

/* One for the process, since a callback may arrive after its device is closed. */
static Notifier completions;

static void CL_CALLBACK on_completion(cl_event event, cl_int state, void *unused)
{
    (void)event, (void)state, (void)unused;
    notify(&completions);
}

cl_int opencl_event_state(cl_event event)
{
    cl_int state = CL_COMPLETE;
    const cl_int code =
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return code == CL_SUCCESS ? state : code;
}

bool opencl_event_await(cl_event event, double seconds, bool spins)
{
    const double start = clock_seconds();
    do {
        if (opencl_event_state(event) <= CL_COMPLETE)
            return true;
    } while (spins && clock_seconds() - start < fmin(SPIN_SECONDS, seconds));
    clSetEventCallback(event, CL_COMPLETE, on_completion, NULL);
    for (;;) {
        const unsigned seen = notifier_count(&completions);
        if (opencl_event_state(event) <= CL_COMPLETE)
            return true;
        const double waited = clock_seconds() - start;
        if (waited > seconds)
            return false;
        notifier_wait(&completions, seen, fmin(SHORTEST_NAP + NAP_SHARE * waited, LONGEST_NAP));
    }
}

/* The most that two crystals drift apart. */
#define DRIFT 1e-4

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

static OpenclQueue *queue_of(Device *device, int queue)
{
    return &((OpenclDevice *)device)->queues[queue];
}

/* Makes room first, so that no command is ever in flight without being on the list. */
static Status begin_command(OpenclQueue *queue, CommandKind kind, uint64_t bytes, cl_event **event)
{
    TRY(check_alive(queue->device));
    if (!list_reserve(&queue->commands.items, &queue->commands.capacity, queue->commands.count + 1,
                      sizeof(Command)))
        return FAIL_NO_MEMORY();
    Command *command = &queue->commands.items[queue->commands.count];
    *command = (Command){.kind = kind, .bytes = bytes, .unmarked = queue->unmarked};
    if (trace_thread()) {
        command->queued_at = clock_seconds();
        command->subject = trace_thread()->subject;
    }
    *event = &command->event;
    return STATUS_OK;
}

static Status flush(OpenclQueue *queue, CommandKind kind)
{
    /* XRT starts a command as it is queued, and its clFlush waits for the queue to empty. */
    if (queue->device->target->is_xrt || !queue->unflushed)
        return STATUS_OK;
    queue->unflushed = false;
    return opencl_check(clFlush(queue->handle), command_doing[kind]);
}

/* `enqueued` is what the driver said to the command that was begun. */
static Status end_command(OpenclQueue *queue, bool flushes, cl_int enqueued)
{
    const CommandKind kind = queue->commands.items[queue->commands.count].kind;
    TRY(opencl_check(enqueued, command_doing[kind]));
    queue->commands.count++;
    queue->unmarked = 0;
    queue->unflushed = true;
    return flushes ? flush(queue, kind) : STATUS_OK;
}

Status opencl_make_resident(Device *device, int queue, Buffer *buffer)
{
    OpenclQueue *chosen = queue_of(device, queue);
    cl_mem memory = opencl_memory(buffer);
    cl_event *event;
    TRY(begin_command(chosen, COMMAND_MIGRATE, 0, &event));
    return end_command(chosen, true,
                       clEnqueueMigrateMemObjects(chosen->handle, 1, &memory,
                                                  CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL,
                                                  event));
}

void queue_await(const OpenclQueue *queue)
{
    OpenclDevice *device = queue->device;
    const size_t count = queue->commands.count;
    if (count && !device->hung)
        device->hung = !opencl_event_await(queue->commands.items[count - 1].event,
                                           device->timeout_seconds, !device->target->is_software);
}

Status opencl_write(Device *device, int queue, Buffer *buffer, uint64_t offset, const void *from,
                    uint64_t bytes)
{
    OpenclQueue *chosen = queue_of(device, queue);
    cl_event *event;
    if (bytes == 0)
        return STATUS_OK;
    TRY(begin_command(chosen, COMMAND_WRITE, bytes, &event));
    return end_command(chosen, true,
                       clEnqueueWriteBuffer(chosen->handle, opencl_memory(buffer), CL_FALSE, offset,
                                            bytes, from, 0, NULL, event));
}

Status opencl_read(Device *device, int queue, Buffer *buffer, uint64_t offset, void *to,
                   uint64_t bytes)
{
    OpenclQueue *chosen = queue_of(device, queue);
    cl_event *event;
    if (bytes == 0)
        return STATUS_OK;
    TRY(begin_command(chosen, COMMAND_READ, bytes, &event));
    return end_command(chosen, true,
                       clEnqueueReadBuffer(chosen->handle, opencl_memory(buffer), CL_FALSE, offset,
                                           bytes, to, 0, NULL, event));
}

Status opencl_copy_buffer(Device *device, int queue, Buffer *to, Buffer *from, uint64_t bytes)
{
    OpenclQueue *chosen = queue_of(device, queue);
    cl_event *event;
    if (bytes == 0)
        return STATUS_OK;
    TRY(begin_command(chosen, COMMAND_MIGRATE, 0, &event));
    return end_command(chosen, true,
                       clEnqueueCopyBuffer(chosen->handle, opencl_memory(from), opencl_memory(to),
                                           0, 0, bytes, 0, NULL, event));
}

Status opencl_write_copy(Device *device, int queue, Buffer *buffer, uint64_t offset,
                         const void *from, uint64_t bytes)
{
    OpenclQueue *chosen = queue_of(device, queue);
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
    OpenclQueue *chosen = queue_of(device, queue);
    const size_t items = groups * group_size;
    const uint64_t place = chosen->in_burst ? chosen->burst_kernels++ : 0;
    cl_event *event = NULL;
    TRY(needs_event(chosen, place) ? begin_command(chosen, COMMAND_KERNEL, 0, &event)
                                   : check_alive(chosen->device));
    const cl_int code = clEnqueueNDRangeKernel(chosen->handle, kernel, 1, NULL, &items, &group_size,
                                               0, NULL, event);
    if (!event) {
        chosen->unmarked += code == CL_SUCCESS;
        return opencl_check(code, command_doing[COMMAND_KERNEL]);
    }
    return end_command(chosen, place % TIMED_TOGETHER == 0, code);
}

void opencl_begin_burst(Device *device, int queue)
{
    OpenclQueue *chosen = queue_of(device, queue);
    chosen->in_burst = chosen->shares_events = true;
    chosen->burst_kernels = 0;
}

void opencl_wind_up_burst(Device *device, int queue)
{
    queue_of(device, queue)->shares_events = false;
}

Status opencl_end_burst(Device *device, int queue, Status status)
{
    OpenclQueue *chosen = queue_of(device, queue);
    chosen->in_burst = chosen->shares_events = false;
    if (status == STATUS_OK && !chosen->unmarked)
        return flush(chosen, COMMAND_KERNEL);
    /* It was cut short, and a wait might not know of its last kernels. */
    if (!chosen->device->hung)
        (chosen->unmarked ? clFinish : clFlush)(chosen->handle);
    chosen->unmarked = 0;
    return status;
}

Status opencl_follow(Device *device, int queue, int earlier_queue)
{
    OpenclQueue *later = queue_of(device, queue), *earlier = queue_of(device, earlier_queue);
    TRY(check_alive(later->device));
    if (queue == earlier_queue || earlier->commands.count == 0)
        return STATUS_OK;
    cl_event last = earlier->commands.items[earlier->commands.count - 1].event;
    if (opencl_event_state(last) == CL_COMPLETE)
        return STATUS_OK;
    cl_event *event;
    TRY(begin_command(later, COMMAND_FOLLOW, 0, &event));
    return end_command(later, true, clEnqueueBarrierWithWaitList(later->handle, 1, &last, event));
}

cl_event opencl_latest_kernel(const OpenclDevice *device, int queue)
{
    const OpenclQueue *chosen = &device->queues[queue];
    size_t index = chosen->commands.count - 1;
    while (chosen->commands.items[index].kind != COMMAND_KERNEL)
        index--;
    return chosen->commands.items[index].event;
}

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

/* For a finished command. One that the driver gives no times for is left out. */
static void trace_command(const OpenclQueue *queue, const Command *command)
{
    const cl_ulong start = timestamp(command->event, CL_PROFILING_COMMAND_START);
    const cl_ulong end = timestamp(command->event, CL_PROFILING_COMMAND_END);
    cl_ulong queued = timestamp(command->event, CL_PROFILING_COMMAND_QUEUED);
    if (!trace_thread() || !start || end < start)
        return;
    if (!queued || queued > start)
        queued = start;
    OpenclDevice *device = queue->device;
    set_clock(&device->clock, queued, end, command->queued_at);
    const double origin = device->clock.host_time;
    const TraceSpan span = {command_span[command->kind], origin + seconds_between(queued, start),
                            origin + seconds_between(queued, end), command->subject,
                            command->bytes};
    const DeviceInfo *info = &device->base.info;
    trace_queue_span(info->id, info->name, device_label(info), (int)(queue - device->queues), span);
}

static void add_times(const Command *command, DeviceTimes *times)
{
    const bool is_kernel = command->kind == COMMAND_KERNEL;
    times->launches += command->unmarked + is_kernel;
    if (command->kind == COMMAND_FOLLOW && !command->unmarked)
        return;
    cl_ulong start = 0;
    /* Kernels with no event began when the command before them ended. */
    if (clGetEventProfilingInfo(command[command->unmarked ? -1 : 0].event,
                                command->unmarked ? CL_PROFILING_COMMAND_END
                                                  : CL_PROFILING_COMMAND_START,
                                sizeof start, &start, NULL) != CL_SUCCESS)
        return;
    const cl_ulong end = timestamp(command->event, CL_PROFILING_COMMAND_END);
    *(is_kernel || command->unmarked ? &times->kernel_seconds : &times->transfer_seconds) +=
        end > start ? seconds_between(start, end) : 0;
}

static Status retire_commands(OpenclQueue *queue, DeviceTimes *times)
{
    Status status = STATUS_OK;
    for (size_t i = 0; i < queue->commands.count; i++) {
        const Command *command = &queue->commands.items[i];
        const cl_int state = opencl_event_state(command->event);
        if (status == STATUS_OK && state < 0)
            status = opencl_check(state, command_doing[command->kind]);
        if (times)
            add_times(command, times);
        if (command->queued_at && command_span[command->kind])
            trace_command(queue, command);
    }
    for (size_t i = 0; i < queue->commands.count; i++)
        clReleaseEvent(queue->commands.items[i].event);
    queue->commands.count = 0;
    queue->copies_in_use = 0;
    return status;
}

Status opencl_wait(Device *device, int queue, DeviceTimes *times)
{
    OpenclQueue *chosen = queue_of(device, queue);
    TRY(check_alive(chosen->device));
    if (chosen->commands.count == 0)
        return STATUS_OK;
    TRACE("wait");
    cl_event last = chosen->commands.items[chosen->commands.count - 1].event;
    queue_await(chosen);
    TRY(check_alive(chosen->device));
    /* Returns at once. Only a waiting call promises that what was read is visible to the host. */
    const cl_int code = clWaitForEvents(1, &last);
    TRY(retire_commands(chosen, times));
    return opencl_check(code, "waiting for the device");
}

void queue_drain(OpenclDevice *device, int queue)
{
    const Error kept = *error_last();
    opencl_wait(&device->base, queue, NULL);
    *error_last() = kept;
}
