#include "io/csv_survey.h"

#include <stdlib.h>
#include <string.h>

/* Sampling ends at MOST_ROWS, or sooner in a wide table. */
enum { MOST_ROWS = 100, FEWEST_ROWS = 4, ENOUGH_BYTES = 128 * 1024 };

static Status parse_separator(const char *path, const char *text, char *separator)
{
    if (equal_in_any_case(text, "tab") || strcmp(text, "\\t") == 0)
        *separator = '\t';
    else if (equal_in_any_case(text, "space"))
        *separator = CSV_BLANKS;
    else if (strlen(text) == 1 && strchr(",;|:\t ~^&!@/", text[0]))
        *separator = text[0];
    else
        return FAIL(STATUS_INVALID,
                    "%s cannot have the separator \"%s\"; use \"tab\", \"space\" or one of "
                    ", ; | : ~ ^ & ! @ /",
                    path, text);
    return STATUS_OK;
}

/* The separator that Excel's line "sep=;" names, or 0. */
static char named_separator(const char *line)
{
    line += *line == '"';
    const bool named = strncmp(line, "sep=", 4) == 0 || strncmp(line, "SEP=", 4) == 0;
    return named && line[4] && !line[5 + strspn(line + 5, "\",;\t ")] ? line[4] : '\0';
}

static Status read_rows(CsvLines *lines, uint64_t skip_rows, CsvSample *sample)
{
    sample->skipped_lines = skip_rows;
    for (size_t bytes = 0; sample->rows.count < (bytes < ENOUGH_BYTES ? MOST_ROWS : FEWEST_ROWS);) {
        CsvLine line;
        TRY(csv_lines_next(lines, lines->lines_read >= skip_rows, &line));
        if (!line.text)
            break;
        const bool at_top = sample->rows.count == 0;
        if (line.number <= skip_rows || !line.text[strspn(line.text, " \t,;")])
            continue;
        if (at_top && named_separator(line.text)) {
            sample->skipped_lines = line.number;
            if (!sample->separator)
                sample->separator = named_separator(line.text);
        } else if (!csv_is_comment(line.text, sample->comments)) {
            const SampleRow row = {.line = line.number, .last_line = lines->lines_read};
            TRY(LIST_ADD(sample->rows, row));
            text_append(&sample->rows.items[sample->rows.count - 1].text, line.text);
            bytes += strlen(line.text);
        } else {
            sample->has_comments = true;
            if (!at_top)
                continue;
            text_clear(&sample->comment.text);
            text_append(&sample->comment.text, line.text + strspn(line.text, "# \t"));
        }
    }
    return STATUS_OK;
}

static Status split_row(const CsvSample *sample, SampleRow *row, char separator)
{
    text_clear(&row->pieces);
    text_append(&row->pieces, text_string(&row->text));
    TRY(text_status(&row->text));
    TRY(text_status(&row->pieces));
    TRY(csv_split(row->pieces.data, separator, sample->comments, &row->cells));
    row->numbers = row->bools = row->texts = 0;
    for (size_t i = 0; i < row->cells.count; i++) {
        const CellKind kind = cell_kind(row->cells.items[i]);
        row->numbers += kind > CELL_BOOL;
        row->bools += kind == CELL_BOOL;
        row->texts += kind == CELL_TEXT;
    }
    return STATUS_OK;
}

/* How well a separator does, over the rows that it cuts up. */
typedef struct {
    size_t number_bytes; /* in cells that are numbers */
    size_t texts;        /* cells of text in rows that also have numbers */
    size_t cuts;
} Fit;

static Status measure_fit(CsvSample *sample, char separator, Fit *fit)
{
    *fit = (Fit){0};
    for (size_t r = 0; r < sample->rows.count; r++) {
        SampleRow *row = &sample->rows.items[r];
        if (separator != CSV_BLANKS && !strchr(text_string(&row->text), separator))
            continue;
        TRY(split_row(sample, row, separator));
        if (row->cells.count < 2)
            continue;
        fit->cuts += row->cells.count - 1;
        fit->texts += row->numbers ? row->texts : 0;
        for (size_t i = 0; i < row->cells.count; i++) {
            if (!row->texts || cell_is_number(cell_kind(row->cells.items[i])))
                fit->number_bytes += strlen(row->cells.items[i]);
        }
    }
    return STATUS_OK;
}

/* The separator that makes the most of the text into numbers: "1,5;2,5" is cut at the semicolon.
 * Blanks also cut up labels ("Room 101,3"), so they must leave less text to win. */
static Status guess_separator(CsvSample *sample)
{
    Fit best = {0}, fit;
    sample->separator = ',';
    sample->separator_is_guessed = true;
    for (const char *candidate = "\t;|,"; *candidate; candidate++) {
        TRY(measure_fit(sample, *candidate, &fit));
        const bool both_find_none = !fit.number_bytes && !best.number_bytes;
        if (both_find_none ? fit.cuts > best.cuts : fit.number_bytes > best.number_bytes) {
            best = fit;
            sample->separator = *candidate;
        }
    }
    TRY(measure_fit(sample, CSV_BLANKS, &fit));
    const size_t other_bytes = best.number_bytes;
    const bool other_cuts_few_rows = 2 * best.cuts < sample->rows.count;
    if (fit.number_bytes > other_bytes &&
        (!other_bytes || other_cuts_few_rows || fit.texts < best.texts || !fit.texts))
        sample->separator = CSV_BLANKS;
    return STATUS_OK;
}

static void free_row(SampleRow *row)
{
    text_free(&row->text);
    text_free(&row->pieces);
    free(row->cells.items);
    *row = (SampleRow){0};
}

Status csv_sample_read(const ByteSource *source, const CsvOptions *options, CsvSample *sample)
{
    *sample = (CsvSample){.comments = options->comments};
    if (options->separator)
        TRY(parse_separator(source->name, options->separator, &sample->separator));
    SCOPED(csv_lines_close) CsvLines lines = csv_lines(source, options->encoding);
    TRY(read_rows(&lines, options->skip_rows, sample));

    if (!sample->separator)
        TRY(guess_separator(sample));
    /* Where commas are decimal marks, they are not separators. */
    const bool decimal_comma = options->decimal && *options->decimal == ',';
    if (sample->separator_is_guessed && sample->separator == ',' && decimal_comma &&
        sample->rows.count &&
        !strchr(text_string(&sample->rows.items[sample->rows.count - 1].text), '"'))
        sample->separator = CSV_BLANKS;

    size_t kept = 0;
    for (size_t r = 0; r < sample->rows.count; r++)
        TRY(split_row(sample, &sample->rows.items[r], sample->separator));
    for (size_t r = 0; r < sample->rows.count; r++) {
        const CsvCells *cells = &sample->rows.items[r].cells;
        if (cells->count > 0 && !csv_is_empty_row(cells))
            sample->rows.items[kept++] = sample->rows.items[r];
        else
            free_row(&sample->rows.items[r]);
    }
    sample->rows.count = kept;
    return split_row(sample, &sample->comment, sample->separator);
}

void csv_survey_free(Survey *survey)
{
    CsvSample *sample = &survey->sample;
    for (size_t r = 0; r < sample->rows.count; r++)
        free_row(&sample->rows.items[r]);
    free(sample->rows.items);
    free_row(&sample->comment);
    free(survey->number_lead);
}
