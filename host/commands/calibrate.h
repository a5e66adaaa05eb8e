/* Measures a device's rates, and finds its fastest register block for a product. Work grows until
 * it takes long enough to time, on any device. */
#ifndef OFFLOAD_COMMANDS_CALIBRATE_H
#define OFFLOAD_COMMANDS_CALIBRATE_H

#include "measure/tuning.h"
#include "mlp/network.h"
#include "runtime/executor.h"

/* Fills in all but `setup_seconds`, which only whoever opened the device knows. `square` is the
 * product that gave `gemm_rate`. */
Status calibrate(const Placement *placement, Poll poll, Rates *rates, GemmForm *square);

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
