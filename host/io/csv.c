#include "io/csv.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Status csv_open(const ByteSource *source, const CsvOptions *options, CsvReader *reader)
{
    *reader = (CsvReader){
        .path = source->name, .options = *options, .lines = csv_lines(source, options->encoding)};
    if (options->decimal && strcmp(options->decimal, ".") != 0 &&
        strcmp(options->decimal, ",") != 0)
        return FAIL(STATUS_INVALID, "%s cannot have decimal = \"%s\"; use \".\" or \",\"",
                    reader->path, options->decimal);
    reader->decimal = options->decimal ? *options->decimal : '\0';
    TRY(csv_layout_detect(source, options, &reader->layout));
    return csv_rewind(reader);
}

Status csv_rewind(CsvReader *reader)
{
    const ByteSource source = reader->lines.stream.source;
    csv_lines_close(&reader->lines);
    reader->lines = csv_lines(&source, reader->options.encoding);
    reader->rows = reader->empty_line = reader->total_rows = 0;
    for (CsvLine line; reader->lines.lines_read < reader->layout.heading_lines;) {
        TRY(csv_lines_next(&reader->lines, false, &line));
        if (!line.text)
            break;
    }
    return STATUS_OK;
}

void csv_close(CsvReader *reader)
{
    for (size_t i = 0; i < reader->layout.width; i++)
        free(reader->layout.columns[i].name);
    free(reader->layout.columns);
    csv_lines_close(&reader->lines);
    for (size_t i = 0; i < COUNT_OF(reader->by_name); i++)
        free(reader->by_name[i]);
    free(reader->cells.items);
}

static Status refuse_doubtful_mark(const CsvReader *reader, const MarkUse *use, char mark)
{
    if (!use->line || use->is_certain)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "%s, line %" PRIu64 ": \"%s\" may be a fraction or thousands; set decimal = \"%c\" "
                "for a fraction, or decimal = \"%c\" for thousands",
                reader->path, use->line, use->cell, mark, mark == ',' ? '.' : ',');
}

static Status check_whole_table(const CsvReader *reader)
{
    if (reader->total_rows == 1 && reader->last_total_line == reader->line && reader->rows > 1)
        return FAIL(STATUS_INVALID,
                    "%s, line %" PRIu64
                    ": the last row holds totals; delete it, or start it with # "
                    "to make it a comment",
                    reader->path, reader->line);
    /* Semicolons come from the countries that write a thousand as 1.000. */
    if (reader->layout.separator == ';' || reader->hints_at_thousands)
        TRY(refuse_doubtful_mark(reader, &reader->point, '.'));
    return refuse_doubtful_mark(reader, &reader->comma, ',');
}

static bool is_total_label(const char *cell)
{
    static const char *const labels[] = {"total", "totals", "total:", "grand total", "sum"};
    for (size_t i = 0; *cell >= 'A' && i < COUNT_OF(labels); i++) {
        if (equal_in_any_case(cell, labels[i]))
            return true;
    }
    return false;
}

static bool has_hash(const CsvCells *cells)
{
    for (size_t i = 0; i < cells->count; i++) {
        if (strchr(cells->items[i], '#'))
            return true;
    }
    return false;
}

static bool has_width(const CsvReader *reader)
{
    const size_t width = reader->layout.width;
    return reader->cells.count >= width && csv_used_cells(&reader->cells) <= width;
}

static Status refuse_ragged_row(const CsvReader *reader)
{
    const CsvLayout *layout = &reader->layout;
    const bool is_short = reader->cells.count < layout->width;
    const size_t count = is_short ? reader->cells.count : csv_used_cells(&reader->cells);
    return FAIL(STATUS_INVALID,
                "%s, line %" PRIu64 ": %zu cell%s, but line %" PRIu64 " has %zu; give every row "
                "the same number, or set %s",
                reader->path, reader->line, count, count == 1 ? "" : "s",
                layout->header_line ? layout->header_line : layout->first_line, layout->width,
                has_hash(&reader->cells) && !reader->options.comments
                    ? "comments = true if # starts a comment"
                    : "separator, or skip_rows to pass lines above the table");
}

/* Of the first comment among the rows that has the cells of one. */
static Status announce_comment(CsvReader *reader, size_t column)
{
    Text *notice = reader->lines.stream.source.notice;
    if (!notice || reader->told_of_comment || !(reader->layout.header_line || reader->rows))
        return STATUS_OK;
    reader->told_of_comment = true;
    text_printf(notice, "%s%s: skipped line %" PRIu64 " and any like it as a comment (\"%.40s\")",
                notice->length ? "; " : "", reader->path, reader->line,
                reader->cells.items[column]);
    return text_status(notice);
}

