/* The rates that have been measured on this machine, and where they are kept.
 *
 * Nothing here opens a device or touches OpenCL. docs/planning.md gives the stored format. */
#ifndef OFFLOAD_MEASURE_RATES_H
#define OFFLOAD_MEASURE_RATES_H

#include "backend/kinds.h"

typedef LIST(Rates) RatesList;

/* Adds what has been measured on this machine: the latest for each id, in the order of the ids.
 * Entries that are damaged, of another version or of another processor are passed over, and so are
 * the cpu's for other numbers of threads. The driver may have changed since. */
void rates_load_all(int threads, RatesList *list);
/* The stored rates that describe the device, or else the usual ones under its name. */
Rates rates_of_device(const Device *device, int threads);

Status rates_store(const Rates *rates);

#endif
