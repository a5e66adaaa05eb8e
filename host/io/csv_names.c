#include "io/csv_names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES_LISTED = 30 };

/* Names that differ only in case lie side by side. */
static int compare_exactly(const char *a, const char *b)
{
    const int order = compare_in_any_case(a, b);
    return order ? order : strcmp(a, b);
}

static int compare_columns(const void *a, const void *b)
{
    return compare_exactly((*(const CsvColumn *const *)a)->name,
                           (*(const CsvColumn *const *)b)->name);
}

static Status sort_names(CsvReader *reader)
{
    const CsvLayout *layout = &reader->layout;
    if (reader->by_name || !layout->columns[0].name)
        return STATUS_OK;
    reader->by_name = calloc(layout->width, sizeof(CsvColumn *));
    if (!reader->by_name)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < layout->width; i++)
        reader->by_name[i] = &layout->columns[i];
    qsort((void *)reader->by_name, layout->width, sizeof(CsvColumn *), compare_columns);
    return STATUS_OK;
}

typedef int Comparison(const char *a, const char *b);

/* The number of names whose comparison with `wanted` is below `limit`. */
static size_t count_below(const CsvReader *reader, const char *wanted, Comparison *compare,
                          int limit)
{
    size_t low = 0;
    for (size_t high = reader->by_name ? reader->layout.width : 0; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare(reader->by_name[middle]->name, wanted) < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Sets `column` to one of them. */
static size_t count_named(const CsvReader *reader, const char *wanted, Comparison *compare,
                          size_t *column)
{
    const size_t first = count_below(reader, wanted, compare, 0);
    const size_t count = count_below(reader, wanted, compare, 1) - first;
    if (count)
        *column = (size_t)(reader->by_name[first] - reader->layout.columns);
    return count;
}

static Status refuse_column(const CsvReader *reader, const char *wanted)
{
    const CsvLayout *layout = &reader->layout;
    const size_t count = layout->width - layout->row_labels;
    const CsvColumn *columns = layout->columns + layout->row_labels;
    for (size_t i = 0; i < count && columns[i].name; i++) {
        if (csv_check_text(reader, columns[i].name) != STATUS_OK) {
            error_add_context("found no column \"%s\"", wanted);
            return STATUS_INVALID;
        }
    }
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

Status csv_find_named_column(CsvReader *reader, const char *wanted, size_t *column)
{
    TRY(sort_names(reader));
    size_t matches = count_named(reader, wanted, compare_exactly, column);
    if (matches == 0)
        matches = count_named(reader, wanted, compare_in_any_case, column);
    if (matches > 1)
        return FAIL(STATUS_INVALID, "%s has %zu columns named \"%s\"; pick one by its index",
                    reader->path, matches, wanted);
    return matches ? STATUS_OK : refuse_column(reader, wanted);
}

Status csv_find_column(CsvReader *reader, const char *wanted, size_t *column)
{
    const CsvLayout *layout = &reader->layout;
    const int64_t count = (int64_t)(layout->width - layout->row_labels);
    char *end;
    const int64_t index = strtoll(wanted, &end, 10);
    if (!*wanted || *end || index < -count || index >= count)
        return csv_find_named_column(reader, wanted, column);
    *column = layout->row_labels + (size_t)(index < 0 ? index + count : index);
    if (index < 0)
        return STATUS_OK;
    TRY(sort_names(reader));
    size_t named;
    if (count_named(reader, wanted, compare_exactly, &named) && named != *column)
        return FAIL(STATUS_INVALID,
                    "in %s, %s is one column's name and another's index; count from the end "
                    "instead: %" PRId64 " for the name, or %" PRId64 " for the index",
                    reader->path, wanted, (int64_t)named - (int64_t)layout->width, index - count);
    return STATUS_OK;
}

Status csv_has_own_name(CsvReader *reader, size_t column, bool *has_own_name)
{
    TRY(sort_names(reader));
    const char *name = reader->layout.columns[column].name;
    *has_own_name = name && *name && count_named(reader, name, compare_exactly, &column) == 1;
    return STATUS_OK;
}
