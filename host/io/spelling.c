#include "io/spelling.h"

#include "core/text.h"

#include <string.h>

#define WORD "abcdefghijklmnopqrstuvwxyz_0123456789"

typedef struct {
    const char *name, *value;
    int value_length;
} Remedy;

/* Finds the next one at or after `from`. */
static bool find_remedy(const char *from, const char *const *names, Remedy *remedy)
{
    for (; (from = strchr(from, ' ')); from++) {
        const size_t length = strspn(from + 1, WORD);
        if (strncmp(from + 1 + length, " = ", 3) != 0)
            continue;
        const char *value = from + 1 + length + 3;
        const char *last = *value == '"'   ? strchr(value + 1, '"')
                           : *value == '[' ? strchr(value, ']')
                                           : value + strspn(value, WORD) - 1;
        for (const char *const *name = names; last && *name; name++) {
            *remedy = (Remedy){*name, value, (int)(last + 1 - value)};
            if (strlen(*name) == length && strncmp(*name, from + 1, length) == 0)
                return true;
        }
    }
    return false;
}

void spell_remedies(Spelling spelling, const char *const *names)
{
    Error *error = error_last();
    Text added = {0};
    Remedy remedy = {.value = error->message};
    while (spelling.kind != SPELLING_IN_GROUP && find_remedy(remedy.value, names, &remedy)) {
        text_append(&added, added.length ? ", " : " (written here as ");
        if (spelling.kind == SPELLING_NEW_GROUP) {
            text_printf(&added, "%s = { file = ...; %s = %.*s; }", spelling.input, remedy.name,
                        remedy.value_length, remedy.value);
            break;
        }
        const int quoted = *remedy.value == '"';
        const char *shell_quote = *remedy.value == '[' ? "'" : "";
        text_printf(&added, "--set %s%s.%s=%.*s%s", shell_quote, spelling.input, remedy.name,
                    remedy.value_length - 2 * quoted, remedy.value + quoted, shell_quote);
    }
    if (added.length && !added.failed &&
        strlen(error->message) + added.length + 1 < sizeof error->message)
        memcpy(stpcpy(strchr(error->message, '\0'), added.data), ")", 2);
    text_free(&added);
}
