#include "io/csv_cells.h"

#include "io/csv_number.h"

#include <string.h>

static bool is_spreadsheet_error(const char *at)
{
    static const char *const errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NAME?", "#NUM!",   "#NULL!",  "#SPILL!",
                                         "#NV",    "#WERT!",  "#ZAHL!"};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        const size_t length = strlen(errors[i]);
        if (strncmp(at, errors[i], length) == 0 && strchr(",;|\t ", at[length]))
            return true;
    }
    return false;
}

bool csv_is_comment(const char *line)
{
    while (*line == ' ' || *line == '\t')
        line++;
    return *line == '#' ? !is_spreadsheet_error(line) : *line == '`' && !strncmp(line, "```", 3);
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

/* A # after a number starts a comment. In "Item #" or "#ff0000" it is text. */
static bool starts_comment(char *cell, char *hash, char separator)
{
    if (hash == cell)
        return separator == CSV_BLANKS ? !is_spreadsheet_error(hash) : hash[1] == ' ';
    char *end = trim_end(cell, hash, separator);
    const char replaced = *end;
    *end = '\0';
    const bool after_number = cell_is_number(cell_kind(cell));
    *end = replaced;
    return after_number;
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
static char *find_cell_end(char *cell, char separator, const char *stops)
{
    char *at = cell + strcspn(cell, stops);
    if (*at != '#' || starts_comment(cell, at, separator))
        return at;
    return at + strcspn(at, stops + 1);
}

Status csv_split(char *line, char separator, CsvCells *cells)
{
    char *at = line;
    const char stops[] = {'#', separator, separator == CSV_BLANKS ? '\t' : '\0', '\0'};
    bool is_blank = true, is_quoted = false;
    cells->count = 0;
    for (bool more = !csv_is_comment(at); more;) {
        while (is_padding(*at, separator))
            at++;
        char *cell = at, *end = at;
        is_quoted = *at == '"';
        char *rest = is_quoted ? unquote(cell, &end) : at;
        at = find_cell_end(rest, separator, stops);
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
        is_blank &= !*cell;
        if (!*cell && !is_quoted && separator == CSV_BLANKS)
            continue;
        if (cells->count < cells->capacity)
            cells->items[cells->count++] = cell;
        else if (!LIST_PUSH(*cells, cell))
            return FAIL_NO_MEMORY();
    }
    /* A lone "" is how a one-column table keeps a missing value from being a blank line. */
    if (is_blank && !(is_quoted && cells->count == 1))
        cells->count = 0;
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
