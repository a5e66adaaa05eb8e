/* Tells a table's titles, header and units from its data. A row that could be either counts as
 * data, so that the reader refuses its words rather than drop it. */
#include "io/csv_survey.h"

#include <inttypes.h>
#include <utf8proc.h>

static bool has_values(const SampleRow *row)
{
    return row->numbers || row->bools;
}

/* The commonest number of cells in rows with values; the later on a tie. */
static size_t usual_width(const CsvSample *sample)
{
    const SampleRow *rows = sample->rows.items;
    size_t width = rows[sample->rows.count - 1].cells.count, most = 1;
    for (size_t r = 0; r < sample->rows.count; r++) {
        size_t alike = 0;
        for (size_t other = 0; other <= r; other++)
            alike += has_values(&rows[other]) && rows[other].cells.count == rows[r].cells.count;
        if (has_values(&rows[r]) && alike >= most) {
            most = alike;
            width = rows[r].cells.count;
        }
    }
    return width;
}

typedef enum { NO_LETTER, LETTER_AFTER_DIGIT, NAME } Wording;

/* A name has a letter before any digit, as "x1" and "(µm)" have, or is a sign such as "%" or "€".
 * A byte that is not UTF-8 is classed as the character of its number. */
static Wording wording(const char *cell)
{
    if (cell_kind(cell) != CELL_TEXT || csv_is_error_value(cell))
        return NO_LETTER;
    bool has_digit = false, has_sign = false;
    for (const utf8proc_uint8_t *at = (const utf8proc_uint8_t *)cell; *at; at++) {
        utf8proc_int32_t code = *at;
        if (utf8_length((const char *)at))
            at += utf8proc_iterate(at, -1, &code) - 1;
        const char *category = utf8proc_category_string(code);
        if (*category == 'L' || !strcmp(category, "So")) /* such as ° */
            return has_digit ? LETTER_AFTER_DIGIT : NAME;
        has_digit |= *category == 'N';
        has_sign |= code == '%' || !strcmp(category, "Sc");
    }
    return has_sign && !has_digit ? NAME : NO_LETTER;
}

static bool is_name(const char *cell)
{
    return wording(cell) == NAME;
}

static bool is_text_column(const Survey *survey, size_t column)
{
    return column < survey->usual_width && survey->number_lead[column] < 0;
}

/* A header may also be all such as "400nm", but one "12 kg" is a spoilt number. */
static bool names_a_number_column(const Survey *survey, const SampleRow *row)
{
    size_t lettered = 0;
    for (size_t i = 0; i < row->cells.count; i++) {
        const Wording own = is_text_column(survey, i) ? NO_LETTER : wording(row->cells.items[i]);
        if (own == NAME)
            return true;
        lettered += own == LETTER_AFTER_DIGIT;
    }
    return !survey->header && lettered > 1 && lettered == filled_cells(row);
}

/* Whether the row has a cell for each column, trailing separators aside. A title that a spreadsheet
 * has padded with separators does not. */
static bool spans_table(const Survey *survey, const SampleRow *row)
{
    const size_t used = csv_used_cells(&row->cells);
    return (used >= survey->used_width && used <= survey->usual_width) ||
           (used > 1 && row->cells.count == survey->usual_width);
}

/* Whether words under the header could be a row whose numbers are spoilt: "cat,unknown" where other
 * rows have such a label, "about 5,NA", or bare words, longer than "mV", that are alike or in
 * capitals. */
