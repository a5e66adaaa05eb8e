#include "io/csv_layout.h"

#include "io/csv_number.h"
#include "io/csv_sample.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

typedef struct {
    const char *path;
    const CsvOptions *options;
    CsvSample sample;
    size_t usual_width, used_width; /* the second is without empty cells at the end */
    int *number_lead; /* for each usual column: its values less its texts, in rows with values */
    size_t first_row; /* of the data */
    const SampleRow *header;
    bool header_is_short; /* R has no cell above the rows' names */
} Survey;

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

static Status weigh_columns(Survey *survey)
{
    survey->usual_width = usual_width(&survey->sample);
    survey->number_lead = calloc(survey->usual_width, sizeof *survey->number_lead);
    if (!survey->number_lead)
        return FAIL_NO_MEMORY();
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
    return STATUS_OK;
}

static bool is_digits(const char *cell)
{
    return *cell && !cell[strspn(cell, DIGITS)];
}

/* Whether the cells from `first` on are 0, 1, 2…, the names that pandas gives by default. */
static bool counts_columns(const SampleRow *row, size_t first)
{
    for (size_t i = first; i < row->cells.count; i++) {
        const char *cell = row->cells.items[i];
        if (!is_digits(cell) || strtoull(cell, NULL, 10) != i - first)
            return false;
    }
    return row->cells.count >= 2;
}

/* Text whose first letter comes before any digit: "x1" and "(µm)", but not "?", "12 kg" or
 * "#DIV/0!". In UTF-8, dashes, currency signs and wide digits start with E2 or EF. */
static bool is_name(const char *cell)
{
    const char *first = cell + strspn(cell, " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~");
    return *first && !strchr(DIGITS "\xE2\xEF", *first) && cell_kind(cell) == CELL_TEXT &&
           !csv_is_error_value(cell);
}

static bool is_text_column(const Survey *survey, size_t column)
{
    return column < survey->usual_width && survey->number_lead[column] < 0;
}

static bool names_a_number_column(const Survey *survey, const SampleRow *row)
{
    for (size_t i = 0; i < row->cells.count; i++) {
        if (!is_text_column(survey, i) && is_name(row->cells.items[i]))
            return true;
    }
    return false;
}

