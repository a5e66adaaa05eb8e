/* A class for each row, from whole numbers or from one-hot targets. */
#ifndef OFFLOAD_MLP_LABELS_H
#define OFFLOAD_MLP_LABELS_H

#include "mlp/classes.h"
#include "mlp/rows.h"

/* The errors of these two are to follow the label in a longer message. */
Status label_check_whole(double label);
/* The output that a whole number stands for. */
Status label_find_class(const Model *model, double label, int32_t *found);

/* Reads one column of whole numbers, and of NaN if they may be missing. The caller frees them. */
Status labels_read(const Rows *rows, Missing missing, Poll poll, double **labels);
/* Stops at the first that is none of the model's classes. */
Status labels_to_classes(const Rows *rows, const double *labels, const Model *model,
                         int32_t *classes);

/* The numbers of the classes, in ascending order: `wanted` consecutive ones if the labels span just
 * those, and otherwise those that occur. It stays empty if all lie from 0 to `wanted` less one. */
Status labels_find_numbers(const double *labels, uint64_t count, uint64_t wanted,
                           Integers *numbers);
/* "3, 4, 5, ..." */
void append_numbers(Text *text, const Integers *numbers);

Status labels_read_one_hot(const Rows *rows, Missing missing, Poll poll, int32_t *classes);
/* Refuses targets beyond 0 and 1, for which the cross-entropy of sigmoids has no least value. */
Status labels_check_probabilities(const Rows *rows, const char *path, Poll poll);

#endif
