/* A list of launches, run on a device and compared with the interpreter. */
#ifndef OFFLOAD_TESTS_CONFORMANCE_TRIAL_H
#define OFFLOAD_TESTS_CONFORMANCE_TRIAL_H

#include "conformance/arena.h"
#include "conformance/kernels.h"

/* As in Launch. A tile size of 0 means the whole, and a limit of 0 means none. */
typedef struct {
    uint64_t rows, columns;
    uint32_t tile_rows, tile_columns, row_limit, column_limit;
} Coverage;

enum { MOST_PARAMETERS = 16 };

/* A launch and what it points to. A test may change it until trial_start. */
typedef struct {
    const Kernel *kernel; /* NULL for a product, whose results product_expect says */
    Launch launch;
    Gemm gemm;
    Operand operands[MOST_OPERANDS];
    uint64_t parameters[MOST_PARAMETERS];
} Step;

/* A device that takes the same modules, and whose bits every result must also have; or NULL. */
extern Device *trial_twin;

/* Set `device`, and optionally `queue` and `origin`; the rest starts zeroed. */
typedef struct {
    Device *device;
    int queue;
    uint64_t origin; /* where the arena lies in the device's buffer */
    /* If not 0, the arena from here on lies in the device's shared buffer, and so do the parameters
     * of a launch with a `parameter_address`. */
    uint64_t shared_from;
    Arena arena;
    LIST(Step *) steps;
    uint64_t random_state;
    Buffer *buffer, *shared, *staging;
    unsigned char *actual; /* the arena as the device left it, once the trial has passed */
    DeviceTimes times;
    Status status;
    uint64_t wrong; /* the first wrong address, once it has failed */
} Trial;

/* Adds a launch, with memory of its own for each operand, inputs filled, and random parameters. */
Step *trial_add(Trial *trial, const Kernel *kernel, Coverage extent);

/* Queues the whole list, with its copies. */
void trial_start(Trial *trial);
/* Waits and compares. Prints what is wrong, if anything is. */
bool trial_passes(Trial *trial);
void trial_free(Trial *trial);

#endif
