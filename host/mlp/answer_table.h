/* A live stream's predictions.csv. */
#ifndef OFFLOAD_MLP_ANSWER_TABLE_H
#define OFFLOAD_MLP_ANSWER_TABLE_H

#include "io/output_folder.h"
#include "mlp/model.h"

typedef struct {
    const Model *model;
    GrowingFile file;
    Text lines;
    uint64_t rows;
} AnswerTable;

/* `folder` may be NULL. */
AnswerTable answer_table_create(const Model *model, OutputFolder *folder);
/* The rows are in the folder when it returns. */
Status answer_table_add(AnswerTable *table, const float *outputs, uint64_t rows);
Status answer_table_finish(AnswerTable *table);
void answer_table_free(AnswerTable *table);

#endif
