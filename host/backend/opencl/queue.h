/* The commands in flight on one queue, for the files behind device.h. */
#ifndef OFFLOAD_BACKEND_OPENCL_QUEUE_H
#define OFFLOAD_BACKEND_OPENCL_QUEUE_H

#include "backend/opencl/device.h"
#include "core/trace.h"

typedef enum {
    COMMAND_WRITE,
    COMMAND_READ,
    COMMAND_KERNEL,
    COMMAND_MIGRATE,
    COMMAND_FOLLOW
} CommandKind;

typedef struct {
    cl_event event;
    CommandKind kind;
    /* For a trace; `queued_at` is 0 outside one. */
    double queued_at;
    TraceSubject subject;
    uint64_t bytes;
    uint32_t unmarked; /* kernels with no event, between the command before and this one */
} Command;

struct OpenclQueue {
    OpenclDevice *device;
    cl_command_queue handle;
    LIST(Command) commands; /* since the last wait */
    LIST(Text) copies;      /* of opencl_write_copy; their memory is used again after a wait */
    size_t copies_in_use;
    bool in_burst, shares_events, unflushed;
    uint64_t burst_kernels;
    uint32_t unmarked; /* since the last command */
};

static inline Status check_alive(const OpenclDevice *device)
{
    return device->hung ? opencl_fail_late(device) : STATUS_OK;
}

/* Leaves the commands, and so their errors, for the next wait. */
void queue_await(const OpenclQueue *queue);
/* Waits without disturbing the error that the caller may be cleaning up after. */
void queue_drain(OpenclDevice *device, int queue);

#endif
