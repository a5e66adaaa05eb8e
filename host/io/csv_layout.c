/* Finds where a table's data begins and what its columns are, or refuses first rows that can be
 * read in two ways. */
#include "io/csv_survey.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Two columns of whole numbers between
 * commas are that, unless something speaks for one column of decimals or thousands: a single name
 * above, a leading zero, or groups of three throughout. */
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

/* Of a column's finite numbers below the first row. */
typedef struct {
    int fraction_lead; /* its fractions less its whole numbers */
    double low, high;
} Below;

static Below look_below(const Survey *survey, size_t column)
{
    Below below = {0, INFINITY, -INFINITY};
    for (size_t r = survey->first_row + 1; r < survey->sample.rows.count; r++) {
        const CsvCells *cells = &survey->sample.rows.items[r].cells;
        CellValue value;
        cell_value(column < cells->count ? cells->items[column] : "", 0, &value);
        if (isfinite(value.real))
            below = (Below){below.fraction_lead + (value.is_integer ? -1 : 1),
                            fmin(below.low, value.real), fmax(below.high, value.real)};
    }
    return below;
}

static Status check_distinct(const CsvCells *cells, size_t count, bool *distinct)
{
    SCOPED_MEMORY char **sorted = NULL;
    TRY(ALLOCATE(sorted, count));
    memcpy((void *)sorted, (void *)cells->items, count * sizeof *sorted);
    qsort((void *)sorted, count, sizeof *sorted, ascending_string);
    *distinct = true;
    for (size_t i = 1; i < count; i++)
        *distinct &= strcmp(sorted[i - 1], sorted[i]) != 0;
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
        const Below rest = value.is_integer ? look_below(survey, i) : (Below){0};
        /* A lone 12 above 12.5 and 11.9 is one of them, but 0 is the name that pandas gives. */
        const double span = rest.high - rest.low;
        if (used == 1 && value.real != 0 && value.real >= rest.low - span &&
            value.real <= rest.high + span)
            return false;
        lead += counts && rest.fraction_lead < 0 ? 0 : rest.fraction_lead;
    }
    return lead > 0;
}

/* "ERR,ERR" names no column apart. */
static bool repeats_one_word(const SampleRow *row)
{
    const size_t used = csv_used_cells(&row->cells);
    for (size_t i = 1; i < used; i++) {
        if (strcmp(row->cells.items[i], row->cells.items[0]) != 0)
            return false;
    }
    return used > 1 && !is_symbol(row->cells.items[0]);
}

static Status refuse_doubtful_header(const Survey *survey)
{
    const CsvSample *sample = &survey->sample;
    const SampleRow *first = &sample->rows.items[survey->first_row];
    const size_t used = csv_used_cells(&first->cells);
    if (survey->options->header != CSV_AUTO)
        return STATUS_OK;
    if (survey->header && survey->first_row == 1 && repeats_one_word(survey->header))
        return FAIL(STATUS_INVALID,
                    "%s, line %" PRIu64 ": \"%.40s\" may be spoilt data or the columns' names; "
                    "correct it, or set header = true",
                    survey->path, survey->header->line, survey->header->text.data);
    if (survey->header || used == 0 || survey->first_row + 1 == sample->rows.count ||
        sample->comment.cells.count == used || !stands_out(survey, first, used))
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
    const size_t usual = survey->usual_width;
    if (!survey->header && first->cells.count > usual && *first->cells.items[usual] == '#' &&
        survey->options->comments != CSV_NO)
        return usual; /* the rest is a comment */
    size_t used = csv_used_cells(&first->cells) + survey->header_is_short;
    for (size_t r = survey->first_row; r < sample->rows.count; r++)
        used = max_u64(used, csv_used_cells(&sample->rows.items[r].cells));
    return max_u64(min_u64(used, first->cells.count + survey->header_is_short), 1);
}

static Status describe_column(const Survey *survey, const SampleRow *names, size_t index,
                              CsvColumn *column)
{
    size_t numbers = 0, texts = 0;
    bool has_integer = false, has_last_zero = false;
    for (size_t r = survey->first_row; r < survey->sample.rows.count; r++) {
        const CsvCells *cells = &survey->sample.rows.items[r].cells;
        const char *cell = index < cells->count ? cells->items[index] : "";
        CellValue value;
        cell_value(cell, 0, &value);
        numbers += value.kind == CELL_REAL || value.kind == CELL_COMPLEX;
        texts += value.kind == CELL_TEXT || value.kind == CELL_BOOL;
        column->has_complex |= value.kind == CELL_COMPLEX;
        has_integer |= value.is_integer;
        has_last_zero |= value.may_be_group && *cell && cell[strlen(cell) - 1] == '0';
    }
    column->is_text = texts > numbers;
    column->has_only_numbers = numbers && !texts;
    column->hints_at_thousands = has_integer && has_last_zero;
    if (!names)
        return STATUS_OK;
    const size_t unnamed = survey->header_is_short;
    const char *name = index < unnamed ? "" : names->cells.items[index - unnamed];
    column->name_is_escaped = !is_utf8(name);
    column->name = escape_to_utf8(name);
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

/* Tells of the sample's rows from `first` up to `end`. */
static void announce(const Survey *survey, const SampleRow *first, const SampleRow *end,
                     const char *as, Text *notice)
{
    if (first >= end)
        return;
    const bool several = end - first > 1;
    text_printf(notice, "%s%s: skipped line%s %" PRIu64, notice->length ? "; " : "", survey->path,
                several ? "s" : "", first->line);
    if (several)
        text_printf(notice, " to %" PRIu64, end[-1].last_line);
    text_printf(notice, " as %s (\"%.40s\"%s)", as, first->text.data, several ? ", ..." : "");
}

/* All cells that are neither names nor data are told of, unless a setting has dealt with them. */
static Status announce_skipped(const Survey *survey, size_t width, Text *notice)
{
    const SampleRow *rows = survey->sample.rows.items, *data = rows + survey->first_row;
    announce(survey, rows, survey->header ? survey->header : data, "a title", notice);
    if (survey->header && survey->options->units != CSV_YES)
        announce(survey, survey->header + 1, data, "units", notice);
    if (!survey->header && data->cells.count > width && !*data->cells.items[width])
        text_printf(notice, "%s%s: skipped the empty cells after column %zu",
                    notice->length ? "; " : "", survey->path, width - 1);
    return text_status(notice);
}

static Status survey_table(Survey *survey, CsvLayout *layout)
{
    const CsvSample *sample = &survey->sample;
    if (sample->rows.count > 0)
        TRY(csv_pass_headings(survey));
    if (survey->first_row >= sample->rows.count)
        return refuse_no_rows(survey);
    TRY(refuse_doubtful_commas(survey));
    if (survey->first_row > 0)
        TRY(csv_settle_row_names(survey));
    TRY(refuse_doubtful_header(survey));

    const size_t width = table_width(survey);
    TRY(ALLOCATE(layout->columns, width));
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
    SCOPED(csv_survey_free) Survey survey = {.path = source->name, .options = options};
    TRY(csv_sample_read(source, options, &survey.sample));
    TRY(survey_table(&survey, layout));
    return source->notice ? announce_skipped(&survey, layout->width, source->notice) : STATUS_OK;
}