/* "#00ff00,1,2" has the cells of a row. "# 0,1,2" is a comment, and so is "#0,1,2" among numbers.
 * Between tabs, a row may also start with empty cells. */
static Status refuse_doubtful_comment(CsvReader *reader, char *comment)
{
    const CsvLayout *layout = &reader->layout;
    const CsvCells *cells = &reader->cells;
    const char *hash = comment + strspn(comment, " \t");
    if (reader->options.comments || *hash != '#')
        return STATUS_OK;
    const bool is_set_off = strchr(" \t", hash[1]);
    TRY(csv_split(comment, layout->separator, CSV_NO, &reader->cells));
    size_t first = 0;
    while (!*cells->items[first])
        first++;
    if (!has_width(reader) || is_total_label(cells->items[first] + 1))
        return STATUS_OK;
    const bool is_text = layout->columns[first].is_text;
    if (is_set_off)
        return is_text && layout->width > 1 ? announce_comment(reader, first) : STATUS_OK;
    bool has_value = false;
    for (size_t i = first + 1; i < layout->width; i++)
        has_value |= *cells->items[i] && cell_kind(cells->items[i]) != CELL_TEXT;
    const bool is_doubtful = is_text ? has_value || layout->width == 1
                                     : has_value && (layout->header_line || reader->rows) &&
                                           !cell_is_number(cell_kind(cells->items[first] + 1));
    if (!is_doubtful)
        return announce_comment(reader, first);
    return csv_refuse_cell(reader, first,
                           "may start a row or a comment; set comments = false for a row, or "
                           "comments = true for a comment");
}

static Status make_missing_row(CsvReader *reader)
{
    static char nothing[] = "";
    for (reader->cells.count = 0; reader->cells.count < reader->layout.width;)
        TRY(LIST_ADD(reader->cells, nothing));
    return STATUS_OK;
}

/* Leaves no cells if the line is no row. */
static Status take_line(CsvReader *reader, char *text)
{
    const CsvOptions *options = &reader->options;
    const size_t width = reader->layout.width;
    CsvCells *cells = &reader->cells;
    if (csv_is_comment(text, options->comments)) {
        TRY(refuse_doubtful_comment(reader, text));
        cells->count = 0;
        return STATUS_OK;
    }
    TRY(csv_split(text, reader->layout.separator, options->comments, cells));
    if (cells->count > width && *cells->items[width] == '#' && options->comments != CSV_NO)
        cells->count = width;
    /* One column has no separators, so its empty row is a blank line. */
    if (cells->count ? !csv_is_empty_row(cells) : width > 1)
        return STATUS_OK;
    if (options->empty_rows == EMPTY_ROWS_NAN)
        return make_missing_row(reader);
    if (options->empty_rows == EMPTY_ROWS_REFUSED && reader->rows && !reader->empty_line)
        reader->empty_line = reader->line;
    cells->count = 0;
    return STATUS_OK;
}

static bool has_number(const CsvCells *cells)
{
    for (size_t i = 0; i < cells->count; i++) {
        if (cell_is_number(cell_kind(cells->items[i])))
            return true;
    }
    return false;
}

static Status refuse_text(const CsvReader *reader, size_t column)
{
    const char *complaint = "is not a number; correct it, or leave the cell empty for NaN";
    const char *cell = reader->cells.items[column];
    if (cell_is_number(cell_kind(cell)))
        complaint = "does not fit the decimal setting; correct one or the other";
    else if (strspn(cell, "+-0123456789.,") > CSV_MAX_NUMBER)
        complaint = "is over the limit of 1100 characters for a number; write fewer digits";
    else if (strchr(cell, '#') && !csv_is_error_value(cell) && column && !reader->options.comments)
        complaint = "is not a number; set comments = true if # starts a comment, or pick other "
                    "columns, with columns = [\"NAME\", ...]";
    else if (reader->layout.columns[column].is_text)
        complaint = "is text, like the rest of its column; pick the columns of numbers by name or "
                    "by index from 0, with columns = [\"NAME\", ...]";
    else if (reader->rows == 1 && reader->layout.header_line && !has_number(&reader->cells))
        complaint = "is not a number; correct it, or set units = true if this line holds units, "
                    "or skip_rows to pass titles";
    else if (reader->rows == 1 && !reader->layout.header_line && !reader->options.header)
        complaint = "is not a number; correct it, set header = true if this line holds names or "
                    "header = false if it is data, or skip_rows to pass it";
    return csv_refuse_cell(reader, column, complaint);
}

