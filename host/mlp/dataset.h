/* The inputs and targets of `train`, `test` or `predict`, checked against a model. */
#ifndef OFFLOAD_MLP_DATASET_H
#define OFFLOAD_MLP_DATASET_H

#include "io/input_file.h"
#include "mlp/store.h"

typedef enum { DATA_TRAIN, DATA_TEST, DATA_PREDICT } DataRole;

static inline const DataSettings *data_settings(const MlpSettings *settings, DataRole role)
{
    const DataSettings *all[] = {&settings->train, &settings->test, &settings->predict};
    return all[role];
}

/* Empty when zeroed. */
typedef struct {
    InputFile *x_file, *y_file; /* or NULL */
    const char *name;           /* of x, for errors */
    Store x, y;
    double *origins;  /* of x's rows */
    int32_t *classes; /* of each row, in place of y; or NULL */
    bool single;      /* there is one sample to predict, with no axis for rows */
} Dataset;

/* Reads and checks all of it. The model takes from training data the names that it lacks. Call
 * dataset_close whether or not this succeeds. */
Status dataset_open(Dataset *dataset, const MlpSettings *settings, DataRole role, Model *model,
                    Loading *loading);
void dataset_close(Dataset *dataset);
/* Refuses inputs that overflow fp16 once the model has scaled them. */
Status dataset_check_fp16(const Dataset *dataset, const Model *model, Poll poll);
/* Fails if a file that is still being read has changed. */
Status dataset_verify(const Dataset *dataset);

#endif
