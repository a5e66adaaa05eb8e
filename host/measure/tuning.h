/* What tune has measured on this machine, as the cache keeps it: rates, and the fastest blocks.
 *
 * Nothing here opens a device or touches OpenCL. docs/planning.md gives the stored format. */
#ifndef OFFLOAD_MEASURE_TUNING_H
#define OFFLOAD_MEASURE_TUNING_H

#include "backend/backend.h"
#include "backend/kinds.h"
#include "io/journal.h"

typedef LIST(Rates) RatesList;

/* Fills an empty list with what has been measured on this machine: the latest for each id.
 * Entries that are damaged, of another version or of another processor are passed over, and so are
 * the cpu's for other numbers of threads. The driver may have changed since. */
void rates_load_all(int threads, RatesList *list);
/* Those among `tuned` for a device whose driver is not known yet, or else the usual ones. */
Rates rates_before_opening(const RatesList *tuned, const KeptDevice *device, int threads);
/* The stored rates that describe the device, or else the usual ones under its name. */
Rates rates_of_device(const Device *device, int threads);

Status rates_store(const Rates *rates);

/* Adds those that were measured on this device and driver, with so many threads if it is the cpu.
 */
void block_choices_load(const Device *device, int threads, BlockChoices *choices);
Status block_choice_store(const Device *device, int threads, const BlockChoice *choice);

#endif
