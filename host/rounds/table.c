/* The single-number results of a run: results.csv, and each round's summary. */
#include "rounds/rounds.h"

#include "io/csv.h"
#include "io/number_text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Welford's running mean and squared deviations, with infinities and NaN summed apart. */
typedef struct {
    double count, mean, squares, non_finite;
} Moments;

struct Column {
    char *name;
    bool complex_valued;
    Moments moments;
};

static Column *find_column(const Table *table, const char *name, size_t length)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        Column *column = &table->columns.items[i];
        if (strncmp(column->name, name, length) == 0 && !column->name[length])
            return column;
    }
    return NULL;
}

Status table_add_column(Table *table, const NamedValue *value)
{
    Column *known = find_column(table, value->name, strlen(value->name));
    if (table->has_heading && (!known || dtype_is_complex(value->dtype) > known->complex_valued))
        return FAIL(STATUS_INVALID,
                    "this frame makes %s %s, for which " TABLE_FILE " has no column; send frames "
                    "of one type and rank, or leave out the output folder",
                    value->name, known ? "complex" : "a single number");
    if (known) {
        known->complex_valued |= dtype_is_complex(value->dtype);
        return STATUS_OK;
    }
    const Column column = {.name = strdup(value->name),
                           .complex_valued = dtype_is_complex(value->dtype)};
    if (column.name && LIST_PUSH(table->columns, column))
        return STATUS_OK;
    free(column.name);
    return FAIL_NO_MEMORY();
}

/* The name of an input, if it has a column. */
static const char *file_column(const Table *table, size_t index)
{
    const Input *input = &table->inputs->list.items[index];
    return input->matches.count ? input->given.type.name : NULL;
}

static bool heading_is_taken(const Table *table, const char *name)
{
    const size_t length = strlen(name);
    if (length > 3 && (!strcmp(name + length - 3, "_re") || !strcmp(name + length - 3, "_im"))) {
        const Column *whole = find_column(table, name, length - 3);
        return whole && whole->complex_valued;
    }
    for (size_t i = 0; i < table->inputs->list.count; i++) {
        const char *input = file_column(table, i);
        if (input && string_starts_with(name, input) && !strcmp(name + strlen(input), "_file"))
            return true;
    }
    return strcmp(name, "round") == 0 || strcmp(name, "matrix") == 0;
}

Status table_check_headings(const Table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const Column *column = &table->columns.items[i];
        if (!column->complex_valued && heading_is_taken(table, column->name))
            return FAIL(STATUS_INVALID,
                        TABLE_FILE " would have two columns named %s; rename that result",
                        column->name);
    }
    return STATUS_OK;
}

static Status write_rows(Table *table)
{
    TRY(text_status(&table->rows));
    TRY(file_write_at(table->file.fd, table->file.path, table->rows.data, table->rows.length,
                      table->written));
    table->written += table->rows.length;
    text_clear(&table->rows);
    return STATUS_OK;
}

/* Names in formulas hold nothing that CSV would have to quote. */
static Status append_heading(Table *table)
{
    if (table->has_heading)
        return STATUS_OK;
    TRY(table_check_headings(table));
    table->has_heading = true;
    text_append(&table->rows, "round,matrix");
    for (size_t i = 0; i < table->columns.count; i++) {
        const Column *column = &table->columns.items[i];
        if (column->complex_valued)
            text_printf(&table->rows, ",%s_re,%s_im", column->name, column->name);
        else
            text_printf(&table->rows, ",%s", column->name);
    }
    for (size_t i = 0; i < table->inputs->list.count; i++) {
        if (file_column(table, i))
            text_printf(&table->rows, ",%s_file", file_column(table, i));
    }
    text_append(&table->rows, "\n");
    return STATUS_OK;
}

Status table_begin_file(Table *table, OutputFolder *folder, bool live)
{
    if (!live)
        return output_folder_begin_file(folder, TABLE_FILE, &table->file);
    table->live_file = (GrowingFile){.folder = folder, .name = TABLE_FILE};
    return STATUS_OK;
}

