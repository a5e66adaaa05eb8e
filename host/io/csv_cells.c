#include "io/csv.h"

#include <string.h>

bool csv_is_error_value(const char *text)
{
    const size_t length = strcspn(text, ",;|\t ");
    if (*text != '#' || length <= 2)
        return false;
    for (size_t i = 1; i < length; i++) { /* in any language */
        if ((unsigned char)text[i] < 0x80 && !strchr("ABCDEFGHIJKLMNOPQRSTUVWXYZ0/!?", text[i]))
            return false;
    }
    return (text[1] == 'N' && length <= strlen("#N/A")) || strchr("!?", text[length - 1]) ||
           (length <= strlen("#Н/Д") && memchr(text, '/', length));
}

bool csv_is_comment(const char *line, CsvChoice comments)
{
    while (*line == ' ' || *line == '\t')
        line++;
    if (*line == '#')
        return comments != CSV_NO && !csv_is_error_value(line);
    return *line == '`' && strncmp(line, "```", 3) == 0;
}

static bool is_padding(char c, char separator)
{
    return c == ' ' || (c == '\t' && separator != '\t');
}

static char *trim_end(const char *cell, char *end, char separator)
{
    while (end > cell && is_padding(end[-1], separator))
        end--;
    return end;
}

typedef struct {
    char separator;
    CsvChoice comments;
    const CsvCells *before; /* the line's earlier cells */
    char stops[4];          /* a #, and what ends a cell */
} Splitting;

/* A comment follows a number, with a blank beside its #. So "Item #", "#ff0000" and "1.#INF" are
 * cells. */
static bool starts_comment(const Splitting *line, char *cell, char *hash)
{
    if (line->comments == CSV_NO || csv_is_error_value(hash))
        return false;
    const bool is_set_off =
        strchr(" \t", hash[1]) || (line->comments == CSV_YES && (hash == cell || hash[-1] != '.'));
    const CsvCells *before = line->before;
    if (hash == cell)
        return is_set_off && before->count &&
               (line->separator == CSV_BLANKS ||
                cell_is_number(cell_kind(before->items[before->count - 1])));
    char *end = trim_end(cell, hash, line->separator);
    const char replaced = *end;
    *end = '\0';
    const bool after_number = cell_is_number(cell_kind(cell));
    *end = replaced;
    return after_number && (is_set_off || end < hash);
}

/* Moves the quoted text to the cell's start, and returns what follows the closing quote. */
static char *unquote(char *cell, char **text_end)
{
    char *from = cell + 1, *to = cell;
    for (; *from && (*from != '"' || from[1] == '"'); from++) {
        from += *from == '"';
        *to++ = *from;
    }
    *text_end = to;
    return from + (*from == '"');
}

/* Returns the separator, comment or terminator that ends the cell. */
static char *find_cell_end(const Splitting *line, char *cell)
{
    char *at = cell + strcspn(cell, line->stops);
    if (*at != '#' || starts_comment(line, cell, at))
        return at;
    return at + strcspn(at, line->stops + 1);
}

Status csv_split(char *line, char separator, CsvChoice comments, CsvCells *cells)
{
    const Splitting splitting = {
        separator, comments, cells, {'#', separator, separator == CSV_BLANKS ? '\t' : '\0'}};
    char *at = line;
    cells->count = 0;
    for (bool more = true; more;) {
        while (is_padding(*at, separator))
            at++;
        char *cell = at, *end = at;
        const bool is_quoted = *at == '"';
        char *rest = is_quoted ? unquote(cell, &end) : at;
        at = find_cell_end(&splitting, rest);
        more = *at != '\0' && *at != '#';
        if (is_quoted) { /* text after the quote stays, so that "1"x is no number */
            memmove(end, rest, (size_t)(at - rest));
            end += at - rest;
            while (cell < end && is_padding(*cell, separator))
                cell++;
        } else {
            end = at;
        }
        *trim_end(cell, end, separator) = '\0';
        at += more;
        if (!*cell && !is_quoted && (separator == CSV_BLANKS || (!more && !cells->count)))
            continue;
        if (cells->count < cells->capacity)
            cells->items[cells->count++] = cell;
        else
            TRY(LIST_ADD(*cells, cell));
    }
    return STATUS_OK;
}

static bool looks_like_formula(const char *text)
{
    if (*text != '+' && *text != '-')
        return *text && strchr("=@\t\r", *text);
    char *end;
    parse_double(text, &end);
    return *end != '\0';
}

void csv_append_cell(Text *row, const char *text)
{
    const char *quote = strpbrk(text, ",\"\r\n") ? "\"" : "";
    text_append(row, ",");
    text_append(row, quote);
    text_append(row, looks_like_formula(text) ? "'" : "");
    for (; *text; text++)
        text_append(row, *text == '"' ? "\"\"" : (char[]){*text, '\0'});
    text_append(row, quote);
}
