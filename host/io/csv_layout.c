#include "io/csv_layout.h"

#include "io/csv_survey.h"

#include <inttypes.h>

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
    TRY(csv_refuse_doubtful_commas(survey));
    if (survey->first_row > 0)
        TRY(csv_settle_row_names(survey));
    TRY(csv_refuse_doubtful_header(survey));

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
    if (status == STATUS_OK && source->notice)
        status = announce_skipped(&survey, layout->width, source->notice);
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
