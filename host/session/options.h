/* What lies behind the public options. */
#ifndef OFFLOAD_SESSION_OPTIONS_H
#define OFFLOAD_SESSION_OPTIONS_H

#include "io/frame_reader.h"
#include "offload.h"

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
    bool dry; /* set by a plan: see backend/dry.h */
};

#endif
