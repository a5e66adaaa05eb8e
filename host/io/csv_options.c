#include "io/csv_options.h"

const char *csv_setting_given(const CsvOptions *options)
{
    return options->column_count ? "columns"
           : options->separator  ? "separator"
           : options->decimal    ? "decimal"
           : options->header     ? "header"
           : options->units      ? "units"
           : options->row_names  ? "row_names"
           : options->comments   ? "comments"
           : options->skip_rows  ? "skip_rows"
           : options->empty_rows ? "empty_rows"
           : options->encoding   ? "encoding"
                                 : NULL;
}

void csv_spell_settings(const CsvOptions *options,
                        void (*spell)(Text *text, const char *name, const char *value), Text *text)
{
    if (options->separator)
        spell(text, "separator", options->separator);
    if (options->decimal)
        spell(text, "decimal", options->decimal);
    if (options->header)
        spell(text, "header", options->header == CSV_YES ? "true" : "false");
    if (options->row_names)
        spell(text, "row_names", options->row_names == CSV_YES ? "true" : "false");
    if (options->units == CSV_NO)
        spell(text, "units", "false");
    if (options->comments == CSV_NO)
        spell(text, "comments", "false");
    if (options->empty_rows == EMPTY_ROWS_NAN)
        spell(text, "empty_rows", "nan");
}
