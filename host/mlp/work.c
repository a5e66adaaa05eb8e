#include "mlp/work.h"
#include <math.h>

/* In additions. */
enum { ACTIVATION_COST = 4, ADAM_COST = 30, SGD_COST = 4 };

#define STEPS_PER_WAIT 32.0

#define INFERENCE_BATCH 1024.0

static Work work_of_forward(const Network *network, double samples, double batches)
{
    const double inputs = samples * (double)network->widths[0] * sizeof(float);
    const double weights = (double)network_parameter_count(network);
    Work work = {.passes = 1,
                 .held_bytes = inputs,
                 .stored_bytes = inputs,
                 .read_bytes = inputs,
                 .kernel_bytes = inputs + batches * weights * sizeof(float),
                 .multiply_adds = samples * weights,
                 .launches = batches * (double)(network->layer_count + 1)};
    for (size_t i = 1; i <= network->layer_count; i++)
        work.float32_primitives += samples * (double)network->widths[i] * ACTIVATION_COST;
    return work;
}

Work work_of_epoch(const Network *network, const TrainingSettings *settings, uint64_t samples)
{
    const double steps = (double)divide_up(samples, max_u64(settings->batch, 1));
    const double weights = (double)network_parameter_count(network);
    const int moments = optimizer_moments(&settings->optimizer);
    Work work = work_of_forward(network, (double)samples, steps);
    /* The first layer passes no gradient back. */
    work.multiply_adds =
        3 * work.multiply_adds - (double)samples * (double)network_offset(network, 1);
    work.float32_primitives += steps * weights * (moments == 2 ? ADAM_COST : SGD_COST);
    work.kernel_bytes += steps * weights * sizeof(float) * (1 + moments);
    work.launches += steps * (4 * (double)network->layer_count + 2);
    work.spared_launches = work.launches - steps * (2 * (double)network->layer_count + 2);
    work.waits = ceil(steps / STEPS_PER_WAIT);
    return work;
}

Work work_of_inference(const Network *network, uint64_t samples)
{
    const double batches = ceil((double)samples / INFERENCE_BATCH);
    Work work = work_of_forward(network, (double)samples, batches);
    work.result_bytes = (double)samples * (double)network_outputs(network) * sizeof(float);
    work.waits = batches;
    return work;
}
