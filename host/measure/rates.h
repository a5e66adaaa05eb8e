/* How fast a device is: the figures that the cost model works from, and where they are kept.
 *
 * Nothing here opens a device or touches OpenCL. docs/planning.md gives the stored format. */
#ifndef OFFLOAD_MEASURE_RATES_H
#define OFFLOAD_MEASURE_RATES_H

#include "backend/backend.h"

typedef struct {
    char id[48], kind[8], name[160]; /* as in DeviceInfo */
    char driver[768];
    bool emulated, has_float64;
    bool measured;       /* these are not just the usual figures for its kind */
    double threads;      /* of the host */
    double memory_bytes; /* of its own; 0 where it works in the host's */

    double setup_seconds;   /* to find and open it, in a new process */
    double compile_seconds; /* for a formula that is not in the cache */
    double launch_seconds;  /* from asking for the smallest work to having its result */
    double queued_seconds;  /* for each small launch of a list that is queued at once */

    /* Bytes a second. Files are in the system's cache. */
    double read_rate, save_rate; /* between files and the host's memory */
    double upload_rate, download_rate;
    double memory_rate;   /* of a kernel that only reads */
    double generate_rate; /* of random bits */
    /* Primitives on one element, a second. */
    double float32_rate, float64_rate;
    double gemm_rate; /* multiply-adds a second in a large product */
} Rates;

typedef LIST(Rates) RatesList;

/* The usual figures for a kind of device, "cpu", "gpu" or "fpga", which is also the id. The cpu's
 * follow from its instruction set, its clock and the threads. */
Rates rates_usual(const char *kind, int threads);

/* Adds what has been measured on this machine: the latest for each id, in the order of the ids.
 * Entries that are damaged, of another version or of another processor are passed over, and so are
 * the cpu's for other numbers of threads. The driver may have changed since: see rates_describe. */
void rates_load_all(int threads, RatesList *list);
/* Whether they were measured on this very device and driver. */
bool rates_describe(const Rates *rates, const Device *device);
/* The stored rates that describe the device, or else the usual ones under its name. */
Rates rates_of_device(const Device *device, int threads);

Status rates_store(const Rates *rates);

#endif
