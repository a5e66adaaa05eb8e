/* The optimizers and loss scaling as programs. What changes from step to step is on the device, in
 * the control tensor, so that steps can be queued without a word from the host. */
#ifndef OFFLOAD_MLP_OPTIMIZER_H
#define OFFLOAD_MLP_OPTIMIZER_H

#include "mlp/program_writer.h"
#include "mlp/training_settings.h"

/* The rows of the control tensor. The first three last from step to step. */
typedef enum {
    CONTROL_UPDATES, /* an integer, which stops at CONTROL_MOST_UPDATES */
    CONTROL_SCALE,
    CONTROL_STEPS_AT_SCALE, /* an integer */
    CONTROL_UNSCALE,
    CONTROL_SKIP, /* a mask */
    CONTROL_STEP_SIZE,
    CONTROL_SECOND_CORRECTION,
    CONTROL_COUNT
} ControlRow;

/* By then no bias is left to correct. */
#define CONTROL_MOST_UPDATES (1 << 30)

/* Weights or biases, with what is kept for each of them. All but `narrow` are float32. */
typedef struct {
    ArenaRows master, gradient, moments[2];
    ArenaRows narrow; /* the copy that products read; absent if they read the master */
} Trainable;

enum { OPTIMIZER_PARAMETERS = 10 };

typedef struct {
    Optimizer settings;
    bool scaled, dynamic;
    ArenaRows control;
    /* What Adam's updates read: rows of `control`, or the first rows of a schedule. */
    ArenaRows step_size, correction;
    ArenaRows counts;                          /* of a schedule's updates */
    uint64_t parameters[OPTIMIZER_PARAMETERS]; /* of its launches */
} OptimizerKernels;

OptimizerKernels optimizer_lay_out(Arena *arena, const TrainingSettings *settings);

/* Adds three tensors with a row for each of `steps`, for optimizer_add_schedule. */
void optimizer_lay_out_schedule(Arena *arena, OptimizerKernels *optimizer, uint64_t steps);

/* For a row of `findings` for each tile of `values`: an integer that tells whether all are finite.
 * Findings can be searched in the same way. */
void optimizer_add_overflow_search(ProgramWriter *writer, const ArenaRows *values,
                                   const ArenaRows *findings, bool follows_all);
/* Counts the step. If the loss is scaled, `finding` covers all gradients, and the result is where
 * the mask of a skipped step is reported too; otherwise both are NULL. */
Operand *optimizer_add_control(ProgramWriter *writer, const OptimizerKernels *optimizer,
                               const ArenaRows *finding);
/* Does the same for up to SCRIPT_TILE_ROWS steps ahead, whose loss is not scaled. Its launches have
 * a row for each step. */
void optimizer_add_schedule(ProgramWriter *writer, const OptimizerKernels *optimizer,
                            uint64_t steps);
/* `launch` has only `follows` set. */
void optimizer_add_update(ProgramWriter *writer, const OptimizerKernels *optimizer,
                          const Trainable *trainable, Launch launch);

#endif
