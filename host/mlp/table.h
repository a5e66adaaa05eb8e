/* Reads a CSV file's inputs or targets as an array of rows. */
#ifndef OFFLOAD_MLP_TABLE_H
#define OFFLOAD_MLP_TABLE_H

#include "mlp/classes.h"
#include "mlp/model.h"

/* The context of a TableReader. Set the members up to `exact`, and zero the rest. */
typedef struct {
    const DataSettings *data, *train; /* the second gives a default for the label */
    Model *model;
    /* The model takes the names that it lacks from this table. */
    bool names_model;
    bool reads_targets;
    Missing missing; /* unless they are refused, missing cells become NaN */
    Text *notice;
    /* What the labels may do to the model: give its classes names, or numbers, and change their
     * count. */
    bool may_name_classes, may_number_classes, may_add_classes;
    /* Inputs become float64 differences from `origins`. Labels are float64, and all else float32.
     */
    bool exact;
    bool has_doubles; /* inputs become float64, with no origins */

    bool was_table;
    double *origins; /* as in Rows */
    /* Of text labels: the model's, or else those that the table has, in order of appearance. The
     * array holds their numbers. */
    Classes classes;
    Text misfit; /* the refusal of the first label that the model, as it is, has no class for */
} SampleTable;

Status sample_table_read(void *context, const ByteSource *source, struct Spool *spool,
                         Tensor *array);
void sample_table_free(SampleTable *table);

/* Whether targets of this width are the numbers of classes. */
static inline bool targets_are_labels(const Model *model, uint64_t width)
{
    if (network_is_binary(&model->network))
        return model->loss == LOSS_CROSS_ENTROPY || model->classes.count;
    const uint64_t outputs = network_outputs(&model->network);
    return width == 1 && (outputs ? outputs > 1 : model->loss == LOSS_CROSS_ENTROPY);
}

#endif
