#include "core/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

static locale_t c_locale;

static void create_c_locale(void)
{
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* Returns the locale to give back to uselocale. */
static locale_t use_c_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_c_locale);
    return uselocale(c_locale);
}

static bool make_room(Text *text, size_t length)
{
    if (!text->failed && text->length + length >= text->capacity &&
        !list_reserve(&text->data, &text->capacity, text->length + length + 1, 1))
        text->failed = true;
    return !text->failed;
}

void text_append_bytes(Text *text, const void *bytes, size_t length)
{
    if (!make_room(text, length))
        return;
    if (length)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

bool text_write(const char *bytes, size_t length, void *text)
{
    text_append_bytes(text, bytes, length);
    return true;
}

void text_append(Text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_printf(Text *text, const char *format, ...)
{
    const locale_t previous = use_c_locale();
    for (size_t room = 64; make_room(text, room);) {
        va_list arguments;
        va_start(arguments, format);
        const size_t available = text->capacity - text->length;
        const int length = vsnprintf(text->data + text->length, available, format, arguments);
        va_end(arguments);
        if (length >= 0 && (size_t)length < available) {
            text->length += (size_t)length;
            break;
        }
        text->data[text->length] = '\0';
        text->failed = length < 0;
        room = (size_t)length;
    }
    uselocale(previous);
}

SizeText size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    SizeText size;
    const locale_t previous = use_c_locale();
    snprintf(size.text, sizeof size.text, "%.4g %s", amount, units[unit]);
    uselocale(previous);
    return size;
}

const char *text_string(const Text *text)
{
    return text->data ? text->data : "";
}

Status text_status(const Text *text)
{
    return text->failed ? FAIL_NO_MEMORY() : STATUS_OK;
}

void text_clear(Text *text)
{
    text->length = 0;
    text->failed = false;
    if (text->data)
        text->data[0] = '\0';
}

void text_free(Text *text)
{
    free(text->data);
    *text = (Text){0};
}

double parse_double(const char *string, char **end)
{
    const locale_t previous = use_c_locale();
    const double value = strtod(string, end);
    uselocale(previous);
    return value;
}

bool words_include(const char *words, const char *word)
{
    for (const char *at = words; (at = strstr(at, word)); at++) {
        if (at[-1] == ' ' && at[strlen(word)] == ' ')
            return true;
    }
    return false;
}

int name_index(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++) {
        if (strcmp(names[i], name) == 0)
            return i;
    }
    return -1;
}

static int compare_by_parts(const char *a, const char *b, bool *by_number)
{
    static const char digits[] = "0123456789";
    *by_number = true;
    while (*a && *b) {
        if (strchr(digits, *a) && strchr(digits, *b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            const size_t length = strspn(a, digits), other_length = strspn(b, digits);
            if (length != other_length)
                return length < other_length ? -1 : 1;
            const int order = strncmp(a, b, length);
            if (order)
                return order;
            a += length;
            b += length;
        } else if (*a == *b) {
            a++;
            b++;
        } else {
            break;
        }
    }
    *by_number = false;
    return (unsigned char)*a - (unsigned char)*b;
}

int compare_naturally(const char *a, const char *b)
{
    bool by_number;
    return compare_by_parts(a, b, &by_number);
}

bool is_numbered_before(const char *a, const char *b)
{
    bool by_number;
    return compare_by_parts(a, b, &by_number) < 0 && by_number;
}

enum { LONGEST_COMPARED_NAME = 63 };

bool equal_in_any_case(const char *a, const char *b)
{
    for (; *a && lower_case(*a) == lower_case(*b); a++)
        b++;
    return *a == *b;
}

static bool same_letter(char a, char b)
{
    return lower_case(a) == lower_case(b);
}

/* Edits that turn a into b, ignoring case; swapping two neighbours counts as one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t edits[LONGEST_COMPARED_NAME + 1][LONGEST_COMPARED_NAME + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            uint64_t best = i + j;
            if (i && j) {
                best = min_u64(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = min_u64(best, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = min_u64(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a_length][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate)
{
    const size_t typed_length = strlen(suggestion->typed), length = strlen(candidate);
    const size_t longest = max_u64(typed_length, length);
    if (longest > LONGEST_COMPARED_NAME)
        return;
    const size_t distance = edit_distance(suggestion->typed, typed_length, candidate, length);
    const bool close = distance <= (longest + 1) / 3;
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

bool string_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

const char *after_byte_order_mark(const char *string)
{
    return string + (string_starts_with(string, "\xef\xbb\xbf") ? 3 : 0);
}

int utf8_length(const char *string)
{
    utf8proc_int32_t code;
    const utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)string, -1, &code);
    return length > 0 ? (int)length : 0;
}

Status names_add(Names *names, const char *name)
{
    char *copy = strdup(name);
    if (copy && LIST_PUSH(*names, copy))
        return STATUS_OK;
    free(copy);
    return FAIL_NO_MEMORY();
}

bool names_have(const Names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], name) == 0)
            return true;
    }
    return false;
}

Status names_include(Names *names, const char *name)
{
    return names_have(names, name) ? STATUS_OK : names_add(names, name);
}

void names_free(Names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free((void *)names->items);
    *names = (Names){0};
}

NamesText names_text(const Names *names)
{
    enum { MOST_LISTED = 10 };
    NamesText list = {""};
    size_t used = 0;
    for (size_t i = 0; i < min_u64(names->count, MOST_LISTED); i++)
        used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s\"%.40s\"",
                                 i ? ", " : "", names->items[i]);
    if (names->count > MOST_LISTED)
        snprintf(list.text + used, sizeof list.text - used, ", ...");
    return list;
}

Status refuse_unlisted(const char *what, const char *typed, const char *const *names)
{
    Suggestion suggestion = {.typed = typed};
    SCOPED_TEXT known = {0};
    for (size_t i = 0; names[i]; i++) {
        suggestion_offer(&suggestion, names[i]);
        text_printf(&known, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    if (suggestion.best)
        return FAIL(STATUS_INVALID, "unknown %s \"%s\"; did you mean \"%s\"?", what, typed,
                    suggestion.best);
    return FAIL(STATUS_INVALID, "unknown %s \"%s\"; here it can be %s", what, typed,
                text_string(&known));
}
