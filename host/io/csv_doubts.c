/* Tables whose first rows can be read in two ways. */
#include "io/csv_survey.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Two columns of whole numbers between commas are that, unless something speaks for one column of
 * decimals or thousands: a single name above, a leading zero, or groups of three throughout. */
Status csv_refuse_doubtful_commas(const Survey *survey)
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

Status csv_refuse_doubtful_header(const Survey *survey)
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
