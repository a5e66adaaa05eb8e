/* A network's final function in a schedule, for predictions and for the loss. */
#ifndef OFFLOAD_MLP_FINAL_H
#define OFFLOAD_MLP_FINAL_H

#include "mlp/layer.h"

/* Each tile of classes is up to three operands of one program. */
#define SOFTMAX_MAX_CLASSES ((uint64_t)256 * STEP_TILE_COLUMNS)

typedef struct {
    FinalFunction function;
    ArrayView logits;
    /* For a softmax, with a row for each tile across: every sample's largest logit, and its sum of
     * exponentials. Few classes may need neither. */
    ArrayView maxima, sums;
    /* The caller's, or absent: a row of the classes' numbers, and the first class that has the
     * largest logit, like `maxima`. */
    ArrayView classes, winners;
} Final;

/* Refuses a softmax of too many classes. */
Status final_check(FinalFunction function, uint64_t classes);
Final final_add_arrays(ScheduleBuilder *builder, const Device *device, FinalFunction function,
                       ArrayView logits);
/* For a reduction over each row of the logits, which row_result reads. */
ArrayView final_add_partials(ScheduleBuilder *builder, const Final *final, const char *name);
/* Adds any steps that must come first, over so many rows, and gives how the next follows them. */
Follows final_add_sums(ScheduleBuilder *builder, const Final *final, uint64_t rows);
/* Adds all the steps that write the function's values to `outputs`. A logit that is not finite
 * gives NaN. */
void final_add_outputs(ScheduleBuilder *builder, const Final *final, ArrayView outputs);

/* The rest write to the program of a step that follows final_add_sums. */

/* An element less its row's largest, and that row's sum of exponentials and first largest class. */
typedef struct {
    Value shifted, sum, winner;
} Softmax;

Softmax final_softmax(ScheduleBuilder *builder, const Final *final);
/* This row's partial results, joined over the tiles across. */
Value row_result(ScheduleBuilder *builder, Op join, ArrayView partials);
/* Of an x that is not positive. It is 0 below 1e-20, where products would be subnormal, and slow.
 */
Value flushed_exp(Builder *b, Value x);

#endif
