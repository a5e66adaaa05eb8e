#include "mlp/table.h"

#include "io/csv.h"
#include "io/formats.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

static size_t number_of(const Classes *classes, const char *spelling)
{
    const json_t *number = json_object_get(classes->numbers, spelling);
    return number ? (size_t)json_integer_value(number) : NO_CLASS;
}

static Status set_number(Classes *classes, const char *spelling, size_t number)
{
    if (!classes->numbers && !(classes->numbers = json_object()))
        return FAIL_NO_MEMORY();
    if (json_object_set_new_nocheck(classes->numbers, spelling, json_integer((json_int_t)number)))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

/* The caller frees it. NULL if memory runs out. */
static char *composed(const char *name)
{
    return (char *)utf8proc_NFC((const utf8proc_uint8_t *)name);
}

/* Gives NO_CLASS for a new name. */
static Status classes_find(Classes *classes, const char *name, size_t *number)
{
    if ((*number = number_of(classes, name)) != NO_CLASS)
        return STATUS_OK;
    SCOPED_MEMORY char *normal = composed(name);
    if (!normal)
        return FAIL_NO_MEMORY();
    *number = number_of(classes, normal);
    return *number == NO_CLASS ? STATUS_OK : set_number(classes, name, *number);
}

/* A stored model may have two spellings as two classes, and each then keeps its own. */
static Status classes_add(Classes *classes, const char *name)
{
    const size_t number = classes->names.count;
    TRY(names_add(&classes->names, name));
    TRY(set_number(classes, name, number));
    SCOPED_MEMORY char *normal = composed(name);
    if (!normal)
        return FAIL_NO_MEMORY();
    return number_of(classes, normal) == NO_CLASS ? set_number(classes, normal, number) : STATUS_OK;
}

Status classes_sort(Classes *classes, int32_t *labels, uint64_t count, Names *sorted)
{
    Names *names = &classes->names;
    SCOPED_MEMORY int32_t *places = NULL;
    TRY(ALLOCATE(places, names->count));
    qsort((void *)names->items, names->count, sizeof *names->items, ascending_string);
    for (size_t i = 0; i < names->count; i++)
        places[number_of(classes, names->items[i])] = (int32_t)i;
    for (uint64_t row = 0; row < count; row++)
        labels[row] = places[labels[row]];
    *sorted = *names;
    *names = (Names){0};
    return STATUS_OK;
}

enum { ROLE_LABEL = 1, ROLE_PICKED = 2, ROLE_MATCHED = 4 };

typedef struct {
    SampleTable *table;
    CsvReader reader;
    CsvColumns labels, picked, matched;
    unsigned char *roles; /* for each of the table's columns */
} Reading;

Status check_label(double label, uint64_t classes)
{
    if (label != floor(label))
        return FAIL(
            STATUS_INVALID,
            "is not the number of a class; correct it, or for regression set loss = \"mse\" "
            "with an output for each target");
    if (label < 0 || label >= (double)classes)
        return FAIL(STATUS_INVALID,
                    "is out of range: the last layer's %" PRIu64
                    " outputs are the classes 0 to %" PRIu64
                    "; number the classes from 0, or widen that layer",
                    classes, classes - 1);
    return STATUS_OK;
}

static bool has_names(const Reading *reading)
{
    return reading->reader.layout.columns[0].name != NULL;
}

static Status find_label_columns(Reading *reading)
{
    const DataSettings *data = reading->table->data;
    const Names *known = &reading->table->model->label_columns;
    if (!data->label.count && !(known->count && has_names(reading)))
        data = reading->table->train;
    if (data->label.count)
        return csv_find_columns(&reading->reader, data->label.items, data->label.count, false,
                                &reading->labels);
    if (known->count && has_names(reading))
        return csv_find_columns(&reading->reader, (const char *const *)known->items, known->count,
                                true, &reading->labels);
    return csv_find_columns(&reading->reader, (const char *const[]){"-1"}, 1, false,
                            &reading->labels);
}

/* Those that the job lists, or else all but the labels. */
static Status pick_columns(Reading *reading)
{
    const CsvLayout *layout = &reading->reader.layout;
    const CsvOptions *options = &reading->reader.options;
    TRY(csv_find_columns(&reading->reader, options->columns.items, options->columns.count, false,
                         &reading->picked));
    for (size_t i = layout->row_labels; !options->columns.count && i < layout->width; i++) {
        if (!(reading->roles[i] & ROLE_LABEL) && !LIST_PUSH(reading->picked, i))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

/* Names also match in another case, so two of them can find one column. */
static Status find_known_columns(Reading *reading, const Names *known)
{
    TRY(csv_find_columns(&reading->reader, (const char *const *)known->items, known->count, true,
                         &reading->matched));
    for (size_t i = 0; i < known->count; i++) {
        const size_t column = reading->matched.items[i];
        if (reading->roles[column] & ROLE_MATCHED)
            return FAIL(STATUS_INVALID,
                        "%s has one column \"%.80s\" where there were two that differ in case; "
                        "add the other",
                        reading->reader.path, reading->reader.layout.columns[column].name);
        reading->roles[column] |= ROLE_MATCHED;
    }
    return STATUS_OK;
}

static Status match_model_columns(Reading *reading)
{
    const Names *known = &reading->table->model->columns;
    if (find_known_columns(reading, known) != STATUS_OK) {
        error_add_context("the model takes its inputs by name");
        return error_last()->status;
    }
    for (size_t i = 0; i < reading->picked.count; i++)
        reading->roles[reading->picked.items[i]] |= ROLE_PICKED;
    bool same = reading->picked.count == known->count;
    for (size_t i = 0; same && reading->reader.options.columns.count && i < known->count; i++)
        same = reading->roles[reading->matched.items[i]] & ROLE_PICKED;
    if (reading->reader.options.columns.count && !same)
        return FAIL(STATUS_INVALID,
                    "the model's inputs are the columns %s; list those, or leave "
                    "out columns",
                    names_text(known).text);
    return STATUS_OK;
}

/* Only names that tell the columns apart are kept. */
static Status take_names(Reading *reading, const CsvColumns *columns, Names *names)
{
    if (!reading->table->names_model || names->count || !has_names(reading))
        return STATUS_OK;
    const CsvColumn *all = reading->reader.layout.columns;
    bool distinct = true;
    for (size_t i = 0; distinct && i < columns->count; i++)
        TRY(csv_has_own_name(&reading->reader, columns->items[i], &distinct));
    for (size_t i = 0; distinct && i < columns->count; i++)
        TRY(names_add(names, all[columns->items[i]].name));
    return STATUS_OK;
}

static Status choose_inputs(Reading *reading, const CsvColumns **chosen)
{
    Model *model = reading->table->model;
    const bool by_name = model->columns.count && has_names(reading);
    if (by_name)
        TRY(match_model_columns(reading));
    *chosen = by_name ? &reading->matched : &reading->picked;
    for (size_t i = 0; i < (*chosen)->count; i++) {
        if (reading->roles[(*chosen)->items[i]] & ROLE_LABEL)
            return FAIL(STATUS_INVALID,
                        "in %s, a column is both an input and the label; correct "
                        "columns or label",
                        reading->reader.path);
    }
    return take_names(reading, *chosen, &model->columns);
}

/* In a table of their own, several targets are found by name, as inputs are. */
static Status choose_targets(Reading *reading, const CsvColumns **chosen)
{
    const SampleTable *table = reading->table;
    Names *known = &table->model->label_columns;
    *chosen = table->data->has_label_columns ? &reading->labels : &reading->picked;
    if (!table->names_model && !table->data->has_label_columns &&
        !reading->reader.options.columns.count && known->count > 1 && reading->picked.count > 1 &&
        has_names(reading)) {
        *chosen = &reading->matched;
        if (find_known_columns(reading, known) != STATUS_OK)
            return FAIL_BLAMING_INPUT("the model takes its targets by name, unless columns lists "
                                      "them: %s",
                                      error_last()->message);
    }
    if (table->names_model)
        names_free(known);
    return take_names(reading, *chosen, known);
}

static Status choose_columns(Reading *reading, const CsvColumns **chosen)
{
    const SampleTable *table = reading->table;
    if (table->data->has_label_columns)
        TRY(status_at(find_label_columns(reading), &table->data->label_place));
    TRY(ALLOCATE(reading->roles, reading->reader.layout.width));
    for (size_t i = 0; i < reading->labels.count; i++)
        reading->roles[reading->labels.items[i]] = ROLE_LABEL;
    TRY(pick_columns(reading));
    return (table->reads_targets ? choose_targets : choose_inputs)(reading, chosen);
}

static Status refuse_missing(const Reading *reading, size_t column)
{
    return csv_refuse_cell(&reading->reader, column,
                           "is missing; fill it in, or drop the row or the column");
}

static const char *complaint_about_text(const Reading *reading, size_t column)
{
    const SampleTable *table = reading->table;
    if (!reading->reader.layout.columns[column].is_text)
        return "is not a number; correct it, or drop the row";
    if (table->reads_targets)
        return "is text, so it names a class; give one label column, and the last layer an output "
               "for each class: 2 for two classes";
    if (table->data->has_label_columns)
        return "is text, like the rest of its column; name that column as the label, or list the "
               "inputs with columns = [\"NAME\", ...]";
    return "is text, like the rest of its column; list the inputs by name or index, as in "
           "{ file = ...; columns = [0, 1]; }";
}

static Status read_value(Reading *reading, size_t column, CellValue *value)
{
    CsvReader *reader = &reading->reader;
    const Status status = csv_number(reader, column, value);
    if (status != STATUS_OK && cell_kind(reader->cells.items[column]) == CELL_TEXT)
        return csv_refuse_cell(reader, column, complaint_about_text(reading, column));
    TRY(status);
    if (value->kind == CELL_MISSING)
        return refuse_missing(reading, column);
    if (value->kind == CELL_COMPLEX || !isfinite((float)value->real))
        return csv_refuse_cell(
            reader, column, "is not a finite real number in float32; correct it, or drop the row");
    return STATUS_OK;
}

/* A double drops the last digits of a large integer, but not those of its difference from one
 * nearby: the model's mean, or else the column's first value. */
static Status read_exactly(Reading *reading, size_t column, size_t input, double *difference)
{
    const Model *model = reading->table->model;
    double *origin = &reading->table->origins[input];
    CellValue value;
    TRY(read_value(reading, column, &value));
    if (reading->reader.rows == 1) {
        const bool has_mean = model->scaling.means && input < model->network.widths[0];
        const double usual = has_mean ? model->scaling.means[input] : value.real;
        *origin = fabs(usual) >= 0x1p53 ? usual : 0;
    }
    *difference = value.real - *origin;
    if (value.is_integer && *origin != 0) {
        const double sign = copysign(1, value.real);
        *difference = (sign * (double)(value.magnitude >> 32) * 0x1p32 - *origin) +
                      sign * (uint32_t)value.magnitude;
    }
    return STATUS_OK;
}

static Status refuse_class(const Reading *reading, size_t column, const Names *classes)
{
    if (reading->table->model->classes.count)
        error_set(STATUS_INVALID, "is not one of the model's classes (%s); correct it",
                  names_text(classes).text);
    else
        error_set(STATUS_INVALID,
                  "is one class more than the last layer's %zu outputs (%s); correct it, or give "
                  "that layer an output for each class",
                  classes->count, names_text(classes).text);
    return csv_refuse_cell(&reading->reader, column, error_last()->message);
}

static Status read_class(Reading *reading, size_t column, float *number)
{
    SampleTable *table = reading->table;
    const Model *model = table->model;
    const char *cell = reading->reader.cells.items[column];
    /* "None" is a common name for a class. */
    if (!equal_in_any_case(cell, "none") &&
        (cell_kind(cell) == CELL_MISSING || equal_in_any_case(cell, "nan")))
        return refuse_missing(reading, column);
    if (!is_utf8(cell))
        return csv_refuse_encoding(&reading->reader);
    Classes *classes = &table->classes;
    while (classes->names.count < model->classes.count)
        TRY(classes_add(classes, model->classes.items[classes->names.count]));
    size_t found;
    TRY(classes_find(classes, cell, &found));
    if (found == NO_CLASS) {
        found = classes->names.count;
        if (found == network_classes(&model->network))
            return refuse_class(reading, column, &classes->names);
        TRY(classes_add(classes, cell));
    }
    *number = (float)found;
    return STATUS_OK;
}

static Status read_float(Reading *reading, size_t column, bool is_label, float *number)
{
    const Model *model = reading->table->model;
    if (is_label && (model->classes.count || reading->reader.layout.columns[column].is_text))
        return read_class(reading, column, number);
    CellValue value;
    TRY(read_value(reading, column, &value));
    *number = (float)value.real;
    if (is_label && check_label(value.real, network_classes(&model->network)) != STATUS_OK)
        return csv_refuse_cell(&reading->reader, column, error_last()->message);
    return STATUS_OK;
}

static Status read_rows(Reading *reading, Spool *spool, Tensor *array)
{
    const CsvColumns *chosen;
    TRY(choose_columns(reading, &chosen));
    SampleTable *table = reading->table;
    const bool labels = table->reads_targets && targets_are_labels(table->model, chosen->count);
    array->dtype = table->exact ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    const size_t size = dtype_size(array->dtype);
    if (table->exact)
        TRY(ALLOCATE(table->origins, chosen->count));
    for (;;) {
        TRY(csv_next_row(&reading->reader));
        if (reading->reader.cells.count == 0)
            break;
        for (size_t i = 0; i < chosen->count; i++) {
            void *element;
            TRY(spool_append(spool, size, &element));
            TRY(table->exact ? read_exactly(reading, chosen->items[i], i, element)
                             : read_float(reading, chosen->items[i], labels, element));
        }
    }
    array->shape = (Shape){2, {reading->reader.rows, chosen->count}};
    tensor_set_dense(array, false);
    return spool_hand_over(spool, array);
}

Status sample_table_read(void *context, const ByteSource *source, Spool *spool, Tensor *array)
{
    SampleTable *table = context;
    const DataSettings *data = table->data;
    const DataFile *file = table->reads_targets && !data->has_label_columns ? &data->y : &data->x;
    CsvOptions options = file->spec.csv;
    /* A row's place does not matter where its label is in it. */
    if (data->has_label_columns && options.empty_rows == EMPTY_ROWS_REFUSED)
        options.empty_rows = EMPTY_ROWS_SKIP;
    Reading reading = {.table = table};
    table->was_table = true;
    Status status = csv_open(source, &options, &reading.reader);
    if (status == STATUS_OK)
        status = read_rows(&reading, spool, array);
    csv_close(&reading.reader);
    free(reading.labels.items);
    free(reading.picked.items);
    free(reading.matched.items);
    free(reading.roles);
    return status;
}

void sample_table_free(SampleTable *table)
{
    free(table->origins);
    names_free(&table->classes.names);
    json_decref(table->classes.numbers);
}
