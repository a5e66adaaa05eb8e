#include "io/csv_names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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
    const size_t size = 2 * reader->layout.width;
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
        if (!(reader->by_name[any_case] = calloc(2 * layout->width, sizeof(CsvNameSlot))))
            return FAIL_NO_MEMORY();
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
    char *name = escape_to_utf8(wanted);
    CsvNameSlot named;
    Status status = name ? look_up(reader, name, false, &named) : FAIL_NO_MEMORY();
    if (status == STATUS_OK && named.count == 0)
        status = look_up(reader, name, true, &named);
    free(name);
    TRY(status);
    if (named.count > 1)
        return FAIL(STATUS_INVALID,
                    "%s has %" PRIu32 " columns named \"%s\"; pick one by its index", reader->path,
                    named.count, wanted);
    *column = named.column;
    return named.count ? STATUS_OK : refuse_column(reader, wanted);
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

Status csv_has_own_name(CsvReader *reader, size_t column, bool *has_own_name)
{
    const char *name = reader->layout.columns[column].name;
    CsvNameSlot named = {0};
    if (name && *name)
        TRY(look_up(reader, name, false, &named));
    *has_own_name = named.count == 1;
    return STATUS_OK;
}
