/* Numbers the names of classes, or of a column's categories. */
#ifndef OFFLOAD_MLP_CLASSES_H
#define OFFLOAD_MLP_CLASSES_H

#include "core/status.h"
#include "core/text.h"

#define NO_CLASS SIZE_MAX
enum { MOST_TRAINED_CLASSES = 1 << 17 };
/* In place of a row's class, where its label is missing. */
enum { NO_LABEL = -1 };

/* The names are UTF-8. Spellings that Unicode holds to be the same text, such as é and an e with a
 * combining accent, are one class, and so are True and TRUE. Empty when zeroed. */
typedef struct {
    Names names;            /* by number, as each was first spelt */
    struct json_t *numbers; /* by spelling; Jansson's object serves as a hash table */
} Classes;

/* Gives NO_CLASS for a new name. */
Status classes_find(Classes *classes, const char *name, size_t *number);
Status classes_add(Classes *classes, const char *name);
/* Moves the names to `sorted`, in the order of their bytes, and renumbers the labels to match. */
Status classes_sort(Classes *classes, int32_t *labels, uint64_t count, Names *sorted);
void classes_free(Classes *classes);

#endif
