/* Columns of text as inputs: one for each category, which is 1 in the rows that have it. */
#ifndef OFFLOAD_MLP_CATEGORIES_H
#define OFFLOAD_MLP_CATEGORIES_H

#include "io/csv.h"
#include "mlp/classes.h"
#include "mlp/model.h"

/* What a job has said of a table's columns. */
typedef struct {
    const CsvColumns *inputs;
    bool are_listed;              /* so none may be left out */
    const CsvColumns *categories; /* whatever their cells look like */
} ColumnChoice;

/* Finds the columns of categories, and those that are of no use, and tells of both. `encoding`
 * stays empty if all hold numbers. The reader is before its first row, and is left there. */
Status encoding_learn(CsvReader *reader, ColumnChoice choice, Encoding *encoding, Text *notice);

/* The inputs that one column gives. */
typedef struct {
    size_t first, count;
    Classes categories; /* empty for numbers */
    uint64_t unseen;    /* cells that are none of them */
    char *first_unseen;
} Feature;

typedef LIST(Feature) Features;

/* One for each column that the model uses, in the order of its inputs. */
Status features_create(const Encoding *encoding, Features *features);
void features_free(Features *features);

/* The cell's place among the feature's categories: NO_CLASS if it is none of them, which counts as
 * unseen, or NO_CATEGORY if it is missing. The cell may be changed. */
#define NO_CATEGORY (SIZE_MAX - 1)
Status feature_find(Feature *feature, char *cell, size_t *place);
/* `columns` has each feature's column. */
void features_tell_unseen(const Features *features, const CsvReader *reader,
                          const CsvColumns *columns, Text *notice);

/* Besides the usual words, "?" and NaN. "None" is missing only among numbers, since it is a common
 * name for a class. */
bool cell_is_missing(const char *cell, bool among_numbers);

#endif
