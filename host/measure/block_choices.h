/* Finds the fastest register block for a product, and keeps it for each device and driver. */
#ifndef OFFLOAD_MEASURE_BLOCK_CHOICES_H
#define OFFLOAD_MEASURE_BLOCK_CHOICES_H

#include "core/poll.h"
#include "mlp/network.h"

/* Adds those that were measured on this device and driver, with so many threads if it is the cpu.
 */
void block_choices_load(const Device *device, int threads, BlockChoices *choices);
Status block_choice_store(const Device *device, int threads, const BlockChoice *choice);

typedef struct {
    BlockChoice choice;
    /* The back end's own choice, and then each other block that it will take for this form. */
    int count, winner;
    struct {
        char block[BLOCK_NAME_SIZE];
        double seconds;
    } trials[MAX_BLOCKS + 1];
} BlockRace;

/* Only a block that is clearly faster, in every heat, becomes the choice. */
Status blocks_race(const Placement *placement, const GemmForm *form, Poll poll, BlockRace *race);

#endif
