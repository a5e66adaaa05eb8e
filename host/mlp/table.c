#include "mlp/table.h"

#include "io/formats.h"
#include "mlp/categories.h"
#include "mlp/labels.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { ROLE_LABEL = 1, ROLE_PICKED = 2, ROLE_MATCHED = 4 };

typedef struct {
    SampleTable *table;
    CsvReader reader;
    CsvColumns labels, picked, matched, categories;
    Features features;    /* for each chosen column, if the model has an encoding */
    unsigned char *roles; /* for each of the table's columns */
} Reading;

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

static Status match_columns(Reading *reading, const Names *known)
{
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

static Status match_model_columns(Reading *reading)
{
    const Model *model = reading->table->model;
    SCOPED_MEMORY char **names = NULL;
    TRY(ALLOCATE(names, model->columns.count));
    Names known = {.items = names};
    for (size_t i = 0; i < model->columns.count; i++) {
        if (encoding_starts_column(&model->encoding, i))
            names[known.count++] = model->columns.items[i];
    }
    return match_columns(reading, &known);
}

/* With or without the columns that training left out. */
static Status match_by_position(Reading *reading)
{
    const Encoding *encoding = &reading->table->model->encoding;
    const Features *features = &reading->features;
    const CsvColumns *picked = &reading->picked;
    if (!encoding_has_columns(encoding, picked->count))
        return FAIL(STATUS_INVALID,
                    "%s has %zu columns of inputs, but the model takes %zu by position; list them "
                    "by index, as in { file = ...; columns = [0, 1]; }",
                    reading->reader.path, picked->count, (size_t)encoding->column_count);
    for (size_t i = 0; i < features->count; i++) {
        const size_t place = (size_t)encoding->columns.items[features->items[i].first];
        TRY(LIST_ADD(reading->matched,
                     picked->items[picked->count == features->count ? i : place]));
    }
    return STATUS_OK;
}

/* A first row of only words passes for a header, which columns taken by position do not check. */
static Status refuse_category_as_name(Reading *reading)
{
    const CsvReader *reader = &reading->reader;
    if (!reader->layout.header_line || reader->options.header ||
        reading->table->model->columns.count)
        return STATUS_OK;
    for (size_t i = 0; i < reading->features.count; i++) {
        const char *name = reader->layout.columns[reading->matched.items[i]].name;
        size_t place;
        TRY(classes_find(&reading->features.items[i].categories, name, &place));
        if (place != NO_CLASS)
            return FAIL(
                STATUS_INVALID,
                "%s, line %" PRIu64 ": \"%.40s\" is one of the model's categories, so the "
                "line may be data or the columns' names; set header = false or header = true",
                reader->path, reader->layout.header_line, name);
    }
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
    for (size_t i = 0; distinct && i < columns->count; i++) {
        const size_t inputs = reading->features.count ? reading->features.items[i].count : 1;
        for (size_t input = 0; input < inputs; input++)
            TRY(names_add(names, all[columns->items[i]].name));
    }
    return STATUS_OK;
}

static Status learn_encoding(Reading *reading)
{
    const SampleTable *table = reading->table;
    const Strings *named = &table->data->categories;
    TRY(csv_find_columns(&reading->reader, named->items, named->count, false,
                         &reading->categories));
    const ColumnChoice choice = {&reading->picked, reading->reader.options.columns.count > 0,
                                 &reading->categories};
    return encoding_learn(&reading->reader, choice, &table->model->encoding, table->notice);
}

static Status choose_inputs(Reading *reading, const CsvColumns **chosen)
{
    Model *model = reading->table->model;
    if (reading->table->names_model && !model->described)
        TRY(learn_encoding(reading));
    TRY(features_create(&model->encoding, &reading->features));
    const bool by_name = model->columns.count && has_names(reading);
    if (by_name)
        TRY(match_model_columns(reading));
    else if (reading->features.count)
        TRY(match_by_position(reading));
    TRY(refuse_category_as_name(reading));
    *chosen = by_name || reading->features.count ? &reading->matched : &reading->picked;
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

static Status accept_missing(const Reading *reading, size_t column)
{
    if (reading->table->missing)
        return STATUS_OK;
    return csv_refuse_cell(&reading->reader, column, "is missing; " MISSING_REMEDY);
}

static const char *complaint_about_text(const Reading *reading, size_t column)
{
    const SampleTable *table = reading->table;
    if (table->names_model && !table->model->described && !table->reads_targets)
        return "is not a number, as others in its column are; correct it, empty it, or for an "
               "input for each value name the column in categories = [\"NAME\", ...] beside the "
               "file";
    if (!reading->reader.layout.columns[column].is_text)
        return "is not a number; correct it, or drop the row";
    if (table->reads_targets)
        return "is text, so it names a class; give one label column, and the last layer an output "
               "for each class: 2 for two classes, or \"auto\" under cross_entropy";
    if (table->data->has_label_columns)
        return "is text, like the rest of its column; name that column as the label, or list the "
               "inputs with columns = [\"NAME\", ...]";
    return "is text, like the rest of its column; list the inputs by name or index, as in "
           "{ file = ...; columns = [0, 1]; }";
}

/* NaN if it is missing. */
static Status read_value(Reading *reading, size_t column, CellValue *value)
{
    CsvReader *reader = &reading->reader;
    const char *cell = reader->cells.items[column];
    const Status status = csv_number(reader, column, value);
    if (isnan(value->real) && cell_is_missing(cell, true))
        return accept_missing(reading, column);
    if (status != STATUS_OK && cell_kind(cell) == CELL_TEXT)
        return csv_refuse_cell(reader, column, complaint_about_text(reading, column));
    TRY(status);
    if (value->kind == CELL_COMPLEX || !isfinite((float)value->real))
        return csv_refuse_cell(
            reader, column, "is not a finite real number in float32; correct it, or drop the row");
    return STATUS_OK;
}

/* A double drops the last digits of a large integer, but not those of its difference from one
 * nearby: the model's mean, or else the column's first value. An origin is NaN until then. */
static double difference_from_origin(const SampleTable *table, size_t input, const CellValue *value)
{
    const Model *model = table->model;
    double *origin = &table->origins[input];
    if (isnan(*origin) && !isnan(value->real)) {
        const bool has_mean = model->scaling.means && input < model->network.widths[0];
        const double usual = has_mean ? model->scaling.means[input] : value->real;
        *origin = fabs(usual) >= 0x1p53 ? usual : 0;
    }
    if (!value->is_integer || *origin == 0)
        return value->real - *origin;
    const double sign = copysign(1, value->real);
    return (sign * (double)(value->magnitude >> 32) * 0x1p32 - *origin) +
           sign * (uint32_t)value->magnitude;
}

/* The last error is to follow the label. If the model may still change to suit it, the first such
 * refusal is only kept. */
static Status refuse_label(const Reading *reading, size_t column, bool may_suit)
{
    Text *misfit = &reading->table->misfit;
    const Status status = csv_refuse_cell(&reading->reader, column, error_last()->message);
    if (!may_suit)
        return status;
    text_append(misfit, error_last()->message);
    return text_status(misfit);
}

static Status check_new_class(const Reading *reading, size_t column)
{
    const SampleTable *table = reading->table;
    const Names *known = &table->classes.names;
    const uint64_t classes = network_classes(&table->model->network);
    if (table->model->classes.count)
        error_set(STATUS_INVALID, "is not one of the model's classes (%s); correct it",
                  names_text(known).text);
    else if (classes && known->count == classes)
        error_set(STATUS_INVALID, "is one class more than the last layer's %zu (%s); correct it",
                  known->count, names_text(known).text);
    else if (known->count == MOST_TRAINED_CLASSES && known->count > classes)
        return csv_refuse_cell(&reading->reader, column,
                               "is one class more than the 131072 that can be trained; name "
                               "another column as the label");
    else
        return STATUS_OK;
    return refuse_label(reading, column, table->may_add_classes);
}

static Status read_class(Reading *reading, size_t column, double *number)
{
    SampleTable *table = reading->table;
    const Names *known = &table->model->classes;
    const char *cell = reading->reader.cells.items[column];
    if (!is_utf8(cell))
        return csv_refuse_encoding(&reading->reader);
    Classes *classes = &table->classes;
    while (classes->names.count < known->count)
        TRY(classes_add(classes, known->items[classes->names.count]));
    size_t found;
    TRY(classes_find(classes, cell, &found));
    *number = NAN;
    /* Where no label may be missing, "?" is a class like any other. */
    if (found == NO_CLASS && cell_is_missing(cell, false) && (table->missing || *cell != '?'))
        return accept_missing(reading, column);
    if (found == NO_CLASS) {
        TRY(check_new_class(reading, column));
        found = classes->names.count;
        TRY(classes_add(classes, cell));
    }
    *number = (double)found;
    return STATUS_OK;
}

/* For a model whose classes are numbers, True and False are 1 and 0. */
static bool is_name_of_class(const Reading *reading, size_t column)
{
    const SampleTable *table = reading->table;
    if (table->model->classes.count)
        return true;
    return reading->reader.layout.columns[column].is_text &&
           (table->may_name_classes || cell_kind(reading->reader.cells.items[column]) != CELL_BOOL);
}

static Status read_label(Reading *reading, size_t column, double *number)
{
    const SampleTable *table = reading->table;
    if (is_name_of_class(reading, column))
        return read_class(reading, column, number);
    CellValue value;
    TRY(read_value(reading, column, &value));
    *number = value.real;
    if (isnan(value.real))
        return STATUS_OK;
    if (label_check_whole(value.real) != STATUS_OK)
        return refuse_label(reading, column, false);
    if (!table->misfit.length &&
        label_find_class(table->model, value.real, &(int32_t){0}) != STATUS_OK)
        return refuse_label(reading, column, table->may_number_classes);
    return STATUS_OK;
}

static inline Status append_number(Spool *spool, DType dtype, double number)
{
    void *element;
    TRY(spool_append(spool, dtype == DTYPE_FLOAT64 ? sizeof(double) : sizeof(float), &element));
    if (dtype == DTYPE_FLOAT64)
        *(double *)element = number;
    else
        *(float *)element = (float)number;
    return STATUS_OK;
}

static Status append_category(Reading *reading, size_t column, Feature *feature, Spool *spool,
                              DType dtype)
{
    size_t place;
    TRY(feature_find(feature, reading->reader.cells.items[column], &place));
    if (place == NO_CATEGORY)
        TRY(accept_missing(reading, column));
    for (size_t i = 0; i < feature->count; i++)
        TRY(append_number(spool, dtype, place == NO_CATEGORY ? NAN : (double)(i == place)));
    return STATUS_OK;
}

static Status append_row(Reading *reading, const CsvColumns *chosen, Spool *spool, DType dtype)
{
    const SampleTable *table = reading->table;
    for (size_t i = 0; i < chosen->count; i++) {
        Feature *feature = reading->features.count ? &reading->features.items[i] : NULL;
        if (feature && feature->categories.names.count) {
            TRY(append_category(reading, chosen->items[i], feature, spool, dtype));
            continue;
        }
        CellValue value;
        TRY(read_value(reading, chosen->items[i], &value));
        const size_t input = feature ? feature->first : i;
        TRY(append_number(spool, dtype,
                          table->exact ? difference_from_origin(table, input, &value)
                                       : value.real));
    }
    return STATUS_OK;
}

static Status append_label(Reading *reading, size_t column, Spool *spool)
{
    double number = NAN;
    TRY(read_label(reading, column, &number));
    return append_number(spool, DTYPE_FLOAT64, number);
}

static Status read_rows(Reading *reading, Spool *spool, Tensor *array)
{
    const CsvColumns *chosen;
    TRY(choose_columns(reading, &chosen));
    SampleTable *table = reading->table;
    const bool labels = table->reads_targets && chosen->count == 1 &&
                        targets_are_labels(table->model, chosen->count);
    const size_t width =
        reading->features.count ? table->model->encoding.categories.count : chosen->count;
    array->dtype = table->exact || table->has_doubles || labels ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    if (table->exact)
        TRY(ALLOCATE(table->origins, width));
    for (size_t i = 0; table->exact && i < width; i++)
        table->origins[i] = NAN;
    for (;;) {
        TRY(csv_next_row(&reading->reader));
        if (reading->reader.cells.count == 0)
            break;
        TRY(labels ? append_label(reading, chosen->items[0], spool)
                   : append_row(reading, chosen, spool, array->dtype));
    }
    for (size_t i = 0; table->exact && i < width; i++)
        table->origins[i] = isnan(table->origins[i]) ? 0 : table->origins[i];
    features_tell_unseen(&reading->features, &reading->reader, chosen, table->notice);
    array->shape = (Shape){2, {reading->reader.rows, width}};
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
    free(reading.categories.items);
    features_free(&reading.features);
    free(reading.roles);
    return status;
}

void sample_table_free(SampleTable *table)
{
    free(table->origins);
    classes_free(&table->classes);
    text_free(&table->misfit);
}
