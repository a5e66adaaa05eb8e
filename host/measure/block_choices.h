/* The fastest register blocks for products, as kept for each device and driver. */
#ifndef OFFLOAD_MEASURE_BLOCK_CHOICES_H
#define OFFLOAD_MEASURE_BLOCK_CHOICES_H

#include "backend/backend.h"

/* Adds those that were measured on this device and driver, with so many threads if it is the cpu.
 */
void block_choices_load(const Device *device, int threads, BlockChoices *choices);
Status block_choice_store(const Device *device, int threads, const BlockChoice *choice);

#endif
