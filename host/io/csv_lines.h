/* The lines of a text table, whatever its encoding and line ends. */
#ifndef OFFLOAD_IO_CSV_LINES_H
#define OFFLOAD_IO_CSV_LINES_H

#include "io/byte_stream.h"
#include "io/decoder.h"

#define CSV_MAX_LINE (16 * MIB)

typedef struct {
    ByteStream stream;
    const char *encoding;
    Decoder decoder;
    char cut[16]; /* the part of a character that ended the last block */
    size_t cut_length;
    bool started, ended, is_spoilt; /* the last: `text` ends where decoding failed */
    Text text;
    size_t next;
    uint64_t lines_read;
} CsvLines;

typedef struct {
    char *text; /* terminated, and the caller's to change until the next line; NULL at the end */
    uint64_t number; /* from 1 */
} CsvLine;

static inline CsvLines csv_lines(const ByteSource *source, const char *encoding)
{
    return (CsvLines){.stream = byte_stream(source), .encoding = encoding};
}

/* With `join_quoted`, a line end inside a quoted cell is part of the line. */
Status csv_lines_next(CsvLines *lines, bool join_quoted, CsvLine *line);
void csv_lines_close(CsvLines *lines);

#endif
