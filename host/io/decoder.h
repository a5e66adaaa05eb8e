/* Turns a file's bytes into UTF-8, for tables and job files alike. */
#ifndef OFFLOAD_IO_DECODER_H
#define OFFLOAD_IO_DECODER_H

#include "core/text.h"

#include <iconv.h>

/* Bytes that have not been decoded yet. */
typedef struct {
    const char *next;
    size_t left;
} Undecoded;

/* Closed when zeroed. */
typedef struct {
    const char *encoding; /* NULL where the bytes pass as they are, unchecked */
    iconv_t converter;
} Decoder;

/* A byte-order mark at the start of `bytes` is passed, and declares the encoding. Otherwise it is
 * `encoding`, a name that iconv knows, or NULL for UTF-8. `path` is for errors. */
Status decoder_open(const char *path, const char *encoding, Undecoded *bytes, Decoder *decoder);
/* Appends to `text`, up to the end of `bytes` or a character that is incomplete or invalid. */
Status decoder_run(Decoder *decoder, Undecoded *bytes, bool is_last, Text *text);
void decoder_close(Decoder *decoder);

bool is_utf8(const char *string);
/* A copy with each byte that is not UTF-8 written as in \xb5; NULL if memory runs out. */
char *escape_to_utf8(const char *string);

#endif
