/* The inputs and targets of `train`, `test` or `predict`, checked against a model. */
#ifndef OFFLOAD_MLP_DATASET_H
#define OFFLOAD_MLP_DATASET_H

#include "io/input_file.h"
#include "mlp/rows.h"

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
    Missing missing;
    uint64_t *complete; /* the rows that are left, if some are dropped for missing values */
    uint64_t complete_count;
    Text notice; /* for the user, a line for each; usually empty */
} Dataset;

/* Reads and checks all of it. The model takes from training data the names, the classes and the
 * widths that it lacks. Call dataset_close whether or not this succeeds. */
Status dataset_open(Dataset *dataset, const MlpSettings *settings, DataRole role, Model *model,
                    Loading *loading);
void dataset_close(Dataset *dataset);
/* Refuses inputs that overflow fp16 once the model has scaled them. */
Status dataset_check_fp16(const Dataset *dataset, const Model *model, Poll poll);
/* Fails if a file that is still being read has changed. */
Status dataset_verify(const Dataset *dataset);

/* Some or all of a dataset's rows, as a model takes them. It borrows everything. */
typedef struct {
    const Dataset *dataset;
    const Model *model;
    const uint64_t *rows; /* ascending; NULL for all */
    uint64_t count;
} Subset;

/* The rows that are not dropped. */
static inline Subset subset_of(const Dataset *dataset, const Model *model)
{
    return (Subset){dataset, model, dataset->complete,
                    dataset->complete ? dataset->complete_count : dataset->x.rows.count};
}

static inline uint64_t subset_row(const Subset *subset, uint64_t number)
{
    return subset->rows ? subset->rows[number] : number;
}

/* Room for some samples. Strides are in bytes. */
typedef struct {
    float *x;
    void *y; /* an int32_t class, or a float for each output; NULL if it is not wanted */
    uint64_t x_stride, y_stride;
} SampleRows;

/* Writes the samples with these numbers, scaled and checked, and with missing values filled in
 * if that is what the dataset does with them. Several threads may call it at once.
 * Consecutive numbers are the fast case. */
Status subset_gather(const Subset *subset, const uint64_t *numbers, size_t count,
                     const SampleRows *to);
/* The same for those from `first` on, into dense arrays. A class takes one word. `targets` may be
 * NULL. */
Status subset_read(const Subset *subset, uint64_t first, uint64_t count, float *inputs,
                   float *targets);

/* Fills `order` with the numbers below `count`, in an order that the seed, the purpose and the
 * epoch alone decide. */
void samples_shuffle(uint64_t seed, const char *purpose, uint32_t epoch, uint64_t *order,
                     uint64_t count);

#endif
