/* Finds a table's columns by name or index, in a time that does not grow with their number. */
#ifndef OFFLOAD_IO_CSV_NAMES_H
#define OFFLOAD_IO_CSV_NAMES_H

#include "io/csv.h"

/* By its index among the columns after the row labels (-1 is the last), or else by its name. */
Status csv_find_column(CsvReader *reader, const char *wanted, size_t *column);
/* By its exact name, or else by its name in any case. */
Status csv_find_named_column(CsvReader *reader, const char *wanted, size_t *column);
/* Whether the column has a name, and no other column has that name. */
Status csv_has_own_name(CsvReader *reader, size_t column, bool *has_own_name);

#endif
