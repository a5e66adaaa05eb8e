/* Reads a CSV file's inputs or targets as an array of rows. */
#ifndef OFFLOAD_MLP_TABLE_H
#define OFFLOAD_MLP_TABLE_H

#include "mlp/model.h"

#define NO_CLASS SIZE_MAX

/* Numbers the names of classes, which are UTF-8. Spellings that Unicode holds to be the same text,
 * such as é and an e with a combining accent, are one class. Empty when zeroed. */
typedef struct {
    Names names;            /* by number, as each was first spelt */
    struct json_t *numbers; /* by spelling; Jansson's object serves as a hash table */
} Classes;

/* Moves the names to `sorted`, in the order of their bytes, and renumbers the labels to match. */
Status classes_sort(Classes *classes, int32_t *labels, uint64_t count, Names *sorted);

/* The context of a TableReader. Set the members up to `exact`, and zero the rest. */
typedef struct {
    const DataSettings *data, *train; /* the second gives a default for the label */
    Model *model;
    /* The model takes the names that it lacks from this table. */
    bool names_model;
    bool reads_targets;
    bool exact; /* inputs become float64 differences from `origins`; all else becomes float32 */

    bool was_table;
    double *origins; /* as in Rows */
    /* Of text labels: the model's, or else those that the table has, in order of appearance. The
     * array holds their numbers. */
    Classes classes;
} SampleTable;

Status sample_table_read(void *context, const ByteSource *source, struct Spool *spool,
                         Tensor *array);
void sample_table_free(SampleTable *table);

/* Whether targets of this width are the numbers of classes. */
static inline bool targets_are_labels(const Model *model, uint64_t width)
{
    if (network_is_binary(&model->network))
        return model->loss == LOSS_CROSS_ENTROPY || model->classes.count;
    return width == 1 && network_outputs(&model->network) > 1;
}

/* The error's message is to follow the label in a longer one. */
Status check_label(double label, uint64_t classes);

#endif
