/* Where a table's data begins, and what its columns are. */
#ifndef OFFLOAD_IO_CSV_LAYOUT_H
#define OFFLOAD_IO_CSV_LAYOUT_H

#include "io/byte_stream.h"
#include "io/csv_options.h"

typedef struct {
    char *name;                /* NULL if the table has no names */
    bool name_is_escaped;      /* it was not UTF-8 */
    bool is_text, has_complex; /* in the first rows; True and False count as text */
    bool hints_at_thousands;   /* it has both 20 and 4.500, as no one format for fractions gives */
} CsvColumn;

typedef struct {
    char separator;
    uint64_t heading_lines; /* all up to the last title, header or row of units */
    uint64_t first_line;    /* that has data */
    uint64_t header_line;   /* 0 if there is none, or it is a comment */
    size_t width;
    CsvColumn *columns;
    size_t row_labels; /* 1 if the first column has the rows' names, as pandas and R write them */
} CsvLayout;

/* Call csv_layout_free whether or not this succeeds. */
Status csv_layout_detect(const ByteSource *source, const CsvOptions *options, CsvLayout *layout);
void csv_layout_free(CsvLayout *layout);

#endif