/* A header such as "time,400,500" must not pass for data where only its numbers are picked. */
static Status refuse_name_among_numbers(const CsvReader *reader)
{
    for (size_t i = 0; i < reader->layout.width; i++) {
        const char *cell = reader->cells.items[i];
        if (!reader->layout.columns[i].is_text && cell_kind(cell) == CELL_TEXT &&
            strcmp(cell, "?") != 0)
            return refuse_text(reader, i);
    }
    return STATUS_OK;
}

Status csv_next_row(CsvReader *reader)
{
    const uint64_t last_row = reader->line;
    for (reader->cells.count = 0; reader->cells.count == 0;) {
        CsvLine line;
        TRY(csv_lines_next(&reader->lines, true, &line));
        reader->line = line.text ? line.number : last_row;
        if (!line.text)
            return check_whole_table(reader);
        TRY(take_line(reader, line.text));
    }
    reader->rows++;
    if (reader->empty_line)
        return FAIL(STATUS_INVALID,
                    "%s, line %" PRIu64 ": an empty row may be a gap or missing values; set "
                    "empty_rows = \"skip\" to drop such rows, or empty_rows = \"nan\" to keep them",
                    reader->path, reader->empty_line);
    if (!has_width(reader))
        return refuse_ragged_row(reader);
    if (is_total_label(reader->cells.items[0])) {
        reader->total_rows++;
        reader->last_total_line = reader->line;
    }
    if (reader->rows == 1 && !reader->layout.header_line && !reader->options.header)
        return refuse_name_among_numbers(reader);
    return STATUS_OK;
}

Status csv_refuse_encoding(const CsvReader *reader)
{
    return FAIL(
        STATUS_INVALID,
        "%s has text that is not UTF-8; name its encoding, as in encoding = \"windows-1252\"",
        reader->path);
}

Status csv_refuse_cell(const CsvReader *reader, size_t column, const char *complaint)
{
    const char *name = reader->layout.columns[column].name;
    SCOPED_TEXT place = {0};
    if (name && *name)
        text_printf(&place, "\"%.60s\"", name);
    else
        text_printf(&place, "%zu", column - min_u64(column, reader->layout.row_labels));
    return FAIL(STATUS_INVALID, "%s, line %" PRIu64 ", column %s: \"%.60s\" %s", reader->path,
                reader->line, text_string(&place), reader->cells.items[column], complaint);
}

static Status note_mark(CsvReader *reader, const char *cell, const CellValue *value)
{
    MarkUse *use = value->decimal == '.' ? &reader->point : &reader->comma;
    const MarkUse *other = value->decimal == '.' ? &reader->comma : &reader->point;
    use->is_certain |= !value->may_be_group;
    if (use->line)
        return STATUS_OK;
    use->line = reader->line;
    snprintf(use->cell, sizeof use->cell, "%s", cell);
    if (!other->line)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "%s, line %" PRIu64 ": \"%s\" and \"%s\" in line %" PRIu64
                " disagree on the decimal "
                "mark; set decimal = \".\" or \",\", and the other mark then separates thousands",
                reader->path, use->line, use->cell, other->cell, other->line);
}

Status csv_number(CsvReader *reader, size_t column, CellValue *value)
{
    const char *cell = reader->cells.items[column];
    cell_value(cell, reader->decimal, value);
    if (value->kind == CELL_TEXT)
        return refuse_text(reader, column);
    if (!value->decimal || reader->decimal)
        return STATUS_OK;
    reader->hints_at_thousands |= reader->layout.columns[column].hints_at_thousands;
    return note_mark(reader, cell, value);
}

enum { MOST_NAMES_LISTED = 30 };

/* One distinct name. Half of a table's slots stay empty, with a count of 0. */
typedef struct CsvNameSlot {
    uint32_t column, count; /* a line of 16 MiB has far fewer columns than these hold */
} CsvNameSlot;