Status table_commit_file(Table *table, OutputFolder *folder)
{
    TRY(append_heading(table));
    if (table->live_file.folder)
        return growing_file_finish(&table->live_file, &table->rows);
    TRY(write_rows(table));
    return output_folder_commit(folder, &table->file, COMMIT_PLAINLY);
}

static void add_sample(Moments *moments, double sample)
{
    moments->count++;
    if (!isfinite(sample)) {
        moments->non_finite += sample;
        return;
    }
    const double deviation = sample - moments->mean;
    moments->mean += deviation / moments->count;
    moments->squares += deviation * (sample - moments->mean);
}

/* A result that is an array for this matrix leaves its cell empty. */
static void append_cell(Text *row, const RecordedValue *cell, int part)
{
    text_append(row, ",");
    if (!cell)
        return;
    const DType dtype = cell->value.dtype;
    if (part == 0 && dtype_is_integer(dtype))
        text_append(row, integer_text(element_integer(dtype, &cell->number)).text);
    else if (dtype == DTYPE_BOOL)
        text_append(row, element_part(dtype, &cell->number, part) != 0 ? "1" : "0");
    else
        text_append(row, real_text(element_part(dtype, &cell->number, part)).text);
}

static const RecordedValue *find_cell(const MatrixRecord *matrix, const char *name)
{
    for (size_t i = 0; i < matrix->values.count; i++) {
        const RecordedValue *cell = &matrix->values.items[i];
        if (cell->reported && cell->value.shape.rank == 0 && strcmp(cell->value.name, name) == 0)
            return cell;
    }
    return NULL;
}

static void append_row(Table *table, const MatrixRecord *matrix)
{
    text_append(&table->rows, integer_text((int64_t)matrix->id.round).text);
    text_append(&table->rows, ",");
    text_append(&table->rows, integer_text((int64_t)matrix->id.matrix).text);
    for (size_t i = 0; i < table->columns.count; i++) {
        const Column *column = &table->columns.items[i];
        for (int part = 0; part <= column->complex_valued; part++)
            append_cell(&table->rows, find_cell(matrix, column->name), part);
    }
    for (size_t i = 0; i < table->inputs->list.count; i++) {
        if (file_column(table, i))
            csv_append_cell(&table->rows, inputs_matched_file(table->inputs, i, matrix->id));
    }
    text_append(&table->rows, "\n");
}

static Status append_live_row(Table *table, const MatrixRecord *matrix)
{
    TRY(append_heading(table));
    append_row(table, matrix);
    const Status status = growing_file_append(&table->live_file, &table->rows);
    table->has_heading = table->live_file.size > 0;
    return status;
}

/* A row that fails is not in the table at all. */
Status table_add_row(Table *table, const MatrixRecord *matrix)
{
    if (table->live_file.folder) {
        TRY(append_live_row(table, matrix));
    } else if (table->file.path) {
        TRY(append_heading(table));
        if (table->rows.length >= 64 * KIB)
            TRY(write_rows(table));
        append_row(table, matrix);
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        Column *column = &table->columns.items[i];
        const RecordedValue *cell = find_cell(matrix, column->name);
        if (cell && !column->complex_valued)
            add_sample(&column->moments, element_part(cell->value.dtype, &cell->number, 0));
    }
    return text_status(&table->rows);
}

Status table_summarise(Table *table)
{
    table->summaries.count = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        Column *column = &table->columns.items[i];
        const Moments moments = column->moments;
        column->moments = (Moments){0};
        if (moments.count == 0 || column->complex_valued)
            continue;
        offload_summary summary = {column->name, moments.mean + moments.non_finite, NAN};
        if (moments.count > 1 && isfinite(summary.mean))
            summary.standard_error = sqrt(moments.squares / (moments.count - 1) / moments.count);
        TRY(LIST_ADD(table->summaries, summary));
    }
    return STATUS_OK;
}

void table_free(Table *table)
{
    for (size_t i = 0; i < table->columns.count; i++)
        free(table->columns.items[i].name);
    free(table->columns.items);
    free(table->summaries.items);
    pending_file_discard(&table->file);
    growing_file_free(&table->live_file);
    text_free(&table->rows);
}