static bool may_be_spoilt_row(const Survey *survey, const SampleRow *row)
{
    const CsvCells *cells = &row->cells;
    const CsvCells *last = &survey->sample.rows.items[survey->sample.rows.count - 1].cells;
    const char *word = NULL;
    size_t words = 0, markers = 0;
    for (size_t i = 0; i < cells->count; i++) {
        const char *cell = cells->items[i], *blank = strrchr(cell, ' ');
        if (!*cell || strchr("([", *cell))
            continue;
        if (is_text_column(survey, i)) {
            if (i < last->count && is_name(cell) == is_name(last->items[i]))
                return true;
            continue;
        }
        if (cell_kind(blank ? blank + 1 : cell) != CELL_TEXT)
            return true;
        word = word ? word : cell;
        words++;
        markers += !is_symbol(cell) &&
                   (strcmp(cell, word) == 0 || !cell[strspn(cell, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")]);
    }
    if (survey->usual_width > 1)
        return words > 1 && markers == words;
    /* Above one column, a title differs from a header by its several words, or the gap below. */
    const SampleRow *header = survey->header;
    return markers && row->line == header->last_line + 1 && !strchr(header->cells.items[0], ' ');
}

/* A title, a detail such as "Rows,3", the header or a row of units. */
static bool is_heading(const Survey *survey, const SampleRow *row)
{
    const SampleRow *header = survey->header;
    const bool fits = row->cells.count == survey->usual_width || spans_table(survey, row);
    if (row->numbers)
        return !fits && !header && is_name(row->cells.items[0]) && survey->number_lead[0] > 0;
    if (header && survey->options->units != CSV_AUTO)
        return row->texts && survey->options->units == CSV_YES;
    if (!fits)
        return row->texts && !(header && is_text_column(survey, 0));
    if (!header && survey->options->header == CSV_YES)
        return row->texts;
    return names_a_number_column(survey, row) &&
           (!header || filled_cells(row) > filled_cells(header) || !may_be_spoilt_row(survey, row));
}

/* Whether the row is a heading after all, if one follows it. */
static bool may_be_heading(const Survey *survey, const SampleRow *row)
{
    const size_t filled = filled_cells(row);
    if (survey->usual_width == 1 && !survey->options->units)
        return !has_values(row);
    if (filled == 0 ||
        (survey->header && csv_used_cells(&survey->header->cells) >= survey->used_width))
        return filled == 0;
    return filled != survey->usual_width && (!row->numbers || is_name(row->cells.items[0]));
}

/* Of a row of group names, one of names and one of units, the names are the first fullest row. A
 * title can pass for that only above one column or blank-separated ones, and there the last wins.
 */
static void offer_header(Survey *survey, const SampleRow *row)
{
    const bool last_wins = survey->usual_width == 1 || survey->sample.separator == CSV_BLANKS;
    const bool ties_win = last_wins && survey->options->units != CSV_YES;
    if (!row->numbers && spans_table(survey, row) &&
        (!survey->header || filled_cells(row) + ties_win > filled_cells(survey->header)))
        survey->header = row;
}

static void pass_headings(Survey *survey)
{
    for (size_t r = survey->first_row; r < survey->sample.rows.count; r++) {
        const SampleRow *row = &survey->sample.rows.items[r];
        if (!survey->header && !*row->cells.items[0] && counts_columns(row, 1)) {
            survey->header = row;
            survey->first_row = r + 1;
        } else if (is_heading(survey, row)) {
            offer_header(survey, row);
            survey->first_row = r + 1;
        } else if (!may_be_heading(survey, row)) {
            return;
        }
    }
}

/* Whether `first` may start with a row's name, for which R writes no cell in the header. */
static bool is_one_name_short(const SampleRow *above, const SampleRow *first)
{
    const size_t names = above->cells.count;
    const char *label = first->cells.items[0];
    return names + 1 == first->cells.count && filled_cells(above) == names &&
           (*first->text.data == '"' || is_name(label) ||
            (names > 1 ? is_digits(label) : strcmp(label, "1") == 0));
}

static void find_header(Survey *survey)
{
    const CsvSample *sample = &survey->sample;
    const bool table_has_values = survey->used_width > 0;
    if (survey->options->header == CSV_NO)
        return;
    if (table_has_values)
        pass_headings(survey);
    if (survey->header || survey->first_row == sample->rows.count)
        return;
    const SampleRow *first = &sample->rows.items[survey->first_row];
    const bool has_above = survey->first_row > 0;
    const SampleRow *above = first - has_above;
    if (has_above && !above->numbers && filled_cells(above) > 1 &&
        above->cells.count == first->cells.count) {
        survey->header = above; /* and later rows have the wrong width */
    } else if (survey->options->header == CSV_YES ? !(has_above && is_one_name_short(above, first))
                                                  : !table_has_values && first->texts) {
        survey->header = first;
        survey->first_row++;
        if (table_has_values)
            pass_headings(survey);
    }
}

Status csv_pass_headings(Survey *survey)
{
    survey->usual_width = usual_width(&survey->sample);
    TRY(ALLOCATE(survey->number_lead, survey->usual_width));
    for (size_t r = 0; r < survey->sample.rows.count; r++) {
        const SampleRow *row = &survey->sample.rows.items[r];
        if (!has_values(row) || row->cells.count != survey->usual_width)
            continue;
        survey->used_width = max_u64(survey->used_width, csv_used_cells(&row->cells));
        for (size_t i = 0; i < row->cells.count; i++) {
            const CellKind kind = cell_kind(row->cells.items[i]);
            survey->number_lead[i] += cell_is_number(kind) - (kind == CELL_TEXT);
        }
    }
    find_header(survey);
    return STATUS_OK;
}

/* R quotes the names of rows and columns, and no numbers. */
static bool is_quoted_as_by_r(const SampleRow *names, const SampleRow *first)
{
    size_t quotes = 0;
    for (const char *at = first->text.data; (at = strchr(at, '"')); at++)
        quotes++;
    return *names->text.data == '"' && *first->text.data == '"' && quotes < 2 * first->cells.count;
}

Status csv_settle_row_names(Survey *survey)
{
    const SampleRow *first = &survey->sample.rows.items[survey->first_row], *above = first - 1;
    const CsvChoice row_names = survey->options->row_names;
    const bool is_header = above == survey->header;
    if (is_header ? spans_table(survey, above) : above->numbers > 0)
        return STATUS_OK;
    const bool is_short = is_one_name_short(above, first) && row_names != CSV_NO;
    if (row_names == CSV_YES ? above->cells.count + 1 == first->cells.count
                             : is_short && is_quoted_as_by_r(above, first)) {
        survey->header = above;
        survey->header_is_short = true;
        return STATUS_OK;
    }
    const bool is_title = survey->sample.separator == CSV_BLANKS || filled_cells(above) == 1;
    if (is_header ? !is_short : survey->header || (is_title && !is_short))
        return STATUS_OK;
    const size_t names = csv_used_cells(&above->cells);
    return FAIL(STATUS_INVALID,
                "%s, line %" PRIu64 ": %zu cells, but line %" PRIu64 " has %zu name%s; correct the "
                "names or the separator, %sor set skip_rows = %" PRIu64 " if that is a title",
                survey->path, first->line, first->cells.count, above->line, names,
                names == 1 ? "" : "s",
                is_short ? "set row_names = true if each row starts with its name, " : "",
                above->last_line);
}
