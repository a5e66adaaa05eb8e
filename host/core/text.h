/* Building and reading text, the same under every locale. */
#ifndef OFFLOAD_CORE_TEXT_H
#define OFFLOAD_CORE_TEXT_H

#include "core/base.h"
#include "core/status.h"

/* A growing string, empty when zeroed. Running out of memory is remembered, so that a writer asks
 * text_status once, at the end. */
typedef struct {
    char *data;
    size_t length, capacity;
    bool failed;
} Text;

void text_append(Text *text, const char *string);
void text_append_bytes(Text *text, const void *bytes, size_t length);
/* The same, as the sink of a writer. It returns true. */
bool text_write(const char *bytes, size_t length, void *text);
/* Always writes a decimal point. */
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
/* Never NULL. */
const char *text_string(const Text *text);
Status text_status(const Text *text);
/* Empties the text and keeps its memory. */
void text_clear(Text *text);
void text_free(Text *text);
/* For a variable that is freed at the end of its block: SCOPED_TEXT path = {0}; */
#define SCOPED_TEXT SCOPED(text_free) Text

typedef struct {
    char text[16];
} SizeText;

/* For people, in binary units: "1.5 MiB". */
SizeText size_text(uint64_t bytes);

/* Of an ASCII letter. */
static inline int lower_case(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool string_starts_with(const char *string, const char *prefix);
/* Whether the strings are equal but for the case of ASCII letters. */
bool equal_in_any_case(const char *a, const char *b);

/* The string, without the UTF-8 mark that it may start with. */
const char *after_byte_order_mark(const char *string);
/* The length of the well-formed UTF-8 character that starts the string, or 0. */
int utf8_length(const char *string);

/* strtod with a decimal point. */
double parse_double(const char *string, char **end);

/* The place of a name in a list that ends with NULL, or -1. */
int name_index(const char *const *names, const char *name);
/* `words` has a space before and after each. `word` is not empty, and starts with no space. */
bool words_include(const char *words, const char *word);

/* Like strcmp, but runs of digits compare by their value. */
int compare_naturally(const char *a, const char *b);
/* Whether the first difference is in a run of digits, and a has the lower value there. */
bool is_numbered_before(const char *a, const char *b);

/* A list of names, or of other short texts. Empty when zeroed. It owns its text. */
typedef LIST(char *) Names;

Status names_add(Names *names, const char *name);
/* Adds it unless it is there. */
Status names_include(Names *names, const char *name);
bool names_have(const Names *names, const char *name);
void names_free(Names *names);

/* The first few, in quotes, for a message. */
typedef struct {
    char text[512];
} NamesText;

NamesText names_text(const Names *names);

/* Finds the likeliest name behind a misspelling: set `typed`, offer each candidate, and read
 * `best`, which stays NULL if none is close. */
typedef struct {
    const char *typed, *best;
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);
/* Refuses a name that is not in a list that ends with NULL, with the likeliest one or else all. */
Status refuse_unlisted(const char *what, const char *typed, const char *const *names);

#endif