static size_t filled_cells(const SampleRow *row)
{
    size_t count = 0;
    for (size_t i = 0; i < row->cells.count; i++)
        count += *row->cells.items[i] != '\0';
    return count;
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
 * rows have such a label, or "ERR,ERR". */
static bool may_be_spoilt_row(const Survey *survey, const SampleRow *row)
{
    const CsvCells *cells = &row->cells;
    const CsvCells *last = &survey->sample.rows.items[survey->sample.rows.count - 1].cells;
    const char *word = NULL;
    size_t repeats = 0, others = 0;
    for (size_t i = 0; i < cells->count; i++) {
        const char *cell = cells->items[i];
        if (!*cell)
            continue;
        if (is_text_column(survey, i)) {
            if (i < last->count && is_name(cell) == is_name(last->items[i]))
                return true;
        } else if (word && strcmp(cell, word) == 0 && !strchr("([", *cell)) {
            repeats++;
        } else {
            word = cell;
            others++;
        }
    }
    return repeats && others == 1;
}

/* A title, a detail such as "Rows,3", the header or a row of units. */
static bool is_heading(const Survey *survey, const SampleRow *row)
{
    const SampleRow *header = survey->header;
    const bool fits = row->cells.count == survey->usual_width || spans_table(survey, row);
    if (row->numbers)
        return !fits && is_name(row->cells.items[0]) && survey->number_lead[0] > 0 &&
               (!header || survey->sample.separator == CSV_BLANKS);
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
    if (filled == 0 ||
        (survey->header && csv_used_cells(&survey->header->cells) >= survey->used_width))
        return filled == 0;
    return !row->numbers || (is_name(row->cells.items[0]) && filled != survey->usual_width);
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
    const SampleRow *above = survey->first_row > 0 ? first - 1 : NULL;
    if (above && !above->numbers && filled_cells(above) > 1 &&
        above->cells.count == first->cells.count) {
        survey->header = above; /* and later rows have the wrong width */
    } else if (survey->options->header == CSV_YES ? !(above && is_one_name_short(above, first))
                                                  : !table_has_values && first->texts) {
        survey->header = first;
        survey->first_row++;
        if (table_has_values)
            pass_headings(survey);
    }
}

/* Two columns of whole numbers between commas are that, unless something speaks for one column of
 * decimals or thousands: a single name above, a leading zero, or groups of three throughout. */
static Status refuse_doubtful_commas(const Survey *survey)
{
    const CsvSample *sample = &survey->sample;
    if (sample->separator != ',' || !sample->separator_is_guessed || survey->header ||
        survey->options->row_names == CSV_YES)
        return STATUS_OK;
    const SampleRow *example = NULL;
    bool hinted = survey->first_row > 0, all_groups = true;
    for (size_t r = survey->first_row; r < sample->rows.count; r++) {
        const SampleRow *row = &sample->rows.items[r];
        const char *whole = row->cells.items[0] + (*row->cells.items[0] == '-');
        if (row->cells.count > 2 || !is_digits(whole) || strpbrk(row->text.data, " \""))
            return STATUS_OK;
        if (row->cells.count == 1) {
            hinted = true;
            continue;
        }
        const char *fraction = row->cells.items[1];
        if (!is_digits(fraction))
            return STATUS_OK;
        example = example ? example : row;
        hinted |= fraction[0] == '0' && fraction[1];
        all_groups &= strlen(fraction) == 3 && strlen(whole) <= 3;
    }
    if (!example || (!hinted && !all_groups))
        return STATUS_OK;
    return FAIL(
        STATUS_INVALID,
        "%s, line %" PRIu64 ": \"%.40s\" may be two columns or one number; set separator = "
        "\",\" for two columns, decimal = \",\" for a fraction, or separator = \"space\" and "
        "decimal = \".\" for thousands",
        survey->path, example->line, example->text.data);
}

/* R quotes the names of rows and columns, and no numbers. */
static bool is_quoted_as_by_r(const SampleRow *names, const SampleRow *first)
{
    size_t quotes = 0;
    for (const char *at = first->text.data; (at = strchr(at, '"')); at++)
        quotes++;
    return *names->text.data == '"' && *first->text.data == '"' && quotes < 2 * first->cells.count;
}

/* Settles a line just above the data that does not have the data's width. */
static Status settle_row_names(Survey *survey)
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

/* Below the first row: the column's fractions less its whole numbers. */
static int fraction_lead(const Survey *survey, size_t column)
{
    int lead = 0;
    for (size_t r = survey->first_row + 1; r < survey->sample.rows.count; r++) {
        const CsvCells *cells = &survey->sample.rows.items[r].cells;
        CellValue value;
        cell_value(column < cells->count ? cells->items[column] : "", 0, &value);
        if (isfinite(value.real))
            lead += value.is_integer ? -1 : 1;
    }
    return lead;
}

static int compare_cells(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static Status check_distinct(const CsvCells *cells, size_t count, bool *distinct)
{
    char **sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return FAIL_NO_MEMORY();
    memcpy((void *)sorted, (void *)cells->items, count * sizeof *sorted);
    qsort((void *)sorted, count, sizeof *sorted, compare_cells);
    *distinct = true;
    for (size_t i = 1; i < count; i++)
        *distinct &= strcmp(sorted[i - 1], sorted[i]) != 0;
    free((void *)sorted);
    return STATUS_OK;
}

/* Whether the first row of data stands out from the rest, as a header of numbers does: it has an
 * empty corner, counts the columns, or is whole numbers above mostly fractions. */
static bool stands_out(const Survey *survey, const SampleRow *first, size_t used)
{
    const char *corner = first->cells.items[0], *below = first[1].cells.items[0];
    if (filled_cells(first) + !*corner < used)
        return false;
    if ((used > 1 && !*corner && *below) || (first->bools && !first->numbers && !first[1].bools) ||
        (used > 2 && counts_columns(first, 0) && strtoull(below, NULL, 10) != used))
        return true;
    const bool counts = counts_columns(first, 0);
    int64_t lead = 0;
    for (size_t i = 0; i < used; i++) {
        CellValue value;
        cell_value(first->cells.items[i], 0, &value);
        if (!value.is_integer && value.kind != CELL_TEXT)
            return false;
        const int own_lead = value.is_integer ? fraction_lead(survey, i) : 0;
        lead += counts && own_lead < 0 ? 0 : own_lead;
    }
    return lead > 0;
}

static Status refuse_doubtful_header(const Survey *survey)
{
    const CsvSample *sample = &survey->sample;
    const SampleRow *first = &sample->rows.items[survey->first_row];
    const size_t used = csv_used_cells(&first->cells);
    if (survey->header || survey->options->header != CSV_AUTO || used == 0 ||
        survey->first_row + 1 == sample->rows.count || sample->comment.cells.count == used ||
        !stands_out(survey, first, used))
        return STATUS_OK;
    bool distinct;
    TRY(check_distinct(&first->cells, used, &distinct));
    if (!distinct)
        return STATUS_OK;
    char past_titles[48] = "";
    if (survey->first_row > 0)
        snprintf(past_titles, sizeof past_titles, " with skip_rows = %" PRIu64,
                 first[-1].last_line);
    return FAIL(STATUS_INVALID,
                "%s, line %" PRIu64 ": \"%.40s\" may be data or the columns' names; set header = "
                "true or header = false%s",
                survey->path, first->line, first->text.data, past_titles);
}

/* A last column with no name and no values is only a trailing separator. */
static size_t table_width(const Survey *survey)
{
    const CsvSample *sample = &survey->sample;
    const SampleRow *first =
        survey->header ? survey->header : &sample->rows.items[survey->first_row];
    size_t used = csv_used_cells(&first->cells) + survey->header_is_short;
    for (size_t r = survey->first_row; r < sample->rows.count; r++)
        used = max_u64(used, csv_used_cells(&sample->rows.items[r].cells));
    return max_u64(min_u64(used, first->cells.count + survey->header_is_short), 1);
}

static Status describe_column(const Survey *survey, const SampleRow *names, size_t index,
                              CsvColumn *column)
{
    size_t numbers = 0, texts = 0;
    for (size_t r = survey->first_row; r < survey->sample.rows.count; r++) {
        const CsvCells *cells = &survey->sample.rows.items[r].cells;
        const CellKind kind = index < cells->count ? cell_kind(cells->items[index]) : CELL_MISSING;
        numbers += kind == CELL_REAL || kind == CELL_COMPLEX;
        texts += kind == CELL_TEXT || kind == CELL_BOOL;
        column->has_complex |= kind == CELL_COMPLEX;
    }
    column->is_text = texts > numbers;
    if (!names)
        return STATUS_OK;
    const size_t unnamed = survey->header_is_short;
    column->name = strdup(index < unnamed ? "" : names->cells.items[index - unnamed]);
    return column->name ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status refuse_no_rows(const Survey *survey)
{
    return FAIL(STATUS_INVALID, "%s has no rows of data; %s", survey->path,
                survey->options->skip_rows ? "lower skip_rows"
                : survey->sample.has_comments
                    ? "set comments = false if its rows start with #, or save it again"
                    : "export or save it again");
}

static Status survey_table(Survey *survey, CsvLayout *layout)
{
    const CsvSample *sample = &survey->sample;
    if (sample->rows.count > 0) {
        TRY(weigh_columns(survey));
        find_header(survey);
    }
    if (survey->first_row >= sample->rows.count)
        return refuse_no_rows(survey);
    TRY(refuse_doubtful_commas(survey));
    if (survey->first_row > 0)
        TRY(settle_row_names(survey));
    TRY(refuse_doubtful_header(survey));

    const size_t width = table_width(survey);
    layout->columns = calloc(width, sizeof *layout->columns);
    if (!layout->columns)
        return FAIL_NO_MEMORY();
    layout->width = width;
    layout->separator = sample->separator;
    const SampleRow *first = &sample->rows.items[survey->first_row], *names = survey->header;
    layout->heading_lines = survey->first_row > 0 ? first[-1].last_line : sample->skipped_lines;
    layout->first_line = first->line;
    layout->header_line = names ? names->line : 0;
    if (!names && sample->comment.cells.count == width) /* savetxt's header */
        names = &sample->comment;
    for (size_t i = 0; i < width; i++)
        TRY(describe_column(survey, names, i, &layout->columns[i]));
    const char *corner = survey->header ? layout->columns[0].name : NULL;
    const bool is_unnamed = corner && (!*corner || strcmp(corner, "Unnamed: 0") == 0);
    const CsvChoice row_names = survey->options->row_names;
    layout->row_labels = width > 1 && (row_names ? row_names == CSV_YES : is_unnamed);
    return STATUS_OK;
}

Status csv_layout_detect(const ByteSource *source, const CsvOptions *options, CsvLayout *layout)
{
    *layout = (CsvLayout){0};
    Survey survey = {.path = source->name, .options = options};
    Status status = csv_sample_read(source, options, &survey.sample);
    if (status == STATUS_OK)
        status = survey_table(&survey, layout);
    csv_sample_free(&survey.sample);
    free(survey.number_lead);
    return status;
}

void csv_layout_free(CsvLayout *layout)
{
    for (size_t i = 0; i < layout->width; i++)
        free(layout->columns[i].name);
    free(layout->columns);
    *layout = (CsvLayout){0};
}
