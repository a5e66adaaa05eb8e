/* Puts finished commands in the trace, with the device's timestamps moved onto the host's clock. */
#ifndef OFFLOAD_BACKEND_OPENCL_COMMAND_TRACE_H
#define OFFLOAD_BACKEND_OPENCL_COMMAND_TRACE_H

#include "backend/backend.h"
#include "core/trace.h"

#include <CL/cl.h>

/* What is known of a command just before it is queued; zeroed outside a trace. */
typedef struct {
    double queued_at;
    TraceSubject subject;
    uint64_t bytes;
} CommandNote;

static inline CommandNote command_note(uint64_t bytes)
{
    const TraceThread *thread = trace_thread();
    return thread ? (CommandNote){clock_seconds(), thread->subject, bytes} : (CommandNote){0};
}

/* When, by the host's clock, the device's showed `device_time`. Unknown while zeroed. */
typedef struct {
    cl_ulong device_time;
    double host_time;
} DeviceClock;

/* For a finished command with a note. One that the driver gives no times for is left out. */
void command_trace(const DeviceInfo *device, DeviceClock *clock, int queue, cl_event event,
                   const char *name, const CommandNote *note);

#endif
