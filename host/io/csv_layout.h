/* Where a table's data begins, and what its columns are. */
#ifndef OFFLOAD_IO_CSV_LAYOUT_H
#define OFFLOAD_IO_CSV_LAYOUT_H

#include "io/array_file.h"
#include "io/byte_stream.h"

typedef struct {
    char *name;                /* UTF-8; NULL if the table has no header */
    bool is_text, has_complex; /* in the first rows */
} CsvColumn;

typedef struct {
    char separator;
    uint64_t first_line;  /* of the data */
    uint64_t header_line; /* 0 if there is none, or it is a comment */
    size_t width;
    CsvColumn *columns;
    size_t row_labels; /* 1 if the first column is the unnamed index that pandas and R write */
} CsvLayout;

/* Call csv_layout_free whether or not this succeeds. */
Status csv_layout_detect(const ByteSource *source, const CsvOptions *options, CsvLayout *layout);
void csv_layout_free(CsvLayout *layout);

#endif
