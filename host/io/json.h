/* Writes JSON a piece at a time, so that a text of any length needs no allocation. */
#ifndef OFFLOAD_IO_JSON_H
#define OFFLOAD_IO_JSON_H

#include "core/dtype.h"
#include "core/text.h"

/* Set `sink` and `context`, and zero the rest. Commas are put in where they belong. */
typedef struct {
    bool (*sink)(const char *bytes, size_t length, void *context);
    void *context;
    bool failed; /* the sink refused a piece, and gets no more */
    bool follows_value;
    size_t length;
    char buffer[4 * KIB];
} JsonWriter;

/* A writer that appends to `text`. */
JsonWriter json_into_text(Text *text);

/* `bracket` is '{' or '[' to open, '}' or ']' to close. */
void json_open(JsonWriter *json, char bracket);
void json_close(JsonWriter *json, char bracket);
/* Returns `json`, for the value: json_put_integer(json_key(json, "round"), 1). */
JsonWriter *json_key(JsonWriter *json, const char *key);

/* NULL is null. Bytes that are not UTF-8 become U+FFFD. */
void json_put_string(JsonWriter *json, const char *string);
void json_put_bool(JsonWriter *json, bool value);
void json_put_integer(JsonWriter *json, Int128 value);
/* Non-finite numbers are the strings "nan", "inf" and "-inf". */
void json_put_real(JsonWriter *json, double value);

/* Hands the sink what is left. */
void json_flush(JsonWriter *json);
/* The same, after ending the line. False if the sink refused anything. */
bool json_finish(JsonWriter *json);

#endif
