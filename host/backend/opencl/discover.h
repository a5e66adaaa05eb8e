/* Finding OpenCL devices. Nothing else asks the loader for its platforms. */
#ifndef OFFLOAD_BACKEND_OPENCL_DISCOVER_H
#define OFFLOAD_BACKEND_OPENCL_DISCOVER_H

#include "backend/backend.h"

#include <CL/cl.h>

/* A device, and what it says of itself. A figure that it does not give is 0. */
typedef struct {
    cl_platform_id platform;
    cl_device_id id;
    cl_context context; /* where the driver is none of the loader's, and has made this; or NULL */
    cl_device_type type;
    char name[128], version[128], driver_version[128];
    char platform_name[128], platform_version[256];
    char address[32]; /* on the PCI bus, of a card of XRT's */
    bool is_pocl, is_xrt, has_float64;
    bool is_software;            /* runs on this machine's processor, whatever its type claims */
    bool has_subnormals;         /* in float32 */
    bool rounds_divide_and_sqrt; /* correctly, in float32, if a build asks for it */
    uint32_t vendor;             /* a PCI number, where it has one */
    uint32_t compute_units, float_lanes;
    uint32_t cuda_capability; /* of a GPU with NVIDIA's own driver: 90 for 9.0 */
    uint64_t argument_bytes;  /* that a kernel may take */
    uint64_t max_group_size;  /* in the first dimension */
    uint64_t memory_bytes, max_buffer_bytes, local_memory_bytes;
} OpenclTarget;

typedef struct {
    const OpenclTarget *targets; /* in the order that opencl:N counts them */
    size_t count;
    /* PoCL's CPU device, on which emulation runs; or NULL, and then why, with what to do. */
    const OpenclTarget *emulator;
    char no_emulator_reason[400];
    /* Those of XRT, which cannot build from source; and why it would leave a card out. */
    const OpenclTarget *cards;
    size_t card_count;
    char no_card_reason[400];
    unsigned
        shortages; /* how often a driver ran out of resources; if ever, devices may be missing */
} OpenclInventory;

/* Looks once per process, and leaves the signal handlers as they were. Never NULL. It is empty in a
 * child that was forked after the search began. */
const OpenclInventory *opencl_discover(void);
/* Fails in such a child. */
Status opencl_check_process(void);

/* The folder that OpenCL binaries have in the cache of core/cache.h. */
#define OPENCL_CACHE "opencl"

#endif
