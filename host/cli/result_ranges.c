#include "result_ranges.h"

#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MEAN, STANDARD_ERROR, LEAST, GREATEST, COLUMNS };

typedef struct {
    char cells[COLUMNS][LONGEST_NUMBER];
} Row;

static ResultRange *find_range(ResultRanges *ranges, const char *name)
{
    for (size_t i = 0; i < ranges->count; i++) {
        if (strncmp(ranges->ranges[i].name, name, LONGEST_RESULT_NAME) == 0)
            return &ranges->ranges[i];
    }
    ranges->is_cut |= ranges->count == MOST_RANGES;
    if (ranges->is_cut)
        return NULL;
    ResultRange *range = &ranges->ranges[ranges->count++];
    *range = (ResultRange){.standard_error = NAN};
    snprintf(range->name, sizeof range->name, "%s", name);
    return range;
}

static long double real_part(const Number *number)
{
    return number_part(number->dtype, number->element, 0);
}

/* As in NumPy, one NaN is both the least and the greatest. */
static void add_number(ResultRange *range, const offload_value *value)
{
    Number number = {.dtype = value->form.dtype};
    memcpy(number.element, value->data, offload_dtype_size(number.dtype));
    const long double real = real_part(&number);
    if (!range->count || isnan(real) || real < real_part(&range->least))
        range->least = number;
    if (!range->count || isnan(real) || real > real_part(&range->greatest))
        range->greatest = number;
    range->count++;
    range->sum[0] += real;
    range->sum[1] += number_part(number.dtype, number.element, 1);
    range->is_complex |= number.dtype == OFFLOAD_COMPLEX64 || number.dtype == OFFLOAD_COMPLEX128;
}

void ranges_add(ResultRanges *ranges, const offload_result *result)
{
    if (result->round != ranges->round) {
        ranges->round = result->round;
        ranges->matrices = 0;
        ranges->count = 0;
        ranges->is_cut = false;
    }
    ranges->matrices++;
    for (size_t i = 0; i < result->value_count; i++) {
        const offload_value *value = result->values[i];
        ResultRange *range = find_range(ranges, value->form.name);
        if (range && value->form.rank == 0)
            add_number(range, value);
        else if (range)
            range->array = value->form;
    }
}

void ranges_end_round(ResultRanges *ranges, const offload_round *round)
{
    for (size_t i = 0; i < round->summary_count; i++) {
        ResultRange *range = find_range(ranges, round->summaries[i]->name);
        if (range)
            range->standard_error = round->summaries[i]->standard_error;
    }
}

static Row row_of(const ResultRange *range)
{
    Row row = {{"-", "-", "-", "-"}};
    if (range->count == 1)
        format_number(row.cells[MEAN], range->least.dtype, range->least.element);
    if (range->count <= 1)
        return row;
    const double real = (double)(range->sum[0] / range->count);
    if (range->is_complex) {
        const double imaginary = (double)(range->sum[1] / range->count);
        snprintf(row.cells[MEAN], LONGEST_NUMBER, "%.7g%+.7gj", unsigned_nan(real),
                 unsigned_nan(imaginary));
        return row;
    }
    snprintf(row.cells[MEAN], LONGEST_NUMBER, "%.7g", unsigned_nan(real));
    if (!isnan(range->standard_error))
        snprintf(row.cells[STANDARD_ERROR], LONGEST_NUMBER, "%.3g", range->standard_error);
    format_number(row.cells[LEAST], range->least.dtype, range->least.element);
    format_number(row.cells[GREATEST], range->greatest.dtype, range->greatest.element);
    return row;
}

static int wider(int width, const char *text)
{
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static void print_cells(const Row *row, const int *widths, int columns)
{
    for (int i = 0; i < columns; i++)
        printf("  %*s", widths[i], row->cells[i]);
    putchar('\n');
}

void ranges_print(const ResultRanges *ranges, bool live)
{
    if (!ranges->count)
        return;
    char title[64];
    const bool is_single = ranges->matrices == 1;
    if (live)
        snprintf(title, sizeof title, "%" PRId64 " frame%s", ranges->matrices,
                 is_single ? "" : "s");
    else
        snprintf(title, sizeof title, "Round %" PRId64 ", %" PRId64 " %s", ranges->round,
                 ranges->matrices, is_single ? "matrix" : "matrices");
    const Row heading =
        is_single ? (Row){{"value"}} : (Row){{"mean", "standard error", "least", "greatest"}};
    const int columns = is_single ? 1 : COLUMNS;
    int name_width = (int)strlen(title) - 2, widths[COLUMNS] = {0};
    for (const ResultRange *range = ranges->ranges; range < ranges->ranges + ranges->count;
         range++) {
        const Row row = row_of(range);
        name_width = wider(name_width, range->name);
        for (int i = 0; i < columns; i++)
            widths[i] = wider(wider(widths[i], row.cells[i]), heading.cells[i]);
    }

    printf("\n%-*s", name_width + 2, title);
    print_cells(&heading, widths, columns);
    for (const ResultRange *range = ranges->ranges; range < ranges->ranges + ranges->count;
         range++) {
        const Row row = row_of(range);
        printf("  %-*s", name_width, range->name);
        if (range->count) {
            print_cells(&row, widths, columns);
            continue;
        }
        printf("  an array, %s ", offload_dtype_name(range->array.dtype));
        print_shape(range->array.rank, range->array.shape);
        putchar('\n');
    }
    if (ranges->is_cut)
        printf("  Only the first %d results are shown.\n", MOST_RANGES);
}
