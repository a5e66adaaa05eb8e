/* A table, read as an array, or as a network's inputs and then its targets; or one cell. */
#include "fuzz.h"

#include "io/csv.h"
#include "mlp/table.h"

#include <math.h>
#include <stdlib.h>

enum { READ_ARRAY, READ_GZIPPED_ARRAY, READ_CLASSES, READ_TARGETS, READ_CELL, READERS };

static ArrayFileSpec take_settings(Bytes *input)
{
    static const char *const separators[] = {NULL, ",", ";", "tab", "space", "|"};
    static const char *const decimals[] = {NULL, ".", ","};
    static const char *const dtypes[] = {NULL,    "float32", "float16", "complex64", "bool",
                                         "int64", "uint64",  "int8",    "uint16"};
    static const char *const columns[] = {"0", "-1", "a"};
    ArrayFileSpec spec = {.csv.columns.items = (const char **)columns};
    spec.csv.separator = TAKE_ONE_OF(input, separators);
    spec.csv.decimal = TAKE_ONE_OF(input, decimals);
    /* One choice holds a digit in base 3 for each of five settings. */
    const size_t choices = take_choice(input, 243);
    spec.csv.header = (CsvChoice)(choices % 3);
    spec.csv.empty_rows = (EmptyRows)(choices / 3 % 3);
    spec.csv.comments = (CsvChoice)(choices / 9 % 3);
    spec.csv.row_names = (CsvChoice)(choices / 27 % 3);
    spec.csv.units = (CsvChoice)(choices / 81);
    spec.csv.skip_rows = take_choice(input, 3);
    spec.csv.columns.count = take_choice(input, COUNT_OF(columns) + 1);
    spec.dtype = TAKE_ONE_OF(input, dtypes);
    return spec;
}

static Status read_samples(Bytes file, const DataSettings *data, Model *model, bool targets)
{
    SampleTable table = {
        .data = data, .train = data, .model = model, .names_model = true, .reads_targets = targets};
    const ArrayFileSpec spec = {.csv = data->x.spec.csv, .table = {sample_table_read, &table}};
    const Status status = read_array_file("x.csv", false, file, spec);
    sample_table_free(&table);
    return status;
}

/* The third reading finds the columns by the names that the model has taken. */
static Status read_for_network(Bytes file, ArrayFileSpec spec, uint64_t outputs)
{
    const DataSettings data = {.given = true, .x.spec = spec, .has_label_columns = true};
    Model model = {.network = {.layer_count = 1, .widths = {2, outputs}}};
    Status status = STATUS_OK;
    for (int reading = 0; status == STATUS_OK && reading < 3; reading++)
        status = read_samples(file, &data, &model, reading == 1);
    model_free(&model);
    return status;
}

/* A number that the C library reads too must have the same value. */
static Status read_cell(Bytes input)
{
    char *cell = bytes_to_string(input), *end;
    CellValue value;
    cell_value(cell, '.', &value);
    const double expected = strtod(cell, &end);
    if (value.kind == CELL_REAL && !*end && !isnan(expected))
        REQUIRE(value.real == expected && !signbit(value.real) == !signbit(expected));
    if (value.is_whole)
        REQUIRE((double)value.magnitude == fabs(value.real));
    free(cell);
    return value.kind == CELL_TEXT ? FAIL(STATUS_INVALID, "it is text") : STATUS_OK;
}

Status fuzz_csv(Bytes input)
{
    const size_t reader = take_choice(&input, READERS);
    if (reader == READ_CELL)
        return read_cell(input);
    const ArrayFileSpec spec = take_settings(&input);
    if (reader == READ_CLASSES || reader == READ_TARGETS)
        return read_for_network(input, spec, reader == READ_CLASSES ? 3 : 1);
    return read_array_file("x.csv", reader == READ_GZIPPED_ARRAY, input, spec);
}
