#include "rounds/path_pattern.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool starts_field(const char *at, const char *field)
{
    const size_t length = strlen(field);
    return at[0] == '{' && strncmp(at + 1, field, length) == 0 &&
           (at[1 + length] == '}' || at[1 + length] == ':');
}

const char *path_pattern_find(const char *pattern, const char *field)
{
    const char *at = strchr(pattern, '{');
    while (at && !starts_field(at, field))
        at = strchr(at + 1, '{');
    return at;
}

bool path_pattern_uses(const char *pattern, const char *field)
{
    return path_pattern_find(pattern, field) != NULL;
}

/* Moves `*at` from the field's opening brace to its closing one. */
static Status expand_field(const char **at, uint64_t number, Text *path)
{
    enum { WIDEST = 20 };
    const char *field = *at;
    const char *end = field + strcspn(field, ":}");
    unsigned long width = 0;
    if (end[0] == ':' && end[1] == '0') {
        width = strtoul(end + 1, NULL, 10);
        end += 1 + strspn(end + 1, "0123456789");
        end += *end == 'd';
    }
    if (*end != '}' || width > WIDEST)
        return FAIL(STATUS_INVALID,
                    "cannot read %.*s in the path; to pad with zeros, write it like %.*s:02}",
                    (int)strcspn(field, "}") + 1, field, (int)strcspn(field, ":"), field);
    text_printf(path, "%0*" PRIu64, (int)width, number);
    *at = end;
    return STATUS_OK;
}

static Status refuse_mistyped_field(const char *brace)
{
    char name[16];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(brace + 1, ":}._/"), brace + 1);
    Suggestion suggestion = {.typed = name};
    suggestion_offer(&suggestion, "round");
    suggestion_offer(&suggestion, "matrix");
    if (!suggestion.best)
        return STATUS_OK;
    return FAIL(STATUS_INVALID, "cannot read %.*s in the path; did you mean {%s}?",
                (int)strcspn(brace, "}") + 1, brace, suggestion.best);
}

Status path_pattern_expand(const char *pattern, MatrixId id, Text *path)
{
    for (const char *at = pattern; *at; at++) {
        if (starts_field(at, "round")) {
            TRY(expand_field(&at, id.round, path));
        } else if (starts_field(at, "matrix")) {
            TRY(expand_field(&at, id.matrix, path));
        } else {
            if (*at == '{')
                TRY(refuse_mistyped_field(at));
            text_append_bytes(path, at, 1);
        }
    }
    return text_status(path);
}
