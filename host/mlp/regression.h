/* A regression's outputs in the targets' units, and how well they fit. */
#ifndef OFFLOAD_MLP_REGRESSION_H
#define OFFLOAD_MLP_REGRESSION_H

#include "mlp/model.h"
#include "offload.h"

/* Does nothing unless the model scales its targets. The predictor's last step, for arrays that stay
 * on the device, has the same arithmetic. */
void outputs_scale_back(const Model *model, float *outputs, uint64_t rows);

/* Sums for each output, over rows as the network gives and takes them. Empty when zeroed. */
typedef struct {
    uint64_t rows;
    struct {
        double mean, squares; /* of the targets, by Welford's method */
        double errors;        /* squared */
    } * outputs;
} Residuals;

Status residuals_create(const Model *model, Residuals *residuals);
void residuals_free(Residuals *residuals);
void residuals_add(Residuals *residuals, const Model *model, const float *outputs,
                   const float *targets);
/* NaN if no row has been added. */
offload_regression residuals_score(const Residuals *residuals, const Model *model);

#endif
