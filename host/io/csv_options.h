/* The settings of a table. */
#ifndef OFFLOAD_IO_CSV_OPTIONS_H
#define OFFLOAD_IO_CSV_OPTIONS_H

#include "core/text.h"

typedef enum { CSV_AUTO, CSV_YES, CSV_NO } CsvChoice;

/* What becomes of a row of bare separators. By default, one between rows of data is refused. */
typedef enum { EMPTY_ROWS_REFUSED, EMPTY_ROWS_SKIP, EMPTY_ROWS_NAN } EmptyRows;

#define CSV_SETTINGS                                                                               \
    "columns", "separator", "decimal", "header", "units", "row_names", "comments", "skip_rows",    \
        "empty_rows", "encoding"

/* Zeroed, everything is told from the file. Errors call the fields by these names. */
typedef struct {
    const char *separator; /* one character, "tab", or " " or "space" for any run of blanks */
    const char *decimal;   /* "." or "," */
    const char *encoding;  /* a name that iconv knows */
    CsvChoice header, units, row_names, comments;
    EmptyRows empty_rows;
    uint64_t skip_rows; /* lines to drop at the top, blank lines and comments included */
    /* The columns to read, in order: names, or indices in decimal (from 0; -1 is the last). */
    Strings columns;
} CsvOptions;

/* The name of a setting that is given, or NULL. */
const char *csv_setting_given(const CsvOptions *options);

/* Spells the settings by which a resumed run knows its inputs, apart from skip_rows and columns.
 * One that can only turn a refusal into values is left out, so that it may be added on resuming. */
void csv_spell_settings(const CsvOptions *options,
                        void (*spell)(Text *text, const char *name, const char *value), Text *text);

#endif
