#include "mlp/regression.h"

#include <math.h>
#include <stdlib.h>

void outputs_scale_back(const Model *model, float *outputs, uint64_t rows)
{
    const uint64_t width = network_outputs(&model->network);
    const Scaling *targets = &model->targets;
    for (uint64_t row = 0; model_scales_targets(model) && row < rows; row++, outputs += width) {
        for (uint64_t i = 0; i < width; i++)
            outputs[i] = outputs[i] * (float)targets->deviations[i] + (float)targets->means[i];
    }
}

Status residuals_create(const Model *model, Residuals *residuals)
{
    return ALLOCATE(residuals->outputs, network_outputs(&model->network));
}

void residuals_free(Residuals *residuals)
{
    free(residuals->outputs);
}

void residuals_add(Residuals *residuals, const Model *model, const float *outputs,
                   const float *targets)
{
    const double share = 1 / (double)++residuals->rows;
    for (uint64_t i = 0; i < network_outputs(&model->network); i++) {
        const double target = targets[i], error = outputs[i] - target;
        const double change = target - residuals->outputs[i].mean;
        residuals->outputs[i].mean += change * share;
        residuals->outputs[i].squares += change * (target - residuals->outputs[i].mean);
        residuals->outputs[i].errors += error * error;
    }
}

/* As in scikit-learn, a constant target scores 1 if it is met exactly, and otherwise 0. */
offload_regression residuals_score(const Residuals *residuals, const Model *model)
{
    const uint64_t width = network_outputs(&model->network);
    if (!residuals->rows)
        return (offload_regression){NAN, NAN};
    double r2 = 0, errors = 0;
    for (uint64_t i = 0; i < width; i++) {
        const double own = residuals->outputs[i].errors, squares = residuals->outputs[i].squares;
        const double unit = model_scales_targets(model) ? model->targets.deviations[i] : 1;
        r2 += squares > 0 ? 1 - own / squares : own == 0;
        errors += own * unit * unit;
    }
    return (offload_regression){residuals->rows > 1 ? r2 / (double)width : NAN,
                                sqrt(errors / (double)width / (double)residuals->rows)};
}
