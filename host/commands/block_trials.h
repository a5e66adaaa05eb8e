/* Finds the fastest register block for a product. */
#ifndef OFFLOAD_COMMANDS_BLOCK_TRIALS_H
#define OFFLOAD_COMMANDS_BLOCK_TRIALS_H

#include "mlp/network.h"

typedef struct {
    BlockChoice choice;
    /* The back end's own choice, and then each other block that it will take for this form. */
    int count, winner;
    struct {
        char block[BLOCK_NAME_SIZE];
        double seconds;
    } trials[MAX_BLOCKS + 1];
} BlockTrials;

/* Only a block that is clearly faster, in every turn, becomes the choice. */
Status blocks_try(const Placement *placement, const GemmForm *form, Poll poll, BlockTrials *result);

#endif
