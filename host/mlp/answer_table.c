#include "mlp/answer_table.h"

#include "mlp/inference.h"

#include <inttypes.h>

AnswerTable answer_table_create(const Model *model, OutputFolder *folder)
{
    return (AnswerTable){model, .file = {.folder = folder, .name = PREDICTIONS_TABLE}};
}

static void append_heading(AnswerTable *table)
{
    const Model *model = table->model;
    if (table->file.size)
        return;
    if (model->classifier) {
        append_label_heading(model, &table->lines);
        return;
    }
    text_append(&table->lines, "row");
    for (uint64_t i = 0; i < network_outputs(&model->network); i++)
        text_printf(&table->lines, ",output_%" PRIu64, i);
    text_append(&table->lines, "\n");
}

static void append_output_row(const float *outputs, uint64_t width, uint64_t row, Text *lines)
{
    text_append(lines, integer_text((int64_t)row).text);
    for (uint64_t i = 0; i < width; i++) {
        text_append(lines, ",");
        text_append(lines, real_text(outputs[i]).text);
    }
    text_append(lines, "\n");
}

Status answer_table_add(AnswerTable *table, const float *outputs, uint64_t rows)
{
    if (!table->file.folder)
        return STATUS_OK;
    append_heading(table);
    const uint64_t width = network_outputs(&table->model->network);
    for (uint64_t i = 0; i < rows; i++, table->rows++, outputs += width) {
        if (table->model->classifier)
            append_label_row(table->model, table->rows, outputs, &table->lines);
        else
            append_output_row(outputs, width, table->rows, &table->lines);
    }
    return growing_file_append(&table->file, &table->lines);
}

Status answer_table_finish(AnswerTable *table)
{
    if (!table->file.folder)
        return STATUS_OK;
    append_heading(table);
    return growing_file_finish(&table->file, &table->lines);
}

void answer_table_free(AnswerTable *table)
{
    growing_file_free(&table->file);
    text_free(&table->lines);
}
