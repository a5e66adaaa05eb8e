/* What lies behind the public options and devices, and the public forms of what devices report. */
#ifndef OFFLOAD_SESSION_DEVICE_H
#define OFFLOAD_SESSION_DEVICE_H

#include "events/events.h"
#include "io/frame_reader.h"
#include "io/journal.h"
#include "offload.h"
#include "runtime/executor.h"
#include <stdatomic.h>

/* Zero or NULL where nothing was set. */
struct offload_options {
    uint64_t threads, memory, device_memory;
    double timeout_seconds;
    bool no_emulation, resident, map_files, resume, steps;
    char *platform, *bitstream;
    char *device, *out; /* for jobs, like the rest */
    char *trace, *report;
    uint64_t runs, warmup;
    bool has_warmup, has_tolerance;
    double tolerance;
    offload_cluster *cluster;
    const FrameFeed *feed; /* set by a stream */
    /* Set for a member: how many divide the default budgets of the host, and of its device. */
    int host_sharers, device_sharers;
    bool dry; /* set by a plan: see backend/stand_in.h */
};

struct offload_device {
    Pool *pool;
    Device *device;
    Executor *executor;
    offload_device_info info;
    const char *blocks[MAX_BLOCKS];
    BlockChoices block_choices;
    offload_poll *poll; /* the caller's, or NULL */
    void *poll_context;
    atomic_uint holders; /* the caller, and the handles that were made from it */
    atomic_uint user;    /* 0, or during a call one more than its process's fork count */
};

/* Like offload_device_open, with the executor's poll function, which may be NULL. */
Status device_handle_open(const char *name, const offload_options *options,
                          Status (*poll)(void *context, double done), void *poll_context,
                          offload_device **device);

/* A handle holds the device that it was made from, so that the caller may close that first. */
offload_device *device_handle_hold(offload_device *device);

/* Takes NULL. */
void device_handle_release(offload_device *device);

/* Call these around work on the device. The first refuses one that is in use, or lost in a
 * fork. The second passes on the work's status. */
Status device_handle_enter(offload_device *device);

Status device_handle_leave(offload_device *device, Status status);

/* Whether this process was forked while another thread used it. Its state may then be half changed,
 * so it is not even freed. False for NULL. */
bool device_handle_is_torn(const offload_device *device);

static inline offload_status public_status(Status status)
{
    return (offload_status)status;
}

/* The error borrows from `error`. */
offload_error public_error(const Error *error);

/* These borrow from their arguments. */
offload_device_info public_device_info(const DeviceInfo *info, const char *blocks[MAX_BLOCKS]);

offload_array public_form(const NamedValue *value);

/* Fills in the dimensions, and returns the rank. */
int public_shape(const Shape *shape, int64_t dims[MAX_RANK]);

offload_counters public_counters(const RunCounters *counters, int passes);

/* Refuses a register block that the device lacks. `block` may be NULL. */
Status device_check_block(const Device *device, const char *block, const Place *place);

#endif
