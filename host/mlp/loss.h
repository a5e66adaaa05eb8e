/* The losses as programs: from the last layer's values and the targets to its deltas. */
#ifndef OFFLOAD_MLP_LOSS_H
#define OFFLOAD_MLP_LOSS_H

#include "mlp/layer.h"
#include "mlp/program_writer.h"
#include "mlp/training_settings.h"

/* Each tile of classes is three operands of one program. */
#define LOSS_MAX_CLASSES ((uint64_t)256 * SCRIPT_TILE_COLUMNS)

typedef struct {
    Loss kind;
    ArenaRows targets; /* of the batch: a class, or a float for each output */
    /* For classes: their numbers; and, a row for each tile across, every sample's largest value,
     * the first class that has it, and the sum of exponentials. */
    ArenaRows classes, maxima, winners, sums;
    bool in_one_launch; /* every element goes through its row by itself, without the last three */
} LossTensors;

LossTensors loss_lay_out(Arena *arena, Loss kind, const Layer *last);
/* Writes what is constant. */
Status loss_fill(Arena *arena, const LossTensors *loss);

/* Where a step reports, a row for each tile of the last layer: the float32 sum of its losses and,
 * for classes, the integer count of right answers. Moving these moves the reports. */
typedef struct {
    Operand *loss, *correct;
} LossReports;

/* For `rows` samples of the `batch` that the loss is a mean over. `scale` is a broadcast operand
 * that multiplies the deltas. `parameter` is the launch's own, and must last as long as the script.
 */
LossReports loss_add(ProgramWriter *writer, const LossTensors *loss, const Layer *last,
                     uint64_t rows, uint64_t batch, Operand scale, const ArenaRows *reports,
                     uint64_t *parameter);

#endif
