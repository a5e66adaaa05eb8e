/* What a prediction adds to a network's products for matrices that are kept on the device, so that
 * the host need not scale the inputs, scale the outputs back or search for overflows. */
#ifndef OFFLOAD_MLP_KEPT_STEPS_H
#define OFFLOAD_MLP_KEPT_STEPS_H

#include "mlp/layer.h"
#include "mlp/model.h"

enum { KEPT_MEANS, KEPT_REMAINDERS, KEPT_DEVIATIONS, KEPT_SCALING_ARRAYS };

/* Set `x_dtype` first. It must stay in place while its schedule lives. */
typedef struct {
    DType x_dtype;
    ArrayView x, out; /* the caller's matrices, to be bound */
    uint64_t factor;  /* the first step's parameter */
    ArrayView scaling[KEPT_SCALING_ARRAYS], target_means, target_deviations, worst;
} KeptSteps;

/* One step, which scales `x` into the network's input. */
void kept_add_scaling(KeptSteps *kept, ScheduleBuilder *builder, const Model *model,
                      ArrayView input);
/* A step that writes `out` from the last of the `values`, a search of each of them for overflows,
 * and a step that adds the findings to `worst`. */
void kept_add_ending(KeptSteps *kept, ScheduleBuilder *builder, const Model *model,
                     const ArrayView *values, size_t count);

Status kept_send_scaling(const KeptSteps *kept, RecordedSchedule *recorded, const Model *model);
/* Whether no search has found an overflow since the schedule was placed. */
Status kept_read_findings(const KeptSteps *kept, RecordedSchedule *recorded, bool *finite);

#endif
