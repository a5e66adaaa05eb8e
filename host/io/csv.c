#include "io/csv.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES_LISTED = 30 };

Status csv_open(const ByteSource *source, const CsvOptions *options, CsvReader *reader)
{
    *reader = (CsvReader){.path = source->name, .lines = csv_lines(source)};
    if (options->decimal && strcmp(options->decimal, ".") != 0 &&
        strcmp(options->decimal, ",") != 0)
        return FAIL(STATUS_INVALID, "%s cannot have decimal = \"%s\"; use \".\" or \",\"",
                    reader->path, options->decimal);
    reader->decimal = options->decimal ? *options->decimal : '\0';
    TRY(csv_layout_detect(source, options, &reader->layout));
    for (CsvLine line; reader->lines.lines_read + 1 < reader->layout.first_line;) {
        TRY(csv_lines_next(&reader->lines, false, &line));
        if (!line.text)
            break;
    }
    return STATUS_OK;
}

void csv_close(CsvReader *reader)
{
    csv_layout_free(&reader->layout);
    csv_lines_close(&reader->lines);
    free(reader->cells.items);
    *reader = (CsvReader){0};
}

static Status refuse_column(const CsvReader *reader, const char *wanted)
{
    const CsvLayout *layout = &reader->layout;
    const size_t count = layout->width - layout->row_labels;
    const CsvColumn *columns = layout->columns + layout->row_labels;
    Text names = {0};
    for (size_t i = 0; i < min_u64(count, MOST_NAMES_LISTED) && columns[i].name; i++)
        text_printf(&names, "%s\"%.40s\"", i ? ", " : "", columns[i].name);
    if (!columns[0].name)
        text_append(&names, "set header = true if its first row holds names");
    else if (count > MOST_NAMES_LISTED)
        text_append(&names, ", ...");
    error_set(STATUS_INVALID, "%s has no column \"%s\"; its columns are 0 to %zu: %s", reader->path,
              wanted, count - 1, text_string(&names));
    text_free(&names);
    return STATUS_INVALID;
}

static size_t count_named(const CsvLayout *layout, const char *wanted, bool exactly, size_t *column)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->width && layout->columns[i].name; i++) {
        const char *name = layout->columns[i].name;
        if (exactly ? strcmp(name, wanted) == 0 : equal_in_any_case(name, wanted)) {
            *column = i;
            count++;
        }
    }
    return count;
}

Status csv_find_named_column(const CsvReader *reader, const char *wanted, size_t *column)
{
    const CsvLayout *layout = &reader->layout;
    size_t matches = count_named(layout, wanted, true, column);
    if (matches == 0)
        matches = count_named(layout, wanted, false, column);
    if (matches > 1)
        return FAIL(STATUS_INVALID, "%s has %zu columns named \"%s\"; pick one by its index",
                    reader->path, matches, wanted);
    return matches ? STATUS_OK : refuse_column(reader, wanted);
}

Status csv_find_column(const CsvReader *reader, const char *wanted, size_t *column)
{
    const CsvLayout *layout = &reader->layout;
    const int64_t count = (int64_t)(layout->width - layout->row_labels);
    char *end;
    const int64_t index = strtoll(wanted, &end, 10);
    const size_t matches = count_named(layout, wanted, true, column);
    if (*wanted && !*end && index >= -count && index < count) {
        const size_t indexed = layout->row_labels + (size_t)(index < 0 ? index + count : index);
        if (matches && *column != indexed && index >= 0)
            return FAIL(STATUS_INVALID,
                        "in %s, %s is one column's name and another's index; count from the end "
                        "instead: %" PRId64 " for the name, or %" PRId64 " for the index",
                        reader->path, wanted, (int64_t)*column - (int64_t)layout->width,
                        index - count);
        *column = indexed;
        return STATUS_OK;
    }
    return csv_find_named_column(reader, wanted, column);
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
    if (reader->layout.separator == ';')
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

static Status refuse_ragged_row(const CsvReader *reader)
{
    const CsvLayout *layout = &reader->layout;
    const bool is_short = reader->cells.count < layout->width;
    const size_t count = is_short ? reader->cells.count : csv_used_cells(&reader->cells);
    return FAIL(STATUS_INVALID,
                "%s, line %" PRIu64 ": %zu cell%s, but line %" PRIu64
                " has %zu; give every row the "
                "same number, or set separator, or skip_rows to pass lines above the table",
                reader->path, reader->line, count, count == 1 ? "" : "s",
                layout->header_line ? layout->header_line : layout->first_line, layout->width);
}

Status csv_next_row(CsvReader *reader)
{
    CsvCells *cells = &reader->cells;
    CsvLine line;
    for (cells->count = 0; cells->count == 0;) {
        TRY(csv_lines_next(&reader->lines, true, &line));
        if (!line.text)
            return check_whole_table(reader);
        TRY(csv_split(line.text, reader->layout.separator, cells));
    }
    reader->line = line.number;
    reader->rows++;
    if (cells->count < reader->layout.width || csv_used_cells(cells) > reader->layout.width)
        return refuse_ragged_row(reader);
    if (is_total_label(cells->items[0])) {
        reader->total_rows++;
        reader->last_total_line = reader->line;
    }
    return STATUS_OK;
}

Status csv_refuse_cell(const CsvReader *reader, size_t column, const char *complaint)
{
    const char *name = reader->layout.columns[column].name;
    Text place = {0}, cell = {0};
    if (name && *name)
        text_printf(&place, "\"%.60s\"", name);
    else
        text_printf(&place, "%zu", column - min_u64(column, reader->layout.row_labels));
    text_append_as_utf8(&cell, reader->cells.items[column]);
    error_set(STATUS_INVALID, "%s, line %" PRIu64 ", column %s: \"%.60s\" %s", reader->path,
              reader->line, text_string(&place), text_string(&cell), complaint);
    text_free(&place);
    text_free(&cell);
    return STATUS_INVALID;
}

static Status refuse_text(const CsvReader *reader, size_t column)
{
    const char *complaint = "is not a number; correct it, or leave the cell empty for NaN";
    const char *cell = reader->cells.items[column];
    if (cell_is_number(cell_kind(cell)))
        complaint = "does not fit the decimal setting; correct one or the other";
    else if (strspn(cell, "+-0123456789.,") > CSV_MAX_NUMBER)
        complaint = "is over the limit of 1100 characters for a number; write fewer digits";
    else if (reader->layout.columns[column].is_text)
        complaint = "is text, like the rest of its column; pick the columns of numbers in a job "
                    "file, with columns = [\"NAME\", ...] or by index from 0";
    else if (reader->rows == 1 && !reader->layout.header_line)
        complaint = "is not a number; correct it, or set header = true if this line holds names, "
                    "or skip_rows to pass it";
    return csv_refuse_cell(reader, column, complaint);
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
    return value->decimal && !reader->decimal ? note_mark(reader, cell, value) : STATUS_OK;
}