static CsvNameSlot *find_slot(const CsvReader *reader, const char *name, bool any_case)
{
    uint64_t hash = 0xCBF29CE484222325; /* FNV-1a */
    for (const char *at = name; *at; at++)
        hash = (hash ^ (unsigned char)(any_case ? *at | ('a' - 'A') : *at)) * 0x100000001B3;
    const size_t size = 2 * reader->layout.width + 1;
    CsvNameSlot *slots = reader->by_name[any_case];
    size_t at = (hash ^ hash >> 32) % size;
    for (; slots[at].count; at = (at + 1) % size) {
        const char *other = reader->layout.columns[slots[at].column].name;
        if (any_case ? equal_in_any_case(other, name) : strcmp(other, name) == 0)
            break;
    }
    return &slots[at];
}

/* How many columns have the name, and one of them. */
static Status look_up(CsvReader *reader, const char *name, bool any_case, CsvNameSlot *found)
{
    const CsvLayout *layout = &reader->layout;
    if (!reader->by_name[any_case]) {
        TRY(ALLOCATE(reader->by_name[any_case], 2 * layout->width + 1));
        for (uint32_t i = 0; i < layout->width && layout->columns[i].name; i++) {
            CsvNameSlot *slot = find_slot(reader, layout->columns[i].name, any_case);
            *slot = (CsvNameSlot){i, slot->count + 1};
        }
    }
    *found = *find_slot(reader, name, any_case);
    return STATUS_OK;
}

static Status refuse_column(const CsvReader *reader, const char *wanted)
{
    const CsvLayout *layout = &reader->layout;
    const size_t count = layout->width - layout->row_labels;
    const CsvColumn *columns = layout->columns + layout->row_labels;
    for (size_t i = 0; i < count && columns[i].name; i++) {
        if (columns[i].name_is_escaped) {
            csv_refuse_encoding(reader);
            error_add_context("found no column \"%s\"", wanted);
            return STATUS_INVALID;
        }
    }
    error_set(STATUS_INVALID, "%s has no column \"%s\"; its columns are 0 to %zu: %s", reader->path,
              wanted, count - 1,
              columns[0].name ? "" : "set header = true if its first row holds names");
    for (size_t i = 0; i < min_u64(count, MOST_NAMES_LISTED) && columns[i].name; i++)
        error_append("%s\"%.40s\"", i ? ", " : "", columns[i].name);
    if (columns[0].name && count > MOST_NAMES_LISTED)
        error_append(", ...");
    return STATUS_INVALID;
}

static Status find_named_column(CsvReader *reader, const char *wanted, size_t *column)
{
    SCOPED_MEMORY char *name = escape_to_utf8(wanted);
    if (!name)
        return FAIL_NO_MEMORY();
    CsvNameSlot named;
    TRY(look_up(reader, name, false, &named));
    if (named.count == 0)
        TRY(look_up(reader, name, true, &named));
    if (named.count > 1)
        return FAIL(STATUS_INVALID,
                    "%s has %" PRIu32 " columns named \"%s\"; pick one by its index", reader->path,
                    named.count, wanted);
    *column = named.column;
    return named.count ? STATUS_OK : refuse_column(reader, wanted);
}

static Status find_column(CsvReader *reader, const char *wanted, size_t *column)
{
    const CsvLayout *layout = &reader->layout;
    const int64_t count = (int64_t)(layout->width - layout->row_labels);
    char *end;
    const int64_t index = strtoll(wanted, &end, 10);
    if (!*wanted || *end || index < -count || index >= count)
        return find_named_column(reader, wanted, column);
    *column = layout->row_labels + (size_t)(index < 0 ? index + count : index);
    CsvNameSlot named;
    TRY(look_up(reader, wanted, false, &named));
    if (index >= 0 && named.count && named.column != *column)
        return FAIL(STATUS_INVALID,
                    "in %s, %s is one column's name and another's index; count from the end "
                    "instead: %" PRId64 " for the name, or %" PRId64 " for the index",
                    reader->path, wanted, (int64_t)named.column - (int64_t)layout->width,
                    index - count);
    return STATUS_OK;
}

Status csv_find_columns(CsvReader *reader, const char *const *wanted, size_t count, bool by_name,
                        CsvColumns *columns)
{
    for (size_t i = 0; i < count; i++) {
        size_t column;
        TRY(by_name ? find_named_column(reader, wanted[i], &column)
                    : find_column(reader, wanted[i], &column));
        TRY(LIST_ADD(*columns, column));
    }
    return STATUS_OK;
}

Status csv_has_own_name(CsvReader *reader, size_t column, bool *has_own_name)
{
    const char *name = reader->layout.columns[column].name;
    CsvNameSlot named = {0};
    if (name && *name)
        TRY(look_up(reader, name, false, &named));
    *has_own_name = named.count == 1;
    return STATUS_OK;
}
