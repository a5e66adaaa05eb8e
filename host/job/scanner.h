/* A job file's text, whichever editor saved it, and its pieces: blanks, comments, words and
 * strings. */
#ifndef OFFLOAD_JOB_SCANNER_H
#define OFFLOAD_JOB_SCANNER_H

#include "core/text.h"

typedef struct {
    const char *at;
    const char *file; /* NULL for text from the command line */
    int line;
} Scanner;

typedef LIST(int) LineList;

/* Fails at a line of the scanner's file. */
#define FAIL_AT_LINE(scanner, line, ...)                                                           \
    (error_set(STATUS_INVALID, __VA_ARGS__),                                                       \
     error_locate((scanner)->file, (scanner)->file ? (line) : 0, NULL), STATUS_INVALID)

/* Skips comments and every kind of space. */
Status scanner_skip_blanks(Scanner *scanner);
bool scanner_at_comment(const Scanner *scanner);

/* Appends the text up to a space, a comment, a quote or punctuation. A colon ends a name, but not a
 * value such as gpu:0. */
void scanner_take_word(Scanner *scanner, bool is_name, Text *word);

/* Whether a straight or curly, single or double quote comes next. */
bool scanner_at_string(const Scanner *scanner);
/* Appends a string, joined with those that follow it. Only a formula may span lines or hold \n; for
 * one, pass `lines`, which gets the file's line for each of its own. */
Status scanner_take_string(Scanner *scanner, Text *content, LineList *lines);

/* Of a job with all that it includes. */
#define JOB_MAX_BYTES (4 * MIB)

/* Fills the empty `text` with UTF-8, in which every line ends in "\n", and there is no byte-order
 * mark and no NUL. */
Status source_read(const char *path, Text *text);

#endif
